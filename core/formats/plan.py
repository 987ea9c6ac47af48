"""What an export is made from, and the pieces that every format builds its list of files with."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ..annotations import Instances, connected_regions
from ..arrays import UNLABELLED, Box, Progress, Sliceable
from ..classes import LabelClass, classes_text
from ..errors import FileError, LikewiseError
from ..images import ImageSource, absent, intensity_range, to_rgb8
from ..images.paths import IMAGE_SUFFIXES, JPEG_SUFFIXES
from .lazy import Lazy
from .names import plane_stem, unique_stems
from .output import Writer, WriteResult
from .rasters import write_png, write_tiff
from .splits import assign_splits

MAX_OUTLINED_PIXELS = 100_000_000  # formats that list objects need an image's labels whole


@dataclass(frozen=True, eq=False)
class Item:
    """One image, or one plane of a stack, with its labels. Lazy arrays are read once, from top to bottom."""

    name: str  # the image file's relative POSIX path
    image: ImageSource
    labels: Sliceable  # int16 H×W, negative where unlabelled
    probabilities: Sliceable | None = None  # H×W×K
    stamp: str = ""  # names what the labels were made from. A file that was made from the same is not made again.
    objects: Callable[[], Instances | None] | None = None  # those of counted classes; `labels` has their pixels too
    attributes: dict[str, Any] | None = None  # the image's outside ids and other fields, as `Entry` gave them


@dataclass(frozen=True)
class Options:
    grey: bool = False  # masks without a palette
    images: bool = False  # upright copies of the images
    validation: float | None = None  # the share of images set aside for it; 0 for no split, None for the format's
    # Compressed RLE, RLE as a list, or polygons. By default as in the COCO set that was imported, or else "rle".
    coco: Literal["rle", "counts", "polygons"] | None = None
    exact: bool = False  # polygons follow the edges of pixels, and are not simplified
    boxes: bool = False  # each object's box, and no outline
    frames: bool = False  # a file for each plane of a stack or frame of a film
    classes: tuple[str, ...] | None = None  # the names of those to export; the others become background

    def __post_init__(self) -> None:
        if not 0 <= (self.validation or 0) < 1:
            raise LikewiseError(f"The validation share must be at least 0 and less than 1, not {self.validation}.")
        if self.coco not in (None, "rle", "counts", "polygons"):
            raise LikewiseError(f"COCO masks are written as rle, counts or polygons, not {self.coco}.")


class OutputFile(NamedTuple):
    """One file to write."""

    name: str
    write: Writer
    items: Sequence[Item] = ()  # those that it is made from
    is_image: bool = False
    text: str | None = None  # its content, if that is known beforehand
    sidecar: str = ""  # the name of a file whose text `write` returns
    last: bool = False  # it is made from the other files, once they are in place

    @property
    def names(self) -> list[str]:
        return [self.name, self.sidecar] if self.sidecar else [self.name]

    @property
    def image(self) -> str:
        return self.items[0].name if self.items else ""


class Unit(NamedTuple):
    """What one label file covers: an image, a whole stack, or one plane of a stack."""

    stem: str
    items: list[Item]
    split: str  # "train" or "val"
    whole_file: bool = True

    @property
    def image(self) -> ImageSource:
        return self.items[0].image

    @property
    def mask_suffix(self) -> str:
        """Stacks and maps need a TIFF."""
        return ".tif" if len(self.items) > 1 or self.image.georeference is not None else ".png"


class Plan:
    """An export's input, sorted by image file."""

    def __init__(
        self,
        classes: Sequence[LabelClass],
        items: Iterable[Item],
        out: Path,
        options: Options,
        all_names: Iterable[str],
        progress: Progress,
        attributes: dict[str, Any] | None = None,
        usual_validation: float = 0.0,
    ) -> None:
        self.attributes = attributes or {}
        self.classes, self.out, self.options, self.progress = list(classes), out, options, progress
        self.failed: list[str] = []
        self.notes: list[str] = []
        self._files: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            self._files[item.name].append(item)
        self._stems = unique_stems({*all_names, *self._files})
        share = usual_validation if options.validation is None else options.validation
        self._splits = assign_splits(self._files, share, chosen=options.validation is not None)
        self.splits = ("train", "val") if share else ()
        if (share or usual_validation) and "val" not in self._splits.values():
            cause = "The set is too small to split" if share else "There is no split"
            self.notes.append(f"{cause}, so all of it is for training. Scores on it would flatter a model.")

    @property
    def stems(self) -> list[str]:
        """Of all the folder's images, exported or not."""
        return list(self._stems.values())

    @cached_property
    def inputs(self) -> list[Path]:
        return [items[0].image.file for items in self._files.values()]

    @cached_property
    def origin(self) -> str:
        """Tells this folder of images from others that are exported to the same place, and gives away no path."""
        for name, items in self._files.items():
            folder = items[0].image.path.absolute().parents[: name.count("/") + 1][-1].resolve()
            with suppress(ValueError):  # they are on different drives
                folder = Path(os.path.relpath(folder, self.out.resolve()))
            return hashlib.sha256(os.fsencode(folder.as_posix())).hexdigest()[:8]
        return ""

    def units(self, *, stacks: bool) -> list[Unit]:
        """With `stacks`, a unit has every plane of its file, unlabelled if no item gave it. Else it has one plane."""
        units = []
        for name, items in self._files.items():
            base, side = self._stems[name], self._splits[name]
            try:
                planes = items[0].image.planes
                if planes == 1:
                    units.append(Unit(base, items, side))
                elif stacks:
                    given = {item.image.plane: item for item in items}
                    units.append(Unit(base, [given.get(n) or _blank(items[0], n) for n in range(planes)], side))
                else:
                    units += [Unit(plane_stem(base, item.image.plane, planes), [item], side, False) for item in items]
            except LikewiseError as error:
                self.failed.append(str(error))
        return units

    def class_list(self) -> OutputFile:
        return text_file("classes.txt", classes_text(entry.name for entry in self.classes))

    def copies(self, units: Sequence[Unit], place: Callable[[Unit], str], suffix: str = "") -> list[OutputFile]:
        """Upright copies if they were asked for. `place` gives each one's path without its suffix.

        `suffix` is ".jpg" or ".png" for layouts whose loaders look for no other.
        """
        files = []
        for unit in units if self.options.images else ():
            ending = suffix or copy_suffix(unit)
            files.append(OutputFile(place(unit) + ending, partial(_write_copy, unit, ending), unit.items, True))
        return files

    def split_lists(self, units: Sequence[Unit], folder: str = "") -> list[OutputFile]:
        return [
            text_file(f"{folder}{split}.txt", "".join(f"{unit.stem}\n" for unit in units if unit.split == split))
            for split in self.splits
        ]


