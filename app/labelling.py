"""The engine's thread. It owns the `Labeler`, and keeps the open image labelled."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal

from ..core.errors import BackboneUnavailable, LikewiseError
from ..core.project import LabelerOutdated, Project, Source, labeler_for, teach_from
from .canvas.camera import HUGE_PIXELS, Area
from .session import OpenImage, Session
from .worker import Job, Priority, Worker

if TYPE_CHECKING:
    from ..core import Labeler, Result

FALLBACK = "classic"
SETTLE_MILLISECONDS = 150  # of a still view, before a large image is labelled there
REFRESHED_LIVE = 5000  # images, up to which the list follows a batch as it runs


class Context:
    """What a job gets on the engine's thread."""

    def __init__(self, labelling: Labelling, project: Project) -> None:
        self.project = project
        self.progress = labelling.worker.progress
        self.send = labelling.worker.send
        self._labelling = labelling

    def taught(self) -> tuple[Labeler, Source]:
        """The labeler, up to date with the project, and what to save its predictions under. Ask after each yield."""
        return self._labelling.taught(self.project)

    @property
    def labeler(self) -> Labeler:
        return self.taught()[0]


class Labelling(QObject):
    engine_changed = Signal()  # `engine`, `device`, `scale` or `fallback`

    def __init__(self, session: Session, visible: Callable[[], Area]) -> None:
        super().__init__(session)
        self.session = session
        self.worker = Worker("engine", self)
        self.weights: Path | None = None
        self.engine, self.device = "", ""
        self.scale: float | None = None
        self.fallback: str | None = None
        """Why `classic` is standing in for the project's engine."""
        self._visible = visible
        self._asked: Area | None = None
        self._prepared: str | None = None
        self._labeler: Labeler | None = None  # this and the next two belong to the engine's thread
        self._owner: tuple[Project, Path | None] | None = None
        self._failure: tuple[str, str] | None = None  # the engine that could not be had, and why
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MILLISECONDS)
        self._settle.timeout.connect(self._label_if_moved)
        self._follow = QTimer(self, interval=1000)
        self._follow.timeout.connect(self._follow_batch)
        session.workers.append(self.worker)
        self.worker.failed.connect(session.failed)
        session.project_changed.connect(self._start)
        session.image_chosen.connect(lambda: self.worker.cancel("view"))
        session.image_changed.connect(self.relabel)
        session.lessons_changed.connect(self.relabel)

    def submit(self, work: Callable[[Context], Any], done: Callable[[Any], object] | None = None, **more: Any) -> Job:
        """Run `work(context)` on the engine's thread. The other arguments are those of `Job`."""
        assert self.session.project
        context = Context(self, self.session.project)
        return self.worker.submit(Job(lambda: work(context), done, **more))

    def batch(self, title: str, work: Callable[[Context], Any], done: Callable[[Any], object] | None = None) -> Job:
        """Long work that gives way to the image on screen. The image list follows what it does to the project."""
        self._follow.start()
        return self.submit(work, done, title=title, key=title, priority=Priority.BATCH, ended=self.session.refresh)

    def view_moved(self) -> None:
        if self.session.image and self.session.image.large:
            self._settle.start()

    def use_weights(self, folder: Path | None) -> None:
        """Try again for the backbone, from a folder or from the hub."""

        def forget(_: Context) -> None:
            self._failure = self._labeler = None

        self.weights, self._prepared = folder, None
        if self.session.project:
            self.submit(forget)
            self.relabel()

    def relabel(self) -> None:
        """Label the open image afresh, in place of any labelling that is under way, and then those that follow it."""
        session, image, status = self.session, self.session.image, self.session.status
        self.worker.cancel("view")
        self.worker.cancel("ahead")
        if not session.project or not status.classes:
            return
        if self._prepared != status.settings.engine:
            # A job of its own, so that a stroke doesn't cancel a download.
            self._prepared = status.settings.engine
            self.submit(Context.taught, title="Starting the engine")
        if image is None or image.file is None or image.id != session.image_id:
            return
        if not status.can_label:
            if not image.large:
                self.submit(lambda context: context.labeler.prefetch(image.file), key="ahead", priority=Priority.IDLE)
            return
        area = self._asked = self._visible()
        priority = Priority.VIEW if math.prod(area.box.shape) <= HUGE_PIXELS else Priority.IDLE
        work = partial(self._label, image=image, area=area)
        self.submit(work, self._labelled, title="Labelling", key="view", priority=priority)

    def taught(self, project: Project) -> tuple[Labeler, Source]:
        """For the engine's thread alone."""
        if self._owner != (project, self.weights):
            self._owner, self._labeler = (project, self.weights), None
        while True:
            wanted = project.settings.engine
            failure = self._failure[1] if self._failure and self._failure[0] == wanted else None
            options = {"weights": self.weights, "progress": self.worker.progress}
            try:
                labeler = labeler_for(project, self._labeler, engine=FALLBACK if failure else None, **options)
                if labeler is not self._labeler:
                    labeler.prepare()
                self._labeler = labeler
                source = teach_from(project, labeler)
            except LabelerOutdated:
                continue
            except BackboneUnavailable as error:
                if failure or project.settings.model:
                    raise
                self._failure = wanted, str(error)
                continue
            self.worker.send(self._describe, labeler.engine, labeler.device, self.scale, failure)
            return labeler, source

    def _start(self) -> None:
        self._prepared = None
        self._describe("", "", None, None)

    def _describe(self, engine: str, device: str, scale: float | None, fallback: str | None) -> None:
        if (engine, device, scale, fallback) != (self.engine, self.device, self.scale, self.fallback):
            self.engine, self.device, self.scale, self.fallback = engine, device, scale, fallback
            self.engine_changed.emit()

    def _label(self, context: Context, image: OpenImage, area: Area) -> Generator[None, None, float | None]:
        assert image.file
        project, (labeler, source) = context.project, context.taught()
        # A stored prediction that is up to date is on screen already; watching it be found again would only flicker.
        stored = not project.info(image.id, engine=labeler.engine).stale
        result = None
        steps = labeler.steps(image.file, area.box, project.fixed(image.id), step=area.step)
        for number, result in enumerate(steps):
            context.send(self._arrive, image, source, result, number == 0, not stored)
            yield
            if project.source(labeler.engine) != source:
                return None  # a newer request is on its way, and a job that ran meanwhile may have taught the labeler
        if result is not None:
            context.send(self._arrive, image, source, result, False, True)
            if not stored and not image.large:
                project.save_prediction(image.id, result.labels, source, confidence=float(result.confidence.mean()))
        return labeler.scale

    def _arrive(self, image: OpenImage, source: Source, result: Result, first: bool, show: bool) -> None:
        session = self.session
        if image is not session.image or source.codes != session.status.codes:
            return
        if first or not session.results or session.results[-1] is not result:
            # Results for a large image differ by the tiles that have arrived, so the latest holds all.
            session.results = [*([] if first or image.large else session.results), result]
            session.result_arrived.emit(result)
        if show and session.result is not result:
            session.show_result(result)

    def _labelled(self, scale: float | None) -> None:
        session = self.session
        if scale is None:
            return
        self._describe(self.engine, self.device, scale, self.fallback)
        session.refresh([] if session.image_id is None else [session.image_id])
        ahead = [image for offset in (1, 2, -1) if (image := session.neighbour(offset)) is not None]
        self.submit(lambda context: self._label_ahead(context, ahead), key="ahead", priority=Priority.IDLE)

    def _label_ahead(self, context: Context, images: list[int]) -> None:
        for image in _small(context.project, images):
            labeler, source = context.taught()
            try:
                if context.project.info(image, engine=labeler.engine).stale:
                    result = labeler.label(context.project.open(image), fixed=context.project.fixed(image))
                    context.project.save_prediction(
                        image, result.labels, source, confidence=float(result.confidence.mean())
                    )
                    context.send(self.session.refresh, [image])
            except LikewiseError:
                continue  # it is named when the user comes to it

    def _label_if_moved(self) -> None:
        if self._asked is None or not self._asked.covers(self._visible()):
            self.relabel()

    def _follow_batch(self) -> None:
        if not any(job.priority == Priority.BATCH for job in self.worker.jobs):
            self._follow.stop()
        elif len(self.session.infos) <= REFRESHED_LIVE and not self.session.editor.jobs:
            self.session.refresh(self.session.infos)


def _small(project: Project, images: list[int]) -> Iterator[int]:
    opened = (OpenImage.of(project, image) for image in images)
    return (image.id for image in opened if image.file and not image.large)
