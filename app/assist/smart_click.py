"""The smart click tool. Its selector is made on a slow thread once for each view, and then asked on a quick one."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from likewise.core.arrays import UNLABELLED, Box
from likewise.core.formats.tables import background_of
from likewise.core.lru import LRUCache

from ..canvas.decor import draw_mark, draw_pill
from ..canvas.frames import CanvasFrame
from ..canvas.shapes import Raster, Without
from ..jobs.worker import Job
from ..panels.base import PanelHost
from ..state.camera import Area, Place
from ..state.status import OpenImage
from ..tools.base import Tool
from ..tools.outlines import SNAP
from ..ui.actions import Command
from ..ui.theme import colours
from .contour import Contour

if TYPE_CHECKING:
    from likewise.core import Labeler
    from likewise.core.assist import Selection, Selector


HELP = "Click adds · Right click removes · Enter fills"


class SelectorKey(NamedTuple):
    """All that a selector is made from."""

    image: OpenImage
    region: Box
    sam: bool
    engine: str


@dataclass(frozen=True)
class Prompt:
    """A selection that is being made."""

    frame: CanvasFrame
    value: int
    sight: SelectorKey
    clicks: tuple[tuple[int, int, bool], ...] = ()
    box: Box | None = None
    refined: bool = False  # it waits for Enter, even for a counted class


class SmartClick(Tool):
    name, text, icon, key_name = "smart", "Smart click", "cursor-default-click-outline", "C"
    tip = "Click an object, or drag a box around it.\nEnter, a double click or another class fills it.\n"
    tip += "An object of a counted class is added at once, unless the first click is with Shift."

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        self.prompt: Prompt | None = None
        self.shown: Contour | None = None
        """The prompt's selection. Without a prompt, what a click under the pointer would select."""
        self._pressed: tuple[CanvasFrame, Place, bool] | None = None
        self._dragged: Box | None = None
        self._ready: tuple[SelectorKey, Selector] | None = None
        self._preparing: SelectorKey | None = None
        self._hovered: Place | None = None
        self._made = LRUCache["Selector"](items=1)  # the newest alone, for jobs that were waiting for it
        tip = "It fits objects better, and takes some seconds for each image. It needs the sam extra."
        sam = Command(
            "smart.sam", "Tools", "Smart click with SAM 2.1", self._use_sam, (), "creation", tip, section="smart"
        )
        self.sam = bench.commands.add(replace(sam, checked=bench.preferences.value("sam", False, bool) is True))
        self.session.class_chosen.connect(self._class_chosen)
        self.session.pointer_moved.connect(lambda: self.session.pointer or self.prompt or self._show(None))
        self.session.project_changed.connect(self._forget)

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        self._pressed = frame, place, not modifiers & Qt.KeyboardModifier.ShiftModifier

    def drag(self, place: Place) -> None:
        if self._pressed and (self._dragged or math.dist(self._pressed[1], place) * self.canvas.camera.zoom >= SNAP):
            (top, bottom), (left, right) = (
                sorted(map(int, ends)) for ends in zip(self._pressed[1], place, strict=True)
            )
            self._dragged = Box(top, left, bottom + 1, right + 1).clipped(
                Box.whole(self._pressed[0].request.image.shape)
            )
            self.canvas.update()

    def release(self, place: Place) -> None:
        self.drag(place)
        pressed, box, self._pressed, self._dragged = self._pressed, self._dragged, None, None
        if pressed and box is None:
            self._click(*pressed)
        elif pressed and box and not box.empty and (prompt := self._begun(pressed[0])):
            self._take(replace(prompt, box=box))
        if pressed and pressed[2] and self._adds_at_once():
            self._fill()

    def right_click(self, frame: CanvasFrame, place: Place) -> bool:
        if self.prompt:
            self._click(frame, place, False)
        return self.prompt is not None

    def double_click(self) -> bool:
        return self._fill()

    def hover(self, place: Place) -> None:
        """One preview is worked out at a time, and then the next for wherever the pointer is by then."""
        frame, busy, self._hovered = self.canvas.current, self._hovered is not None, place
        if busy:
            return
        if self.prompt or not frame or not frame.request.image.file or not frame.request.status.classes:
            self._hovered = None
            return
        sight = self._sight(frame)
        if not self._ready or self._ready[0] != sight or not sight.region.contains(*place):
            self._hovered = None
            self._prepare(sight)
            return

        def go_on() -> None:
            latest, self._hovered = self._hovered, None
            if latest and latest != place and self.canvas.tool is self:
                self.hover(latest)

        def show(contour: Contour) -> None:
            if self.session.pointer:
                self._show(contour)

        self._ask(Prompt(frame, 0, sight, ((*_pixel(place), True),)), Contour, show, key="smart", ended=go_on)

    def keys_wanted(self) -> Collection[int]:
        return (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Backspace) if self.prompt else ()

    def key(self, key: int) -> None:
        if key != Qt.Key.Key_Backspace:
            self._fill()
        elif (prompt := self.prompt) and len(prompt.clicks) + bool(prompt.box) > 1:
            self._take(replace(prompt, clicks=prompt.clicks[:-1]))
        else:
            self.cancel()

    def cancel(self) -> None:
        self.prompt = self._pressed = self._dragged = None
        self._drop_jobs()
        self._show(None)

    def draw(self, painter: QPainter) -> None:
        classes, prompt = self.session.status.classes, self.prompt
        if self.shown and classes:
            colour = classes[self.session.current_class].colour
            self.shown.draw(painter, self.canvas, QColor(*colour, 150 if prompt else 70))
        if box := self._dragged or (prompt and prompt.box):
            draw_mark(painter, self.canvas.rect_of(box))
        if prompt:
            for row, column, add in prompt.clicks:
                _draw_click(painter, self.canvas.point_of((row + 0.5, column + 0.5)), add)
            painter.translate(0, self.canvas.height() - 60)
            draw_pill(painter, self.canvas.rect(), HELP, Qt.AlignmentFlag.AlignHCenter, colours().accent)

    def _adds_at_once(self) -> bool:
        """One click or box is one object of a counted class. Shift begins a selection that takes more clicks."""
        prompt = self.prompt
        return bool(prompt and not prompt.refined and prompt.frame.request.status.classes[prompt.value].counted)

    def _click(self, frame: CanvasFrame, place: Place, add: bool) -> None:
        if frame.contains(*place) and (prompt := self._begun(frame)):
            if not add and self.prompt is None:
                prompt, add = replace(prompt, refined=True), True
            self._take(replace(prompt, clicks=(*prompt.clicks, (*_pixel(place), add))))

    def _begun(self, frame: CanvasFrame) -> Prompt | None:
        if self.prompt is None and frame.request.image.file and (value := self.class_to_paint()) is not None:
            return Prompt(frame, value, self._sight(frame))
        return self.prompt

    def _take(self, prompt: Prompt) -> None:
        """The view may have moved since the first click, and the selector must see all of them."""
        marks = [Box(row, column, row + 1, column + 1) for row, column, _ in prompt.clicks] + [prompt.box] * bool(
            prompt.box
        )
        if any(mark and mark.clipped(prompt.sight.region) != mark for mark in marks):
            corners = np.array([prompt.sight.region, self.canvas.camera.visible(), *marks])
            region = Box(*corners[:, :2].min(0).tolist(), *corners[:, 2:].max(0).tolist())
            prompt = replace(prompt, sight=prompt.sight._replace(region=region))
        self.prompt = prompt
        self._drop_jobs()
        self._ask(prompt, Contour, self._show, key="smart")
        self.canvas.update()

    def _fill(self) -> bool:
        if (prompt := self.prompt) is None:
            return False

        def paint(selection: Selection) -> None:
            frame, now = prompt.frame, self.canvas.current
            if now and (now.request.image, now.request.status.codes) == (
                frame.request.image,
                frame.request.status.codes,
            ):
                frame = now
            shape = Without(_raster(selection), Raster(frame.area, _spared(frame, prompt)))
            if shape.mask(Area(selection.box, selection.step)).any():
                self.bench.gestures.paint(frame, shape, prompt.value)
            elif selection.chosen.any():
                self.bench.say("That is labelled already. Smart click leaves your own labels as they are.")

        self.cancel()
        self._ask(prompt, lambda selection: selection, paint)
        return True

    def _class_chosen(self) -> None:
        if self.prompt and self.prompt.frame.request.status.codes != self.session.status.codes:
            codes = self.prompt.frame.request.status.codes
            if self.session.status.codes[: len(codes)] != codes:
                self.cancel()
        if self.prompt and self.prompt.value != self.session.current_class:
            self._fill()

    def _sight(self, frame: CanvasFrame) -> SelectorKey:
        """A small image whole, unless the view is close. Else what is in view, for as long as the view stays near."""
        image, seen = frame.request.image, self.canvas.camera.visible()
        whole, kind = Box.whole(image.shape), (self.sam.isChecked(), frame.request.status.settings.engine)
        for sight in filter(None, (self._preparing, self._ready and self._ready[0])):
            fits = seen.clipped(sight.region) == seen and 4 * math.prod(seen.shape) >= math.prod(sight.region.shape)
            if fits and sight.image is image and sight[2:] == kind:
                return sight
        close = image.large or 3 * math.prod(seen.shape) < math.prod(whole.shape)
        return SelectorKey(image, seen.grown(max(seen.shape) // 8 + 8).clipped(whole) if close else whole, *kind)

    def _prepare(self, sight: SelectorKey) -> None:
        def go_on(_: None) -> None:
            if self.session.pointer and self.canvas.tool is self:
                self.hover(self.session.pointer)

        if sight != self._preparing:
            self._preparing = sight
            self._with_selector(sight, lambda _: None, go_on, key="smart.prepare")

    def _ask(self, prompt: Prompt, finish: Callable[[Selection], object], done: Callable, **more: object) -> None:
        """`finish` runs on the worker's thread, and `done` gets what it returns."""

        def select(selector: Selector) -> object:
            return finish(selector.select(prompt.clicks, prompt.box))

        self._with_selector(prompt.sight, select, done, **more)

    def _with_selector(
        self, sight: SelectorKey, use: Callable[[Selector], object], done: Callable, **more: object
    ) -> None:
        def work(labeler: Labeler | None) -> tuple[Selector, object]:
            selector = self._made.get(sight, partial(_selector, sight, labeler))
            return selector, use(selector)

        def finish(outcome: tuple[Selector, object]) -> None:
            self._ready = sight, outcome[0]
            self._preparing = None if self._preparing == sight else self._preparing
            done(outcome[1])

        def failed(error: Exception) -> None:
            self.cancel()
            if sight.sam:
                self.sam.setChecked(False)
                self._use_sam(False)
            self.session.failed.emit(error)

        if self._ready and self._ready[0] == sight:
            self.session.reader.submit(Job(partial(use, self._ready[1]), done, **more))  # type: ignore[arg-type]
        elif sight.sam:
            job = Job(partial(work, None), finish, failed, "SAM 2.1 is looking at the image", **more)  # type: ignore[arg-type]
            self.session.chores.submit(job)
        else:
            self.bench.labelling.submit(lambda context: work(context.labeler), finish, failed=failed, **more)

    def _drop_jobs(self) -> None:
        for worker in self.session.workers:
            worker.cancel("smart")

    def _show(self, contour: Contour | None) -> None:
        if contour is not self.shown:
            self.shown = contour
            self.canvas.update()

    def _use_sam(self, on: bool) -> None:
        self.bench.preferences.setValue("sam", on)
        self._preparing = None
        if on:
            self.bench.choose_tool(self.name)

    def _forget(self) -> None:
        self._ready = self._preparing = None


def _selector(sight: SelectorKey, labeler: Labeler | None) -> Selector:
    from likewise.core.assist import SamSelector, SmartSelector

    file = sight.image.file
    assert file
    return SmartSelector(labeler, file, sight.region) if labeler else SamSelector(file, sight.region)


def _spared(frame: CanvasFrame, prompt: Prompt) -> np.ndarray:
    """The user's own labels on screen. A click on their background says that something was missed there."""
    spared, background = frame.held != UNLABELLED, background_of(frame.request.status.classes)
    middle = prompt.box and ((prompt.box.top + prompt.box.bottom) // 2, (prompt.box.left + prompt.box.right) // 2)
    first = middle or prompt.clicks[0][:2]
    if frame.contains(*first) and frame.held[frame.area.index(*first)] == background:
        spared &= frame.held != background
    return spared


def _raster(selection: Selection) -> Raster:
    return Raster(Area(selection.box, selection.step), selection.chosen)


def _pixel(place: Place) -> tuple[int, int]:
    return int(place[0]), int(place[1])


def _draw_click(painter: QPainter, at: QPointF, add: bool) -> None:
    painter.setPen(QPen(QColor("white"), 1.5))
    painter.setBrush(QColor("#17805a" if add else "#b3261e"))
    painter.drawEllipse(at, 7, 7)
    for arm in (QPointF(3.5, 0), QPointF(0, 3.5))[: 1 + add]:
        painter.drawLine(at - arm, at + arm)
