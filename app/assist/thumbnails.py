"""Small pictures of one region or object in its surroundings."""

from __future__ import annotations

import numpy as np
from PySide6.QtGui import QImage

from likewise.core.arrays import Box
from likewise.core.images.channels import Composite
from likewise.core.project import Project

from ..state.camera import Area, square_around
from ..state.display import saved_channels
from ..ui.widgets import to_qimage


def outlined(project: Project, image: int, box: Box, mask: np.ndarray, step: int, side: int) -> QImage:
    """A square about `box`, at twice the `side` at which it is shown. `mask` has every `step`th pixel of the box."""
    import cv2

    file = project.open(image)
    square = square_around(box, max(round(1.3 * max(box.shape)), 32), file.shape)
    zoom = 2 * side / square.shape[0]
    pixels = Composite(file, saved_channels(project))(file[Area(square, max(round(0.5 / zoom), 1)).slices])
    pixels = cv2.resize(pixels, (2 * side, 2 * side), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    for ring in cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        corners = ((ring + 0.5) * step + box.within(square)[1::-1]) * zoom
        cv2.polylines(pixels, [corners.astype(np.int32)], True, (255, 201, 77), 2, cv2.LINE_AA)
    return to_qimage(pixels)
