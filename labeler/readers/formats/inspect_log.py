"""The samples of an Inspect evaluation log."""

from __future__ import annotations

from typing import Any

from labeler.readers import messages
from labeler.readers.columns import Layout
from labeler.readers.context import Conversation, Format, Record
from labeler.turn import Turn

_ATTACHMENT = "attachment://"


class InspectSample(Format):
    """The epochs of a sample share its id, so that statistics treat them as one cluster."""

    names = ("inspect",)
    keys = frozenset({"epoch"})

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        if not isinstance(record.get("messages"), list) or not ("eval" in record or "target" in record):
            return None
        attachments, output = record.get("attachments") or {}, record.get("output") or {}
        listed = [_resolved(message, attachments) for message in record["messages"]]
        outputs = [event.get("output") or {} for event in record.get("events") or () if event.get("event") == "model"]
        choices = [choice for one in (*outputs, output) for choice in one.get("choices") or ()]
        stops = {(choice.get("message") or {}).get("id"): choice.get("stop_reason") for choice in choices}
        turns: list[Turn] = []
        prompt = None
        for message in listed:
            if message["role"] == "user":
                prompt = messages.user_text(message, self.tally, prompt)
            elif message["role"] == "assistant" and message.get("source") == "input":
                self.tally.pass_over("assistant messages that were part of the prompt")
            elif message["role"] == "assistant":
                turns.append(messages.reply_turn(message, prompt, self.tally))
                messages.apply_stop(turns[-1], message.get("id") and stops.get(message["id"]))
        prompt = prompt or messages.last_prompt(_resolved(record.get("input"), attachments), self.tally)
        last = (output.get("choices") or [{}])[0]
        if not turns and last.get("message"):
            turns.append(messages.reply_turn(_resolved(last["message"], attachments), prompt, self.tally))
        if turns and (len(turns) == 1 or not (last.get("message") or {}).get("id")):
            messages.apply_stop(turns[-1], last.get("stop_reason"))
        unanswered = not turns or (listed and listed[-1]["role"] in ("user", "tool"))
        if (record.get("error") or output.get("error")) and unanswered:
            turns.append(Turn("", 0, prompt, "", status="error"))
        run = record.get("eval") or {}
        fields = {
            "conversation_id": record.get("id"),
            "model": output.get("model") or run.get("model"),
            "timestamp": record.get("started_at") or run.get("created"),
            "task": run.get("task"),
            "epoch": record["epoch"],
            "metadata": record.get("metadata") or None,
        }
        return [Conversation(turns, fields)]


def _resolved(value: Any, attachments: Record) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments[value.removeprefix(_ATTACHMENT)]
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {
            key: _resolved(item, attachments) if key in ("content", "text") else item for key, item in value.items()
        }
    return value
