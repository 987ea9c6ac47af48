"""DINOv2 in onnxruntime: finding the weights, choosing the device, and turning images into tokens."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from safetensors.numpy import load_file

from ..arrays import Progress, no_progress
from ..cache import Arrays, DiskCache, digest
from ..errors import BackboneUnavailable, Cancelled
from ..lru import LRUCache
from ..parallel import plain_blas
from . import runtime
from .view import View

REVISION = 2  # raised when the graph or the preprocessing changes, so that cached tokens are redone
WEIGHTS_FILE = "model.safetensors"
MEAN = np.array([0.485, 0.456, 0.406], np.float32)  # ImageNet's, as in training
STD = np.array([0.229, 0.224, 0.225], np.float32)
WINDOW, HALO = 24, 2  # the longest side of an attention window, and how far beyond it its tokens see, in tokens
EARLY_WIDTH = 128  # a token ends with so many channels of an early layer


class Checkpoint(NamedTuple):
    repository: str  # on the Hugging Face hub
    revision: str
    sha256: str  # of the weights file
    spiky: tuple[int, ...] = ()  # the layers whose hidden units have outliers that 8 bits cannot span


CHECKPOINTS = {
    "dinov2": Checkpoint(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        (0, 1, 2),
    ),
    "dinov2-base": Checkpoint(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        (8, 11),
    ),
}

_loaded = LRUCache[tuple[Any, Arrays]](items=1)  # shared, since loading takes a second and 100 MB


class Dinov2:
    """`weights` stands in for the checkpoint's. `exact` keeps 32-bit arithmetic on the CPU, in place of 8-bit."""

    stride, preferred_size = 14, 672

    def __init__(
        self, checkpoint: Checkpoint, weights: Path | None, progress: Progress = no_progress, *, exact: bool = False
    ) -> None:
        self._checkpoint, self._progress, self._exact = checkpoint, progress, exact
        self._path = weights if weights is None or weights.is_file() else weights / WEIGHTS_FILE
        try:
            self.weights_id = _sha256(self._path) if self._path else checkpoint.sha256
        except OSError:  # loading will say so
            self.weights_id = f"unreadable {self._path}"

    @property
    def id(self) -> str:
        return digest(REVISION, self.weights_id, "int8" if self._quantised else "float32")

    @property
    def _quantised(self) -> bool:
        return not self._exact and runtime.CUDA not in runtime.device()[0]

    def load(self) -> str:
        _loaded.get(self.id, self._open)
        return runtime.device()[1]

    def layers(self, depth: int) -> np.ndarray:
        return (np.arange(depth) >= depth - EARLY_WIDTH).astype(np.intp)

    @plain_blas()
    def embed(self, view: View) -> np.ndarray:
        (session, model), (rows, columns), n = _loaded.get(self.id, self._open), view.grid, self.stride
        method = cv2.INTER_CUBIC if rows * n >= 0.9 * view.shape[0] else cv2.INTER_AREA
        pixels = (cv2.resize(view.rgb, (columns * n, rows * n), interpolation=method) - MEAN) / STD
        patches = pixels.reshape(rows, n, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        embedded = patches @ model["projection"] + _resized_positions(model["positions"], rows, columns)
        members, inputs, places = attention_windows(rows, columns, WINDOW if view.version > 1 else max(view.grid))
        inputs["embedded"] = np.concatenate([model["first"], embedded])[members]
        tokens = np.asarray(session.run(None, inputs)[0])
        return tokens.reshape(members.size, -1)[places].reshape(rows, columns, -1)

    def _open(self) -> tuple[Any, Arrays]:
        """The session and the patch embedding. Building them takes longer than an image does, so they are cached."""
        source = self._path or f"huggingface.co/{self._checkpoint.repository}"
        try:
            model = DiskCache().fetch(self.id, self._build)
            source = "onnxruntime"
            return runtime.open_session(model.pop("graph").tobytes()), model
        except Cancelled:
            raise
        except Exception as error:  # the hub, safetensors and onnxruntime each have errors of their own
            cause = f"it has no tensor {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            raise BackboneUnavailable(f"DINOv2 can't be loaded from {source}: {cause}") from error

    def _build(self) -> Arrays:
        from .dinov2_graph import build_graph

        path = self._path or download(self._checkpoint, self._progress)
        if _sha256(path) != self.weights_id:
            raise ValueError("it has changed meanwhile" if self._path else f"{path.resolve()} is damaged; delete it")
        weights = load_file(path)
        projection = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        positions = weights["embeddings.position_embeddings"][0]
        return {
            "projection": projection.reshape(3 * self.stride**2, -1),
            "first": weights["embeddings.cls_token"][0] + positions[:1],
            "positions": positions[1:] + weights["embeddings.patch_embeddings.projection.bias"],
            "graph": np.frombuffer(
                build_graph(weights, EARLY_WIDTH, self._checkpoint.spiky, quantised=self._quantised), np.uint8
            ),
        }


def attention_windows(rows: int, columns: int, side: int) -> tuple[np.ndarray, Arrays, np.ndarray]:
    """A grid of patches as the fewest equal windows, each led by a class token of its own.

    Returns the windows×N indices into (class token, *patches); the graph's `near` and `everywhere`; and each patch's
    index among the windows' tokens.
    """

    def spans(length: int, halo: int) -> np.ndarray:
        count = -(-length // side)
        size = -(-length // count)
        starts = np.linspace(0, length - size, count).round().astype(np.int64)
        size = min(size + halo * min(count - 1, 2), length)
        return np.clip(starts - halo, 0, length - size)[:, None] + np.arange(size)

    def windows(halo: int) -> np.ndarray:
        patches = spans(rows, halo)[:, None, :, None] * columns + spans(columns, halo)[None, :, None, :]
        return np.pad(patches.reshape(np.prod(patches.shape[:2]), -1) + 1, [(0, 0), (1, 0)])

    members = windows(0)
    places = np.unique(members, return_index=True)[1]
    near = places[windows(HALO)]
    near[:, 0] = np.arange(len(members)) * members.shape[1]
    return members, {"near": near, "everywhere": places[None]}, places[1:]


def download(checkpoint: Checkpoint, progress: Progress = no_progress) -> Path:
    """The weights file in the hub's cache, fetched if it is not there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm

    repository, revision = checkpoint[:2]
    if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE, revision=revision), str):
        return Path(cached)

    class Bar(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress("Downloading DINOv2 (MB)", int(self.n) >> 20, int(self.total or 0) >> 20)

    return Path(hf_hub_download(repository, WEIGHTS_FILE, revision=revision, tqdm_class=Bar))


def _sha256(path: Path) -> str:
    status = path.stat()
    return _hashed(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hashed(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _resized_positions(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
    side = round(len(positions) ** 0.5)
    down, across = (
        cv2.resize(np.eye(side, dtype=np.float32), (side, count), interpolation=cv2.INTER_CUBIC)
        for count in (rows, columns)
    )
    return (across @ (down @ positions.reshape(side, -1)).reshape(rows, side, -1)).reshape(rows * columns, -1)
