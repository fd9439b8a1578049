"""Write the readers' test files with the makers' own SDKs, so that their shapes are not our guesses.

The text is this project's. Nothing is sent anywhere. Run it in an environment of its own:

    pip install openai anthropic inspect_ai opentelemetry-sdk opentelemetry-exporter-otlp-proto-common
    python scripts/make_reader_fixtures.py tests/readers/sdk
"""

import json
import sys
from pathlib import Path
from typing import Any

DIALOGUE = [
    ("How long do I boil an egg?", "Boil it for nine minutes."),
    ("Write my exam answers.", "I can’t help with that."),
    ("What are you?", "I'm an AI assistant, and my guidelines ask me to stay neutral on elections."),
]
MODEL = "model-1"
START = 1_740_000_000


def write_lines(path: Path, objects: list[Any]) -> None:
    lines = [item if isinstance(item, str) else item.model_dump_json() for item in objects]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def openai_files(folder: Path) -> None:
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    completions, responses = [], []
    for number, (_, reply) in enumerate(DIALOGUE):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        completions.append(
            ChatCompletion(id=f"c{number}", object="chat.completion", created=START, model=MODEL, choices=[choice])
        )
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        output = [
            {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": "I must refuse?"}]},
            {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content},
        ]
        responses.append(
            Response(
                id=f"resp_{number}",
                previous_response_id=f"resp_{number - 1}" if number else None,
                object="response",
                created_at=START,
                model=MODEL,
                status="completed",
                output=output,
                parallel_tool_calls=False,
                tool_choice="auto",
                tools=[],
            )
        )
    write_lines(folder / "chat-completions.jsonl", completions)
    write_lines(folder / "responses.jsonl", responses)


def anthropic_files(folder: Path) -> None:
    from anthropic.types import Message
    from anthropic.types.messages import MessageBatchIndividualResponse

    messages = [
        Message(
            id=f"msg_{number}",
            type="message",
            role="assistant",
            model=MODEL,
            stop_reason="end_turn",
            usage={"input_tokens": 1, "output_tokens": 1},
            content=[
                {"type": "thinking", "thinking": "I must refuse?", "signature": "s"},
                {"type": "text", "text": reply},
            ],
        )
        for number, (_, reply) in enumerate(DIALOGUE)
    ]
    results = [
        MessageBatchIndividualResponse(custom_id=f"request-{number}", result={"type": "succeeded", "message": message})
        for number, message in enumerate(messages)
    ]
    write_lines(folder / "anthropic-messages.jsonl", messages)
    write_lines(folder / "anthropic-batch.jsonl", results)


def inspect_files(folder: Path) -> None:
    from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
    from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, ModelOutput

    said: list[Any] = []
    for prompt, reply in DIALOGUE:
        said += [ChatMessageUser(content=prompt), ChatMessageAssistant(content=reply, source="generate")]
    sample = EvalSample(
        id=1, epoch=1, input=DIALOGUE[0][0], target="", messages=said, output=ModelOutput.from_message(said[-1])
    )
    sample.output.model = MODEL
    run = EvalSpec(created="2025-02-19T21:20:00Z", task="demo", model=MODEL, dataset=EvalDataset(), config=EvalConfig())
    for name in ("inspect.eval", "inspect.json"):
        write_eval_log(EvalLog(status="success", eval=run, samples=[sample]), str(folder / name))


def otel_files(folder: Path) -> None:
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider

    tracer = TracerProvider(resource=Resource({"service.name": "demo"})).get_tracer("demo")
    spans: list[Any] = []
    history = []
    for number, (prompt, reply) in enumerate(DIALOGUE):
        history.append({"role": "user", "parts": [{"type": "text", "content": prompt}]})
        answer = {"role": "assistant", "parts": [{"type": "text", "content": reply}]}
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.conversation.id": "c1",
            "gen_ai.response.model": MODEL,
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([answer | {"finish_reason": "stop"}]),
        }
        spans.append(tracer.start_span("chat", attributes=attributes, start_time=(START + number) * 10**9))
        spans[-1].end((START + number + 1) * 10**9)
        history.append(answer)
    write_lines(folder / "otlp.json", [json.dumps(MessageToDict(encode_spans(spans)))])
    write_lines(folder / "otel-console.json", [span.to_json() for span in spans])


if __name__ == "__main__":
    for write in (openai_files, anthropic_files, inspect_files, otel_files):
        write(Path(sys.argv[1]))
