"""The user's cache of features and lessons: bounded in size, and safe to delete at any time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

Arrays = dict[str, np.ndarray]

LIMIT = 4 << 30
SUFFIX = ".features"
VERSION = 2  # of what the engines put here; raising it leaves older entries unused


def digest(*parts: object) -> str:
    """A short name for arrays' contents and other values' `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.shape}{part.dtype.str}".encode())
            hasher.update(np.ascontiguousarray(part).data)
            if np.ma.is_masked(part):
                hasher.update(np.packbits(np.ma.getmaskarray(part)).data)
        else:
            hasher.update(f"{part!r}\0".encode())
    return hasher.hexdigest()[:32]


class DiskCache:
    """Named sets of arrays. Past `limit` bytes, those unused for longest go. A failure only costs time."""

    def __init__(self, folder: Path | None = None, limit: int = LIMIT) -> None:
        self.folder = folder or Path(os.environ.get("LIKEWISE_CACHE") or platformdirs.user_cache_dir("likewise"))
        self.limit = limit
        self._until_sweep = 0

    def fetch(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        path = self.folder / f"{VERSION}-{key}{SUFFIX}"
        with contextlib.suppress(OSError, SafetensorError):
            os.utime(path)
            return load_file(path)
        arrays = {name: np.array(array, order="C", copy=None) for name, array in make().items()}
        with contextlib.suppress(OSError, SafetensorError):
            self._store(path, arrays)
        return arrays

    def _store(self, path: Path, arrays: Arrays) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._until_sweep -= sum(array.nbytes for array in arrays.values())
        if self._until_sweep < 0:
            self._sweep()
        draft = path.with_stem(uuid.uuid4().hex)
        save_file(arrays, draft)
        draft.replace(path)

    def _sweep(self) -> None:
        self._until_sweep = self.limit // 16
        room = self.limit - self._until_sweep
        entries = [(path.stat(), path) for path in self.folder.glob(f"*{SUFFIX}")]
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            room -= status.st_size
            if room < 0:
                path.unlink(missing_ok=True)
