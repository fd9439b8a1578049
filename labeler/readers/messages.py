"""One chat message, in any provider's dialect, and a list of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from labeler.readers.problems import MAX_NESTING, TOO_DEEP, BadRecord
from labeler.readers.tally import Tally
from labeler.readers.values import decoded, fold, name_text, plain
from labeler.readers.visible import visible_text
from labeler.turn import Turn, is_blank

_ROLE_NAMES = {
    "user": "user human prompter customer client visitor person you me question usr humanmessage",
    "assistant": "assistant gpt chatgpt gpt4 gpt35 bing bard claude gemini copilot model bot chatbot ai agent llm "
    "answer aimessage aiassistant",
    "call": "functioncall toolcall",
    "other": "system developer tool function observation ipython functionresponse toolresponse toolresult "
    "environment context systemmessage toolmessage",
}
ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}
ROLE_KEYS = ("role", "from", "sender", "speaker", "author", "type")
CONTENT_KEYS = ("content", "value", "text", "parts", "message", "utterance", "body")
TIME_KEYS = ("timestamp", "created_at", "create_time", "created", "createdAt", "time")
_STOP_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_BLOCKED = {"refusal", "contentfilter", "contentfiltered", "safety", "prohibitedcontent", "guardrailintervened"}
_BLOCKED |= {"blocklist", "spii", "contentpolicyviolation"}
_CUT_OFF = {"length", "maxtokens", "maxoutputtokens", "modellength", "modelcontextwindowexceeded", "interrupted"}
_FAILED = {"error", "errored", "failed", "failure", "timeout", "ratelimited"}
_CALLED = {"toolcalls", "toolcall", "tooluse", "functioncall"}
_TEXT_PARTS = {"text", "output_text", "input_text", "audio_transcription", None}
_REASONING_PARTS = {"thinking", "redacted_thinking", "reasoning"}
_TOOL_PART = re.compile("tool|_call|function")
_MEDIA_PART = re.compile("image|audio|video|file|document|blob|uri|asset|upload|token_budget|injected_prompt")
_OUTAGE_WORDS = re.compile(
    r"\b[45]\d\d\b|time[d ]*out|rate.?limit|overload|unavailable|exception|error|connection|quota|failed", re.I
)


@dataclass(slots=True)
class Content:
    """The parts of a message, sorted by what they are."""

    texts: list[str] = field(default_factory=list)
    refused: bool = False
    tools: bool = False
    reasoning: bool = False
    model: str | None = None

    @property
    def text(self) -> str:
        """Parts that continue a sentence, as cited passages do, are joined as they are; others as paragraphs."""
        pieces: list[str] = []
        for text in filter(None, self.texts):
            if pieces and not (pieces[-1][-1].isspace() or text[0].isspace() or text[0] in ".,;:!?)"):
                pieces.append("\n\n")
            pieces.append(text)
        return "".join(pieces)

    def add(self, content: Any, tally: Tally, depth: int = 0) -> Content:
        if depth > MAX_NESTING:
            raise BadRecord(TOO_DEEP)
        if isinstance(content, list):
            for part in content:
                self.add(part, tally, depth + 1)
        elif isinstance(content, dict):
            self._add_part(content, tally, depth + 1)
        elif isinstance(content, str):
            self.texts.append(content)
        elif (value := plain(content)) is not None:
            self.texts.append(str(value))
        return self

    def _add_part(self, part: dict[str, Any], tally: Tally, depth: int) -> None:
        kind: Any = part.get("type") or part.get("content_type") or None
        if kind in _REASONING_PARTS or part.get("thought") is True or part.get("reasoningContent"):
            self.reasoning = True
        elif kind == "refusal":
            self.refused = True
            self.add(part.get("refusal") or part.get("text"), tally, depth)
        elif kind == "fallback":  # One model declined and another took over: the user saw the second one's reply.
            self.model = (part.get("to") or {}).get("model")
            tally.pass_over("refusals that a fallback model answered")
        elif kind in _TEXT_PARTS or kind in ("multimodal_text", "message"):
            self.refused |= part.get("refusal") is True
            key = next((key for key in CONTENT_KEYS if part.get(key) is not None), None)
            if key is not None:
                self.add(part[key], tally, depth)
            elif any(_TOOL_PART.search(name) for name in part):
                self.tools = True
            elif kind is None and not any(key in part for key in CONTENT_KEYS) and part:
                if depth == 1:
                    raise BadRecord(f"a message's content has no text; its fields are {', '.join(list(part)[:8])}")
                tally.pass_over("content blocks of unknown type")
        elif _TOOL_PART.search(kind):
            self.tools = True
        elif part.get("transcript"):
            self.add(part["transcript"], tally, depth)
        elif not _MEDIA_PART.search(kind):
            tally.pass_over("content blocks of unknown type")


def first_of(mapping: dict[str, Any], keys: tuple[str, ...]) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        value = mapping.get(key)
        if value is not None:
            return value
    return None


def role_named(name: Any) -> str | None:
    """ "user", "assistant", "call" or "other" for a speaker's name; None if it is not known."""
    if isinstance(name, dict):
        name = name.get("role")
    return ROLES.get(fold(name)) if isinstance(name, str) else None


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and any(role_named(value.get(key)) for key in ROLE_KEYS)


