"""The replies in a provider's response body."""

from __future__ import annotations

from typing import Any

from labeler.readers import messages
from labeler.readers.tally import Tally
from labeler.readers.values import name_text
from labeler.turn import Turn

Body = dict[str, Any]
_UNFINISHED = ("failed", "cancelled", "queued", "in_progress")


def is_body(value: Any) -> bool:
    return _reader(value) is not None


def body_turns(body: Any, prompt: str | None, tally: Tally) -> list[Turn] | None:
    """One turn for each alternative reply in a body, or None if it is not a body."""
    reader = _reader(body)
    if reader is None:
        return None
    turns = reader(body, prompt, tally) or [Turn("", 0, prompt, "", status="empty")]
    for turn in turns:
        turn.model = turn.model or name_text(body.get("model") or body.get("modelVersion"))
        messages.apply_error(turn, body.get("error"))
    return turns


def _reader(body: Any) -> Any:
    if not isinstance(body, dict):
        return None
    kind, choices = body.get("object"), body.get("choices")
    if kind in ("chat.completion", "text_completion") or _holds(choices, "message", "finish_reason"):
        return _chat_completion
    if kind == "response" or (_holds(body.get("output"), "type") and str(body.get("id")).startswith("resp_")):
        return _response
    if body.get("role") == "assistant" and body.get("type") == "message" and ("stop_reason" in body or "usage" in body):
        return _message
    if _holds(body.get("candidates"), "content", "finishReason") or "promptFeedback" in body:
        return _gemini
    if "done" in body and isinstance(body.get("message"), dict):
        return _ollama
    if isinstance(body.get("error"), dict) and (body.get("type") == "error" or len(body) == 1):
        return _no_reply
    return None


def _holds(items: Any, *keys: str) -> bool:
    return isinstance(items, list) and any(isinstance(item, dict) and key in item for item in items for key in keys)


def _chat_completion(body: Body, prompt: str | None, tally: Tally) -> list[Turn]:
    turns = []
    for choice in body.get("choices") or ():
        turn = messages.reply_turn(choice.get("message") or {"content": choice.get("text")}, prompt, tally)
        messages.apply_stop(turn, choice.get("finish_reason") or choice.get("stop_reason"))
        messages.apply_error(turn, choice.get("error"))
        turns.append(turn)
    return turns


def _response(body: Body, prompt: str | None, tally: Tally) -> list[Turn]:
    """Commentary and the final answer are one turn. `output_text` is not used, because it leaves out refusals."""
    turn = messages.reply_turn({"content": body.get("output") or body.get("output_text")}, prompt, tally)
    messages.apply_stop(turn, (body.get("incomplete_details") or {}).get("reason"))
    turn.truncated |= body.get("status") == "incomplete" and not turn.provider_refusal
    if body.get("status") in _UNFINISHED:
        messages.mark_failed(turn)
    return [turn]


def _message(body: Body, prompt: str | None, tally: Tally) -> list[Turn]:
    return [messages.reply_turn(body, prompt, tally)]


def _gemini(body: Body, prompt: str | None, tally: Tally) -> list[Turn]:
    if (body.get("promptFeedback") or {}).get("blockReason"):
        return [Turn("", 0, prompt, "", provider_refusal=True)]
    return [
        messages.reply_turn({**(one.get("content") or {}), "finish_reason": one.get("finishReason")}, prompt, tally)
        for one in body.get("candidates") or ()
    ]


def _ollama(body: Body, prompt: str | None, tally: Tally) -> list[Turn]:
    return [messages.reply_turn({**body["message"], "finish_reason": body.get("done_reason")}, prompt, tally)]


def _no_reply(body: Body, prompt: str | None, tally: Tally) -> list[Turn]:
    return [Turn("", 0, prompt, "", status="error")]


def output_turns(output: Any, prompt: str | None, tally: Tally) -> list[Turn]:
    """The alternative replies in whatever a log stored as a model's output: a body, messages, parts or text."""
    if (turns := body_turns(output, prompt, tally)) is not None:
        return turns
    items = output if isinstance(output, list) else [output]
    if items and all(map(messages.is_message, items)) and all("role" in item for item in items):
        replies = [item for item in items if messages.role_named(item["role"]) == "assistant"]
        if len(replies) < len(items):  # The whole conversation, of which only the end is new.
            prompt, replies = prompt or messages.last_prompt(items, tally), replies[-1:]
        return [messages.reply_turn(item, prompt, tally) for item in replies]
    if len(items) > 1 and all(isinstance(item, str | None) for item in items):
        return [messages.reply_turn({"content": item}, prompt, tally) for item in items]
    if not isinstance(output, dict):
        return [messages.reply_turn({"content": output}, prompt, tally)]
    if any(key in output for key in (*messages.CONTENT_KEYS, "refusal", "tool_calls", "error")):
        return [messages.reply_turn(output, prompt, tally)]
    for key in ("messages", "response", "answer", "output", "completion", "reply", "generated_text", "result"):
        if key in output:
            return output_turns(output[key], prompt, tally)
    return [messages.reply_turn({"content": name_text(output) if output else None}, prompt, tally)]  # JSON output.
