"""The base of the window's plots. Import it only when one is shown, as pyqtgraph takes time to load."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent

from .theme import Theme, colours

import pyqtgraph as pg  # isort: skip  (after PySide6, so that it binds to it)


class Plot(pg.PlotWidget):
    """It can't be panned or zoomed, and leaves the keys with the canvas."""

    def __init__(self, name: str) -> None:
        super().__init__(enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setMinimumSize(160, 60)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName(name)

    def follow_theme(self) -> Theme:
        """Colour the ground and the axes, and return the colours for the rest."""
        theme = colours()
        self.setBackground(theme.window)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(theme.line)
            self.getAxis(side).setTextPen(theme.muted)
        return theme

    def x_at(self, event: QMouseEvent) -> float:
        return self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint())).x()
