"""Sorts the named axes of a microscope's array into planes, rows, columns and channels."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import FileError
from .header import MAX_PLANES, Header, check_size, upright_shape

_CHANNEL_AXES = ("C", "λ", "Λ")  # the last two are Leica's sweeps of emission and excitation


class Layout:
    """`sizes` has every axis, S being the colours of one pixel. `frame` names those of the rows and the columns."""

    def __init__(self, sizes: Mapping[str, int], frame: tuple[str, str] = ("Y", "X")) -> None:
        self.shape, self.samples = (sizes.get(frame[0], 1), sizes.get(frame[1], 1)), sizes.get("S", 1)
        others = {axis: size for axis, size in sizes.items() if axis not in (*frame, "S")}
        self._channels = {axis: size for axis, size in others.items() if axis.startswith(_CHANNEL_AXES)}
        order = sorted((axis for axis in others if axis not in self._channels), key=lambda a: (a == "Z", a == "T"))
        self._stack = {axis: others[axis] for axis in order}

    def headers(self, path: Path, dtype: DTypeLike, *, tiled: bool = False, **described: Any) -> list[Header]:
        """One for each plane, once they are known to be within the limits."""
        planes, channels = math.prod(self._stack.values()), math.prod(self._channels.values()) * self.samples
        check_size(path, *self.shape, channels, tiled=tiled)
        if not 0 < planes <= MAX_PLANES:
            raise FileError(path, f"{planes:,} planes is past the limit of {MAX_PLANES:,}" if planes else "it is empty")
        kind = np.dtype(dtype).newbyteorder("=")
        if kind.kind not in "buif":
            raise FileError(path, f"its kind of samples, {kind}, is not supported")
        fields: dict[str, Any] = {
            "is_colour": channels == self.samples == 3,
            "may_lack_pixels": kind.kind == "f",
            "by_region": tiled,
        }
        stack = tuple(axis for axis in self._stack.items() if axis[1] > 1)
        shape = upright_shape(*self.shape, channels, 1)
        return [Header(shape, kind, planes=planes, stack=stack, **fields | described)] * planes

    def frames(self, plane: int) -> Iterator[dict[str, int]]:
        """Where on the other axes each of a plane's channels lies."""
        place = dict(zip(self._stack, map(int, np.unravel_index(plane, tuple(self._stack.values()))), strict=True))
        for channel in np.ndindex(*self._channels.values()):
            yield place | dict(zip(self._channels, channel, strict=True))


def joined(frames: list[np.ndarray]) -> np.ndarray:
    """A new H×W or H×W×C array in native byte order, from H×W or H×W×S frames."""
    pixels = np.concatenate([np.atleast_3d(frame) for frame in frames], axis=2)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def hex_colours(codes: list[str | None]) -> tuple[tuple[int, ...], ...]:
    """From text that ends in RRGGBB. Anything else is left out."""
    return tuple(tuple(bytes.fromhex(rgb[0])) for code in codes if (rgb := re.search(r"[\da-fA-F]{6}$", str(code))))
