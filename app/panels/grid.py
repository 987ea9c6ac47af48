"""A table of plain values that sorts by a column and saves as CSV."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QItemSelection,
    QItemSelectionModel,
    QSize,
    Qt,
)
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QFileDialog, QTableView

from ..jobs.worker import Job
from ..ui.widgets import Index
from .base import PanelHost

Row = Sequence[Any]
_Role = Qt.ItemDataRole


class Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.header: Sequence[str] = ()
        self.rows: list[Row] = []
        self.tint: Callable[[Row, int], QColor | None] = lambda row, column: None
        self.swatches: Mapping[str, QColor] = {}  # by class name, for the column of those
        self.class_column = -1

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.header)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.header):
            return None
        if role == _Role.TextAlignmentRole and self.rows:
            return _alignment(self.rows[0][section])
        return self.header[section] if role == _Role.DisplayRole else None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        row = self.rows[index.row()]
        value = row[index.column()]
        if role == _Role.TextAlignmentRole:
            return _alignment(value)
        if role == _Role.DecorationRole and index.column() == self.class_column:
            return self.swatches.get(value)
        if role == _Role.BackgroundRole:
            return self.tint(row, index.column())
        return _text(value) if role == _Role.DisplayRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.header):
            self.beginResetModel()
            backwards = order == Qt.SortOrder.DescendingOrder
            self.rows.sort(key=lambda row: (row[column] is not None, row[column]), reverse=backwards)
            self.endResetModel()


def _alignment(value: Any) -> Qt.AlignmentFlag:
    flags = Qt.AlignmentFlag
    return (flags.AlignLeft if isinstance(value, str) else flags.AlignRight) | flags.AlignVCenter


def _text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "–", True: "yes", False: "no"}[value]
    if isinstance(value, str):
        return value
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 or not value else f"{value:.3g}"


class DataTable(QTableView):
    def __init__(self, name: str, class_column: int = -1) -> None:
        super().__init__()
        self.name, self.contents = name, Rows()
        self.contents.class_column = class_column
        self.setIconSize(QSize(10, 10))
        self.setCornerButtonEnabled(False)
        self.setWordWrap(False)
        self.setModel(self.contents)
        self.setSortingEnabled(True)
        self.setShowGrid(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 5)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.horizontalHeader().setHighlightSections(False)

    def fill(self, header: Sequence[str], rows: Sequence[Row]) -> None:
        self.contents.beginResetModel()
        self.contents.header, self.contents.rows = header, list(rows)
        self.contents.endResetModel()
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.resizeColumnsToContents()

    def chosen_rows(self) -> list[int]:
        spans = self.selectionModel().selection()
        return sorted({n for k in range(spans.size()) for n in range(spans.at(k).top(), spans.at(k).bottom() + 1)})

    def choose_rows(self, numbers: Sequence[int] | np.ndarray) -> None:
        """Selects these rows, which are in ascending order, and shows the first."""
        selection, model = QItemSelection(), self.contents
        for span in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else ():
            selection.select(model.index(int(span[0]), 0), model.index(int(span[-1]), len(model.header) - 1))
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        if len(numbers):
            self.scroll_to_row(int(numbers[0]))

    def scroll_to_row(self, number: int) -> None:
        self.scrollTo(self.contents.index(number, max(self.columnAt(0), 0)))

    def event(self, event: QEvent) -> bool:
        """Select all and Copy are for the rows, though the window has commands on the same keys."""
        keys = QKeySequence.StandardKey
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            event.setAccepted(event.matches(keys.SelectAll) or event.matches(keys.Copy))
            return event.isAccepted()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Copy takes the chosen rows with their headings, as a spreadsheet pastes them."""
        from likewise.core.measure import csv_cell

        if not event.matches(QKeySequence.StandardKey.Copy):
            return super().keyPressEvent(event)
        rows = [self.contents.header, *(self.contents.rows[number] for number in self.chosen_rows())]
        return QGuiApplication.clipboard().setText("".join("\t".join(map(csv_cell, row)) + "\n" for row in rows))

    def save(self, bench: PanelHost) -> None:
        from likewise.core.measure import write_csv

        assert bench.session.project
        suggested = bench.session.project.folder / f"{self.name.lower()}.csv"
        path, _ = QFileDialog.getSaveFileName(self, "Save the table", str(suggested), "CSV (*.csv)")
        header, rows = self.contents.header, list(self.contents.rows)
        if path:
            bench.session.chores.submit(
                Job(lambda: write_csv(path, header, rows), lambda _: bench.say(f"Saved {path}"))
            )
