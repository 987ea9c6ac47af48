"""How the image and its labels are shown."""

from __future__ import annotations

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout

from ..ui.widgets import button, label, row, set_quietly, slider
from .base import Panel


class ViewPanel(Panel):
    title, icon = "View", "tune-variant"
    about = "How the image and its labels are shown."

    def build(self) -> None:
        session = self.session
        self.style_box, self.channels = QComboBox(), QComboBox()
        self.style_box.addItems(["Filled", "Outlined"])
        self.style_box.activated.connect(lambda index: session.set_display(outline=bool(index)))
        self.channels.activated.connect(self._choose_channels)
        self.colour_boxes = [QComboBox() for _ in range(3)]
        for box, name in zip(self.colour_boxes, ("red", "green", "blue"), strict=True):
            box.setToolTip(f"The channel shown as {name}")
            box.activated.connect(self._choose_channels)
        self.mark_painted, self.segments = QCheckBox("Tell painted from predicted"), QCheckBox("Show segments")
        self.mark_painted.clicked.connect(lambda on: session.set_display(mark_painted=on))
        self.segments.clicked.connect(lambda on: session.set_display(segments=on))
        self.opacity = slider(0, 100, 0, lambda value: session.set_display(opacity=value / 100))
        self.coarseness = slider(-2, 6, 0, lambda value: session.set_display(coarseness=2 ** (value / 2)))
        self.coarseness.setPageStep(1)
        self.brightness = slider(-100, 100, 0, lambda value: session.set_display(brightness=value / 100))
        self.contrast = slider(-100, 100, 0, lambda value: session.set_display(contrast=value / 100))
        for widget in (self.style_box, self.channels, *self.colour_boxes, self.mark_painted, self.segments):
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.reset = button("Reset", lambda: session.set_display(brightness=0.0, contrast=0.0, channels=None), "link")
        self._colours = row(*self.colour_boxes, spacing=4)
        form = self._form = QFormLayout(self)
        form.setContentsMargins(12, 8, 12, 8)
        form.addRow("Labels", self.style_box)
        form.addRow("Opacity", self.opacity)
        form.addRow(self.mark_painted)
        form.addRow(self.segments)
        form.addRow("Segment size", self.coarseness)
        form.addRow(row(label("Image, on screen only", "muted"), None, self.reset))
        form.addRow("Brightness", self.brightness)
        form.addRow("Contrast", self.contrast)
        form.addRow("Channels", self.channels)
        form.addRow("As R, G, B", self._colours)
        session.display_changed.connect(self.refresh_if_shown)
        session.image_changed.connect(self.refresh_if_shown)

    def refresh(self) -> None:
        display, image = self.session.display, self.session.image
        self.style_box.setCurrentIndex(display.outline)
        self.mark_painted.setChecked(display.mark_painted)
        self.segments.setChecked(display.segments)
        set_quietly(self.opacity, 100 * display.opacity)
        set_quietly(self.coarseness, 2 * math.log2(display.coarseness))
        set_quietly(self.brightness, 100 * display.brightness)
        set_quietly(self.contrast, 100 * display.contrast)
        count = (*image.file.shape, 1)[2] if image and image.file else 1
        chosen = display.channels if display.channels and max(display.channels) < count else (0, 1, 2)
        numbers = [str(number + 1) for number in range(count)]
        self.channels.clear()
        self.channels.addItems(["In colour", *(f"Only {number}" for number in numbers)])
        self.channels.setCurrentIndex(chosen[0] + 1 if len(chosen) == 1 else 0)
        for box, channel in zip(self.colour_boxes, chosen if len(chosen) == 3 else range(3), strict=True):
            box.clear()
            box.addItems(numbers)
            box.setCurrentIndex(channel % count)
        self._form.setRowVisible(self.channels, count > 1)
        self._form.setRowVisible(self._colours, count > 1 and len(chosen) == 3)

    def _choose_channels(self) -> None:
        only = self.channels.currentIndex() - 1
        self.session.set_display(
            channels=(only,) if only >= 0 else tuple(box.currentIndex() for box in self.colour_boxes)
        )
