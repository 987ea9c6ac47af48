"""Where an image lies on the ground, and how much ground its pixels cover."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .units import PixelSize

if TYPE_CHECKING:
    import pyproj
    import tifffile
    from affine import Affine

TiffTag = tuple[int, int, int, Any]  # code, type, count, value

_TIE_POINTS, _TRANSFORMATION, _KEYS, _LINEAR_UNIT_KEY = 33922, 34264, 34735, 3076
_GEO_TAGS = (33550, _TIE_POINTS, _TRANSFORMATION, _KEYS, 34736, 34737, 50844)
_ASCII = 2
_NODES = 129  # each way, at which the area of a pixel is worked out; it is interpolated between them
_EVEN = 1e-3  # if the areas differ by less than this share, their mean serves for all
_TRUE_TO_SCALE = 2e-3  # a map's metres within this share of the ground's, as UTM's are, are reported as they stand


class Georeference(tuple[TiffTag, ...]):
    """GeoTIFF tags, which can be copied into another file as they are, and what GDAL makes of them."""

    @classmethod
    def of_page(cls, page: tifffile.TiffPage) -> Georeference | None:
        """The page's file must be open. Text stays bytes, since the keys point into it."""
        if _TIE_POINTS not in page.tags and _TRANSFORMATION not in page.tags:
            return None
        tags = (page.tags[code] for code in _GEO_TAGS if code in page.tags)
        return cls((t.code, int(t.dtype), t.count, t.astuple()[3] if t.dtype == _ASCII else t.value) for t in tags)

    @classmethod
    def of_transform(cls, transform: Affine, crs: Any) -> Georeference | None:
        import tifffile

        with gdal() as rasterio, rasterio.MemoryFile() as memory:
            memory.open("GTiff", 1, 1, 1, crs, transform, "uint8").close()
            with tifffile.TiffFile(io.BytesIO(memory.read())) as tiff:
                return cls.of_page(tiff.pages.first)

    @property
    def transform(self) -> Affine:
        """From (column, row), counted from the image's top left corner, to the map's (x, y)."""
        return self._parsed[0]

    @property
    def crs(self) -> pyproj.CRS | None:
        return self._parsed[1]

    @cached_property
    def _parsed(self) -> tuple[Affine, pyproj.CRS | None]:
        import pyproj
        import tifffile

        file = io.BytesIO()
        tifffile.imwrite(file, np.zeros((1, 1), np.uint8), extratags=[(*tag, False) for tag in self], metadata=None)
        with gdal() as rasterio, rasterio.MemoryFile(file.getvalue()) as memory, memory.open() as dataset:
            points, crs = dataset.gcps
            transform, crs = (rasterio.transform.from_gcps(points), crs) if points else (dataset.transform, dataset.crs)
            return transform, pyproj.CRS(crs.to_wkt()) if crs else None

    def upright(self, orientation: int, shape: tuple[int, ...]) -> Georeference | None:
        """The same place for the image once it is turned upright, to `shape`. GDAL counts the pixels as stored."""
        from affine import Affine

        height, width = shape[1::-1] if orientation > 4 else shape[:2]
        rows, columns = orientation in (3, 4, 6, 7), orientation in (2, 3, 7, 8)
        flip = Affine(1 - 2 * columns, 0, width * columns, 0, 1 - 2 * rows, height * rows)
        turn = flip @ Affine.permutation() if orientation > 4 else flip
        return self.of_transform(self.transform @ turn, self.crs)

    def pixel_size(self, shape: tuple[int, ...]) -> PixelSize | None:
        """In metres on the ground at the image's centre, or in map units if the coordinate system is unknown."""
        across, down = (float(np.hypot(*step)) for step in self.transform.column_vectors[:2])
        if not self.transform.determinant:
            return None
        if self.crs is None or self.crs.geodetic_crs is None:
            metres, name = (unit, "m") if (unit := self._linear_unit()) else (1, "map unit")
            areas = np.full((1, 1), abs(self.transform.determinant) * metres**2)
            return _GroundPixelSize(across * metres, down * metres, name).varying(areas, shape)
        rows, columns = np.meshgrid(*(np.linspace(0.5, n - 0.5, min(n, _NODES)) for n in shape[:2]), indexing="ij")
        widths, heights, areas = self._on_the_ground(self.crs, rows, columns)
        if not areas.any():
            return PixelSize(across, down, "map unit")  # the coordinates are not ones that the system can have
        centre = np.where(areas > 0, np.hypot(rows - shape[0] / 2, columns - shape[1] / 2), np.inf).argmin()
        sides = float(widths.flat[centre]), float(heights.flat[centre])
        sides = (across, down) if np.allclose(sides, (across, down), _TRUE_TO_SCALE, 0) else sides
        return _GroundPixelSize(*sides, "m").varying(areas, shape)

    def _linear_unit(self) -> float | None:
        """In metres, of a local grid. It is taken from the keys, since GDAL says metres whatever they say."""
        from pyproj.database import get_units_map

        keys: Any = next((tag[3] for tag in self if tag[0] == _KEYS), ())
        code = str(dict(zip(keys[::4], keys[3::4], strict=False)).get(_LINEAR_UNIT_KEY))
        return next((unit.conv_factor for unit in get_units_map("EPSG", "linear").values() if unit.code == code), None)

    def _on_the_ground(
        self, crs: pyproj.CRS, rows: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The width, height and area on the ellipsoid of pixels centred there. The area is 0 off the globe."""
        import pyproj.crs

        geodetic, ellipsoid = crs.geodetic_crs, crs.get_geod()
        assert geodetic and ellipsoid
        degrees = pyproj.crs.GeographicCRS(datum=geodetic.datum)
        to_degrees = pyproj.Transformer.from_crs(crs.to_2d(), degrees, always_xy=True).transform
        matrix: Any = self.transform  # it takes arrays too
        centre, right, below = (
            to_degrees(*matrix @ (columns + x, rows + y)) for x, y in ((0, 0), (0.25, 0), (0, 0.25))
        )
        (east, _, width), (south, _, height) = (ellipsoid.inv(*centre, *other) for other in (right, below))
        return 4 * width, 4 * height, np.nan_to_num(16 * width * height * np.abs(np.sin(np.radians(east - south))))


class _GroundPixelSize(PixelSize):
    def varying(self, areas: np.ndarray, shape: tuple[int, ...]) -> _GroundPixelSize:
        """`areas` are those of pixels on an even grid from the first to the last."""
        self._grid = areas if np.ptp(areas) > _EVEN * areas.mean() else areas.mean(keepdims=True)
        self._scale = [(nodes - 1) / max(side - 1, 1) for nodes, side in zip(areas.shape, shape, strict=False)]
        return self

    def areas(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        from scipy.ndimage import map_coordinates

        if self._grid.size == 1:
            return np.broadcast_to(self._grid.item(), np.broadcast(rows, columns).shape)
        places = np.broadcast_arrays(rows * self._scale[0], columns * self._scale[1])
        return np.asarray(map_coordinates(self._grid, places, order=1, mode="nearest"))


@contextmanager
def gdal() -> Iterator[Any]:
    import rasterio
    import rasterio.errors

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning), rasterio.Env():
        yield rasterio
