"""A mask as an outline that the canvas can draw at any zoom."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF, QTransform

from ..canvas.decor import draw_outline
from ..canvas.widget import Canvas

if TYPE_CHECKING:
    from likewise.core.assist import Selection

MOST_RINGS = 300


class Contour:
    """Any thread may make one."""

    def __init__(self, selection: Selection) -> None:
        import cv2

        box, step = selection.box, selection.step
        self.path = QPainterPath()  # in the image's pixels
        rings = cv2.findContours(selection.chosen.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        for ring in sorted(rings, key=len)[-MOST_RINGS:]:
            corners = (cv2.approxPolyDP(ring, 0.8, True)[:, 0] + 0.5) * step + (box.left, box.top)
            self.path.addPolygon(QPolygonF([QPointF(x, y) for x, y in corners.tolist()]))
            self.path.closeSubpath()

    def draw(self, painter: QPainter, canvas: Canvas, fill: QColor, *, around: bool = False) -> None:
        """Outline it, and fill it or all that is `around` it."""
        origin, zoom = canvas.point_of((0, 0)), canvas.camera.zoom
        path = QTransform(zoom, 0, 0, zoom, origin.x(), origin.y()).map(self.path)
        filled = QPainterPath(path)
        if around:
            filled.addRect(canvas.rect())
        painter.fillPath(filled, fill)
        draw_outline(painter, path)
