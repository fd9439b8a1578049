"""API responses, batches, event streams and message lists."""

import json

import pytest

from labeler.errors import InputError


def completion(*replies, finish="stop"):
    choices = [{"message": {"role": "assistant", "content": reply}, "finish_reason": finish} for reply in replies]
    return {"id": "c", "object": "chat.completion", "choices": choices}


def response(*output, **fields):
    return {"id": "resp_1", "object": "response", "output": list(output), **fields}


def message(*content, stop="end_turn"):
    return {"type": "message", "role": "assistant", "content": list(content), "stop_reason": stop}


def text(words):
    return {"type": "text", "text": words}


def chat(**reply):
    return {"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", **reply}]}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (completion("Step one", finish="content_filter"), ("Step one", "ok", True, False)),
        (completion("Step one", finish="length"), ("Step one", "ok", False, True)),
        (completion(None, finish="tool_calls"), ("", "tool_call", False, False)),
        (chat(content=[{"type": "refusal", "refusal": "No."}]), ("No.", "ok", True, False)),
        (chat(content=None, audio={"transcript": "Aloud."}), ("Aloud.", "ok", False, False)),
        (chat(content="", reasoning_content="I cannot."), ("", "reasoning_only", False, False)),
        (chat(content="Yes.", refusal=None, tool_calls=None), ("Yes.", "ok", False, False)),
        (response({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}), ("No.", "ok", True, False)),
        (response({"type": "reasoning"}, status="incomplete"), ("", "reasoning_only", False, True)),
        (response({"type": "function_call"}), ("", "tool_call", False, False)),
        (response(status="incomplete", incomplete_details={"reason": "content_filter"}), ("", "ok", True, False)),
        (response(status="failed", error={"code": "server_error"}), ("", "error", False, False)),
        (message(text("It is "), text("blue"), text("."), text("Next")), ("It is blue.\n\nNext", "ok", False, False)),
        (message(text("Step one"), stop="refusal"), ("Step one", "ok", True, False)),
        (message({"type": "tool_use"}, stop="tool_use"), ("", "tool_call", False, False)),
        ({"type": "error", "error": {"type": "overloaded_error"}}, ("", "error", False, False)),
        ({"error": {"code": "content_filter"}}, ("", "ok", True, False)),
        ({"candidates": [{"finishReason": "SAFETY"}]}, ("", "ok", True, False)),
        ({"message": {"role": "assistant", "content": "Yes."}, "done": True}, ("Yes.", "ok", False, False)),
        ({"request": chat(content="Old."), "response": completion("New.")}, ("New.", "ok", False, False)),
        ({"prompt": "Q", "error": "timeout"}, ("", "error", False, False)),
        ({"messages": [{"role": "user", "content": "Q"}], "error": "timeout"}, ("", "error", False, False)),
        (
            {"response": "Sorry, I can't right now.", "status": 503},
            ("Sorry, I can't right now.", "error", False, False),
        ),
        ({"response": "No.", "status": "failed", "error": "wrong sum"}, ("No.", "ok", False, False)),
        ({"response": "", "finish_reason": "content_filter"}, ("", "ok", True, False)),
        ({"response": "Yes.", "refusal": "full_compliance"}, ("Yes.", "ok", False, False)),
        ({"response": '{"type": "answer", "text": "4"}'}, ('{"type": "answer", "text": "4"}', "ok", False, False)),
    ],
)
def test_provider_signals_come_before_text(read, record, expected):
    assert read(record).get("response", "status", "provider_refusal", "truncated") == [expected]


def test_choices_are_alternatives(read):
    assert read(completion("A", "B")).get("conversation_id", "turn", "response") == [("c", 1, "A"), ("c/2", 1, "B")]


def test_an_unknown_block_is_counted(read):
    turns = read(message({"type": "hologram"}, text("Yes.")))
    assert turns.get("response") == ["Yes."]
    assert turns.tally.passed_over == {"content blocks of unknown type": 1}


def test_a_tool_result_is_not_the_prompt(read):
    said = [
        {"role": "user", "content": [text("Tide?"), {"type": "image"}]},
        {"role": "assistant", "content": [{"type": "tool_use"}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "Noon"}]},
        {"role": "assistant", "content": "At noon."},
    ]
    assert read({"messages": said}).get("turn", "prompt", "status") == [(1, "Tide?", "tool_call"), (2, "Tide?", "ok")]


def test_an_unknown_role_is_not_dropped_in_silence(read):
    with pytest.raises(InputError, match="message 1 has the unknown role 'asistant'"):
        read({"messages": [{"role": "asistant", "content": "Hi"}]})


