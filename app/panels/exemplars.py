"""Why a place has its label: the taught patches that were weighed there, to visit, mend or drop."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QCursor, QPainter
from PySide6.QtWidgets import QGridLayout, QMenu, QVBoxLayout

from likewise.core.arrays import Box
from likewise.core.errors import LikewiseError
from likewise.core.project import Change, Project

from ..canvas.decor import draw_mark, draw_spotlight
from ..jobs.worker import Job
from ..state.camera import Camera, Place
from ..ui.actions import Command
from ..ui.widgets import button, label, menu_text, row
from .base import Panel, PanelHost
from .cards import MARK, Card, Exemplar, describe

if TYPE_CHECKING:
    from likewise.core import Result


SHOWN, COLUMNS = 7, 3  # the likeliest cause, and two rows of others
LEAST_WEIGHT = 0.005  # anything less would read 0%
STROKE_REACH = 1024  # pixels from an exemplar within which its stroke is mended
REST_MILLISECONDS = 90  # so that a pointer on its way to the panel leaves the exemplars as they are


def _look_up(project: Project, result: Result, place: Place) -> tuple[Box, int, list[Exemplar]]:
    """The patch at a place, the class predicted there, and its exemplars.

    They go by weight, except that the one that gave most to that class leads.
    """
    row, column = int(place[0]), int(place[1])
    patch, candidates = result.candidates(row, column)
    weighty = sorted((each for each in candidates if each.weight >= LEAST_WEIGHT), key=lambda each: -each.weight)
    predicted = int(result.probabilities_at(row, column).argmax()) if weighty else -1
    found = []
    for candidate in weighty[: 2 * SHOWN]:
        with suppress(LikewiseError):  # its file has gone since it was taught, which the image list shows
            found.append(describe(project, candidate))
    cause = max(found, key=lambda each: each.weight * each.shares[predicted], default=None)
    return patch, predicted, sorted(found, key=lambda each: each is not cause)[:SHOWN]


def _stroke_through(project: Project, exemplar: Exemplar) -> tuple[Box, np.ndarray]:
    """The box and mask of the connected labels of an exemplar's class that pass through its patch."""
    import cv2

    labels = project.layers.fixed(exemplar.image or -1)
    box = exemplar.box.grown(STROKE_REACH).clipped(Box.whole(labels.shape))
    parts = cv2.connectedComponents((labels[box.slices] == exemplar.class_id).view(np.uint8))[1]
    touched = parts[exemplar.box.clipped(box).within(box).slices]
    return box, np.isin(parts, touched[touched > 0])


@dataclass(frozen=True)
class _Visit:
    exemplar: Exemplar
    image: int  # where the user came from
    camera: Camera
    place: Place | None


