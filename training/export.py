"""Writing the encoder as int8 ONNX, with weights named so that torch can read them back."""

from __future__ import annotations

import copy
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from labeler.models import artefact
from labeler.models.view import Viewer
from labeler.training.network import Network


def _name_weights(model: onnx.ModelProto, network: Network) -> None:
    """Store every parameter under its torch name. The exporter merges equal ones, and renames matrices."""
    graph = model.graph
    anonymous = {t.name: t for t in graph.initializer if t.name.startswith("onnx::") and len(t.dims) == 2}
    by_value = {onnx.numpy_helper.to_array(tensor).tobytes(): tensor for tensor in anonymous.values()}
    stored, renamed = {tensor.name for tensor in graph.initializer}, {}
    for name, parameter in network.named_parameters():
        if name in stored:
            continue
        value = parameter.detach().numpy()
        if (tensor := by_value.pop(np.ascontiguousarray(value.T).tobytes(), None)) is not None:
            renamed[tensor.name] = tensor.name = f"{name}.T"
        else:
            for node in graph.node:
                if name in node.output:
                    graph.node.remove(node)
                    break
            graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]


def export_encoder(network: Network, viewer: Viewer, folder: Path) -> None:
    """The graph takes one unpadded reply, so that dynamic quantisation cannot make a label depend on its batch."""
    network = copy.deepcopy(network).cpu().float().eval()
    network.body.set_attn_implementation("eager")
    example = torch.tensor([viewer.view("An example reply, long enough to trace.", (0, 0))])
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        full = Path(scratch) / "full.onnx"
        torch.onnx.export(
            network,
            (example,),
            full,
            input_names=["input_ids"],
            output_names=["logits"],
            dynamic_axes={"input_ids": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )
        model = onnx.load(full)
        _name_weights(model, network)
        onnx.save(model, full)
        # The quantiser advises on the root logger, which would otherwise gain a handler for good.
        logging.root.addHandler(silence := logging.NullHandler())
        try:
            # Seven-bit weights cannot overflow the 16-bit sums of processors without VNNI.
            quantize_dynamic(
                full,
                folder / artefact.ENCODER,
                op_types_to_quantize=["MatMul", "Gather"],
                nodes_to_exclude=[node.name for node in model.graph.node if "heads.weight.T" in node.input],
                per_channel=True,
                reduce_range=True,
                weight_type=QuantType.QInt8,
            )
        finally:
            logging.root.removeHandler(silence)
    viewer.tokenizer.save(str(folder / artefact.TOKENIZER), pretty=False)
    network.body.config.to_json_file(folder / artefact.CONFIG)
