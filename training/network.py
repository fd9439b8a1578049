"""The encoder as a torch module: a transformer, mean pooling and one linear output for each head."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel

from labeler.errors import InputError
from labeler.models.tfidf import HEADS


class Network(torch.nn.Module):
    def __init__(self, body: Any) -> None:
        super().__init__()
        if getattr(body, "pooler", None) is not None:
            body.pooler = None
        self.body = body
        self.heads = torch.nn.Linear(body.config.hidden_size, len(HEADS))

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor | None = None) -> torch.Tensor:
        states = self.body(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        if attention_mask is None:
            return self.heads(states.mean(dim=1, keepdim=True))[:, 0]  # Three axes export as a plain MatMul.
        weights = attention_mask[..., None].to(states.dtype)
        return self.heads((states * (weights / weights.sum(dim=1, keepdim=True))).sum(dim=1))

    def layers(self) -> torch.nn.ModuleList:
        depth = self.body.config.num_hidden_layers
        for module in self.body.modules():
            if isinstance(module, torch.nn.ModuleList) and len(module) == depth:
                return module
        raise InputError(f"cannot find the layers of this {self.body.config.model_type} model")

    def keep_layers(self, count: int) -> None:
        layers = self.layers()
        if count > len(layers):
            raise InputError(f"the base model has only {len(layers)} layers, not {count}")
        del layers[count:]
        self.body.config.num_hidden_layers = count


def pad(views: Sequence[Sequence[int]], pad_id: int, multiple: int = 8) -> dict[str, torch.Tensor]:
    """Pad to one of a few fixed lengths, for which the processor's kernels and memory are reused."""
    length = -(-max(map(len, views)) // multiple) * multiple
    return {
        "input_ids": torch.tensor([[*view, *[pad_id] * (length - len(view))] for view in views]),
        "attention_mask": torch.tensor([[1] * len(view) + [0] * (length - len(view)) for view in views]),
    }


def predict(network: Network, views: Sequence[Sequence[int]], batch_size: int = 32) -> torch.Tensor:
    """(views, heads) logits on the CPU, computed in batches of similar length."""
    device, pad_id = network.heads.weight.device, network.body.config.pad_token_id or 0
    order = sorted(range(len(views)), key=lambda index: len(views[index]))
    logits = torch.zeros(len(views), network.heads.out_features)
    with torch.no_grad():
        for start in range(0, len(order), batch_size):
            chosen = order[start : start + batch_size]
            batch = pad([views[index] for index in chosen], pad_id)
            logits[chosen] = network(**{name: value.to(device) for name, value in batch.items()}).float().cpu()
    return logits


def load_network(weights: Path, config: Path) -> Network:
    """Rebuild the torch module from the int8 weights in the ONNX file, which are the only stored copy."""
    import onnx

    graph = onnx.load(weights, load_external_data=False).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    network = Network(AutoModel.from_config(AutoConfig.from_pretrained(config)))
    state = {}
    for name, _ in network.named_parameters():
        # The exporter stores a matrix product's weight transposed, under the name that `export` gives it.
        key = next(key for key in (name, f"{name}.T") if key in stored or f"{key}_quantized" in stored)
        if key in stored:
            value = stored[key]
        else:
            value = (stored[f"{key}_quantized"].astype("float32") - stored[f"{key}_zero_point"]) * stored[
                f"{key}_scale"
            ]
        state[name] = torch.tensor(value if key == name else value.T)
    network.load_state_dict(state, strict=False)
    return network.eval()
