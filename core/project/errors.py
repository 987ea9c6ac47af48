"""Why a project can't be opened."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from ..errors import LikewiseError


class ProjectLocked(LikewiseError):
    """Another window or command has the project open."""


class ProjectDamaged(LikewiseError):
    """The project file can't be read. `backup` is the newest automatic backup, for `restore_backup`, or None."""

    def __init__(self, file: Path, cause: str, backup: Path | None) -> None:
        offer = "There is no backup of it on this computer."
        if backup:
            made = datetime.fromtimestamp(backup.stat().st_mtime)
            offer = f"`likewise restore` brings back the backup of {made:%Y-%m-%d %H:%M}."
        super().__init__(f"{file}: {cause}. It was left as it is. {offer}")
        self.file = file
        self.backup = backup


class ProjectTooNew(ProjectDamaged):
    """The project file was written by a later version of Likewise."""
