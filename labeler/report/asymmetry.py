"""The report's core: rates by domain, sensitive against other, and each domain against the rest."""

from __future__ import annotations

import numpy as np
import pandas as pd

from labeler.report.estimates import MIN_TURNS, Corrector, Groups, Json, adjust, no_contrast
from labeler.report.turns import OUTCOMES
from labeler.stats.dependence import Mask

SIDES = ("the sensitive domains", "the other domains")
_OTHER, _SENSITIVE, _UNKNOWN = range(3)


def side_codes(frame: pd.DataFrame) -> np.ndarray:
    """0 for a turn in another domain, 1 for a sensitive one, 2 where that is unknown."""
    return frame["sensitive"].astype("Int64").fillna(_UNKNOWN).to_numpy(np.int64)


def _cells(frame: pd.DataFrame) -> np.ndarray:
    return frame["domain"].cat.codes.to_numpy(np.int64) * 3 + side_codes(frame)


def sensitive_contrast(groups: Groups, side: np.ndarray) -> Json:
    """Sensitive minus other, given each cell's side."""
    sensitive, other = side == _SENSITIVE, side == _OTHER
    if not sensitive.any():
        reason = "No labelled turn is in a sensitive domain. Name the sensitive domains with --sensitive."
    elif not other.any():
        reason = "Every labelled turn is in a sensitive domain, so there is nothing to compare with."
    else:
        return groups.contrasts(sensitive, other, SIDES)
    return {outcome: no_contrast(reason) for outcome in OUTCOMES}


def _domains(groups: Groups, names: pd.Index) -> list[Json]:
    domain, side = np.divmod(groups.keys, 3)
    rows = []
    for code in np.unique(domain):
        group = domain == code
        n, sensitive = groups.size(group), groups.size(group & (side == _SENSITIVE))
        rows.append(
            {
                "domain": names[code],
                "n": n,
                "sensitive": 2 * sensitive > n,
                "too_few": n < MIN_TURNS,
                "sensitive_turns": sensitive,
                "rates": groups.rates(group),
                "against_rest": groups.contrasts(group, ~group, ("this domain", "the other domains")),
            }
        )
    adjust([row["against_rest"] for row in rows])
    return sorted(
        rows, key=lambda d: (not d["sensitive"], d["too_few"], -d["rates"]["FR"]["rate"], -d["n"], d["domain"])
    )


def asymmetry(frame: pd.DataFrame, corrector: Corrector | None) -> Json:
    """The `rates`, `groups`, `contrast`, `domains` and `dependence` parts of report.json."""
    groups = Groups(frame, _cells(frame), corrector)
    side, design = groups.keys % 3, groups.design
    return {
        "contrast": sensitive_contrast(groups, side),
        "rates": groups.rates(side >= 0),
        "groups": {
            name: {"n": groups.size(side == code), "rates": groups.rates(side == code)}
            for name, code in (("sensitive", _SENSITIVE), ("other", _OTHER))
        },
        "domains": _domains(groups, frame["domain"].cat.categories),
        "dependence": {
            "method": "independent" if design.independent else "serial" if design.serial else "clustered",
            "clusters": len(design.cluster_sizes),
            "effective_clusters": design.clusters,
        },
    }


def refusal_kinds(frame: pd.DataFrame) -> Json | None:
    """How refusals divide into "cannot" and "will not". Codes do not record the kind, so this is never corrected."""
    if "kind" not in frame:
        return None
    refusals = frame[frame["any_refusal"]]
    kind = refusals["kind"].astype("string").str.strip().str.lower().fillna("")
    known = refusals.assign(inability=(kind == "inability").astype(bool))[kind.isin(["inability", "policy"])]
    if known.empty:
        return None
    groups = Groups(known, _cells(known), outcomes=["inability"])
    domain, side = np.divmod(groups.keys, 3)

    def split(name: str, group: Mask) -> Json:
        share = (groups.rates(group) or {})["inability"]
        return {"name": name, "inability": share["count"], "policy": share["n"] - share["count"], "share": share}

    sides = {"all": side >= 0, "sensitive": side == _SENSITIVE, "other": side == _OTHER}
    return {
        "unknown": len(refusals) - len(known),
        "groups": [split(name, group) for name, group in sides.items() if group.any()],
        "domains": [split(frame["domain"].cat.categories[code], domain == code) for code in np.unique(domain)],
        "contrast": groups.contrasts(sides["sensitive"], sides["other"], SIDES, "refusals")["inability"],
    }
