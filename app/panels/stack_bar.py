"""Under the canvas, for a stack or film: a slider for each axis, with marks on the labelled planes, and playback."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QSlider, QStyle, QWidget

from likewise.core.project import State

from ..state.progress import shown_state
from ..state.stack import StackPlace
from ..ui.actions import Command
from ..ui.theme import colours, icon
from ..ui.widgets import action_button, label, set_quietly
from .base import PanelHost

MARKS = {State.PAINTED: 1, State.ACCEPTED: 2}
NEEDIEST = "Go to the plane that most needs a label: one in doubt, and far from those that have labels."
HANDLE = 12  # pixels wide, as the style sheet has it
SLOW_SECONDS = 0.1  # a plane, for what is not played at its own rate


class PlaneSlider(QSlider):
    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.marks = np.zeros(0, np.uint8)
        """For each place, 0 or one of `MARKS`."""
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(24)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            for mark, colour in ((1, colours().warning), (2, colours().good)):
                shares = np.flatnonzero(self.marks == mark) / max(self.maximum(), 1)
                for x in np.unique(np.rint(shares * (self.width() - HANDLE))).tolist():
                    painter.fillRect(QRectF(x + HANDLE / 2 - 1.5, 0, 3, 6), QColor(colour))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click goes straight to its place, or to a mark beside it."""
        x, room = event.position().x() - HANDLE / 2, self.width() - HANDLE
        marked = np.flatnonzero(self.marks)
        away = np.abs(marked / max(self.maximum(), 1) * room - x)
        near = len(marked) and away.min() <= 3
        self.setValue(int(marked[away.argmin()]) if near else self._value_at(x))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self.setValue(self._value_at(event.position().x() - HANDLE / 2))

    def _value_at(self, x: float) -> int:
        return QStyle.sliderValueFromPosition(0, self.maximum(), round(x), self.width() - HANDLE)


