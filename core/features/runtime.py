"""Running ONNX models: choosing the device, and opening sessions."""

from __future__ import annotations

import shutil
from functools import cache
from typing import Any

import numpy as np

from ..parallel import usable_cores

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@cache
def device() -> tuple[list[str], str]:
    """The providers that really work, and the device in words. CUDA is tried first, since the precision follows it."""
    try:
        import onnxruntime
    except ImportError:  # loading will say so
        return [CPU], "CPU"
    if CUDA not in onnxruntime.get_available_providers():
        unused = " (an NVIDIA GPU is there, but onnxruntime-gpu is not installed)" if shutil.which("nvidia-smi") else ""
        return [CPU], f"CPU{unused}"
    from .onnx_graph import GraphBuilder

    try:
        onnxruntime.preload_dlls()
        probe = GraphBuilder()
        session = open_session(probe.serialised({"x": [1, 1]}, probe.op("MatMul", "x", "x")), [CUDA, CPU])
        session.run(None, {"x": np.ones((1, 1), np.float32)})
        started = CUDA in session.get_providers()
    except Exception:  # its errors have no base class of their own
        started = False
    failed = "CPU (onnxruntime could not start CUDA: check the NVIDIA driver, CUDA and cuDNN)"
    return ([CUDA, CPU], "GPU (CUDA)") if started else ([CPU], failed)


def open_session(graph: bytes, providers: list[str] | None = None) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()  # left alone, it pins a thread to every core of the machine
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would keep a plan for every image size
    return onnxruntime.InferenceSession(graph, options, providers or device()[0])
