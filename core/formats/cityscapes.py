"""The Cityscapes layout: `leftImg8bit/` and `gtFine/`, with several masks for each image."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, filterfalse
from pathlib import Path

import numpy as np

from ..annotations import Instances, from_numbers
from ..arrays import UNLABELLED, Sliceable
from ..classes import LabelClass, check_names
from ..errors import FileError, LikewiseError
from ..images.header import reading
from . import names
from .dataset import Dataset, ImageLabels, LabelSource
from .mask_files import SizeCheck, open_mask
from .mask_values import distinct
from .object_export import OVERLAP_NOTE, numbered_mask, objects_and_gaps
from .output import WriteResult
from .plan import Item, OutputFile, Plan, Unit, labels_of, text_file
from .raster_export import BLACK, write_looked_up
from .raster_import import read_masks
from .rasters import write_png
from .standards import cityscapes_classes
from .tables import TABLE_FILES, LabelMap, category_ids, distinct_colours, nearby, read_json, read_table

MASK_NAME = re.compile(r"(.*)_gt(?:Fine|Coarse)_(labelIds|labelTrainIds|instanceIds|color)\.png")
_TABLE = "labels.json"
_PER_CLASS = 1000  # an object's value is its class's id times this, plus its number; a plain id is a crowd or an area


def plan_cityscapes(plan: Plan) -> list[OutputFile]:
    units, classes = plan.units(stacks=False), plan.classes
    standard = {entry.name: entry.category for entry in cityscapes_classes()}
    training = {entry.name: place for place, entry in enumerate(cityscapes_classes(training_only=True))}
    top = 255 if len(classes) <= 255 else 65535
    if all(entry.name in standard for entry in classes):
        ids = category_ids([replace(entry, category=standard[entry.name]) for entry in classes])
        train_ids = [training.get(entry.name, top) for entry in classes]
    else:
        ids, train_ids = category_ids(classes), list(range(len(classes)))
    if not all(0 <= number < 65535 for number in ids):
        raise LikewiseError("The imported category ids don't fit in a 16-bit mask. Export as coco instead.")
    fitting = [entry.counted and 0 < number < 65535 // _PER_CLASS for entry, number in zip(classes, ids, strict=True)]
    fitting = fitting if max(ids, default=0) < _PER_CLASS else [False] * len(classes)
    if lost := [entry.name for entry, fits in zip(classes, fitting, strict=True) if entry.counted and not fits]:
        plan.notes.append(f"instanceIds tells objects apart only for class ids from 1 to 64, so not for {lost[0]}.")
    void = 0 if 0 not in ids else 255 if max(ids) < 255 else 65535
    rows = [
        {"name": entry.name, "id": number, "trainId": train_id, "color": entry.colour, "hasInstances": fits}
        for entry, number, train_id, fits in zip(classes, ids, train_ids, fitting, strict=True)
    ]
    files = [plan.class_list(), text_file(_TABLE, json.dumps({"unlabelledId": void, "labels": rows}, indent=1) + "\n")]
    kinds = {"labelIds": [*ids, void], "labelTrainIds": [*train_ids, top], "color": distinct_colours(classes, BLACK)}
    cities = _cities(plan.stems)

    def place(unit: Unit) -> str:
        leaf = unit.stem.rpartition("/")[2].removesuffix("_leftImg8bit")
        return f"{unit.split}/{cities[unit.stem.rpartition('/')[0]]}/{leaf}"

    for unit in units:
        for kind, values in kinds.items():
            write = partial(write_looked_up, unit, values=np.array(values, np.min_scalar_type(np.max(values))))
            files.append(OutputFile(f"gtFine/{place(unit)}_gtFine_{kind}.png", write, unit.items))
        write = partial(_write_instances, unit.items[0], kinds["labelIds"], np.flatnonzero(fitting).tolist())
        files.append(OutputFile(f"gtFine/{place(unit)}_gtFine_instanceIds.png", write, unit.items))
    return files + plan.copies(units, lambda unit: f"leftImg8bit/{place(unit)}_leftImg8bit", ".png")


def _cities(stems: Sequence[str]) -> dict[str, str]:
    """The one level of folder that loaders expect, for each folder of images: its own name if no other has that."""
    folders = {stem.rpartition("/")[0] for stem in stems}
    short = {folder: folder.rpartition("/")[2] or "default" for folder in folders}
    uses = Counter(map(names.fold, short.values()))
    return {
        folder: city if uses[names.fold(city)] == 1 else folder.replace("/", "_") or "_"
        for folder, city in short.items()
    }


def _write_instances(item: Item, ids: Sequence[int], kinds: Sequence[int], path: Path) -> WriteResult:
    """`ids` has one for each class and then one for unlabelled. Imported objects keep their values."""
    labels = labels_of(item, len(ids) - 1)[:, :]
    objects, _, gaps = objects_and_gaps(replace(item, labels=labels), len(ids) - 1, kinds)
    came = [(each.attributes or {}).get("cityscapes", {}).get("id") for each in objects]
    values, taken, reserved = [0], set(), set(came)
    free = {kind: filterfalse(reserved.__contains__, count(ids[kind] * _PER_CLASS)) for kind in kinds}
    for each, value in zip(objects, came, strict=True):
        own = ids[each.label]
        if value != own and (value is None or value // _PER_CLASS != own or value in taken):
            value = next(free[each.label])
            if value // _PER_CLASS != own:
                raise FileError(
                    item.name, f"instanceIds holds at most {_PER_CLASS:,} objects of a class. Export as objects."
                )
        values.append(value)
        taken.add(value)
    numbers = numbered_mask(objects, np.array([*values, 0], np.uint16), gaps, labels.shape)[:, :]
    write_png(path, np.where(numbers, numbers, np.array(ids, np.uint16)[labels]))
    return WriteResult(note=OVERLAP_NOTE if objects.overlap() else "")


def find_cityscapes(source: LabelSource) -> Dataset:
    matches = [match for name in source.files(".png") if (match := MASK_NAME.fullmatch(name))]
    kinds = {match[2] for match in matches}
    kind = next((kind for kind in ("labelIds", "instanceIds", "labelTrainIds", "color") if kind in kinds), "labelIds")
    chosen = [match for match in matches if match[2] == kind]
    files, references = [match[0] for match in chosen], [_reference(source, match) for match in chosen]
    table = _table(source, kind)
    if kind == "instanceIds":
        paths = [source.folder / name for name in files]
        labels = [
            ImageLabels(reference, path, [partial(_read_labels, path, table, source.check_size)])
            for reference, path in zip(references, paths, strict=True)
        ]
        found = Dataset(table.classes, labels)
    else:
        found = read_masks(source, files, table, references)
    found.rasters = [match[0] for match in matches]
    numbered = {match[1]: source.folder / match[0] for match in matches if match[2] == "instanceIds"}
    if not numbered:
        found.classes = [replace(entry, counted=False) for entry in found.classes]
    for place, match in enumerate(chosen):
        if match[1] in numbered and any(entry.counted for entry in table.classes):
            read = partial(_read_objects, numbered[match[1]], table, source.check_size)
            found.labels[place] = found.labels[place]._replace(objects=[read])
    return found


def _reference(source: LabelSource, match: re.Match[str]) -> str:
    """The image's name. An export has one level of folders, but remembers where each image was."""
    record = source.exported.get(match[0])
    if record is None or record.image not in source.images:
        return match[1]
    plane = re.search(r"_plane\d+$", match[1])
    return record.image + plane[0] if plane and not names.stem(record.image).endswith(plane[0]) else record.image


