"""Tells whether a file still has the content that was labelled."""

from __future__ import annotations

import time
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from ..arrays import Progress, no_progress
from ..images.paths import files_of
from .records import ImageRow

UNREAD = "unread"
"""Stands for the checksum of a file that was labelled while it could not be read."""

READ_AT_ONCE = 256 << 20  # bytes; a bigger file is read whole only by a scan, so that no stroke waits for it
_SAMPLES, _SAMPLE_BYTES = 512, 1 << 16  # part of the file format
_TRUSTED = 20  # the state of an image of many files is trusted for this many times as long as it took to find


def checksum(files: Sequence[Path], *, whole: bool = True, progress: Progress = no_progress) -> str:
    """The size and CRC-32 of files laid end to end. Unless `whole`, evenly spread samples stand for over 32 MB."""
    ends = list(accumulate(file.stat().st_size for file in files))
    total, piece, size = 0, 1 << 22 if whole else _SAMPLE_BYTES, ends[-1]
    stride = piece if whole else max(piece, size // _SAMPLES)
    for path, (first, end) in zip(files, pairwise([0, *ends]), strict=True):
        if starts := range(first if whole else first + -first % stride, end, stride):
            with path.open("rb") as file:
                for start in starts:
                    if size > READ_AT_ONCE:
                        progress("Checking a large file", start, size)
                    file.seek(start - first)
                    total = zlib.crc32(file.read(piece), total)
    return f"{size}-{total:08x}"


class FileState:
    """An image's file, or files, at one moment. Its checksums are computed at most once, however many planes ask."""

    def __init__(self, path: Path) -> None:
        began = time.monotonic()
        self.path, self._files = path, files_of(path)
        statuses = [file.stat() for file in self._files]
        self.size, self.modified = sum(s.st_size for s in statuses), max(s.st_mtime_ns for s in statuses)
        # Copying and unpacking can give two files one size and time, but not one inode and change time.
        self.stamp = f"{sum(n * s.st_ino for n, s in enumerate(statuses, 1))}-{max(s.st_ctime_ns for s in statuses)}"
        self.expires = began + (time.monotonic() - began) * _TRUSTED * (len(statuses) > 100)
        self._checksums: dict[bool, str] = {}

    def same_status(self, other: FileState | ImageRow) -> bool:
        return (self.size, self.modified, self.stamp) == (other.size, other.modified, other.stamp)

    def checksum(self, *, whole: bool, progress: Progress = no_progress) -> str:
        whole = whole or self.size <= _SAMPLES * _SAMPLE_BYTES
        if whole not in self._checksums:
            self._checksums[whole] = checksum(self._files, whole=whole, progress=progress)
        return self._checksums[whole]

    def recorded(self, row: ImageRow, *, labelled: bool) -> ImageRow:
        """`row` describing this file."""
        known = self.size <= READ_AT_ONCE or True in self._checksums
        return row._replace(
            size=self.size,
            modified=self.modified,
            stamp=self.stamp,
            checksum=self.checksum(whole=False) if labelled else "",
            digest=self.checksum(whole=True) if known else "",
        )

    def holds(self, row: ImageRow, progress: Progress = no_progress) -> bool:
        """Whether this file has the content that `row` describes, by the best evidence that the row has."""
        if self.same_status(row):
            return True
        if self.size != row.size or (row.checksum not in ("", UNREAD) and self.checksum(whole=False) != row.checksum):
            return False
        if row.digest:
            return self.checksum(whole=True, progress=progress) == row.digest
        return row.checksum not in ("", UNREAD) or (not row.stamp and self.modified == row.modified)
