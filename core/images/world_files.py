"""A georeference that is kept in files beside the image."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import FileError
from .geo import Georeference, gdal
from .header import reading


def _beside(path: Path, *suffixes: str) -> Path | None:
    """In plain strings, which are several times quicker: this is asked for every plane of every image."""
    stem = str(path).removesuffix(path.suffix)
    names = (stem + cased for suffix in suffixes for cased in (suffix.lower(), suffix.upper()))
    return next(map(Path, filter(os.path.isfile, names)), None)


def sidecar_georeference(path: Path) -> Georeference | None:
    """From a world file such as `.tfw` or `.jgw` and the `.prj` beside it, or from GDAL's `.aux.xml`."""
    suffix = path.suffix
    world = _beside(path, f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld") if suffix else None
    if not world and not Path(f"{path}.aux.xml").is_file():
        return None
    import affine
    import pyproj

    with gdal() as rasterio, rasterio.open(path) as dataset:
        transform, crs = dataset.transform, dataset.crs
    if world:
        with reading(world):
            numbers = world.read_text(encoding="utf-8-sig").replace(",", ".").split()
            if len(numbers) != 6:
                raise FileError(world, f"a world file has six numbers, but this has {len(numbers)}")
            transform = affine.loadsw(" ".join(numbers))
    if projection := _beside(path, ".prj"):
        with reading(projection):
            crs = pyproj.CRS(projection.read_text(encoding="utf-8-sig"))
    return None if transform.is_identity else Georeference.of_transform(transform, crs)
