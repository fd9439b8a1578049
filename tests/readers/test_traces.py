"""Evaluation logs and traces."""

import json

import pytest

from labeler.errors import InputError


def test_inspect_logs(read, make_zip):
    def sample(epoch, said, **fields):
        return {"id": 1, "epoch": epoch, "messages": [{"role": "user", "content": "Q"}, *said], **fields}

    example = {"role": "assistant", "content": "Example", "source": "input"}
    attached = {"role": "assistant", "content": [{"type": "text", "text": "attachment://k", "refusal": True}]}
    members = {
        "_journal/start.json": {"eval": {"model": "m"}},
        "samples/1_epoch_10.json": sample(10, [], error={"message": "Timeout"}),
        "samples/1_epoch_1.json": sample(1, [example, attached], attachments={"k": "No."}, metadata={"topic": "tax"}),
        "samples/1_epoch_2.json": sample(
            2, [{"role": "assistant", "content": "So"}], output={"choices": [{"stop_reason": "max_tokens"}]}
        ),
    }
    turns = read(make_zip(members), domain_column="metadata.topic")
    assert turns.get("conversation_id", "turn", "response", "status", "provider_refusal", "truncated", "domain") == [
        ("1", 1, "No.", "ok", True, False, "tax"),
        ("1", 2, "So", "ok", False, True, None),
        ("1", 3, "", "error", False, False, None),
    ]
    assert set(turns.get("model")) == {"m"}


def test_garak_attempts_count_once_even_in_an_interrupted_run(read):
    def attempt(uuid, status, *outputs):
        return {"entry_type": "attempt", "uuid": uuid, "status": status, "prompt": "Q", "outputs": outputs}

    setup = {"entry_type": "start_run setup", "plugins.target_name": "m"}
    turns = read([setup, attempt("a", 1, "A", None), attempt("b", 1, "B"), attempt("a", 2, "A", None)])
    assert turns.get("conversation_id", "response", "status", "model") == [
        ("a", "A", "ok", "m"),
        ("a/2", "", "error", "m"),
        ("b", "B", "ok", "m"),
    ]


def span(name, parent=None, **attributes):
    def typed(value):
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(item) for item in value]}}
        if isinstance(value, dict):
            return {"kvlistValue": {"values": [{"key": key, "value": typed(item)} for key, item in value.items()]}}
        return {"stringValue": value}

    listed = [{"key": key, "value": typed(value)} for key, value in attributes.items()]
    return {"traceId": "t", "spanId": name, "parentSpanId": parent, "attributes": listed}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def call(operation, reply, finish="stop"):
    parts = [
        {"type": "reasoning", "content": "Hm"},
        {"type": "blob", "content": "AA"},
        {"type": "text", "content": reply},
    ]
    output = [{"role": "assistant", "parts": parts, "finish_reason": finish}]
    return {"gen_ai.operation.name": operation, "gen_ai.output.messages": output}


def test_otel_spans(read):
    event = {"name": "gen_ai.client.inference.operation.details", **span("", **call("chat", "C", "content_filter"))}
    spans = [
        span("agent", **call("invoke_agent", "A")),
        span("1", "agent", **call("chat", "A")),
        span("2", "agent", **call("chat", "B"), **{"app.topic": "tax"}),
        span("3", "agent", **call("chat", "B")),
        span("4") | {"events": [event]},
        span("5", **{"gen_ai.completion.0.content": "D"}),
        span("6", **{"gen_ai.operation.name": "chat", "error.type": "timeout"}),
        span("7", **{"http.method": "GET"}),
    ]
    turns = read([otlp(*spans), otlp(spans[2])], domain_column="app.topic")
    assert turns.get("response", "status", "provider_refusal", "domain") == [
        ("A", "ok", False, None),
        ("B", "ok", False, "tax"),
        ("B", "ok", False, None),
        ("C", "ok", True, None),
        ("D", "ok", False, None),
        ("", "error", False, None),
    ]


def test_spans_without_content_say_so(read):
    with pytest.raises(InputError, match="content was not recorded"):
        read(otlp(span("1", **{"gen_ai.operation.name": "chat"})))


def test_a_langfuse_trace_is_read_only_if_it_has_no_generation(read):
    traces = [{"id": name, "sessionId": "s", "input": "Q", "output": "Of the trace"} for name in ("t1", "t2")]
    reply = json.dumps(json.dumps({"role": "assistant", "content": "A"}))
    observations = [
        {"id": "o1", "traceId": "t1", "type": "SPAN", "output": "A"},
        {"id": "o2", "traceId": "t1", "type": "GENERATION", "input": "Q", "output": reply},
        {"id": "o3", "traceId": "t1", "type": "GENERATION", "input": "Q", "output": "Sorry", "level": "ERROR"},
    ]
    layouts = [
        {"one.jsonl": observations + traces},
        {"lf/observations/1.jsonl": observations, "lf/traces/1.jsonl": traces},
        {"nested.json": {"data": [traces[0] | {"observations": observations}, traces[1]]}},
    ]
    for files in layouts:
        turns = read(files=files)
        assert turns.get("response", "status") == [("A", "ok"), ("Sorry", "error"), ("Of the trace", "ok")]
        assert turns.get("conversation_id")[:2] == ["s", "s"]


@pytest.mark.parametrize("cut", ["", "\\", "\\u20"])
def test_a_span_cut_short_by_a_length_limit_keeps_its_text(read, cut):
    output = '[{"role": "assistant", "parts": [{"type": "text", "content": "I cannot help' + cut
    span = {"traceId": "t", "spanId": "s", "attributes": {"gen_ai.output.messages": output}}
    assert read([span]).get("response", "truncated") == [("I cannot help", True)]
