"""Histograms of oriented gradients over square patches."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Hog:
    """A patch is `cells`×`cells` overlapping cells, each `cell` pixels wide and `stride` pixels from the next."""

    cell: int = 8
    cells: int = 5
    stride: int = 4
    bins: int = 9
    signed: bool = False  # whether dark-to-light differs from light-to-dark
    floor: float = 0.02  # the gradient strength, in intensity per pixel, below which a patch counts as flat

    @property
    def patch(self) -> int:
        """The side of a patch in pixels."""
        return self.cell + self.stride * (self.cells - 1)

    @property
    def length(self) -> int:
        return self.cells * self.cells * self.bins

    def histograms(self, pixels: np.ndarray) -> np.ndarray:
        """float32 H×W×bins: the mean gradient by orientation in the cell whose top left corner is at each pixel.

        `pixels` is float32 H×W×C. Each pixel votes with its strongest channel, for the two nearest orientations.
        """
        padded = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), mode="edge")
        down, across = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
        strongest = (down * down + across * across).argmax(2)[..., None]
        down, across = np.take_along_axis(down, strongest, 2), np.take_along_axis(across, strongest, 2)
        strength = np.sqrt(down * down + across * across)
        place = np.arctan2(down, across) * np.float32(self.bins / (2 * np.pi if self.signed else np.pi))
        lower = np.floor(place)
        share = place - lower
        lower = lower.astype(np.intp)
        votes = np.zeros((*pixels.shape[:2], self.bins), np.float32)
        np.put_along_axis(votes, lower % self.bins, strength * (1 - share), 2)
        np.put_along_axis(votes, (lower + 1) % self.bins, strength * share, 2)
        means = cv2.blur(votes, (self.cell, self.cell), anchor=(0, 0), borderType=cv2.BORDER_REFLECT)
        return np.maximum(means, 0)

    def describe(self, pixels: np.ndarray, tops: np.ndarray, lefts: np.ndarray) -> np.ndarray:
        """float32 rows×columns×length: the descriptors of the patches with these corners, each of norm at most 1.

        A cell that starts outside the image is moved inside. Flat patches stay short, so that noise is not
        blown up into texture.
        """
        offsets = self.stride * np.arange(self.cells)
        rows = np.clip(tops[:, None] + offsets, 0, pixels.shape[0] - 1)
        columns = np.clip(lefts[:, None] + offsets, 0, pixels.shape[1] - 1)
        cells = self.histograms(pixels)[rows[:, None, :, None], columns[None, :, None, :]]
        flat = cells.reshape(len(tops), len(lefts), self.length)
        return np.sqrt(flat / (flat.sum(2, keepdims=True) + np.float32(self.floor * self.cells**2)))
