"""Writes PNG, TIFF and NPY files from lazy arrays, a band or a tile at a time."""

from __future__ import annotations

import html
import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import BAND_PIXELS, Box, Sliceable
from ..images.header import Header
from ..images.units import converted
from .lazy import in_bands

SOFTWARE = "Likewise"  # marks our masks, whose values are ids whatever they look like

_TILE = 512
_STRIP_ROWS = 64


def write_png(path: Path, pixels: Sliceable, palette: np.ndarray | None = None) -> None:
    """H×W or H×W×3, of 8 or 16 bits. Pillow would need the whole picture, and tries filters that masks don't need."""
    height, width = pixels.shape[:2]
    kind = 2 if len(pixels.shape) == 3 else 0 if palette is None else 3
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    with path.open("wb") as file:

        def chunk(name: bytes, data: bytes) -> None:
            file.write(struct.pack(">I4s", len(data), name) + data + struct.pack(">I", zlib.crc32(name + data)))

        file.write(b"\x89PNG\r\n\x1a\n")
        chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8 * pixels.dtype.itemsize, kind, 0, 0, 0))
        chunk(b"tEXt", b"Software\0" + SOFTWARE.encode())
        if palette is not None:
            chunk(b"PLTE", palette.tobytes())
        above = 0
        for band in in_bands(pixels):
            rows = np.ascontiguousarray(band, band.dtype.newbyteorder(">")).reshape(len(band), -1).view(np.uint8)
            lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
            lines[:, 0] = 2  # the filter that stores each byte's difference from the one above
            lines[0, 1:] = rows[0] - above
            np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
            above = rows[-1].copy()
            if data := packer.compress(lines.data):
                chunk(b"IDAT", data)
        chunk(b"IDAT", packer.flush())
        chunk(b"IEND", b"")


def write_tiff(
    path: Path,
    planes: Sequence[Sliceable],
    sources: Sequence[Header],
    *,
    palette: np.ndarray | None = None,
    rgb: bool = False,
    nodata: float | None = None,
    bands: Sequence[str] = (),
) -> None:
    """A page for each plane, with the georeferencing, pixel size and stack axes of its source. `bands` are names."""
    import tifffile

    big = sum(math.prod(plane.shape) for plane in planes) * planes[0].dtype.itemsize > 2**31
    scenes = groupby(zip(planes, sources, strict=True), lambda pair: (pair[1].first_plane, pair[0].shape))
    runs = [([plane for plane, _ in pairs], pairs[0][1]) for pairs in (list(group) for _, group in scenes)]
    description = _description(runs, rgb=rgb)
    with tifffile.TiffWriter(path, bigtiff=big) as writer:
        for run, source in runs:
            shape = run[0].shape
            tiled = math.prod(shape) > BAND_PIXELS
            options = _resolution(source, imagej=description.startswith(b"ImageJ"))
            options["extratags"] = [(*tag, False) for tag in source.georeference or ()]
            if nodata is not None and source.georeference:
                options["extratags"].append((42113, 2, 0, str(nodata), False))
            if bands:
                options["extratags"].append((42112, 2, 0, _gdal_descriptions(bands), False))
            writer.write(
                _tiles(run) if tiled else (np.asarray(plane[:, :]) for plane in run),
                shape=(len(run), *shape) if len(run) > 1 else shape,
                dtype=run[0].dtype,
                photometric="rgb" if rgb else "minisblack" if palette is None else "palette",
                planarconfig="contig" if len(shape) == 3 else None,
                colormap=None if palette is None else palette.T.astype(np.uint16) * 257,
                tile=(_TILE, _TILE) if tiled else None,
                rowsperstrip=_STRIP_ROWS,
                compression="zlib",
                maxworkers=1,
                software=SOFTWARE,
                metadata=None,
                description=(description or None) if run is runs[0][0] else None,
                **options,
            )


def _gdal_descriptions(names: Sequence[str]) -> bytes:
    """GDAL unescapes these values twice."""
    items = (
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{html.escape(html.escape(name))}</Item>'
        for band, name in enumerate(names)
    )
    return f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode()


def _tiles(planes: Sequence[Sliceable]) -> Iterator[np.ndarray]:
    for plane in planes:
        for box in Box.whole(plane.shape).tiles(_TILE):
            yield np.asarray(plane[box.slices])


def stack_axes(source: Header, count: int) -> dict[str, int]:
    """The sizes of a stack's T and Z axes, outermost first. Planes along any other axes count as Z."""
    axes = dict(source.stack)
    return axes if axes.keys() <= {"T", "Z"} and math.prod(axes.values()) == count else {"Z": count}


def _resolution(source: Header, *, imagej: bool) -> dict[str, Any]:
    size = source.pixel_size
    if size and imagej:  # whose description has the unit
        return {"resolution": (1 / size.width, 1 / size.height), "resolutionunit": "none"}
    width, height = (converted(side, size.unit, "cm") for side in size[:2]) if size else (None, None)
    return {"resolution": (1 / width, 1 / height), "resolutionunit": "centimeter"} if width and height else {}


def _description(runs: Sequence[tuple[Sequence[Sliceable], Header]], *, rgb: bool) -> bytes:
    """The axes and spacing in ImageJ's terms where ImageJ can read the file, and else as OME-XML."""
    planes, source = runs[0]
    shape, axes, size = planes[0].shape, stack_axes(source, len(planes)), source.pixel_size
    is_plain = math.prod(shape) <= BAND_PIXELS and (len(shape) == 2 or (rgb and planes[0].dtype == np.uint8))
    if len(runs) == len(planes) == 1 and not (size and is_plain):
        return b""
    if len(runs) > 1 or not is_plain or "".join(axes) == "ZT":
        return _ome_xml(runs)
    fields = {"ImageJ": "1.11a", "images": len(planes), "slices": axes.get("Z"), "frames": axes.get("T")}
    fields |= {
        "hyperstack": "T" in axes and "true",
        "spacing": source.plane_spacing,
        "finterval": source.frame_interval,
    }
    fields["unit"] = size and {"µm": "micron", "Å": "angstrom"}.get(size.unit, size.unit)
    return "".join(f"{key}={value}\n" for key, value in fields.items() if value).encode()


def _ome_xml(runs: Sequence[tuple[Sequence[Sliceable], Header]]) -> bytes:
    import tifffile

    document = tifffile.OmeXml(Creator=SOFTWARE, UUID="00000000-0000-0000-0000-000000000000")  # the same each time
    for planes, source in runs:
        shape, axes, size = planes[0].shape, stack_axes(source, len(planes)), source.pixel_size
        lengths = zip("XYZ", (size.width, size.height, source.plane_spacing), strict=True) if size else ()
        fields = {f"PhysicalSize{axis}": converted(length, size and size.unit, "µm") for axis, length in lengths}
        fields["TimeIncrement"] = source.frame_interval
        document.addimage(
            planes[0].dtype,
            (*axes.values(), *shape),
            (len(planes), 1, 1, shape[0], shape[1], math.prod(shape[2:])),
            axes="".join(axes) + "YXS"[: len(shape)],
            **{key: value for key, value in fields.items() if value},
        )
    return document.tostring(declaration=True).encode()


def write_npy(path: Path, planes: Sequence[Sliceable]) -> None:
    """int16 H×W, or P×H×W for several planes of one size."""
    shape = planes[0].shape if len(planes) == 1 else (len(planes), *planes[0].shape)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<i2", "fortran_order": False, "shape": tuple(map(int, shape))}
        )
        for plane in planes:
            for band in in_bands(plane):
                file.write(np.ascontiguousarray(band, "<i2").data)
