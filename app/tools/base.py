"""What the canvas asks of a tool."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter

from ..canvas.frames import Frame
from ..canvas.look import painted_opacity, word
from ..canvas.shapes import Place, Raster

if TYPE_CHECKING:
    from ..shell.workbench import Workbench


class Tool:
    """Places are (row, column) in the image, and may lie outside it. A gesture keeps the frame that it began on."""

    name = ""  # its command is "tool.<name>"
    text = ""
    icon = ""
    key_name = ""
    tip = ""
    group = "paint"  # tools of one group stand together: "paint", "review" or "explain"
    sized = False  # shows the brush, and follows its size
    wants_segments = False  # frames then have `segments`

    def __init__(self, bench: Workbench) -> None:
        self.bench, self.session, self.canvas = bench, bench.session, bench.canvas

    def press(self, frame: Frame, place: Place, modifiers: Qt.KeyboardModifier) -> None: ...

    def drag(self, place: Place) -> None: ...

    def release(self, place: Place) -> None: ...

    def hover(self, place: Place) -> None: ...

    def double_click(self) -> bool:
        """Returns whether it was used. Otherwise it is a press."""
        return False

    def right_click(self, frame: Frame, place: Place) -> bool:
        """Returns whether it was used. Otherwise it holds the place's exemplars."""
        return False

    def keys_wanted(self) -> Collection[int]:
        """The keys that go to `key` just now, whatever shortcuts they have."""
        return ()

    def key(self, key: int) -> None: ...

    def draw(self, painter: QPainter) -> None:
        """Draw over the canvas, in its coordinates."""

    def cancel(self) -> None:
        """Drop the gesture under way: for Esc, another tool or another image."""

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

    def brush_colour(self) -> QColor | None:
        """Of the brush's ring, when it has a class."""
        return None

    def ink_colour(self, value: int) -> np.uint32:
        if value < 0:
            return word((235, 235, 240), 0.55)
        return word(self.session.status.classes[value].colour, max(painted_opacity(self.session.look), 0.4))


def connected(frame: Frame, values: np.ndarray, place: Place, *, diagonal: bool = False) -> Raster:
    """The region around a place in which an array of the frame has one value."""
    import cv2

    row, column = frame.area.index(*place)
    same = (values == values[row, column]).astype(np.uint8)
    cv2.floodFill(same, None, (column, row), 2, flags=8 if diagonal else 4)  # type: ignore[call-overload]
    return Raster(frame.area, same == 2)
