"""Automatic backups. They lie in the user's data folder, so they outlast trouble with the project's own disk.

Backups rotate only among states that lead up to the project as it is. One with labels that the project does not
descend from, because its file was deleted, replaced or not saved, is set aside and never deleted.
"""

from __future__ import annotations

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ..errors import LikewiseError
from .lock import WriterLock
from .records import digest
from .schema import FILE_NAME, check_contents, connect
from .tiles import tile_key

KEPT = 3
_ASIDE = ".aside.db"


class Backup(NamedTuple):
    path: Path
    made: datetime
    labelled: int  # images
    edition: str  # "<sitting>-<steps made in it>"; format 1 has no count

    @property
    def aside(self) -> bool:
        """Whether it has work that the project lacks."""
        return self.path.name.endswith(_ASIDE)

    def __str__(self) -> str:
        return f"backup of {self.made:%Y-%m-%d %H:%M} ({self.labelled:,} labelled image{'s' * (self.labelled != 1)})"


def backup_folder(file: Path) -> Path:
    root = os.environ.get("LIKEWISE_BACKUPS") or platformdirs.user_data_path("likewise", appauthor=False) / "backups"
    return Path(root) / digest(str(file))


def list_backups(folder: Path | str) -> list[Backup]:
    """The readable backups of the project in `folder`, newest first."""
    return list(_readable(Path(folder).resolve() / FILE_NAME))


def newest_backup(file: Path) -> Path | None:
    return next((backup.path for backup in _readable(file)), None)


def new_backup_path(file: Path) -> Path:
    backup_folder(file).mkdir(parents=True, exist_ok=True)
    return backup_folder(file) / f"{time.time_ns()}.db"


def prune_backups(file: Path) -> None:
    """Also clears away those that a crash cut short."""
    rotating = [path for path in _paths(file) if not path.name.endswith(_ASIDE)]
    for old in [*rotating[KEPT:], *backup_folder(file).glob(".*.part")]:
        old.unlink()


def reconcile(file: Path, editions: Sequence[str]) -> str | None:
    """The newest backup's edition, if the project's `editions` descend from it. Otherwise it is set aside."""
    backup = next(_readable(file), None)
    if backup is None or backup.aside:
        return None
    sitting, steps = _parsed(backup.edition)
    if any(other == sitting and count >= steps for other, count in map(_parsed, editions)):
        return backup.edition
    # Format 1 records no descent. There a file that is newer than its backup was cut off by a crash.
    crashed = not steps and len(editions) == 1 and file.stat().st_mtime > backup.made.timestamp()
    if backup.labelled and not crashed:
        backup.path.rename(backup.path.with_suffix(_ASIDE))
    return None


def backed_up_tile(file: Path, key: str) -> bytes | None:
    """A tile from the newest backup that has it."""
    for backup in _paths(file):
        with suppress(sqlite3.Error), closing(connect(backup)) as connection:
            row = connection.execute("SELECT data FROM tiles WHERE key = ?", (key,)).fetchone()
            if row and tile_key(row[0]) == key:
                return row[0]
    return None


def backup_to_restore(folder: Path | str) -> Backup:
    """The newest sound backup; or the newest that was set aside, if the project's own file is sound."""
    backups = list_backups(folder)
    if _is_sound(Path(folder).resolve() / FILE_NAME):
        backups.sort(key=lambda backup: not backup.aside)
    for backup in backups:
        if _is_sound(backup.path):
            return backup
    raise LikewiseError(f"{folder}: there is no backup of this project on this computer.")


def restore_backup(folder: Path | str, backup: Path | None = None) -> Path | None:
    """Put a backup, by default `backup_to_restore`, in place of a project's file.

    Returns the new name of the file that was there.
    """
    file = Path(folder).resolve() / FILE_NAME
    backup = backup or backup_to_restore(folder).path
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
            if (newest := next(_readable(file), None)) and newest.path != backup and not aside.exists():
                reconcile(file, [])  # no file stays behind with the newest work, so its backup must
            backup.rename(new_backup_path(file))
        finally:
            lock.release()
    except (OSError, sqlite3.Error) as error:
        raise LikewiseError(f"{folder}: the backup could not be put in place ({error}).") from error
    return aside if aside.exists() else None


def _paths(file: Path) -> list[Path]:
    return sorted(backup_folder(file).glob("[0-9]*.db"), reverse=True)


def _readable(file: Path) -> Iterator[Backup]:
    for path in _paths(file):
        try:
            with closing(connect(path)) as connection:
                [labelled] = connection.execute("SELECT count(*) FROM labels").fetchone()
                [edition] = connection.execute("SELECT value FROM meta WHERE key = 'edition'").fetchone()
            backup = Backup(path, datetime.fromtimestamp(path.stat().st_mtime), labelled, json.loads(edition))
        except (sqlite3.Error, OSError, TypeError, ValueError):
            continue
        yield backup


def _is_sound(file: Path) -> bool:
    try:
        with closing(connect(file)) as connection:
            check_contents(connection, whole=True)
    except sqlite3.Error:
        return False
    return True


def _parsed(edition: str) -> tuple[str, int]:
    sitting, _, steps = edition.partition("-")
    return sitting, int(steps or 0)
