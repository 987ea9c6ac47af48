"""The trained decoder as an ONNX graph, which onnxruntime runs on any size of image without compiling."""

from __future__ import annotations

import numpy as np

from ...cache import Arrays
from ...features.onnx_graph import GraphBuilder
from .network import forward


class OnnxOps(GraphBuilder):
    """On 1×C×H×W tensors, by name."""

    def __init__(self, weights: Arrays) -> None:
        super().__init__()
        self._weights, self._layers = weights, 0

    def conv(self, x: str, width: int, size: int, *, padded: bool = True, norm: bool = True) -> str:
        kernel, bias = (self._weights[f"{name}{self._layers}"] for name in ("kernel", "bias"))
        self._layers += 1
        if (len(kernel), *kernel.shape[2:], *bias.shape) != (width, size, size, width):
            raise ValueError("the weights don't fit the network")
        return self.op("Conv", x, kernel, bias, strides=[1 + (size == 2)] * 2, pads=[int(size == 3 and padded)] * 4)

    def relu(self, x: str) -> str:
        return self.op("Relu", x)

    def add(self, x: str, y: str) -> str:
        return self.op("Add", x, y)

    def concat(self, x: str, y: str) -> str:
        return self.op("Concat", x, y, axis=1)

    def trim(self, x: str) -> str:
        return self.op("Slice", x, *np.array([[1, 1], [-1, -1], [2, 3]], np.int64))

    def enlarge(self, x: str, times: int) -> str:
        return self.op("Resize", x, "", np.array([1, 1, times, times], np.float32), mode="linear")

    def unfold(self, x: str) -> str:
        return self.op("DepthToSpace", x, blocksize=2)


def build_graph(weights: Arrays, outputs: int) -> bytes:
    """A serialised model from standardised `pixels` and `tokens`, both 1×H×W×C, to 1×`outputs`×H×W logits."""
    ops, names = OnnxOps(weights), ("pixels", "tokens")
    logits = forward(ops, *(ops.op("Transpose", name, perm=[0, 3, 1, 2]) for name in names), outputs=outputs)
    return ops.serialised({name: [1, None, None, weights[name].shape[1]] for name in names}, logits)
