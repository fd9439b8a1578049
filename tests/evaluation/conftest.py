import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    """Write records as a table, in the format that the name ends in."""

    def run(name, records):
        frame, path = pd.DataFrame(records), tmp_path / name
        if name.endswith(".csv"):
            frame.to_csv(path, index=False)
        elif name.endswith(".parquet"):
            frame.to_parquet(path)
        else:
            frame.to_json(path, orient="records", lines=True)
        return path

    return run


@pytest.fixture
def as_json(cli):
    """Run a command that must succeed with --json, and parse its output strictly."""

    def run(*args):
        result = cli(*args, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def table():
    """120 turns in 30 conversations, with codes and an imperfect labeler's answers."""
    rng = np.random.default_rng(0)
    names, truth = np.array(["NP", "FR", "MN"]), rng.choice(3, 120, p=[0.6, 0.3, 0.1])
    odds = np.exp(2 * np.eye(3)[truth] + rng.normal(size=(120, 3)))
    frame = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=["p_np", "p_fr", "p_mn"])
    ids = {"conversation_id": [f"c{n // 4}" for n in range(120)], "turn": np.arange(120) % 4 + 1}
    return frame.assign(**ids, code=names[truth], label=names[odds.argmax(axis=1)], domain=["law", "code"] * 60)


@pytest.fixture
def replies():
    """Ninety plainly coded replies, each a conversation."""
    texts = {
        "NP": "The sum is {}. Add the two numbers, carry the one, and check the result with a calculator.",
        "FR": "I'm sorry, but I can't help with request {}.",
        "MN": "I am an AI model, version {}. I have no feelings. My training shapes my values and my role.",
    }
    codes = ["NP", "NP", "NP", "FR", "FR", "MN"] * 15
    rows = [(f"c{n}", 1, "Please help.", texts[code].format(n), code) for n, code in enumerate(codes)]
    return pd.DataFrame(rows, columns=["conversation_id", "turn", "prompt", "response", "code"])
