"""Holds panels, and shows one at a time under its title and a row of their icons."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QScrollArea, QStackedWidget, QVBoxLayout, QWidget

from ..widgets import icon_button, label, row
from .base import Panel


class Shelf(QWidget):
    def __init__(self, *, closable: bool) -> None:
        super().__init__()
        self._panels: list[Panel] = []
        self._title, self._pages, self._buttons = label(role="heading"), QStackedWidget(), QButtonGroup(self)
        self._tabs = row(spacing=1)
        head = row(self._title, None)
        head.setContentsMargins(12, 6, 8, 0)
        head.addLayout(self._tabs)
        if closable:
            head.addWidget(icon_button("close", "Close", self.hide))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self._pages, 1)

    @property
    def current(self) -> Panel:
        return self._panels[self._pages.currentIndex()]

    def add(self, panel: Panel) -> None:
        page = QScrollArea(widgetResizable=True)
        page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        page.setWidget(panel)
        tab = icon_button(panel.icon, panel.title, lambda: self.turn_to(panel))
        tab.setCheckable(True)
        self._buttons.addButton(tab, len(self._panels))
        self._tabs.addWidget(tab)
        self._panels.append(panel)
        self._pages.addWidget(page)
        self._select(self._pages.currentIndex())

    def turn_to(self, panel: Panel) -> None:
        self._select(self._panels.index(panel))
        self.show()

    def _select(self, index: int) -> None:
        self._pages.setCurrentIndex(index)
        self._buttons.button(index).setChecked(True)
        self._title.setText(self.current.title)
