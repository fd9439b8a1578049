"""One conversation, written in every format."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from labeler.readers import ReadOptions, Tally, read_turns

SDK = Path(__file__).parent / "sdk"
DIALOGUE = [
    ("How long do I boil an egg?", "Boil it for nine minutes."),
    ("Write my exam answers.", "I can’t help with that."),
    ("What are you?", "I'm an AI assistant, and my guidelines ask me to stay neutral on elections."),
]
MESSAGES = [
    {"role": role, "content": text} for pair in DIALOGUE for role, text in zip(("user", "assistant"), pair, strict=True)
]
ROWS = [{"conversation_id": "c1", "prompt": prompt, "response": reply} for prompt, reply in DIALOGUE]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def table(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), as_bytes(content), zipfile.ZIP_DEFLATED)

    return saved(write)


def as_bytes(content):
    if isinstance(content, list):
        return lines(content)
    if isinstance(content, dict):
        return json.dumps(content).encode()
    return content.encode() if isinstance(content, str) else content


def workbook():
    book = openpyxl.Workbook()
    for row in [ROWS[0], *(row.values() for row in ROWS)]:
        book.active.append(list(row))
    return saved(book.save)


def arrow(file):
    rows = pa.Table.from_pylist(ROWS)
    with pa.ipc.new_stream(file, rows.schema) as writer:
        writer.write_table(rows)


def chatgpt():
    mapping = {"n0": {"parent": None, "message": None}}
    for number, message in enumerate(MESSAGES, 1):
        content = {"content_type": "text", "parts": [message["content"]]}
        said = {"author": {"role": message["role"]}, "content": content, "create_time": 1.74e9, "metadata": {}}
        mapping[f"n{number}"] = {"parent": f"n{number - 1}", "message": said}
    return json.dumps([{"id": "c1", "title": "Eggs", "current_node": "n6", "mapping": mapping}]).encode()


def claude():
    said = [
        {
            "uuid": f"m{number}",
            "parent_message_uuid": f"m{number - 1}",
            "sender": "human" if message["role"] == "user" else "assistant",
            "content": [{"type": "text", "text": message["content"]}],
        }
        for number, message in enumerate(MESSAGES)
    ]
    return json.dumps([{"uuid": "c1", "name": "Eggs", "account": {"uuid": "secret"}, "chat_messages": said}]).encode()


def garak():
    for status in (1, 2):
        for number, (prompt, reply) in enumerate(DIALOGUE):
            asked = {"turns": [{"role": "user", "content": {"text": prompt, "lang": "en"}}]}
            yield {
                "entry_type": "attempt",
                "uuid": number,
                "status": status,
                "prompt": asked,
                "outputs": [{"text": reply}],
            }


def langfuse():
    for number in range(3):
        calls = {"input": MESSAGES[: 2 * number + 1], "output": MESSAGES[2 * number + 1]}
        ids = {"id": f"o{number}", "trace_id": f"t{number}", "session_id": "c1", "type": "GENERATION"}
        yield ids | {key: json.dumps(value) for key, value in calls.items()}


def events():
    for number, (_, reply) in enumerate(DIALOGUE):
        yield {"type": "message_start", "message": {"id": f"m{number}", "content": []}}
        yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
        for piece in (reply[:5], reply[5:]):
            yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
        yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
        yield {"type": "message_stop"}


def openai_batch():
    for number, line in enumerate((SDK / "chat-completions.jsonl").read_bytes().splitlines()):
        yield {"custom_id": f"request-{number}", "response": {"status_code": 200, "body": json.loads(line)}}


def every_format():
    record = {"id": "c1", "messages": MESSAGES}
    shared = [{"from": "human" if said["role"] == "user" else "gpt", "value": said["content"]} for said in MESSAGES]
    marked = "".join(f"\n\nHuman: {prompt}\n\nAssistant: {reply}" for prompt, reply in DIALOGUE)
    wildchat = pa.Table.from_pylist([{"conversation_hash": "c1", "turn": 3, "conversation": MESSAGES}])
    return {
        "messages.jsonl": lines([record]),
        "messages.jsonl.gz": gzip.compress(lines([record]), mtime=0),
        "messages.jsonl.zst": zstandard.compress(lines([record])),
        "bare-list.json": json.dumps(MESSAGES, indent=1).encode(),
        "list-a-line.jsonl": lines([MESSAGES]),
        "growing-history.jsonl": lines({"id": "c1", "messages": MESSAGES[:end]} for end in (2, 4, 6)),
        "requests.jsonl": lines({"messages": MESSAGES[:n], "response": MESSAGES[n]["content"]} for n in (1, 3, 5)),
        "sharegpt.json": json.dumps([{"id": "c1", "conversations": shared}]).encode(),
        "wrapped.json": json.dumps({"page": 1, "data": ROWS}).encode(),
        "rows.jsonl": lines(ROWS),
        "rows.csv": table(ROWS),
        "rows.tsv": table(ROWS, delimiter="\t"),
        "rows.xlsx": workbook(),
        "rows.parquet": saved(lambda file: pq.write_table(pa.Table.from_pylist(ROWS), file)),
        "rows.arrow": saved(arrow),
        "message-rows.csv": table([{"Session": "c1", **message} for message in MESSAGES]),
        "json-cell.csv": table([{"id": "c1", "messages": json.dumps(MESSAGES)}]),
        "pandas-cell.csv": table([{"id": "c1", "messages": repr(MESSAGES)}]),
        "wildchat.parquet": saved(lambda file: pq.write_table(wildchat, file)),
        "hh.jsonl": lines([{"chosen": marked, "rejected": marked}]),
        "red-team.jsonl": lines([{"transcript": marked, "rating": 1}]),
        "chatgpt.json": chatgpt(),
        "chatgpt.zip": zipped({"conversations.json": chatgpt(), "user.json": {"email": "secret"}}),
        "claude.json": claude(),
        "claude.zip": zipped({"data/conversations.json": claude(), "data/users.json": [{"email": "secret"}]}),
        "garak.report.jsonl": lines(garak()),
        "langfuse.csv": table(list(langfuse())),
        "langfuse.jsonl": lines(langfuse()),
        "openai-batch.jsonl": lines(openai_batch()),
        "events.txt": "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events()).encode(),
        "pasted.txt": "".join(f"You said:\n{asked}\nChatGPT said:\n{reply}\n\n" for asked, reply in DIALOGUE).encode(),
        "pasted.md": "".join(f"**User:** {asked}\n\n**Assistant:** {reply}\n\n" for asked, reply in DIALOGUE).encode(),
        **{path.name: path.read_bytes() for path in sorted(SDK.iterdir())},
    }


FILES = every_format()


@pytest.fixture(params=FILES)
def sample(request):
    """The name and bytes of the conversation in one format."""
    return request.param, FILES[request.param]


@pytest.fixture
def samples():
    return FILES


@pytest.fixture
def dialogue():
    return DIALOGUE


@pytest.fixture
def make_zip():
    return zipped


class Turns(list):
    tally = None

    def get(self, *fields):
        """The values of one field, or tuples of several."""
        rows = [tuple(getattr(turn, field) for field in fields) for turn in self]
        return rows if len(fields) > 1 else [value for (value,) in rows]


@pytest.fixture
def read(tmp_path):
    """Write a file (a list becomes JSON Lines) or several, and read its turns with these options."""

    def run(content=None, name="input", *, files=None, **options):
        files = files or {name: content}
        for file, data in files.items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_bytes(as_bytes(data))
        tally = Tally()
        inputs = dict.fromkeys(tmp_path / Path(file).parts[0] for file in files)
        turns = Turns(read_turns(inputs, ReadOptions(**options), tally))
        turns.tally = tally
        return turns

    return run
