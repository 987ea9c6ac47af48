"""The classes: choosing one, and every change to them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QPoint, QRect, Qt
from PySide6.QtGui import QColor, QCursor, QIcon, QMouseEvent, QPainter, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QFileDialog,
    QInputDialog,
    QLineEdit,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)  # fmt: skip

from likewise.core.classes import clean_name
from likewise.core.formats.tables import background_of, read_table
from likewise.core.project import ClassEditor, Project

from ..ui.actions import Command
from ..ui.theme import colours, icon
from ..ui.widgets import RowList, draw_row_ground, icon_button, label, menu_text, row, tooltip
from .base import PanelHost

Index = QModelIndex | QPersistentModelIndex
ROW = 25


def _parts(rect: QRect) -> dict[str, QRect]:
    """Where each part of a row lies."""
    top, height, left, right = rect.top(), rect.height(), rect.left() + 10, rect.right() - 8
    return {
        "key": QRect(left, top, 12, height),
        "colour": QRect(left + 16, top, 18, height),
        "name": QRect(left + 41, top, right - left - 129, height),
        "share": QRect(right - 88, top, 40, height),
        "lock": QRect(right - 44, top, 22, height),
        "eye": QRect(right - 22, top, 22, height),
    }


def share_text(pixels: int, total: int) -> str:
    return "–" if not pixels else "<1%" if pixels < total / 100 else f"{pixels / total:.0%}"


_TABLES = "Class tables (*.txt *.csv *.tsv *.json *.yaml);;All files (*)"


class _ClassModel(QAbstractListModel):
    def __init__(self, panel: ClassesPanel) -> None:
        super().__init__(panel)
        self._panel = panel
        self.ids: list[int] = []

    def take(self, ids: list[int]) -> None:
        if ids != self.ids:
            self.beginResetModel()
            self.ids = ids
            self.endResetModel()

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.ids)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsEditable

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        status, number = self._panel.session.status, self.ids[index.row()]
        name = status.classes[number].name
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(f"{name}\nId {number}, {status.class_pixels[number]:,} labelled pixels")
        return name if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole) else None

    def setData(self, index: Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        self._panel.change(ClassEditor.rename, self.ids[index.row()], value)
        return True


class _ClassDelegate(QStyledItemDelegate):
    def __init__(self, panel: ClassesPanel) -> None:
        super().__init__(panel)
        self._panel = panel

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        session, number = self._panel.session, self._panel.model.ids[index.row()]
        status, entry, parts = session.status, session.status.classes[number], _parts(option.rect)
        middle, metrics = Qt.AlignmentFlag.AlignVCenter, painter.fontMetrics()
        painter.save()
        draw_row_ground(painter, option, number == session.current_class)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(*entry.colour, 70 if entry.hidden else 255))
        if number == background_of(status.classes):  # it is not drawn
            painter.setPen(QColor(colours().muted))
            painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(QRect(parts["colour"].left(), parts["colour"].center().y() - 7, 16, 16), 4, 4)
        painter.setPen(QColor(colours().muted if entry.hidden else colours().text))
        name = metrics.elidedText(entry.name, Qt.TextElideMode.ElideRight, parts["name"].width())
        painter.drawText(parts["name"], middle, name)
        painter.setPen(QColor(colours().muted))
        rest = parts["name"].adjusted(metrics.horizontalAdvance(name) + 8, 0, 0, 0)
        groups = sorted(
            (name for name, ids in status.groups.items() if number in ids), key=lambda name: len(status.groups[name])
        )
        painter.drawText(
            rest, middle, metrics.elidedText(" ‹ ".join(groups), Qt.TextElideMode.ElideRight, rest.width())
        )
        painter.drawText(parts["key"], Qt.AlignmentFlag.AlignCenter, str(number + 1) if number < 9 else "")
        share = share_text(status.class_pixels[number], sum(status.class_pixels))
        if entry.counted:
            frame = self._panel.bench.canvas.current
            share = f"×{int((frame.objects.all.classes == number).sum()) if frame else 0:,}"
        painter.drawText(parts["share"].adjusted(-30, 0, 0, 0), middle | Qt.AlignmentFlag.AlignRight, share)
        near = option.state & QStyle.StateFlag.State_MouseOver or number == session.current_class
        for part, on, names in (
            ("lock", entry.locked, ("lock-open-variant-outline", "lock")),
            ("eye", entry.hidden, ("eye-outline", "eye-off")),
        ):
            if on or near:
                icon(names[on], "text" if on else "muted").paint(painter, parts[part].adjusted(3, 0, -3, 0))
        if self._panel.view.drop_row == index.row():
            y = option.rect.top() if index.row() < self._panel.view.drag_row else option.rect.bottom() - 1
            painter.fillRect(QRect(option.rect.left() + 8, y, option.rect.width() - 16, 2), QColor(colours().accent))
        painter.restore()

    def updateEditorGeometry(self, editor: QWidget, option: QStyleOptionViewItem, index: Index) -> None:
        editor.setGeometry(_parts(option.rect)["name"].adjusted(-3, 2, 40, -2))


class _ClassList(RowList):
    """A click chooses a class, or works the part that it falls on. A drag moves the class."""

    def __init__(self, panel: ClassesPanel) -> None:
        super().__init__(panel.model, _ClassDelegate(panel), ROW)
        self._panel = panel
        self.drag_row = self.drop_row = -1
        self.setEditTriggers(RowList.EditTrigger.NoEditTriggers)

    def part_rect(self, place: int, part: str) -> QRect:
        return _parts(self.visualRect(self._panel.model.index(place)))[part]

    def _hit(self, point: QPoint) -> tuple[int, str]:
        place = self.rowAt(point.y())
        parts = _parts(self.visualRect(self._panel.model.index(place)))
        return place, next((part for part, rect in parts.items() if rect.contains(point)), "")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place, part = self._hit(event.position().toPoint())
        if place < 0:
            return
        panel, number = self._panel, self._panel.model.ids[place]
        entry, left = panel.session.status.classes[number], event.button() == Qt.MouseButton.LeftButton
        if left and part == "eye":
            panel.change(ClassEditor.hide, number, not entry.hidden)
        elif left and part == "lock":
            panel.change(ClassEditor.lock, number, not entry.locked)
        else:
            self.drag_row = place if left and not panel.field.text() else -1
            panel.choose(number)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.drag_row >= 0:
            y = event.position().toPoint().y()
            place = self.rowAt(y) if self.rowAt(y) >= 0 else 0 if y < 0 else len(self._panel.model.ids) - 1
            self.drop_row = -1 if place == self.drag_row else place
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        ids = self._panel.model.ids
        if self.drop_row >= 0:
            self._panel.change(ClassEditor.move, ids[self.drag_row], ids[self.drop_row])
        self.drag_row = self.drop_row = -1
        self.viewport().update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        place, part = self._hit(event.position().toPoint())
        if place < 0 or part in ("eye", "lock"):
            self.mousePressEvent(event)
        else:
            (self._panel.recolour if part == "colour" else self._panel.rename)()


class ClassesPanel(QWidget):
    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self.bench, self.session = bench, bench.session
        self.model = _ClassModel(self)
        self.view = _ClassList(self)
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
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._pop_up)
        self.session.status_changed.connect(self._show)
        self.session.classes_changed.connect(self._show)
        self.session.class_chosen.connect(self._show_chosen)
        self.session.project_changed.connect(lambda: self.counted.setChecked(False))
        bench.canvas.frame_changed.connect(self.view.viewport().update)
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
