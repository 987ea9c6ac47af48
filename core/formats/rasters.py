"""Writes PNG, TIFF and NPY files from lazy arrays, a band or a tile at a time."""

from __future__ import annotations

import html
import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import BAND_PIXELS, Box, Sliceable
from ..images.header import Header
from .lazy import in_bands

SOFTWARE = "Likewise"  # marks our masks, whose values are ids whatever they look like

_TILE = 512
_STRIP_ROWS = 64
_CENTIMETRES = {"m": 100, "cm": 1, "mm": 0.1, "µm": 1e-4, "nm": 1e-7, "inch": 2.54}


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

    first = planes[0]
    alike = all(plane.shape == first.shape for plane in planes)
    big = sum(math.prod(plane.shape) for plane in planes) * first.dtype.itemsize > 2**31
    with tifffile.TiffWriter(path, bigtiff=big) as writer:
        for run, source in [(planes, sources[0])] if alike else zip(([p] for p in planes), sources, strict=True):
            shape = run[0].shape
            tiled = math.prod(shape) > BAND_PIXELS
            options = _scale_options(source, len(run), plain=alike and len(shape) == 2 and not tiled)
            if nodata is not None and source.georeference:
                options["extratags"].append((42113, "s", 0, str(nodata), False))
            if bands:
                options["extratags"].append((42112, "s", 0, _gdal_descriptions(bands), False))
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


def _scale_options(source: Header, count: int, *, plain: bool) -> dict[str, Any]:
    """`plain` says that ImageJ can read the file, and so that its description is worth writing."""
    options: dict[str, Any] = {"extratags": [(*tag, False) for tag in source.georeference or ()]}
    size = None if source.georeference else source.pixel_size
    if size and size.unit in _CENTIMETRES and not plain:
        unit = _CENTIMETRES[size.unit]
        options |= {"resolution": (1 / (size.width * unit), 1 / (size.height * unit)), "resolutionunit": "centimeter"}
    elif plain and not source.georeference and (size or count > 1):
        lines = ["ImageJ=1.11a", f"images={count}"]
        axes = dict(source.stack)
        if "".join(axes) in ("T", "TZ") and math.prod(axes.values()) == count:
            lines += [f"slices={axes.get('Z', 1)}", f"frames={axes['T']}", "hyperstack=true"]
        elif count > 1:
            lines.append(f"slices={count}")
        if size:
            lines.append(f"unit={'micron' if size.unit == 'µm' else size.unit}")
            options |= {"resolution": (1 / size.width, 1 / size.height), "resolutionunit": "none"}
        options["description"] = "".join(f"{line}\n" for line in lines).encode()
    return options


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
