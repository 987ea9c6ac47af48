"""Decides what the values in a set of masks mean, and turns each mask into labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import UNLABELLED, Progress, Sliceable, no_progress
from ..classes import MAX_CLASSES, Colour, LabelClass, make_classes
from ..errors import FileError, LikewiseError
from .lazy import Lazy
from .mask_files import MaskPlane, RawMask, SizeCheck
from .mask_values import (
    as_grey,
    as_indices,
    distinct,
    holds_ids,
    one_hot_ids,
    opaque_tones,
    palette_greys,
    readable_bands,
    white_pixels,
    without_alpha,
)
from .snapping import packed, snap, solid, unpacked
from .tables import LabelMap, numbered_classes, with_background

LAZY_PIXELS = 2**25  # a bigger mask is turned into labels a slice at a time

_UNKNOWN = -2
_HELD_BYTES = 2**28  # of masks decoded to see what they hold, kept so that they aren't decoded twice


class MaskReader:
    """Reads `masks` against a class table. With no table, the classes are the values or colours that they hold.

    `unlabelled` is a value that means no class. When it is 0, the first class is 1.
    """

    def __init__(
        self,
        masks: Sequence[MaskPlane],
        table: LabelMap | None,
        check: SizeCheck,
        *,
        unlabelled: int | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self._masks, self._check_size, self._unlabelled, self._progress = masks, check, unlabelled, progress
        self._held: dict[MaskPlane, RawMask] = {}
        self._held_bytes = 0
        self._white_is_a_class = False
        self._opaque_is_a_class = False
        if table is None:
            table = self._discover()
        elif len(table.classes) == 1 and unlabelled is None and not (table.ids or table.classes[0].background):
            ours = any(mask.ours for mask in self._scan())
            table = table if ours else replace(table, classes=with_background(table.classes)[::-1])  # 0 is the rest
        is_binary = len(table.classes) == 2 or (len(table.classes) == 1 and unlabelled == 0)
        if is_binary and unlabelled != 255 and 255 not in table.void_ids:
            self._white_is_a_class = not any(map(holds_ids, self._scan()))
        if (tone := self._silhouette_tone()) is not None:
            self._opaque_is_a_class = is_binary and (tone == 0 or not table.coloured)
            if tone == 0 and not is_binary and not table.coloured:
                raise FileError(
                    masks[0].path, "its labels are all in its transparency, which can only part two classes"
                )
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
        if self._opaque_is_a_class:
            lines.append(
                f"The masks are one colour on transparency, so what is opaque is {self.table.classes[-1].name}."
            )
        elif self._white_is_a_class and not self.table.coloured:
            lines.append(f"The masks are black and white, so white is {self.table.classes[-1].name}, not unlabelled.")
        return lines

    def read(self, mask: MaskPlane) -> Sliceable:
        """int16 H×W: an array, or a lazy one if it is huge."""
        path, stored = mask.path, self._held.pop(mask, None) or mask.open(self._check_size)
        height, width = stored.values.shape[:2]
        if height * width <= LAZY_PIXELS:
            return self._labels(path, stored, np.asarray(stored.values[:, :]))
        return Lazy((height, width), np.int16, lambda *spans: self._labels(path, stored, stored.values[spans]))

    def _scan(self) -> Iterator[RawMask]:
        """Each mask that can be opened. The others are reported when they are read."""
        for done, mask in enumerate(self._masks):
            self._progress("Looking at the masks", done, len(self._masks))
            try:
                stored = self._held.get(mask) or mask.open(self._check_size)
            except LikewiseError:
                continue
            if type(stored.values) is np.ndarray and self._held_bytes + stored.values.nbytes <= _HELD_BYTES:
                self._held_bytes += 0 if mask in self._held else stored.values.nbytes
                self._held[mask] = stored
            yield stored

    def _silhouette_tone(self) -> int | None:
        """The one value or colour of a set that has nothing else but transparency. None for any other set."""
        found: set[int] = set()
        transparent = False
        for stored in self._scan():
            if not stored.has_alpha:
                return None
            for block in readable_bands(stored):
                found |= opaque_tones(stored, block)
                transparent |= not block[..., -1].all()
                if len(found) > 1 or (block.shape[2] == 4 and len(found) == 1 and _varies_unseen(block)):
                    return None
        return found.pop() if found and transparent else None

    def _binary(self, is_object: np.ndarray) -> np.ndarray:
        rest = UNLABELLED if self._unlabelled == 0 else 0
        return is_object.astype(np.int16) * np.int16(len(self.table.classes) - 1 - rest) + np.int16(rest)

    def _labels(self, path: Path, stored: RawMask, block: np.ndarray) -> np.ndarray:
        if self._opaque_is_a_class:
            opaque = block[..., -1] > block[..., -1].max() / 2
            if opaque[:: len(opaque) - 1 or 1, :: opaque.shape[1] - 1 or 1].all() and not (
                opaque.all() or block[..., :-1].any()
            ):
                raise FileError(path, "it is black with transparent holes, either of which may be the object")
            return self._binary(opaque)
        if block.ndim == 3:
            channels, count = block.shape[2], len(self.table.classes)
            may_be_rgb = channels == 3 and block.dtype == np.uint8 and (self.table.coloured or block.max() > 1)
            if channels == count and not may_be_rgb and (ids := one_hot_ids(block)) is not None:
                return ids
            if channels != 3 and not stored.has_alpha:
                raise FileError(
                    path,
                    f"it has {channels} channels. A mask has one value or one colour a pixel, or a channel for each "
                    f"of the {count} classes with exactly one set",
                )
        values, missing = without_alpha(stored, block)
        if values.ndim == 3:
            labels = self._from_colours(path, stored, values, missing)
        elif stored.palette is not None:
            labels = self._from_palette(path, stored, stored.palette, values)
        else:
            labels = self._from_grey(path, stored, values)
        return labels if missing is None else np.where(missing, np.int16(UNLABELLED), labels)

    def _from_palette(self, path: Path, stored: RawMask, palette: np.ndarray, indices: np.ndarray) -> np.ndarray:
        clear = list(stored.clear)
        if self.table.coloured:
            entries = self._look_up(palette)
            entries[clear] = np.maximum(entries[clear], UNLABELLED)
            labels = entries.take(indices.astype(np.intp, copy=False), mode="clip")
            if labels.min() > _UNKNOWN:
                return self._drop_unlabelled(labels, indices)
        greys = palette_greys(stored, indices, binary=self._white_is_a_class)
        if spare := [index for index in clear if self._ids[index] == _UNKNOWN]:
            missing = np.isin(indices, spare)
            return self._from_ids(path, np.where(missing, np.uint16(65535), indices if greys is None else greys))
        return self._from_grey(path, stored, indices if greys is None else greys)

    def _from_colours(self, path: Path, stored: RawMask, rgb: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
        grey = as_grey(rgb, lossy=stored.lossy)
        if rgb.dtype == np.uint8 and (grey is None or self.table.coloured):
            labels = self._look_up(rgb)
            unknown = labels == _UNKNOWN if missing is None else (labels == _UNKNOWN) & ~missing
            if not unknown.any() and not stored.lossy:
                return labels
            if grey is None or (grey.max() >= len(self._colours) and not self._white_is_a_class):
                if self.table.coloured and (snapped := snap(rgb, self._colours, lossy=stored.lossy)) is not None:
                    return self._colour_labels[snapped]
                if grey is None:
                    raise FileError(path, self._why_no_class(stored, rgb, unknown))
        if grey is None:
            raise FileError(path, "its channels differ but are no 8-bit colours, so it is not a mask")
        return self._from_grey(path, stored, grey)

    def _why_no_class(self, stored: RawMask, rgb: np.ndarray, unknown: np.ndarray) -> str:
        if not self.table.coloured:
            return "its channels are in colour, so it needs a colour table (labelmap.txt) with no colour twice"
        if stored.lossy:
            return "lossy compression has blurred its colours past telling the classes apart; masks should be PNG"
        codes, counts = np.unique(packed(rgb[unknown]), return_counts=True)
        colour = ",".join(map(str, unpacked(codes[counts.argmax()])))
        blended = ". Its edges look blended: masks must be resized without smoothing" if len(codes) > 50 else ""
        return f"{counts.max():,} pixels have the colour {colour}, which is not in the colour table{blended}"

    def _from_grey(self, path: Path, stored: RawMask, values: np.ndarray) -> np.ndarray:
        if self._white_is_a_class and (white := white_pixels(values, lossy=stored.lossy)) is not None:
            return self._binary(white)
        if stored.lossy:
            raise FileError(path, "lossy compression has blurred its class ids; masks should be PNG")
        return self._from_ids(path, values)

    def _from_ids(self, path: Path, values: np.ndarray) -> np.ndarray:
        count = len(self.table.classes)
        if values.dtype == np.uint8 and self._values_are_ids:
            shifted = values + np.uint8(1)  # 255 wraps round to 0
            if shifted.max() <= count:
                labels = shifted.astype(np.int16)
                labels -= 1
                return labels
        values = as_indices(path, values, self._unlabelled)
        labels = self._ids.take(values)
        if labels.min() == _UNKNOWN:
            value = values[labels == _UNKNOWN].max()
            hint = ""
            if self._unlabelled is None and value == 0:
                hint = " Add a class for it to the table, or give 0 as the unlabelled value (--unlabelled 0)."
            elif self._unlabelled is None and value == count and not self.table.ids:
                hint = " If 0 is unlabelled and 1 the first class, give 0 as the unlabelled value (--unlabelled 0)."
            if value >= count == 2:
                hint += " If the values number objects, choose the format objects."
            raise FileError(path, f"it holds the value {value}, which is none of the {count} classes.{hint}")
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
        if self._silhouette_tone() is not None:
            return self._binary_table()
        for stored in self._scan():
            for block in readable_bands(stored):
                if block.shape[2:] not in ((), (3,)) and not stored.has_alpha:  # a channel for each class
                    ids.update(range(block.shape[2]))
                    continue
                values, missing = without_alpha(stored, block)
                if (greys := palette_greys(stored, values, binary=True)) is not None:
                    values = greys
                grey = values if values.ndim == 2 else as_grey(values, lossy=stored.lossy)
                flat = packed(values) if grey is None else grey
                found = distinct(flat if missing is None else flat[~missing])
                blurred = stored.lossy or (len(found) > 8 and len(distinct(flat[solid(flat)])) < len(found) / 4)
                if grey is None:
                    codes.update(() if blurred else found.tolist())
                elif not blurred:
                    ids.update(int(value) for value in found.tolist() if 0 <= value < 65535)
                    two_tone &= not stored.ours
        if max(len(ids), len(codes)) > MAX_CLASSES:
            raise LikewiseError(f"The masks hold more values than the limit of {MAX_CLASSES} classes.")
        if codes:
            colours = unpacked(np.array(sorted(codes | {value * 0x010101 for value in ids if value < 256}))).tolist()
            classes = [LabelClass(f"#{r:02x}{g:02x}{b:02x}", (r, g, b)) for r, g, b in colours]
            return LabelMap(classes, coloured=True)
        if two_tone and ids <= {0, 255}:
            return self._binary_table()
        kept = sorted(ids - {self._unlabelled, 255 if max(ids, default=0) <= 255 else None})
        return LabelMap(numbered_classes([f"class {value}" for value in kept], kept), ids=tuple(kept))

    def _binary_table(self) -> LabelMap:
        return LabelMap(make_classes(["object"] if self._unlabelled == 0 else ["background", "object"]))


def _varies_unseen(rgba: np.ndarray) -> bool:
    """Whether transparent pixels differ in colour, as when the "alpha" is only the last of four classes' channels."""
    return len(distinct(packed(rgba[rgba[..., 3] == 0]))) > 1
