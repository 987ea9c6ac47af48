"""The separate objects in a label map."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .arrays import Box


class Blob(NamedTuple):
    label: int
    box: Box
    mask: np.ndarray  # bool, the size of the box


def find_blobs(labels: np.ndarray, skip: int | None = None) -> Iterator[Blob]:
    """Each set of pixels of one label that touch at sides or corners, from the top. Unlabelled ones (-1) count too."""
    from scipy import ndimage
    from skimage.measure import label

    numbered = np.asarray(label(labels, background=-2 if skip is None else skip, connectivity=2))
    for number, (rows, columns) in enumerate(ndimage.find_objects(numbered), 1):
        mask = numbered[rows, columns] == number
        value = int(labels[rows.start, columns.start + mask[0].argmax()])
        yield Blob(value, Box(rows.start, columns.start, rows.stop, columns.stop), mask)
