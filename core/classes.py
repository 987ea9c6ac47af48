"""Classes: their names, their colours and the classes file."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .errors import LikewiseError

MAX_CLASSES = 4000
MAX_NAME_LENGTH = 200
MOST_SMOOTHING = 8.0  # pixels; its reach must be within the margin that tiles are cleaned with
MAX_FILE_BYTES = 4 * MAX_CLASSES * MAX_NAME_LENGTH

Colour = tuple[int, int, int]

# Okabe and Ito's palette for colour-blind readers, without its black, and with three more hues before its second blue.
_FIRST_COLOURS: tuple[Colour, ...] = (
    (0, 114, 178),
    (230, 159, 0),
    (0, 158, 115),
    (204, 121, 167),
    (240, 228, 66),
    (213, 94, 0),
    (150, 50, 255),
    (135, 15, 0),
    (255, 240, 165),
    (86, 180, 233),
)
# Linear RGB as seen with full colour vision, protanopia and deuteranopia (Viénot, Brettel and Mollon, 1999).
_EYES = np.array(
    [
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
        [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
    ]
)
_RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


class Cleanup(NamedTuple):
    """How a class's predictions are tidied. None leaves a size to be taken from the user's labels."""

    least_size: int | None = None  # pixels: smaller regions go to what is around them
    holes: int | None = None  # pixels: holes up to this size are filled
    smoothing: float | None = None  # the sigma of a Gaussian, in pixels
    grow: float = 0.0  # from -1 to 1: fewer or more of the doubtful pixels go to the class

    def or_else(self, other: Cleanup) -> Cleanup:
        return Cleanup(*(theirs if own is None else own for own, theirs in zip(self, other, strict=True)))  # type: ignore

    def checked(self) -> Cleanup:
        if not all((size or 0) >= 0 for size in self[:3]) or (self.smoothing or 0) > MOST_SMOOTHING:
            raise LikewiseError(f"Sizes to clean by can't be negative, and smoothing is at most {MOST_SMOOTHING:g}.")
        if not -1 <= self.grow <= 1:
            raise LikewiseError(f"A class grows by -1 to 1, not {self.grow}.")
        return self


@dataclass(frozen=True)
class LabelClass:
    """One class. Its id is its place in a list of them."""

    name: str
    colour: Colour
    hidden: bool = False  # not drawn
    locked: bool = False  # its pixels can't be painted over
    category: int | None = None  # its id in the data set that it was imported from
    background: bool = False  # fills what no object covers; formats that outline objects leave it out
    counted: bool = False  # it consists of objects that each have an id; other classes are areas
    cleanup: Cleanup = Cleanup()  # noqa: RUF009


def make_classes(names: Iterable[str]) -> list[LabelClass]:
    """Classes with these names and the default colours."""
    cleaned = check_names(names)
    return [LabelClass(name, colour) for name, colour in zip(cleaned, default_colours(len(cleaned)), strict=True)]


def clean_name(name: str) -> str:
    """The name without outer spaces and with accents composed, so that names which look equal are equal."""
    name = unicodedata.normalize("NFC", name).strip()
    if not name:
        raise LikewiseError("A class needs a name.")
    if len(name) > MAX_NAME_LENGTH:
        raise LikewiseError(f"The name {name[:30]!r}… is longer than {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise LikewiseError(f"The name {name!r} holds a tab, a line break or another control character.")
    return name


def check_names(names: Iterable[str]) -> list[str]:
    """The cleaned names. Refuses repeats, and more than `MAX_CLASSES`."""
    cleaned = [clean_name(name) for name in names]
    if len(cleaned) > MAX_CLASSES:
        raise LikewiseError(f"{len(cleaned)} classes are more than the limit of {MAX_CLASSES}.")
    for name, count in Counter(cleaned).items():
        if count > 1:
            raise LikewiseError(f"Two classes are named {name!r}.")
    return cleaned


def read_classes(path: Path | str) -> list[str]:
    """The names in a classes file: UTF-8, one a line. A class's id is its place among the non-blank lines."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LikewiseError("It is too big for a list of classes.")
        names = check_names(line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip())
    except OSError as error:
        raise LikewiseError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise LikewiseError(f"{path}: not UTF-8 text. Save it as UTF-8, with one class name a line.") from error
    except LikewiseError as error:
        raise LikewiseError(f"{path}: {error}") from error
    if not names:
        raise LikewiseError(f"{path}: no classes in it. Give one name a line.")
    return names


def classes_text(names: Iterable[str]) -> str:
    """The content of a classes file."""
    return "".join(f"{name}\n" for name in names)


def default_colours(count: int, taken: Sequence[Colour] = ()) -> list[Colour]:
    """`count` distinct colours that are not `taken`. A longer list starts with the shorter one.

    After the first ten, each is the colour farthest from those before it for whichever of three kinds of eye tells
    them apart worst.
    """
    colours = [colour for colour in _FIRST_COLOURS if colour not in taken][:count]
    if len(colours) == count:
        return colours
    choices, looks = _choices()
    gaps = np.full(len(choices), np.inf, np.float32)
    for look in appearance(np.array([*taken, *colours, (0, 0, 0), (255, 255, 255)])).swapaxes(0, 1):
        gaps = np.minimum(gaps, _gaps(looks, look))
    while len(colours) < count:
        best = int(gaps.argmax())
        red, green, blue = choices[best].tolist()
        colours.append((red, green, blue))
        gaps = np.minimum(gaps, _gaps(looks, looks[:, best]))
        gaps[best] = -1
    return colours


def appearance(colours: np.ndarray) -> np.ndarray:
    """N×3 sRGB bytes as 3×N×3 CIELAB: with full colour vision, protanopia and deuteranopia."""
    encoded = colours / 255
    linear = np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)
    xyz = np.clip(linear @ _EYES.swapaxes(1, 2), 0, 1) @ _RGB_TO_XYZ.T / _RGB_TO_XYZ.sum(1)
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1).astype(np.float32)


@cache
def _choices() -> tuple[np.ndarray, np.ndarray]:
    """A grid of colours, and their appearance. Those too dark to show over a photo are left out."""
    levels = np.arange(0, 256, 15)
    grid = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(-1, 3)
    grid = grid[appearance(grid)[0, :, 0] > 25]
    return grid, appearance(grid)


def _gaps(looks: np.ndarray, look: np.ndarray) -> np.ndarray:
    difference = looks - look[:, None]
    return np.einsum("enc,enc->en", difference, difference).min(0)