def text_file(name: str, text: str) -> OutputFile:
    return OutputFile(name, partial(write_text, text=text), text=text)


def write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))


def _blank(like: Item, plane: int) -> Item:
    image = ImageSource(like.image.path, plane)
    return Item(like.name, image, Lazy(image.shape[:2], np.int16, _nothing_labelled), stamp="blank")


def _nothing_labelled(rows: slice, columns: slice) -> np.ndarray:
    return np.full([len(range(span.start, span.stop, span.step)) for span in (rows, columns)], UNLABELLED, np.int16)


def labels_of(item: Item, count: int, convert: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Lazy:
    """`convert` of the item's labels, once they are checked against `count` classes and absent pixels are cleared."""
    if tuple(item.labels.shape) != item.image.shape[:2]:
        (height, width), (image_height, image_width) = item.labels.shape[:2], item.image.shape[:2]
        raise FileError(item.name, f"it is {image_width}×{image_height}, but its labels are {width}×{height}")

    def read(rows: slice, columns: slice) -> np.ndarray:
        labels = np.asarray(item.labels[rows, columns])
        if labels.max() >= count:
            raise FileError(item.name, f"label {labels.max()} is past the {count} classes")
        labels = labels.astype(np.int16, copy=False)
        if labels.min() < UNLABELLED:
            labels = np.maximum(labels, UNLABELLED)
        missing = absent_in(item.image, rows, columns)
        return convert(labels if missing is None else np.where(missing, np.int16(UNLABELLED), labels))

    sample = convert(np.full((1, 1), UNLABELLED, np.int16))
    return Lazy((*item.labels.shape, *sample.shape[2:]), sample.dtype, read)


def absent_in(image: ImageSource, rows: slice, columns: slice) -> np.ndarray | None:
    return absent(image[rows, columns]) if image.header.may_lack_pixels else None


def whole_labels(item: Item, count: int) -> np.ndarray:
    if item.labels.shape[0] * item.labels.shape[1] > MAX_OUTLINED_PIXELS:
        limit = MAX_OUTLINED_PIXELS // 10**6
        raise FileError(item.name, f"objects are outlined only up to {limit} megapixels; export it as tiff")
    return labels_of(item, count)[:, :]


def objects_of(item: Item, labels: Sliceable, background: int | None) -> Instances:
    """The item's objects, and after them each connected region of the rest of `labels`, but for the background."""
    objects = (item.objects and item.objects()) or Instances()

    def rest(rows: slice, columns: slice) -> np.ndarray:
        band = np.asarray(labels[rows, columns])
        covered = objects.numbers(Box(rows.start, columns.start, rows.stop, columns.stop)) > 0
        return np.where(covered, np.int16(UNLABELLED), band)

    skip = [UNLABELLED] if background is None else [UNLABELLED, background]
    uncovered = Lazy(labels.shape, np.int16, rest) if objects else labels
    return objects.updated(connected_regions(uncovered, skip, plane=item.image.plane, first_id=objects.next_id))


def _copied_as_it_is(unit: Unit) -> bool:
    is_picture = unit.image.path.name.lower().endswith(IMAGE_SUFFIXES)
    return is_picture and unit.whole_file and unit.image.header.orientation == 1


def copy_suffix(unit: Unit) -> str:
    image = unit.image
    suffix = image.path.suffix
    if _copied_as_it_is(unit) or (suffix.lower() in JPEG_SUFFIXES and _is_plain_picture(unit)):
        return suffix
    return ".png" if _is_plain_picture(unit) else ".tif"


def _is_plain_picture(unit: Unit) -> bool:
    image = unit.image
    return len(unit.items) == 1 and image.dtype == np.uint8 and image.shape[2:] in ((), (3,)) and not image.georeference


def _write_copy(unit: Unit, suffix: str, path: Path) -> WriteResult:
    image, own = unit.image, unit.image.path.suffix
    if _copied_as_it_is(unit) and (suffix in (own, own.lower()) or (suffix == ".jpg" and own.lower() in JPEG_SUFFIXES)):
        shutil.copyfile(image.path, path)
        return WriteResult()
    if suffix == ".tif":
        planes: list[Any] = [item.image for item in unit.items]
        write_tiff(path, planes, [plane.header for plane in planes], rgb=image.shape[2:] == (3,))
        return WriteResult()
    fits = image.shape[2:] in ((), (3,)) and image.dtype in ((np.uint8, np.uint16) if suffix == ".png" else (np.uint8,))
    pixels: Sliceable = image if fits else shown(image)
    if suffix == ".png":
        write_png(path, pixels)
    else:
        from PIL import Image

        Image.fromarray(np.asarray(pixels[:, :])).save(path, "JPEG", quality=98, subsampling=0)
    return WriteResult(note="" if fits else f"The layout needs {suffix} files, so copies are 8-bit RGB as on screen")


def shown(image: ImageSource) -> Lazy:
    """uint8 H×W×3."""
    limits = intensity_range(image)
    return Lazy((*image.shape[:2], 3), np.uint8, lambda *spans: to_rgb8(image[spans], limits))
