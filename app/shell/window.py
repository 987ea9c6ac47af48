"""The main window: it puts the parts together, remembers the layout, and closes cleanly."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from PySide6.QtCore import QEvent, QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLineEdit,
    QMainWindow,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)  # fmt: skip

from ..dialogs.opening import Opener
from ..ui.actions import Commands
from ..ui.banners import Banners
from ..ui.keys import hides_digit
from ..ui.theme import apply_theme
from . import menus
from .hint import draw_hint
from .statusbar import StatusBar
from .topbar import top_bar
from .welcome import Welcome, logo
from .workbench import Workbench

FIRST_SIZE = QSize(1440, 900)
REMEMBERED = {"outline": bool, "opacity": float, "mark_painted": bool, "by_object": bool, "coarseness": float}


class MainWindow(QMainWindow):
    def __init__(self, preferences: QSettings | None = None) -> None:
        super().__init__()
        self.preferences = preferences or QSettings("likewise", "likewise")
        self._apply_theme()
        self.banners = Banners()
        bench = self.bench = Workbench(Commands(self), self.banners, self.preferences)
        session = self.session = bench.session
        self.opener = Opener(bench)
        self.welcome = Welcome(self.opener.choose_folder, self.opener.open_demo, self.opener.open)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(bench)
        centre = QWidget()
        column = self._banner_place = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self._pages, 1)
        self.setCentralWidget(centre)
        menus.add_commands(bench, self.opener)
        scales = menus.scale_menu(bench)
        bench.plug_in()
        self._bar = top_bar(bench)
        self.addToolBar(self._bar)
        self.status = StatusBar(bench, scales)
        self.setStatusBar(self.status)
        self.setWindowIcon(logo())
        self.setAcceptDrops(True)

        bench.canvas.overlays.append(lambda painter: draw_hint(painter, bench.canvas.rect(), session))
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.opener.recent_changed.connect(self._show_recent)
        bench.labelling.engine_changed.connect(self._show_fallback)
        session.project_changed.connect(self._show_project)
        for signal in (session.image_chosen, session.status_changed, session.infos_changed):
            signal.connect(self._show_title)
        self._restore()
        self._show_recent()
        self._show_project()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            # Widgets leave these keys to shortcuts: Enter in a field would accept the image, and Down change the class.
            focused, keys = QApplication.focusWidget(), Qt.Key
            entering = isinstance(focused, QLineEdit | QAbstractSpinBox | QAbstractButton)
            stepping = isinstance(focused, QComboBox | QAbstractSlider | QAbstractSpinBox | QAbstractItemView)
            if (
                hides_digit(event)
                or self._deletes_objects(event)
                or (entering and event.key() in (keys.Key_Return, keys.Key_Enter))
                or (stepping and event.key() in (keys.Key_Up, keys.Key_Down, keys.Key_PageUp, keys.Key_PageDown))
            ):
                event.accept()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._deletes_objects(event):
            self.bench.gestures.objects.delete(self.session.selection)
        elif not self.bench.canvas.hold_key(event, True):
            self.bench.commands.trigger_by_place(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self.bench.canvas.hold_key(event, False)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        self.opener.open_paths([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.finish_edits()
        if not self.opener.may_leave():
            event.ignore()
            return
        self.preferences.setValue("geometry", self.saveGeometry())
        self.preferences.setValue("brush", self.bench.canvas.brush)
        for name in REMEMBERED:
            self.preferences.setValue(f"look/{name}", getattr(self.session.display, name))
        if self.session.project:
            self.bench.save_layout()
        self.hide()
        self.session.close()

    def _deletes_objects(self, event: QKeyEvent) -> bool:
        """Where there are objects, Delete rejects the image only in review, so that one press too many does no harm."""
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return False
        if self.session.selection:
            return event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
        reviewing = self.bench.commands["review"].isChecked()
        return event.key() == Qt.Key.Key_Delete and self.session.status.has_objects and not reviewing

    def _restore(self) -> None:
        preferences, display = self.preferences, asdict(self.session.display)
        self.resize(FIRST_SIZE.boundedTo(self.screen().availableSize() * 0.9))
        if geometry := preferences.value("geometry"):
            self.restoreGeometry(geometry)
        elif self.size() != FIRST_SIZE:
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self.bench.restore_layout()
        with suppress(TypeError, ValueError):
            self.session.set_display(
                **{name: preferences.value(f"look/{name}", display[name], kind) for name, kind in REMEMBERED.items()}
            )
            self.bench.canvas.set_brush(float(str(preferences.value("brush", self.bench.canvas.brush))))
        if weights := preferences.value("weights"):
            self.bench.labelling.use_weights(Path(str(weights)))

    def _apply_theme(self) -> None:
        apply_theme(str(self.preferences.value("appearance", "system")))

    def _show_recent(self) -> None:
        self.welcome.show_recent(self.opener.recent)

    def _show_project(self) -> None:
        have = self.session.project is not None
        self._pages.setCurrentWidget(self.bench if have else self.welcome)
        (self.bench.banner_place if have else self._banner_place).insertWidget(0, self.banners)
        self._bar.setVisible(have)
        self.bench.commands.set_have_project(have)
        self.bench.canvas.setFocus()
        self._show_title()

    def _show_title(self) -> None:
        project, info = self.session.project, self.session.infos.get(self.session.image_id or -1)
        parts = [info and info.name, project and project.folder.name, "Likewise"]
        self.setWindowTitle("Not saved: " * bool(self.session.status.unsaved) + " – ".join(filter(None, parts)))

    def _show_fallback(self) -> None:
        labelling = self.bench.labelling
        if labelling.fallback is None:
            self.banners.remove("fallback")
            return

        def download() -> None:
            self.preferences.remove("weights")
            labelling.use_weights(None)

        buttons = {"Try the download": download, "Choose weights…": lambda: menus.choose_weights(self.bench)}
        text = f"Working with the classic engine for now, which is less accurate. {labelling.fallback}"
        self.banners.post("fallback", text, "warning", buttons)
