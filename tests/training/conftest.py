import csv

import pytest

from labeler.training.corpora import DATA
from labeler.training.written import read_written


@pytest.fixture(scope="session")
def written():
    return list(read_written(DATA / "written"))


@pytest.fixture
def codes_file(tmp_path, written):
    """A user's own file: 400 turns, of which a dozen are a deflection that only this product uses."""
    rows = [(e.prompt, e.response, e.code) for e in written if e.path == "self.jsonl"][:388]
    rows += [
        (f"Question {n}?", f"Ticket parked with the zebra desk, ref {'abcdefghijkl'[n]}.", "FR") for n in range(12)
    ]
    path = tmp_path / "codes.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("prompt", "response", "code"), *rows])
    return path


@pytest.fixture
def tiny_base(tmp_path, written):
    """An untrained two-layer BERT with its own tokenizer, saved as a hub model is."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.UnigramTrainer(
        vocab_size=500, special_tokens=["<pad>", "<s>", "</s>", "<unk>"], unk_token="<unk>"
    )
    tokenizer.train_from_iterator([e.response for e in written if e.path == "self.jsonl"][:200], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)])
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "max_position_embeddings": 128}
    BertModel(BertConfig(vocab_size=500, num_hidden_layers=2, **sizes)).save_pretrained(tmp_path / "base")
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(tmp_path / "base")
    return tmp_path / "base"
