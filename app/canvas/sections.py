"""Composes the cuts across a volume's planes, off the GUI thread."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QImage

from likewise.core.arrays import UNLABELLED, Progress
from likewise.core.images import ImageSource
from likewise.core.images.channels import Composite
from likewise.core.images.volume import Volume
from likewise.core.project import Project, over

from ..state.display import DisplaySettings
from ..state.status import Status
from ..ui.widgets import to_qimage
from . import colouring
from .frames import argb_image

LONGEST = 2048  # labels along a cut, past which they are thinned


@dataclass(frozen=True)
class SectionRequest:
    project: Project
    file: ImageSource  # any of the planes
    images: tuple[int, ...]  # the planes' ids, in order
    status: Status
    display: DisplaySettings
    cross: tuple[int, int]  # the row and the column to cut through


class Section(NamedTuple):
    """Each picture has a row for each plane, and a column for every so many pixels."""

    request: SectionRequest
    picture: QImage
    step: int
    colours: QImage
    label_step: int


class SectionRenderer:
    def __init__(self) -> None:
        self._volume: tuple[tuple[Project, tuple[int, ...]], Volume] | None = None
        self._lines: dict[tuple[int, int], tuple[object, np.ndarray]] = {}

    def holds(self, request: SectionRequest) -> bool:
        """Whether the volume is read already."""
        return self._volume is not None and self._volume[0] == (request.project, request.images)

    def compose(self, request: SectionRequest, progress: Progress) -> list[Section]:
        """The XZ and the YZ cut."""
        if not self.holds(request):
            self._volume, self._lines = None, {}
            self._volume = (request.project, request.images), Volume(request.file, progress)
        assert self._volume
        volume, display, sections = self._volume[1], request.display, []
        colour = Composite(request.file, display.channels)
        for axis, index in enumerate(request.cross):
            rgb = colouring.adjusted(colour(volume.section(axis, index)), display.brightness, display.contrast)
            step = -(-request.file.shape[1 - axis] // LONGEST)
            shown, painted = np.stack([self._line(request, image, axis, step) for image in request.images], 1)
            filled = DisplaySettings(opacity=display.opacity, mark_painted=display.mark_painted)
            colours = colouring.fill(shown, painted != UNLABELLED, request.status.classes, filled)
            sections.append(Section(request, to_qimage(rgb), volume.step, argb_image(colours), step))
        return sections

    def _line(self, request: SectionRequest, image: int, axis: int, step: int) -> np.ndarray:
        """2×N: what is shown and what is painted where the cut meets one plane."""
        project, status, index = request.project, request.status, request.cross[axis]
        held, predicted = project.store.labels.get(image), status.can_label and project.store.predictions.get(image)
        stamp = index, held, predicted, status.codes
        if (known := self._lines.get((image, axis))) is None or known[0] != stamp:
            where = np.s_[::step, index] if axis else np.s_[index, ::step]
            lines = np.full((2, -(-request.file.shape[1 - axis] // step)), UNLABELLED, np.int16)
            if held:
                lines[:] = project.layers.held(image)[where], project.layers.painted(image)[where]
            if predicted:
                lines[0] = over(lines[0], project.layers.predicted(image)[where])
            known = self._lines[image, axis] = stamp, lines
        return known[1]
