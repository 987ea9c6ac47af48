"""Puts a georeferenced mask on the pixel grid of its image."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Box, Sliceable
from ..errors import FileError
from ..images import ImageSource
from .lazy import Lazy

_TILE = 512
_SAME_GRID = 0.01  # pixels by which corners may differ through rounding


def on_grid_of(image: ImageSource, values: Sliceable, path: Path, fill: int) -> Sliceable:
    """The H×W `values` of the mask at `path`, taken at the centres of the image's pixels; `fill` outside the mask.

    They come back as they are unless both files are georeferenced, and differently.
    """
    target = image.georeference
    source = target and ImageSource(path).georeference
    if not target or not source:
        return values
    from pyproj import Transformer

    differ = target.crs is not None and source.crs is not None and target.crs != source.crs
    transformer = Transformer.from_crs(target.crs, source.crs, always_xy=True) if differ else None

    def places(rows: Any, columns: Any) -> np.ndarray:
        """2×…: the mask's rows and columns at those of the image."""
        x, y = target.transform @ (columns, rows)
        x, y = ~source.transform @ (transformer.transform(x, y) if transformer else (x, y))
        return np.array([y, x])

    def read(rows: slice, columns: slice) -> np.ndarray:
        down, across = (np.arange(span.start, span.stop, span.step) + 0.5 for span in (rows, columns))
        out = np.full((len(down), len(across)), fill, values.dtype)
        for tile in Box.whole(out.shape).tiles(_TILE):
            r, c = places(*np.meshgrid(down[tile.slices[0]], across[tile.slices[1]], indexing="ij"))
            inside = (r >= 0) & (r < values.shape[0]) & (c >= 0) & (c < values.shape[1])
            if inside.any():
                r, c = r[inside].astype(np.intp), c[inside].astype(np.intp)
                window = np.asarray(values[r.min() : r.max() + 1, c.min() : c.max() + 1])
                out[tile.slices][inside] = window[r - r.min(), c - c.min()]
        return out

    lattice = np.meshgrid(*(np.linspace(0, side, 9) for side in image.shape[:2]), indexing="ij")
    found = places(*lattice)
    if values.shape == image.shape[:2] and np.abs(found - lattice).max() < _SAME_GRID:
        return values
    if not all(axis.max() > 0 and axis.min() < side for axis, side in zip(found, values.shape, strict=True)):
        raise FileError(path, f"its georeferencing puts it outside the extent of {image.path.name}")
    return Lazy(image.shape[:2], values.dtype, read)
