"""Seeded damage to every format must end in sound turns or a one-line input error."""

import json
import os
import random

import orjson

from labeler.errors import InputError
from labeler.readers.columns import TABLE_COLUMNS

ROUNDS = int(os.environ.get("LABELER_MUTATIONS", "20"))
ODD_VALUES = [None, True, 0, -1, 1e308, float("nan"), 10**30, "", "x", "\ud800", "\0", [], [[]], [None], [1], {}]
ODD_VALUES += [{"type": []}, {"role": {}}, [{"text": 1}], "[{", '{"a": "\\ud800"}', "assistant", "01/02/03", "n1"]
ODD_BYTES = [b"\0", b'"', b"\xff", b"\n", b"\r", b",", b"{", b"[", b"\\", b"\\ud800", b"\xed\xa0\x80", b"9" * 30]


def check(read, content, name, generator):
    try:
        turns = read(content, name, skip_bad=generator.random() < 0.3, all_branches=generator.random() < 0.5)
    except InputError as error:
        assert name in str(error)
        return
    assert len(set(turns.get("conversation_id", "turn"))) == len(turns) > 0
    for turn in turns:
        orjson.dumps(turn)  # Refuses lone surrogates and anything that is not JSON.
        assert turn.turn >= 1 and turn.conversation_id and isinstance(turn.response, str)
        assert all(isinstance(text, str | None) for text in (turn.prompt, turn.model, turn.domain))
        assert turn.status != "ok" or turn.response.strip() or turn.provider_refusal
        assert TABLE_COLUMNS.isdisjoint(turn.extra)


def test_damaged_bytes(read, sample):
    name, content = sample
    generator = random.Random(name)
    for _ in range(ROUNDS):
        start = generator.randrange(len(content))
        end = generator.choice([start, start + 1, start + 20, len(content)])
        filler = generator.choice([b"", generator.choice(ODD_BYTES), generator.randbytes(1), content[start:end] * 2])
        check(read, content[:start] + filler + content[end:], name, generator)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_fields_of_the_wrong_type(read, samples):
    for name, content in samples.items():
        if not name.endswith((".json", ".jsonl")) or name == "otel-console.json":
            continue
        generator = random.Random(name)
        for _ in range(ROUNDS):
            records = [json.loads(text) for text in (content.splitlines() if name.endswith("l") else [content])]
            holder, key = generator.choice(list(places(records)))
            if generator.random() < 0.2:
                del holder[key]
            else:
                holder[key] = generator.choice(ODD_VALUES)
            check(read, records, name, generator)
