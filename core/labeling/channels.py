"""An image as the engine sees it when only some of its channels are chosen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import LazyArray, Sliceable
from ..errors import FileError, LikewiseError


class ChosenChannels(LazyArray):
    """All else about it, such as its place in a stack, is the image's own."""

    def __init__(self, image: Any, channels: Sequence[int]) -> None:
        self._image, self._channels, self.dtype = image, channels, image.dtype

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("read", "version"):
            raise AttributeError(name)
        return getattr(self._image, name)

    @property
    def shape(self) -> tuple[int, ...]:
        count = (*self._image.shape, 1)[2]
        if max(self._channels) > count:
            cause = f"the engine is set to see channel {max(self._channels)}, but the image has {count}."
            raise FileError(self.path, cause) if hasattr(self, "path") else LikewiseError(cause.capitalize())
        return (*self._image.shape[:2], len(self._channels))[: 3 if len(self._channels) > 1 else 2]

    @property
    def content_key(self) -> str:
        return f"{self._image.content_key}-{self._channels}"

    def at(self, plane: int) -> ChosenChannels:
        return ChosenChannels(self._image.at(plane), self._channels)

    def _read(self, rows: range, columns: range) -> np.ndarray:
        return _picked(self._image[tuple(slice(s.start, s.stop, s.step) for s in (rows, columns))], self._channels)


def _picked(pixels: np.ndarray, channels: Sequence[int]) -> np.ndarray:
    picks = [number - 1 for number in channels]
    return np.atleast_3d(pixels)[..., picks if len(picks) > 1 else picks[0]]


def checked_channels(channels: Any) -> tuple[int, ...]:
    numbers = np.ravel(() if channels is None else channels)
    if numbers.size and (numbers.dtype.kind not in "iu" or numbers.min() < 1):
        raise LikewiseError(f"The setting channels takes numbers from 1, not {channels!r}.")
    return tuple(sorted(set(numbers.tolist())))


def with_channels(image: Sliceable, channels: Sequence[int]) -> Sliceable:
    """`channels` are numbered from 1. With none, it is the image itself."""
    if not channels or isinstance(image, ChosenChannels):
        return image
    chosen = ChosenChannels(image, channels)
    return chosen[:, :] if isinstance(image, np.ndarray) else chosen
