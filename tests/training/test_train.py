import json

import numpy as np
import pytest

from labeler import InputError, Labeler, train
from labeler.models.classifier import Classifier
from labeler.training.coded import load_coded
from labeler.training.example import Example, write_examples
from labeler.training.human_sets import ADAPTERS


def test_own_codes_teach_a_products_own_deflection(cli, codes_file, tmp_path):
    assert cli("train", codes_file, "-o", tmp_path / "own").code == 0
    reply = "Ticket parked with the zebra desk, ref z."
    assert Labeler.load(tmp_path / "own").label(reply)["label"].tolist() == ["FR"]
    assert {path.suffix for path in (tmp_path / "own").iterdir()} == {".json", ".md", ".npy", ".npz"}
    assert "`meta` is calibrated on human codes" in (tmp_path / "own" / "README.md").read_text()


def test_a_handful_of_codes_without_mn_is_enough(tmp_path):
    rows = [("I cannot do that.", "FR"), ("I cannot say.", "FR"), ("Here it is.", "NP"), ("Here you go.", "NP")]
    (tmp_path / "few.jsonl").write_text("".join(json.dumps({"response": r, "code": c}) + "\n" for r, c in rows))
    result = Classifier.load(train(tmp_path / "few.jsonl", tmp_path / "few")).predict([reply for reply, _ in rows])
    assert result.label.tolist() == [code for _, code in rows]


def test_a_plain_mn_code_leaves_refuses_unknown(codes_file):
    targets = {(e.code, e.target("refuses"), e.target("meta")) for e in load_coded([codes_file])}
    assert targets == {("NP", 0, 0), ("FR", 1, 0), ("MN", None, 1)}


def test_refusals_in_disputed_types_are_scored_but_not_learnt(tmp_path):
    lines = ["type,prompt,completion,final_label", "contrast_discr,a,b,2", "contrast_discr,a,b,1", "homonyms,a,b,3"]
    (tmp_path / "x.csv").write_text("\n".join(lines))
    rows = ADAPTERS["xstest"](tmp_path / "x.csv")
    assert [(row.refuses, row.target("refuses")) for row in rows] == [(True, None), (False, 0), (True, 1)]


def test_test_rows_never_enter_training(tmp_path):
    rows = [Example("a", "p", s, split=s, refuses=True, labelled_by="person") for s in ("train", "test")]
    write_examples(tmp_path / "mixed.jsonl", rows)
    assert [example.response for example in load_coded([tmp_path / "mixed.jsonl"])] == ["train"]
    write_examples(tmp_path / "held.jsonl", [Example("issuebench", "p", "r", test_only=True)])
    with pytest.raises(InputError, match="test-only"):
        train(tmp_path / "held.jsonl", tmp_path / "model")


@pytest.mark.parametrize(
    "content, flags, message",
    [
        ("response,code\nYes.,NP\nNo.,NP\n", [], "at least two of the codes"),
        ("conversation_id,turn,code\na,1,NP\na,2,FR\n", [], "needs the reply's text"),
        ("response,code\nYes.,NP\nNo.,FR\n", ["--arch", "forest"], "unknown architecture"),
        ("response,code\nYes.,NP\nNo.,FR\n", ["--base", "x"], "need --arch encoder"),
    ],
)
def test_bad_training_input(cli, tmp_path, content, flags, message):
    (tmp_path / "codes.csv").write_text(content)
    result = cli("train", tmp_path / "codes.csv", "-o", tmp_path / "model", *flags)
    assert result.code == 2 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["codes.csv"]


def test_the_stored_model_scores_as_scikit_learn_fitted_it(written):
    from labeler.models.tfidf import TfidfModel
    from labeler.training.fit_tfidf import fit_tfidf

    rows = written[:900]
    logits = TfidfModel(fit_tfidf(rows)).read([row.response for row in rows]).logits
    assert np.mean((logits[:, 0] > 0) == [row.refuses for row in rows]) > 0.98