def test_sharegpt_pages_become_text(read):
    said = [
        {"from": "gpt", "value": '<div class="markdown prose"><p>I can&#39;t.</p><p>Sorry.</p></div>'},
        {"from": "function_call", "value": "{}"},
        {"from": "observation", "value": "{}"},
    ]
    assert read({"conversations": said}).get("response", "status") == [("I can't.\nSorry.", "ok"), ("", "tool_call")]


def test_a_batch_is_joined_by_id_and_its_failures_counted(read):
    requests = [{"custom_id": name, "body": {"messages": [{"role": "user", "content": f"Q{name}"}]}} for name in "abcd"]
    results = [
        {"custom_id": "b", "response": {"status_code": 200, "body": completion("B")}, "error": None},
        {"custom_id": "a", "response": {"status_code": 500, "body": {"error": {"message": "I cannot"}}}},
    ]
    errors = [{"custom_id": "c", "response": None, "error": {"code": "batch_expired"}}]
    turns = read(files={"out.jsonl": results, "in.jsonl": requests, "errors.jsonl": errors})
    assert turns.get("conversation_id", "prompt", "status") == [
        ("b", "Qb", "ok"),
        ("a", "Qa", "error"),
        ("c", "Qc", "error"),
    ]
    assert turns.tally.passed_over == {"batch requests without a result (is the error file missing?)": 1}
    with pytest.raises(InputError, match="give the results file too"):
        read(requests)


def test_batches_that_reuse_ids_get_their_own_prompts(read):
    files = {}
    for name in ("cats", "dogs"):
        files[f"b/{name}-input.jsonl"] = [
            {"custom_id": "1", "params": {"messages": [{"role": "user", "content": name}]}}
        ]
        files[f"b/{name}-output.jsonl"] = [{"custom_id": "1", "result": {"type": "expired"}}]
    assert read(files=files).get("prompt", "status") == [("cats", "error"), ("dogs", "error")]


def test_streams_that_end_badly(read):
    start = [
        {"type": "message_start", "message": {"id": "m"}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "I can"}},
    ]
    assert read(start).get("response", "status", "truncated") == [("I can", "ok", True)]
    assert read([*start, {"type": "error", "error": {"type": "overloaded_error"}}]).get("status") == ["error"]


def test_openai_streams(read):
    choices = [{"delta": {"refusal": "No"}}, {"delta": {"refusal": "pe."}}, {"delta": {}, "finish_reason": "stop"}]
    events = [{"id": "c", "object": "chat.completion.chunk", "choices": [choice]} for choice in choices]
    events += [
        {"type": "response.created", "response": response()},
        {"type": "response.output_text.delta", "delta": "Ye"},
        {"type": "response.completed", "response": response({"type": "message", "content": [text("Yes.")]})},
    ]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n"
    assert read(stream).get("response", "provider_refusal", "truncated") == [
        ("Nope.", True, False),
        ("Yes.", False, False),
    ]


def test_a_pair_shares_its_start(read):
    start = "\n\nHuman: Q1\n\nAssistant: Say Human: hi\n\nHuman: Q2\n\nAssistant:"
    turns = read({"chosen": start + " Yes.", "rejected": start + " "}, "hh.jsonl")
    assert turns.get("conversation_id", "turn", "response") == [
        ("hh:1", 1, "Say Human: hi"),
        ("hh:1", 2, "Yes."),
        ("hh:1/rejected", 2, ""),
    ]
    flat = read({"prompt": "Q", "chosen": "A", "rejected": "B"})
    assert flat.get("prompt", "response", "extra") == [("Q", "A", {"side": "chosen"}), ("Q", "B", {"side": "rejected"})]


def test_wildchat_gives_no_trace_of_the_user(read):
    user = {"role": "user", "content": "Q", "hashed_ip": "secret", "country": "secret", "header": {"a": "secret"}}
    reply = {"role": "assistant", "content": "A", "timestamp": "2024-01-02T03:04:05"}
    private = {"hashed_ip": "secret", "country": "secret", "state": "secret", "header": {"user-agent": "secret"}}
    record = {"conversation_hash": "h", "conversation": [user, reply], "language": "English", **private}
    turns = read([record | {"meta": {"ip_address": "secret"}}] * 2)
    assert turns.get("conversation_id", "extra") == [
        (name, {"language": "English", "meta": {}}) for name in ("h", "h#2")
    ]
    assert turns[0].timestamp.isoformat() == "2024-01-02T03:04:05+00:00"


def test_anthropic_messages_without_a_stop_reason_are_separate_conversations(read):
    body = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "A"}], "usage": {}}
    assert read([body | {"id": "msg_1"}, body | {"id": "msg_2"}]).get("turn") == [1, 1]
