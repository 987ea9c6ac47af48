"""The tools by name, under a heading for each group."""

from __future__ import annotations

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from ..tools import Tool
from ..ui.widgets import action_button, label

GROUPS = ("paint", "objects", "review", "explain")


class Toolbox(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setObjectName("rail")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._inside = QWidget()
        column = QVBoxLayout(self._inside)
        column.setContentsMargins(4, 2, 4, 2)
        column.setSpacing(0)
        self._groups = {name: QWidget() for name in GROUPS}
        self._columns = {name: QVBoxLayout(group) for name, group in self._groups.items()}
        for name, group in self._groups.items():
            heading = label(name.capitalize(), "heading")
            heading.setContentsMargins(4, 8, 0, 3)
            self._columns[name].setContentsMargins(0, 0, 0, 0)
            self._columns[name].setSpacing(0)
            self._columns[name].addWidget(heading)
            column.addWidget(group)
        column.addStretch()
        self.setWidget(self._inside)

    def show_group(self, name: str, shown: bool) -> None:
        self._groups[name].setVisible(shown)

    def add(self, tool: Tool, action: QAction) -> None:
        action.setIconText(tool.short_text or tool.text)
        button, key = action_button(action), label(tool.key_name, "muted")
        button.setIconSize(QSize(17, 17))
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        corner = QHBoxLayout(button)
        corner.setContentsMargins(0, 0, 5, 0)
        corner.addWidget(key, 0, Qt.AlignmentFlag.AlignRight)
        self._columns[tool.group].addWidget(button)
        self.setFixedWidth(max(self.minimumWidth(), button.sizeHint().width() + key.sizeHint().width() + 10))
