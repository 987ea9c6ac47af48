"""Tells whether a file still has the content that was labelled."""

from __future__ import annotations

import os
import zlib
from pathlib import Path

from ..arrays import Progress, no_progress
from .records import ImageRow

UNREAD = "unread"
"""Stands for the checksum of a file that was labelled while it could not be read."""

READ_AT_ONCE = 256 << 20  # bytes; a bigger file is read whole only by a scan, so that no stroke waits for it
_SAMPLES, _SAMPLE_BYTES = 512, 1 << 16  # part of the file format


def checksum(path: Path, *, whole: bool = True, progress: Progress = no_progress) -> str:
    """A file's size and CRC-32. Unless `whole`, evenly spread samples stand for a file of over 32 MB."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        total, piece = 0, 1 << 22 if whole else _SAMPLE_BYTES
        for start in range(0, size, piece if whole else max(piece, size // _SAMPLES)):
            if size > READ_AT_ONCE:
                progress("Checking a large file", start, size)
            file.seek(start)
            total = zlib.crc32(file.read(piece), total)
    return f"{size}-{total:08x}"


class FileState:
    """A file at one moment. Its checksums are computed at most once, however many planes ask."""

    def __init__(self, path: Path) -> None:
        status = path.stat()
        self.path, self.size, self.modified = path, status.st_size, status.st_mtime_ns
        # Copying and unpacking can give two files one size and time, but not one inode and change time.
        self.stamp = f"{status.st_ino}-{status.st_ctime_ns}"
        self._checksums: dict[bool, str] = {}

    def same_status(self, other: FileState | ImageRow) -> bool:
        return (self.size, self.modified, self.stamp) == (other.size, other.modified, other.stamp)

    def checksum(self, *, whole: bool, progress: Progress = no_progress) -> str:
        whole = whole or self.size <= _SAMPLES * _SAMPLE_BYTES
        if whole not in self._checksums:
            self._checksums[whole] = checksum(self.path, whole=whole, progress=progress)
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
