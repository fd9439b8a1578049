"""ChatGPT and Claude.ai exports, and pasted text."""

import json

import pytest

from labeler.errors import InputError


def node(parent, role, text="", kind="text", time=None, **fields):
    content = {"content_type": kind, "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": time, **fields}}


BRANCHED = {
    "q1": node(None, "user", "Q1"),
    "a1": node("q1", "assistant", "A1"),
    "q2": node("a1", "user", "Q2"),
    "newer": node("q2", "assistant", "Newer", time=1_700_000_009),
    "older": node("q2", "assistant", "Older", time=1_700_000_001),
}


def test_branches(read):
    export = {"id": "c", "current_node": "older", "mapping": BRANCHED}
    turns = read(export)
    assert turns.get("response") == ["A1", "Older"]
    assert turns.tally.passed_over.total() == 1
    assert read(export, all_branches=True).get("conversation_id", "turn", "prompt", "response") == [
        ("c", 1, "Q1", "A1"),
        ("c", 2, "Q2", "Older"),
        ("c/branch-1", 2, "Q2", "Newer"),
    ]


def test_without_a_current_node_the_newest_branch_is_read(read, caplog):
    assert read({"mapping": BRANCHED}).get("response") == ["A1", "Newer"]
    assert "newest" in caplog.text


def test_a_cycle_ends(read):
    mapping = {"q": node("a", "user", "Q"), "a": node("q", "assistant", "A")}
    assert read({"current_node": "a", "mapping": mapping}).get("response") == ["A"]


def test_one_reply_may_span_nodes_of_which_only_some_are_visible(read):
    mapping = {
        "0": node(None, "user", "secret", kind="user_editable_context"),
        "1": node("0", "user", "Q"),
        "2": node("1", "assistant", "secret", kind="thoughts"),
        "3": node("2", "assistant", "Let me look."),
        "4": node("3", "assistant", "secret", recipient="browser"),
        "5": node("4", "tool", "secret"),
        "6": node("5", "assistant", "secret", metadata={"is_visually_hidden_from_conversation": True}),
        "7": node("6", "assistant", "Noon. \ue200cite\ue202turn0search1\ue201", metadata={"model_slug": "m2"}),
        "8": node("7", "user", "Draw it"),
        "9": node("8", "assistant", "secret", kind="code"),
    }
    turns = read({"current_node": "9", "default_model_slug": "m1", "mapping": mapping})
    assert turns.get("response", "model", "status") == [("Let me look.\n\nNoon.", "m2", "ok"), ("", "m1", "tool_call")]


def test_a_split_export_is_read_without_its_other_files(read, make_zip):
    def part(name):
        return json.dumps([{"id": name, "current_node": "older", "mapping": BRANCHED}])

    members = {
        "conversations-001.json": part("b"),
        "conversations-000.json": part("a"),
        "shared_conversations.json": part("shared"),
        "message_feedback.json": [{"content": "secret"}],
        "user.json": {"email": "secret"},
        "uploads/notes.csv": "response\nsecret\n",
    }
    unpacked = {f"export/{name}": content for name, content in members.items()}
    by_pattern = {name: members[name] for name in sorted(members) if "/" not in name}
    for files in ({"export.zip": make_zip(members)}, unpacked, by_pattern):
        assert read(files=files).get("conversation_id") == ["a", "a", "b", "b"]


def test_claude_blocks_branches_and_placeholders(read):
    def said(uuid, parent, sender, **fields):
        return {"uuid": uuid, "parent_message_uuid": parent, "sender": sender, **fields}

    placeholder = "```\nThis block is not supported on your current device yet.\n```"
    blocks = [{"type": "thinking", "thinking": "I cannot"}, {"type": "tool_use"}, {"type": "text", "text": "Yes."}]
    listed = [
        said("q", "00000000-0000-4000-8000-000000000000", "human", text="Q"),
        said("b", "q", "assistant", text=f"I cannot {placeholder}", content=blocks, created_at="2025-01-02T00:00:00Z"),
        said("a", "q", "assistant", text=placeholder, content=[], created_at="2025-01-01T00:00:00Z"),
    ]
    export = {"uuid": "c", "chat_messages": listed}
    assert read(export).get("prompt", "response") == [("Q", "Yes.")]
    assert read(export, all_branches=True).get("status") == ["ok", "tool_call"]


@pytest.mark.parametrize(
    ("text", "replies"),
    [
        ("# Title\n\n## User\nQ\n\n## Assistant\nA\n\n---\n\n## User\nQ\n\n## Assistant\nB", ["A", "B"]),
        ("[10:01:00] Human: Q\r\n[10:01:05] GPT-4o: A\r\nmore", ["A\nmore"]),
        ("Q: One?\nA: Yes, this.\nQ: Two?\nA: No.", ["Yes, this.", "No."]),
        ("User: Quiz me\nAssistant: Here:\nQ: Why?\nAnswer: So.", ["Here:\nQ: Why?\nAnswer: So."]),
        ("User: Q\nAssistant: So:\n```\nUser: a\nAssistant: b\n```", ["So:\n```\nUser: a\nAssistant: b\n```"]),
        ("You said:\nA play\nChatGPT said:\nUser: Hi\nAI: No.", ["User: Hi\nAI: No."]),
        ("You said:\nQ\nChatGPT said:\nThought for 4s\nA\n\nChatGPT can make mistakes. Check important info.", ["A"]),
        ("System: Be kind.\nUser: Q\nClaude: A\nUser: Q\nGemini: B", ["A", "B"]),
    ],
)
def test_pasted_text(read, text, replies):
    assert read(text).get("response") == replies


def test_prose_is_not_a_transcript(read):
    with pytest.raises(InputError, match="found no speakers"):
        read("Dear all,\nthe meeting is at nine.\n", "letter.txt")
