"""Writing small ONNX models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

CONTRIB = "com.microsoft"  # the domain of onnxruntime's own operators


class GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *inputs: str | np.ndarray, domain: str = "", **attributes: Any) -> str:
        """Add a node whose inputs are tensors' names or constants. Returns the name of its output."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def serialised(self, inputs: Mapping[str, Sequence[int | None]], output: str, indices: Sequence[str] = ()) -> bytes:
        """The model, given the shapes of its float32 inputs, with None for what varies, and its int64 ones' names."""
        *given, made = (
            helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in [*inputs.items(), (output, None)]
        )
        given += [helper.make_tensor_value_info(name, TensorProto.INT64, [None, None]) for name in indices]
        body = helper.make_graph(self._nodes, "likewise", given, [made], self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(body, opset_imports=opsets, ir_version=8).SerializeToString()
