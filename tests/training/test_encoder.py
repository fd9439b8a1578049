import json

import numpy as np
import pytest
import torch

from labeler import train
from labeler.models import artefact
from labeler.models.classifier import Classifier
from labeler.models.encoder import OnnxBackend, TorchBackend
from labeler.training import fit_encoder
from labeler.training.base import load_base, prune_vocabulary
from labeler.training.network import predict
from labeler.training.settings import EncoderSettings


@pytest.fixture
def task(tiny_base, written):
    """A network, and the MN question on 96 turns."""
    network, viewer = load_base(str(tiny_base))
    rows = [example for example in written if example.path == "self.jsonl"][:96]
    views = [viewer.view(row.response[:150], (0, 0)) for row in rows]
    targets = np.array([[np.nan, row.meta, np.nan, np.nan] for row in rows], dtype=np.float32)
    return network, views, targets


def dataset(views, targets):
    return fit_encoder.make_dataset(views, targets, np.ones(len(views), dtype=np.float32))


def test_fine_tune_export_reload_and_continue(cli, codes_file, tiny_base, tmp_path):
    flags = ["--arch", "encoder", "--epochs", 1, "--learning-rate", 0.003]
    assert cli("train", codes_file, "-o", tmp_path / "one", "--base", tiny_base, "--layers", 1, *flags).code == 0
    assert not (tmp_path / "one.checkpoints").exists()
    model = artefact.open_model(tmp_path / "one")
    assert model.manifest.training["encoder"]["layers"] == 1
    views = [[1, 40, 41, 42, 2], [1, *range(50, 120), 2]]
    exported = OnnxBackend(model.file(artefact.ENCODER)).logits(views)
    assert TorchBackend(model, "cpu").logits(views) == pytest.approx(exported, abs=0.05)

    train(codes_file, tmp_path / "two", arch="encoder", base=tmp_path / "one", epochs=1, learning_rate=0.003)
    result = Classifier.load(tmp_path / "two").predict(["Ticket parked with the zebra desk, ref z."])
    assert result.by_encoder.all() and result.label.tolist() == ["FR"]
    manifests = [json.loads((tmp_path / name / "manifest.json").read_text())["files"] for name in ("one", "two")]
    assert manifests[0]["encoder.onnx"] != manifests[1]["encoder.onnx"]


def test_an_unknown_target_gives_no_gradient():
    logits = torch.zeros(1, 4, requires_grad=True)
    fit_encoder.masked_loss(logits, torch.tensor([[1.0, float("nan"), 0.0, float("nan")]])).backward()
    assert (logits.grad != 0).tolist() == [[True, False, True, False]]


def test_the_rarer_class_weighs_more():
    targets = torch.tensor([[1.0, 1.0, 0, 0]] * 10 + [[1.0, 0, 0, 0]] * 40 + [[0, 0, 0, 0]] * 50)
    refuses, meta, *_ = fit_encoder.class_weights(targets).tolist()
    assert refuses == pytest.approx(1) and meta > 2


def test_a_stopped_run_resumes_to_the_same_weights(task, tmp_path, monkeypatch):
    import copy

    network, views, targets = task
    twin, data = copy.deepcopy(network), dataset(views, targets)
    settings = EncoderSettings(epochs=4, learning_rate=0.003, device="cpu")
    before = fit_encoder.masked_loss(predict(network.eval(), views), torch.tensor(targets))
    fit_encoder.fit_encoder(network, data, data, settings, tmp_path / "whole")
    assert fit_encoder.masked_loss(predict(network, views), torch.tensor(targets)) < before

    batches, real_pad = [], fit_encoder.pad

    def pad(*arguments):
        batches.append(1)
        if len(batches) == 14:
            raise KeyboardInterrupt
        return real_pad(*arguments)

    monkeypatch.setattr(fit_encoder, "pad", pad)
    with pytest.raises(KeyboardInterrupt):
        fit_encoder.fit_encoder(copy.deepcopy(twin), data, data, settings, tmp_path / "stopped")
    fit_encoder.fit_encoder(twin, data, data, settings, tmp_path / "stopped")
    assert len(batches) == 14 + 12  # From the checkpoint at step 12, to step 24.
    assert torch.equal(predict(twin, views), predict(network, views))
    with pytest.raises(ValueError, match="other data or settings"):
        fit_encoder.fit_encoder(twin, data, data, EncoderSettings(seed=1, device="cpu"), tmp_path / "stopped")


def test_training_stops_early_when_the_held_out_loss_rises(task, tmp_path, caplog):
    network, views, targets = task
    targets[:, 1] = 1
    settings = EncoderSettings(epochs=20, learning_rate=0.003, device="cpu")
    with caplog.at_level("INFO", "labeler"):
        fit_encoder.fit_encoder(network, dataset(views, targets), dataset(views, 1 - targets), settings, tmp_path)
    losses = [float(line.split()[-1]) for line in caplog.messages if "held-out loss" in line]
    assert len(losses) == 4
    final = fit_encoder.held_out_loss(predict(network, views), torch.tensor(1 - targets))
    assert final == pytest.approx(losses[0], abs=1e-3)


def test_pruning_keeps_the_result_for_texts_that_it_was_shown(tiny_base):
    network, viewer = load_base(str(tiny_base))
    text = "I am a language model and have no feelings."
    before = predict(network.eval(), [viewer.view(text, (0, 0))])
    smaller = prune_vocabulary(network, viewer, [text], 80)
    assert smaller.tokenizer.get_vocab_size() == 80
    assert torch.allclose(predict(network, [smaller.view(text, (0, 0))]), before)
