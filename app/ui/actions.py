"""Commands as data: one table gives the menus, the shortcuts, the tooltips and the sheet of keys."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QKeyCombination, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QFormLayout, QHBoxLayout, QMainWindow, QMenu

from .keys import shortcut_key
from .theme import icon
from .widgets import label, row, tooltip

MENUS = ("File", "Edit", "Tools", "Classes", "Objects", "Images", "View", "Engine", "Help")

GESTURES = (
    ("Choose a class", "1 – 9"),
    ("Brush size", "Shift + wheel"),
    ("Zoom at the pointer", "Wheel, pinch"),
    ("Pan", "Space, middle button"),
    ("Pan with a trackpad", "Two fingers"),
    ("Hide the labels", "Hold H"),
    ("Hold a place's exemplars", "Right click"),
    ("Close a polygon", "Enter, double click"),
    ("Take back a corner", "Backspace"),
    ("Delete selected objects", "Del, Backspace"),
    ("Drop a gesture", "Esc"),
)


@dataclass(frozen=True)
class Command:
    name: str  # finds its QAction: `bench.commands[name]`
    menu: str  # one of MENUS, or "File/Export" for a submenu
    text: str
    run: Callable[..., object]  # given the new state when `checked` is not None, else nothing
    keys: tuple[str, ...] = ()
    icon: str = ""
    tip: str = ""
    checked: bool | None = None
    section: str = ""  # commands of one section stand together in their menu
    needs_project: bool = True


class Commands:
    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self._menus = {name: window.menuBar().addMenu(f"&{name}") for name in MENUS}
        self._menus["Engine"].setTitle("E&ngine")
        self._actions: dict[str, QAction] = {}
        self._commands: list[Command] = []
        self._have_project = False

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def __contains__(self, name: str) -> bool:
        return name in self._actions

    def add(self, command: Command) -> QAction:
        action = QAction(command.text, self._window)
        action.setShortcuts([QKeySequence(key) for key in command.keys])
        action.setData(command.section)
        if command.icon:
            action.setIcon(icon(command.icon))
            action.setIconVisibleInMenu(command.checked is None)
        title = f"{command.text}  ({_keys(command)})" if command.keys else command.text
        action.setToolTip(tooltip(f"{title}\n{command.tip}".strip()))
        if command.checked is None:
            action.triggered.connect(lambda: command.run())
        else:
            action.setCheckable(True)
            action.setChecked(command.checked)
            action.triggered.connect(lambda: command.run(action.isChecked()))
        action.setEnabled(self._have_project or not command.needs_project)
        _insert(self.menu(command.menu, command.section or "more"), action)
        self._actions[command.name] = action
        self._commands.append(command)
        return action

    def menu(self, path: str, section: str = "") -> QMenu:
        if path not in self._menus:
            parent, _, title = path.rpartition("/")
            self._menus[path] = QMenu(title, self._window)
            self._menus[path].menuAction().setData(section)
            _insert(self.menu(parent), self._menus[path].menuAction())
        return self._menus[path]

    def set_have_project(self, have: bool) -> None:
        self._have_project = have
        for command in self._commands:
            if command.needs_project:
                self[command.name].setEnabled(have)

    def trigger_by_place(self, event: QKeyEvent) -> None:
        """Run the command for a key that matched no shortcut as typed, but does by its place on the keyboard."""
        if (key := shortcut_key(event)) != event.key():
            wanted = QKeySequence(QKeyCombination(event.modifiers(), Qt.Key(key)))
            for action in self._actions.values():
                if wanted in action.shortcuts() and action.isEnabled() and action.isVisible():
                    action.trigger()

    def show_sheet(self) -> None:
        """Every key and gesture, in three columns."""
        sections = {"Pointer and keys": list(GESTURES)}
        for menu in MENUS:
            keyed = [each for each in self._commands if each.keys and each.menu == menu]
            sections[menu] = [(each.text.rstrip("…"), _keys(each)) for each in keyed]
        dialog = QDialog(self._window)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Keys")
        columns = QHBoxLayout(dialog)
        columns.setContentsMargins(24, 12, 24, 18)
        columns.setSpacing(32)
        forms = [QFormLayout() for _ in range(3)]
        for title, lines in sorted(sections.items(), key=lambda section: -len(section[1])):
            if lines:
                form, heading = min(forms, key=QFormLayout.rowCount), label(title, "heading")
                heading.setContentsMargins(0, 8, 0, 0)
                form.addRow(heading)
                for text, keys in lines:
                    form.addRow(row(label(text), None, label(keys, "key")))
        for form in forms:
            form.setVerticalSpacing(3)
            columns.addLayout(form)
        dialog.show()


def _keys(command: Command) -> str:
    native = (QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText) for key in command.keys)
    return ", ".join(dict.fromkeys(key.replace("Return", "Enter") for key in native))


def _insert(menu: QMenu, action: QAction) -> None:
    """Put an action at the end of its section. A new section goes last, but for Quit's."""
    actions = menu.actions()
    same = [place for place, each in enumerate(actions) if each.data() == action.data()]
    closing = [place for place, each in enumerate(actions) if each.data() == "quit"]
    place = same[-1] + 1 if same else closing[0] if closing else len(actions)
    added = [action]
    if actions and not same:
        added.insert(0, QAction(menu))
        added[0].setSeparator(True)
        added[0].setData(action.data())
    if place < len(actions):
        menu.insertActions(actions[place], added)
    else:
        menu.addActions(added)
