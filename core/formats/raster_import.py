"""Imports folders of masks: ids or colours, loose or in the VOC layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Sliceable
from ..classes import MAX_CLASSES
from ..errors import FileError, LikewiseError, plural
from ..images import IMAGE_SUFFIXES, ImageSource
from ..images.header import reading
from ..images.paths import JPEG_SUFFIXES, NIFTI_SUFFIXES, PICTURE_SUFFIXES, TIFF_SUFFIXES, ZARR_SUFFIX
from . import names
from .dataset import MASK_PICTURES, Dataset, ImageLabels, LabelSource
from .mask_files import MaskPlane, mask_planes
from .mask_reader import MaskReader
from .mask_values import is_photo, readable_bands
from .snapping import packed
from .standards import camvid_table
from .table_rows import TableRow
from .tables import (
    TABLE_FILES,
    LabelMap,
    find_colour_table,
    find_names,
    is_void,
    label_map,
    mark_background,
    nearby,
    read_table,
)
from .volume_masks import zarr_rows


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
    marked = set(filter(names.is_marked, files))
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
    if given := source.table:
        exported = find_names(source.folder) if "classes.txt" in source.exported else None
        places = {entry.name: place for place, entry in enumerate(exported.classes if exported else ())}
        if places.keys() == {entry.name for entry in given.classes}:  # an export's values are places in its own list
            given = replace(given, ids=tuple(places[entry.name] for entry in given.classes), void_ids=())
        return given if given.coloured else lend_colours(find_colour_table(source.folder), given)
    if (
        own := find_colour_table(source.folder)
        or find_names(source.folder)
        or _table_below(source)
        or _volume_table(source)
    ):
        return replace(own, classes=mark_background(own.classes))
    return LabelMap(list(source.known), origin="the project, in its order") if source.known else None


def _volume_table(source: LabelSource) -> LabelMap | None:
    """The names in an OME-Zarr's label image, or in the dataset.json of a set for nnU-Net."""
    if source.files(*NIFTI_SUFFIXES) and (path := nearby(source.folder, ["dataset.json"])):
        return read_table(path)
    for path in (source.folder / name for name in source.files(ZARR_SUFFIX)[:1]):
        with reading(path):
            rows = zarr_rows(path)
            if 0 < len(rows) == len({row.name for row in rows}) <= MAX_CLASSES:  # else they describe objects
                rest = [] if any(row.value == 0 for row in rows) else [TableRow("background", value=0)]
                return label_map(path, [*rest, *rows])
    return None


def _table_below(source: LabelSource) -> LabelMap | None:
    """The table that each split has a copy of, as in Roboflow's data sets."""
    files = [name for name in source.files(".txt", ".csv", ".json") if names.SPLIT_FOLDER.fullmatch(name.split("/")[0])]
    for kind in TABLE_FILES:
        if paths := [source.folder / name for name in files if name.rpartition("/")[2] == kind]:
            first, *others = map(read_table, paths)
            for other in others:
                if replace(other, origin="") != replace(first, origin=""):
                    raise FileError(other.origin, f"it differs from {first.origin}. Import each folder by itself.")
            return first
    return None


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
    return replace(given, classes=classes, coloured=True, void=tuple(void))


def planes_of(source: LabelSource, files: Sequence[str], references: Sequence[str]) -> list[list[MaskPlane]]:
    """The planes of each mask file."""
    if all(name.lower().endswith(PICTURE_SUFFIXES) for name in files):
        return [[MaskPlane(source.folder / name)] for name in files]
    matches = names.pair(references, source.images.difference(source.image_names(files).values()))
    return [
        mask_planes(source.folder / name, match and ImageSource(source.image_folder / match[0]))
        for name, match in zip(files, matches, strict=True)
    ]


def read_masks(source: LabelSource, files: Sequence[str], table: LabelMap | None, references: Sequence[str]) -> Dataset:
    planes, unlabelled, notes = planes_of(source, files, references), source.unlabelled, []
    if unlabelled is None and files and all(map(names.ILASTIK.search, files)) and _lacks_zero(source, planes[0][0]):
        unlabelled = 0
        notes.append("The masks are named as ilastik's are, so 1 is the first class.")
        if table and table.ids == tuple(range(len(table.classes))):
            table = replace(table, ids=None)
    elif table and not table.ids and unlabelled is None and source.exported:
        table = replace(table, ids=tuple(range(len(table.classes))), void_ids=(255,))
    masks = [plane for each in planes for plane in each]
    reader = MaskReader(masks, table, source.check_size, unlabelled=unlabelled, progress=source.progress)
    labels = [
        ImageLabels(reference, each[0].path, [partial(_read, reader, plane) for plane in each])
        for reference, each in zip(references, planes, strict=True)
    ]
    notes += (
        reader.assumed if table else ["No class names came with the masks, so each value or colour in them is a class."]
    )
    if not table and len(reader.classes) > 10:
        notes.append("If the values number objects, choose the format objects.")
    return Dataset(reader.classes, labels, notes, mask_rasters(source, files))


