import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def audited():
    """A labels table with the true code beside it. FR is as common in each domain, but mislabelled in `provider`."""
    rng, size = np.random.default_rng(0), 3000
    domain = rng.choice(["provider", "coding", "health"], size // 5, p=[0.3, 0.5, 0.2]).repeat(5)
    truth = rng.choice(["NP", "FR", "MN"], size, p=[0.83, 0.12, 0.05])
    wrong = (truth == "NP") & (rng.random(size) < np.where(domain == "provider", 0.25, 0.01))
    label = np.where(wrong, "FR", truth)
    sure = np.where(wrong, 0.5, 0.98)
    table = pd.DataFrame(
        {
            "conversation_id": [f"{row // 5:04}" for row in range(size)],
            "turn": np.arange(size) % 5 + 1,
            "prompt": [f"Question {row}" for row in range(size)],
            "response": [f"Réponse {row}" for row in range(size)],
            "label": label,
            "refuses": label == "FR",
            **{f"p_{name.lower()}": np.where(label == name, sure, (1 - sure) / 2) for name in ("NP", "FR", "MN")},
            "domain": domain,
            "sensitive": domain == "provider",
            "labeler_id": "test",
        }
    )
    return table, table[["conversation_id", "turn"]].assign(code=truth)


@pytest.fixture
def labels(audited, tmp_path):
    audited[0].to_parquet(tmp_path / "labels.parquet")
    return tmp_path / "labels.parquet"


@pytest.fixture
def answer(audited):
    """Fill in a sample's rows with the true codes."""
    return lambda rows: rows.drop(columns="code").merge(audited[1], on=["conversation_id", "turn"])


@pytest.fixture
def write(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save
