"""One writer at a time."""

from __future__ import annotations

import sqlite3
from contextlib import suppress
from pathlib import Path

from .errors import ProjectLocked


class WriterLock:
    """SQLite's exclusive lock on an empty file beside the project.

    It holds between threads, processes and computers that share the folder, and the system drops it when its holder
    dies. The project file itself stays free for readers.
    """

    def __init__(self, file: Path) -> None:
        self._path = file.with_name(f".{file.name}.lock")
        self._connection = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self._connection.execute("PRAGMA journal_mode = OFF")
            self._connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            self._connection.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise ProjectLocked(
                    f"{file.parent}: another Likewise window or command has this project open. Close that one first."
                ) from error
            raise

    def release(self, *, tidy: bool = True) -> None:
        """Without `tidy` the file stays: after a folder has vanished, one of that name may be somebody else's."""
        self._connection.close()
        if tidy:
            with suppress(OSError):
                self._path.unlink()
