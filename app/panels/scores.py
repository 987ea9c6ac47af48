"""The Scores drawer: the labels against a folder of true ones."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QCheckBox, QFileDialog

from likewise.core.arrays import Box
from likewise.core.errors import plural
from likewise.core.project import ImageInfo, Project

from ..canvas.frames import CanvasFrame
from ..dialogs.base import UnlabelledBox
from ..jobs.worker import Job
from ..ui.theme import colours
from ..ui.widgets import button, to_qimage
from .grid import DataTable, Row
from .tabulated import TabulatedPanel

if TYPE_CHECKING:
    from likewise.core.formats import Survey
    from likewise.core.metrics import Scores, Truth
    from likewise.core.object_metrics import ObjectScores


WRONG = (255, 0, 200, 215)  # RGBA; no default class colour is near it
_TAUGHT = ("painted", "accepted")


class ScoresPanel(TabulatedPanel):
    title = "Scores"
    icon = "check-decagram-outline"
    about = "Your labels against a folder of true ones."

    def build(self) -> None:
        self._folder: Path | None = None
        self._truth: Truth | None = None
        self._errors: tuple[int, Box, QImage] | None = None
        self.choose = button("True labels…", self._choose)
        self.unlabelled = UnlabelledBox("Unlabelled: ")
        self.unlabelled.valueChanged.connect(self._survey)
        self.go = button("Score", self._score, "primary")
        self.errors = QCheckBox("Show errors")
        self.errors.toggled.connect(self._find_errors)
        self.classes, self.confusion = DataTable("Classes", class_column=0), DataTable("Confusion", class_column=0)
        self.images = DataTable("Images")
        self.objects = DataTable("Objects")
        for table in (self.images, self.objects):
            table.clicked.connect(lambda index, table=table: self.go_to(table.contents.rows[index.row()][0]))
        self.confusion.contents.tint = self._tint
        controls = [self.choose, self.unlabelled, self.go, self.errors, None]
        self.lay_out(
            controls, [self.classes, self.confusion, self.images, self.objects], "Choose a folder of true labels."
        )
        self.scope.addItem("Unpainted images")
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
        value = self.unlabelled.chosen
        if project is None or folder is None:
            return

        def work() -> Survey:
            from likewise.core.batch import survey_for

            return survey_for(project, folder, unlabelled=value, progress=chores.progress)

        self._take(None)
        chores.submit(Job(work, self._take, title="Looking at the true labels", key="truth"))

    def _take(self, found: Survey | None) -> None:
        from likewise.core.metrics import Truth

        self._truth = found and Truth(found)
        self.tabs.setTabVisible(3, bool(found and any(entry.counted for entry in found.classes)))
        self.go.setEnabled(found is not None)
        self.errors.setEnabled(found is not None)
        self._find_errors()
        if found:
            self._score()

    def _score(self) -> None:
        from likewise.core.metrics import Scores, relabelled
        from likewise.core.object_metrics import ObjectScores, match_image

        truth = self._truth
        assert truth
        scores = Scores(truth.names_with([entry.name for entry in self.session.status.classes]))
        counts = ObjectScores()

        def add(project: Project, info: ImageInfo) -> Row:
            with project.steady():
                names, labels = project.class_names, project.labels(info.id)
                classes, objects = project.classes, project.objects.shown(info.id)
            if any(entry.counted for entry in truth.classes):
                counts.images[info.name] = match_image(
                    truth.entry(info.path, info.plane), truth.classes, objects, labels, classes
                )
            true = truth.labels(info.path, info.plane, scores.names)
            own = scores.add(true, relabelled(labels, names, scores.names))
            means = own.summary() if own.confusion.any() else {}
            return info.name, means.get("miou"), means.get("global"), info.state in _TAUGHT

        images = [info for info in self.chosen() if (info.path, info.plane) in truth]
        if self.scope.currentIndex() == 2:
            images = [info for info in images if info.state not in _TAUGHT]
        self.tabulate("Scoring", images, add, lambda rows: self._show(scores, counts, rows))

    def _show(self, scores: Scores, counts: ObjectScores, images: list[Row]) -> None:
        from likewise.core.object_metrics import HEADINGS

        worst_first = sorted(images, key=lambda row: (row[1] is None, row[1]))
        self.images.fill(("image", "mean IoU %", "pixels right %", "painted or accepted"), worst_first)
        self.classes.fill(("class", "true pixels", "IoU %", "recall %", "precision %", "Dice %"), scores.per_class())
        cells = [(name, *row) for name, row in zip(scores.names, scores.confusion.tolist(), strict=True)]
        self.confusion.fill(("true ↓  labelled →", *scores.names, "(no class)"), cells)
        self.objects.fill(HEADINGS, sorted(counts.rows(), key=lambda row: row[4]))
        if not scores.confusion.any():
            self.note.setText("None of those images has true labels.")
            return
        means = scores.summary()
        painted = f", {count:,} of them painted" if (count := sum(row[-1] for row in images)) else ""
        scored = plural(len(images), "image") + painted
        pixels = f"Mean IoU {means['miou']} %, pixels right {means['global']} %, in {scored}."
        self.note.setText(f"{counts.sentence()} {pixels}" if counts.images else pixels)
        self.note.setToolTip(self.note.text())

    def _tint(self, row: Row, column: int) -> QColor | None:
        """Each cell by its share of the true class."""
        if not column or not row[column]:
            return None
        colour = QColor(colours().good if self.confusion.contents.header[column] == row[0] else colours().danger)
        colour.setAlphaF(0.05 + 0.5 * row[column] / sum(row[1:]))
        return colour

    def _find_errors(self) -> None:
        frame, truth = self.bench.canvas.current, self._truth
        info = frame and self.session.infos.get(frame.request.image.id)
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
        if self._errors and frame and self._errors[0] == frame.request.image.id:
            painter.drawImage(self.bench.canvas.rect_of(self._errors[1]), self._errors[2])


def _wrong_pixels(frame: CanvasFrame, truth: Truth, info: ImageInfo) -> QImage:
    names = truth.names_with([entry.name for entry in frame.request.status.classes])
    true = truth.labels(info.path, info.plane, names)[frame.area.slices]
    wrong = (true >= 0) & (true != frame.shown)
    return to_qimage(wrong[..., None] * np.array(WRONG, np.uint8))
