"""What the canvas asks of a tool."""

from collections.abc import Collection

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter

from ..state.camera import Place
from .frames import CanvasFrame


class PointerHandler:
    """Places are (row, column) in the image, and may lie outside it. A gesture keeps the frame that it began on."""

    sized = False  # shows the brush, and follows its size
    wants_segments = False  # frames then have `segments`

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None: ...

    def drag(self, place: Place) -> None: ...

    def release(self, place: Place) -> None: ...

    def hover(self, place: Place) -> None: ...

    def double_click(self) -> bool:
        """Returns whether it was used. Otherwise it is a press."""
        return False

    def right_click(self, frame: CanvasFrame, place: Place) -> bool:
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

    def brush_colour(self) -> QColor | None:
        """Of the brush's ring, when it has a class."""
        return None
