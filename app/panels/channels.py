"""The open image's channels: which are shown, in what colour and range, and which the engine sees."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import (
    QColorDialog,
    QHeaderView,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from likewise.core.images.channels import Channel, Histogram, channel_key, channels_of, histogram

from ..jobs.worker import Job
from ..state.status import OpenImage
from ..ui.theme import colours
from ..ui.widgets import button, row, tooltip
from .base import PanelHost

ROW_HEIGHT, MOST_ROWS = 24, 6
SHOWN, ENGINE = range(2)  # the table's columns


class RangePlot(QWidget):
    """A histogram with two handles."""

    moved = Signal(float, float, bool)  # the limits, and whether the handle was let go

    def __init__(self) -> None:
        super().__init__()
        self.histogram: Histogram | None = None
        self.limits, self.colour = (0.0, 1.0), QColor()
        self._held: int | None = None
        self.setFixedHeight(56)
        self.setCursor(Qt.CursorShape.SplitHCursor)
        self.setAccessibleName("Range")

    def x_of(self, value: float) -> float:
        assert self.histogram
        return float(np.interp(value, self.histogram.edges[[0, -1]], (4, self.width() - 4)))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().canvas))
            if self.histogram is None:
                return
            low, high = map(self.x_of, self.limits)
            painter.fillRect(QRectF(low, 0, high - low, self.height()), QColor(colours().selected))
            heights, edges = np.log1p(self.histogram.counts), [self.x_of(edge) for edge in self.histogram.edges]
            for share, left, right in zip(heights / max(heights.max(), 1), edges, edges[1:], strict=False):
                painter.fillRect(QRectF(left, self.height(), right - left, -share * (self.height() - 4)), self.colour)
            painter.setPen(QColor(colours().text))
            painter.drawLine(QPointF(low, self.height()), QPointF(high, 0))
            for x in (low, high):
                painter.fillRect(QRectF(x - 1.5, 0, 3, self.height()), QColor(colours().accent))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.histogram:
            self._held = int(event.position().x() > sum(map(self.x_of, self.limits)) / 2)
            self._drag(event, done=False)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._drag(event, done=False)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag(event, done=True)
        self._held = None

    def _drag(self, event: QMouseEvent, *, done: bool) -> None:
        if self.histogram and self._held is not None:
            edges, (low, high) = self.histogram.edges, self.limits
            value = float(np.interp(event.position().x(), (4, self.width() - 4), edges[[0, -1]]))
            gap = float(edges[-1] - edges[0]) / 500
            self.moved.emit(*((low, max(value, low + gap)) if self._held else (min(value, high - gap), high)), done)


class ChannelsEditor(QWidget):
    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self._bench, self._session = bench, bench.session
        self.channels: tuple[Channel, ...] = ()
        self._measured: tuple[OpenImage, int] | None = None
        table = self.table = QTableWidget(0, 2)
        table.setHorizontalHeaderLabels(["Channel", "Engine"])
        table.horizontalHeader().setSectionResizeMode(SHOWN, QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().setSectionResizeMode(ENGINE, QHeaderView.ResizeMode.ResizeToContents)
        table.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        table.verticalHeader().hide()
        table.setShowGrid(False)
        table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        table.setEditTriggers(QTableWidget.EditTrigger.DoubleClicked | QTableWidget.EditTrigger.EditKeyPressed)
        table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.plot, self.low, self.high = RangePlot(), QLineEdit(), QLineEdit()
        for field, name in ((self.low, "The value shown as black"), (self.high, "The value shown at full colour")):
            field.setToolTip(name)
            field.editingFinished.connect(self._type_limits)
        auto = button("Auto", self._stretch, "link")
        auto.setToolTip("Fit the range to this image's values, and keep it for the others.")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(table)
        column.addWidget(self.plot)
        column.addLayout(row(self.low, self.high, auto, button("Colour", self._choose_colour, "link")))
        table.itemChanged.connect(self._take_item)
        table.itemSelectionChanged.connect(self._show_range)
        self.plot.moved.connect(lambda low, high, done: self.change(self.chosen, limits=(low, high), save=done))

    @property
    def chosen(self) -> int:
        return min(max(self.table.currentRow(), 0), len(self.channels) - 1)

    def refresh(self) -> None:
        image, table = self._session.image, self.table
        self.channels = channels_of(image.file.header, self._session.display.channels) if image and image.file else ()
        seen = self._seen()
        self.setVisible(bool(self.channels))
        table.blockSignals(True)
        table.setRowCount(len(self.channels))
        for number, channel in enumerate(self.channels):
            shown, engine = self._item(number, SHOWN), self._item(number, ENGINE)
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(*channel.colour))
            shown.setIcon(QIcon(swatch))
            shown.setText(channel.name)
            shown.setToolTip(tooltip(f"{channel.name}\nTick to show it. Double-click to rename it."))
            for item, on in ((shown, channel.visible), (engine, number + 1 in seen)):
                item.setCheckState(Qt.CheckState.Checked if on else Qt.CheckState.Unchecked)
        table.setCurrentCell(self.chosen, SHOWN)
        table.blockSignals(False)
        table.setColumnHidden(ENGINE, len(self.channels) == 1)
        table.setFixedHeight(
            table.horizontalHeader().sizeHint().height() + ROW_HEIGHT * min(table.rowCount(), MOST_ROWS) + 4
        )
        self._show_range()

    def change(self, number: int, *, save: bool = True, **changes: Any) -> None:
        channels = list(self.channels)
        channels[number] = replace(channels[number], **changes)
        self.set_all(tuple(channels), save=save)

    def set_all(self, channels: tuple[Channel, ...], *, save: bool = True) -> None:
        """With none, they are as the file has them."""
        if (image := self._session.image) and image.file:
            self._session.set_channels(channel_key(image.file.header), channels, save=save)

    def _seen(self) -> set[int]:
        """The channels that the engine sees, numbered from 1."""
        return set(self._session.status.settings.options.get("channels") or range(1, len(self.channels) + 1))

    def _item(self, number: int, column: int) -> QTableWidgetItem:
        if (item := self.table.item(number, column)) is None:
            self.table.setItem(number, column, item := QTableWidgetItem())
            if column == ENGINE:
                item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                item.setToolTip("Whether the engine sees this channel")
        return item

    def _take_item(self, item: QTableWidgetItem) -> None:
        number, on = item.row(), item.checkState() == Qt.CheckState.Checked
        if item.column() == SHOWN:
            self.change(number, visible=on, name=item.text().strip() or self.channels[number].name)
            return
        settings, count = self._session.status.settings, len(self.channels)
        seen = [n + 1 for n in range(count) if self._item(n, ENGINE).checkState() == Qt.CheckState.Checked]
        if settings.model or not seen:
            self._bench.say("The model file sets the engine's channels." if seen else "The engine needs a channel.")
            self.refresh()
        else:
            others = {name: value for name, value in settings.options.items() if name != "channels"}
            self._session.configure(options=others | ({"channels": seen} if len(seen) < count else {}))

    def _show_range(self) -> None:
        image, number, plot = self._session.image, self.chosen, self.plot
        if not (image and (file := image.file) and self.channels):
            return
        if self._measured != (image, number):
            self._measured = image, number
            self._session.reader.submit(
                Job(lambda: histogram(file, number), self._take_histogram, lambda _: None, key="histogram")
            )
        elif plot.histogram:
            channel = self.channels[number]
            plot.limits = channel.limits or plot.histogram.automatic
            plot.colour = QColor(*channel.colour) if min(channel.colour) < 200 else QColor(colours().muted)
            for field, value in zip((self.low, self.high), plot.limits, strict=True):
                field.setText(
                    f"{value:.0f}" if plot.limits[1] - plot.limits[0] >= 20 and abs(value) < 1e7 else f"{value:.6g}"
                )
            plot.update()

    def _take_histogram(self, found: Histogram) -> None:
        self.plot.histogram = found
        self._show_range()

    def _type_limits(self) -> None:
        if not (self.low.isModified() or self.high.isModified()):
            return
        try:
            low, high = (float(field.text().replace(",", ".")) for field in (self.low, self.high))
        except ValueError:
            low = high = 0
        if 0 < high - low < np.inf:
            self.change(self.chosen, limits=(low, high))
        else:
            self._bench.say("A range is two numbers, the smaller first.")
            self._show_range()

    def _stretch(self) -> None:
        if self.plot.histogram:
            self.change(self.chosen, limits=self.plot.histogram.bulk)

    def _choose_colour(self) -> None:
        colour = QColorDialog.getColor(QColor(*self.channels[self.chosen].colour), self, "Channel colour")
        if colour.isValid():
            self.change(self.chosen, colour=(colour.red(), colour.green(), colour.blue()))
