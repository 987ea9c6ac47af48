"""An image, or a tile of one, as the engines see it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Box

FEATURES_VERSION = 2
"""How features are made. A model keeps the version that it was made with, and format-1 model files have version 1."""


def token_grid(shape: tuple[int, ...], zoom: float, stride: int) -> tuple[int, int]:
    """The rows and columns of tokens that cover so many working pixels."""
    return max(round(shape[0] * zoom / stride), 1), max(round(shape[1] * zoom / stride), 1)


@dataclass(frozen=True)
class Window:
    """One of the overlapping parts in which the backbone sees a big image."""

    tokens: Box  # in the token grid of the view that it serves; it may reach outside
    read: Callable[[], View]


@dataclass(frozen=True, eq=False)
class View:
    pixels: np.ndarray  # float32 H×W×C at the working scale, 0 to 1 on the intensity scale
    key: str  # names the pixels, the zoom and the version, for caches
    stride: int  # a token's side in the backbone's pixels
    zoom: float = 1.0  # how much the backbone enlarges it
    windows: tuple[Window, ...] = ()  # none when the backbone takes it in one piece
    absent: np.ndarray | None = None  # H×W: the pixels that the file has no value for, if there are any
    whole: bool = True  # else it is one tile of several
    version: int = FEATURES_VERSION

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def grid(self) -> tuple[int, int]:
        return token_grid(self.shape, self.zoom, self.stride)

    @property
    def fineness(self) -> float:
        """1, or less for a tiny image whose tokens span under 4 pixels: filters and superpixels shrink with them."""
        return 1.0 if self.version == 1 else min(self.stride / self.zoom / 4, 1.0)

    @cached_property
    def rgb(self) -> np.ndarray:
        """float32 H×W×3. Any other number of channels is spread evenly over red, green and blue."""
        channels = self.pixels.shape[2]
        if channels == 3:
            return self.pixels
        places = np.linspace(0, 2, channels)[:, None]
        shares = np.maximum(1 - np.abs(places - np.arange(3)), 1e-6).astype(np.float32)
        return self.pixels @ (shares / shares.sum(0))
