"""Where panels go: under named tabs beside the canvas, or in drawers below it that can be floated."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QDockWidget,
    QHBoxLayout,
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QTabWidget,
    QToolButton,
    QWidget,
)

from ..panels.base import Panel
from ..ui.theme import colours, icon
from ..ui.widgets import icon_button, label, row, tooltip

DRAWER_HEIGHT = 260


def _scrolled(panel: Panel) -> QScrollArea:
    page = QScrollArea(widgetResizable=True)
    page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    page.setWidget(panel)
    return page


class SideTabs(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("side")
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._panels: list[Panel] = []

    @property
    def current(self) -> Panel:
        return self._panels[self.currentIndex()]

    def add(self, panel: Panel) -> None:
        self._panels.append(panel)
        self.setTabToolTip(self.addTab(_scrolled(panel), panel.title), tooltip(panel.about or panel.title))

    def turn_to(self, panel: Panel) -> None:
        self.setCurrentIndex(self._panels.index(panel))


class _Dock(QDockWidget):
    def toggle_floating(self) -> None:
        """A floated drawer moves off its place, so that it is seen to have come loose."""
        self.setFloating(not self.isFloating())
        if self.isFloating():
            self.move(self.pos() + QPoint(48, -48))

    def paintEvent(self, event: QPaintEvent) -> None:
        """With a title bar of its own, it gets no frame from the system."""
        if self.isFloating():
            with QPainter(self) as painter:
                painter.setPen(QColor(colours().muted))
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))


class Drawers(QMainWindow):
    """The canvas, with one drawer at a time docked under it. Any number may float."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setDockOptions(QMainWindow.DockOption(0))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setCentralWidget(canvas)
        self.docks: dict[Panel, _Dock] = {}
        self.buttons: dict[Panel, QToolButton] = {}
        self.drawer_height = DRAWER_HEIGHT
        self.bar = QWidget()
        """A button for each drawer. Those that show the engine's workings stand apart, on the right."""
        self.bar.setObjectName("drawers")
        self._common, self._advanced = row(spacing=2), row(spacing=2)
        line = QHBoxLayout(self.bar)
        line.setContentsMargins(6, 2, 6, 2)
        line.addLayout(self._common)
        line.addStretch()
        line.addLayout(self._advanced)

    def add(self, panel: Panel) -> None:
        dock = self.docks[panel] = _Dock(panel.title, self)
        dock.setAllowedAreas(Qt.DockWidgetArea.BottomDockWidgetArea)
        dock.setWidget(_scrolled(panel))
        dock.setTitleBarWidget(self._title_bar(panel))
        self.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, dock)
        dock.hide()
        dock.topLevelChanged.connect(lambda floating: floating or self.turn_to(panel))
        tab = self.buttons[panel] = QToolButton()
        tab.setText(panel.title)
        tab.setToolTip(tooltip(panel.about or panel.title))
        tab.setCheckable(True)
        tab.clicked.connect(lambda on: self.turn_to(panel) if on else self.shut(panel))
        dock.toggleViewAction().toggled.connect(tab.setChecked)
        if panel.advanced:
            tab.setProperty("role", "muted")
        else:
            tab.setIcon(icon(panel.icon))
            tab.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        (self._advanced if panel.advanced else self._common).addWidget(tab)

    def turn_to(self, panel: Panel) -> None:
        dock = self.docks[panel]
        if not dock.isFloating():
            self.note_height()
            for other in self.docks.values():
                if other is not dock and not other.isFloating():
                    other.hide()
        dock.show()
        # Qt drops a size that is asked for before the dock has been laid out.
        QTimer.singleShot(0, dock, partial(self.resizeDocks, [dock], [self.drawer_height], Qt.Orientation.Vertical))

    def shut(self, panel: Panel) -> None:
        self.note_height()
        self.docks[panel].hide()

    def note_height(self) -> None:
        """Keep the docked drawer's height for the next."""
        for dock in self.docks.values():
            if dock.isVisible() and not dock.isFloating() and dock.height() < self.height():
                self.drawer_height = dock.height()

    def reset(self) -> None:
        for dock in self.docks.values():
            dock.setFloating(False)
            dock.hide()
        self.drawer_height = DRAWER_HEIGHT

    def _title_bar(self, panel: Panel) -> QWidget:
        dock, bar, about = self.docks[panel], QWidget(), label(panel.about, "muted")
        about.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        about.setToolTip(tooltip(panel.about))
        line = row(
            label(panel.title, "heading"),
            about,
            icon_button("dock-window", "Float or dock", dock.toggle_floating),
            icon_button("close", "Close", lambda: self.shut(panel)),
        )
        line.setStretch(1, 1)
        line.setContentsMargins(12, 2, 8, 0)
        bar.setLayout(line)
        return bar