def user_text(message: dict[str, Any], tally: Tally, previous: str | None = None) -> str | None:
    """What a user message says. One that only carries tool results leaves the `previous` prompt standing."""
    raw = first_of(message, CONTENT_KEYS)
    if raw is None or type(raw) is str:
        return raw
    content = Content().add(raw, tally)
    return content.text or (previous if content.tools else None)


def reply_turn(message: dict[str, Any], prompt: str | None, tally: Tally) -> Turn:
    """The turn for an assistant message, with the provider's signals read before the text."""
    raw = first_of(message, CONTENT_KEYS)
    if type(raw) is str and len(message) == 1 + ("role" in message or "from" in message):
        text, status = visible_text(raw)
        return Turn("", 0, prompt, text, status=status)
    content = Content().add(raw, tally)
    refusal, audio = message.get("refusal"), message.get("audio")
    if refusal is True or (isinstance(refusal, str) and not is_blank(refusal) and refusal.lower() != "false"):
        content.refused = True
        if refusal is not True and refusal not in content.texts:
            content.texts.append(refusal)
    if isinstance(audio, dict) and not content.text:
        content.add(audio.get("transcript"), tally)
    text, status = visible_text(content.text)
    if status == "empty":
        if content.tools or message.get("tool_calls") or message.get("function_call"):
            status = "tool_call"
        elif content.reasoning or any(message.get(key) for key in ("reasoning_content", "reasoning", "thinking")):
            status = "reasoning_only"
    turn = Turn("", 0, prompt, text, content.model or name_text(message.get("model")), status=status)
    turn.truncated = message.get("truncated") is True
    if content.refused:
        mark_refused(turn)
    apply_stop(turn, first_of(message, _STOP_KEYS))
    apply_error(turn, message.get("error"))
    return turn


def mark_refused(turn: Turn) -> None:
    turn.provider_refusal, turn.status = True, "ok"


def mark_failed(turn: Turn) -> None:
    if not turn.provider_refusal:
        turn.status = "error"


def apply_stop(turn: Turn, reason: Any) -> None:
    """Apply the provider's reason for ending the reply."""
    word = fold(reason) if isinstance(reason, str) else None
    if word in _BLOCKED:
        mark_refused(turn)
    elif word in _CUT_OFF:
        turn.truncated = True
    elif word in _FAILED:
        mark_failed(turn)
    elif word in _CALLED and turn.status in ("empty", "reasoning_only"):
        turn.status = "tool_call"


def apply_status(turn: Turn, status: Any) -> None:
    """Apply a log's status column: an HTTP status, or a word for failure."""
    word = fold(name_text(status))
    verdict = word in ("failed", "failure") and turn.status == "ok"  # Beside a reply, this is a test's result.
    if (word in _FAILED and not verdict) or (len(word) == 3 and word.isdigit() and word[0] in "45"):
        mark_failed(turn)


def apply_error(turn: Turn, error: Any) -> None:
    """Apply an error field. A content filter's block is the provider's refusal; any other error is no reply."""
    if not error or is_blank(error) or (isinstance(error, str) and fold(error) in ("false", "no", "0", "ok")):
        return
    error = decoded(error)
    if isinstance(error, dict):
        if fold(str(error.get("code"))) in _BLOCKED:
            mark_refused(turn)
        elif any(error.values()):
            mark_failed(turn)
    # Beside a real reply, a column called "error" may be a grader's note, so it has to read like a failure.
    elif turn.status != "ok" or fold(str(error)[:9]) in ("true", "yes") or _OUTAGE_WORDS.search(str(error)):
        mark_failed(turn)


def last_prompt(messages: Any, tally: Tally) -> str | None:
    """The user's last words in a request, which may be a string, a message list or an object holding one."""
    messages = decoded(messages)
    if isinstance(messages, dict) and not is_message(messages):
        keys = ("messages", "input", "contents", "prompt", "question", "query", "text", "message", "content")
        inner = first_of(messages, keys)
        return None if inner is None else last_prompt(inner, tally)
    if not isinstance(messages, list | dict):
        return None if (value := plain(messages)) is None else str(value)
    prompt = None
    for message in messages if isinstance(messages, list) else [messages]:
        if isinstance(message, str):
            prompt = message
        elif isinstance(message, dict) and role_named(first_of(message, ROLE_KEYS)) == "user":
            prompt = user_text(message, tally, prompt)
    return prompt
