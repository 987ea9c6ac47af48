"""The working view: images on the left, the canvas with its tools, classes and panels on the right."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QHBoxLayout, QSplitter, QVBoxLayout, QWidget

from likewise.core.project import Project

from ..canvas.widget import Canvas
from ..jobs.labelling import Labelling
from ..panels.base import Panel
from ..panels.classes import ClassesPanel
from ..panels.images import ImagesPanel
from ..panels.object_bar import ObjectBar
from ..panels.side_views import StackViewer
from ..state.listing import Listing
from ..state.session import Session
from ..tools import TOOLS, Tool
from ..tools.gestures import Gestures
from ..ui.actions import Command, Commands
from ..ui.banners import Banners
from .panel_areas import Drawers, SideTabs
from .plugins import PLUGINS
from .toolbox import Toolbox


class Workbench(QWidget):
    said = Signal(str)

    def __init__(self, commands: Commands, banners: Banners, preferences: QSettings) -> None:
        super().__init__()
        self.commands, self.banners, self.preferences = commands, banners, preferences
        self.session = Session(self)
        self.canvas = Canvas(self.session)
        self.labelling = Labelling(self.session, lambda: self.canvas.camera.area(self.devicePixelRatioF()))
        self.listing = Listing(self.session)
        self.gestures = Gestures(self, self.canvas)
        self.tools: dict[str, Tool] = {}
        self.panels: dict[str, Panel] = {}
        """By title."""
        self.previous_tool = "brush"
        self.canvas.camera_changed.connect(self.labelling.view_moved)
        self.session.failed.connect(banners.report)
        self.labelling.refused.connect(self._show_refusal)
        self.canvas.unreadable.connect(lambda: self._show_refusal(""))
        self._greeted: Project | None = None
        self.session.image_changed.connect(self._greet)
        self._tool_group = QActionGroup(self)
        self.viewer = StackViewer(self)
        self._toolbox, self._side, self.drawers = Toolbox(), SideTabs(), Drawers(self.viewer)
        self.images, self.classes = ImagesPanel(self), ClassesPanel(self)
        self.object_bar = ObjectBar(self)
        self._lay_out()
        self.session.classes_changed.connect(self._make_room_for_classes)
        self.session.classes_changed.connect(self._offer_object_tools)

    def plug_in(self) -> None:
        for tool in TOOLS:
            self.add_tool(tool(self))
        self.choose_tool("brush")
        self._offer_object_tools()
        for name, keys, notches in (("smaller", ("[", "Shift+Down"), -1), ("larger", ("]", "Shift+Up"), 1)):
            resize = partial(self.canvas.grow_brush, notches)
            self.commands.add(Command(name, "Tools", f"{name.capitalize()} brush", resize, keys, section="size"))
        self.viewer.plug_in()
        for plugin in PLUGINS:
            if made := plugin(self):
                self.add_panel(made)

    def add_tool(self, tool: Tool) -> None:
        keys = (tool.key_name,) if tool.key_name else ()
        command = Command(
            f"tool.{tool.name}", "Tools", tool.text, lambda _: self.choose_tool(tool.name), keys, tool.icon, tool.tip,
            checked=False, section=tool.group,
        )  # fmt: skip
        self.tools[tool.name] = tool
        self._tool_group.addAction(self.commands.add(command))
        self._toolbox.add(tool, self._action(tool))

    def choose_tool(self, name: str) -> None:
        old, tool = self.canvas.tool, self.tools[name]
        if isinstance(old, Tool) and old is not tool:
            self.previous_tool = old.name
            self.say(tool.tip.partition("\n")[0])
        if tool.group == "objects" and not self.session.status.has_objects and isinstance(old, Tool):
            self.say("That tool works on objects. Make a class counted first: Classes › Counted.")
            tool = old
        self._action(tool).setChecked(True)
        self.canvas.set_tool(tool)

    def add_panel(self, panel: Panel) -> None:
        self.panels[panel.title] = panel
        self._area(panel).add(panel)
        show = Command(
            f"panel.{panel.title}", "View/Panels", panel.title, lambda: self.show_panel(panel), icon=panel.icon
        )
        self.commands.add(show)

    def show_panel(self, panel: Panel) -> None:
        self._area(panel).turn_to(panel)

    def say(self, text: str) -> None:
        """A passing remark in the status bar."""
        self.said.emit(text)

    def save_layout(self) -> None:
        for name, splitter in self._splitters.items():
            self.preferences.setValue(f"layout/{name}", splitter.saveState())
        self.preferences.setValue("layout/panel", self._side.current.title)
        self.drawers.note_height()
        self.preferences.setValue("layout/drawer", self.drawers.drawer_height)

    def restore_layout(self) -> None:
        for name, splitter in self._splitters.items():
            if state := self.preferences.value(f"layout/{name}"):
                splitter.restoreState(state)
        if (height := str(self.preferences.value("layout/drawer"))).isdigit():
            self.drawers.drawer_height = int(height)
        if (panel := self.panels.get(str(self.preferences.value("layout/panel")))) and panel.place == "side":
            self.show_panel(panel)

    def reset_layout(self) -> None:
        self.drawers.reset()
        for name, sizes in (("across", (200, 864, 300)), ("right", (250, 430))):
            self._splitters[name].setSizes(list(sizes))

    def _greet(self) -> None:
        """Get ready for a project's first image. The brush from another may be a speck on it, or cover it."""
        session, canvas = self.session, self.canvas
        if session.project is not self._greeted and session.image and session.image.file:
            self._greeted = session.project
            if not 3 <= canvas.brush * canvas.camera.zoom <= 100:
                canvas.set_brush(14 / canvas.camera.zoom)

    def _make_room_for_classes(self) -> None:
        splitter = self._splitters["right"]
        wanted = min(self.classes.wanted_height, round(0.55 * splitter.height()))
        if wanted > self.classes.height():
            splitter.setSizes([wanted, splitter.height() - wanted])

    def _offer_object_tools(self) -> None:
        wanted, tool = self.session.status.has_objects, self.canvas.tool
        self._toolbox.show_group("objects", wanted)
        if isinstance(tool, Tool) and tool.group == "objects" and not wanted:
            self.choose_tool("brush")

    def _show_refusal(self, cause: str) -> None:
        if cause and not self.canvas.message:
            self.banners.post("refused", cause, "warning")
        else:
            self.banners.remove("refused")

    def _action(self, tool: Tool) -> QAction:
        return self.commands[f"tool.{tool.name}"]

    def _area(self, panel: Panel) -> SideTabs | Drawers:
        return self._side if panel.place == "side" else self.drawers

    def _lay_out(self) -> None:
        def split(orientation: Qt.Orientation, *parts: tuple[QWidget, int]) -> QSplitter:
            splitter = QSplitter(orientation, handleWidth=1, childrenCollapsible=False)
            for number, (part, stretch) in enumerate(parts):
                splitter.addWidget(part)
                splitter.setStretchFactor(number, stretch)
            return splitter

        self.banner_place = QVBoxLayout()
        """Notices go above the canvas alone, so that the lists and panels stay where they are."""
        self.banner_place.addWidget(self.object_bar)
        self.banner_place.addWidget(self.drawers, 1)
        self.banner_place.addWidget(self.drawers.bar)
        easel = QWidget()
        line = QHBoxLayout(easel)
        line.setContentsMargins(0, 0, 0, 0)
        line.setSpacing(0)
        line.addWidget(self._toolbox)
        line.addLayout(self.banner_place, 1)
        right = split(Qt.Orientation.Vertical, (self.classes, 1), (self._side, 1))
        across = split(Qt.Orientation.Horizontal, (self.images, 0), (easel, 1), (right, 0))
        self._splitters = {"across": across, "right": right}
        self.reset_layout()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(across)
