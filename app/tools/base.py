"""The base class of tools, and what they need of the window."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..canvas.colouring import argb, painted_opacity
from ..canvas.frames import CanvasFrame
from ..canvas.pointer import PointerHandler
from ..canvas.shapes import Raster
from ..canvas.widget import Canvas
from ..dialogs.host import Host
from ..state.camera import Place
from .gestures import Gestures


class ToolHost(Host, Protocol):
    canvas: Canvas
    gestures: Gestures
    previous_tool: str

    def choose_tool(self, name: str) -> None: ...


class Tool(PointerHandler):
    """A pointer handler with a button in the tool bar."""

    name = ""  # its command is "tool.<name>"
    text = ""
    short_text = ""  # for the tool bar, if `text` is long
    icon = ""
    key_name = ""
    tip = ""
    group = "paint"  # tools of one group stand together: "paint", "objects", "review" or "explain"

    def __init__(self, bench: ToolHost) -> None:
        self.bench, self.session, self.canvas = bench, bench.session, bench.canvas

    def class_to_paint(self) -> int | None:
        """The chosen class. If it can't be painted with, this says why and gives None."""
        classes, index = self.session.status.classes, self.session.current_class
        if not classes:
            self.bench.say("Add a class first, and then paint with it.")
            self.bench.commands["classes.add"].trigger()
        elif classes[index].hidden:
            self.bench.say(f"{classes[index].name} is hidden. Show it to paint with it.")
        else:
            return index
        return None

    def ink_colour(self, value: int) -> np.uint32:
        if value < 0:
            return argb((235, 235, 240), 0.55)
        return argb(self.session.status.classes[value].colour, max(painted_opacity(self.session.display), 0.4))


def connected(frame: CanvasFrame, values: np.ndarray, place: Place, *, diagonal: bool = False) -> Raster:
    """The region around a place in which an array of the frame has one value."""
    import cv2

    row, column = frame.area.index(*place)
    same = (values == values[row, column]).astype(np.uint8)
    cv2.floodFill(same, None, (column, row), 2, flags=8 if diagonal else 4)  # type: ignore[call-overload]
    return Raster(frame.area, same == 2)
