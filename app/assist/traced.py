"""A mask as an outline that the canvas can draw at any zoom."""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF, QTransform

from ...core.arrays import Box
from ..canvas.decor import draw_outline
from ..canvas.widget import Canvas

MOST_RINGS = 300


class Traced:
    """`mask` covers `box`, a value to each `step` pixels. Any thread may make one."""

    def __init__(self, box: Box, mask: np.ndarray, step: int = 1) -> None:
        import cv2

        self.path = QPainterPath()  # in the image's pixels
        rings = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        for ring in sorted(rings, key=len)[-MOST_RINGS:]:
            corners = (cv2.approxPolyDP(ring, 0.8, True)[:, 0] + 0.5) * step + (box.left, box.top)
            self.path.addPolygon(QPolygonF([QPointF(x, y) for x, y in corners.tolist()]))
            self.path.closeSubpath()

    def draw(self, painter: QPainter, canvas: Canvas, fill: QColor | None = None, line: QColor | None = None) -> None:
        origin, zoom = canvas.point_of((0, 0)), canvas.camera.zoom
        path = QTransform(zoom, 0, 0, zoom, origin.x(), origin.y()).map(self.path)
        if fill:
            painter.fillPath(path, fill)
        draw_outline(painter, path, line, 2 if line else 1.3)
