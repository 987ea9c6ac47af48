"""What each family of formats implements, and the choice among them."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..lru import LRUCache
from . import paths
from .header import Header, reading

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HASHED_WHOLE = 2**26  # bytes of file
_SAMPLES, _SAMPLE_BYTES = 64, 2**16  # that stand for more

# Each is imported on first use, as it brings a library of its own. Other files are told apart by their content.
_READERS = {
    (".nd2",): "nikon.Nd2Reader",
    (".czi",): "zeiss.CziReader",
    (".lif",): "leica.LifReader",
    (paths.ZARR_SUFFIX,): "ome_zarr.ZarrReader",
    paths.NIFTI_SUFFIXES: "nifti.NiftiReader",
    paths.VIDEO_SUFFIXES: "video.VideoReader",
    (paths.STACK_SUFFIX,): "numbered.NumberedReader",
}


class Reader(ABC):
    """One version of a file, parsed. Any thread may use it."""

    scenes: Sequence[Sequence[Header]]  # for each scene, the header of each plane
    may_be_map = False  # a world file beside it can place it
    weight = 64  # of 1,024 in the cache of readers: those that keep their file open must be few

    def __init__(self, path: Path) -> None:
        self.path, self.key = path, version_of(path)

    @abstractmethod
    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        """H×W or H×W×C at upright, ascending rows and columns. With steps, a pyramid's smaller levels may serve."""

    def header(self, scene: int, plane: int) -> Header:
        if scene >= len(self.scenes):
            raise FileError(self.path, f"it has no scene {scene + 1}, only {len(self.scenes)}")
        if not 0 <= plane < len(self.scenes[scene]):
            raise FileError(self.path, f"it has no plane {plane + 1}, only {len(self.scenes[scene])}")
        return self.scenes[scene][plane]

    def version(self, plane: int) -> tuple[object, ...]:
        """Changes when the plane's pixels may have."""
        return self.key

    def content_key(self, plane: int) -> str:
        """Is the same for the plane in a copy of the file, unless that is big."""
        return f"{self._hash}-{plane}"

    @cached_property
    def _hash(self) -> str:
        """Of over 64 MB, the files' sizes and dates and some samples stand for the rest."""
        files, digest = paths.files_of(self.path), hashlib.sha256()
        stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
        if sum(size for size, _ in stamps) <= _HASHED_WHOLE:
            for file in files:
                digest.update(file.read_bytes() + (file.relative_to(self.path).as_posix().encode() * (len(files) > 1)))
            return digest.hexdigest()[:32]
        digest.update(repr(stamps).encode())
        for place in np.linspace(0, len(files), _SAMPLES, endpoint=False):
            with files[int(place)].open("rb") as file:
                file.seek(int(place % 1 * stamps[int(place)][0]))
                digest.update(file.read(_SAMPLE_BYTES))
        return digest.hexdigest()[:32]


_readers: LRUCache[Reader] = LRUCache(megabytes=4, size=lambda reader: reader.weight << 12)


def version_of(path: Path) -> tuple[object, ...]:
    """Changes when the file is written or replaced, even by one of the same size and date."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_tiff(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return file.read(4) in _TIFF_SIGNATURES


def open_reader(path: Path) -> Reader:
    """The reader of the file as it is now. Raises `FileError` if its header is damaged or past the limits."""
    with reading(path):
        return _readers.get(version_of(path), lambda: _reader_class(path)(path))


def _reader_class(path: Path) -> type[Reader]:
    named = next((name for suffixes, name in _READERS.items() if path.name.lower().endswith(suffixes)), None)
    module, name = (named or ("tiff.TiffReader" if is_tiff(path) else "pictures.PictureReader")).split(".")
    return getattr(import_module(f".{module}", __package__), name)
