"""Background threads. Each runs jobs one at a time, and hands their answers to the GUI thread."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import count
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from likewise.core.errors import Cancelled

REPORT_SECONDS = 0.05


class Priority(IntEnum):
    NOW = 0  # the user is waiting: in turn, and never paused
    VIEW = 1  # labelling what is on screen
    BATCH = 2
    IDLE = 3


@dataclass(eq=False)
class Job:
    """`work` runs on a worker's thread, and the callbacks on the GUI thread.

    A job that is not NOW gives way to more urgent ones. If `work` is a generator, that happens at its yields, and it
    carries on from there. Otherwise it happens when it reports progress, and `work` is called again from the start,
    so it should skip what it has already done.
    """

    work: Callable[[], Any]
    done: Callable[[Any], object] | None = None  # given what `work` returned; not called once cancelled
    failed: Callable[[Exception], object] | None = None  # by default the window shows the error
    title: str = ""  # shown in the status bar, with progress and a Cancel button
    key: Hashable | None = None  # a newer job with the same key cancels this one
    priority: Priority = Priority.NOW
    ended: Callable[[], object] | None = None  # called last, however it ended
    cancelled: bool = field(default=False, init=False)
    report: tuple[str, int, int] = field(default=("", 0, 0), init=False)  # the latest progress

    def cancel(self) -> None:
        self.cancelled = True


@dataclass(eq=False)
class _Turn:
    job: Job
    number: int
    paused: Generator[Any, None, Any] | None = None
    preempted: bool = False  # it was stopped for a more urgent job, and must run again whatever becomes of that one

    @property
    def rank(self) -> tuple[int, int]:
        return self.job.priority, self.number


class Worker(QObject):
    failed = Signal(object)  # the exception of a job with no `failed` of its own
    changed = Signal()  # a job with a title came, went or made progress
    _posted = Signal(object)

    def __init__(self, name: str, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs: list[Job] = []
        """Those that have not yet ended. For the GUI thread."""
        self._waiting: list[_Turn] = []
        self._running: _Turn | None = None
        self._numbers = count()
        self._wake = threading.Condition()
        self._closed = False
        self._reported = 0.0
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._serve, name=f"likewise-{name}", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> Job:
        if job.key is not None:
            self.cancel(job.key)
        with self._wake:
            if not self._closed:
                self.jobs.append(job)
                self._waiting.append(_Turn(job, next(self._numbers)))
                self._wake.notify_all()
        if job.title:
            self.changed.emit()
        return job

    def cancel(self, key: Hashable | None = None) -> None:
        """Cancel the jobs with a key, or all."""
        for job in self.jobs:
            if key is None or job.key == key:
                job.cancel()

    def close(self) -> None:
        """Take no more jobs. Those that are not cancelled still run, but nobody hears of them."""
        with self._wake:
            self._closed = True
            self._wake.notify_all()

    def join(self, seconds: float | None = None) -> bool:
        """Wait for a closed worker. Returns whether it has stopped."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def progress(self, what: str, done: int, total: int) -> None:
        """The `Progress` of the running job. Raises Cancelled when it should stop or give way."""
        turn = self._running
        if turn is None or threading.current_thread() is not self._thread:
            return
        if turn.job.cancelled or (turn.paused is None and self._preempt(turn)):
            raise Cancelled
        new, turn.job.report = what != turn.job.report[0], (what, done, total)
        if turn.job.title and (new or time.monotonic() - self._reported > REPORT_SECONDS):
            self._reported = time.monotonic()
            self._post(self.changed.emit)

    def wait_for_urgent(self, seconds: float) -> bool:
        """Block another thread while there are jobs that the user is waiting for. Returns whether they are over."""

        def calm() -> bool:
            return all(turn.job.priority > Priority.VIEW for turn in (*self._waiting, self._running) if turn)

        with self._wake:
            return self._wake.wait_for(calm, seconds)

    def send(self, callback: Callable[..., object], *values: Any) -> None:
        """Have the GUI thread call `callback(*values)`, unless the running job is cancelled by then."""
        assert self._running
        job = self._running.job
        self._post(lambda: job.cancelled or callback(*values))

    def _preempt(self, turn: _Turn) -> bool:
        """Whether the running job must give way."""
        with self._wake:
            turn.preempted |= any(o.job.priority < turn.job.priority for o in self._waiting if not o.job.cancelled)
        return turn.preempted

    def _serve(self) -> None:
        while self._next_turn():
            with self._wake:
                self._running = None  # so that an idle thread holds on to no job's arrays
                self._wake.notify_all()

    def _next_turn(self) -> bool:
        with self._wake:
            self._wake.wait_for(lambda: self._waiting or self._closed)
            if not self._waiting:
                return False
            turn = self._running = min(self._waiting, key=lambda turn: (not turn.job.cancelled, turn.rank))
            self._waiting.remove(turn)
            turn.preempted = False
        try:
            self._post(partial(self._end, turn.job, turn.job.done, self._advance(turn)))
        except Cancelled:
            if turn.job.cancelled or not turn.preempted:
                self._post(partial(self._end, turn.job, None, None))
            else:
                with self._wake:
                    self._waiting.append(turn)
        except Exception as error:
            self._post(partial(self._end, turn.job, turn.job.failed or self.failed.emit, error))
        return True

    def _advance(self, turn: _Turn) -> Any:
        if turn.job.cancelled:
            if turn.paused:
                turn.paused.close()
            raise Cancelled
        if turn.paused is None:
            answer = turn.job.work()
            if not isinstance(answer, Generator):
                return answer
            turn.paused = answer
        try:
            while not (turn.job.cancelled or self._preempt(turn)):
                next(turn.paused)
        except StopIteration as stop:
            return stop.value
        raise Cancelled

    def _post(self, call: Callable[[], object]) -> None:
        if not self._closed:
            self._posted.emit(call)

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()

    def _end(self, job: Job, callback: Callable[[Any], object] | None, value: Any) -> None:
        self.jobs.remove(job)
        try:
            if callback and not job.cancelled:
                callback(value)
        finally:
            if job.ended:
                job.ended()
            if job.title:
                self.changed.emit()
