"""Physical sizes, and the many names that files give their units."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

METRES = {"km": 1e3, "m": 1.0, "dm": 0.1, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "nm": 1e-9, "Å": 1e-10, "pm": 1e-12}
METRES |= {"inch": 0.0254, "ft": 0.3048}
SECONDS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_SPELLINGS = {
    "km": "kilometer",
    "m": "meter metre",
    "cm": "centimeter",
    "mm": "millimeter",
    "µm": "micron um micrometer micrometre \\u00b5m μm",
    "nm": "nanometer",
    "Å": "angstrom \\u00c5 å",
    "pm": "picometer",
    "inch": "in inche",
    "ft": "foot",
    "d": "day",
    "h": "hour hr",
    "min": "minute",
    "s": "second sec",
    "ms": "millisecond msec",
    "µs": "microsecond usec",
}
_SYMBOLS = {name: symbol for symbol, names in _SPELLINGS.items() for name in names.split()}


class PixelSize(NamedTuple):
    width: float
    height: float
    unit: str

    def areas(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The area in `unit`² of the pixels at `rows` and `columns`, which broadcast. On a map it varies."""
        return np.broadcast_to(float(self.width * self.height), np.broadcast(rows, columns).shape)


Length = tuple[float | str | None, str | None]  # a value, and its unit as the file spells it


def symbol(unit: str) -> str:
    return _SYMBOLS.get(unit.lower().removesuffix("s"), unit)


def converted(value: float | str | None, unit: str | None, to: str) -> float | None:
    """A positive length or time in another unit. None if it is not given, or the units don't convert."""
    number, unit = abs(float(str(value or 0).replace(",", "."))), symbol(unit or to)
    if not 0 < number < math.inf:
        return None
    if unit == to:
        return number
    table = METRES if to in METRES else SECONDS
    return float(f"{number * table[unit] / table[to]:.12g}") if unit in table and to in table else None


def voxel_size(x: Length, y: Length, z: Length = (None, None)) -> tuple[PixelSize | None, float | None]:
    """The pixel size and the distance between planes, in the unit of x. If that is none, the distance is in pixels."""
    unit = symbol(x[1] or "pixel")
    width, height, depth = (converted(*length, unit) for length in (x, y, z))
    if not width:
        return None, None
    if unit.lower() in ("pixel", "pixels", "px", "unknown"):
        return None, depth and depth / width
    return PixelSize(width, height or width, unit), depth
