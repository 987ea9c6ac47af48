"""Estimated accuracy against labelled images. It is a module of its own so that pyqtgraph loads only when shown."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtGui import QColor

from likewise.core.classes import LabelClass

from ..ui.plot import Plot

import pyqtgraph as pg  # isort: skip  (after PySide6, so that it binds to it)

if TYPE_CHECKING:
    from likewise.core.assist import Accuracy

MOST_CLASSES = 12  # that get a line: the weakest


class AccuracyPlot(Plot):
    def __init__(self) -> None:
        super().__init__("Estimated accuracy as images were labelled")
        self.curve = pg.PlotDataItem(antialias=True, symbol="o", symbolSize=7, symbolPen=None)

    def show_history(self, history: Sequence[Accuracy], classes: Sequence[LabelClass]) -> None:
        """A thick line for the mean, and a thin one in each class's colour."""
        theme, counts = self.follow_theme(), [each.labelled for each in history]
        self.clear()
        scored = [entry for entry in classes if history and entry.name in history[-1].iou]
        for entry in sorted(scored, key=lambda entry: history[-1].iou[entry.name])[:MOST_CLASSES]:
            colour, values = QColor(*entry.colour, 170), [each.iou.get(entry.name, math.nan) for each in history]
            dots = {"symbol": "o", "symbolSize": 4, "symbolPen": None, "symbolBrush": colour}
            self.addItem(pg.PlotDataItem(counts, values, pen=colour, connect="finite", antialias=True, **dots))
        pen = pg.mkPen(theme.text, width=2)
        self.curve.setData(counts, [each.miou for each in history], pen=pen, symbolBrush=theme.text)
        self.addItem(self.curve)
        last = max([*counts, 4])
        self.setXRange(1, last)
        self.setYRange(0, 100)
        self.getAxis("bottom").setTickSpacing(levels=[(10 ** (len(str(last // 2)) - 1) * (1 + (10 < last < 20)), 0)])
        self.getAxis("left").setTickSpacing(levels=[(25, 0)])
        for side, text in (("left", "IoU, %"), ("bottom", "Images painted")):
            self.getAxis(side).setLabel(text)
