"""Pure functions that turn labels and scores into premultiplied ARGB pixels, as uint32."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from likewise.core.classes import LabelClass
from likewise.core.formats.tables import background_of
from likewise.core.project import IGNORED

from ..state.display import DisplaySettings, Heat
from .objects import palette

SELECTED = (255, 235, 0)
_SPECIAL = 3  # rows at the end of a colour table, which the negative labels index


def adjusted(rgb: np.ndarray, brightness: float, contrast: float) -> np.ndarray:
    """Brightness is a gamma, so that it clips nothing, and contrast a slope about mid-grey."""
    if not brightness and not contrast:
        return rgb
    levels = np.linspace(0, 1, 256) ** (4.0**-brightness)
    return np.rint(255 * np.clip((levels - 0.5) * 4.0**contrast + 0.5, 0, 1)).astype(np.uint8)[rgb]


def _packed(colours: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """N×3 bytes and opacities as N premultiplied ARGB pixels, which Qt draws without converting."""
    alpha = np.broadcast_to(alpha, len(colours))[:, None]
    red, green, blue, cover = np.rint(np.hstack([colours * alpha, 255 * alpha])).astype(np.uint32).T
    return cover << 24 | red << 16 | green << 8 | blue


def argb(colour: Sequence[int], alpha: float) -> np.uint32:
    return _packed(np.array([colour]), alpha)[0]


def class_table(classes: Sequence[LabelClass], alpha: float) -> np.ndarray:
    """ARGB for each label value. Hidden classes are clear, and so is the background."""
    table = _packed(
        np.array([entry.colour for entry in classes] + [(0, 0, 0)] * _SPECIAL),
        np.array([0 if entry.hidden else alpha for entry in classes] + [0] * _SPECIAL),
    )
    table[IGNORED] = argb((60, 60, 66), alpha)
    if (clear := background_of(classes)) is not None:
        table[clear] = 0
    return table


def painted_opacity(display: DisplaySettings) -> float:
    return min(display.opacity * 1.6, 1) if display.mark_painted else display.opacity


def _object_pixels(
    numbers: np.ndarray, labels: np.ndarray, classes: Sequence[LabelClass], display: DisplaySettings, alpha: float
) -> np.ndarray:
    """ARGB for pixels of objects. With several counted classes the colour must tell the class."""
    if display.by_object and sum(entry.counted for entry in classes) == 1:
        return _packed(palette(), alpha).take(numbers % len(palette()))
    return class_table(classes, alpha).take(labels, mode="wrap")


def fill(
    shown: np.ndarray,
    painted: np.ndarray,
    classes: Sequence[LabelClass],
    display: DisplaySettings,
    numbers: np.ndarray | None = None,
) -> np.ndarray:
    """ARGB pixels for H×W labels and object ids. Paint is stronger, and in outline only that is filled."""
    alpha = 0 if display.outline else display.opacity
    pixels = class_table(classes, alpha).take(shown, mode="wrap")
    if display.mark_painted:
        strong = class_table(classes, display.opacity if display.outline else painted_opacity(display))
        pixels[painted] = strong.take(shown[painted], mode="wrap")
    if numbers is not None and (inside := numbers > 0).any():
        pixels[inside] = _object_pixels(numbers[inside], shown[inside], classes, display, alpha)
    return pixels


def edges(values: np.ndarray) -> np.ndarray:
    """The pixels that differ from the one to their right or below."""
    found = np.zeros(values.shape, bool)
    found[:, :-1] = values[:, :-1] != values[:, 1:]
    found[:-1] |= values[:-1] != values[1:]
    return found


def borders(values: np.ndarray) -> np.ndarray:
    """The pixels that differ from any of their four neighbours, so both sides of an edge."""
    found = edges(values)
    found[:, 1:] |= values[:, :-1] != values[:, 1:]
    found[1:] |= values[:-1] != values[1:]
    return found


def widened(mask: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.dilate(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool)


def lines(
    shown: np.ndarray,
    painted: np.ndarray,
    held: np.ndarray,
    segments: np.ndarray | None,
    numbers: np.ndarray | None,
    classes: Sequence[LabelClass],
    display: DisplaySettings,
) -> np.ndarray:
    """ARGB pixels: segments, the outlines of classes and objects, a white rim on paint, a dotted one on what is
    accepted, and hatching on what is ignored. All are H×W at the screen's resolution.

    Filled labels are outlined too, as a tint alone looks like another colour on dark ground than on light.
    """
    pixels = np.zeros(shown.shape, np.uint32)
    if segments is not None:
        pixels[edges(segments)] = argb((255, 255, 160), 0.45)
    between = False if numbers is None else borders(numbers)
    if display.outline or not display.heat:
        rim = widened(borders(shown) | between) if display.outline else borders(shown) | between
        labels = shown[rim]
        colour = class_table(classes, 1.0 if display.outline else min(2 * display.opacity, 1)).take(labels, mode="wrap")
        if numbers is not None:
            ids = numbers[rim]
            colour = np.where(ids > 0, _object_pixels(ids, labels, classes, display, 1.0), colour)
        rim[rim] = colour > 0
        if display.outline:
            pixels[widened(rim)] = argb((0, 0, 0), 0.6)
        pixels[rim] = colour[colour > 0]
    for layer, marked, dotted in ((held, held & ~painted, True), (np.where(painted, shown, -1), painted, False)):
        if display.mark_painted and marked.any():
            rows, columns = np.nonzero((borders(layer) | between) & marked)
            colour = _rim_table(classes, accepted=dotted).take(shown[rows, columns], mode="wrap")
            lit = (colour > 0) & ~(dotted & ((rows // 3 + columns // 3) % 2 == 1))
            pixels[rows[lit], columns[lit]] = colour[lit]
    if painted.any():
        rows, columns = np.nonzero(shown == IGNORED)
        stripe = (rows + columns) % 8 == 0
        pixels[rows[stripe], columns[stripe]] = argb((255, 255, 255), 0.7)
    return pixels


def _rim_table(classes: Sequence[LabelClass], *, accepted: bool) -> np.ndarray:
    """White for each label value. Among objects, the rim of the background is faint, so as not to pass for one."""
    table = np.where(class_table(classes, 1.0) > 0, argb((255, 255, 255), 0.85), np.uint32(0))
    if (background := background_of(classes)) is not None and not accepted and not classes[background].hidden:
        table[background] = argb((255, 255, 255), 0.25 if any(entry.counted for entry in classes) else 0.85)
    return table


def highlight(pixels: np.ndarray, selected: np.ndarray) -> None:
    """Draw the selection into H×W ARGB pixels: a veil, in a yellow line on a dark one."""
    outer = widened(selected)
    pixels[widened(outer) & ~selected] = argb((0, 0, 0), 0.8)
    pixels[selected & (pixels == 0)] = argb(SELECTED, 0.3)
    pixels[borders(selected)] = argb(SELECTED, 1.0)


@cache
def heat_table(kind: Heat) -> np.ndarray:
    """256 ARGB pixels, from 0 to 1. Only probability covers the image where it is low."""
    import cv2

    colours = cv2.COLORMAP_VIRIDIS if kind == "probability" else cv2.COLORMAP_INFERNO
    rgb = cv2.applyColorMap(np.arange(256, dtype=np.uint8), colours).reshape(256, 3)[:, ::-1]
    return _packed(rgb, 0.78 if kind == "probability" else np.linspace(0.35, 0.95, 256))


def heat(values: np.ndarray, kind: Heat) -> np.ndarray:
    """ARGB pixels for values from 0 to 1. Negative ones, where there is no result, are clear."""
    pixels = heat_table(kind).take((values * 255).astype(np.int16), mode="clip")
    pixels[values < 0] = 0
    return pixels
