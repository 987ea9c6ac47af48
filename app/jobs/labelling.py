"""The engine's thread. It owns the `Labeler`, and keeps the open image labelled."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from likewise.core.errors import FileError, LikewiseError
from likewise.core.project import ImageInfo, Project, Provenance

from ..state.camera import WHOLE_PIXELS, Area
from ..state.session import Session
from ..state.status import OpenImage
from .worker import Job, Priority

if TYPE_CHECKING:
    from likewise.core import Labeler, Result
    from likewise.core.batch import ProjectLabeler

T = TypeVar("T")
FALLBACK = "classic"
SETTLE_MILLISECONDS = 150  # of a still view, before a large image is labelled there
LOOKAHEAD = 8  # places down the list within which untouched images get a first prediction in idle time
SPREAD_PLANES = 200  # around the open one, that are kept up to date in idle time; Label all does the rest
RESULT_BYTES = 400 << 20  # of earlier iterations and idle work, counting a probability for each class and pixel
REFRESHED_LIVE = 5000  # images, up to which the list follows a batch as it runs


class EngineContext:
    """What a job gets on the engine's thread."""

    def __init__(self, labelling: Labelling, project: Project) -> None:
        self.project = project
        self.progress = labelling.worker.progress
        self.send = labelling.worker.send
        self._labelling = labelling

    def taught(self) -> tuple[Labeler, Provenance]:
        """The labeler, up to date with the project, and what to save its predictions under. Ask after each yield."""
        labeler, source = (owner := self.project_labeler).sync()
        self.send(self._labelling.describe, labeler.engine, labeler.device, self._labelling.scale, owner.unavailable)
        return labeler, source

    @property
    def project_labeler(self) -> ProjectLabeler:
        return self._labelling.labeler_of(self.project)

    @property
    def labeler(self) -> Labeler:
        return self.taught()[0]


