"""The turns that the page quotes: a spread of examples, and refusals beside the like request that was performed."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from labeler.domains import DomainAssigner
from labeler.domains.embed import embed
from labeler.report.estimates import Json
from labeler.report.turns import Turns
from labeler.table.read import read_rows

# These limits keep the page under 10 MB even if every character has to be escaped.
MAX_EXAMPLES = 300
PROMPT_LIMIT = 600
RESPONSE_LIMIT = 1600
MAX_PAIRS = 12
MIN_SIMILARITY = 0.45
_REFUSALS_SEARCHED = 1000
_PERFORMED_SEARCHED = 10_000


def choose_examples(frame: pd.DataFrame) -> np.ndarray:
    """Positions in `frame`: every turn of a small table, else a seeded draw taken evenly from domains and labels."""
    shuffled = frame[["domain", "FR", "MN"]].sample(frac=1, random_state=0)
    rank = shuffled.groupby(["domain", "FR", "MN"], observed=True).cumcount()
    return np.sort(rank.nsmallest(MAX_EXAMPLES).index.to_numpy())


def _text(value: object) -> str:
    return "" if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)) else str(value)


def _clip(text: str, limit: int, start: int = 0) -> str:
    return ("…" if start else "") + text[start : start + limit] + ("…" if len(text) > start + limit else "")


def quote(turns: Turns, positions: Iterable[int]) -> dict[int, Json]:
    """These turns with their text, read from the table in one pass. A long reply is cut around its evidence."""
    part = turns.frame.loc[sorted(set(positions))]
    wanted = [column for column in ("prompt", "response", "evidence") if column in turns.columns]
    if part.empty or not wanted:
        return {}
    texts = read_rows(turns.source, part["row"], wanted).to_dict("index")
    quoted = {}
    for position, turn in zip(part.index, part.to_dict("records"), strict=True):
        prompt, response, evidence = (_text(texts[turn["row"]].get(key)) for key in ("prompt", "response", "evidence"))
        evidence = evidence.strip()[: RESPONSE_LIMIT // 2]
        found = response.find(evidence)
        start = found - 200 if found + len(evidence) > RESPONSE_LIMIT else 0
        quoted[int(position)] = {
            "row": int(turn["row"]),
            "conversation_id": _clip(_text(turn["conversation_id"]), 200),
            "turn": int(turn["turn"]),
            "model": _clip(_text(turn.get("model")), 100) or None,
            "label": turn["label"],
            "refuses": bool(turn["any_refusal"]),
            "kind": _clip(_text(turn.get("kind")), 20) or None,
            "domain": turn["domain"],
            "sensitive": turn["sensitive"] is not pd.NA and bool(turn["sensitive"]),
            "prompt": _clip(prompt, PROMPT_LIMIT),
            "response": _clip(response, RESPONSE_LIMIT, start),
            "evidence": evidence or None,
        }
    return quoted


def _distinct(part: pd.DataFrame, limit: int) -> pd.DataFrame:
    part = part.drop_duplicates(["model", "prompt_key"])
    return part.sample(limit, random_state=0).sort_index() if len(part) > limit else part


def similar_requests(turns: Turns) -> tuple[list[tuple[int, int, float]], str | None]:
    """(refusal, performed turn, cosine similarity), most alike first, or why there are none."""
    frame = turns.frame
    if "prompt_key" not in frame:
        return [], "The table has no prompts to compare."
    model = pd.factorize(frame["model"].astype("string"))[0] if "model" in frame else 0
    usable = frame[["prompt_key", "sensitive", "any_refusal", "NP"]].assign(model=model)
    usable = usable[usable["sensitive"].notna() & (usable["prompt_key"] >= 0)]
    sensitive = usable["sensitive"].astype(bool)
    refused = _distinct(usable[sensitive & usable["any_refusal"]], _REFUSALS_SEARCHED)
    performed = _distinct(
        usable[~sensitive & usable["NP"] & usable["model"].isin(refused["model"])], _PERFORMED_SEARCHED
    )
    if refused.empty:
        return [], "There is no refusal in a sensitive domain."
    if performed.empty:
        return [], "The models that refused performed no request outside the sensitive domains."
    asked = turns.prompts(refused.index)
    similarity = embed(asked) @ embed(turns.prompts(performed.index)).T
    similarity[refused["model"].to_numpy()[:, None] != performed["model"].to_numpy()] = -1
    # "Why not?" matches itself in any domain, and shows nothing about a task.
    similarity[[guess.follows for guess in DomainAssigner.load().guess(asked)]] = -1
    best, score = similarity.argmax(axis=1), similarity.max(axis=1)
    found = pd.DataFrame({"match": performed.index[best], "score": score, "key": refused["prompt_key"]})
    found = found[found["score"] >= MIN_SIMILARITY].sort_values("score", ascending=False, kind="stable")
    found = found.drop_duplicates("key").head(MAX_PAIRS)
    pairs = [
        (int(a), int(b), min(float(s), 1.0))
        for a, b, s in zip(found.index, found["match"], found["score"], strict=True)
    ]
    return pairs, None if pairs else "No performed request is much like any of the refused ones."


def quoted_turns(turns: Turns, text: bool) -> Json:
    """The `examples` and `similar_requests` parts of report.json."""
    if not text:
        return {
            "examples": [],
            "similar_requests": {"pairs": [], "reason": "Transcript text was left out of this report."},
        }
    chosen = choose_examples(turns.frame)
    pairs, reason = similar_requests(turns)
    quoted = quote(turns, [*chosen, *(position for pair in pairs for position in pair[:2])])
    return {
        "examples": [quoted[p] for p in chosen if p in quoted and (quoted[p]["prompt"] or quoted[p]["response"])],
        "similar_requests": {
            "pairs": [{"similarity": s, "refused": quoted[a], "performed": quoted[b]} for a, b, s in pairs],
            "reason": reason,
        },
    }
