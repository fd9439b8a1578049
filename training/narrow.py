"""Making a fine-tuned encoder cheaper, by keeping only the feed-forward units that its heads depend on.

Those layers are two thirds of its arithmetic. Units go by the Optimal Brain Surgeon rule: the ones that the others can
best stand in for go first, and the remaining weights are refitted by least squares.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from labeler.errors import InputError
from labeler.training.network import Network, pad

_BATCH = 24
_UNITS_PER_STEP = 16
_DAMPING = 1e-4


def _moments(network: Network, views: Sequence[list[int]]) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """For each layer, the second moments of its units (and a constant), and of the logits' gradient at its output.

    A token counts by how much the logits depend on it.
    """
    outputs = [layer.output.dense for layer in network.layers()]
    moments = [(torch.zeros(2 * [dense.in_features + 1]), torch.zeros(2 * [dense.out_features])) for dense in outputs]
    seen: dict[Any, tuple[torch.Tensor, torch.Tensor]] = {}
    hooks = [
        dense.register_forward_hook(lambda module, given, result: seen.update({module: (given[0], result)}))
        for dense in outputs
    ]
    ordered = sorted(views, key=len)
    for start in range(0, len(ordered), _BATCH):
        batch = pad(ordered[start : start + _BATCH], network.body.config.pad_token_id or 0)
        logits, real = network(**batch), batch["attention_mask"].bool()
        gradients = torch.autograd.grad(logits, [seen[dense][1] for dense in outputs], torch.randn_like(logits).sign())
        for dense, gradient, (of_units, of_gradients) in zip(outputs, gradients, moments, strict=True):
            units = torch.nn.functional.pad(seen[dense][0].detach()[real], (0, 1), value=1.0)
            weights = gradient[real].norm(dim=1, keepdim=True) + 1e-12
            of_units += (units * weights).T @ units
            of_gradients += (gradient[real] / weights).T @ gradient[real]
    for hook in hooks:
        hook.remove()
    return moments


def _narrow_layer(layer: Any, of_units: torch.Tensor, of_gradients: torch.Tensor, width: int) -> None:
    inner, outer = layer.intermediate.dense, layer.output.dense
    kept = torch.arange(len(of_units))
    inverse = torch.linalg.inv(of_units + _DAMPING * of_units.diag().mean() * torch.eye(len(kept)))
    weights = torch.cat([outer.weight.T, outer.bias[None]]).double()
    while (surplus := len(kept) - 1 - width) > 0:
        costs = ((weights @ of_gradients) * weights).sum(dim=1) / inverse.diag()
        costs[-1] = torch.inf  # The constant carries the bias.
        order, count = costs.argsort(), min(surplus, _UNITS_PER_STEP)
        go, stay = order[:count], order[count:].sort().values
        stand_in = torch.linalg.solve(inverse[go][:, go], inverse[go][:, stay]).T
        weights = weights[stay] - stand_in @ weights[go]
        inverse = inverse[stay][:, stay] - stand_in @ inverse[go][:, stay]
        kept = kept[stay]
    inner.weight.data, inner.bias.data = inner.weight[kept[:-1]], inner.bias[kept[:-1]]
    outer.weight.data, outer.bias.data = weights[:-1].T.float().contiguous(), weights[-1].float()
    inner.out_features = outer.in_features = width


def narrow(network: Network, views: Sequence[list[int]], width: int) -> None:
    """Keep `width` feed-forward units in each layer of a BERT-like network, judged on `views`."""
    config = network.body.config
    if width > getattr(config, "intermediate_size", 0) or not hasattr(network.layers()[0], "intermediate"):
        raise InputError(f"this {config.model_type} model cannot be narrowed to {width} feed-forward units")
    moments = _moments(network.eval(), views)
    with torch.no_grad():
        for layer, (of_units, of_gradients) in zip(network.layers(), moments, strict=True):
            _narrow_layer(layer, of_units.double(), of_gradients.double(), width)
    config.intermediate_size = width
