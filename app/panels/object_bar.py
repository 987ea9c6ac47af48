"""The bar above the canvas that counts the objects, selects them by size or confidence, and acts on the selected."""

from __future__ import annotations

from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QMenu, QSizePolicy, QSpinBox, QToolButton, QWidget

from ..ui.actions import Command
from ..ui.widgets import action_button, label, menu_text, row, tooltip
from .base import PanelHost

# What objects can be selected by, with the unit and the greatest value of each.
RANGES = {"Size": (" px", 10**9), "Confidence": (" %", 100)}


class ObjectBar(QWidget):
    """It shows while the project has a counted class."""

    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self.bench, self.session = bench, bench.session
        self.count, self.measure = label(role="heading"), QComboBox()
        self.count.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.measure.addItems(["Select by…", *RANGES])
        self.measure.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.measure.setProperty("role", "quiet")
        self.measure.activated.connect(self._start_range)
        self.low, self.high = QSpinBox(), QSpinBox(prefix="to ")
        for box, name in ((self.low, "From"), (self.high, "To")):
            box.setAccessibleName(name)
            box.setKeyboardTracking(False)
            box.setFixedWidth(98)
            box.valueChanged.connect(self._select_range)
        self._add_commands()
        buttons = [action_button(self._on_selected[name]) for name in ("delete", "merge", "accept")]
        self.again = action_button(bench.commands["objects.again"])
        classes = QToolButton()
        classes.setDefaultAction(self._classes.menuAction())
        classes.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        line = row(self.count, self.again, self.measure, self.low, self.high, *buttons, classes, spacing=3)
        line.setStretch(0, 1)
        line.setContentsMargins(10, 2, 6, 2)
        self.setLayout(line)
        for signal in (bench.canvas.frame_changed, self.session.selection_changed, self.session.classes_changed):
            signal.connect(self._show)
        self.session.image_changed.connect(self._end_range)
        self.session.project_changed.connect(self._show)
        self._end_range()
        self.hide()

    def _add_commands(self) -> None:
        commands, session, edits = self.bench.commands, self.session, self.bench.gestures.objects
        commands.add(Command("objects.all", "Objects", "Select all", self._select_all, ("Ctrl+A",), section="select"))
        tip = "The other objects here have stayed as they were while you edited. Let them follow what you have taught."
        commands.add(
            Command("objects.again", "Objects", "Predict again", edits.predict_again, tip=tip, section="again")
        )
        self._on_selected = {}
        for name, text, tip in (
            ("delete", "Delete\tDel", "Delete the selected objects."),
            ("merge", "Merge", "Make the selected objects one."),
            ("accept", "Accept", "Keep the selected objects as they are, and teach them."),
        ):
            run = partial(lambda edit: edit(session.selection), getattr(edits, name))
            self._on_selected[name] = commands.add(Command(f"objects.{name}", "Objects", text, run, tip=tip))
            self._on_selected[name].setIconText(name.capitalize())
        self._classes: QMenu = commands.menu("Objects/Class")
        self._classes.aboutToShow.connect(self._list_classes)
        self._on_selected["class"] = self._classes.menuAction()
        self._on_selected["class"].setToolTip(tooltip("Change the class of the selected objects."))

    def _list_classes(self) -> None:
        self._classes.clear()
        for number, entry in enumerate(self.session.status.classes):
            if entry.counted:
                change = partial(self.bench.gestures.objects.set_class, self.session.selection, number)
                self._classes.addAction(menu_text(entry.name), change)

    def _select_all(self) -> None:
        if frame := self.bench.canvas.current:
            self.session.select(frame.objects.visible.ids.tolist())

    def _values(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the objects, and the chosen measure of each. The user's own objects have no confidence."""
        frame = self.bench.canvas.current
        if frame is None:
            return np.zeros(0, int), np.zeros(0)
        objects = frame.objects.visible
        if self.measure.currentText() == "Size":
            return objects.ids, objects.areas
        return objects.ids, 100 * np.array([each.confidence for each in objects], float)

    def _start_range(self, index: int) -> None:
        """Begin with the lowest tenth, as it is specks and doubtful objects that people look for."""
        if not index:
            self._end_range()
            return
        (unit, most), values = RANGES[self.measure.currentText()], self._values()[1]
        values = values[np.isfinite(values)]
        for box, value in ((self.low, 0), (self.high, np.ceil(np.quantile(values, 0.1)) if len(values) else 0)):
            with QSignalBlocker(box):
                box.setRange(0, most)
                box.setSuffix(unit)
                box.setValue(int(value))
            box.show()
        self._select_range()

    def _end_range(self) -> None:
        self.measure.setCurrentIndex(0)
        self.low.hide()
        self.high.hide()

    def _select_range(self) -> None:
        ids, values = self._values()
        self.session.select(ids[(values >= self.low.value()) & (values <= self.high.value())].tolist())

    def _show(self) -> None:
        frame, selected = self.bench.canvas.current, len(self.session.selection)
        self.setVisible(self.session.status.has_objects)
        self.bench.commands["objects.again"].setEnabled(bool(frame and frame.pinned))
        self.again.setVisible(bool(frame and frame.pinned) and self.low.isHidden())
        total = len(frame.objects.all) if frame else 0
        self.count.setText(f"{total:,} object{'s' * (total != 1)}" + f", {selected:,} selected" * (selected > 0))
        for name, action in self._on_selected.items():
            action.setEnabled(selected > (name == "merge"))
