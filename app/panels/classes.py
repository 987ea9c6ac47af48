"""The classes: choosing one, and every change to them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QCursor, QIcon, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QFileDialog,
    QInputDialog,
    QLineEdit,
    QMenu,
    QVBoxLayout,
    QWidget,
)  # fmt: skip

from likewise.core.classes import clean_name
from likewise.core.formats.tables import read_table
from likewise.core.project import ClassEditor, Project

from ..ui.actions import Command
from ..ui.widgets import icon_button, label, menu_text, row, tooltip
from .base import PanelHost
from .class_list import ROW, ClassList

_TABLES = "Class tables (*.txt *.csv *.tsv *.json *.yaml);;All files (*)"


class ClassesPanel(QWidget):
    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self.bench, self.session = bench, bench.session
        self.view = ClassList(bench)
        self.model = self.view.contents
        self.field = QLineEdit(placeholderText="Add a class, or search", clearButtonEnabled=True)
        self.counted = QCheckBox("Count them: each is an object")
        self.counted.setToolTip(tooltip("For cells, cars or grains. Leave it off for areas, such as road or sky."))
        self.counted.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.offer = label(role="muted", wrap=True)
        self.offer.setContentsMargins(12, 0, 12, 0)
        head = QVBoxLayout()
        head.setContentsMargins(12, 6, 8, 2)
        more = icon_button("dots-horizontal", "Change the chosen class", self._pop_up)
        head.addLayout(
            row(label("Classes", "heading"), None, icon_button("plus", "Add a class", self._add), more, spacing=1)
        )
        head.addWidget(self.field)
        head.addWidget(self.counted)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 4)
        column.setSpacing(4)
        column.addLayout(head)
        column.addWidget(self.offer)
        column.addWidget(self.view, 1)
        self.setMinimumSize(270, 150)

        self.field.textChanged.connect(self._show)
        self.field.returnPressed.connect(self._enter)
        self.view.chosen.connect(self.choose)
        self.view.change_wanted.connect(lambda method, number, value: self.change(method, number, value))
        self.view.rename_wanted.connect(self.rename)
        self.view.colour_wanted.connect(self.recolour)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._pop_up)
        self.session.status_changed.connect(self._show)
        self.session.classes_changed.connect(self._show)
        self.session.class_chosen.connect(self._show_chosen)
        self.session.project_changed.connect(lambda: self.counted.setChecked(False))
        self._add_commands()
        self._show()

    @property
    def wanted_height(self) -> int:
        """At which every class is in sight."""
        return self.field.geometry().bottom() + 14 + ROW * len(self.session.status.classes)

    def change(self, method: Callable[..., object], *values: object) -> None:
        self.session.edit(lambda project: method(project.class_editor, *values))

    def choose(self, number: int) -> None:
        """Choose a class, which ends a search, and hand the keys to the canvas."""
        self.field.clear()
        self.session.choose_class(number)
        self.bench.canvas.setFocus()

    def rename(self) -> None:
        self.field.clear()
        self.view.edit(self.model.index(self.session.current_class))

    def recolour(self) -> None:
        number = self.session.current_class
        colour = QColorDialog.getColor(QColor(*self.session.status.classes[number].colour), self, "Class colour")
        if colour.isValid():
            self.change(ClassEditor.recolour, number, (colour.red(), colour.green(), colour.blue()))

    def _add_commands(self) -> None:
        session, commands = self.session, self.bench.commands

        def on_chosen(method: Callable[..., object]) -> Callable[..., None]:
            return lambda *values: self.change(method, session.current_class, *values)

        def step(offset: int) -> None:
            if self.field.text().strip() and self.model.ids:
                self.choose(self.model.ids[0])
            else:
                session.choose_class(session.current_class + offset)

        def move(offset: int) -> None:
            if 0 <= session.current_class + offset < len(session.status.classes):
                self.change(ClassEditor.move, session.current_class, session.current_class + offset)

        commands.add(Command("classes.add", "Classes", "Add or find a class", self._add, ("Ctrl+N",), "plus"))
        commands.add(Command("classes.load", "Classes", "Add classes from a file…", self._load))
        self._on_chosen = [
            commands.add(Command(f"classes.{name}", "Classes", text, run, keys, checked=checked, section=section))
            for name, text, run, keys, checked, section in (
                ("next", "Next class", partial(step, 1), ("Down",), None, "choose"),
                ("previous", "Previous class", partial(step, -1), ("Up",), None, "choose"),
                ("rename", "Rename", self.rename, ("F2",), None, "change"),
                ("recolour", "Colour…", self.recolour, (), None, "change"),
                ("counted", "Counted", on_chosen(ClassEditor.set_counted), (), False, "change"),
                ("hide", "Hidden", on_chosen(ClassEditor.hide), (), False, "change"),
                ("lock", "Locked against painting over", on_chosen(ClassEditor.lock), (), False, "change"),
                ("background", "Background, not an object", on_chosen(ClassEditor.set_background), (), False, "change"),
                ("up", "Move up", lambda: move(-1), ("Ctrl+Up",), None, "order"),
                ("down", "Move down", lambda: move(1), ("Ctrl+Down",), None, "order"),
                ("delete", "Delete", self._delete, (), None, "remove"),
            )
        ]  # fmt: skip
        self.groups_menu = commands.menu("Classes/Groups", "order")
        self.merge_menu = commands.menu("Classes/Merge into", "remove")
        self.groups_menu.aboutToShow.connect(self._list_groups)
        self.merge_menu.aboutToShow.connect(self._list_others)
        self._on_chosen += [self.groups_menu.menuAction(), self.merge_menu.menuAction()]
        for number in range(9):
            choose, key = partial(session.choose_class, number), str(number + 1)
            commands.add(Command(f"classes.{key}", "Classes/Choose", f"Class {key}", choose, (key,), section="choose"))

    def _pop_up(self) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions(
            [each for each in self.bench.commands.menu("Classes").actions() if each.data() not in ("", "choose")]
        )
        menu.popup(QCursor.pos())

    def _add(self) -> None:
        if self.field.text().strip():
            self._enter()
        else:
            self.field.setFocus()

    def _new_names(self) -> list[str]:
        """The typed names, parted by commas, that no class has. A class's whole name counts as one, commas and all."""
        known, typed = {entry.name.casefold() for entry in self.session.status.classes}, self.field.text().strip()
        names = {name.casefold(): name for part in typed.split(",") if (name := part.strip())}
        return [] if typed.casefold() in known else [name for key, name in names.items() if key not in known]

    def _enter(self) -> None:
        """Add the typed classes, or choose the one with that name, and hand the keys to the canvas."""
        typed, new = self.field.text().strip().casefold(), self._new_names()
        counted = self.counted.isChecked()
        self.field.clear()
        self.bench.canvas.setFocus()

        def add(project: Project) -> int:
            for name in new:
                if name.casefold() not in map(str.casefold, project.class_names):  # a counted class brings a background
                    project.add_class(name, counted=counted and name.casefold() != "background")
            return project.class_names.index(clean_name(new[0]))

        if new:
            self.session.edit(add, self.session.choose_class)
            if counted and not self.session.status.has_objects:
                self.bench.choose_tool("lasso")
        for number, entry in enumerate(self.session.status.classes):
            if entry.name.casefold() == typed:
                self.session.choose_class(number)

    def _load(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "A list or table of classes", filter=_TABLES)
        if path:
            self.session.edit(lambda project: project.class_editor.add_all(read_table(Path(path)).classes))

    def _delete(self) -> None:
        number = self.session.current_class
        remark = f"Deleted {self.session.status.classes[number].name} and its labels. Undo brings them back."
        self.session.edit(lambda project: project.class_editor.delete(number), lambda _: self.bench.say(remark))

    def _list_others(self) -> None:
        self.merge_menu.clear()
        chosen = self.session.current_class
        for number, entry in enumerate(self.session.status.classes):
            if number != chosen:
                swatch = QPixmap(12, 12)
                swatch.fill(QColor(*entry.colour))
                action = self.merge_menu.addAction(QIcon(swatch), menu_text(entry.name))
                action.triggered.connect(lambda _=False, into=number: self.change(ClassEditor.merge, chosen, into))

    def _list_groups(self) -> None:
        self.groups_menu.clear()
        for name, members in self.session.status.groups.items():
            action = self.groups_menu.addAction(menu_text(name))
            action.setCheckable(True)
            action.setChecked(self.session.current_class in members)
            action.triggered.connect(lambda inside, name=name: self._set_member(name, inside))
        self.groups_menu.addAction("New group…", self._new_group)

    def _new_group(self) -> None:
        name, agreed = QInputDialog.getText(self, "New group", "Name of the group, such as vehicle")
        if agreed:
            self._set_member(name, True)

    def _set_member(self, name: str, inside: bool) -> None:
        """Groups nest. A class joins those around the group too, and leaves those within it. An empty group goes."""
        groups = {name: set(members) for name, members in self.session.status.groups.items()}
        members = set(groups.setdefault(name, set()))
        for other, others in groups.items():
            if inside and (other == name or (members and members < others)):
                others.add(self.session.current_class)
            elif not inside and (other == name or others < members):
                others.discard(self.session.current_class)
        self.change(ClassEditor.set_groups, groups)

    def _show(self) -> None:
        classes, typed = self.session.status.classes, self.field.text().strip()
        self.model.take([number for number, entry in enumerate(classes) if typed.casefold() in entry.name.casefold()])
        new = ", ".join(f"“{name}”" for name in self._new_names())
        first = "" if classes else "Type what to label, such as “sky, road, car”, and press Enter."
        match = f". Down chooses “{classes[self.model.ids[0]].name}”." if self.model.ids else ""
        self.offer.setText(f"Enter adds {new}{match}" if new else first)
        self.offer.setVisible(bool(self.offer.text()))
        self.counted.setVisible(bool(new) or not classes)
        for number in range(9):
            action = self.bench.commands[f"classes.{number + 1}"]
            action.setVisible(number < len(classes))
            action.setText(menu_text(classes[number].name) if number < len(classes) else "")
        self._show_chosen(scroll=False)

    def _show_chosen(self, *, scroll: bool = True) -> None:
        classes, number = self.session.status.classes, self.session.current_class
        for action in self._on_chosen:
            action.setEnabled(bool(classes))
        if classes:
            entry = classes[number]
            for name, on in (
                ("counted", entry.counted),
                ("hide", entry.hidden),
                ("lock", entry.locked),
                ("background", entry.background),
            ):
                self.bench.commands[f"classes.{name}"].setChecked(on)
            if scroll and number in self.model.ids:
                self.view.scrollTo(self.model.index(self.model.ids.index(number)))
        self.view.viewport().update()
