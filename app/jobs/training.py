"""Trains the decoder whenever the user pauses, and lets it take over."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from likewise.core.engine.presets import TILED

from .labelling import EngineContext, Labelling
from .worker import Job, Priority

if TYPE_CHECKING:
    from likewise.core import Labeler
    from likewise.core.engine.decoder.model import Decoder

PAUSE_MILLISECONDS = 6000  # without a change to the labels, before training starts
RETRY_MILLISECONDS = 500  # while the user or the engine is busy


class DecoderTraining(QObject):
    """Training runs in a process of its own at the lowest priority, on the labels as they were when it began.

    Further strokes leave it running, since it stays valid. Erased or changed labels stop it.
    """

    changed = Signal()  # `enabled`, `percent`, `in_use` or `failure`

    def __init__(self, labelling: Labelling, drawing: Callable[[], bool], enabled: bool) -> None:
        super().__init__(labelling)
        self._labelling, self._session, self._drawing = labelling, labelling.session, drawing
        self.worker = self._session.new_worker("decoder")
        self.enabled, self.in_use, self.failure = enabled, False, ""
        self.percent: int | None = None
        """None unless it is training."""
        self._status = self._session.status
        self._finished: Decoder | None = None  # it waits for a quiet moment
        self._tried = ""  # the fingerprint of the last labeler that was trained, or failed to be
        self._pause = QTimer(self, singleShot=True)
        self._pause.timeout.connect(self._act)
        self._session.training_changed.connect(self._follow)

    @property
    def available(self) -> bool:
        return self._session.status.can_label and self._labelling.engine in TILED

    def enable(self, on: bool) -> None:
        """Switching it off also drops the project's decoder, so that the instant learner answers alone."""
        self.enabled = on
        self._stop()
        if not on:
            self._session.edit(lambda project: project.predictions.set_decoder(None))
        self._pause.start(RETRY_MILLISECONDS)

    def _stop(self) -> None:
        self.worker.cancel()
        self._labelling.worker.cancel("decoder")
        self._finished, self._tried, self.failure = None, "", ""
        self._show(None)

    def _follow(self) -> None:
        old, new = self._status, self._session.status
        self._status = new
        fewer = any(now < then for then, now in zip(old.class_pixels, new.class_pixels, strict=False))
        if fewer or new.codes[: len(old.codes)] != old.codes or new.settings != old.settings:
            self._stop()
        if self.in_use:
            self._inspect(start=False)
        self._pause.start(PAUSE_MILLISECONDS)

    def _act(self) -> None:
        if not (self._session.project and self._session.status.can_label) or self.worker.jobs:
            return
        # A new decoder makes predictions stale, so it must not come in the middle of a gesture or of Label all.
        if self._drawing() or any(job.priority < Priority.IDLE for job in self._labelling.worker.jobs):
            self._pause.start(RETRY_MILLISECONDS)
        elif decoder := self._finished:
            self._finished = None
            self._session.edit(
                lambda project: project.predictions.set_decoder(decoder.id, decoder.to_bytes()), self._taken
            )
        else:
            self._inspect(start=self.enabled)

    def _taken(self, _: None) -> None:
        self._show(None)
        self._inspect(start=False)

    def _inspect(self, *, start: bool) -> None:
        """Ask the engine's thread whether a decoder counts, and with `start` train one if the labels have changed."""

        def look(context: EngineContext) -> tuple[bool, str, Labeler | None]:
            labeler = context.project_labeler.fit()[0]
            return bool(labeler.decoders_in_use), labeler.fingerprint, None if labeler.trained else labeler.copy()

        def seen(answer: tuple[bool, str, Labeler | None]) -> None:
            self.in_use, fingerprint, labeler = answer
            if start and labeler and fingerprint != self._tried and not self.worker.jobs:
                self._tried, self.failure, self.percent = fingerprint, "", 0
                job = Job(lambda: self._train(labeler), self._trained, self._failed, priority=Priority.IDLE)
                job.ended = lambda: self._pause.isActive() or self._pause.start(RETRY_MILLISECONDS)
                self.worker.submit(job)
            self.changed.emit()

        if (
            self._session.project and self._session.status.can_label
        ):  # the labelling of the open image reports what goes wrong here
            self._labelling.submit(look, seen, failed=lambda _: None, key="decoder", priority=Priority.IDLE)
        else:
            seen((False, "", None))

    def _train(self, labeler: Labeler) -> Decoder | None:
        """The new decoder, unless it changes nothing. This runs on the worker's thread."""
        from likewise.core.engine.decoder.process import TRAINING

        shown, before = 0, labeler.decoders_in_use

        def progress(what: str, done: int, total: int) -> None:
            nonlocal shown
            self.worker.progress(what, done, total)
            while not self._labelling.worker.wait_for_urgent(0.2):
                self.worker.progress(what, done, total)
            if what == TRAINING and 99 * done // total > shown:
                self.worker.send(self._show, shown := 99 * done // total)

        labeler.progress = progress
        labeler.train(background=True)
        return labeler.decoder if labeler.decoders_in_use != before else None

    def _trained(self, decoder: Decoder | None) -> None:
        self._finished = decoder
        self._show(100 if decoder else None)

    def _failed(self, error: Exception) -> None:
        self.failure = str(error)
        self._show(None)
        self._session.failed.emit(error)

    def _show(self, percent: int | None) -> None:
        self.percent = percent
        self.changed.emit()
