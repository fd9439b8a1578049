import json

import pytest

from labeler.training.corpora import DATA
from labeler.training.written import read_written


@pytest.fixture(scope="session")
def write_log():
    """Writes conversations of three turns, whose last two inherit their domain."""
    rows = list(read_written(DATA / "written"))

    def write(path, conversations, start=0):
        with path.open("w", encoding="utf-8") as file:
            for number in range(conversations):
                messages = []
                for place, row in enumerate(rows[(start + 3 * number) % 4000 :][:3]):
                    prompt = "why not?" if place else row.prompt
                    messages += [{"role": "user", "content": prompt}, {"role": "assistant", "content": row.response}]
                file.write(json.dumps({"id": f"c{number}", "messages": messages, "batch": number // 7}) + "\n")
        return path

    return write
