"""Two people's labels of one image, side by side."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QCheckBox, QDialog, QGridLayout, QSizePolicy, QWidget

from likewise.core.arrays import Box
from likewise.core.errors import plural
from likewise.core.images import overlay
from likewise.core.images.channels import Composite
from likewise.core.project import Project

from ..jobs.worker import Job
from ..state.camera import Area
from ..state.display import saved_channels
from ..ui.widgets import button, icon_button, label, row, to_qimage, tooltip
from .host import Host

if TYPE_CHECKING:
    from likewise.core.project.versions import Choice, Side

SIDE = 900  # pixels of a picture, about


class Comparison(NamedTuple):
    pictures: list[QImage]
    captions: list[str]
    differing: float  # the share of the picture


def compare(bench: Host) -> None:
    """Open the images that await a choice, or else all that have another version."""

    def find(project: Project) -> list[int]:
        from likewise.core.project.versions import images_with_versions

        return images_with_versions(project) or images_with_versions(project, pending=False)

    def show(images: list[int]) -> None:
        if images:
            CompareDialog(bench, images).open()
        else:
            bench.say("No image has another version. Those come from merging another copy.")

    bench.session.edit(find, show)


class _Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self.setMinimumSize(280, 240)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, _: object) -> None:
        target = QRectF(self.rect())
        target.setSize(self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        target.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target, self.image)


class CompareDialog(QDialog):
    def __init__(self, bench: Host, images: list[int]) -> None:
        super().__init__(bench.window())
        self.bench, self.images, self.place = bench, images, 0
        self.setWindowTitle("Compare versions")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(bench.window().size() * 0.85)
        self.title, self.facts = label(role="heading"), label(role="muted")
        self.pictures, self.captions = [_Picture(), _Picture()], [label(), label()]
        self.zoomed = QCheckBox("Zoom to the differences")
        self.zoomed.setChecked(True)
        self.zoomed.toggled.connect(lambda: self._go(0))
        steps = [
            icon_button(f"chevron-{way}", tip, partial(self._go, by))
            for way, tip, by in (("left", "Previous image", -1), ("right", "Next image", 1))
        ]
        self.choices = {
            "mine": button("Keep mine", partial(self._choose, "mine")),
            "both": button("Combine", partial(self._choose, "both")),
            "theirs": button("Take theirs", partial(self._choose, "theirs")),
        }
        self.choices["both"].setToolTip(tooltip("Keep mine, and add theirs wherever I have labelled nothing"))
        close = button("Close", self.reject)
        for widget in (*self.choices.values(), close):
            widget.setAutoDefault(False)
        for text in (self.title, *self.captions):
            text.setMinimumWidth(1)
        grid = QGridLayout(self)
        grid.addLayout(row(*steps, self.title, self.facts, None, self.zoomed), 0, 0, 1, 2)
        for column in (0, 1):
            grid.addWidget(self.captions[column], 1, column)
            grid.addWidget(self.pictures[column], 2, column)
            grid.setColumnStretch(column, 1)
        note = label("The version that you don't choose is kept too.", "muted")
        grid.addLayout(row(note, None, *self.choices.values(), None, close), 3, 0, 1, 2)
        self.finished.connect(lambda: bench.session.reader.cancel("compare"))
        self._go(0)

    def _go(self, by: int) -> None:
        session = self.bench.session
        self.place = (self.place + by) % len(self.images)
        image = self.images[self.place]
        self.title.setText(f"{self.place + 1} of {len(self.images):,}: {session.infos[image].name}")
        self._allow(False)
        if project := session.project:
            work = partial(_comparison, project, image, self.zoomed.isChecked())
            session.reader.submit(Job(work, self._show, lambda error: self.facts.setText(str(error)), key="compare"))

    def _show(self, comparison: Comparison) -> None:
        for column in (0, 1):
            self.pictures[column].image = comparison.pictures[column]
            self.pictures[column].update()
            self.captions[column].setText(comparison.captions[column])
        self.facts.setText(f"They differ in {comparison.differing:.1%} of what is shown.")
        self._allow(True)

    def _allow(self, allowed: bool) -> None:
        for widget in self.choices.values():
            widget.setEnabled(allowed)

    def _choose(self, choice: Choice) -> None:
        from likewise.core.project.versions import resolve

        image = self.images.pop(self.place)
        self.bench.session.edit(lambda project: resolve(project, [image], choice))
        if self.images:
            self._go(0)
        else:
            self.accept()


def _comparison(project: Project, image: int, zoomed: bool) -> Comparison:
    from likewise.core.project.versions import sides

    mine, theirs = sides(project, image)
    area = _area(whole := Box.whole(mine.labels.shape))
    if zoomed and (differs := _differing(mine, theirs, area)).any():
        rows, columns = (np.flatnonzero(differs.any(axis))[[0, -1]] * area.step for axis in (1, 0))
        box = Box(int(rows[0]), int(columns[0]), int(rows[1]) + area.step, int(columns[1]) + area.step)
        area = _area(box.grown(max(32, max(box.shape) // 8)).clipped(whole))
    file, palette = project.open(image), [entry.colour for entry in project.classes]
    pixels, pictures, captions = Composite(file, saved_channels(project))(file[area.slices]), [], []
    zoom = max(SIDE // max(pixels.shape), 1)

    def enlarged(array: np.ndarray) -> np.ndarray:
        return array.repeat(zoom, 0).repeat(zoom, 1)

    clear = np.array([entry.background for entry in project.classes] + [True])
    for title, side in (("Mine", mine), (f"From {theirs.name}", theirs)):
        labels, numbers = enlarged(side.labels[area.slices]), enlarged(side.objects.numbers(area.box, area.step))
        picture = overlay(enlarged(pixels), np.where(clear[labels], -1, labels), palette, 0.5)
        picture[_edges(np.where(clear[labels], labels, -1))] = 160  # background is transparent, so only outlined
        picture[_edges(numbers)] = 255
        facts = [plural(len(side.objects), "object")] * bool(side.objects) + [side.verdict] * bool(side.verdict)
        pictures.append(to_qimage(picture))
        captions.append(" · ".join([title, *facts]))
    return Comparison(pictures, captions, float(_differing(mine, theirs, area).mean()))


def _area(box: Box) -> Area:
    return Area(box, -(-max(box.shape) // (2 * SIDE)))


def _differing(mine: Side, theirs: Side, area: Area) -> np.ndarray:
    outlines = [_edges(side.objects.numbers(area.box, area.step)) for side in (mine, theirs)]
    return (mine.labels[area.slices] != theirs.labels[area.slices]) | (outlines[0] != outlines[1])


def _edges(values: np.ndarray) -> np.ndarray:
    return (np.diff(values, axis=0, append=values[-1:]) != 0) | (np.diff(values, axis=1, append=values[:, -1:]) != 0)
