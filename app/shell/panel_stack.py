"""Holds panels, and shows one at a time under its title."""

from __future__ import annotations

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QStackedWidget, QToolButton, QVBoxLayout, QWidget

from ..panels.base import Panel
from ..ui.widgets import icon_button, label, row


class PanelStack(QWidget):
    """Each panel has a button in `tabs`. A drawer can be shut, so its owner places those where they stay in sight."""

    def __init__(self, *, drawer: bool) -> None:
        super().__init__()
        self.buttons: dict[Panel, QToolButton] = {}
        self.tabs = QVBoxLayout() if drawer else QHBoxLayout()
        self.tabs.setSpacing(1)
        self._drawer = drawer
        self._title, self._pages = label(role="heading"), QStackedWidget()
        head = row(self._title, None)
        head.setContentsMargins(12, 6, 8, 0)
        if drawer:
            self.tabs.setContentsMargins(4, 0, 4, 6)
            head.addWidget(icon_button("close", "Close", self.shut))
        else:
            head.addLayout(self.tabs)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self._pages, 1)
        if drawer:
            self.hide()

    @property
    def current(self) -> Panel:
        return list(self.buttons)[self._pages.currentIndex()]

    def add(self, panel: Panel) -> None:
        page = QScrollArea(widgetResizable=True)
        page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        page.setWidget(panel)
        tab = self.buttons[panel] = icon_button(panel.icon, panel.title, lambda: self._toggle(panel))
        tab.setCheckable(True)
        if self._drawer:
            tab.setIconSize(QSize(19, 19))
        self.tabs.addWidget(tab)
        self._pages.addWidget(page)
        self._show_current()

    def turn_to(self, panel: Panel) -> None:
        self._pages.setCurrentIndex(list(self.buttons).index(panel))
        self.show()
        self._show_current()

    def shut(self) -> None:
        self.hide()
        self._show_current()

    def _toggle(self, panel: Panel) -> None:
        if self._drawer and self.isVisible() and panel is self.current:
            self.shut()
        else:
            self.turn_to(panel)

    def _show_current(self) -> None:
        self._title.setText(self.current.title)
        for panel, tab in self.buttons.items():
            tab.setChecked(panel is self.current and not (self._drawer and self.isHidden()))
