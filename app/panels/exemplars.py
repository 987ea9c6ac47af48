"""Why a place has its label: the taught patches that were weighed there, to visit, mend or drop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QPainter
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


SHOWN, COLUMNS = 9, 3
REST_MILLISECONDS = 90  # so that a pointer on its way to the panel leaves the exemplars as they are


def _look_up(project: Project, result: Result, place: Place) -> tuple[Box, int, list[Exemplar]]:
    patch, candidates = result.candidates(int(place[0]), int(place[1]))
    found = []
    for candidate in sorted(candidates, key=lambda each: -each.weight)[:SHOWN]:
        try:
            found.append(describe(project, candidate))
        except LikewiseError:
            continue  # its file has gone since it was taught, which the image list shows
    return patch, len(candidates), found


@dataclass(frozen=True)
class _Visit:
    exemplar: Exemplar
    image: int  # where the user came from
    camera: Camera
    place: Place | None


class ExemplarsPanel(Panel):
    title, icon = "Exemplars", "image-multiple-outline"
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
        for number, card in enumerate(self.cards):
            grid.addWidget(card, *divmod(number, COLUMNS))
            grid.setColumnStretch(number % COLUMNS, 1)
        head = row(self.caption, self.release)
        head.setStretch(0, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 2, 12, 6)
        column.addLayout(head)
        column.addLayout(grid, 100)
        column.addStretch(1)
        self._show(None, 0, [])

    def refresh(self) -> None:
        project, result, place = self.session.project, self.session.result, self.spot
        if self._visit:
            return
        if project is None or result is None or place is None:
            self.session.reader.cancel("exemplars")
            self._show(None, 0, [])
        else:

            def show(found: tuple[Box, int, list[Exemplar]]) -> None:
                if found[1] or result.settled:  # the first answer to a stroke has none yet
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
            mend = menu.addMenu("Mend as")
            for number, entry in enumerate(self.session.status.classes):
                mend.addAction(menu_text(entry.name), lambda number=number: self.mend(exemplar, number))
            menu.addAction("Drop it", lambda: self.drop(exemplar))
            menu.popup(at)

    def mend(self, exemplar: Exemplar, class_id: int) -> None:
        """Give another class to the pixels that made the exemplar what it is."""
        image, box = exemplar.image or -1, exemplar.box

        def mend(project: Project) -> Change | None:
            return project.paint(image, box, project.fixed(image)[box.slices] == exemplar.class_id, class_id)

        self.session.edit(
            mend, lambda did: self.bench.say("Mended." if did else "Choose another class to mend it with.")
        )

    def drop(self, exemplar: Exemplar) -> None:
        remark = "Dropped: its labels stay, but teach nothing."
        box = exemplar.box.grown(max(exemplar.box.shape) // 4 or 1)  # labels at its rim would make it an exemplar again
        self.session.edit(
            lambda project: project.drop_exemplar(exemplar.image or -1, box), lambda _: self.bench.say(remark)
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

    def _show(self, patch: Box | None, count: int, exemplars: list[Exemplar]) -> None:
        classes = len(self.session.status.classes)
        self._patch, self.exemplars = patch, [each for each in exemplars if each.class_id < classes]
        for number, card in enumerate(self.cards):
            card.take(self.exemplars[number] if number < len(self.exemplars) else None)
        if patch is None:
            text = "Point at a place to see the labelled patches that decided it. A right click holds them."
        elif exemplars:
            text = (
                f"The {len(exemplars)} heaviest of {count}" if count > len(exemplars) else "All that were weighed here"
            )
        else:
            text = "The engine weighed no exemplars here."
        self.caption.setText(text)
        self.release.setVisible(self.held)
        self.bench.canvas.update()

    def _draw(self, painter: QPainter) -> None:
        canvas, image = self.bench.canvas, self.session.image
        if self._visit and image and image.id == self._visit.exemplar.image:
            rect = canvas.rect_of(self._visit.exemplar.box)
            draw_spotlight(painter, canvas.rect(), rect)
            draw_mark(painter, rect, MARK)
        elif self._patch and self.exemplars and self.isVisible() and (self.held or not canvas.underMouse()):
            draw_mark(painter, canvas.rect_of(self._patch))