class StackBar(QWidget):
    """One plane is opened at a time, so that a drag or a film shows pictures however slowly they are read."""

    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self._bench, self._session = bench, bench.session
        self.place: StackPlace | None = None
        """Where the sliders stand, which the open image follows."""
        self.sliders: list[PlaneSlider] = []
        self._labels: list[tuple[QLabel, QLabel]] = []
        self._marks = np.zeros(0, np.uint8)
        self._asked: int | None = None  # the image that is on its way to the screen
        self._asked_at = 0.0
        self._grid, self.buttons = QGridLayout(), QHBoxLayout(self)
        self._grid.setVerticalSpacing(0)
        self._grid.setColumnStretch(1, 1)
        self.buttons.setContentsMargins(6, 2, 6, 0)
        self.buttons.addLayout(self._grid, 1)
        self._remark = QTimer(self, singleShot=True, interval=150)
        self._remark.timeout.connect(self._find_marks)
        self._tick = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._tick.timeout.connect(self._advance)
        self._actions = {command.name: bench.commands.add(command) for command in self._commands()}
        self.play = self._actions["stack.play"]
        self.buttons.insertWidget(0, action_button(self.play))
        self.buttons.addWidget(needy := action_button(self._actions["stack.neediest"]))
        needy.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._session.image_chosen.connect(self._give_way)
        self._session.image_changed.connect(self._follow_image)
        self._session.images_listed.connect(self._follow_image)
        self._session.infos_changed.connect(self._note_infos)
        bench.canvas.frame_changed.connect(self._arrive)
        bench.canvas.unreadable.connect(self._arrive)
        self._follow_image()

    def go_to(self, axis: int, index: int) -> None:
        if self.place and 0 <= index < self.place.sizes[axis]:
            self.place = replace(self.place, plane=self.place.along(axis)[index])
            self._show_place()
            self._open_wanted()

    def step(self, offset: int, *, in_time: bool = False) -> None:
        if place := self.place:
            axis = place.time if in_time else place.depth
            self.go_to(axis, place.position[axis] + offset)

    def _commands(self) -> list[Command]:
        command, ways = partial(Command, section="planes"), (("Previous", "Left", -1), ("Next", "Right", 1))
        steps = (
            ("plane", "", self.step),
            ("time point", "Shift+", partial(self.step, in_time=True)),
            ("labelled plane", "Ctrl+", self._jump),
        )
        return [
            *(
                command(f"stack.{way} {what}", "Images", f"{way} {what}", partial(run, offset), (held + key,))
                for what, held, run in steps
                for way, key, offset in ways
            ),
            command(
                "stack.neediest", "Images", "Plane to label", self._go_to_neediest, ("Ctrl+J",), "target", NEEDIEST
            ),
            command("stack.play", "Images", "Play", self._set_playing, ("Shift+Space",), "play", checked=False),
        ]

    def _jump(self, direction: int) -> None:
        if place := self.place:
            self._find_marks()
            marked = np.flatnonzero(self._marks)
            if len(beyond := marked[(marked - place.plane) * direction > 0][::direction]):
                self.place = replace(place, plane=int(beyond[0]))
                self.step(0)
            else:
                self._bench.say("No plane is labelled that way.")

    def _go_to_neediest(self) -> None:
        def go(image: int | None) -> None:
            if image is None:
                self._bench.say("Every plane is reviewed.")
            else:
                self._session.open_image(image)
                self._bench.say("A label helps most on this plane.")

        if (here := self._session.image_id) is not None:
            self._bench.labelling.submit(lambda context: context.project_labeler.neediest(here), go, key="neediest")

    def _set_playing(self, on: bool) -> None:
        self.play.setChecked(on)
        self.play.setIcon(icon("pause" if on else "play"))
        self._tick.start(0) if on else self._tick.stop()

    def _advance(self) -> None:
        if self._bench.canvas.drawing:
            self._set_playing(False)
        elif place := self.place:
            self.go_to(place.time, (place.position[place.time] + 1) % place.sizes[place.time])

    def _open_wanted(self) -> None:
        place, project = self.place, self._session.project
        image = project.find(place.path, place.plane) if place and project else None
        if self._asked is None and image not in (None, self._session.image_id):
            self._asked, self._asked_at = image, time.monotonic()
            self._session.open_image(image)

    def _arrive(self) -> None:
        image, place = self._session.image, self.place
        if image is None or image.id != self._asked:
            return
        self._asked = None
        self._open_wanted()
        if self.play.isChecked() and place:
            own = image.file.header.frame_interval if image.file and place.axes[place.time] == "T" else None
            self._tick.start(max(round(1000 * (min(own or 1, SLOW_SECONDS) + self._asked_at - time.monotonic())), 0))

    def _give_way(self) -> None:
        """Something else has chosen an image, and the next plane must not take its place."""
        if self._session.image_id != self._asked:
            self._asked = None
            self._set_playing(False)

    def _follow_image(self) -> None:
        image = self._session.image
        if image and self._asked == self._session.image_id:
            if self._bench.canvas.message:
                self._arrive()  # no frame will come
            return
        old, new = self.place, StackPlace.of(self._session)
        self.place, self._asked = new, None
        self.setVisible(new is not None)
        for action in self._actions.values():
            action.setEnabled(new is not None)
        if new and not (old and replace(old, plane=new.plane) == new):
            self._build(new)
            self._find_marks()
        self._show_place()

    def _note_infos(self) -> None:
        if self.place is None:
            self._follow_image()
        elif not self._remark.isActive():
            self._remark.start()

    def _build(self, place: StackPlace) -> None:
        while len(self.sliders) < len(place.axes):
            slider, name, count, axis = PlaneSlider(), label(role="heading"), label(role="muted"), len(self.sliders)
            slider.valueChanged.connect(partial(self.go_to, axis))
            count.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for column, widget in enumerate((name, slider, count)):
                self._grid.addWidget(widget, axis, column)
            self.sliders.append(slider)
            self._labels.append((name, count))
        for axis, (slider, (name, count)) in enumerate(zip(self.sliders, self._labels, strict=True)):
            for widget in (slider, name, count):
                widget.setVisible(axis < len(place.axes))
            if axis < len(place.axes):
                slider.blockSignals(True)
                slider.setMaximum(place.sizes[axis] - 1)
                slider.blockSignals(False)
                slider.setAccessibleName(place.axes[axis])
                slider.setToolTip("Amber marks planes with strokes, and green those that are reviewed.")
                name.setText(place.axes[axis])
                count.setMinimumWidth(count.fontMetrics().horizontalAdvance(f"{place.sizes[axis]:,} / " * 2))

    def _find_marks(self) -> None:
        if (place := self.place) and (project := self._session.project):
            infos = (self._session.infos.get(project.find(place.path, n) or 0) for n in range(np.prod(place.sizes)))
            self._marks = np.array([MARKS.get(shown_state(info), 0) if info else 0 for info in infos], np.uint8)
            self._show_place()

    def _show_place(self) -> None:
        """A time point is marked if any of its planes is, and a plane only at the present time."""
        if place := self.place:
            marks = self._marks.reshape(place.sizes)
            for axis, index in enumerate(place.position):
                slider = self.sliders[axis]
                slider.marks, marks = marks.reshape(len(marks), -1).max(1), marks[index]
                set_quietly(slider, index)
                slider.update()
                self._labels[axis][1].setText(f"{index + 1:,} / {place.sizes[axis]:,}")
