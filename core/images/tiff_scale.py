"""The physical size of a TIFF's pixels, and its place on the Earth."""

from __future__ import annotations

import math
from xml.etree import ElementTree

import tifffile

from .header import PixelSize, TiffTag

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _GEO_KEYS = 33550, 33922, 34264, 34735
_GEO_TAGS = (_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _GEO_KEYS, 34736, 34737, 50844)
_LINEAR_UNITS = {9001: "m", 9002: "ft", 9003: "US ft"}
_MICRONS = ("micron", "microns", "um", "\\u00B5m", "μm")
_SCREEN_DPI = (0, 1, 3, 72, 96)  # what programs write when they know no size; 3 is one pixel a centimetre


def georeference(page: tifffile.TiffPage) -> tuple[TiffTag, ...] | None:
    """The GeoTIFF tags, to be copied as they are."""
    if _TIE_POINTS not in page.tags and _TRANSFORMATION not in page.tags:
        return None
    tags = (page.tags[code] for code in _GEO_TAGS if code in page.tags)
    return tuple((tag.code, int(tag.dtype), tag.count, tag.value) for tag in tags)


def pixel_size(tiff: tifffile.TiffFile, page: tifffile.TiffPage, series: int) -> PixelSize | None:
    size = _on_the_ground(page) if georeference(page) else _from_ome(tiff, series) or _from_resolution(tiff, page)
    if size is None or not 0 < size.width * size.height < math.inf:
        return None
    return size._replace(unit="µm") if size.unit in _MICRONS else size


def _on_the_ground(page: tifffile.TiffPage) -> PixelSize | None:
    keys = page.geotiff_tags or {}
    geographic = keys.get("GTModelTypeGeoKey") == 2
    unit = "°" if geographic else _LINEAR_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 0), "map unit")
    if scale := page.tags.valueof(_PIXEL_SCALE):
        return PixelSize(abs(scale[0]), abs(scale[1]), unit)
    if matrix := page.tags.valueof(_TRANSFORMATION):
        return PixelSize(math.hypot(matrix[0], matrix[4]), math.hypot(matrix[1], matrix[5]), unit)
    return None


def _from_ome(tiff: tifffile.TiffFile, series: int) -> PixelSize | None:
    try:
        images = ElementTree.fromstring(tiff.ome_metadata or "<none/>").findall(".//{*}Pixels")
    except ElementTree.ParseError:
        return None
    if series >= len(images) or not (width := images[series].get("PhysicalSizeX")):
        return None
    height = images[series].get("PhysicalSizeY", width)
    return PixelSize(float(width), float(height), images[series].get("PhysicalSizeXUnit", "µm"))


def _from_resolution(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> PixelSize | None:
    across, down = page.resolution
    if not across or not down:
        return None
    if (unit := (tiff.imagej_metadata or {}).get("unit")) and unit not in ("pixel", "pixels"):
        return PixelSize(1 / across, 1 / down, str(unit))
    millimetres = {2: 25.4, 3: 10.0}.get(page.resolutionunit)
    if millimetres is None or round(across * 25.4 / millimetres) in _SCREEN_DPI:
        return None
    factor, unit = (1000, "µm") if millimetres / across < 0.01 else (1, "mm")
    return PixelSize(factor * millimetres / across, factor * millimetres / down, unit)
