"""Automatic backups. They lie in the user's data folder, so they outlast trouble with the project's own disk."""

from __future__ import annotations

import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import platformdirs

from ..errors import LikewiseError
from .lock import WriterLock
from .records import digest
from .schema import FILE_NAME, connect
from .tiles import tile_key

KEPT = 3


def backup_folder(file: Path) -> Path:
    root = os.environ.get("LIKEWISE_BACKUPS") or platformdirs.user_data_path("likewise", appauthor=False) / "backups"
    return Path(root) / digest(str(file))


def backups_of(file: Path) -> list[Path]:
    """Newest first."""
    return sorted(backup_folder(file).glob("[0-9]*.db"), reverse=True)


def newest_backup(file: Path) -> Path | None:
    return next(iter(backups_of(file)), None)


def new_backup_path(file: Path) -> Path:
    backup_folder(file).mkdir(parents=True, exist_ok=True)
    return backup_folder(file) / f"{time.time_ns()}.db"


def prune_backups(file: Path) -> None:
    """Also clears away those that a crash cut short."""
    for old in [*backups_of(file)[KEPT:], *backup_folder(file).glob(".*.part")]:
        old.unlink()


def backed_up(file: Path, table: str, key: str) -> bytes | str | None:
    """A value from the newest backup that has it."""
    for backup in backups_of(file):
        try:
            with closing(connect(backup)) as connection:
                row = connection.execute(f"SELECT * FROM {table} WHERE key = ?", (key,)).fetchone()
        except sqlite3.Error:
            continue
        if row and (table != "tiles" or tile_key(row[1]) == key):
            return row[1]
    return None


def restore_backup(folder: Path | str) -> Path | None:
    """Put the newest backup in place of a project's file. Returns the new name of the file that was there."""
    file = Path(folder).resolve() / FILE_NAME
    backup = newest_backup(file)
    if backup is None:
        raise LikewiseError(f"{folder}: there is no backup of this project on this computer.")
    aside = file.with_name(f"{file.name}.before-{datetime.now():%Y%m%d-%H%M%S-%f}")
    partial = file.with_name(f".{file.name}.part")
    try:
        lock = WriterLock(file)
        try:
            shutil.copyfile(backup, partial)
            for suffix in ("-journal", ""):
                if Path(f"{file}{suffix}").exists():
                    Path(f"{file}{suffix}").rename(f"{aside}{suffix}")
            partial.replace(file)
        finally:
            lock.release()
    except (OSError, sqlite3.Error) as error:
        raise LikewiseError(f"{folder}: the backup could not be put in place ({error}).") from error
    return aside if aside.exists() else None
