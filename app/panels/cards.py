"""An exemplar as the user sees it: its source, its labels and its weight."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath
from PySide6.QtWidgets import QAbstractButton, QSizePolicy

from likewise.core.arrays import Box
from likewise.core.images import intensity_range, overlay
from likewise.core.images.channels import Composite
from likewise.core.project import Project

from ..canvas.colouring import borders, widened
from ..canvas.decor import draw_mark
from ..state.camera import WHOLE_PIXELS, Area, square_around
from ..state.display import saved_channels
from ..state.session import Session
from ..ui.theme import colours
from ..ui.widgets import to_qimage, tooltip

if TYPE_CHECKING:
    from likewise.core.engine.base import Candidate

SURROUND = 1  # patch widths of the source shown on each side of the patch
PICTURE = 112  # pixels a side
MARK = QColor(255, 214, 10)


@dataclass(frozen=True, eq=False)
class Exemplar:
    image: int | None  # None when it came from a model file
    box: Box
    weight: float
    class_id: int  # the commonest in its patch
    shares: np.ndarray  # of each class among the labelled pixels of its patch
    cells: QImage  # its label descriptor: the commonest class in each cell
    picture: QImage | None = None  # the patch in its surroundings, with its labels outlined
    patch: QRectF | None = None  # within the picture, from 0 to 1


def describe(project: Project, candidate: Candidate) -> Exemplar:
    import cv2

    palette, box, image = [entry.colour for entry in project.classes], candidate.box, candidate.key
    counts = candidate.labels.sum((0, 1))
    commonest, shares = int(counts.argmax()), counts / (counts.sum() or 1)
    labels = np.where(candidate.labels.any(2), candidate.labels.argmax(2), -1)
    cells = to_qimage(overlay(np.full((*labels.shape, 3), 70, np.uint8), labels, palette, 0.99))
    if not isinstance(image, int):
        return Exemplar(None, box, candidate.weight, commonest, shares, cells)
    file = project.open(image)
    square = square_around(box, max(box.shape) * (1 + 2 * SURROUND), file.shape)
    (top, left), side = square[:2], square.shape[0]
    index = Area(square, max(side // PICTURE, 1)).slices
    pixels = file[index]
    large = file.shape[0] * file.shape[1] > WHOLE_PIXELS
    colour = Composite(file, saved_channels(project), intensity_range(pixels) if large else None)
    picture = cv2.resize(colour(pixels), (PICTURE, PICTURE))
    taught = cv2.resize(project.layers.taught(image)[index], (PICTURE, PICTURE), interpolation=cv2.INTER_NEAREST_EXACT)
    picture = overlay(picture, np.where(widened(borders(taught)), taught, -1), palette, 0.99)
    patch = QRectF((box.left - left) / side, (box.top - top) / side, box.shape[1] / side, box.shape[0] / side)
    return Exemplar(image, box, candidate.weight, commonest, shares, cells, to_qimage(picture), patch)


class Card(QAbstractButton):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.exemplar: Exemplar | None = None
        self._session = session
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.MinimumExpanding)
        self.setMaximumHeight(116)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)

    def sizeHint(self) -> QSize:
        return QSize(76, 48 + self.fontMetrics().height())

    def take(self, exemplar: Exemplar | None) -> None:
        self.exemplar = exemplar
        self.setVisible(exemplar is not None)
        if exemplar:
            info = self._session.infos.get(exemplar.image or -1)
            name = self._session.status.classes[exemplar.class_id].name
            source = f"{info.name}\nClick to go there, right-click to mend or drop it" if info else "the model file"
            self.setToolTip(tooltip(f"{name}, weight {exemplar.weight:.1%}\nFrom {source}"))
            self.setAccessibleName(name)
            self.update()

    def paintEvent(self, _: object) -> None:
        exemplar, classes = self.exemplar, self._session.status.classes
        if exemplar is None or exemplar.class_id >= len(classes):
            return
        metrics = self.fontMetrics()
        area = QRectF(0, 0, self.width(), self.height() - metrics.height() - 4)
        line = QRectF(20, area.bottom() + 3, self.width() - 20, metrics.height())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawImage(QRectF(0, line.center().y() - 8, 16, 16), exemplar.cells)
            painter.setPen(QColor(colours().text))
            name = metrics.elidedText(classes[exemplar.class_id].name, Qt.TextElideMode.ElideRight, int(line.width()))
            painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, name)
            self._draw_source(painter, area, exemplar)
            weight = f"{exemplar.weight:.0%}"
            badge = QRectF(3, 3, metrics.horizontalAdvance(weight) + 8, metrics.height())
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(0, 0, 0, 170))
            painter.drawRoundedRect(badge, 4, 4)
            painter.setPen(QColor("white"))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, weight)

    def _draw_source(self, painter: QPainter, area: QRectF, exemplar: Exemplar) -> None:
        side, rounded, near = max(area.width(), area.height()), QPainterPath(), self.underMouse() or self.hasFocus()
        square = QRectF((area.width() - side) / 2, (area.height() - side) / 2, side, side)
        rounded.addRoundedRect(area, 5, 5)
        painter.save()
        painter.setClipPath(rounded)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, exemplar.picture is not None)
        painter.drawImage(square, exemplar.cells if exemplar.picture is None else exemplar.picture)
        if exemplar.patch is not None:
            patch = QRectF(square.topLeft() + exemplar.patch.topLeft() * side, exemplar.patch.size() * side)
            draw_mark(painter, patch, MARK if near else None)
        painter.restore()
