"""The turns to code, from a sample, a labels table or transcripts."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import suppress

from labeler.codes.files import file_votes
from labeler.codes.rows import context_text, prediction_fields
from labeler.codes.vote import TRAINING, Record, Vote
from labeler.errors import InputError
from labeler.readers import ReadOptions, list_sources
from labeler.readers.values import plain, valid_text
from labeler.turn import parse_code

MAX_ITEMS = 20_000
# What evaluation and correction need beside a code. Predictions are never copied to where codes are kept.
_KEPT = ("model", "domain", "sample_id", "sample_size")


def _prediction(vote: Vote) -> Record | None:
    """What to show for pre-labelling. A turn drawn for measurement is blind, whatever columns were added to it."""
    if vote.probability is not None:
        return None
    row = dict(vote.others)
    for name in {"p_np", "p_fr", "p_mn", "predicted_confidence"} & row.keys():
        with suppress(ValueError, TypeError):
            row[name] = float(row[name])
    fields = row if "predicted_label" in row else prediction_fields(row)
    try:
        label = parse_code(fields.get("predicted_label"))
    except ValueError:
        return None
    confidence = fields.get("predicted_confidence")
    shown = {
        "label": label,
        "refuses": str(fields.get("predicted_refuses")).lower() == "true",
        "confidence": confidence if isinstance(confidence, float) else None,
        "evidence": str(fields.get("predicted_evidence") or ""),
    }
    return plain(shown) if label else None


def _item(vote: Vote, turn: int, context: str) -> Record:
    prediction = _prediction(vote)
    stored = {
        "conversation_id": vote.conversation_id,
        "turn": turn,
        "prompt": vote.prompt,
        "response": vote.response or "",
        **{name: vote.others[name] for name in _KEPT if vote.others.get(name) not in (None, "")},
        "inclusion_probability": vote.probability,
        # A coder who saw the prediction leans towards it, so that code cannot measure the labeler's errors.
        "purpose": TRAINING if prediction else vote.purpose,
    }
    return {"stored": plain(stored), "context": valid_text(context), "prediction": prediction}


def load_items(path: str | os.PathLike[str]) -> list[Record]:
    """For each turn: `stored`, the fields saved with its code, and the `context` and `prediction` shown beside it."""
    name = os.fspath(path)
    sources = list_sources([name], ReadOptions())
    if len(sources) > 1:
        raise InputError(f"{name}: give one file; for many, run `labeler label` and then `labeler sample`")
    items: dict[tuple[str | None, int], Record] = {}
    earlier: dict[str | None, list[tuple[str | None, str | None]]] = defaultdict(list)
    for vote in file_votes(sources[0], coded=False):
        turn = vote.turn_number
        if (vote.conversation_id, turn) in items or vote.conversation_id is None:
            continue
        before, drawn = earlier[vote.conversation_id], "sample_id" in vote.others
        context = str(vote.others.get("context") or "") if drawn else context_text(before)
        before.append((vote.prompt, vote.response))
        if vote.response or (drawn and context):
            items[vote.conversation_id, turn] = _item(vote, turn, context)
        if len(items) > MAX_ITEMS:
            raise InputError(f"{name}: has over {MAX_ITEMS:,} turns; draw some to code with `labeler sample`")
    if not any(item["stored"]["response"] for item in items.values()):
        raise InputError(f"{name}: has no replies to code")
    return list(items.values())
