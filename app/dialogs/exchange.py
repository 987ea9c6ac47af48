"""The commands that import labels and export them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import (
    QDialog,
)

from ..ui.actions import Command
from .exporting import ExportDialog
from .host import Host
from .importing import ImportDialog

if TYPE_CHECKING:
    pass


def install(bench: Host) -> None:
    for name, text, dialog, key, picture in (
        ("import", "Import labels…", ImportDialog, "Ctrl+I", "tray-arrow-down"),
        ("export", "Export…", ExportDialog, "Ctrl+E", "export-variant"),
    ):
        bench.commands.add(Command(name, "File", text, partial(_open, dialog, bench), (key,), picture, section="io"))


def _open(dialog: Callable[[Host], QDialog], bench: Host) -> None:
    dialog(bench).open()
