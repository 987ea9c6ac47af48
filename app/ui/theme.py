"""Colours, the style sheet and icons, in light and dark."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QIconEngine, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

import qtawesome  # isort: skip  (after PySide6, so that it binds to it)


@dataclass(frozen=True)
class Theme:
    window: str
    field: str
    canvas: str
    line: str
    hover: str
    text: str
    muted: str
    accent: str
    on_accent: str
    selected: str
    good: str
    warning: str
    warning_ground: str
    danger: str
    danger_ground: str


LIGHT = Theme(
    window="#f7f7f8", field="#ffffff", canvas="#e3e4e8", line="#d8d9de", hover="#eaebee", text="#1e2026",
    muted="#656a76", accent="#2f62d9", on_accent="#ffffff", selected="#dde6fb", good="#17805a",
    warning="#8a5a00", warning_ground="#fdf1d3", danger="#b3261e", danger_ground="#fce4e2",
)  # fmt: skip
DARK = Theme(
    window="#23252b", field="#1a1c21", canvas="#131418", line="#383b44", hover="#2f323a", text="#e6e7eb",
    muted="#9a9fac", accent="#7aa2ff", on_accent="#10182b", selected="#2d3a59", good="#55c79a",
    warning="#f0c36a", warning_ground="#40351b", danger="#ff9c94", danger_ground="#4a2523",
)  # fmt: skip

APPEARANCES = ("system", "light", "dark")


def colours() -> Theme:
    """The colours now in use. Read them when painting, so that a change of theme shows."""
    return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT


def apply_theme(appearance: str) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    chosen = DARK if appearance == "dark" or (appearance == "system" and system_is_dark) else LIGHT
    resources = files("likewise.resources")
    pictures = {name: str(resources / f"{name}.svg").replace("\\", "/") for name in ("down", "up", "tick")}
    sheet = (resources / "style.qss").read_text(encoding="utf-8") % (asdict(chosen) | pictures)
    if sheet == application.styleSheet():
        return
    if not application.styleSheet():
        application.setStyle("Fusion")
    application.setPalette(_palette(chosen))
    application.setStyleSheet(sheet)


def _palette(chosen: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(chosen.window))
    for colour, roles in (
        (chosen.window, (role.Window, role.Button, role.AlternateBase)),
        (chosen.field, (role.Base, role.ToolTipBase)),
        (chosen.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (chosen.muted, (role.PlaceholderText,)),
        (chosen.selected, (role.Highlight,)),
        (chosen.accent, (role.Link, role.Accent)),
        (chosen.line, (role.Mid, role.Dark)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(chosen.muted))
    return palette


class _ThemedIcon(QIconEngine):
    """Draws a glyph at any density, in the theme's colours of the moment."""

    def __init__(self, name: str, colour: str) -> None:
        super().__init__()
        self._name, self._colour = name, colour

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        chosen = colours()
        colour = QColor(chosen.accent if state == QIcon.State.On else getattr(chosen, self._colour))
        if mode == QIcon.Mode.Disabled:
            colour = QColor(chosen.muted)
            colour.setAlpha(110)
        painter.save()
        painter.setPen(colour)
        painter.setFont(qtawesome.font("mdi6", min(rect.width(), rect.height())))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, qtawesome.charmap(f"mdi6.{self._name}"))
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        if size.isEmpty():
            return QPixmap()
        picture = QPixmap(size)
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            self.paint(painter, picture.rect(), mode, state)
        return picture

    def clone(self) -> QIconEngine:
        return _ThemedIcon(self._name, self._colour)


@cache
def icon(name: str, colour: str = "text") -> QIcon:
    """A Material Design icon by name, such as "brush". `colour` is a field of `Theme`."""
    return QIcon(_ThemedIcon(name, colour))
