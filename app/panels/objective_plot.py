"""The objective against the iteration. It is a module of its own so that pyqtgraph loads only when it is shown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from ..ui.plot import Plot

import pyqtgraph as pg  # isort: skip  (after PySide6, so that it binds to it)

if TYPE_CHECKING:
    from likewise.core import Result


class ObjectivePlot(Plot):
    picked = Signal(int)  # an iteration, from 0, that was clicked or dragged over

    def __init__(self) -> None:
        super().__init__("The objective at each iteration")
        self.curve = pg.PlotDataItem(antialias=True, symbol="o", symbolSize=4, symbolPen=None)
        self.swaps = pg.ScatterPlotItem(symbol="t", size=11, pen=None)
        self.marker = pg.InfiniteLine()
        self.getViewBox().addItem(self.marker, ignoreBounds=True)
        self.addItem(self.curve)
        self.addItem(self.swaps)

    def show_iterations(self, iterations: Sequence[Result], position: int) -> None:
        """The line breaks where the stage changes, since hard labels cost more than probabilities did."""
        theme, numbers = self.follow_theme(), np.arange(1, len(iterations) + 1)
        values = np.array([result.objective for result in iterations], float)
        stages = np.array([result.extras.get("stage", "") for result in iterations])
        known, swapped = np.isfinite(values), np.array([bool(r.extras.get("swapped")) for r in iterations], bool)
        joined = (stages == np.roll(stages, -1))[known]
        self.curve.setData(numbers[known], values[known], connect=joined, pen=theme.accent, symbolBrush=theme.accent)
        self.swaps.setData(numbers[known & swapped], values[known & swapped], brush=theme.warning)
        self.marker.setPen(theme.muted)
        self.marker.setValue(position + 1)
        self.marker.setVisible(bool(iterations))
        self.setXRange(1, max(len(iterations), 2))
        ticks = [1, *numbers[9::10]] if len(numbers) >= 10 else numbers
        self.getAxis("bottom").setTicks([[(number, str(number)) for number in ticks]])

    def mousePressEvent(self, ev: QMouseEvent) -> None:
        self.mouseMoveEvent(ev)

    def mouseMoveEvent(self, ev: QMouseEvent) -> None:
        if ev.buttons() & Qt.MouseButton.LeftButton:
            self.picked.emit(round(self.x_at(ev)) - 1)
