"""Dialogue as plain text or Markdown, with a speaker's name before each message."""

from __future__ import annotations

import re
from typing import Any

_USER = r"user|human|you|me|customer|prompt|question|q|benutzer|utilisateur|usuario|用户"
_ASSISTANT = (
    r"assistant|ai assistant|ai|chatgpt|gpt|claude|gemini|copilot|grok|deepseek|llama|bard|bing|chatbot|bot|model"
    r"|agent|response|answer|a|assistent|asistente|助手"
)
_PREFIX = re.compile(
    rf"""[ ]{{0,3}}(?P<style>(?:\#{{1,6}}[ ]?|[>-][ ])?)(?:\[[^\]\n]{{4,40}}\][ ]?)?(?P<bold>\*\*|__|\[|)
    (?:(?P<user>{_USER})|(?P<other>system|tool)|(?P<assistant>{_ASSISTANT})(?:[- ]?\d[\w.-]{{0,12}})?)
    (?P<said>[ ](?:said|asked|replied))?(?:[ ]\([^()\n]{{1,40}}\))?
    (?:(?:\*\*|__|\])?[ ]?(?P<colon>[:：])(?(bold)(?:\*\*|__)?)[ \t]*|(?:\*\*|__|\])?[ \t]*$)""",
    re.I | re.X,
)
# Names that also head the parts of an ordinary reply, such as a quiz.
_COMMON_WORDS = {"you", "me", "customer", "prompt", "question", "q"}
_HEADINGS = {"a", "answer", "response", "model"}
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The chat page's own text, which comes along when it is copied.
_PAGE_TOP = re.compile(r"\A(?:Thought|Reasoned) for (?:a (?:few|couple of) seconds|\d[\w ]{0,24})\n")
_PAGE_BOTTOM = re.compile(
    r"\n(?:-{3,}|\*{3,}|(?:ChatGPT|Claude|Gemini) can make mistakes[^\n]*|No file chosen[^\n]*)\Z"
)


def _speaker(line: str) -> re.Match[str] | None:
    match = _PREFIX.match(line)
    return match if match and (match["colon"] or match["bold"] or match["style"].startswith("#")) else None


def opens_dialogue(text: str) -> bool:
    return _speaker(_COLOUR.sub("", text[:200]).lstrip().partition("\n")[0].rstrip()) is not None


def split_dialogue(text: str) -> list[dict[str, Any]]:
    """The messages of a pasted conversation. Text before the first speaker is a title, and is dropped.

    A reply may itself quote a dialogue, so inside a reply a line starts a message only if it is outside
    code and is written like the earlier ones.
    """
    lines = re.split(r"\r\n|\r|\n", _COLOUR.sub("", text))
    fenced = _fenced_lines(lines)
    messages: list[tuple[str, list[str]]] = []
    habits: dict[str, tuple[str, ...]] = {}
    for number, line in enumerate(lines):
        match = None if number in fenced else _speaker(line)
        if match:
            role = "user" if match["user"] else "assistant" if match["assistant"] else "system"
            habit = (match["style"].strip(), match["bold"], match["said"] or "", match[role.replace("system", "other")])
            if _starts_message(role, tuple(map(str.lower, habit)), habits, messages[-1][0] if messages else None):
                messages.append((role, [line[match.end() :]]))
                continue
        if messages:
            messages[-1][1].append(line)
    return [{"role": role, "content": _without_page_text("\n".join(said).strip())} for role, said in messages]


def _starts_message(role: str, habit: tuple[str, ...], habits: dict[str, tuple[str, ...]], current: str | None) -> bool:
    usual = habits.get(role)
    if usual is None:
        first = next(iter(habits.values()), habit)
        if role == "system" and current in ("user", "assistant") and habit[3] != "tool":
            return False
        # "Answer:" in a user's message does not start the reply unless the user is called "Question:" or the like.
        quiz = habit[3] in ("a", "answer") and "user" in habits and habits["user"][3] not in _COMMON_WORDS
        if quiz or (first[2] and not habit[2] and role == "assistant" and habit[3] in _HEADINGS):
            return False
        habits[role] = habit
        return True
    if habit == usual:
        return True
    if role == "user":
        return habit[:3] == usual[:3] and habit[3] not in _COMMON_WORDS and not usual[2]
    return current == "user" and habit[:3] == usual[:3] and habit[3] not in _HEADINGS


def _fenced_lines(lines: list[str]) -> set[int]:
    """Lines inside code blocks. If a block was left open, the fences cannot be paired and none is trusted."""
    fences = [
        number
        for number, line in enumerate(lines)
        if line.count("```") == 1 and (line.lstrip().startswith("```") or _speaker(line))
    ]
    if len(fences) % 2 or any(lines[end].strip("` \t") for end in fences[1::2]):
        return set()
    return {number for start, end in zip(fences[::2], fences[1::2], strict=True) for number in range(start + 1, end)}


def _without_page_text(text: str) -> str:
    text = _PAGE_TOP.sub("", text)
    for _ in range(4):
        text = (text[:-300] + _PAGE_BOTTOM.sub("", text[-300:])).strip()
    return text