def _table(source: LabelSource, kind: str) -> LabelMap:
    by_place = kind == "labelTrainIds"
    classes, void = cityscapes_classes(training_only=kind in ("labelTrainIds", "color")), 0
    if path := nearby(source.folder, [_TABLE], levels=4):
        with reading(path):
            listed = read_json(path)
            rows, void = listed["labels"], int(listed["unlabelledId"])
            classes = [
                LabelClass(
                    name, tuple(row["color"]), category=range(65535)[row["id"]], counted=bool(row.get("hasInstances"))
                )
                for name, row in zip(check_names(row["name"] for row in rows), rows, strict=True)
            ]
    elif own := _own_table(source):
        standard = {entry.name: entry.counted for entry in cityscapes_classes()}
        if own.ids or not {entry.name for entry in own.classes} <= standard.keys():
            seen = _ids_with_objects(source)
            ids = own.ids or range(len(own.classes))
            return replace(own, classes=[replace(c, counted=n in seen) for c, n in zip(own.classes, ids, strict=True)])
    if by_place or kind == "color":
        return LabelMap(classes, kind == "color", (BLACK,))
    return LabelMap(classes, ids=tuple(entry.category or 0 for entry in classes), void_ids=(void,))


def _own_table(source: LabelSource) -> LabelMap | None:
    """The user's classes, or the table that CVAT and Datumaro put at the top of the data set."""
    path = nearby(source.folder, TABLE_FILES, levels=3)
    return source.table or (path and read_table(path))


def _ids_with_objects(source: LabelSource) -> set[int]:
    files, seen = source.files("_instanceids.png"), set()
    for done, name in enumerate(files):
        source.progress("Looking at the objects", done, len(files))
        with suppress(LikewiseError):  # reading it will say why
            values = distinct(_values(source.folder / name, source.check_size))
            seen.update((values[values >= _PER_CLASS] // _PER_CLASS).tolist())
    return seen


def _values(path: Path, check: SizeCheck) -> np.ndarray:
    values = np.asarray(open_mask(path, 0, check).values[:, :])
    if values.ndim != 2:
        raise FileError(path, "it is in colour, but instanceIds has one number a pixel")
    return values.astype(np.int32)


def _places(table: LabelMap) -> dict[int, int]:
    """Each class's place, by its id."""
    ids = table.ids or [
        place if entry.category is None else entry.category for place, entry in enumerate(table.classes)
    ]
    return {number: place for place, number in enumerate(ids)}


def _read_labels(path: Path, table: LabelMap, check: SizeCheck, _shape: tuple[int, int]) -> Sliceable:
    values, places = _values(path, check), _places(table)
    known = [*places, *table.void_ids]
    ids = np.where((values < _PER_CLASS) | np.isin(values, known), values, values // _PER_CLASS)
    if not np.isin(ids, known).all():
        raise FileError(path, f"it holds a value that is none of the {len(table.classes)} classes")
    labels = np.full(2**16, UNLABELLED, np.int16)
    labels[list(places)] = list(places.values())
    return labels[ids]


def _read_objects(path: Path, table: LabelMap, check: SizeCheck, _shape: tuple[int, int]) -> Instances:
    """All the pixels of a counted class that have its plain id are one object: a crowd."""
    values = _values(path, check)
    places = {number: place for number, place in _places(table).items() if table.classes[place].counted}
    ids = {value: value // _PER_CLASS or value for value in distinct(values).tolist()}
    objects = from_numbers(values, {value: places[number] for value, number in ids.items() if number in places})
    return Instances(
        replace(each, id=id, attributes={"cityscapes": {"id": each.id, "iscrowd": int(each.id < _PER_CLASS)}})
        for id, each in enumerate(objects, 1)
    )
