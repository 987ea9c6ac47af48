"""The When to stop drawer: the estimated accuracy, by class and as the work goes on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QVBoxLayout

from likewise.core.errors import LikewiseError

from ..jobs.worker import Job, Priority
from ..panels.base import Panel, PanelHost
from ..panels.grid import DataTable
from ..ui.actions import Command
from ..ui.widgets import label

if TYPE_CHECKING:
    from likewise.core.assist import Accuracy


PAUSE_MILLISECONDS = 3000  # without an edit, before the estimate is made again


class StoppingPanel(Panel):
    """While it is open it follows the work, on a thread and a labeler of its own, and a stroke stops it."""

    title, icon, place = "When to stop", "flag-checkered", "bottom"
    about = "The accuracy to expect on the images that you have not labelled."

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        self.history: list[Accuracy] = []
        self.pause = QTimer(self, singleShot=True, interval=PAUSE_MILLISECONDS)
        self.pause.timeout.connect(self.refresh_if_shown)
        tip = "Estimate the accuracy on the rest of the folder, from the images that you corrected and accepted."
        show = Command(
            "accuracy", "Images", self.title, lambda: bench.show_panel(self), (), self.icon, tip, None, "assist"
        )
        bench.commands.add(show)

    def build(self) -> None:
        from .accuracy_plot import AccuracyPlot

        self.figure, self.note = label(role="title"), label(role="muted", wrap=True)
        self.plot, self.table = AccuracyPlot(), DataTable("Accuracy by class")
        words = QVBoxLayout()
        words.addWidget(self.figure)
        words.addWidget(self.note)
        words.addStretch()
        self.note.setFixedWidth(240)
        self.table.setFixedWidth(190)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        line = QHBoxLayout(self)
        line.setContentsMargins(12, 2, 12, 8)
        line.setSpacing(14)
        line.addLayout(words)
        line.addWidget(self.plot, 1)
        line.addWidget(self.table)
        self.session.training_changed.connect(self._wait)
        self.session.classes_changed.connect(self._wait)
        self.session.project_changed.connect(lambda: self._show([], ""))

    def refresh(self) -> None:
        project, labelling, chores = self.session.project, self.bench.labelling, self.session.chores
        if project is None:
            return
        if self.bench.canvas.drawing:
            self.pause.start()
            return
        engine, weights = labelling.engine if labelling.fallback else None, labelling.weights

        def work() -> tuple[list[Accuracy], str]:
            from likewise.core.assist import accuracy_history, estimate_accuracy

            chores.send(self._show, accuracy_history(project), "Bringing it up to date…")
            try:
                estimate_accuracy(project, engine=engine, weights=weights, progress=chores.progress)
            except LikewiseError as error:
                return [], str(error)
            return accuracy_history(project), ""

        job = Job(work, lambda found: self._show(*found), None, "Estimating accuracy", "accuracy", Priority.IDLE)
        chores.submit(job)

    def hideEvent(self, event: QEvent) -> None:
        self.session.chores.cancel("accuracy")

    def _wait(self) -> None:
        self.session.chores.cancel("accuracy")
        self.pause.start()

    def _show(self, history: list[Accuracy], remark: str) -> None:
        self.history, classes = history, self.session.status.classes
        self.plot.show_history(history, classes)
        self.figure.setText(f"{history[-1].miou:.0f}% mIoU" if history else "No estimate")
        self.note.setText(remark or (_reading(history) if history else ""))
        iou = history[-1].iou if history else {}
        weakest_first = sorted(classes, key=lambda entry: iou.get(entry.name, 101))
        self.table.fill(
            ("Class", "IoU, %"),
            [(entry.name, round(iou[entry.name]) if entry.name in iou else None) for entry in weakest_first],
        )


def _reading(history: list[Accuracy]) -> str:
    now = history[-1]
    margin = "" if now.error is None else f", with a standard error of {now.error:.1f}"
    text = f"Expected on the other images{margin}. Images left out and scored: {now.scored}."
    if now.corrected:
        text += " It is measured against what you accepted, so errors that you let pass count as right."
    if earlier := [each for each in history if each.labelled <= 0.75 * now.labelled]:
        text += f"\n\nIt has moved by {now.miou - earlier[-1].miou:+.1f} since {earlier[-1].labelled} images."
    return text
