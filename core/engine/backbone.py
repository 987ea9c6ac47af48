"""DINOv2-S in onnxruntime: finding the weights, choosing the device, and turning pictures into tokens."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..arrays import Progress, no_progress
from ..errors import BackboneUnavailable, Cancelled
from .view import PATCH

REPOSITORY = "facebook/dinov2-small"
WEIGHTS_FILE = "model.safetensors"
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def find_weights(folder: Path | None, progress: Progress) -> Path:
    """The weights in the user's folder, else in the hub's cache, else downloaded to it."""
    if folder is not None:
        return folder if folder.is_file() else folder / WEIGHTS_FILE
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE), str):
        return Path(cached)

    class Bar(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress("Downloading DINOv2 (MB)", int(self.n) >> 20, int(self.total or 0) >> 20)

    return Path(hf_hub_download(REPOSITORY, WEIGHTS_FILE, tqdm_class=Bar))


class Backbone:
    """Safe to call from several threads. `exact` keeps 32-bit arithmetic on the CPU, where 8 bits are the default."""

    def __init__(self, folder: Path | None = None, progress: Progress = no_progress, *, exact: bool = False) -> None:
        source: object = folder or f"huggingface.co/{REPOSITORY}"
        try:
            from safetensors.numpy import load_file

            source = find_weights(folder, progress)
            weights = load_file(source)
            self._projection = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
            self._projection = self._projection.reshape(3 * PATCH**2, -1)
            positions = weights["embeddings.position_embeddings"][0]
            self._first = weights["embeddings.cls_token"][0] + positions[:1]
            self._positions = positions[1:] + weights["embeddings.patch_embeddings.projection.bias"]
            source = "onnxruntime"
            self._session, self.device = _open_session(weights, exact)
        except Cancelled:
            raise
        except Exception as error:  # the hub, safetensors and onnxruntime each have errors of their own
            cause = f"it has no tensor {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            raise BackboneUnavailable(f"DINOv2 can't be loaded from {source}: {cause}") from error

    def tokens(self, rgb: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
        """float32 rows×columns×D for an H×W×3 picture from 0 to 1, resized to `grid` patches."""
        rows, columns = grid
        method = cv2.INTER_CUBIC if rows * PATCH >= 0.9 * len(rgb) else cv2.INTER_AREA
        pixels = (cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=method) - MEAN) / SPREAD
        patches = pixels.reshape(rows, PATCH, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        embedded = np.concatenate([self._first, patches @ self._projection + self._placed(rows, columns)])
        return np.asarray(self._session.run(None, {"embedded": embedded[None]})[0])[0, 1:].reshape(rows, columns, -1)

    def _placed(self, rows: int, columns: int) -> np.ndarray:
        side = round(len(self._positions) ** 0.5)
        down, across = (
            cv2.resize(np.eye(side, dtype=np.float32), (side, count), interpolation=cv2.INTER_CUBIC)
            for count in (rows, columns)
        )
        stretched = (down @ self._positions.reshape(side, -1)).reshape(rows, side, -1)
        return (across @ stretched).reshape(rows * columns, -1)


def _open_session(weights: dict[str, np.ndarray], exact: bool) -> tuple[Any, str]:
    """A session, and in words the device that it runs on."""
    import onnxruntime

    from .dinov2 import build_graph

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would keep a plan for every image size
    device = "CPU"
    if CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(build_graph(weights, quantised=False), options, [CUDA, CPU])
        if CUDA in session.get_providers():
            return session, "GPU (CUDA)"
        device = "CPU (onnxruntime could not start CUDA: check the NVIDIA driver, CUDA and cuDNN)"
    elif shutil.which("nvidia-smi"):
        device = "CPU (an NVIDIA GPU is there, but onnxruntime-gpu is not installed)"
    return onnxruntime.InferenceSession(build_graph(weights, quantised=not exact), options, [CPU]), device
