"""DINOv2-S in onnxruntime: finding the weights, choosing the device, and turning pictures into tokens."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors.numpy import load_file

from ..arrays import Progress, no_progress
from ..cache import Arrays, DiskCache, digest
from ..errors import BackboneUnavailable, Cancelled
from ..recent import Recent
from .parallel import plain_blas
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


_LOADED = Recent["Backbone"](1, lambda _: 1)


def shared_backbone(folder: Path | None, progress: Progress) -> Backbone:
    """The one that every `Labeler` of this process uses, since loading takes a second and 100 MB."""
    return _LOADED.get(folder, lambda: Backbone(folder, progress))


class Backbone:
    """Safe to call from several threads. `exact` keeps 32-bit arithmetic on the CPU, where 8 bits are the default."""

    def __init__(self, folder: Path | None = None, progress: Progress = no_progress, *, exact: bool = False) -> None:
        source: object = folder or f"huggingface.co/{REPOSITORY}"
        try:
            source = path = find_weights(folder, progress)
            model = _model(path, quantised=not exact and not _has_cuda())
            self._projection, self._first, self._positions = model["projection"], model["first"], model["positions"]
            source = "onnxruntime"
            self._session, self.device = _open_session(model["graph"].tobytes())
        except Cancelled:
            raise
        except Exception as error:  # the hub, safetensors and onnxruntime each have errors of their own
            cause = f"it has no tensor {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            raise BackboneUnavailable(f"DINOv2 can't be loaded from {source}: {cause}") from error

    @plain_blas()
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


def _has_cuda() -> bool:
    import onnxruntime

    return CUDA in onnxruntime.get_available_providers()


def _model(path: Path, *, quantised: bool) -> Arrays:
    """The graph and the patch embedding. They are cached, since building them takes longer than an image does."""

    def built() -> Arrays:
        from .dinov2 import build_graph

        weights = load_file(path)
        projection = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        positions = weights["embeddings.position_embeddings"][0]
        return {
            "projection": projection.reshape(3 * PATCH**2, -1),
            "first": weights["embeddings.cls_token"][0] + positions[:1],
            "positions": positions[1:] + weights["embeddings.patch_embeddings.projection.bias"],
            "graph": np.frombuffer(build_graph(weights, quantised=quantised), np.uint8),
        }

    status = path.stat()
    return DiskCache().fetch(digest("graph", path.resolve(), status.st_size, status.st_mtime_ns, quantised), built)


def _open_session(graph: bytes) -> tuple[Any, str]:
    """A session, and in words the device that it runs on."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would keep a plan for every image size
    if _has_cuda():
        onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(graph, options, [CUDA, CPU])
        failed = "CPU (onnxruntime could not start CUDA: check the NVIDIA driver, CUDA and cuDNN)"
        return session, "GPU (CUDA)" if CUDA in session.get_providers() else failed
    unused = " (an NVIDIA GPU is there, but onnxruntime-gpu is not installed)" if shutil.which("nvidia-smi") else ""
    return onnxruntime.InferenceSession(graph, options, [CPU]), f"CPU{unused}"
