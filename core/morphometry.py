"""The size, shape and brightness of objects, as scikit-image's `regionprops` defines them.

They are worked out from run lengths and in bands, so that they suit any number of objects of any size.
"""

from __future__ import annotations

import math

import numpy as np

from .annotations import Instances, Runs
from .annotations.instances import all_runs
from .annotations.masks import pixel_values
from .arrays import Box, Sliceable, bands
from .images import PixelSize

_REACH = 6  # rows: more than those on which a pixel's share of the perimeter depends


def area_of(runs: Runs, size: PixelSize | None) -> float:
    """In the square of the size's unit, or in pixels."""
    rows, starts, stops = runs.array.T
    return float(size.areas(rows, (starts + stops - 1) / 2) @ (stops - starts)) if size else runs.area


def ellipses(objects: Instances, size: PixelSize) -> np.ndarray:
    """N×4: the centroid's x and y in pixels, and the axes of the ellipse of equal second moments in the size's unit."""
    array, counts = all_runs(list(objects))
    owners, lengths = np.repeat(np.arange(len(objects)), counts), (array[:, 2] - array[:, 1]).astype(float)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, lengths * values, len(objects)) / objects.areas

    x, y = array[:, 1] + lengths / 2, array[:, 0] + 0.5
    centre_x, centre_y = mean(x), mean(y)
    x, y = (x - centre_x[owners]) * size.width, (y - centre_y[owners]) * size.height
    xx, yy, xy = mean(x**2 + (lengths**2 - 1) / 12 * size.width**2), mean(y**2), mean(x * y)
    middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return np.column_stack([centre_x, centre_y, 4 * np.sqrt(middle + spread), 4 * np.sqrt((middle - spread).clip(0))])


def perimeter_of(runs: Runs, size: PixelSize) -> float:
    """Holes included. For oblong pixels it is scaled by how much of the outline runs each way, which is approximate."""
    from skimage.measure import perimeter

    top, left, bottom, right = runs.box

    def between(start: int, stop: int) -> float:
        return float(perimeter(runs.to_mask(Box(start, left, min(stop, bottom), right))))

    starts = [top + rows.start for rows in bands(runs.box.shape)]
    total = sum(between(start, stop + _REACH) for start, stop in zip(starts, [*starts[1:], bottom], strict=True))
    total -= sum(between(start, start + _REACH) for start in starts[1:])
    if size.width == size.height:
        return total * size.width
    across, down = (runs - runs.moved(1, 0)).area, len(runs.array)
    return total * math.hypot(across * size.width, down * size.height) / math.hypot(across, down)


def intensities(objects: Instances, image: Sliceable) -> np.ndarray:
    """N×C×3: the mean, sum and standard deviation of each channel of the H×W(×C) image. NaN pixels are left out."""
    counts, sums, squares = np.zeros((3, (*image.shape, 1)[2], len(objects)))
    for owners, values in pixel_values(objects, image):
        for channel, column in enumerate(values.reshape(len(owners), -1).T.astype(float)):
            known = np.isfinite(column)
            for total, weights in ((counts, None), (sums, column[known]), (squares, column[known] ** 2)):
                total[channel] += np.bincount(owners[known], weights, len(objects))
    with np.errstate(invalid="ignore"):
        means = sums / counts
        return np.stack([means, sums, np.sqrt((squares / counts - means**2).clip(0))]).T


def surface_between(lower: Runs, upper: Runs, spacing: tuple[float, float, float]) -> float:
    """The area of the marching-cubes surface between an object's masks on two adjacent planes. Either may be empty.

    `spacing` is along Z, Y and X. The sum over all pairs, from before the first plane to past the last, is the whole.
    """
    from skimage.measure import marching_cubes, mesh_surface_area

    box, total = (lower | upper).box.grown(1), 0.0
    for rows in bands(box.shape):
        band = Box(box.top + rows.start, box.left, box.top + rows.stop + 1, box.right)
        if (slab := np.stack([lower.to_mask(band), upper.to_mask(band)])).any():
            total += float(mesh_surface_area(*marching_cubes(slab, 0.5, spacing=spacing)[:2]))
    return total
