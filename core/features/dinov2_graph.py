"""DINOv2's forward pass as an ONNX graph, built from the published weights."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from .onnx_graph import CONTRIB, GraphBuilder

HEAD_WIDTH = 64
EARLY_LAYER = 4  # it still knows the texture and colour that the last layer has let go of


class _Graph(GraphBuilder):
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


def build_graph(
    weights: Mapping[str, np.ndarray], early_width: int, spiky: Collection[int], *, quantised: bool
) -> bytes:
    """A serialised model from `embedded` tokens with their positions, windows×N×D, to the final ones.

    Attention is confined to windows. `near` (windows×M) lists the tokens that each window attends to, by their index
    among all windows' tokens. In the last layer, which tells each window what the whole image is about, every token
    attends to those of `everywhere` (1×M').

    A token is DINOv2's own, followed by `early_width` channels of the stream after `EARLY_LAYER` layers.

    The residual stream is rotated. That changes no result, but it spreads DINOv2's few huge channels over all the
    others, which 8-bit arithmetic needs. The `spiky` layers keep 32 bits for their hidden units.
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

    def attend(query: str, key: str, value: str, everywhere: bool) -> str:
        flat = [graph.op("Reshape", part, np.array([-1, width])) for part in (key, value)]
        seen = [graph.op("Gather", part, "everywhere" if everywhere else "near") for part in flat]
        asking = graph.op("Reshape", query, np.array([1, -1, width])) if everywhere else query
        attended = graph.op("MultiHeadAttention", asking, *seen, domain=CONTRIB, num_heads=width // HEAD_WIDTH)
        return graph.op("Reshape", attended, graph.op("Shape", query)) if everywhere else attended

    x = early = graph.op("MatMul", "embedded", turn)
    layers = sum(name.endswith("norm1.bias") for name in weights)
    for index in range(layers):
        layer, normed = f"encoder.layer.{index}", standardise(x)
        early = normed if index == EARLY_LAYER else early
        parts = [read(normed, f"{layer}.norm1", f"{layer}.attention.attention.{p}") for p in ("query", "key", "value")]
        x = write(
            x,
            attend(*parts, index == layers - 1),
            f"{layer}.attention.output.dense",
            f"{layer}.layer_scale1",
            quantised,
        )
        hidden = graph.op("Gelu", read(standardise(x), f"{layer}.norm2", f"{layer}.mlp.fc1"), domain=CONTRIB)
        x = write(x, hidden, f"{layer}.mlp.fc2", f"{layer}.layer_scale2", quantised and index not in spiky)
    x = graph.op("LayerNormalization", graph.op("MatMul", x, turn.T), *pair("layernorm"), epsilon=1e-6)
    early = graph.op("Slice", early, *np.array([[0], [early_width], [2]], np.int64))
    return graph.serialised(
        {"embedded": [None, None, width]}, graph.op("Concat", x, early, axis=2), ("near", "everywhere")
    )
