"""Notices above the canvas, which stay until they are dealt with, and the log of errors."""

from __future__ import annotations

import traceback
from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QDialog, QFrame, QLabel, QPlainTextEdit, QSizePolicy, QVBoxLayout, QWidget

from likewise.core.errors import LikewiseError

from .theme import icon
from .widgets import button, icon_button, label, row

Kind = Literal["hint", "warning", "danger"]
_LOOKS = {
    "hint": ("information-outline", "accent"),
    "warning": ("alert-outline", "warning"),
    "danger": ("alert-circle-outline", "danger"),
}


class Banners(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[str, str] = {}
        """What is on show, by key."""
        self._frames: dict[str, QFrame] = {}
        self._log: deque[str] = deque(maxlen=100)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(1)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def post(
        self,
        key: str,
        text: str,
        kind: Kind = "hint",
        buttons: Mapping[str, Callable[[], object]] | None = None,
        *,
        closable: bool = True,
    ) -> None:
        """Show a notice, in place of the one with the same key."""
        if self.texts.get(key) == text:
            return
        self.remove(key)
        frame, sign, words = QFrame(), QLabel(), label(text, wrap=True)
        frame.setProperty("role", kind)
        sign.setPixmap(icon(*_LOOKS[kind]).pixmap(18, 18))
        words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        words.setMinimumWidth(120)
        line = row(sign, words, *(button(name, run) for name, run in (buttons or {}).items()), spacing=8)
        line.setStretch(1, 1)
        line.setContentsMargins(12, 6, 8, 6)
        if closable:
            line.addWidget(icon_button("close", "Dismiss", lambda: self.remove(key)))
        frame.setLayout(line)
        self._column.addWidget(frame)
        self._frames[key], self.texts[key] = frame, text

    def remove(self, key: str | None = None) -> None:
        """Take away one notice, or all."""
        for each in list(self._frames) if key is None else [key]:
            if frame := self._frames.pop(each, None):
                del self.texts[each]
                frame.hide()
                frame.deleteLater()

    def report(self, error: BaseException) -> None:
        self._log.append(f"{datetime.now():%Y-%m-%d %H:%M:%S}\n{''.join(traceback.format_exception(error))}")
        if isinstance(error, LikewiseError):
            text = str(error)
        elif isinstance(error, MemoryError):
            text = "There was not enough memory for that."
        else:
            cause = str(error).partition("\n")[0][:300] or type(error).__name__
            text = f"Something went wrong: {cause}"
        self.post("error", text, "danger", {"Show log": self.show_log})

    @property
    def log(self) -> str:
        return "\n".join(self._log)

    def show_log(self) -> None:
        text = self.log or "No errors so far."
        dialog, view = QDialog(self), QPlainTextEdit()
        dialog.setWindowTitle("Log")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        view.setPlainText(text)
        view.setReadOnly(True)
        view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        column = QVBoxLayout(dialog)
        column.addWidget(view)
        copy = button("Copy", lambda: QGuiApplication.clipboard().setText(text), "primary")
        column.addLayout(row(None, button("Close", dialog.close), copy))
        dialog.resize(760, 440)
        dialog.show()