class ExemplarsPanel(Panel):
    title, icon = "Exemplars", "image-multiple-outline"
    about = "The labelled patches that decided a place."
    place_changed = Signal()  # `spot` or `held`

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        self.spot: Place | None = None
        self.held = False
        self.exemplars: list[Exemplar] = []
        self._patch: Box | None = None
        self._visit: _Visit | None = None
        self._rest = QTimer(self, singleShot=True, interval=REST_MILLISECONDS)
        self._rest.timeout.connect(self._follow_pointer)
        session = self.session
        self.place_changed.connect(self.refresh_if_shown)
        session.pointer_moved.connect(self._rest.start)
        session.result_changed.connect(self.refresh_if_shown)
        session.channels_saved.connect(self.refresh_if_shown)
        session.image_changed.connect(self._arrive)
        bench.canvas.place_held.connect(self.hold)
        bench.canvas.overlays.append(self._draw)
        bench.commands.add(
            Command("back", "Images", "Back from the exemplar", self.go_back, ("Backspace", "Alt+Left"), section="go")
        )

    def build(self) -> None:
        self.caption = label(role="muted", wrap=True)
        self.release = button("Let go", lambda: self.hold(None), "link")
        self.cards = [self._card() for _ in range(SHOWN)]
        grid = QGridLayout()
        grid.setSpacing(6)
        self.cause = label(wrap=True)
        self.fix = button("Fix it…", lambda: self.offer(self.exemplars[0], QCursor.pos()))
        lead = QVBoxLayout()
        lead.addWidget(self.cause, 1)
        lead.addLayout(row(self.fix, None))
        grid.addWidget(self.cards[0], 0, 0)
        grid.addLayout(lead, 0, 1, 1, COLUMNS - 1)
        for number, card in enumerate(self.cards[1:], COLUMNS):
            grid.addWidget(card, *divmod(number, COLUMNS))
            grid.setColumnStretch(number % COLUMNS, 1)
        for number in range(3):
            grid.setRowStretch(number, 1)
        head = row(self.caption, self.release)
        head.setStretch(0, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 2, 12, 6)
        column.addLayout(head)
        column.addLayout(grid, 100)
        column.addStretch(1)
        self._show(None, -1, [])

    def refresh(self) -> None:
        project, result, place = self.session.project, self.session.result, self.spot
        if self._visit:
            return
        if project is None or result is None or place is None:
            self.session.reader.cancel("exemplars")
            self._show(None, -1, [])
        else:

            def show(found: tuple[Box, int, list[Exemplar]]) -> None:
                if found[2] or result.settled:  # the first answer to a stroke has none yet
                    self._show(*found)

            self.session.reader.submit(Job(lambda: _look_up(project, result, place), show, key="exemplars"))

    def hold(self, place: Place | None) -> None:
        """Keep to one place, wherever the pointer goes. Holding the same patch again lets go."""
        again = self.held and place and self._patch and self._patch.contains(*place)
        self._end_visit()
        self.held, self.spot = place is not None and not again, place or self.spot
        if self.held:
            self.bench.show_panel(self)
        self.place_changed.emit()

    def visit(self, exemplar: Exemplar) -> None:
        session, old = self.session, self._visit
        if exemplar.image is None or session.image is None:
            self.bench.say("This exemplar came from a model file, which holds no images.")
            return
        origin = (old.image, old.camera, old.place) if old else (session.image.id, self.bench.canvas.camera, self.spot)
        self._visit = _Visit(exemplar, *origin)
        session.reader.cancel("exemplars")
        session.open_image(exemplar.image, exemplar.box)
        self.bench.canvas.update()
        name = session.status.classes[exemplar.class_id].name
        buttons = {
            "Mend with the chosen class": lambda: (self.mend(exemplar, session.current_class), self.go_back()),
            "Drop it": lambda: (self.drop(exemplar), self.go_back()),
            "Back": self.go_back,
        }
        self.bench.banners.remove("exemplar")
        text = f"The marked patch is an exemplar of {name}. If it is wrong, paint over it, mend it or drop it."
        self.bench.banners.post("exemplar", text, "hint", buttons, closable=False)

    def go_back(self) -> None:
        if (visit := self._visit) and self.session.image:
            self.bench.banners.remove("exemplar")
            if self.session.image.id == visit.image:
                self._arrive()
            else:
                self.session.open_image(visit.image)

    def offer(self, exemplar: Exemplar, at: QPoint) -> None:
        if exemplar.image is not None:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction("Go to its source", lambda: self.visit(exemplar))
            for text, whole in (("Mend the patch as", False), ("Mend its whole stroke or region as", True)):
                mend = menu.addMenu(text)
                for number, entry in enumerate(self.session.status.classes):
                    if number != exemplar.class_id:
                        mend.addAction(menu_text(entry.name), partial(self.mend, exemplar, number, whole=whole))
            menu.addAction("Drop it", lambda: self.drop(exemplar))
            menu.popup(at)

    def mend(self, exemplar: Exemplar, class_id: int, *, whole: bool = False) -> None:
        """Give another class to the pixels that made the exemplar what it is, or to the `whole` of their stroke."""
        image, box = exemplar.image or -1, exemplar.box

        def mend(project: Project) -> Change | None:
            if whole:
                return project.paint(image, *_stroke_through(project, exemplar), class_id)
            return project.paint(image, box, project.layers.fixed(image)[box.slices] == exemplar.class_id, class_id)

        self.session.edit(
            mend, lambda did: self.bench.say("Mended." if did else "Choose another class to mend it with.")
        )

    def drop(self, exemplar: Exemplar) -> None:
        remark = "Dropped: its labels stay, but teach nothing."
        box = exemplar.box.grown(max(exemplar.box.shape) // 4 or 1)  # labels at its rim would make it an exemplar again
        self.session.edit(
            lambda project: project.editor.drop_exemplar(exemplar.image or -1, box), lambda _: self.bench.say(remark)
        )

    def _card(self) -> Card:
        card = Card(self.session)
        card.clicked.connect(lambda: card.exemplar and self.visit(card.exemplar))
        card.customContextMenuRequested.connect(
            lambda at: card.exemplar and self.offer(card.exemplar, card.mapToGlobal(at))
        )
        return card

    def _arrive(self) -> None:
        visit, image = self._visit, self.session.image
        if visit and image and image.id == visit.exemplar.image and "exemplar" in self.bench.banners.texts:
            return
        self._end_visit()
        self.spot, self.held = None, False
        if visit and image and image.id == visit.image:
            self.spot, self.held = visit.place, True
            self.bench.canvas.move_camera(visit.camera)
        self.place_changed.emit()

    def _end_visit(self) -> None:
        self._visit = None
        self.bench.banners.remove("exemplar")

    def _follow_pointer(self) -> None:
        place = self.session.pointer
        if place and not self.held and not self._visit and not self.bench.canvas.drawing:
            self.spot = place
            self.place_changed.emit()

    def _show(self, patch: Box | None, predicted: int, exemplars: list[Exemplar]) -> None:
        classes = len(self.session.status.classes)
        self._patch, self.exemplars = patch, [each for each in exemplars if each.class_id < classes]
        for number, card in enumerate(self.cards):
            card.take(self.exemplars[number] if number < len(self.exemplars) else None)
        if patch is None:
            text = "Point at a place to see the labelled patches that decided it. A right click holds them."
        elif self.exemplars:
            text = "Wrong? Fix its cause, or paint here."
        else:
            text = "The engine weighed no exemplars here."
        self.cause.setText(self._explain(self.exemplars[0], predicted) if self.exemplars else "")
        self.fix.setVisible(bool(self.exemplars) and self.exemplars[0].image is not None)
        self.caption.setText(text)
        self.release.setVisible(self.held)
        self.bench.canvas.update()

    def _explain(self, cause: Exemplar, predicted: int) -> str:
        classes, info = self.session.status.classes, self.session.infos.get(cause.image or -1)
        if predicted >= len(classes) or not cause.shares[predicted]:
            return "No exemplar backs the label here. This is the nearest."
        source = self.fontMetrics().elidedText(info.name, Qt.TextElideMode.ElideMiddle, 150) if info else "the model"
        return f"The likeliest cause of “{classes[predicted].name}” here is this patch of {source}."

    def _draw(self, painter: QPainter) -> None:
        canvas, image = self.bench.canvas, self.session.image
        if self._visit and image and image.id == self._visit.exemplar.image:
            rect = canvas.rect_of(self._visit.exemplar.box)
            draw_spotlight(painter, canvas.rect(), rect)
            draw_mark(painter, rect, MARK)
        elif self._patch and self.exemplars and self.isVisible() and (self.held or not canvas.underMouse()):
            draw_mark(painter, canvas.rect_of(self._patch))
