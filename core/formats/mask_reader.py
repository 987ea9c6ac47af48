"""Decides what the values in a set of masks mean, and turns each mask into labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import UNLABELLED, Progress, Sliceable, no_progress
from ..classes import MAX_CLASSES, Colour, LabelClass, make_classes
from ..errors import LikewiseError
from .lazy import Lazy, in_bands
from .mask_files import RawMask, SizeCheck, open_mask
from .snapping import packed, snap, solid, unpacked
from .tables import LabelMap, numbered_classes

LAZY_PIXELS = 2**25  # a bigger mask is turned into labels a slice at a time

_UNKNOWN = -2
_HELD_BYTES = 2**28  # of masks decoded to see what they hold, kept so that they aren't decoded twice
_BLACK_AND_WHITE = np.array([[0, 0, 0], [255, 255, 255]])

Mask = tuple[Path, int]  # a file and a plane of it


class MaskReader:
    """Reads `masks` against a class table. With no table, the classes are the values or colours that they hold.

    `unlabelled` is a value that means no class. When it is 0, the first class is 1.
    """

    def __init__(
        self,
        masks: Sequence[Mask],
        table: LabelMap | None,
        check: SizeCheck,
        *,
        unlabelled: int | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self._masks, self._check_size, self._unlabelled, self._progress = masks, check, unlabelled, progress
        self._held: dict[Mask, RawMask] = {}
        self._held_bytes = 0
        self._white_is_a_class = False
        if table is None:
            table = self._discover()
        elif len(table.classes) == 2 or (len(table.classes) == 1 and unlabelled == 0):
            self._white_is_a_class = unlabelled != 255 and not any(map(_holds_ids, self._scan()))
        self.table = table
        count = len(table.classes)
        self._ids = np.full(2**16, _UNKNOWN, np.int16)
        self._ids[[255, 65535, *table.void_ids]] = UNLABELLED
        self._class_values = np.array(table.ids, int) if table.ids else np.arange(count) + (unlabelled == 0)
        self._ids[self._class_values] = np.arange(count)
        if unlabelled is not None and 0 <= unlabelled < 2**16:
            self._ids[unlabelled] = UNLABELLED
        self._values_are_ids = count < 256 and np.array_equal(self._ids[[*range(count), 255]], [*range(count), -1])
        self._colours = np.array([*(entry.colour for entry in table.classes), *table.void], np.uint8).reshape(-1, 3)
        self._colour_labels = np.array([*range(count), *[UNLABELLED] * len(table.void)], np.int16)

    @property
    def classes(self) -> list[LabelClass]:
        """With the colours of the first mask's palette, if the table has none and those tell the classes apart."""
        classes = self.table.classes
        palette = None if self.table.coloured else next((stored.palette for stored in self._scan()), None)
        ids = self._class_values
        if palette is None or not len(ids) or ids.max() >= len(palette):
            return classes
        colours: list[Colour] = [(red, green, blue) for red, green, blue in palette[ids].tolist()]
        if len(set(colours)) < len(colours) or all(len(set(colour)) == 1 for colour in colours):
            return classes
        return [replace(entry, colour=colour) for entry, colour in zip(classes, colours, strict=True)]

    @property
    def assumed(self) -> list[str]:
        """What the user should know of how the masks are read."""
        lines = [f"The classes are those of {self.table.origin}."] if self.table.origin else []
        if self._white_is_a_class and not self.table.coloured:
            lines.append(f"The masks are black and white, so white is {self.table.classes[-1].name}, not unlabelled.")
        return lines

    def read(self, path: Path, plane: int = 0) -> Sliceable:
        """int16 H×W: an array, or a lazy one if it is huge."""
        stored = self._held.pop((path, plane), None) or open_mask(path, plane, self._check_size)
        height, width = stored.values.shape[:2]
        if height * width <= LAZY_PIXELS:
            return self._labels(path, stored, np.asarray(stored.values[:, :]))
        return Lazy((height, width), np.int16, lambda *spans: self._labels(path, stored, stored.values[spans]))

    def _scan(self) -> Iterator[RawMask]:
        """Each mask that can be opened. The others are reported when they are read."""
        for done, mask in enumerate(self._masks):
            self._progress("Looking at the masks", done, len(self._masks))
            try:
                stored = self._held.get(mask) or open_mask(*mask, self._check_size)
            except LikewiseError:
                continue
            if type(stored.values) is np.ndarray and self._held_bytes + stored.values.nbytes <= _HELD_BYTES:
                self._held_bytes += 0 if mask in self._held else stored.values.nbytes
                self._held[mask] = stored
            yield stored

    def _labels(self, path: Path, stored: RawMask, block: np.ndarray) -> np.ndarray:
        values, missing = _without_alpha(block, stored.nodata)
        if values.ndim == 3:
            labels = self._from_colours(path, stored, values, missing)
        elif stored.palette is not None:
            labels = self._from_palette(path, stored.palette, values)
        else:
            labels = self._from_grey(path, stored, values)
        return labels if missing is None else np.where(missing, np.int16(UNLABELLED), labels)

    def _from_palette(self, path: Path, palette: np.ndarray, indices: np.ndarray) -> np.ndarray:
        if self.table.coloured:
            labels = self._look_up(palette).take(indices.astype(np.uint8, copy=False), mode="clip")
            if labels.min() > _UNKNOWN:
                return self._drop_unlabelled(labels, indices)
        return self._from_ids(path, indices)

    def _from_colours(self, path: Path, stored: RawMask, rgb: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
        grey = _as_grey(rgb, lossy=stored.lossy)
        if rgb.dtype == np.uint8 and (grey is None or self.table.coloured):
            labels = self._look_up(rgb)
            unknown = labels == _UNKNOWN if missing is None else (labels == _UNKNOWN) & ~missing
            if not unknown.any() and not stored.lossy:
                return labels
            if grey is None or (grey.max() >= len(self._colours) and not self._white_is_a_class):
                if self.table.coloured and (snapped := snap(rgb, self._colours, lossy=stored.lossy)) is not None:
                    return self._colour_labels[snapped]
                if grey is None:
                    raise LikewiseError(f"{path}: {self._why_no_class(stored, rgb, unknown)}")
        if grey is None:
            raise LikewiseError(f"{path}: it has colours of more than 8 bits, so it is not a mask")
        return self._from_grey(path, stored, grey)

    def _why_no_class(self, stored: RawMask, rgb: np.ndarray, unknown: np.ndarray) -> str:
        if not self.table.coloured:
            return "it is in colour, so it needs a colour table (label_colors.txt or labelmap.txt) beside it"
        if stored.lossy:
            return "lossy compression has blurred its colours past telling the classes apart; masks should be PNG"
        codes, counts = np.unique(packed(rgb[unknown]), return_counts=True)
        colour = ",".join(map(str, unpacked(codes[counts.argmax()])))
        blended = ". Its edges look blended: masks must be resized without smoothing" if len(codes) > 50 else ""
        return f"{counts.max():,} pixels have the colour {colour}, which is not in the colour table{blended}"

    def _from_grey(self, path: Path, stored: RawMask, values: np.ndarray) -> np.ndarray:
        if self._white_is_a_class and not stored.ours and values.dtype in (np.uint8, np.uint16):
            white = _black_or_white(values, lossy=stored.lossy)
            if white is not None:
                black = UNLABELLED if self._unlabelled == 0 else 0
                return white.astype(np.int16) * np.int16(len(self.table.classes) - 1 - black) + np.int16(black)
        if stored.lossy:
            raise LikewiseError(f"{path}: lossy compression has blurred its class ids; masks should be PNG")
        return self._from_ids(path, values)

    def _from_ids(self, path: Path, values: np.ndarray) -> np.ndarray:
        count = len(self.table.classes)
        if values.dtype == np.uint8 and self._values_are_ids:
            shifted = values + np.uint8(1)  # 255 wraps round to 0
            if shifted.max() <= count:
                labels = shifted.astype(np.int16)
                labels -= 1
                return labels
        values = _as_indices(path, values, self._unlabelled)
        labels = self._ids.take(values)
        if labels.min() == _UNKNOWN:
            value = values[labels == _UNKNOWN].max()
            hint = (
                " If 0 is unlabelled and 1 the first class, give 0 as the unlabelled value (--unlabelled 0)."
                if value == count
                else ""
            )
            hint = hint if self._unlabelled is None else ""
            raise LikewiseError(f"{path}: it holds the value {value}, which is none of the {count} classes.{hint}")
        return labels

    def _drop_unlabelled(self, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        return labels if self._unlabelled is None else np.where(values == self._unlabelled, np.int16(-1), labels)

    def _look_up(self, rgb: np.ndarray) -> np.ndarray:
        """The label of each exact colour. Masks are long runs of one colour, so each run is looked up once."""
        codes, known = packed(rgb).ravel(), packed(self._colours)
        starts = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1]]))
        order = np.argsort(known, kind="stable")
        places = order.take(np.searchsorted(known[order], codes[starts]), mode="clip")
        labels = np.where(known[places] == codes[starts], self._colour_labels[places], np.int16(_UNKNOWN))
        return np.repeat(labels, np.diff(starts, append=len(codes))).reshape(rgb.shape[:-1])

    def _discover(self) -> LabelMap:
        """A class for each value or colour that occurs. Blurred masks give none, and are refused when read."""
        ids: set[int] = set()
        codes: set[int] = set()
        two_tone = self._unlabelled != 255
        for stored in self._scan():
            for block in _readable_bands(stored):
                values, missing = _without_alpha(np.asarray(block), stored.nodata)
                grey = values if values.ndim == 2 else _as_grey(values, lossy=stored.lossy)
                flat = packed(values) if grey is None else grey
                found = _distinct(flat if missing is None else flat[~missing])
                blurred = stored.lossy or (len(found) > 8 and len(_distinct(flat[solid(flat)])) < len(found) / 4)
                if grey is None:
                    codes.update(() if blurred else found.tolist())
                elif not blurred:
                    ids.update(int(value) for value in found.tolist() if 0 <= value < 65535)
                    two_tone &= stored.palette is None and not stored.ours
        if max(len(ids), len(codes)) > MAX_CLASSES:
            raise LikewiseError(f"The masks hold more values than the limit of {MAX_CLASSES} classes.")
        if codes:
            colours = unpacked(np.array(sorted(codes | {value * 0x010101 for value in ids if value < 256}))).tolist()
            classes = [LabelClass(f"#{r:02x}{g:02x}{b:02x}", (r, g, b)) for r, g, b in colours]
            return LabelMap(classes, coloured=True)
        if two_tone and ids <= {0, 255}:
            self._white_is_a_class = True
            return LabelMap(make_classes(["object"] if self._unlabelled == 0 else ["background", "object"]))
        kept = sorted(ids - {self._unlabelled, 255 if max(ids, default=0) <= 255 else None})
        return LabelMap(numbered_classes([f"class {value}" for value in kept], kept), ids=tuple(kept))


