"""The empty window, which says what to do."""

from __future__ import annotations

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QPushButton, QVBoxLayout, QWidget

from likewise.core.demo import samples

from ..ui.widgets import button, label, menu_text, row, tooltip

RECENT_SHOWN = 5


def logo() -> QIcon:
    return QIcon(str(files("likewise.resources") / "likewise.svg"))


def _sample_button(name: str, run: Callable[[str], object]) -> QPushButton:
    recipe, widget = samples()[name], button("", lambda: run(name))
    widget.setAccessibleName(recipe["title"])
    widget.setFixedSize(210, 5 * widget.fontMetrics().height())
    column = QVBoxLayout(widget)
    column.addWidget(label(recipe["title"], "heading"))
    column.addWidget(label(recipe["about"], "muted", wrap=True), 1)
    return widget


class Welcome(QWidget):
    def __init__(
        self, choose: Callable[[], object], demo: Callable[[str], object], open_folder: Callable[[Path], object]
    ) -> None:
        super().__init__()
        picture = QLabel()
        picture.setPixmap(logo().pixmap(72, 72))
        self.folder_button = button("Open a folder of images…", choose, "primary")
        self.sample_buttons = {name: _sample_button(name, demo) for name in samples()}
        self._folders: list[Path] = []
        self._recent_heading = label("Recent", "heading")
        self.recent_buttons = [
            button("", lambda number=number: open_folder(self._folders[number]), "link")
            for number in range(RECENT_SHOWN)
        ]
        column, centre = QVBoxLayout(self), Qt.AlignmentFlag.AlignHCenter
        column.addStretch(2)
        column.addWidget(picture, 0, centre)
        column.addWidget(label("Likewise", "title"), 0, centre)
        column.addWidget(label("Paint a few strokes, and the rest of the folder is labelled likewise."), 0, centre)
        column.addSpacing(18)
        column.addLayout(row(None, self.folder_button, None, spacing=10))
        column.addSpacing(6)
        column.addWidget(label("Or drop a folder or images here. Your images are never changed.", "muted"), 0, centre)
        column.addSpacing(28)
        column.addWidget(label("Or try a sample", "heading"), 0, centre)
        column.addLayout(row(None, *self.sample_buttons.values(), None, spacing=10))
        column.addSpacing(28)
        for widget in (self._recent_heading, *self.recent_buttons):
            column.addWidget(widget, 0, centre)
        column.addStretch(3)

    def show_recent(self, folders: list[Path]) -> None:
        self._folders = folders
        self._recent_heading.setVisible(bool(folders))
        for number, widget in enumerate(self.recent_buttons):
            widget.setVisible(number < len(folders))
            if number < len(folders):
                widget.setText(menu_text(str(Path(*folders[number].parts[-2:]))))
                widget.setToolTip(tooltip(str(folders[number])))
