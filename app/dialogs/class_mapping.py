"""The step at which classes from elsewhere are matched to the project's."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QStringListModel, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap, QWheelEvent
from PySide6.QtWidgets import QComboBox, QHeaderView, QTableWidget, QTableWidgetItem

from likewise.core.classes import LabelClass

_CHOICES = ("A new class", "Unlabelled")
_ROW, _MOST_ROWS = 30, 4  # pixels, and rows that show without scrolling


class _Choice(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        """The wheel scrolls the table, and changes no choice."""
        event.ignore()


class ClassMapping(QTableWidget):
    """A row for each class that the project lacks, with what it should become."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__(0, 2)
        self.setHorizontalHeaderLabels(["Their class", "Becomes"])
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(_ROW)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self._model = QStringListModel(self)
        self.boxes: dict[str, QComboBox] = {}

    def offer(self, theirs: Sequence[LabelClass], ours: Sequence[str]) -> None:
        self.setRowCount(0)
        self.boxes = {}
        self._model.setStringList([*_CHOICES, *ours])
        self.setRowCount(len(theirs))
        for row, entry in enumerate(theirs):
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(*entry.colour))
            self.setItem(row, 0, QTableWidgetItem(QIcon(swatch), entry.name))
            box = self.boxes[entry.name] = _Choice()
            box.setModel(self._model)
            box.currentIndexChanged.connect(self.changed)
            self.setCellWidget(row, 1, box)
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + _ROW * min(len(theirs), _MOST_ROWS) + 4)

    @property
    def names(self) -> dict[str, str | None]:
        """Our name for each class that is not to be a new one, or None for unlabelled."""
        chosen = {name: box for name, box in self.boxes.items() if box.currentIndex()}
        return {
            name: box.currentText() if box.currentIndex() >= len(_CHOICES) else None for name, box in chosen.items()
        }