def _readable_bands(stored: RawMask) -> Iterator[np.ndarray]:
    with suppress(LikewiseError):  # damage is reported when the mask is read
        yield from in_bands(stored.values)


def _distinct(values: np.ndarray) -> np.ndarray:
    flat = values.ravel()
    return np.unique(np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]]))


def _without_alpha(block: np.ndarray, nodata: float | None) -> tuple[np.ndarray, np.ndarray | None]:
    """H×W values or H×W×3 colours, and where the file marks them as absent. Those are set to a harmless value."""
    missing = None
    if block.ndim == 3 and block.shape[2] in (2, 4):
        missing = block[..., -1] == 0
        block = block[..., 0] if block.shape[2] == 2 else block[..., :3]
    elif nodata is not None and block.ndim == 2:
        missing = block == nodata
    if missing is None or not missing.any():
        return block, None
    block = block.copy()
    block[missing] = block[np.unravel_index(missing.argmin(), missing.shape)] if not missing.all() else 0
    return block, missing


def _as_grey(rgb: np.ndarray, *, lossy: bool) -> np.ndarray | None:
    red, green, blue = rgb[..., 0], rgb[..., 1], rgb[..., 2]
    if lossy:
        return green if np.ptp(rgb, axis=2).max() <= 8 else None
    return green if np.array_equal(red, green) and np.array_equal(green, blue) else None


