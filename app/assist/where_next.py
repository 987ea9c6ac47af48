"""Where to look next: the key to the most doubtful region, and the images to label next."""

from __future__ import annotations

from PySide6.QtGui import QColor, QPainter

from likewise.core.arrays import Box
from likewise.core.project import State

from ..canvas.decor import draw_mark
from ..jobs.labelling import EngineContext
from ..jobs.worker import Job
from ..panels.base import PanelHost
from ..ui.actions import Command

SORT = "Evenly spaced"
OFFERED_FROM = 20  # images in a new project, from which a varied first few are offered unasked


class UncertainRegions:
    """Each press of the key goes to the next region, until the labels or the image change."""

    def __init__(self, bench: PanelHost) -> None:
        self._bench, self._session = bench, bench.session
        self._boxes: list[Box] = []
        self.marked: Box | None = None
        tip = "Go to where the engine is most in doubt in this image. Again: to the next such place."
        command = Command("doubt", "Images", "Most doubtful region", self.jump, ("J",), "target", tip, section="assist")
        self.action = bench.commands.add(command)
        bench.canvas.overlays.append(self._draw)
        for signal in (self._session.image_chosen, self._session.training_changed):
            signal.connect(self._forget)

    def jump(self) -> None:
        session = self._session
        project, image, result = session.project, session.image, session.results[-1] if session.results else None
        if self.marked:
            self._go_to((self._boxes.index(self.marked) + 1) % len(self._boxes))
            return
        if not project or not image or result is None:
            self._bench.say("There is no prediction to doubt yet.")
            return

        def find() -> list[Box]:
            from likewise.core.assist import doubtful_regions

            return list(dict.fromkeys(doubtful_regions(result, project.layers.held(image.id))))

        def take(boxes: list[Box]) -> None:
            self._boxes = boxes
            if boxes:
                self._go_to(0)
            else:
                self._bench.say("Nothing is in doubt here.")

        session.reader.submit(Job(find, take, key="doubt"))

    def _go_to(self, index: int) -> None:
        self.marked = self._boxes[index]
        self._session.place_wanted.emit(self.marked)
        self._bench.say(f"Doubtful region {index + 1} of {len(self._boxes)}. Paint a stroke in it, or press J again.")

    def _forget(self) -> None:
        self._session.reader.cancel("doubt")
        if self.marked:
            self.marked = None
            self._bench.canvas.update()

    def _draw(self, painter: QPainter) -> None:
        if self.marked:
            draw_mark(painter, self._bench.canvas.rect_of(self.marked).adjusted(-4, -4, 4, 4), QColor("#ffc94d"))


class Suggestions:
    """Puts the image list in an order that spreads the labelled images over the folder, and opens the first."""

    def __init__(self, bench: PanelHost) -> None:
        self._bench, self._session = bench, bench.session
        self._offered = False
        tip = "Order the list so that the labelled images spread over the folder, and open the first."
        keys, icon = ("Shift+J",), "lightbulb-on-outline"
        self.action = bench.commands.add(
            Command("suggest", "Images", "Suggest images to label", self.rank, keys, icon, tip, section="assist")
        )
        self._session.project_changed.connect(self._reset)
        self._session.images_listed.connect(self._offer)
        self._session.image_chosen.connect(self._offer)

    def rank(self) -> None:
        session, bench = self._session, self._bench
        bench.banners.remove("suggest")
        start = session.image_id, session.status.fingerprint

        def work(context: EngineContext) -> list[int]:
            from likewise.core.assist import rank_images

            return rank_images(context.project, progress=context.progress)

        def take(ranked: list[int]) -> None:
            places = {image: place for place, image in enumerate(ranked)}
            if not ranked:
                bench.say("Every image has labels already.")
                return
            bench.listing.add_sort(SORT, lambda info: places.get(info.id, len(places)))
            bench.listing.choose(sort=SORT)
            # Someone who has gone on working meanwhile is left where they are.
            if start == (session.image_id, session.status.fingerprint) and not bench.canvas.drawing:
                session.open_image(ranked[0])
            bench.say("The images at the top of the list are spread over the folder. Label the first few.")

        bench.labelling.batch("Choosing images", work, take)

    def _offer(self) -> None:
        infos = self._session.infos
        if any(self._session.status.class_pixels):
            self._offered = True
            self._bench.banners.remove("suggest")
        elif not self._offered and len(infos) >= OFFERED_FROM and self._session.status.revision >= 0:
            self._offered = True
            if all(info.state is State.UNTOUCHED for info in infos.values()):
                text = "Start with a few varied images, so that the engine meets all that the folder holds."
                self._bench.banners.post("suggest", text, "hint", {"Suggest some": self.rank})

    def _reset(self) -> None:
        self._offered = False
        self._bench.banners.remove("suggest")
        self._bench.listing.sorts.pop(SORT, None)
        self._bench.listing.choose()
