"""What the canvas draws besides the image: the brush, marks, the colour bar and messages."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from ..state.display import Heat
from ..ui.theme import colours
from .colouring import heat_table
from .frames import argb_image


def draw_outline(painter: QPainter, path: QPainterPath, colour: QColor | None = None, width: float = 1.3) -> None:
    """A light line on a dark one, which shows on any picture."""
    for pen in (QPen(QColor(0, 0, 0, 170), width + 1.8), QPen(colour or QColor("white"), width)):
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        painter.strokePath(path, pen)


def draw_mark(painter: QPainter, rect: QRectF, colour: QColor | None = None) -> None:
    path = QPainterPath()
    path.addRoundedRect(rect, 2, 2)
    draw_outline(painter, path, colour, 2 if colour else 1.3)


def draw_spotlight(painter: QPainter, canvas: QRect, rect: QRectF) -> None:
    """Dim all but the surroundings of a mark, so that the eye finds it on a busy picture."""
    shade, reach = QPainterPath(), 2.5 * max(rect.width(), rect.height(), 24)
    shade.addRect(canvas)
    shade.addEllipse(rect.center(), reach, reach)
    painter.fillPath(shade, QColor(0, 0, 0, 90))


def draw_brush(painter: QPainter, centre: QPointF, radius: float, colour: QColor | None) -> None:
    path = QPainterPath()
    path.addEllipse(centre, radius, radius)
    draw_outline(painter, path, colour, 2 if colour else 1.3)


def draw_message(painter: QPainter, rect: QRect, text: str) -> None:
    painter.setPen(QColor(colours().muted))
    painter.drawText(rect.adjusted(40, 0, -40, 0), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text)


def draw_colour_bar(painter: QPainter, canvas: QRect, kind: Heat, title: str) -> None:
    card = QRectF(canvas.right() - 232, canvas.bottom() - 62, 220, 50)
    painter.setPen(QColor(colours().line))
    painter.setBrush(QColor(colours().window))
    painter.drawRoundedRect(card, 8, 8)
    inside = card.adjusted(10, 5, -10, -5)
    bar = QRectF(inside.left() + 14, inside.bottom() - 14, inside.width() - 28, 10)
    painter.fillRect(bar, QColor("black"))
    painter.drawImage(bar, argb_image(heat_table(kind)[None]))
    align = Qt.AlignmentFlag
    painter.setPen(QColor(colours().text))
    title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, round(inside.width()))
    painter.drawText(inside, align.AlignHCenter | align.AlignTop, title)
    painter.setPen(QColor(colours().muted))
    painter.drawText(inside, align.AlignLeft | align.AlignBottom, "0")
    painter.drawText(inside, align.AlignRight | align.AlignBottom, "1")


def draw_pill(painter: QPainter, canvas: QRect, text: str, side: Qt.AlignmentFlag, colour: str) -> None:
    flags = side | Qt.TextFlag.TextWordWrap
    words = painter.boundingRect(canvas.adjusted(32, 0, -32, 0), flags, text)
    words.moveTop(22)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(words.adjusted(-14, -6, 14, 6), 14, 14)
    painter.setPen(QColor(colours().on_accent))
    painter.drawText(words, flags, text)