def _holds_ids(stored: RawMask) -> bool:
    """Whether a mask shows that, in its set, 255 means unlabelled and not the second of two classes."""
    if stored.palette is not None or stored.ours:
        return True
    if stored.lossy:
        return False
    for block in _readable_bands(stored):
        values = np.asarray(block if block.ndim == 2 else block[..., 0])
        if (values == 1).any() and (values.dtype != np.uint8 or _black_or_white(values, lossy=False) is None):
            return True
    return False


def _black_or_white(values: np.ndarray, *, lossy: bool) -> np.ndarray | None:
    """H×W, true where a two-tone mask is white. None if it isn't one, even allowing for blurred edges."""
    white = values >= 255
    if np.count_nonzero(values) == np.count_nonzero((values == 255) | (values == 65535)):
        return white
    if values.dtype != np.uint8 or (not lossy and not ((values > 32) & (values < 224)).any()):
        return None
    snapped = snap(np.repeat(values[..., None], 3, axis=2), _BLACK_AND_WHITE, lossy=lossy)
    return None if snapped is None or (lossy and 0 < values.max() < 128) else values >= 128


def _as_indices(path: Path, values: np.ndarray, unlabelled: int | None) -> np.ndarray:
    """Values of any type as 0 to 65535. Negative ones and NaN are unlabelled."""
    if values.dtype in (np.uint8, np.uint16):
        return values
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    values[~(values >= 0) | (values == (-1 if unlabelled is None else unlabelled))] = 65535
    if values.max() > 65535 or (values.dtype.kind == "f" and (values % 1).any()):
        wrong = values[(values > 65535) | (values % 1 > 0)][0]
        raise LikewiseError(f"{path}: it holds the value {wrong:g}, which is not a class id")
    return values.astype(np.uint16)