def _lacks_zero(source: LabelSource, mask: MaskPlane) -> bool:
    try:
        return all(band.all() for band in readable_bands(mask.open(source.check_size)))
    except LikewiseError:  # reading it will say why
        return True


def _read(reader: MaskReader, mask: MaskPlane, _shape: tuple[int, int]) -> Sliceable:
    return reader.read(mask)


def mask_files(source: LabelSource, suffixes: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The source's masks, and notes on the pictures that were passed over."""
    pictures = source.files(*suffixes)
    listed = source.image_names(pictures)
    chosen = set(choose_masks([name for name in pictures if not names.by_product_of(name)], list(listed)))
    carriers = {name for name in pictures if ".zarr" in name and _carries_labels(source, name)}
    if not source.is_single:  # among the images, a name such as eye_L.png or labelled/a.png is no proof
        doubtful = sorted(name for name in chosen if name in listed and "mask" not in name.lower())
        others = source.images.difference(listed[name] for name in chosen if name in listed)
        for name, match in zip(doubtful, names.pair(map(names.stem, doubtful), others), strict=True):
            in_folder = names.in_mask_folder(name)
            if not (match or in_folder) or (not (match and in_folder) and _is_photo(source, name)):
                chosen.remove(name)
    chosen = carriers or chosen
    files = [name for name in pictures if name in chosen or name in source.exported or source.is_single]
    passed = sorted(set(pictures).difference(files, listed))
    note = f"{plural(len(passed), 'picture')}, such as {passed[0]}: taken for images, not masks." if passed else None
    return files, [note] if note else []


def _carries_labels(source: LabelSource, name: str) -> bool:
    """Whether a file is an OME-Zarr image with labels of its own."""
    return (source.folder / name / "labels").is_dir()


def mask_rasters(source: LabelSource, files: Sequence[str]) -> list[str]:
    """Those of the files that are not images too, and the flows or probabilities that were saved with them."""
    starts = {names.without_mask_ending(name) for name in files}
    by_products = [name for name in source.files(*IMAGE_SUFFIXES) if names.by_product_of(name) in starts]
    return [*by_products, *(name for name in files if ".zarr" not in name or not _carries_labels(source, name))]


def _is_photo(source: LabelSource, name: str) -> bool:
    try:
        return is_photo(MaskPlane(source.folder / name).open(source.check_size))
    except LikewiseError:  # reading it will say why
        return False


def find_masks(source: LabelSource, suffixes: tuple[str, ...] = MASK_PICTURES) -> Dataset:
    files, notes = mask_files(source, suffixes)
    table = mask_table(source)
    if not (table and table.coloured) and (standard := _camvid_if_it_fits(source, files)):
        table = standard if source.table is None else lend_colours(standard, source.table)
    found = read_masks(source, files, table, [names.stem(name) for name in files])
    found.notes += notes
    return found


find_colour = find_masks
find_tiff = partial(find_masks, suffixes=TIFF_SUFFIXES)
find_ome_zarr = partial(find_masks, suffixes=(ZARR_SUFFIX,))
find_nifti = partial(find_masks, suffixes=NIFTI_SUFFIXES)
find_npy = partial(find_masks, suffixes=(".npy",))


def _camvid_if_it_fits(source: LabelSource, files: Sequence[str]) -> LabelMap | None:
    """CamVid's table, if the first mask is in colour and has several of its colours and no others."""
    try:
        values = MaskPlane(source.folder / files[0]).open(source.check_size).values if files else None
    except LikewiseError:
        return None
    if values is None or values.shape[2:] != (3,) or values.dtype != "uint8":
        return None
    table = camvid_table()
    known = set(packed(np.array([*(entry.colour for entry in table.classes), *table.void])).tolist())
    step = max(1, max(values.shape) // 1000)
    found = set(packed(values[::step, ::step]).ravel().tolist())
    return table if len(found - {0}) > 1 and found <= known else None
