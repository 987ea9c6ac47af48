"""Recognises the layout of a folder of labels, and pairs what it holds with images."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NoReturn

from ..arrays import Progress, no_progress
from ..classes import LabelClass
from ..errors import FileError, LikewiseError, plural
from ..images import IMAGE_SUFFIXES, ImageSource, find_images
from ..images.header import reading
from ..images.numbered import stacked_files
from ..images.paths import JPEG_SUFFIXES, NIFTI_SUFFIXES, PICTURE_SUFFIXES, TIFF_SUFFIXES, ZARR_SUFFIX
from . import cityscapes, raster_import, yolo
from .dataset import MASK_PICTURES, MASK_SUFFIXES, Dataset, Entry, LabelSource
from .names import in_mask_folder, is_marked, pair, without_mask_ending
from .object_import import looks_like_objects, numbers_agree
from .registry import FORMATS, IMPORT_FORMATS, function_of
from .relabel import mapped_entries, matching_names
from .rois import looks_like_rois
from .tables import find_colour_table, given_table
from .vector import on_plane
from .volume_masks import VOLUME_SUFFIXES


@dataclass(frozen=True)
class Survey:
    """What an import would bring. Nothing has been changed."""

    format: str
    classes: list[LabelClass]
    entries: list[Entry]
    notes: list[str]  # what can't be kept, and what was assumed
    unmatched: list[str]  # labels that fit no image, or more than one
    not_images: list[str]  # files listed as images that are the source's masks
    attributes: dict[str, Any] = field(default_factory=dict)  # fields of the whole set, for `export`

    def mapped(self, known: Sequence[LabelClass], names: Mapping[str, str | None] | None = None) -> Survey:
        """The same import under other class names. `names` gives ours for theirs, or None to leave a class unlabelled.

        Classes that it doesn't name take the name of the one in `known` that differs only by case.
        """
        names = {**matching_names(self.classes, known), **(names or {})}
        if not (changes := {old: new for old, new in names.items() if old != new}):
            return self
        classes, entries = mapped_entries(self.classes, self.entries, names, known)
        note = ", ".join(f"{old} as {new or 'unlabelled'}" for old, new in changes.items())
        return replace(
            self, classes=classes, entries=entries, notes=[*self.notes, f"Imported under other names: {note}."]
        )

    def summary(self) -> list[str]:
        """Lines for the user to read."""
        found = f"{plural(len(self.entries), 'image')} and {plural(len(self.classes), 'class', 'classes')}"
        lines = [f"Found {self.format} labels for {found}.", *self.notes]
        if self.unmatched:
            examples = ", ".join(self.unmatched[:3]) + (", …" if len(self.unmatched) > 3 else "")
            lines.append(f"Left out, as their name fits no image or several: {len(self.unmatched):,} ({examples})")
        return lines


def survey(
    source: Path | str,
    folder: Path | str,
    names: Iterable[str] | None = None,
    *,
    format: str | None = None,
    classes: Sequence[LabelClass] | Path | None = None,
    known: Sequence[LabelClass] = (),
    unlabelled: int | None = None,
    progress: Progress = no_progress,
) -> Survey:
    """Looks at the labels in `source`, a folder or one file, for the images `names` in `folder` (by default all).

    The classes are `classes` if given, else the source's own, else `known`, else the values that occur. `classes`
    may be the path of a list of names, a colour table or a data.yaml.
    """
    source, folder = Path(source), Path(folder)
    images = set(find_images(folder) if names is None else names)
    table = None if classes is None else given_table(classes)
    if source.suffix.lower() in (".yaml", ".yml") and source.is_file():  # it stands for the data set around it
        source, format, table = source.parent, format or "yolo", table or given_table(source)
    request = LabelSource(source, table, known, unlabelled, progress, folder, images)
    format, found = find_labels(request, format)
    not_images = sorted(request.image_names(found.rasters).values())
    entries, unmatched = [], []
    members = stacked_files(folder, images)
    pairs = pair((labels.reference for labels in found.labels), images.difference(not_images).union(members))
    if source.is_file() and len(found.labels) == len(images) == 1 and not FORMATS[format].vector and not not_images:
        pairs = [match or (min(images), None) for match in pairs]  # one mask for one image needs no name
    for labels, match in zip(found.labels, pairs, strict=True):
        if match is None:
            unmatched.append(labels.reference)
            continue
        name, plane = match
        path = folder / name
        if plane is None and (problem := _plane_mismatch(path, len(labels.planes))):
            entries.append(
                Entry(name, 0, ImageSource(path), labels.file, partial(_refuse, f"{labels.file}: {problem}"))
            )
            continue
        if name in members:  # the labels are named after one of a stack's numbered files
            name, plane = members[name][0], members[name][1] + (plane or 0)
            path = folder / name
        for number, (read, objects) in enumerate(zip_longest(labels.planes, labels.objects), plane or 0):
            image = ImageSource(path, number)
            if objects and plane is not None and FORMATS[format].vector:
                objects = partial(on_plane, objects, plane)
            entries.append(Entry(name, number, image, labels.file, read, objects, labels.attributes))
    if not entries:
        raise LikewiseError(
            f"{source}: none of its {format} labels ({unmatched[0]}, …) is named after an image in {folder}"
        )
    if not FORMATS[format].vector:
        entries = _numbered_apart(entries)
    if FORMATS[format].vector:
        not_images = sorted({*not_images, *_masks_of(entries, request)})
    return Survey(format, found.classes, entries, found.notes, unmatched, not_images, found.attributes)


def _numbered_apart(entries: list[Entry]) -> list[Entry]:
    """Where a stack has an object mask for each plane and their numbers don't agree, each plane gets its own ids."""
    stacks: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.object_reader:
            stacks[entry.name].append(entry)
    apart = {name for name, own in stacks.items() if len({e.source for e in own}) > 1 and not numbers_agree(own)}
    return [
        replace(entry, object_reader=partial(on_plane, entry.object_reader, entry.plane))
        if entry.object_reader and entry.name in apart
        else entry
        for entry in entries
    ]


