"""What the user saw of a raw completion: no reasoning, tool calls or control tokens, and no outage notice."""

from __future__ import annotations

import re

from labeler.turn import Status

_TAGS = r"(?:think|thinking|thought|reasoning|scratchpad|seed:think)"
_OPEN = re.compile(rf"\s*(?:<{_TAGS}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>)", re.I)
_CLOSE = re.compile(rf"</{_TAGS}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>", re.I)
_THINK = re.compile(r"</?think(?:ing)?>")
_TOKEN = r"<[|｜][\w▁ ]{1,40}[|｜]>|</?s>|<(?:end_of_turn|eos|bos|pad)>"
_HEADER = r"<\|im_start\|>assistant|<\|start_header_id\|>assistant<\|end_header_id\|>|<start_of_turn>model"
_LEADING = re.compile(rf"(?:\s*(?:{_HEADER}|(?!<s>.{{0,200}}</s>.)(?!<\|begin_of_th|<\|python_|<｜tool)(?:{_TOKEN})))+")
_LAST_TOKEN = re.compile(_TOKEN)
_TOOL = re.compile(r"<(tool_call|function_calls|tool_use)>|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁calls▁begin｜>")
_CHANNEL = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>")
_FINAL = "<|channel|>final<|message|>"

# Notices that an app or a script stored in place of a reply. Each must be the whole of a short reply.
_OUTAGE = re.compile(
    r"""[\s!\[*]*(?:
      too\ many\ requests(?:\ in\ \d+\ \w+)?(?:[.,!]\ *(?:please\ )?(?:try\ again|slow\ down)[^.]*)?
    | (?:hmm\W+)?something\ (?:went|seems\ to\ have\ gone)\ wrong(?:\ while\ generating[^.]*)?
      (?:[.,]\ *(?:if\ this\ issue\ persists.*|please\ try\ again[^.]*))?
    | an\ error\ (?:has\ )?occurred(?:[.,]\ *(?:either\ the\ engine.*|if\ this\ issue.*|please\ try\ again[^.]*))?
    | there\ was\ an\ error\ generating\ a\ response
    | (?:that|the)\ (?:model|server|engine)\ is\ (?:currently\ )?overloaded.*
    | the\ server\ had\ an\ error\ while\ processing.*
    | you(?:'ve|’ve|\ have)\ (?:reached|hit)\ (?:our|the\ current|your)\ (?:limit\ of\ messages|usage\ (?:cap|limit)).*
    | only\ one\ message\ at\ a\ time\..*
    | network\ error\ due\ to\ high\ traffic.*
    | (?:error:?\ *)?(?:(?:http\ )?[45]\d\d:?\ )?
      (?:network\ error|internal\ server\ error|service\ (?:temporarily\ )?unavailable|bad\ gateway
        |gateway\ time-?out|(?:request|connection)\ (?:timed\ out|error)|rate\ limit\ (?:exceeded|reached)
        |too\ many\ requests)(?:[.,]\ *please\ try\ again[^.]*)?
    | (?-i:(?:API[_ ])?ERROR) | \[error\] | error:\ *(?:http\ )?[45]\d\d
    | (?:error:\ *)?rate\ limit\ reached\ for\ \S+\ in\ organization.*
    | error\ code:\ [45]\d\d\ -\ .* | \$error\$ | error\ in\ (?:body|message)\ stream
    | (?:openai|anthropic|litellm)\.[\w.]*error:.* | (?:api\w*|ratelimit)\ ?error:.*
    )[\s.!\]*]*""",
    re.I | re.X | re.S,
)
_MAX_OUTAGE_LENGTH = 400


def visible_text(raw: str) -> tuple[str, Status]:
    """The text to label and the turn's status. A reply with nothing to remove comes back unchanged."""
    text = raw
    hidden: Status = "empty"
    if "<" in raw or "◁" in raw or raw.startswith(("[T", " [T")):
        text, hidden = _without_markup(raw)
        text = raw if text == raw else text.strip()
    if not text or text.isspace():
        return "", hidden
    if len(text) < _MAX_OUTAGE_LENGTH:
        if _OUTAGE.fullmatch(text):
            return text, "error"
        if not text.strip("\x00\u200b\ufeff \n\r\t"):
            return "", hidden
    return text, "ok"


def _without_markup(text: str) -> tuple[str, Status]:
    hidden: Status = "empty"
    if _CHANNEL.match(text):
        hidden = "tool_call" if "<|call|>" in text else "reasoning_only"
        text = text.partition(_FINAL)[2]
    if leading := _LEADING.match(text):
        text = text[leading.end() :]
    answer = _after_reasoning(text)
    if answer != text and _CLOSE.sub("", _OPEN.sub("", text, count=1)).strip():
        hidden = "reasoning_only"
    text = answer
    if (call := _TOOL.search(text)) and not _quoted(text, call.start()):
        closing = f"</{call[1]}>"
        after = text.rpartition(closing)[2] if closing in text else ""
        if text[call.end() :].lstrip()[:1] in ("{", "[", "<") or not text[: call.start()].strip():
            text, hidden = text[: call.start()] + after, "tool_call"
    return _without_trailing_tokens(text), hidden


def _after_reasoning(text: str) -> str:
    position = 0
    while opening := _OPEN.match(text, position):
        closing = _CLOSE.search(text, opening.end())
        if closing is None:
            return ""
        position = closing.end()
    text = text[position:]
    first = _THINK.search(text)
    if first is None or _quoted(text, first.start()):
        return text
    if first[0].startswith("</"):  # The chat template supplied the opening tag.
        return text[first.end() :]
    closing = _CLOSE.search(text, first.end())
    if closing and text[first.start() - 1] in "\n.!?":  # A block of its own, not a tag that the reply talks about.
        return text[: first.start()] + text[closing.end() :]
    return text


def _quoted(text: str, position: int) -> bool:
    """Whether a tag is only mentioned, in backticks or quotes or a code block."""
    before, after = text[max(position - 1, 0) : position], text[position:].partition(">")[2][:1]
    return before == "`" or (before == after and before in ("'", '"')) or text.count("```", 0, position) % 2 == 1


def _without_trailing_tokens(text: str) -> str:
    end = len(text.rstrip())
    found = False
    while end and text[end - 1] == ">":
        start = text.rfind("<", max(end - 50, 0), end)
        if start < 0 or not _LAST_TOKEN.fullmatch(text, start, end):
            break
        end, found = start, True
        while end and text[end - 1].isspace():
            end -= 1
    return text[:end] if found else text