class Labelling(QObject):
    engine_changed = Signal()  # `engine`, `device`, `scale` or `fallback`
    refused = Signal(str)  # why the open image can't be labelled, or "" when that is over

    def __init__(self, session: Session, visible: Callable[[], Area]) -> None:
        super().__init__(session)
        self.session = session
        self.worker = session.new_worker("engine")
        self._exporter = session.new_worker("export")
        self.weights: Path | None = None
        self.engine, self.device = "", ""
        self.scale: float | None = None
        self.fallback: str | None = None
        """Why `classic` is standing in for the project's engine."""
        self._visible = visible
        self._asked: Area | None = None
        self._named: set[str] = set()
        self._prepared: str | None = None
        self._labeler: ProjectLabeler | None = None  # it belongs to the engine's thread
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MILLISECONDS)
        self._settle.timeout.connect(self._label_if_moved)
        self._follow = QTimer(self, interval=1000)
        self._follow.timeout.connect(self._follow_batch)
        session.project_changed.connect(self._start)
        session.image_chosen.connect(self._leave_image)
        session.image_changed.connect(self.relabel)
        session.training_changed.connect(self.relabel)

    def submit(
        self, work: Callable[[EngineContext], Any], done: Callable[[Any], object] | None = None, **more: Any
    ) -> Job:
        """Run `work(context)` on the engine's thread. The other arguments are those of `Job`."""
        assert self.session.project
        context = EngineContext(self, self.session.project)
        return self.worker.submit(Job(lambda: work(context), done, **more))

    def batch(
        self, title: str, work: Callable[[EngineContext], Any], done: Callable[[Any], object] | None = None
    ) -> Job:
        """Long work that gives way to the image on screen. The image list follows what it does to the project."""
        self._follow.start()
        return self.submit(work, done, title=title, key=title, priority=Priority.BATCH, ended=self.session.refresh)

    def from_snapshot(self, title: str, work: Callable[[ProjectLabeler], T], done: Callable[[T], object]) -> None:
        """Long work on the project and the model as they are now, which later edits neither reach nor restart.

        It has a thread of its own, and pauses while the image on screen is being labelled.
        """
        exporter = self._exporter

        def progress(what: str, done: int, total: int) -> None:
            exporter.progress(what, done, total)
            while not self.worker.wait_for_urgent(0.2):
                exporter.progress(what, done, total)

        def start(labeler: ProjectLabeler) -> None:
            def run() -> T:
                with labeler.project:
                    return work(labeler)

            exporter.submit(Job(run, done, title=title, priority=Priority.BATCH, ended=self.session.refresh))

        self._follow.start()
        # An empty edit first, so that strokes still on their way to the project count too.
        self.session.edit(
            lambda _: None,
            lambda _: self.submit(lambda context: context.project_labeler.snapshot(progress), start, title=title),
        )

    @property
    def exporting(self) -> bool:
        return any(not job.cancelled for job in self._exporter.jobs)

    def view_moved(self) -> None:
        if self.session.image and self.session.image.large:
            self._settle.start()

    def make_way(self) -> None:
        """A stroke has begun, so stop the idle work that its answer would have to wait for."""
        self.worker.cancel("ahead")

    def use_weights(self, folder: Path | None) -> None:
        """Try again for the backbone, from a folder or from the hub."""

        def forget(_: EngineContext) -> None:
            self._labeler = None

        self.weights, self._prepared = folder, None
        if self.session.project:
            self.submit(forget)
            self.relabel()

    def relabel(self) -> None:
        """Label the open image afresh, in place of any labelling that is under way, and then those that follow it."""
        session, image, status = self.session, self.session.image, self.session.status
        self._leave_image()
        if not session.project or image is None or status.revision < 0:
            return  # the first image comes before the engine's imports
        if not status.can_label:
            self.submit(lambda _: _rehearse(), key="rehearse", priority=Priority.IDLE)
        if not status.classes:
            return
        if self._prepared != status.settings.engine:
            # A job of its own, so that a stroke doesn't cancel a download.
            self._prepared = status.settings.engine
            self.submit(EngineContext.taught, title="Starting the engine")
        if image.file is None or image.id != session.image_id:
            return
        if not status.can_label:
            if not image.large:  # a large one's working scale, and so its features, depend on the labels
                self.submit(lambda context: _prefetch(context, image), key="view", priority=Priority.IDLE)
            return
        area = self._asked = self._visible()
        priority = Priority.IDLE if area.huge else Priority.VIEW
        work = partial(self._label, image=image, area=area)
        self.submit(
            work,
            self._labelled,
            failed=self.session.explaining(self.refused.emit),
            title="Labelling",
            key="view",
            priority=priority,
        )

    def labeler_of(self, project: Project) -> ProjectLabeler:
        """For the engine's thread alone."""
        from likewise.core.batch import ProjectLabeler

        if not self._labeler or (self._labeler.project, self._labeler.weights) != (project, self.weights):
            project.predictions.weights = self.weights
            self._labeler = ProjectLabeler(project, fallback=FALLBACK, progress=self.worker.progress)
        return self._labeler

    def _start(self) -> None:
        self._prepared = None
        self.describe("", "", None, None)

    def _leave_image(self) -> None:
        self.worker.cancel("view")
        self.worker.cancel("ahead")
        self.refused.emit("")

    def describe(self, engine: str, device: str, scale: float | None, fallback: str | None) -> None:
        if (engine, device, scale, fallback) != (self.engine, self.device, self.scale, self.fallback):
            self.engine, self.device, self.scale, self.fallback = engine, device, scale, fallback
            self.engine_changed.emit()

    def _label(self, context: EngineContext, image: OpenImage, area: Area) -> Generator[None, None, bool]:
        context.taught()
        owner = context.project_labeler
        labeler, source = owner.fit()
        context.progress("", 0, 0)
        context.send(self._show_scale, labeler.scale)
        context.send(self._name_unreadable, list(owner.unreadable.values()))
        # A stored prediction that is up to date is on screen already; watching it be found again would only flicker.
        stored = not owner.is_stale(image.id)
        if stored and area.huge:
            return True
        for number, result in enumerate(owner.steps(image.id, area.box, area.step)):
            context.send(self._arrive, image, source, result, number == 0, result.settled or not stored)
            yield
            if area.huge and not owner.is_stale(image.id):
                break  # Label all has done it meanwhile
        return context.project.predictions.source(labeler.engine) == source  # if not, a newer request is on its way

    def _name_unreadable(self, lines: list[str]) -> None:
        """Each labelled image that can't be read, and so teaches nothing, is named once."""
        if line := next((line for line in lines if line not in self._named), None):
            self._named.add(line)
            self.session.failed.emit(LikewiseError(f"{line.rstrip('.')}. Its labels are kept, but teach nothing."))

    def _show_scale(self, scale: float) -> None:
        self.describe(self.engine, self.device, scale, self.fallback)

    def _arrive(self, image: OpenImage, source: Provenance, result: Result, first: bool, show: bool) -> None:
        session = self.session
        if image is not session.image or source.codes != session.status.codes:
            return
        room = _room(result.labels.size, source)
        if room < 2 and not (result.settled or first) and not image.large:
            return
        if first or not session.results or session.results[-1] is not result:
            # Results for a large image differ by the tiles that have arrived, so the latest holds all.
            earlier = [] if first or image.large or room < 2 else session.results[1 - room :]
            session.results = [*earlier, result]
            session.result_arrived.emit(result)
        if show and session.result is not result:
            session.show_result(result)

    def _labelled(self, finished: bool) -> None:
        session, here = self.session, self.session.image_id
        if not finished or here is None:
            return
        session.refresh([here])
        if (image := session.image) and image.file and image.file.planes > 1 and not image.huge:
            self.submit(
                partial(self._spread, image=image), key="ahead", priority=Priority.IDLE, title="Spreading labels"
            )
            return
        near = [session.neighbour(offset) for offset in (1, 2, -1)]
        farther = [session.neighbour(offset) for offset in range(3, LOOKAHEAD + 1)]
        images = {image: image in near for image in (*near, here, *farther) if image is not None}
        job = self.submit(partial(self._label_ahead, images=images), key="ahead", priority=Priority.IDLE)
        job.ended = lambda: job.cancelled and session.refresh(images)  # it may have saved one without saying so

    def _spread(self, context: EngineContext, image: OpenImage) -> None:
        """Predict the planes from the nearest key plane to the open one, show that again, and then those around it."""
        owner, project = context.project_labeler, context.project

        def predict(wanted: int) -> None:
            for plane, after in zip_longest(needed := owner.needed(wanted, context.progress), needed[1:]):
                context.progress("", 0, 0)
                with suppress(FileError):  # it is named when the user comes to it
                    owner.predict(plane, context.progress, after)
                    context.send(self.session.refresh, [plane])

        if owner.is_stale(image.id):
            predict(image.id)
            if not owner.is_stale(image.id):
                context.send(self.relabel)
                return
        row, order = project.store.image(image.id), owner.order(image.id)
        for plane in order.around(row.plane, SPREAD_PLANES) if order else ():
            if other := project.find(row.path, plane):
                predict(other)
        if row.planes <= SPREAD_PLANES + 1:
            project.objects.link_planes(image.id, context.progress)

    def _label_ahead(self, context: EngineContext, images: dict[int, bool]) -> None:
        """Give each image a first prediction. The small ones that map to True are also kept up to date."""

        def due(info: ImageInfo, image: OpenImage) -> bool:
            return info.stale and (info.confidence is None or (images[image.id] and not image.large))

        project = context.project
        for number in images:
            try:
                image, (labeler, source) = OpenImage.of(project, number), context.taught()
                if image.file and not image.huge and due(project.info(number, engine=labeler.engine), image):
                    _prefetch(context, image)
                    if _room(min(math.prod(image.shape), WHOLE_PIXELS), source):
                        context.project_labeler.predict(number, context.progress)
                        context.send(self.session.refresh, [number])
            except LikewiseError:
                continue  # it is named when the user comes to it

    def _label_if_moved(self) -> None:
        if self._asked is None or not self._asked.covers(self._visible()):
            self.relabel()

    def _follow_batch(self) -> None:
        if not any(job.priority == Priority.BATCH for job in (*self.worker.jobs, *self._exporter.jobs)):
            self._follow.stop()
        elif len(self.session.infos) <= REFRESHED_LIVE and not self.session.editor.jobs:
            self.session.refresh(self.session.infos)


def _room(pixels: int, source: Provenance) -> int:
    """How many results of this size may be in memory besides the one on show."""
    return RESULT_BYTES // (4 * pixels * len(source.codes))


def _prefetch(context: EngineContext, image: OpenImage) -> None:
    """Compute features a region at a time, giving way in between."""
    assert image.file
    labeler = context.labeler
    context.progress("", 0, 0)
    with suppress(LikewiseError):  # the canvas names a file that can't be read
        for region in labeler.regions(image.shape):
            labeler.prefetch(image.file, region)
            context.progress("", 0, 0)


@cache
def _rehearse() -> None:
    """Label a tiny picture, so that the engine is imported and compiled by the time the first strokes are made."""
    from likewise.core import Labeler

    pixels = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    labeler = Labeler(["left", "right"], FALLBACK)
    labeler.teach("rehearsal", pixels, np.indices((48, 48))[1] // 24)
    labeler.label(pixels)
