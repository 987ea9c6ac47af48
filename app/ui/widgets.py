"""Small widgets that every panel uses. They show users' text as text, never as markup."""

from __future__ import annotations

import html
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QAbstractItemModel, QModelIndex, QPersistentModelIndex, QRect, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QColor, QImage, QPainter
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QPushButton,
    QSlider,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QToolButton,
    QWidget,
)  # fmt: skip

from .theme import colours, icon

Index = QModelIndex | QPersistentModelIndex


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """A plain-text label. `role` is "heading", "muted", "title" or "key"."""
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    widget.setProperty("role", role)
    return widget


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so make it markup that says exactly `text`."""
    return f"<p style='white-space:pre'>{html.escape(text)}</p>"


def menu_text(text: str) -> str:
    """In menus and on buttons a lone ampersand marks a shortcut."""
    return text.replace("&", "&&")


def button(text: str, run: Callable[[], object], role: str = "") -> QPushButton:
    """`role` is "primary" or "link". A click leaves the keys with the canvas."""
    widget = QPushButton(menu_text(text))
    widget.setProperty("role", role)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.clicked.connect(lambda: run())
    return widget


def icon_button(name: str, tip: str, run: Callable[[], object] | None = None) -> QToolButton:
    widget = QToolButton()
    widget.setIcon(icon(name))
    widget.setIconSize(QSize(18, 18))
    widget.setToolTip(tooltip(tip))
    widget.setAccessibleName(tip)
    if run:
        widget.clicked.connect(lambda: run())
    return widget


def action_button(action: QAction) -> QToolButton:
    widget = QToolButton()
    widget.setIconSize(QSize(18, 18))
    widget.setDefaultAction(action)
    return widget


def slider(low: int, high: int, value: int, changed: Callable[[int], object]) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setRange(low, high)
    widget.setValue(value)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.valueChanged.connect(changed)
    return widget


def set_quietly(widget: QSlider, value: float) -> None:
    """Move a slider without calling its `changed`."""
    with QSignalBlocker(widget):
        widget.setValue(round(value))


def row(*widgets: QWidget | None, spacing: int = 6) -> QHBoxLayout:
    """Widgets side by side; None is a stretch."""
    layout = QHBoxLayout()
    layout.setSpacing(spacing)
    for widget in widgets:
        if widget is None:
            layout.addStretch()
        else:
            layout.addWidget(widget)
    return layout


def to_qimage(pixels: np.ndarray) -> QImage:
    """A copy of uint8 H×W×3 or H×W×4 pixels, in the form that Qt draws fastest. Any thread may call this."""
    pixels = np.ascontiguousarray(pixels)
    formats = QImage.Format
    source, fast = (
        (formats.Format_RGBA8888, formats.Format_ARGB32_Premultiplied)
        if pixels.shape[2] == 4
        else (formats.Format_RGB888, formats.Format_RGB32)
    )
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], source).convertToFormat(fast)


class RowList(QTableView):
    """Rows of one height, drawn by a delegate. Unlike a QListView, it never asks the model about rows off screen."""

    def __init__(self, model: QAbstractItemModel, delegate: QStyledItemDelegate, height: int) -> None:
        super().__init__()
        self.setModel(model)
        self.setItemDelegate(delegate)
        self.setShowGrid(False)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(height)


def draw_row_ground(painter: QPainter, option: QStyleOptionViewItem, chosen: bool) -> QRect:
    """The rounded ground of a row that is chosen or under the pointer. Returns where it lies."""
    inside = option.rect.adjusted(6, 1, -6, -1)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if chosen or option.state & QStyle.StateFlag.State_MouseOver:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colours().selected if chosen else colours().hover))
        painter.drawRoundedRect(inside, 6, 6)
    return inside
