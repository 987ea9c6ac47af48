"""How each channel is shown: its name, its colour, whether it is on, and its contrast limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import absent, without_fill
from ..classes import Colour
from ..lru import LRUCache
from .display import Range, intensity_range, present_values, to_grey8, to_rgb8
from .header import Header
from .source import ImageSource

_WHITE = (255, 255, 255)
_PALETTE = ((255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 255, 255), (255, 0, 255), (255, 255, 0), (255, 128, 0))
_MOST_SHOWN = 6  # at first; more add up to white

_ranges: LRUCache[Range] = LRUCache(items=4096)


@dataclass(frozen=True)
class Channel:
    name: str
    colour: Colour
    visible: bool = True
    limits: tuple[float, float] | None = None  # the values shown as black and as full colour; None: each image's own


ChannelSettings = Mapping[str, tuple[Channel, ...]]
"""By `channel_key`, since a folder may mix kinds of image."""


def channel_key(header: Header) -> str:
    """Is the same for images that have the same channels."""
    return " ".join([str((*header.shape, 1)[2]), header.dtype.name, *header.channel_names])


def settings_to_json(settings: ChannelSettings) -> dict[str, Any]:
    return {key: [asdict(channel) for channel in channels] for key, channels in settings.items()}


def settings_from_json(stored: Mapping[str, Any] | None) -> ChannelSettings:
    def channel(name: str, colour: list[int], visible: bool, limits: list[float] | None) -> Channel:
        return Channel(name, (colour[0], colour[1], colour[2]), visible, (limits[0], limits[1]) if limits else None)

    return {key: tuple(channel(**each) for each in channels) for key, channels in (stored or {}).items()}


def channels_of(header: Header, settings: ChannelSettings) -> tuple[Channel, ...]:
    """As the user set them, or else as the file names and colours them."""
    if chosen := settings.get(channel_key(header)):
        return chosen
    count = (*header.shape, 1)[2]
    names = header.channel_names or (("Red", "Green", "Blue") if header.is_colour else ("",) * count)
    coloured = count > 1 and len(set(header.channel_colours) - {(0, 0, 0)}) == count
    plain = {1: (_WHITE,), 2: (_PALETTE[4], _PALETTE[1])}.get(count, _PALETTE)
    colours, shown = (header.channel_colours, _MOST_SHOWN) if coloured else (plain, 3)
    return tuple(
        Channel(name or f"Channel {number + 1}", colours[number % len(colours)], number < shown)
        for number, name in enumerate(names)
    )


def automatic_range(image: ImageSource) -> Range:
    """Spans the planes of its stack that were shown so far, so that an empty one is not stretched into noise."""
    stains = not image.header.is_colour and (image.header.channel_names or image.dtype != np.uint8)
    own = _ranges.get(image.version, lambda: intensity_range(image, colour=not stains))
    stack = image.reader.key, image.scene, image.header.first_plane, "stack"
    low, high = _ranges.peek(stack) or own
    return _ranges.put(stack, (np.minimum(low, own[0]), np.maximum(high, own[1])))


class Histogram(NamedTuple):
    counts: np.ndarray
    edges: np.ndarray
    automatic: tuple[float, float]  # the limits that the channel has if none are set
    bulk: tuple[float, float]  # those of all but its most extreme values


def histogram(image: ImageSource, channel: int) -> Histogram:
    """Of a sample of the pixels that are present. Its span is all of 8 bits, or else that of the values."""
    low, high = (float(limits[channel]) for limits in automatic_range(image))
    values = present_values(image)[:, [channel]]
    values = without_fill(values) if len(values) else np.array([low, high])
    span = (0, 255) if image.dtype == np.uint8 else (min(low, values.min()), max(high, values.max()))
    bins = min(128, round(span[1] - span[0])) if image.dtype.kind in "iu" else 128
    least, most = np.percentile(values, [0.1, 99.9]).tolist()
    return Histogram(
        *np.histogram(values, bins or 1, span), (low, high), (least, most) if least < most else (low, high)
    )


class Composite:
    """Turns an image's pixels into uint8 RGB by adding up its visible channels, each in its colour."""

    def __init__(self, image: ImageSource, settings: ChannelSettings, automatic: Range | None = None) -> None:
        self.channels = channels_of(image.header, settings)
        own = zip(*automatic or automatic_range(image), strict=True)
        self.limits = np.array([c.limits or limits for c, limits in zip(self.channels, own, strict=True)], float)
        """C×2."""

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """H×W×3, black where pixels are absent."""
        shown = [number for number, channel in enumerate(self.channels) if channel.visible]
        colours: Sequence[Colour] = tuple(self.channels[number].colour for number in shown)
        limits = self.limits[:, 0], self.limits[:, 1]
        if colours in ((_WHITE,), _PALETTE[:3]):
            return to_rgb8(pixels, limits, shown)
        import cv2

        total, data = np.zeros((*pixels.shape[:2], 3), np.uint8), np.atleast_3d(np.ma.getdata(pixels))
        for number, colour in zip(shown, colours, strict=True):
            ramp = np.rint(np.outer(np.arange(256), colour) / 255).astype(np.uint8)
            cv2.add(total, ramp.take(to_grey8(data[..., number], *self.limits[number]), axis=0), total)
        if (missing := absent(pixels)) is not None:
            total[missing] = 0
        return total
