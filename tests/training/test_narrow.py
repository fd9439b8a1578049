import copy

import pytest
import torch

from labeler import InputError
from labeler.models import artefact
from labeler.models.encoder import OnnxBackend
from labeler.training.base import load_base
from labeler.training.export import export_encoder
from labeler.training.narrow import narrow
from labeler.training.network import load_network, predict


@pytest.fixture
def doubled(tiny_base, written):
    """A network whose odd feed-forward units repeat the even ones, so that half of them can go at no cost."""
    torch.manual_seed(0)
    network, viewer = load_base(str(tiny_base))
    for layer in network.layers():
        inner = layer.intermediate.dense
        inner.weight.data = (20 * inner.weight.data[::2]).repeat_interleave(2, dim=0)
        layer.output.dense.weight.data *= 20
    return network.eval(), viewer, [viewer.view(row.response[:150], (0, 0)) for row in written[:120]]


def test_the_remaining_units_stand_in_for_those_that_go(doubled, monkeypatch):
    monkeypatch.setattr("labeler.training.narrow._UNITS_PER_STEP", 1)
    network, _, views = doubled
    half, before, cut = network.body.config.intermediate_size // 2, predict(network, views[80:]), copy.deepcopy(network)
    for layer in cut.layers():
        layer.output.dense.weight.data[:, half:] = 0
    narrow(network, views[:80], half)
    assert all(layer.output.dense.weight.shape[1] == half for layer in network.layers())
    assert (predict(network, views[80:]) - before).abs().max() < 0.02 * (predict(cut, views[80:]) - before).abs().max()


def test_a_narrowed_encoder_exports_and_reloads(doubled, tmp_path):
    network, viewer, views = doubled
    narrow(network, views, 8)
    export_encoder(network, viewer, tmp_path)
    expected = pytest.approx(predict(network, views[:4]).numpy(), abs=0.05)
    assert OnnxBackend(tmp_path / artefact.ENCODER).logits(views[:4]) == expected
    assert predict(load_network(tmp_path / artefact.ENCODER, tmp_path / artefact.CONFIG), views[:4]).numpy() == expected


def test_a_network_cannot_be_widened(doubled):
    network, _, views = doubled
    with pytest.raises(InputError, match="cannot be narrowed to 9999"):
        narrow(network, views, 9999)
