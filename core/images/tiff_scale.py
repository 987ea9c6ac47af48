"""What a TIFF says of its pixels' physical size, its planes' spacing and its channels."""

from __future__ import annotations

import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from .units import PixelSize, converted, voxel_size

_SCREEN_DPI = (0, 1, 3, 72, 96)  # what programs write when they know no size; 3 is one pixel a centimetre


def described(tiff: tifffile.TiffFile, page: tifffile.TiffPage, series: int) -> dict[str, Any]:
    """Fields of `Header`, from OME-XML, ImageJ's or Aperio's description, or the resolution tags."""
    fields: dict[str, Any] = {"channel_names": _gdal_band_names(page)}
    fields |= _from_ome(tiff, series) or _from_imagej(tiff, page)
    if page.is_svs and (microns := re.search(r"\|MPP = ([\d.]+)", page.description)):
        fields["pixel_size"] = voxel_size((microns[1], "µm"), (None, None))[0]
    if not fields.get("pixel_size") and (size := _from_resolution(page)):
        fields |= {"pixel_size": size, "plane_spacing": None}
    return fields


def _from_ome(tiff: tifffile.TiffFile, series: int) -> dict[str, Any]:
    try:
        pixels = ElementTree.fromstring(tiff.ome_metadata or "<none/>").findall(".//{*}Pixels")[series]
    except (ElementTree.ParseError, IndexError):
        return {}
    size, spacing = voxel_size(
        *((pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "XYZ")
    )
    channels = pixels.findall("{*}Channel")
    rgba = [channel.get("Color") for channel in channels]
    return {
        "pixel_size": size,
        "plane_spacing": spacing,
        "frame_interval": converted(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit"), "s"),
        "channel_names": tuple(channel.get("Name", "") for channel in channels),
        "channel_colours": tuple(tuple((int(c) % 2**32).to_bytes(4)[:3]) for c in rgba if c),
    }


def _from_imagej(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> dict[str, Any]:
    if not (about := tiff.imagej_metadata):
        return {}
    unit = str(about.get("unit", "pixel"))
    width, height = (1 / density if density else None for density in page.resolution)
    depth = about.get("spacing", 1 if unit != "pixel" and about.get("slices", 1) > 1 else None)  # ImageJ omits a 1
    size, spacing = voxel_size((width, unit), (height, about.get("yunit", unit)), (depth, about.get("zunit", unit)))
    names, tables = about.get("Labels", ()), about.get("LUTs", ())
    return {
        "pixel_size": size,
        "plane_spacing": spacing,
        "frame_interval": converted(about.get("finterval"), about.get("tunit"), "s"),
        "channel_names": tuple(names[: about["channels"]]) if "channels" in about and isinstance(names, list) else (),
        "channel_colours": tuple(tuple(t[:, -1].tolist()) for t in tables) if isinstance(tables, list) else (),
    }


def _gdal_band_names(page: tifffile.TiffPage) -> tuple[str, ...]:
    from html import unescape

    named = re.findall(r'sample="\d+" role="description">(.*?)</Item>', page.tags.valueof(42112, ""))
    return tuple(unescape(unescape(name)) for name in named)  # GDAL escapes them twice


def _from_resolution(page: tifffile.TiffPage) -> PixelSize | None:
    across, down = page.resolution
    millimetres = {2: 25.4, 3: 10.0}.get(page.resolutionunit)
    if not across or not down or millimetres is None or round(across * 25.4 / millimetres) in _SCREEN_DPI:
        return None
    factor, unit = (1000, "µm") if millimetres / across < 0.01 else (1, "mm")
    return PixelSize(factor * millimetres / across, factor * millimetres / down, unit)
