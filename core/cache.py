"""The user's cache of features and encoded examples: bounded in size, and safe to delete at any time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs
from safetensors import SafetensorError
from safetensors.numpy import load, save

Arrays = dict[str, np.ndarray]

LIMIT = 4 << 30
SUFFIX, CHECKSUM = ".features", "checksum"
VERSION = 3  # of the files here; raising it leaves older ones unused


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


def checksum(header: object, arrays: Arrays) -> str:
    """A digest of named arrays, and of the `header` that says what they are."""
    return digest(header, *(part for name in sorted(arrays) for part in (name, arrays[name])))


def _user_folder() -> Path:
    """The platform's place for caches. For a user with no home, a temporary one that lasts as long as the process."""
    with contextlib.suppress(RuntimeError):
        if (folder := Path(platformdirs.user_cache_dir("likewise"))).is_absolute():
            return folder
    return Path(_temporary().name)


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="likewise-", ignore_cleanup_errors=True)


class DiskCache:
    """Named sets of arrays. Past `limit` bytes, those unused for longest go. A failure or damage only costs time."""

    def __init__(self, folder: Path | None = None, limit: int = LIMIT) -> None:
        self.folder = folder or Path(os.environ.get("LIKEWISE_CACHE") or _user_folder())
        self.limit = limit
        self._until_sweep = 0

    def fetch(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        path = self.folder / f"{VERSION}-{key}{SUFFIX}"
        with contextlib.suppress(OSError, SafetensorError, KeyError):
            arrays = load(path.read_bytes())
            if arrays.pop(CHECKSUM, np.zeros(0)).tobytes() == checksum(key, arrays).encode():
                os.utime(path)
                return arrays
        arrays = {name: np.array(array, order="C", copy=None) for name, array in make().items()}
        with contextlib.suppress(OSError, SafetensorError):
            self._store(path, arrays | {CHECKSUM: np.frombuffer(checksum(key, arrays).encode(), np.uint8)})
        return arrays

    def _store(self, path: Path, arrays: Arrays) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._until_sweep -= sum(array.nbytes for array in arrays.values())
        if self._until_sweep < 0:
            self._sweep()
        draft = path.with_stem(uuid.uuid4().hex)
        draft.write_bytes(save(arrays))
        draft.replace(path)

    def _sweep(self) -> None:
        self._until_sweep = self.limit // 16
        room = self.limit - self._until_sweep
        entries = [(path.stat(), path) for path in self.folder.glob(f"*{SUFFIX}")]
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            room -= status.st_size
            if room < 0:
                path.unlink(missing_ok=True)
