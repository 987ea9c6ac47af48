"""What a format's reader is given, and the data set that it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..annotations import Instances, from_numbers, number_mask
from ..arrays import UNLABELLED, Progress, Sliceable
from ..classes import LabelClass
from ..errors import FileError, LikewiseError
from ..images import IMAGE_SUFFIXES, ImageSource
from ..images.find import find_files
from ..images.header import check_size
from ..images.manifest import Written, read_manifest
from .plan import MAX_OUTLINED_PIXELS
from .regrid import on_grid_of
from .tables import LabelMap
from .volume_masks import VOLUME_SUFFIXES

_LABEL_SUFFIXES = (".npy", ".json", ".geojson", ".txt", ".csv", ".yaml", ".yml", ".zip", ".roi", ".h5")
MASK_PICTURES = (*IMAGE_SUFFIXES, ".gif")
MASK_SUFFIXES = (*MASK_PICTURES, *VOLUME_SUFFIXES, ".npy")
_SMALL_MASK = 2**24  # pixels

LabelReader = Callable[[tuple[int, int]], Sliceable]
"""Gives int16 labels. It is told the image's height and width, which some formats don't record."""

ObjectReader = Callable[[tuple[int, int]], Instances]


@dataclass(frozen=True)
class LabelSource:
    path: Path  # a folder, or one file
    table: LabelMap | None  # given by the user, and so used before the source's own
    known: Sequence[LabelClass]  # the project's, used if the source names none
    unlabelled: int | None
    progress: Progress
    image_folder: Path
    images: set[str]  # paths from `image_folder`
    _shapes: set[tuple[int, ...]] = field(default_factory=set)

    @property
    def classes(self) -> list[LabelClass] | None:
        return self.table and self.table.classes

    def check_size(self, mask: Path, shape: tuple[int, ...]) -> None:
        """Refuses a big mask that no image is as big as, since a small file can hold gigabytes of one value."""
        if shape[0] * shape[1] <= _SMALL_MASK or not self.images:
            return
        for name in self.images:
            if shape in self._shapes:
                break
            with suppress(LikewiseError):
                self._shapes.add(ImageSource(self.image_folder / name).shape[:2])
        if shape not in self._shapes:
            raise FileError(mask, f"its labels are {shape[1]}×{shape[0]}, but no image is that size")

    @cached_property
    def folder(self) -> Path:
        zarr = next((path for path in (self.path, self.path.parent.parent) if path.suffix.lower() == ".zarr"), None)
        return zarr.parent if zarr else self.path if self.path.is_dir() else self.path.parent

    @property
    def is_single(self) -> bool:
        """Whether the source is one file, or one Zarr."""
        return self.folder != self.path

    @cached_property
    def _files(self) -> list[str]:
        if self.is_single:
            return [self.path.relative_to(self.folder).as_posix()]
        files = find_files(self.path, (*MASK_SUFFIXES, *_LABEL_SUFFIXES))
        return [name for name in files if name not in self.exported or not self.exported[name].is_image]

    @cached_property
    def exported(self) -> dict[str, Written]:
        """The files that Likewise wrote in the folder."""
        return {record.name: record for record in read_manifest(self.folder)}

    @cached_property
    def exported_format(self) -> str | None:
        """The format in which Likewise wrote the source's labels, if it did and in only one."""
        records = (self.exported.get(name) for name in self._files)
        formats = {record.format for record in records if record and record.image}
        return formats.pop() if len(formats) == 1 else None

    def files(self, *suffixes: str) -> list[str]:
        """Paths from `folder`."""
        return [name for name in self._files if (".zarr" if ".zarr/" in name else name.lower()).endswith(suffixes)]

    def image_names(self, files: Iterable[str]) -> dict[str, str]:
        """Those of the source's files that are also listed as images, with their names as such."""
        root, here = self.image_folder.resolve(), self.folder.resolve()
        if here.is_relative_to(root):
            prefix = "" if here == root else f"{here.relative_to(root).as_posix()}/"
            return {file: prefix + file for file in files if prefix + file in self.images}
        if root.is_relative_to(here):
            prefix = f"{root.relative_to(here).as_posix()}/"
            return {file: file[len(prefix) :] for file in files if file.startswith(prefix)}
        return {}


class ImageLabels(NamedTuple):
    """The labels of one image, or of each plane of a stack, as the source has them."""

    reference: str  # the image, as the source names it
    file: Path
    planes: Sequence[LabelReader]
    objects: Sequence[ObjectReader] = ()  # for each plane, if the format tells objects apart
    attributes: dict[str, Any] | None = None  # the image's outside ids and other fields, as JSON by format name


@dataclass
class Dataset:
    classes: list[LabelClass]
    labels: list[ImageLabels]
    notes: list[str] = field(default_factory=list)  # what can't be kept, and what was assumed
    rasters: list[str] = field(default_factory=list)  # the source's picture files that are not images to label
    attributes: dict[str, Any] = field(default_factory=dict)  # fields of the whole set, as JSON by format name


@dataclass(frozen=True)
class Entry:
    """One image's labels, ready to be read."""

    name: str
    plane: int
    image: ImageSource
    source: Path
    reader: LabelReader
    object_reader: ObjectReader | None = None
    attributes: dict[str, Any] | None = None  # as in `ImageLabels`

    def read(self) -> Sliceable:
        """int16 H×W indices into the survey's classes, -1 where unlabelled. Lazy only if the image is huge."""
        height, width = self.image.shape[:2]
        labels = self.reader((height, width))
        return self._fitted(labels, UNLABELLED)

    def _fitted(self, values: Sliceable, fill: int) -> Sliceable:
        if self.source.name.lower().endswith(IMAGE_SUFFIXES):
            values = on_grid_of(self.image, values, self.source, fill)
        check_shape(self.source, values.shape, self.image.shape[:2])
        return values

    def objects(self) -> Instances | None:
        """The objects of the counted classes, whose pixels `read` has too. None if the format has no objects."""
        if self.object_reader is None:
            return None
        shape = self.image.shape[0], self.image.shape[1]
        objects = self.object_reader(shape)
        if (
            self.source.name.lower().endswith(MASK_SUFFIXES) or self.source.is_dir()
        ):  # a mask has a size and a grid of its own
            own = number_mask(objects, self.reader(shape).shape)
            if (fitted := self._fitted(own, 0)) is not own:
                objects = from_numbers(fitted, {each.id: each.label for each in objects})
        return Instances(replace(each, plane=self.plane) for each in objects) if self.plane else objects


def check_shape(source: Path, shape: Sequence[int], image_shape: Sequence[int], other: str = "the image") -> None:
    if tuple(shape) != tuple(image_shape):
        turned = " (was it made before the photo was turned upright?)" if tuple(shape) == image_shape[::-1] else ""
        sizes = f"{shape[1]}×{shape[0]}, but {other} is {image_shape[1]}×{image_shape[0]}"
        raise FileError(source, f"its labels are {sizes}{turned}")


def check_declared(source: Path, height: Any, width: Any, image_shape: tuple[int, int]) -> None:
    """For the size that a label file gives its image, which it may leave out."""
    check_shape(source, (int(height or image_shape[0]), int(width or image_shape[1])), image_shape)


def check_drawable(source: Path, shape: tuple[int, int]) -> None:
    check_size(source, *shape)
    if shape[0] * shape[1] > MAX_OUTLINED_PIXELS:
        raise FileError(source, f"outlines are read only for up to {MAX_OUTLINED_PIXELS // 10**6} megapixels")
