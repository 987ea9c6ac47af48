"""Sorts a TIFF's pages into planes, channels and overviews, and turns their samples into pixels."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from ..errors import FileError
from . import tiff_scale
from .geo import Georeference
from .header import (
    MAX_PLANES,
    Axes,
    Header,
    check_size,
    flips,
    level_factors,
    named_axes,
    upright,
    upright_shape,
    with_absent,
)
from .reader import Reader, open_reader
from .tiff_page import BandPage, Page, RowPages, nodata_of
from .units import PixelSize

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # a damaged file gets one line of ours instead

_SLIDE_EXTRAS = ("Thumbnail", "Label", "Macro", "Map")
_MOST_UNNAMED_CHANNELS = 32
JPEG_COMPRESSIONS = (6, 7, 33007, 34892)


@dataclass(frozen=True, eq=False)
class Plane:
    levels: list[list[Page]]  # full size first, then overviews; each has a page for every channel stored apart
    coverage: Page | None  # GDAL's mask page: zero where pixels are absent
    header: Header
    alpha: int | None  # which of the samples it is

    @property
    def planar(self) -> bool:
        """Whether this may be a stack: tifffile saves a 3×H×W or 4×H×W array as colours stored one after another."""
        page = self.levels[0][0]
        return page.samples == page.tags.shaped[0] > 1 and page.tags.software.startswith("tifffile")

    @property
    def palette(self) -> np.ndarray | None:
        """uint8 N×3, when the samples are indices into it."""
        return _palette(self.levels[0])

    def samples(self, rows: range, columns: range) -> np.ndarray:
        """The stored values at upright rows and columns, H×W×samples: a palette's indices, not its colours."""
        return upright(_read(self.levels[0], *self._stored(rows, columns)), self.header.orientation)

    def pixels(self, rows: range, columns: range) -> np.ndarray:
        """The picture at upright rows and columns. With steps, the smallest overview that is fine enough serves."""
        stored_rows, stored_columns = self._stored(rows, columns)
        height, width = self.levels[0][0].shape
        step = min(rows.step, columns.step)
        fine_enough = (level for level in self.levels[1:] if step > 1 and level[0].shape[1] >= width // step)
        level = min(fine_enough, key=lambda pages: pages[0].shape, default=self.levels[0])
        small_height, small_width = level[0].shape
        places = stored_rows * small_height // height, stored_columns * small_width // width
        pixels, absent = _interpret(_read(level, *places), level, self.levels[0][0].tags, self.alpha)
        uncovered = _read([self.coverage], stored_rows, stored_columns)[..., 0] == 0 if self.coverage else None
        for missing in (uncovered, level[0].gaps(*places)):
            absent = absent if missing is None else missing if absent is None else absent | missing
        return upright(with_absent(pixels, absent), self.header.orientation)

    def _stored(self, rows: range, columns: range) -> tuple[np.ndarray, np.ndarray]:
        orientation = self.header.orientation
        wanted = (columns, rows) if orientation > 4 else (rows, columns)
        places = [np.arange(span.start, span.stop, span.step) for span in wanted]
        for axis, flipped in enumerate(flips(orientation)):
            if flipped:
                places[axis] = self.levels[0][0].shape[axis] - 1 - places[axis][::-1]
        return places[0], places[1]


class TiffReader(Reader):
    may_be_map, weight = True, 32

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.planes = _parse(path, self.key, path.stat().st_size)
        self.scenes = [[plane.header for plane in self.planes]]

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        return self.planes[plane].pixels(rows, columns)


def tiff_planes(path: Path) -> list[Plane]:
    """Every plane of a TIFF, for those who need its stored samples."""
    return cast(TiffReader, open_reader(path)).planes


def _parse(path: Path, key: tuple[object, ...], file_size: int) -> list[Plane]:
    planes: list[Plane] = []
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        if not tiff.pages:
            raise ValueError("it is truncated or holds no image")
        masks = (series.keyframe for series in tiff.series if series.keyframe.is_mask)
        coverages = [Page(path, key, tags, tags.dataoffsets, tags.databytecounts) for tags in masks]
        for page in coverages:
            page.prepare(file_size)
        for number, levels in enumerate(_pyramids(tiff)):
            tags = levels[0].keyframe
            check_size(path, tags.imagelength, tags.imagewidth, tags.samplesperpixel, tiled=tags.is_tiled)
            stack, full = _split(levels[0], path, key)
            overviews = [_split(level, path, key)[1] for level in levels[1:]]
            check_size(path, *full[0][0].shape, full[0][0].samples * len(full[0]), tiled=tags.is_tiled)
            for page in (page for level in (full, *overviews) for pages in level for page in pages):
                page.prepare(file_size)
            alpha = _alpha(full[0])
            header = _header(full[0], alpha, tiff_scale.described(tiff, tags, number))
            coverage = next((page for page in coverages if page.shape == full[0][0].shape), None)
            gaps = header.may_lack_pixels or coverage is not None or any(pages[0].is_sparse for pages in full)
            widths = [level[0][0].shape[1] for level in overviews if len(level) == len(full)]
            header = replace(
                header,
                levels=level_factors(full[0][0].shape[1], widths),
                stack=stack,
                first_plane=len(planes),
                may_lack_pixels=gaps,
            )
            for index, pages in enumerate(full):
                smaller = [level[index] for level in overviews if len(level) == len(full)]
                planes.append(Plane([pages, *smaller], coverage, header, alpha))
    if not planes:
        raise ValueError("it holds no image")
    return [replace(plane, header=replace(plane.header, planes=len(planes))) for plane in planes]


def _pyramids(tiff: tifffile.TiffFile) -> Iterator[list[tifffile.TiffPageSeries]]:
    """Each series of images with its overviews."""
    for number, series in enumerate(tiff.series):
        tags = series.keyframe
        if tags.is_mask or (number and (tags.is_reduced or series.name in _SLIDE_EXTRAS)):
            continue
        # tifffile takes any page of half the size for an overview, though in a plain file it may be another picture.
        plain = series.kind == "generic" and not tags.is_tiled
        others = [level for level in series.levels[1:] if plain and not level.keyframe.is_reduced]
        yield [level for level in series.levels if not any(level is other for other in others)]
        yield from ([other] for other in others)


def _split(series: tifffile.TiffPageSeries, path: Path, key: tuple[object, ...]) -> tuple[Axes, list[list[Page]]]:
    """The axes of a series' planes, and each plane's pages, one for each channel."""
    tags = series.keyframe
    count = math.prod(series.shape) // tags.size
    if count > MAX_PLANES:
        raise FileError(path, f"{count:,} pages is past the limit of {MAX_PLANES:,}")
    if len(series) < count:  # ImageJ describes only the first page of a big stack, and the rest follow it
        starts = [[offset + index * tags.nbytes for offset in tags.dataoffsets] for index in range(count)]
        pages = [Page(path, key, tags, offsets, tags.databytecounts) for offsets in starts]
    else:
        frames = [frame for frame in series if frame is not None]
        if len(frames) < count:
            raise ValueError("it is truncated: some of its planes are missing")
        pages = [Page(path, key, frame.keyframe or tags, frame.dataoffsets, frame.databytecounts) for frame in frames]
    if _channels_come_last(series):
        return (), [[RowPages(path, key, tags, (), (), pages)]]
    if tags.shaped[0] > 1 and series.kind == "shaped" and series.axes[-3:] in ("ZYX", "TYX"):
        count *= tags.shaped[0]
        pages = [BandPage(path, key, p.tags, p.offsets, p.lengths, n) for p in pages for n in range(tags.shaped[0])]
    depth = next(n for n in range(len(series.shape) + 1) if math.prod(series.shape[:n]) >= count)
    axes, order = series.axes[:depth], np.arange(count).reshape(series.shape[:depth])
    order = np.moveaxis(order, axes.index("C"), -1) if "C" in axes else order[..., None]
    stack = named_axes([(axis, size) for axis, size in zip(axes, series.shape, strict=False) if axis != "C"])
    return stack, [[pages[index] for index in plane] for plane in order.reshape(-1, order.shape[-1])]


def _channels_come_last(series: tifffile.TiffPageSeries) -> bool:
    """Whether a saved 3-D array is one image. If its axes have no names, a short last one is taken for channels."""
    if series.kind != "shaped" or series.ndim != 3 or series.keyframe.shape != series.shape[1:]:
        return False
    height, width, last = series.shape
    is_short = last <= _MOST_UNNAMED_CHANNELS and 2 * last <= min(height, width)
    return series.axes in ("YXC", "YXS") or (series.axes == "QYX" and is_short)


def _alpha(pages: list[Page]) -> int | None:
    """Which sample is transparency. tifffile and GDAL tag any fourth channel so, and only its values tell."""
    page, tags = pages[0], pages[0].tags
    kinds = dict(enumerate(tags.extrasamples, tags.samplesperpixel - len(tags.extrasamples)))
    band = next((band for band, kind in kinds.items() if kind in (1, 2)), None)
    if band is None or len(pages) > 1 or page.samples == 1:
        return None
    if kinds[band] == 1 or band != 3:
        return band
    counts = 16, 16 if tags.is_tiled else 1024
    places = (np.linspace(0, side - 1, min(side, n)).astype(int) for side, n in zip(page.shape, counts, strict=True))
    samples = _read(pages, *places).reshape(-1, page.samples)
    colours, alpha = samples[:, :band], samples[:, band]
    if not alpha.any():
        return band if (colours == colours[0]).all() else None
    opaque = alpha[alpha != 0] == (np.iinfo(page.dtype).max if page.dtype.kind in "iu" else 1)
    premultiplied = page.dtype == np.uint8 and not alpha.all() and (colours.max(1) <= alpha).all()
    return band if opaque.mean() >= 0.5 or premultiplied else None


def _header(pages: list[Page], alpha: int | None, described: dict[str, Any]) -> Header:
    tags = pages[0].tags
    orientation = tags.tags.valueof("Orientation", 1)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    probe, absent = _interpret(np.zeros((1, 1, pages[0].samples * len(pages)), tags.dtype), pages, tags, alpha)
    if (size := described.get("pixel_size")) and orientation > 4:
        described["pixel_size"] = PixelSize(size.height, size.width, size.unit)
    return Header(
        upright_shape(*pages[0].shape, probe.shape[2], orientation),
        probe.dtype,
        orientation,
        georeference=Georeference.of_page(tags),
        by_region=True,
        may_lack_pixels=absent is not None or probe.dtype.kind == "f",
        is_colour=probe.shape[2] == 3 and len(pages) == 1 and tags.photometric > PHOTOMETRIC.MINISBLACK,
        **described,
    )


def _read(pages: list[Page], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    with pages[0].path.open("rb") as file:
        channels = [page.read(file, rows, columns) for page in pages]
    return channels[0] if len(channels) == 1 else np.concatenate(channels, axis=2)


def _palette(pages: list[Page]) -> np.ndarray | None:
    tags = pages[0].tags
    if len(pages) > 1 or tags.photometric != PHOTOMETRIC.PALETTE or tags.colormap is None:
        return None
    return (tags.colormap.T >> (8 if tags.colormap.max() > 255 else 0)).astype(np.uint8)


def _interpret(
    samples: np.ndarray, pages: list[Page], main: tifffile.TiffPage, alpha: int | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """H×W×C grey, RGB or data channels, and where pixels are absent. `main` has the tags that overviews leave out."""
    tags, absent = pages[0].tags, None
    if (nodata := nodata_of(main)) is not None:
        with np.errstate(over="ignore"):
            absent = np.asarray(np.isnan(samples).any(2) if math.isnan(nodata) else (samples == nodata).all(2))
    if alpha is not None:
        clear = samples[..., alpha] == 0
        absent = clear if absent is None else absent | clear
        samples = np.delete(samples, alpha, axis=2)
    if (palette := _palette(pages)) is not None:
        return palette.take(samples[..., 0].astype(np.intp), axis=0, mode="clip"), absent
    if isinstance(tags.bitspersample, int) and tags.bitspersample < 8:
        samples = samples.astype(np.uint8) * np.uint8(255 // (2**tags.bitspersample - 1))
    if tags.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype == np.uint8:
        samples = 255 - samples
    elif tags.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] == 4 and samples.dtype.kind == "u":
        top = np.iinfo(samples.dtype).max
        samples = np.rint((top - samples[..., :3]) * (1 - samples[..., 3:] / np.float32(top))).astype(samples.dtype)
    elif (
        tags.photometric == PHOTOMETRIC.YCBCR
        and tags.compression not in JPEG_COMPRESSIONS
        and samples.dtype == np.uint8
    ):
        from PIL import Image

        size = samples.shape[1], samples.shape[0]
        samples = np.array(Image.frombytes("YCbCr", size, samples.tobytes()).convert("RGB"))
    return samples, absent
