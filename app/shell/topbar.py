"""The bar of the commonest commands."""

from __future__ import annotations

import math

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QSizePolicy, QToolBar, QToolButton, QWidget

from ..canvas.widget import MOST_BRUSH
from ..ui.widgets import action_button, label, set_quietly, slider
from .workbench import Workbench


def top_bar(bench: Workbench) -> QToolBar:
    bar, commands, canvas, session = QToolBar("Commands", movable=False), bench.commands, bench.canvas, bench.session
    bar.setObjectName("top")
    bar.setIconSize(QSize(19, 19))
    bar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
    place, width = label(role="muted"), label(role="muted")
    place.setAlignment(Qt.AlignmentFlag.AlignCenter)
    place.setMinimumWidth(64)
    width.setMinimumWidth(52)
    size = slider(0, 100, 0, lambda value: canvas.set_brush(MOST_BRUSH ** (value / 100)))
    size.setFixedWidth(110)
    size.setToolTip("Brush size  ([ and ], or Shift+wheel)")

    def show_brush() -> None:
        width.setText(f" {canvas.brush} px")
        if not size.isSliderDown():
            set_quietly(size, 100 * math.log(canvas.brush, MOST_BRUSH))

    def show_place() -> None:
        place.setText("–" if (entry := session.entry) is None else f"{entry + 1:,} / {len(session.entries):,}")

    def with_text(name: str) -> QToolButton:
        widget = action_button(commands[name])
        widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.addWidget(widget)
        return widget

    bar.addAction(commands["open"])
    bar.addSeparator()
    bar.addAction(commands["previous"])
    bar.addWidget(place)
    bar.addAction(commands["next"])
    bar.addSeparator()
    bar.addActions([commands["undo"], commands["redo"]])
    bar.addSeparator()
    for widget in (label("Brush  "), size, width):
        bar.addWidget(widget)
    bar.addSeparator()
    bar.addActions([commands["fit"], commands["outline"]])
    for name in ("segments", "probability", "uncertainty"):
        with_text(name)
    gap = QWidget()
    gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    bar.addWidget(gap)
    with_text("label_all")
    if "export" in commands:
        with_text("export")
    bar.addWidget(label(" "))
    accept = with_text("accept")
    accept.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    accept.setProperty("role", "primary")
    accept.style().polish(accept)
    canvas.brush_changed.connect(show_brush)
    session.order_changed.connect(show_place)
    session.image_chosen.connect(show_place)
    show_brush()
    return bar
