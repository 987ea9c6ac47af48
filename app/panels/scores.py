"""The Scores drawer: the labels against a folder of true ones."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QCheckBox, QFileDialog, QSpinBox

from ...core.arrays import Box
from ..theme import colours
from ..widgets import button, to_qimage
from ..worker import Job
from .grid import Grid, Row
from .tabulated import TabulatedPanel

if TYPE_CHECKING:
    from ...core.formats import Survey
    from ...core.metrics import Scores, Truth
    from ...core.project import ImageInfo, Project
    from ..canvas.frames import Frame

WRONG = (255, 0, 200, 215)  # RGBA; no default class colour is near it


class ScoresPanel(TabulatedPanel):
    title = "Scores"
    icon = "check-decagram-outline"

    def build(self) -> None:
        self._folder: Path | None = None
        self._truth: Truth | None = None
        self._errors: tuple[int, Box, QImage] | None = None
        self.choose = button("True labels…", self._choose)
        self.unlabelled = QSpinBox(minimum=-1, maximum=65535, value=-1, prefix="Unlabelled: ")
        self.unlabelled.setSpecialValueText("Unlabelled: usual")
        self.unlabelled.setKeyboardTracking(False)
        self.unlabelled.valueChanged.connect(self._survey)
        self.go = button("Score", self._score, "primary")
        self.errors = QCheckBox("Show errors")
        self.errors.toggled.connect(self._find_errors)
        self.classes, self.confusion = Grid("Classes"), Grid("Confusion")
        self.confusion.contents.tint = self._tint
        controls = [self.choose, self.unlabelled, self.go, self.errors, None]
        self.lay_out(controls, [self.classes, self.confusion], "Choose a folder of true labels to compare with.")
        self.scope.setCurrentIndex(1)
        self.bench.canvas.overlays.append(self._draw)
        self.bench.canvas.frame_changed.connect(self._find_errors)
        self.clear()

    def clear(self) -> None:
        super().clear()
        self._folder = None
        self._take(None)

    def _choose(self) -> None:
        project = self.session.project
        if project and (folder := QFileDialog.getExistingDirectory(self, "True labels", str(project.folder.parent))):
            self._folder = Path(folder)
            self._survey()

    def _survey(self) -> None:
        project, folder, chores = self.session.project, self._folder, self.session.chores
        value = self.unlabelled.value() if self.unlabelled.value() >= 0 else None
        if project is None or folder is None:
            return

        def work() -> Survey:
            from ...core.batch import survey_for

            return survey_for(project, folder, unlabelled=value, progress=chores.progress)

        self._take(None)
        chores.submit(Job(work, self._take, title="Looking at the true labels", key="truth"))

    def _take(self, found: Survey | None) -> None:
        from ...core.metrics import Truth

        self._truth = found and Truth(found)
        self.go.setEnabled(found is not None)
        self.errors.setEnabled(found is not None)
        self._find_errors()
        if found:
            self._score()

    def _score(self) -> None:
        from ...core.metrics import Scores, relabelled

        truth = self._truth
        assert truth
        scores = Scores(truth.names_with([entry.name for entry in self.session.status.classes]))

        def add(project: Project, info: ImageInfo) -> None:
            with project.steady():
                names, labels = project.class_names, project.labels(info.id)
            scores.add(truth.labels(info.path, info.plane, scores.names), relabelled(labels, names, scores.names))

        images = [info for info in self.chosen() if (info.path, info.plane) in truth]
        self.tabulate("Scoring", images, add, lambda _: self._show(scores))

    def _show(self, scores: Scores) -> None:
        self.classes.fill(("class", "true pixels", "IoU %", "recall %", "precision %", "Dice %"), scores.per_class())
        cells = [(name, *counts) for name, counts in zip(scores.names, scores.confusion.tolist(), strict=True)]
        self.confusion.fill(("true ↓  labelled →", *scores.names, "(no class)"), cells)
        if not scores.confusion.any():
            self.note.setText("There are no true labels for that.")
            return
        means = scores.summary()
        self.note.setText(
            f"Mean IoU {means['miou']} %, pixels right {means['global']} %, mean recall {means['class']} %. "
            f"Images: {scores.images:,}."
        )

    def _tint(self, row: Row, column: int) -> QColor | None:
        """Each cell by its share of the true class."""
        if not column or not row[column]:
            return None
        colour = QColor(colours().good if self.confusion.contents.header[column] == row[0] else colours().danger)
        colour.setAlphaF(0.05 + 0.5 * row[column] / sum(row[1:]))
        return colour

    def _find_errors(self) -> None:
        frame, truth = self.bench.canvas.current, self._truth
        info = frame and self.session.infos.get(frame.scene.image.id)
        if frame and truth and info and self.errors.isChecked() and (info.path, info.plane) in truth:
            work = Job(lambda: (info.id, frame.area.box, _wrong_pixels(frame, truth, info)), self._set, key="errors")
            work.failed = self._give_up
            self.session.reader.submit(work)
        elif self._errors:
            self.session.reader.cancel("errors")
            self._set(None)

    def _give_up(self, error: Exception) -> None:
        self.errors.setChecked(False)
        self.session.failed.emit(error)

    def _set(self, errors: tuple[int, Box, QImage] | None) -> None:
        self._errors = errors if self.errors.isChecked() else None
        self.bench.canvas.update()

    def _draw(self, painter: QPainter) -> None:
        frame = self.bench.canvas.current
        if self._errors and frame and self._errors[0] == frame.scene.image.id:
            painter.drawImage(self.bench.canvas.rect_of(self._errors[1]), self._errors[2])


def _wrong_pixels(frame: Frame, truth: Truth, info: ImageInfo) -> QImage:
    names = truth.names_with([entry.name for entry in frame.scene.status.classes])
    true = truth.labels(info.path, info.plane, names)[frame.area.slices]
    wrong = (true >= 0) & (true != frame.shown)
    return to_qimage(wrong[..., None] * np.array(WRONG, np.uint8))
