"""Tiny ONNX speaker networks: a random layer on each frame, averaged over time."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DIM = 12
THREE_D_SPEAKER = {"framework": "3d-speaker", "normalize_samples": "1", "sample_rate": "16000"}


def weights(seed=0, bins=80):
    return np.random.default_rng(seed).normal(size=(bins, DIM)).astype(np.float32)


def forward(features):
    return np.maximum(features @ weights(), 0).mean(axis=0)


def write_network(path, metadata=THREE_D_SPEAKER, layer=None, *, outputs=("embedding",), **saving):
    layer = weights() if layer is None else layer
    nodes = [
        helper.make_node("MatMul", ["x", "layer"], ["linear"]),
        helper.make_node("Relu", ["linear"], ["frames"]),
        helper.make_node("ReduceMean", ["frames"], ["embedding"], axes=[1], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "speaker",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", "T", len(layer)])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(layer, "layer")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path, **saving)
    return path
