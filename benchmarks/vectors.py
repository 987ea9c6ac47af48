"""What many objects in a huge image cost: finding, looking up, measuring, and writing them as polygons."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

from likewise.core import open_image
from likewise.core.annotations import connected_regions
from likewise.core.arrays import Box
from likewise.core.classes import make_classes
from likewise.core.formats import Item, Lazy, export, survey
from likewise.core.measure import measure_item

from .common import Bench, Rows

PITCH = 63  # pixels between the discs: a side of 20,000 then has about 100,000


def _discs(side: int) -> Lazy:
    cell = np.int16(np.hypot(*np.indices((PITCH, PITCH)) - PITCH / 2) < 14)
    return Lazy((side, side), np.int16, lambda rows, columns: cell[np.r_[rows] % PITCH][:, np.r_[columns] % PITCH])


def vectors(bench: Bench) -> Rows:
    """Synthetic discs on a map of 20,000² pixels, or with `--quick` of 4,000²."""
    side, classes = 4_000 if bench.quick else 20_000, make_classes(["background", "tree"])
    with TemporaryDirectory() as name:
        folder, grid = Path(name), rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_800_000)
        profile = {"tiled": True, "compress": "deflate"}
        rasterio.open(folder / "map.tif", "w", "GTiff", side, side, 1, "EPSG:32633", grid, "uint8", **profile).close()
        item = Item("map.tif", open_image(folder / "map.tif"), _discs(side))
        objects, whole = connected_regions(item.labels, [0]), Box(0, 0, side, side)
        steps: dict[str, Callable[[], object]] = {
            "find the regions": lambda: connected_regions(item.labels, [0]),
            "the object at a point": lambda: objects.at(side // 2, side // 2),
            "change one object": lambda: objects.updated([replace(objects[7], label=0)]),
            "draw a view of 1,000²": lambda: objects.numbers(Box(2000, 2000, 3000, 3000)),
            "draw all of it at 1,000²": lambda: objects.numbers(whole, side // 1000),
            "measure": lambda: measure_item("map", item, classes),
            "export geojson": lambda: export("geojson", classes, [item], folder / "geojson"),
            "read geojson": lambda: survey(folder / "geojson", folder).entries[0].objects(),
            "export rois": lambda: export("rois", classes, [item], folder / "rois"),
        }
        yield f"{len(objects):,} objects in {side:,}² pixels", "CPU seconds"
        for title, step in steps.items():
            start = time.process_time()
            step()
            yield title, f"{time.process_time() - start:.3g}"
