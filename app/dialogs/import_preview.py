"""The part of the import dialog that shows what was found: the first image with its labels, and the facts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QImage, QPixmap, QTextBlockFormat, QTextCharFormat
from PySide6.QtWidgets import QHBoxLayout, QTextEdit, QVBoxLayout, QWidget

from likewise.core.classes import LabelClass
from likewise.core.images import overlay, to_rgb8

from ..ui.theme import colours
from ..ui.widgets import label, to_qimage

if TYPE_CHECKING:
    from likewise.core.formats import Entry

PICTURE = QSize(240, 180)
MOST_CLASSES = 60  # that are listed


def preview(entry: Entry, classes: Sequence[LabelClass]) -> QImage:
    """The image tinted with its labels. Any thread may call this."""
    labels = entry.read()
    step = max(1, max(labels.shape) // (2 * PICTURE.width()))
    tints = [each.colour for each in classes]
    return to_qimage(overlay(to_rgb8(entry.image[::step, ::step]), np.asarray(labels[::step, ::step]), tints))


class ImportPreview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.text = QTextEdit(readOnly=True, placeholderText="What is found is shown here before anything changes.")
        self.text.document().setDocumentMargin(8)
        self.picture, self._caption = label(), label(role="muted")
        side = QVBoxLayout()
        for widget in (self.picture, self._caption):
            side.addWidget(widget)
        side.addStretch()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 6, 0, 0)
        layout.setSpacing(12)
        layout.addLayout(side)
        layout.addWidget(self.text, 1)
        self.setFixedHeight(PICTURE.height() + 40)
        self.tell([])

    def tell(self, lines: Sequence[str], new_classes: Sequence[LabelClass] = (), problem: str = "") -> None:
        """Replaces all that is shown. The first line is the heading."""
        self.text.clear()
        self.picture.hide()
        self._caption.hide()
        cursor, spaced = self.text.textCursor(), QTextBlockFormat()
        spaced.setBottomMargin(6)

        def write(text: str, colour: QColor | str = "", *, bold: bool = False, paragraph: bool = True) -> None:
            if paragraph and not cursor.atStart():
                cursor.insertBlock()
            style = QTextCharFormat()
            style.setFontWeight(600 if bold else 400)
            style.setForeground(QColor(colour or colours().text))
            cursor.setBlockFormat(spaced)
            cursor.insertText(text, style)

        for line in lines[:1]:
            write(line, bold=True)
        if problem:
            write(problem, colours().danger)
        for line in lines[1:]:
            write(line)
        if new_classes:
            write("New classes: ")
        for entry in new_classes[:MOST_CLASSES]:
            write(" ■\N{NO-BREAK SPACE}", QColor(*entry.colour), paragraph=False)
            write(f"{entry.name} ", paragraph=False)
        if len(new_classes) > MOST_CLASSES:
            write(f" and {len(new_classes) - MOST_CLASSES:,} more", paragraph=False)
        self.text.moveCursor(cursor.MoveOperation.Start)

    def illustrate(self, picture: QImage, name: str) -> None:
        ratio = self.devicePixelRatioF()
        smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        pixmap = QPixmap.fromImage(picture.scaled(PICTURE * ratio, *smooth))
        pixmap.setDevicePixelRatio(ratio)
        self.picture.setPixmap(pixmap)
        width = max(round(pixmap.width() / ratio), PICTURE.width() // 2)
        self._caption.setText(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, width))
        self.picture.show()
        self._caption.show()
