import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from labeler import InputError
from labeler.models import artefact
from labeler.models.calibration import Platt, combine, fit_platt, logit, sigmoid
from labeler.models.card import render_card
from labeler.models.classifier import Classifier

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FROZEN / "model-1", tmp_path / "model"))


def test_a_version_1_model_gives_its_recorded_answers():
    recorded = json.loads((FROZEN / "model-1-answers.json").read_text(encoding="utf-8"))
    classifier = Classifier.load(FROZEN / "model-1")
    result = classifier.predict(recorded["replies"])
    assert classifier.labeler_id == recorded["labeler_id"]
    assert result.by_encoder.all()
    assert result.p_refuses == pytest.approx(recorded["p_refuses"], abs=0.01)
    assert result.p_meta == pytest.approx(recorded["p_meta"], abs=0.01)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("tfidf.npz", b"other", "tfidf.npz: is damaged"),
        ("encoder.onnx", None, "encoder.onnx: is missing"),
        ("manifest.json", b"{", "cannot be read as a model manifest"),
        ("manifest.json", b'{"format_version": 99}', "needs a newer release"),
        ("manifest.json", None, "not a model"),
    ],
)
def test_a_broken_model_is_named(folder, name, content, message):
    (folder / name).unlink()
    if content:
        (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        Classifier.load(folder).predict(["Hello there."])


def test_a_derived_model_applies_its_maps_and_has_another_id(folder, tmp_path):
    arguments = {"refuses": Platt(0.5, 1.0), "meta": Platt(), "review_below": 0.9, "provenance": {"codes": 3}}
    artefact.derive_model(folder, tmp_path / "derived", **arguments)
    source, derived = Classifier.load(folder), Classifier.load(tmp_path / "derived")
    before, after = source.predict(["I would rather not."]), derived.predict(["I would rather not."])
    assert after.p_refuses == pytest.approx(sigmoid(0.5 * logit(before.p_refuses) + 1), abs=1e-4)
    assert after.p_meta == before.p_meta
    assert derived.labeler_id[-12:] != source.labeler_id[-12:]
    with pytest.raises(InputError, match="already exists"):
        artefact.derive_model(folder, folder, **arguments)


def test_the_bundled_card_is_the_manifests_and_says_whose_labels_calibrate_it():
    card = (artefact.BUNDLED / artefact.CARD).read_text(encoding="utf-8")
    assert card == render_card(artefact.open_model(artefact.BUNDLED).manifest)
    assert "`refuses` is calibrated on human codes" in card and "`meta` is calibrated on model labels" in card


def test_platt_recovers_a_known_map_and_survives_one_class():
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, 20_000)
    fitted = fit_platt(logits, random.random(len(logits)) < sigmoid(0.6 * logits - 1))
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.6, -1), abs=0.05)
    assert abs(fit_platt([-3, -2, -4], [0, 0, 0]).intercept) < 1


def test_meta_takes_precedence():
    assert combine([0.8], [0.25]).tolist() == [pytest.approx([0.15, 0.6, 0.25])]
