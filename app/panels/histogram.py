"""A histogram of one column. It is a module of its own so that pyqtgraph loads only when it is shown."""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from ..ui.plot import Plot

import pyqtgraph as pg  # isort: skip  (after PySide6, so that it binds to it)

MOST_BINS = 40


class ColumnHistogram(Plot):
    picked = Signal(object)  # a bool for each value: whether it is in the bars that were clicked or dragged over

    def __init__(self) -> None:
        super().__init__("A histogram of the chosen column")
        self.bars = pg.BarGraphItem(x0=[], x1=[], height=[])
        self.addItem(self.bars)
        self.setToolTip("Click or drag over bars to choose their rows.")
        self.show_values(np.zeros(0))

    def show_values(self, values: np.ndarray) -> None:
        """NaN stands for an empty cell."""
        theme, known = self.follow_theme(), values[np.isfinite(values)]
        self.counts, self.edges = np.histogram(known.astype(np.float32), min(int(len(known) ** 0.5) + 3, MOST_BINS))
        self._bins = np.where(np.isfinite(values), np.digitize(values.astype(np.float32), self.edges[1:-1]), np.nan)
        self.bars.setOpts(
            x0=self.edges[:-1], x1=self.edges[1:], height=self.counts, brush=theme.accent, pen=theme.window
        )
        self.getAxis("left").setTicks([[(count, f"{count:,}") for count in {0, int(self.counts.max())}]])
        self.getAxis("bottom").setTicks([[(x, f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}") for x in self._marks()]])
        self._pressed = 0

    def _marks(self) -> list[float]:
        """Three edges of bars, away from the ends so that their labels fit."""
        return self.edges[np.unique(np.round(np.array([0.15, 0.5, 0.85]) * (len(self.edges) - 1)).astype(int))].tolist()

    def _bar_at(self, event: QMouseEvent) -> int:
        return int(np.digitize(self.x_at(event), self.edges[1:-1]))

    def mousePressEvent(self, ev: QMouseEvent) -> None:
        self._pressed = self._bar_at(ev)
        self.mouseMoveEvent(ev)

    def mouseMoveEvent(self, ev: QMouseEvent) -> None:
        if ev.buttons() & Qt.MouseButton.LeftButton:
            first, last = sorted((self._pressed, self._bar_at(ev)))
            self.picked.emit((self._bins >= first) & (self._bins <= last))
