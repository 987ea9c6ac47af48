"""How a panel, tool or command plugs into the window.

A plug-in is a callable that takes a `PanelHost`; a `Panel` subclass is one. List it in `app/shell/plugins.py`.
It is imported and called as the window starts, so import pyqtgraph and the engine inside functions.

    bench.session       state and signals: status (classes, groups, settings), infos, order, image, results, result,
                        pointer, display; `edit` and `configure` change the project; `open_image`, `show_result`
    bench.labelling     `submit(work, done)` and `batch(title, work, done)` run `work(context)` on the engine's
                        thread, where `context.taught()` gives the Labeler
    session.reader      a Worker for short reads, such as a Result's lazy values; `session.chores` for long ones
    bench.canvas        `current` (the CanvasFrame on screen), `overlays`, `rect_of`, `point_of`, `update`, `place_held`
    bench.gestures      `paint(frame, shape, value)` and the other undoable steps
    bench.commands      `add(Command(...))` puts an action in a menu and on the sheet of keys
    bench.listing       `add_filter` and `add_sort` for the image list, and `refresh` when their answers change
    bench.add_tool(tool), bench.show_panel(panel), bench.say(text), bench.banners.post(key, text, kind, buttons)

The GUI thread reads `session.status` and `session.infos`, not the project, whose lock a long edit may hold.
"""

from __future__ import annotations

from typing import Literal, Protocol

from PySide6.QtCore import QEvent
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from ..state.listing import Listing
from ..tools.base import Tool, ToolHost


class PanelHost(ToolHost, Protocol):
    listing: Listing
    panels: dict[str, Panel]

    def add_tool(self, tool: Tool) -> None: ...

    def show_panel(self, panel: Panel) -> None: ...


class Panel(QWidget):
    """A page beside the canvas, about 290 pixels wide and scrolled if tall, or a wide drawer under it."""

    title = ""
    icon = ""  # a Material Design icon's name
    place: Literal["side", "bottom"] = "side"
    about = ""  # a sentence on what it shows
    advanced = False  # a drawer on the engine's workings, which an annotator never needs

    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self.bench, self.session = bench, bench.session
        self.built = False

    def build(self) -> None:
        """Make the widgets. This waits until the panel is first shown."""

    def refresh(self) -> None:
        """Bring the widgets up to date. Called whenever the panel is shown, and by `refresh_if_shown`."""

    def refresh_if_shown(self, *_: object) -> None:
        """Connect signals to this, so that a hidden panel costs nothing."""
        if self.built and self.isVisible():
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        if not self.built:
            self.build()
            self.built = True
        self.refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.refresh_if_shown()
