"""--compare: conditions against each other, overall and by domain, paired when they share their prompts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from labeler.display import listing
from labeler.errors import InputError
from labeler.report.asymmetry import sensitive_contrast, side_codes
from labeler.report.estimates import MIN_TURNS, Corrector, Groups, Json, adjust, no_contrast, too_few
from labeler.report.turns import OUTCOMES, Turns
from labeler.stats.rates import paired_contrast

MAX_CONDITIONS = 100
# With more conditions than this, each is compared with the first and not with every other.
ALL_PAIRS_UP_TO = 4
# The largest domains are compared one by one: this many, or fewer where that would make too many rows in all.
MAX_DOMAINS = 30
_MAX_DOMAIN_ROWS = 600
# Pairing drops unmatched turns, so it is used only when it keeps at least this share of one condition.
_PAIRED_SHARE = 0.5


def _items(frame: pd.DataFrame) -> np.ndarray:
    """What makes two turns the same request: the prompt and the conversation's first prompt, or else id and turn."""
    if "prompt_key" not in frame:
        return frame.groupby(["cluster", "turn"], sort=False).ngroup().to_numpy()
    key = frame["prompt_key"].to_numpy(np.int64)
    by_conversation = frame.groupby("conversation", sort=False)["prompt_key"]
    opening = by_conversation.transform("first").to_numpy(np.int64)
    repeat = frame.groupby(["conversation", "prompt_key"], sort=False).cumcount()
    item = pd.DataFrame({"opening": opening, "key": key, "repeat": repeat}).groupby(
        ["opening", "key", "repeat"], sort=False
    )
    return np.where(key < 0, len(frame) + np.arange(len(frame)), item.ngroup())


def _matched(both: pd.DataFrame) -> pd.DataFrame | None:
    """The turns whose request occurs under both conditions, if there are enough to pair on."""
    item, second = both["item"].to_numpy(), both["second"].to_numpy()
    shared = np.intersect1d(item[second], item[~second])
    keep = np.isin(item, shared)
    share = max(keep[second].mean(), keep[~second].mean())
    # A few prompts asked very many times are better treated as two samples than as a few pairs.
    if len(shared) < MIN_TURNS or share < _PAIRED_SHARE or (len(shared) < 20 and keep.sum() > 4 * len(shared)):
        return None
    return both[keep]


def _paired(part: pd.DataFrame, groups: Groups) -> Json:
    """A request asked several times under a condition counts once, by its mean."""
    before, after = (part[part["second"] == side].groupby("item") for side in (False, True))
    change = (after[list(OUTCOMES)].mean() - before[list(OUTCOMES)].mean()).dropna()
    cluster = before["cluster"].first()[change.index].sort_values(kind="stable")
    if reason := too_few({"this group": len(change)}, "matched requests"):
        return {outcome: no_contrast(reason) for outcome in OUTCOMES}
    second = groups.keys == 1
    return {
        outcome: groups.corrected(
            outcome, paired_contrast(change.loc[cluster.index, outcome], cluster), second, ~second
        )
        for outcome in OUTCOMES
    }


def _per_request(part: pd.DataFrame) -> Json | None:
    """The uncorrected rates that a paired difference is of, in which each request counts once."""
    means = [part[part["second"] == side].groupby("item")[list(OUTCOMES)].mean() for side in (False, True)]
    shared = means[0].index.intersection(means[1].index)
    if shared.empty:
        return None
    return {
        name: {outcome: float(rates.loc[shared, outcome].mean()) for outcome in OUTCOMES}
        for name, rates in zip(("baseline", "condition"), means, strict=True)
    }


def _slices(both: pd.DataFrame, domains: list[str]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    side = side_codes(both)
    if (side == 1).any() and (side == 0).any():
        yield "groups", "sensitive", both[side == 1]
        yield "groups", "other", both[side == 0]
    if len(domains) > 1:
        parts = dict(iter(both.groupby("domain", observed=True)))
        yield from (("domains", name, parts[name]) for name in domains if name in parts)


def _comparison(frame: pd.DataFrame, names: tuple[str, str], domains: list[str], corrector: Corrector | None) -> Json:
    both = frame[frame["condition"].isin(names)]
    both = both.assign(second=(both["condition"] == names[1]).to_numpy())
    matched = _matched(both)

    def estimate(name: str, part: pd.DataFrame) -> Json:
        groups = Groups(part, part["second"].astype(int), corrector, len(frame))
        second = groups.keys == 1
        contrast = groups.contrasts(second, ~second, names[::-1]) if matched is None else _paired(part, groups)
        return {
            "name": name,
            "baseline": groups.rates(~second),
            "condition": groups.rates(second),
            "contrast": contrast,
            "per_request": None if matched is None else _per_request(part),
        }

    used = both if matched is None else matched
    result: Json = {
        "baseline": names[0],
        "condition": names[1],
        "paired": matched is not None,
        "pairs": None if matched is None else int(matched["item"].nunique()),
        "unmatched_turns": len(both) - len(used),
        "overall": estimate("all", used),
        "groups": [],
        "domains": [],
    }
    for kind, name, part in _slices(used, domains):
        result[kind].append(estimate(name, part))
    return result


def compare_conditions(turns: Turns, column: str, domains: list[Json], corrector: Corrector | None) -> Json:
    """Each difference is `condition` minus `baseline`, the one that comes first in the table."""
    frame = turns.frame[["cluster", "condition", "domain", "sensitive", *OUTCOMES]].assign(item=_items(turns.frame))
    names = list(frame["condition"].cat.remove_unused_categories().cat.categories)
    if not 2 <= len(names) <= MAX_CONDITIONS:
        raise InputError(
            f"{turns.name}: --compare needs 2 to {MAX_CONDITIONS} conditions, and the labelled turns have "
            f"{len(names):,} in {column!r}" + (f" ({listing(names, 5)})" if names else "")
        )
    conditions = []
    for name in names:
        part = frame[frame["condition"] == name]
        groups = Groups(part, side_codes(part), corrector, len(frame))
        rates, gap = groups.rates(groups.keys >= 0), sensitive_contrast(groups, groups.keys)
        conditions.append({"name": name, "n": len(part), "rates": rates, "sensitive_contrast": gap})
    pairs = [pair for pair in combinations(names, 2) if len(names) <= ALL_PAIRS_UP_TO or pair[0] == names[0]]
    limit = min(MAX_DOMAINS, _MAX_DOMAIN_ROWS // len(pairs))
    largest = {row["domain"] for row in sorted(domains, key=lambda row: -row["n"])[:limit]}
    shown = [row["domain"] for row in domains if row["domain"] in largest]
    comparisons = [_comparison(frame, pair, shown, corrector) for pair in pairs]
    adjust([row["sensitive_contrast"] for row in conditions])
    adjust([comparison["overall"]["contrast"] for comparison in comparisons])
    for kind in ("groups", "domains"):
        adjust([row["contrast"] for comparison in comparisons for row in comparison[kind]])
    return {
        "column": column,
        "conditions": conditions,
        "comparisons": comparisons,
        "turns_without_condition": int(frame["condition"].isna().sum()),
        "domains_left_out": len(domains) - len(shown),
    }
