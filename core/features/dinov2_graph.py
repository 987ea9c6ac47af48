"""DINOv2's forward pass as an ONNX graph, built from the published weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

HEAD_WIDTH = 64
SPIKY_LAYERS = 3  # their hidden units have outliers that 8 bits cannot span
EARLY_LAYER = 4  # it still knows the texture and colour that the last layer has let go of
CONTRIB = "com.microsoft"


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: str | np.ndarray, domain: str = "", **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray, quantised: bool) -> str:
        """`weight` is outputs×inputs."""
        if not quantised:
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        # Seven bits, since processors without VNNI add pairs of 8-bit products in 16 bits, which would saturate.
        steps = np.maximum(np.abs(weight).max(1), 1e-12) / np.float32(63)
        whole = np.rint(weight.T / steps).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, whole, steps, "", bias, domain=CONTRIB)


def _rotation(width: int) -> np.ndarray:
    """A fixed random orthogonal matrix that leaves the all-ones direction alone, so it commutes with layer norm."""
    noise = np.random.default_rng(0).standard_normal((2, width, width))
    noise[:, :, 0] = 1
    first, second = (basis * np.sign(basis[0, 0]) for basis in np.linalg.qr(noise)[0])
    return (first @ second.T).astype(np.float32)


def build_graph(weights: Mapping[str, np.ndarray], early_width: int, *, quantised: bool) -> bytes:
    """A serialised model from `embedded` (1×N×D: the class token, then the patches, with positions) to `tokens`.

    A token is DINOv2's own, followed by `early_width` channels of the stream after `EARLY_LAYER` layers.

    The residual stream is rotated. That changes no result, but it spreads DINOv2's few huge channels over all the
    others, which 8-bit arithmetic needs.
    """
    graph = _Graph()
    width = len(weights["layernorm.bias"])
    turn = _rotation(width)

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def standardise(x: str) -> str:
        return graph.op("LayerNormalization", x, np.ones(width, np.float32), epsilon=1e-6)

    def read(standardised: str, norm: str, name: str) -> str:
        (gain, shift), (weight, bias) = pair(norm), pair(name)
        return graph.linear(standardised, (weight * gain) @ turn, bias + weight @ shift, quantised)

    def write(x: str, branch: str, name: str, scale: str, quantised: bool) -> str:
        (weight, bias), factors = pair(name), weights[f"{scale}.lambda1"]
        weight, bias = turn.T @ (weight * factors[:, None]), (bias * factors) @ turn
        return graph.op("Add", x, graph.linear(branch, weight, bias, quantised))

    x = early = graph.op("MatMul", "embedded", turn)
    for index in range(sum(name.endswith("norm1.bias") for name in weights)):
        layer, normed = f"encoder.layer.{index}", standardise(x)
        early = normed if index == EARLY_LAYER else early
        parts = [read(normed, f"{layer}.norm1", f"{layer}.attention.attention.{p}") for p in ("query", "key", "value")]
        attended = graph.op("MultiHeadAttention", *parts, domain=CONTRIB, num_heads=width // HEAD_WIDTH)
        x = write(x, attended, f"{layer}.attention.output.dense", f"{layer}.layer_scale1", quantised)
        hidden = graph.op("Gelu", read(standardise(x), f"{layer}.norm2", f"{layer}.mlp.fc1"), domain=CONTRIB)
        x = write(x, hidden, f"{layer}.mlp.fc2", f"{layer}.layer_scale2", quantised and index >= SPIKY_LAYERS)
    x = graph.op("LayerNormalization", graph.op("MatMul", x, turn.T), *pair("layernorm"), epsilon=1e-6)
    early = graph.op("Slice", early, *np.array([[0], [early_width], [2]], np.int64))
    graph.nodes.append(helper.make_node("Concat", [x, early], ["tokens"], axis=2))

    widths = {"embedded": width, "tokens": width + min(early_width, width)}
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, "count", w])] for n, w in widths.items()]
    body = helper.make_graph(graph.nodes, "dinov2", ends[0], ends[1], graph.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
    return helper.make_model(body, opset_imports=opsets, ir_version=8).SerializeToString()


def probe_graph() -> bytes:
    """The smallest model that makes a device multiply matrices, from 1×1 `x`."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1]) for name in "xy")
    body = helper.make_graph([helper.make_node("MatMul", ["x", "x"], ["y"])], "probe", [x], [y])
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
