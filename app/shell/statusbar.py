"""The status bar: work under way, what is under the pointer, the engine, and whether all is saved."""

from __future__ import annotations

from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QMenu, QProgressBar, QSizePolicy, QStatusBar, QToolButton

from likewise.core.images import ImageSource
from likewise.core.images.channels import ChannelSettings, channels_of
from likewise.core.project import IGNORED

from ..jobs.worker import Job, Priority
from ..ui.widgets import icon_button, label, tooltip
from .decoder_mark import DecoderMark
from .workbench import Workbench

REMARK_MILLISECONDS = 6000
LIKELIEST = 3


class StatusBar(QStatusBar):
    def __init__(self, bench: Workbench, scale_menu: QMenu) -> None:
        super().__init__()
        self._bench, session = bench, bench.session
        self.remark, self.pointer, self.work, self.zoom = label(), label(), label(), label()
        self.engine, self.saved, self.values = label(), label(), label(role="muted")
        self.progress, self.scale, self.decoder = QProgressBar(), QToolButton(), DecoderMark(bench)
        self.cancel = icon_button("close-circle-outline", "Cancel", self._cancel)
        self.cancel.setIconSize(self.cancel.iconSize() * 0.85)
        self.progress.setFixedWidth(90)
        self.scale.setMenu(scale_menu)
        self.scale.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.scale.setToolTip("The working scale: how closely the engine looks. Click to choose it yourself.")
        self.setSizeGripEnabled(False)
        for widget, stretch in ((self.pointer, 3), (self.values, 3), (self.remark, 9)):
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            self.addWidget(widget, stretch)
        self.remark.hide()
        for widget in (
            self.work,
            self.progress,
            self.cancel,
            self.decoder,
            self.engine,
            self.scale,
            self.zoom,
            self.saved,
        ):
            self.addPermanentWidget(widget)
        self.pointer.setMinimumHeight(self.cancel.sizeHint().height())
        self.work.setFrameShape(QFrame.Shape.NoFrame)
        self.work.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._forget = QTimer(self, singleShot=True, interval=REMARK_MILLISECONDS)
        self._forget.timeout.connect(self.remark.hide)
        self._forget.timeout.connect(self.values.show)
        bench.said.connect(self._say)
        for worker in session.workers:
            worker.changed.connect(self._show_work)
        self._reading = QTimer(self, singleShot=True, interval=0)  # once for a burst of moves
        self._reading.timeout.connect(self._read_pointer)
        for signal in (session.pointer_moved, bench.canvas.frame_changed):
            signal.connect(self._reading.start)
        for signal in (
            session.status_changed,
            session.project_changed,
            bench.labelling.engine_changed,
            bench.canvas.camera_changed,
        ):
            signal.connect(self._show_state)
        self._show_work()
        self._show_state()

    def _say(self, text: str) -> None:
        self.remark.setText(text)
        self.remark.setToolTip(tooltip(text))
        self.values.hide()
        self.remark.show()
        self._forget.start()

    def _job(self) -> Job | None:
        """The one to show: long work before the labelling of the open image, which comes and goes."""
        jobs = [job for worker in self._bench.session.workers for job in worker.jobs if job.title and not job.cancelled]
        return min(jobs, key=lambda job: (job.key == "view", job.priority == Priority.NOW), default=None)

    def _cancel(self) -> None:
        if job := self._job():
            job.cancel()
            self._say(f"Cancelled: {job.title}")
            self._show_work()

    def _show_work(self) -> None:
        job = self._job()
        for widget in (self.work, self.progress, self.cancel):
            widget.setVisible(job is not None)
        if job:
            what, done, total = job.report
            self.work.setText((what or job.title) + (f": {done:,} of {total:,}" if total > 1 else "…"))
            self.progress.setRange(0, 1000 if total > 1 else 0)
            self.progress.setValue(1000 * done // max(total, 1))

    def _show_state(self) -> None:
        session, labelling = self._bench.session, self._bench.labelling
        chosen = session.status.settings.scale
        self.engine.setText(
            f"{labelling.engine} on {labelling.device.partition(' (')[0]}" + " ⓘ" * (" (" in labelling.device)
        )
        self.engine.setToolTip(tooltip(f"The {labelling.engine} engine, on the {labelling.device}"))
        self.engine.setVisible(bool(labelling.engine))
        self.scale.setText(f"Scale {chosen:.2g}×" if chosen else f"Scale {labelling.scale or 0:.2g}× auto")
        self.scale.setVisible(bool(chosen or labelling.scale))
        self.zoom.setText(f"{self._bench.canvas.camera.zoom * self.devicePixelRatioF():.0%}" if session.image else "")
        self.saved.setText("" if session.project is None else "Not saved" if session.status.unsaved else "Saved")

    def _read_pointer(self) -> None:
        session, frame = self._bench.session, self._bench.canvas.current
        place, result, classes = session.pointer, session.result, session.status.classes
        if place is None or frame is None or not frame.contains(*place):
            session.reader.cancel("pointer")
            session.reader.cancel("values")
            self.pointer.clear()
            self.values.clear()
            return
        row, column, index = int(place[0]), int(place[1]), frame.area.index(*place)
        if file := frame.request.image.file:
            read = partial(_values, file, session.display.channels, row, column)
            session.reader.submit(Job(read, self.values.setText, lambda _: self.values.clear(), key="values"))
        shown = int(frame.shown[index])
        name = classes[shown].name if 0 <= shown < len(classes) else "ignored" if shown == IGNORED else "unlabelled"
        text = f"x {column}, y {row}     "
        if (number := int(frame.objects.numbers[index])) and not session.display.heat:
            each = frame.objects.all[number]
            sureness = "" if each.confidence is None else f", {each.confidence:.0%} confident"
            session.reader.cancel("pointer")
            self.pointer.setText(f"{text}{classes[each.label].name} {number}: {each.area:,} px, {each.state}{sureness}")
            return
        if shown < 0 or frame.held[index] >= 0 or result is None or not (result.settled or session.display.heat):
            layer = ", painted" if frame.painted[index] >= 0 else ", accepted" if frame.held[index] >= 0 else ""
            session.reader.cancel("pointer")
            self.pointer.setText(text + name + layer)
            return

        def work() -> str:
            chances = result.probabilities_at(row, column)
            best = [number for number in np.argsort(-chances)[:LIKELIEST] if chances[number] >= 0.005]
            return text + ("  ·  ".join(f"{classes[number].name} {chances[number]:.0%}" for number in best) or name)

        session.reader.submit(Job(work, self.pointer.setText, key="pointer"))


def _values(file: ImageSource, settings: ChannelSettings, row: int, column: int) -> str:
    """The pixel's values as stored: all of a picture's, or those of the channels on show by name."""
    pixel, channels = file[row : row + 1, column : column + 1], channels_of(file.header, settings)
    if np.ma.is_masked(pixel):
        return "no data"
    numbers = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in pixel.ravel().tolist()]
    if len(numbers) == 1 or file.header.is_colour:
        return ("RGB " if file.header.is_colour else "value ") + ", ".join(numbers)
    return "  ·  ".join(f"{c.name}: {number}" for c, number in zip(channels, numbers, strict=True) if c.visible)