def find_labels(source: LabelSource, format: str | None) -> tuple[str, Dataset]:
    """The format, recognised unless it is given, and what the source holds in it."""
    if not source.path.exists():
        raise FileError(source.path, "no such file or folder")
    format = format or recognise(source)
    found = function_of(format, importing=True)(source)
    if not found.labels:
        raise FileError(source.path, f"no {format} labels in it")
    return format, found


def _masks_of(entries: Sequence[Entry], source: LabelSource) -> list[str]:
    """Masks that a tool drew from these outlines, and that lie among the images."""
    labelled = {entry.name for entry in entries}
    stems = {without_mask_ending(name).rpartition("/")[2] for name in labelled if not in_mask_folder(name)}
    return [
        name
        for name in source.image_names(source.files(*IMAGE_SUFFIXES)).values()
        if in_mask_folder(name) and name not in labelled and not name.lower().endswith(JPEG_SUFFIXES)
        if without_mask_ending(name).rpartition("/")[2] in stems
    ]


def _plane_mismatch(image: Path, planes: int) -> str | None:
    try:
        expected = ImageSource(image).planes if planes > 1 or not image.name.lower().endswith(PICTURE_SUFFIXES) else 1
    except LikewiseError:  # reading it will say why
        return None
    return None if planes == expected else f"it has {plural(planes, 'plane')}, but {image.name} has {expected}"


def _refuse(message: str, _shape: tuple[int, int]) -> NoReturn:
    raise LikewiseError(message)


def recognise(source: LabelSource) -> str:
    """The most specific layout that the files fit."""
    pictures = source.files(*MASK_PICTURES)
    if any(cityscapes.MASK_NAME.fullmatch(name) for name in pictures if "_gt" in name):
        return "cityscapes"
    if any("/SegmentationClass/" in f"/{name}" for name in pictures):
        return "voc"
    if not any(name in source.exported for name in pictures) and yolo.looks_like_yolo(source):
        return "yolo"
    beside_masks = any(in_mask_folder(name) or is_marked(name) for name in pictures)
    if source.files(".geojson") and not beside_masks:
        return "geojson"
    foreign = " HDF5 can't be read: in ilastik, choose TIFF in the export settings." if source.files(".h5") else ""
    for name in source.files(".json")[:20]:
        with reading(source.folder / name), (source.folder / name).open("rb") as file:
            start = file.read(2**20).replace(b"\0", b"")  # the zeros are UTF-16's
        if b'"shapes"' in start:
            return "labelme"
        if b'"Feature' in start and b'"coordinates"' in start:
            return "geojson"
        if b'"result"' in start and b'"data"' in start:
            foreign = " This looks like Label Studio's own JSON: export it there as COCO, YOLO or PNG masks."
        elif any(key in start for key in (b'"annotations"', b'"categories"', b'"file_name"')):
            return "coco"
    if not beside_masks and looks_like_rois(source):
        return "rois"
    if source.exported_format == "objects" or (not source.exported_format and looks_like_objects(source)):
        return "objects"
    if source.files(*VOLUME_SUFFIXES):
        for format, suffixes in (("nifti", NIFTI_SUFFIXES), ("ome-zarr", (ZARR_SUFFIX,))):
            if set(source.files(*suffixes)).intersection(raster_import.mask_files(source, MASK_SUFFIXES)[0]):
                return format
    if source.files(".npy") and not any(in_mask_folder(name) or "_masks" in name for name in pictures):
        return "npy"
    if not pictures or (foreign and not beside_masks):
        raise FileError(source.path, f"no labels in it that are {', '.join(IMPORT_FORMATS)}.{foreign}")
    if find_colour_table(source.folder):
        return "colour"
    return (
        "tiff"
        if all(name.lower().endswith(TIFF_SUFFIXES) for name in raster_import.choose_masks(pictures))
        else "masks"
    )
