"""The list of classes: a row for each, whose parts are clicked and which is dragged to reorder."""

from __future__ import annotations

from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)  # fmt: skip

from likewise.core.formats.tables import background_of
from likewise.core.project import ClassEditor

from ..state.session import Session
from ..ui.theme import colours, icon
from ..ui.widgets import Index, RowList, draw_row_ground, tooltip
from .base import PanelHost

ROW = 25


def _parts(rect: QRect) -> dict[str, QRect]:
    """Where each part of a row lies."""
    top, height, left, right = rect.top(), rect.height(), rect.left() + 10, rect.right() - 8
    return {
        "key": QRect(left, top, 12, height),
        "colour": QRect(left + 16, top, 18, height),
        "name": QRect(left + 41, top, right - left - 129, height),
        "share": QRect(right - 88, top, 40, height),
        "lock": QRect(right - 44, top, 22, height),
        "eye": QRect(right - 22, top, 22, height),
    }


def share_text(pixels: int, total: int) -> str:
    return "–" if not pixels else "<1%" if pixels < total / 100 else f"{pixels / total:.0%}"


class ClassModel(QAbstractListModel):
    renamed = Signal(int, str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.ids: list[int] = []

    def take(self, ids: list[int]) -> None:
        if ids != self.ids:
            self.beginResetModel()
            self.ids = ids
            self.endResetModel()

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.ids)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsEditable

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        status, number = self._session.status, self.ids[index.row()]
        name = status.classes[number].name
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(f"{name}\nId {number}, {status.class_pixels[number]:,} labelled pixels")
        return name if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole) else None

    def setData(self, index: Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        self.renamed.emit(self.ids[index.row()], value)
        return True


class _ClassDelegate(QStyledItemDelegate):
    def __init__(self, bench: PanelHost, model: ClassModel) -> None:
        super().__init__(model)
        self._bench, self._model = bench, model
        self.drag_row = self.drop_row = -1

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        session, number = self._bench.session, self._model.ids[index.row()]
        status, entry, parts = session.status, session.status.classes[number], _parts(option.rect)
        middle, metrics = Qt.AlignmentFlag.AlignVCenter, painter.fontMetrics()
        painter.save()
        draw_row_ground(painter, option, number == session.current_class)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(*entry.colour, 70 if entry.hidden else 255))
        if number == background_of(status.classes):  # it is not drawn
            painter.setPen(QColor(colours().muted))
            painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(QRect(parts["colour"].left(), parts["colour"].center().y() - 7, 16, 16), 4, 4)
        painter.setPen(QColor(colours().muted if entry.hidden else colours().text))
        name = metrics.elidedText(entry.name, Qt.TextElideMode.ElideRight, parts["name"].width())
        painter.drawText(parts["name"], middle, name)
        painter.setPen(QColor(colours().muted))
        rest = parts["name"].adjusted(metrics.horizontalAdvance(name) + 8, 0, 0, 0)
        groups = sorted(
            (name for name, ids in status.groups.items() if number in ids), key=lambda name: len(status.groups[name])
        )
        painter.drawText(
            rest, middle, metrics.elidedText(" ‹ ".join(groups), Qt.TextElideMode.ElideRight, rest.width())
        )
        painter.drawText(parts["key"], Qt.AlignmentFlag.AlignCenter, str(number + 1) if number < 9 else "")
        share = share_text(status.class_pixels[number], sum(status.class_pixels))
        if entry.counted:
            frame = self._bench.canvas.current
            share = f"×{int((frame.objects.all.classes == number).sum()) if frame else 0:,}"
        painter.drawText(parts["share"].adjusted(-30, 0, 0, 0), middle | Qt.AlignmentFlag.AlignRight, share)
        near = option.state & QStyle.StateFlag.State_MouseOver or number == session.current_class
        for part, on, names in (
            ("lock", entry.locked, ("lock-open-variant-outline", "lock")),
            ("eye", entry.hidden, ("eye-outline", "eye-off")),
        ):
            if on or near:
                icon(names[on], "text" if on else "muted").paint(painter, parts[part].adjusted(3, 0, -3, 0))
        if self.drop_row == index.row():
            y = option.rect.top() if index.row() < self.drag_row else option.rect.bottom() - 1
            painter.fillRect(QRect(option.rect.left() + 8, y, option.rect.width() - 16, 2), QColor(colours().accent))
        painter.restore()

    def updateEditorGeometry(self, editor: QWidget, option: QStyleOptionViewItem, index: Index) -> None:
        editor.setGeometry(_parts(option.rect)["name"].adjusted(-3, 2, 40, -2))


class ClassList(RowList):
    """A click chooses a class, or works the part that it falls on. A drag moves the class."""

    chosen = Signal(int)
    change_wanted = Signal(object, int, object)  # a method of ClassEditor, a class id and a value
    rename_wanted = Signal()
    colour_wanted = Signal()

    def __init__(self, bench: PanelHost) -> None:
        contents = ClassModel(bench.session)
        rows = _ClassDelegate(bench, contents)
        super().__init__(contents, rows, ROW)
        self.contents, self._rows, self._session = contents, rows, bench.session
        self.setEditTriggers(RowList.EditTrigger.NoEditTriggers)
        contents.renamed.connect(partial(self.change_wanted.emit, ClassEditor.rename))
        bench.canvas.frame_changed.connect(self.viewport().update)

    def part_rect(self, place: int, part: str) -> QRect:
        return _parts(self.visualRect(self.contents.index(place)))[part]

    def _hit(self, point: QPoint) -> tuple[int, str]:
        place = self.rowAt(point.y())
        parts = _parts(self.visualRect(self.contents.index(place)))
        return place, next((part for part, rect in parts.items() if rect.contains(point)), "")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place, part = self._hit(event.position().toPoint())
        if place < 0:
            return
        classes, number = self._session.status.classes, self.contents.ids[place]
        left = event.button() == Qt.MouseButton.LeftButton
        if left and part == "eye":
            self.change_wanted.emit(ClassEditor.hide, number, not classes[number].hidden)
        elif left and part == "lock":
            self.change_wanted.emit(ClassEditor.lock, number, not classes[number].locked)
        else:
            self._rows.drag_row = place if left and len(self.contents.ids) == len(classes) else -1
            if not left:  # it is for the menu, and must not give the class to the selected objects
                self._session.select(())
            self.chosen.emit(number)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (rows := self._rows).drag_row >= 0:
            y = event.position().toPoint().y()
            place = self.rowAt(y) if self.rowAt(y) >= 0 else 0 if y < 0 else len(self.contents.ids) - 1
            rows.drop_row = -1 if place == rows.drag_row else place
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        ids, rows = self.contents.ids, self._rows
        if rows.drop_row >= 0:
            self.change_wanted.emit(ClassEditor.move, ids[rows.drag_row], ids[rows.drop_row])
        rows.drag_row = rows.drop_row = -1
        self.viewport().update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        place, part = self._hit(event.position().toPoint())
        if place < 0 or part in ("eye", "lock"):
            self.mousePressEvent(event)
        else:
            (self.colour_wanted if part == "colour" else self.rename_wanted).emit()
