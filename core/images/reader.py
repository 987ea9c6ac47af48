"""What each family of formats implements, and the choice among them."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from functools import cached_property
from importlib import import_module
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..lru import LRUCache
from .header import Header, reading

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HASHED_WHOLE = 2**26  # bytes of file


class Reader(ABC):
    """One version of a file, parsed. Any thread may use it, and it keeps no handle open."""

    headers: list[Header]  # one for each plane
    may_be_map = False  # a world file beside it can place it

    def __init__(self, path: Path) -> None:
        self.path, self.key = path, version_of(path)

    @abstractmethod
    def read(self, plane: int, rows: range, columns: range) -> np.ndarray:
        """H×W or H×W×C at upright, ascending rows and columns. With steps, a pyramid's smaller levels may serve."""

    def header(self, plane: int) -> Header:
        if not 0 <= plane < len(self.headers):
            raise FileError(self.path, f"it has no plane {plane + 1}, only {len(self.headers)}")
        return self.headers[plane]

    @cached_property
    def content_key(self) -> str:
        """A hash of the file. Of a big file, its size, date and 64 samples stand for the rest."""
        status = self.path.stat()
        with self.path.open("rb") as file:
            if status.st_size <= _HASHED_WHOLE:
                return hashlib.file_digest(file, "sha256").hexdigest()[:32]
            digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
            for offset in np.linspace(0, status.st_size - 2**16, 64).astype(np.int64):
                file.seek(offset)
                digest.update(file.read(2**16))
        return digest.hexdigest()[:32]


_readers: LRUCache[Reader] = LRUCache(items=32)


def version_of(path: Path) -> tuple[object, ...]:
    """Changes when the file is written or replaced, even by one of the same size and date."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_tiff(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return file.read(4) in _TIFF_SIGNATURES


def open_reader(path: Path) -> Reader:
    """The reader of the file as it is now. Raises `LikewiseError` if its header is damaged or past the limits."""
    with reading(path):
        return _readers.get(version_of(path), lambda: _reader_class(path)(path))


def _reader_class(path: Path) -> type[Reader]:
    """Imported on first use, as each brings its own library."""
    module, name = ("tiff", "TiffReader") if is_tiff(path) else ("pictures", "PictureReader")
    return getattr(import_module(f".{module}", __package__), name)
