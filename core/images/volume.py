"""A volume in memory, for cutting across its planes."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Progress, no_progress
from .source import ImageSource

MOST_BYTES = 2**28


class Volume:
    """The planes through `image` along Z. Of a big one only every `step`th row and column is kept."""

    def __init__(self, image: ImageSource, progress: Progress = no_progress) -> None:
        planes, (height, width, *channels) = image.along("Z"), image.shape
        size = len(planes) * math.prod(image.shape) * image.dtype.itemsize
        level = max(math.ceil(math.log(size / MOST_BYTES, 4)), 0)
        self.step = step = 2**level
        self._voxels = np.empty((len(planes), -(-height // step), -(-width // step), *channels), image.dtype)
        for done, plane in enumerate(planes):
            progress("Reading the volume", done, len(planes))
            self._voxels[done] = np.ma.filled(image.at(plane).read(level=level), 0)

    def section(self, axis: int, index: int) -> np.ndarray:
        """Z×W through a row (`axis` 0) or Z×H through a column (1), thinned by `step`, with any channels last."""
        return self._voxels.take(index // self.step, axis + 1)


def plane_depth(image: ImageSource, axis: int) -> float:
    """The distance between planes in the pixels of a `section`: 1 if the file does not give it."""
    spacing, size = image.header.plane_spacing, image.header.pixel_size
    return spacing / ((size.width, size.height)[axis] if size else 1) if spacing else 1.0
