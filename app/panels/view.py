"""How the image and its labels are shown."""

from __future__ import annotations

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout

from likewise.core.images.header import Header

from ..ui.widgets import button, label, row, set_quietly, slider
from .base import Panel
from .channels import ChannelsEditor


class ViewPanel(Panel):
    title, icon = "View", "tune-variant"
    about = "How the image and its labels are shown."

    def build(self) -> None:
        session = self.session
        self.style_box, self.channels = QComboBox(), ChannelsEditor(self.bench)
        self.style_box.addItems(["Filled", "Outlined"])
        self.style_box.activated.connect(lambda index: session.set_display(outline=bool(index)))
        self.mark_painted, self.segments = QCheckBox("Tell painted from predicted"), QCheckBox("Show segments")
        self.by_object = QCheckBox("A colour for each object")
        self.by_object.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.by_object.clicked.connect(lambda on: session.set_display(by_object=on))
        session.classes_changed.connect(self.refresh_if_shown)
        self.mark_painted.clicked.connect(lambda on: session.set_display(mark_painted=on))
        self.segments.clicked.connect(lambda on: session.set_display(segments=on))
        self.opacity = slider(0, 100, 0, lambda value: session.set_display(opacity=value / 100))
        self.coarseness = slider(-2, 6, 0, lambda value: session.set_display(coarseness=2 ** (value / 2)))
        self.coarseness.setPageStep(1)
        self.brightness = slider(-100, 100, 0, lambda value: session.set_display(brightness=value / 100))
        self.contrast = slider(-100, 100, 0, lambda value: session.set_display(contrast=value / 100))
        for widget in (self.style_box, self.mark_painted, self.segments):
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.reset = button("Reset", self._reset, "link")
        form = QFormLayout(self)
        form.setContentsMargins(12, 8, 12, 8)
        form.addRow("Labels", self.style_box)
        form.addRow("Opacity", self.opacity)
        form.addRow(self.mark_painted)
        form.addRow(self.by_object)
        form.addRow(self.segments)
        form.addRow("Segment size", self.coarseness)
        self.facts = label(role="muted", wrap=True)
        form.addRow(row(label("Image", "heading"), None, self.reset))
        form.addRow(self.facts)
        form.addRow(self.channels)
        form.addRow("Brightness", self.brightness)
        form.addRow("Contrast", self.contrast)
        session.settings_changed.connect(self.refresh_if_shown)
        session.display_changed.connect(self.refresh_if_shown)
        session.image_changed.connect(self.refresh_if_shown)

    def refresh(self) -> None:
        display = self.session.display
        self.style_box.setCurrentIndex(display.outline)
        self.mark_painted.setChecked(display.mark_painted)
        self.by_object.setChecked(display.by_object)
        self.by_object.setVisible(sum(entry.counted for entry in self.session.status.classes) == 1)
        self.segments.setChecked(display.segments)
        set_quietly(self.opacity, 100 * display.opacity)
        set_quietly(self.coarseness, 2 * math.log2(display.coarseness))
        set_quietly(self.brightness, 100 * display.brightness)
        set_quietly(self.contrast, 100 * display.contrast)
        self.channels.refresh()
        image = self.session.image
        self.facts.setText(_facts(image.file.header) if image and image.file else "")

    def _reset(self) -> None:
        self.session.set_display(brightness=0.0, contrast=0.0)
        self.channels.set_all(())


def _facts(header: Header) -> str:
    facts = [header.scene, f"{header.shape[1]:,} × {header.shape[0]:,}", header.dtype.name]
    if size := header.pixel_size:
        sides = size.width, size.height, header.plane_spacing if "Z" in dict(header.stack) else None
        facts.append(" × ".join(f"{side:.3g}" for side in sides if side) + f" {size.unit}")
    return ", ".join(filter(None, facts))
