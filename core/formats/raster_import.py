"""Imports folders of masks: ids or colours, loose or in the VOC layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..arrays import Sliceable
from ..errors import LikewiseError
from ..images import IMAGE_SUFFIXES
from ..images.find import JPEG_SUFFIXES, TIFF_SUFFIXES
from . import names
from .found import Dataset, ImageLabels, LabelSource, counted
from .mask_files import count_planes, open_mask
from .mask_reader import MaskReader
from .snapping import packed
from .standards import camvid_table, voc_table
from .tables import VOC_VOID, LabelMap, find_colour_table, find_names, is_void, mark_background

_STACKS = (*TIFF_SUFFIXES, ".npy")


def choose_masks(files: Sequence[str], images: Sequence[str] = ()) -> list[str]:
    """The masks among a folder's pictures, some of which may be the images that they label.

    `images` are those of the files that are also listed as images, because the two folders overlap.
    """
    if in_folders := [name for name in files if names.in_mask_folder(name)]:
        others = [name for name in files if not names.in_mask_folder(name) and not names.in_image_folder(name)]
        partners = {names.without_mask_ending(name).rpartition("/")[2] for name in in_folders}
        if images or not others or any(names.fold(names.stem(name)).rpartition("/")[2] in partners for name in others):
            return in_folders
    files = [name for name in files if names.in_mask_folder(name) or not names.in_image_folder(name)] or files
    bare = {name: names.without_mask_ending(name) for name in files}
    marked = {name for name in files if bare[name] != names.fold(names.stem(name))}
    if images and marked:
        return [name for name in files if name in marked]
    lossless = {bare[name] for name in files if not name.lower().endswith(JPEG_SUFFIXES)}
    photos = {
        name for name in files if name.lower().endswith(JPEG_SUFFIXES) and name not in marked and bare[name] in lossless
    }
    labelled = {bare[photo] for photo in photos}
    return [name for name in files if name not in photos and (bare[name] in labelled or not (images and photos))]


def mask_table(source: LabelSource) -> LabelMap | None:
    """The user's classes, else the source's own, else the project's. A colour table lends its colours by name."""
    if source.table:
        return source.table if source.table.coloured else lend_colours(find_colour_table(source.folder), source.table)
    if colours := find_colour_table(source.folder):
        return colours
    if listed := find_names(source.folder):
        return replace(listed, classes=mark_background(listed.classes))
    return LabelMap(list(source.known), origin="the project, in its order") if source.known else None


def lend_colours(colours: LabelMap | None, given: LabelMap) -> LabelMap:
    """The `given` classes with the table's colours. Its background is unlabelled unless they have one."""
    by_name = {entry.name: entry.colour for entry in colours.classes} if colours and colours.coloured else {}
    names = {entry.name for entry in given.classes}
    if colours is None or names.isdisjoint(by_name):
        return given
    unlisted = (entry.colour for entry in colours.classes if entry.background and entry.name not in names)
    void = iter([*colours.void, *unlisted])  # the user may list the table's Void as a class
    classes = [
        replace(
            entry, colour=by_name.get(entry.name) or (next(void, entry.colour) if is_void(entry.name) else entry.colour)
        )
        for entry in given.classes
    ]
    return LabelMap(classes, True, tuple(void))


def read_masks(source: LabelSource, files: Sequence[str], table: LabelMap | None, references: Sequence[str]) -> Dataset:
    paths = [source.folder / name for name in files]
    planes = [_planes(path) if name.lower().endswith(_STACKS) else 1 for name, path in zip(files, paths, strict=True)]
    masks = [(path, plane) for path, count in zip(paths, planes, strict=True) for plane in range(count)]
    reader = MaskReader(masks, table, source.check_size, unlabelled=source.unlabelled, progress=source.progress)
    labels = [
        ImageLabels(reference, path, [partial(_read, reader, path, plane) for plane in range(count)])
        for reference, path, count in zip(references, paths, planes, strict=True)
    ]
    notes = (
        reader.assumed if table else ["No class names came with the masks, so each value or colour in them is a class."]
    )
    return Dataset(reader.classes, labels, notes, list(files))


def _planes(path: Path) -> int:
    try:
        return count_planes(path)
    except LikewiseError:  # reading it will say why
        return 1


def _read(reader: MaskReader, path: Path, plane: int, _shape: tuple[int, int]) -> Sliceable:
    return reader.read(path, plane)


def find_masks(source: LabelSource, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> Dataset:
    pictures = source.files(*suffixes)
    listed = source.image_names(pictures)
    chosen = {*choose_masks(pictures, list(listed)), *source.exported}
    files = [name for name in pictures if name in chosen]
    table = mask_table(source)
    if not (table and table.coloured) and (standard := _camvid_if_it_fits(source, files)):
        table = standard if source.table is None else lend_colours(standard, source.table)
    found = read_masks(source, files, table, [names.stem(name) for name in files])
    if passed := [name for name in pictures if name not in chosen and name not in listed]:
        found.notes.append(f"{counted(len(passed), 'picture')}, such as {passed[0]}: taken for images, not masks.")
    return found


find_tiffs = partial(find_masks, suffixes=TIFF_SUFFIXES)
find_arrays = partial(find_masks, suffixes=(".npy",))


def find_voc(source: LabelSource) -> Dataset:
    pictures = source.files(*IMAGE_SUFFIXES)
    files = [name for name in pictures if "/SegmentationClass/" in f"/{name}"]
    root = source.folder / f"/{files[0]}".partition("/SegmentationClass/")[0].lstrip("/") if files else source.folder
    table = mask_table(replace(source, path=root, known=()))
    if table is None:
        table = voc_table()
    if table.coloured and VOC_VOID not in (entry.colour for entry in table.classes):
        table = replace(table, void=(*table.void, VOC_VOID))
    references = [names.stem(f"/{name}".replace("/SegmentationClass/", "/", 1)[1:]) for name in files]
    found = read_masks(source, files, table, references)
    found.rasters = [name for name in pictures if any(part.startswith("Segmentation") for part in name.split("/")[:-1])]
    if any("/SegmentationObject/" in f"/{name}" for name in pictures):
        found.notes.append("Instance identity (SegmentationObject) is not kept: only each pixel's class is.")
    return found


def _camvid_if_it_fits(source: LabelSource, files: Sequence[str]) -> LabelMap | None:
    """CamVid's table, if the first mask is in colour and has several of its colours and no others."""
    try:
        values = open_mask(source.folder / files[0], 0, source.check_size).values if files else None
    except LikewiseError:
        return None
    if values is None or values.shape[2:] != (3,) or values.dtype != "uint8":
        return None
    table = camvid_table()
    known = set(packed(np.array([*(entry.colour for entry in table.classes), *table.void])).tolist())
    step = max(1, max(values.shape) // 1000)
    found = set(packed(values[::step, ::step]).ravel().tolist())
    return table if len(found - {0}) > 1 and found <= known else None
