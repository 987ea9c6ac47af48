"""The PASCAL VOC layout, which is also CVAT's "Segmentation mask"."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..annotations import Instances, from_numbers
from ..arrays import UNLABELLED
from ..classes import LabelClass
from ..errors import LikewiseError
from ..images import IMAGE_SUFFIXES
from . import names
from .dataset import Dataset, LabelReader, LabelSource, ObjectReader, check_shape
from .mask_files import SizeCheck, open_mask
from .mask_values import as_grey, distinct, without_alpha
from .object_export import OVERLAP_NOTE, numbered_mask, objects_and_gaps
from .output import WriteResult
from .plan import Item, OutputFile, Plan, text_file
from .raster_export import palette_of, write_ids, write_looked_up
from .raster_import import mask_table, read_masks
from .rasters import write_png
from .snapping import packed
from .standards import voc_table
from .tables import VOC_VOID, background_of, distinct_colours, labelmap_text, metadata_text, voc_colour

_CLASSES, _OBJECTS = "SegmentationClass", "SegmentationObject"
_LISTS = "ImageSets/Segmentation/"
_VOID = 255


def plan_voc(plan: Plan) -> list[OutputFile]:
    units, classes = plan.units(stacks=False), plan.classes
    colours = distinct_colours(classes, VOC_VOID)
    palette = palette_of(colours[:-1], colours[-1])
    if plan.options.grey or palette is not None:
        write = partial(write_ids, count=len(classes), palette=None if plan.options.grey else palette)
    else:
        write = partial(write_looked_up, values=np.array(colours, np.uint8))
    void_at = _VOID if plan.options.grey else 0  # CVAT takes a grey value for a line of the table
    numbered = units if any(entry.counted for entry in classes) else ()
    return [
        plan.class_list(),
        text_file("labelmap.txt", labelmap_text(classes, colours, void_at)),
        text_file("dataset_meta.json", metadata_text(classes, colours, void_at)),
        *(plan.split_lists(units, _LISTS) or [text_file(f"{_LISTS}train.txt", "".join(f"{u.stem}\n" for u in units))]),
        *(OutputFile(f"{_CLASSES}/{unit.stem}.png", partial(write, unit), unit.items) for unit in units),
        *(
            OutputFile(f"{_OBJECTS}/{u.stem}.png", partial(_write_objects, u.items[0], classes), u.items)
            for u in numbered
        ),
        *plan.copies(units, lambda unit: f"JPEGImages/{unit.stem}", ".jpg"),
    ]


def _write_objects(item: Item, classes: Sequence[LabelClass], path: Path) -> WriteResult:
    """Each class that is an area gets one number too, since CVAT reads only the pixels that have one."""
    background = background_of(classes)
    objects, _, gaps = objects_and_gaps(item, len(classes), [k for k in range(len(classes)) if k != background])
    keys = [each.id if classes[each.label].counted else objects.next_id + each.label for each in objects]
    ids, places = np.unique(np.array(keys, int), return_inverse=True)
    numbers = np.r_[0, (ids if ids.max(initial=0) < _VOID else np.arange(1, len(ids) + 1))[places]]
    if len(ids) < _VOID:
        palette = palette_of([voc_colour(number) for number in range(_VOID)], VOC_VOID)
        values = np.r_[numbers, _VOID].astype(np.uint8)
    else:  # too many for a palette
        palette, numbers = None, numbers + (numbers >= _VOID)
        values = np.array([*map(voc_colour, numbers.tolist()), VOC_VOID], np.uint8)
    write_png(path, numbered_mask(objects, values, gaps, item.labels.shape), palette)
    return WriteResult(note=OVERLAP_NOTE if objects.overlap() else "")


def find_voc(source: LabelSource) -> Dataset:
    pictures = source.files(*IMAGE_SUFFIXES)
    files = [name for name in pictures if f"/{_CLASSES}/" in f"/{name}"]
    root = source.folder / f"/{files[0]}".partition(f"/{_CLASSES}/")[0].lstrip("/") if files else source.folder
    table = mask_table(replace(source, path=root, known=())) or voc_table()
    if table.coloured and VOC_VOID not in (entry.colour for entry in table.classes):
        table = replace(table, void=(*table.void, VOC_VOID))
    references = [names.stem(f"/{name}".replace(f"/{_CLASSES}/", "/", 1)[1:]) for name in files]
    found = read_masks(source, files, table, references)
    found.rasters = [name for name in pictures if any(part.startswith("Segmentation") for part in name.split("/")[:-1])]
    present, classes = set(pictures), found.classes
    kinds = {place for place, entry in enumerate(classes) if entry.counted}
    seen: set[int] = set()
    wanted = kinds or set(range(len(classes))) - {background_of(classes)}
    for place, (name, labels) in enumerate(zip(files, found.labels, strict=True)):
        if (numbers := f"/{name}".replace(f"/{_CLASSES}/", f"/{_OBJECTS}/", 1)[1:]) in present:
            read: ObjectReader = partial(
                _read_objects, source.folder / numbers, source.check_size, labels.planes[0], wanted
            )
            found.labels[place] = labels._replace(objects=[read])
            if not kinds and seen != wanted:
                source.progress("Looking at the objects", place, len(files))
                with suppress(LikewiseError):  # reading it will say why
                    seen.update(read((0, 0)).classes.tolist())
    found.classes = [replace(entry, counted=place in (kinds or seen)) for place, entry in enumerate(classes)]
    return found


def _read_objects(
    path: Path, check: SizeCheck, read: LabelReader, kinds: set[int], shape: tuple[int, int]
) -> Instances:
    mask, labels = open_mask(path, 0, check), np.asarray(read(shape)[:, :])
    values, _ = without_alpha(mask, np.asarray(mask.values[:, :]))
    check_shape(path, values.shape[:2], labels.shape, f"its {_CLASSES} mask")
    if values.ndim == 3:
        grey = as_grey(values, lossy=False)
        values = grey if grey is not None and grey.max() not in (64, 128, 192) else _numbers_of(packed(values))
    numbers = np.where(values == _VOID if values.dtype != np.uint16 else values == 65535, 0, values)
    return from_numbers(numbers, np.where(np.isin(labels, list(kinds)), labels, UNLABELLED))


def _numbers_of(codes: np.ndarray) -> np.ndarray:
    """The inverse of `voc_colour`, for packed colours."""
    used = distinct(codes)
    numbers = sum((used >> 8 * (2 - c) + 7 - bit & 1) << 3 * bit + c for bit in range(8) for c in range(3))
    return np.asarray(numbers)[np.searchsorted(used, codes)]
