"""The commands that import labels and export them."""

from __future__ import annotations

from ..ui.actions import Command
from .exporting import ExportDialog
from .host import Host
from .importing import ImportDialog


def install(bench: Host) -> None:
    for name, text, dialog, key, picture in (
        ("import", "Import labels…", ImportDialog, "Ctrl+I", "tray-arrow-down"),
        ("export", "Export…", ExportDialog, "Ctrl+E", "export-variant"),
    ):
        bench.commands.add(Command(name, "File", text, lambda d=dialog: d(bench).open(), (key,), picture, section="io"))
