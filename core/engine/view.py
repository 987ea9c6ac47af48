"""An image, or a tile of one, as the engines see it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class View:
    pixels: np.ndarray  # float32 H×W×C at the working scale, 0 to 1 on the intensity scale
    key: str  # names the pixels and the zoom, for caches
    zoom: float = 1.0  # how much the backbone enlarges it

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def rgb(self) -> np.ndarray:
        """float32 H×W×3. Any other number of channels is spread evenly over red, green and blue."""
        channels = self.pixels.shape[2]
        if channels == 3:
            return self.pixels
        places = np.linspace(0, 2, channels)[:, None]
        shares = np.maximum(1 - np.abs(places - np.arange(3)), 1e-6).astype(np.float32)
        return self.pixels @ (shares / shares.sum(0))
