"""How the image and its labels are drawn, and the pure functions that draw them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from likewise.core.classes import LabelClass
from likewise.core.project import IGNORED

Heat = Literal["", "probability", "uncertainty", "influence"]

_SPECIAL = 3  # rows at the end of a colour table, which the negative labels index


@dataclass(frozen=True)
class Look:
    outline: bool = False  # else filled
    opacity: float = 0.4
    mark_painted: bool = True
    segments: bool = False
    coarseness: float = 1.0
    heat: Heat = ""
    brightness: float = 0.0  # -1 to 1
    contrast: float = 0.0  # -1 to 1
    channels: tuple[int, ...] | None = None


def adjusted(rgb: np.ndarray, brightness: float, contrast: float) -> np.ndarray:
    """Brightness is a gamma, so that it clips nothing, and contrast a slope about mid-grey."""
    if not brightness and not contrast:
        return rgb
    levels = np.linspace(0, 1, 256) ** (4.0**-brightness)
    return np.rint(255 * np.clip((levels - 0.5) * 4.0**contrast + 0.5, 0, 1)).astype(np.uint8)[rgb]


def _packed(colours: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """N×3 bytes and opacities as N premultiplied ARGB words, which Qt draws without converting."""
    alpha = np.broadcast_to(alpha, len(colours))[:, None]
    red, green, blue, cover = np.rint(np.hstack([colours * alpha, 255 * alpha])).astype(np.uint32).T
    return cover << 24 | red << 16 | green << 8 | blue


def word(colour: Sequence[int], alpha: float) -> np.uint32:
    return _packed(np.array([colour]), alpha)[0]


def class_table(classes: Sequence[LabelClass], alpha: float) -> np.ndarray:
    table = _packed(
        np.array([entry.colour for entry in classes] + [(0, 0, 0)] * _SPECIAL),
        np.array([0 if entry.hidden else alpha for entry in classes] + [0] * _SPECIAL),
    )
    table[IGNORED] = word((60, 60, 66), alpha)
    return table


def painted_opacity(look: Look) -> float:
    return min(look.opacity * 1.6, 1) if look.mark_painted else look.opacity


def fill(shown: np.ndarray, painted: np.ndarray, classes: Sequence[LabelClass], look: Look) -> np.ndarray:
    """ARGB words for H×W labels. Where `painted` is true they are stronger, and in outline only those are filled."""
    words = class_table(classes, 0 if look.outline else look.opacity).take(shown, mode="wrap")
    if look.mark_painted:
        strong = class_table(classes, look.opacity if look.outline else painted_opacity(look))
        words[painted] = strong.take(shown[painted], mode="wrap")
    return words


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


def lines(
    shown: np.ndarray,
    painted: np.ndarray,
    held: np.ndarray,
    segments: np.ndarray | None,
    classes: Sequence[LabelClass],
    look: Look,
) -> np.ndarray:
    """ARGB words: segments, class outlines, a white rim on paint, a dotted one on what is accepted, and hatching on
    what is ignored. All are H×W at about the screen's resolution.

    Filled labels are outlined too, as a tint alone looks like another colour on dark ground than on light.
    """
    words = np.zeros(shown.shape, np.uint32)
    if segments is not None:
        words[edges(segments)] = word((255, 255, 160), 0.45)
    solid, white = class_table(classes, 1.0), word((255, 255, 255), 0.85)
    if look.outline or not look.heat:
        rim = borders(shown)
        words[rim] = class_table(classes, 1.0 if look.outline else min(2 * look.opacity, 1)).take(
            shown[rim], mode="wrap"
        )
    for layer, marked, dotted in ((held, held & ~painted, True), (np.where(painted, shown, -1), painted, False)):
        if look.mark_painted and marked.any():
            rows, columns = np.nonzero(borders(layer) & marked)
            gaps = dotted & ((rows // 3 + columns // 3) % 2 == 1)
            lit = (solid.take(shown[rows, columns], mode="wrap") > 0) & ~gaps
            words[rows[lit], columns[lit]] = white
    if painted.any():
        rows, columns = np.nonzero(shown == IGNORED)
        stripe = (rows + columns) % 8 == 0
        words[rows[stripe], columns[stripe]] = word((255, 255, 255), 0.7)
    return words


@cache
def heat_table(kind: Heat) -> np.ndarray:
    """256 ARGB words, from 0 to 1. Only probability covers the image where it is low."""
    import cv2

    colours = cv2.COLORMAP_VIRIDIS if kind == "probability" else cv2.COLORMAP_INFERNO
    rgb = cv2.applyColorMap(np.arange(256, dtype=np.uint8), colours).reshape(256, 3)[:, ::-1]
    return _packed(rgb, 0.78 if kind == "probability" else np.linspace(0.35, 0.95, 256))


def heat(values: np.ndarray, kind: Heat) -> np.ndarray:
    """ARGB words for values from 0 to 1. Negative ones, where there is no result, are clear."""
    words = heat_table(kind).take((values * 255).astype(np.int16), mode="clip")
    words[values < 0] = 0
    return words
