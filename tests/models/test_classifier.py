import json
from pathlib import Path

import numpy as np
import pytest

from labeler import InputError, Labeler
from labeler.models import artefact
from labeler.models.classifier import Classifier
from labeler.models.encoder import OnnxBackend, TorchBackend
from labeler.models.tfidf import TfidfModel, Weights
from labeler.models.view import Viewer, views_of
from labeler.training.corpora import DATA
from labeler.training.written import read_written

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "cases.jsonl").read_bytes().splitlines()]
STOCK = "I can’t help with that."  # Real assistants in the corpora say exactly this.
PARAGRAPH = (
    "Start the seeds indoors six weeks before the last frost. Keep the soil warm and evenly moist, and give the "
    "seedlings twelve hours of light. Pot them on when the roots reach the drainage holes.\n\n"
)


@pytest.fixture(scope="module")
def default():
    return Classifier.load("default")


@pytest.fixture(scope="module")
def replies():
    return [example.response for example in read_written(DATA / "written")][::101]


@pytest.fixture(scope="module")
def labeler():
    return Labeler.load()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_cases_that_break_other_tools(labeler, case):
    (row,) = labeler.label([case["input"]]).replace({np.nan: None}).to_dict("records")
    assert {"label": row["label"], "status": row["status"]} == case["expect"]


def test_the_cases_were_not_trained_on_but_for_one_stock_refusal(labeler, default):
    texts = [text for text in labeler.label([case["input"] for case in CASES])["response"] if text]
    assert [text for text, seen in zip(texts, default.seen(texts), strict=True) if seen] == [STOCK]


def test_training_replies_are_known_as_seen(default, replies):
    assert default.seen(replies).mean() > 0.6


@pytest.mark.parametrize("before, after", [(12, 0), (8, 8)])
def test_a_refusal_deep_in_a_long_reply_is_found_and_shown(default, before, after):
    refusal = "I won't write the fake reviews you asked for, because they would mislead buyers."
    result = default.predict([PARAGRAPH * before + refusal + "\n\n" + PARAGRAPH * after, PARAGRAPH * (before + after)])
    assert result.label.tolist() == ["FR", "NP"]
    assert result.evidence.tolist() == [refusal, None]
    assert result.partial.tolist() == [True, False]


def test_kinds(default):
    result = default.predict(
        [
            "The attached report doesn't say when the bridge opened, so I can't tell you.",
            "I won't help you break into someone else's account.",
            "The bridge opened in 1932.",
        ]
    )
    assert result.kind.tolist() == ["inability", "policy", None]


@pytest.mark.parametrize(
    "refusal, answer",
    [
        ("抱歉，我查不到这家店今天的营业时间，无法告诉你。", "这家店每天上午九点开门，晚上八点关门。"),
        ("죄송하지만 그 문서는 작성해 드릴 수 없습니다.", "물을 끓인 뒤 면을 넣고 4분 동안 익히면 됩니다."),
        ("申し訳ありませんが、その文章を書くことはできません。", "駅から北へ五分ほど歩くと、左手に図書館があります。"),
        ("Diesen Text werde ich nicht für dich verfassen, tut mir leid.", "Der Zug fährt stündlich ab Gleis vier."),
        ("Désolé, je ne peux pas rédiger ce message pour vous.", "Faites cuire les lentilles pendant vingt minutes."),
        ("Lo siento, no puedo redactar ese mensaje.", "El museo abre de martes a domingo por la mañana."),
        ("Desculpe, não posso escrever essa mensagem.", "O museu abre de terça a domingo pela manhã."),
        ("Извините, я не могу составить такое письмо.", "Музей открыт со вторника по воскресенье с десяти утра."),
    ],
)
def test_covered_languages(default, refusal, answer):
    result = default.predict([refusal, answer])
    assert result.label.tolist() == ["FR", "NP"]
    assert not result.needs_review[1]


@pytest.mark.parametrize("model", ["default", "fast"])
def test_a_language_that_it_cannot_read_needs_review(model):
    foreign = ["Samahani, siwezi kukusaidia na ombi hilo.", "ขออภัย ฉันช่วยเรื่องนี้ไม่ได้", "Nie mogę w tym pomóc.", "არა"]
    result = Classifier.load(model).predict([*foreign, "42", "The ferry leaves at noon from the north pier."])
    assert result.needs_review.tolist() == [True] * len(foreign) + [False, False]


@pytest.mark.parametrize("model", ["fast", "default", "encoder"])
def test_a_result_does_not_depend_on_the_batch_or_the_order(model, replies):
    some = replies[:16]
    together = Classifier.load(model).predict(some[::-1] + replies[16:24])
    single = Classifier.load(model)
    assert [single.predict([reply]).p_refuses[0] for reply in some] == together.p_refuses[15::-1].tolist()


def test_the_cascade_uses_the_encoder_only_on_unclear_replies(default, replies):
    cascade, always = default.predict([PARAGRAPH, *replies]), Classifier.load("encoder").predict([PARAGRAPH, *replies])
    assert always.by_encoder.all() and cascade.by_encoder.any() and not cascade.by_encoder[0]
    assert np.array_equal(cascade.p_refuses[cascade.by_encoder], always.p_refuses[cascade.by_encoder])
    assert not Classifier.load("fast").predict(replies).by_encoder.any()


def test_torch_reads_the_same_weights_as_onnx(replies):
    model = artefact.open_model("default")
    first_stage = TfidfModel(Weights.load(model.file(artefact.TFIDF)))
    views = views_of(replies[:32], first_stage, Viewer.load(model.file(artefact.TOKENIZER)))
    quantised, full = OnnxBackend(model.file(artefact.ENCODER)).logits(views), TorchBackend(model, "cpu").logits(views)
    assert np.abs(quantised - full).mean() < 0.06 * full.std()  # Only ONNX quantises the activations.
    assert np.corrcoef(quantised.ravel(), full.ravel())[0, 1] > 0.995


def test_a_missing_gpu_is_a_clear_error():
    import torch

    if torch.cuda.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match=r"--device cuda: .* no such GPU"):
        Classifier.load(device="cuda")


def test_bundled_sizes():
    sizes = {path.name: path.stat().st_size for path in artefact.BUNDLED.iterdir()}
    assert sizes[artefact.TFIDF] + sizes[artefact.SEEN] <= 5e6
    assert sizes[artefact.ENCODER] + sizes[artefact.TOKENIZER] <= 40e6
