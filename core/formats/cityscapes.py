"""The Cityscapes layout: `leftImg8bit/` and `gtFine/`, with several masks for each image."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..arrays import Sliceable
from ..classes import LabelClass, check_names
from ..errors import LikewiseError
from ..images.header import reading
from .found import Dataset, ImageLabels, LabelSource
from .mask_files import SizeCheck, open_mask
from .plan import OutputFile, Plan, Unit, text_file
from .raster_export import BLACK, write_looked_up
from .raster_import import read_masks
from .standards import cityscapes_classes
from .tables import TABLE_FILES, LabelMap, category_ids, distinct_colours, nearby, read_json, read_table

MASK_NAME = re.compile(r"(.*)_gt(?:Fine|Coarse)_(labelIds|labelTrainIds|instanceIds|color)\.png")
_TABLE = "labels.json"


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
    void = 0 if 0 not in ids else 255 if max(ids) < 255 else 65535
    colours = distinct_colours(classes, BLACK)
    rows = [
        {"name": entry.name, "id": number, "trainId": train_id, "color": entry.colour}
        for entry, number, train_id in zip(classes, ids, train_ids, strict=True)
    ]
    files = [plan.class_list(), text_file(_TABLE, json.dumps({"unlabelledId": void, "labels": rows}, indent=1) + "\n")]
    kinds = {"labelIds": [*ids, void], "labelTrainIds": [*train_ids, top], "color": colours}

    def place(unit: Unit) -> str:
        return f"{unit.split}/{unit.stem.removesuffix('_leftImg8bit')}"

    for unit in units:
        for kind, values in kinds.items():
            write = partial(write_looked_up, unit, values=np.array(values, np.min_scalar_type(np.max(values))))
            files.append(OutputFile(f"gtFine/{place(unit)}_gtFine_{kind}.png", write, unit.items))
    return files + plan.copies(units, lambda unit: f"leftImg8bit/{place(unit)}_leftImg8bit")


def find_cityscapes(source: LabelSource) -> Dataset:
    matches = [match for name in source.files(".png") if (match := MASK_NAME.fullmatch(name))]
    kinds = {match[2] for match in matches}
    kind = next((kind for kind in ("labelIds", "instanceIds", "labelTrainIds", "color") if kind in kinds), "labelIds")
    files, references = ([match[part] for match in matches if match[2] == kind] for part in (0, 1))
    table = _table(source, kind)
    if kind == "instanceIds":
        paths = [source.folder / name for name in files]
        labels = [
            ImageLabels(r, p, [partial(_read_instances, p, table, source.check_size)])
            for r, p in zip(references, paths, strict=True)
        ]
        found = Dataset(table.classes, labels)
    else:
        found = read_masks(source, files, table, references)
    found.rasters = [match[0] for match in matches]
    if "instanceIds" in kinds:
        found.notes.append("Instance identity (instanceIds) is not kept: only each pixel's class is.")
    return found


def _table(source: LabelSource, kind: str) -> LabelMap:
    by_place = kind == "labelTrainIds"
    classes, void = cityscapes_classes(training_only=kind in ("labelTrainIds", "color")), 0
    if path := nearby(source.folder, [_TABLE], levels=3):
        with reading(path):
            listed = read_json(path)
            rows, void = listed["labels"], int(listed["unlabelledId"])
            names = check_names(row["name"] for row in rows)
            classes = [
                LabelClass(name, tuple(row["color"]), category=range(65535)[row["id"]])
                for name, row in zip(names, rows, strict=True)
            ]
    elif own := _own_table(source):
        standard = {entry.name for entry in cityscapes_classes()}
        if own.ids or not {entry.name for entry in own.classes} <= standard:
            return own
    if by_place or kind == "color":
        return LabelMap(classes, kind == "color", (BLACK,))
    return LabelMap(classes, ids=tuple(entry.category or 0 for entry in classes), void_ids=(void,))


def _own_table(source: LabelSource) -> LabelMap | None:
    """The user's classes, or the table that CVAT and Datumaro put at the top of the data set."""
    path = nearby(source.folder, TABLE_FILES, levels=3)
    return source.table or (path and read_table(path))


def _read_instances(path: Path, table: LabelMap, check: SizeCheck, _shape: tuple[int, int]) -> Sliceable:
    """Values from 1000 up are a class id times 1000, plus an instance's number."""
    values = np.asarray(open_mask(path, 0, check).values[:, :])
    ids = np.where(values >= 1000, values // 1000, values)
    known = table.ids or range(len(table.classes))
    if not np.isin(ids, [*known, *table.void_ids]).all():
        raise LikewiseError(f"{path}: it holds a value that is none of the {len(table.classes)} classes")
    labels = np.full(2**16, -1, np.int16)
    labels[list(known)] = range(len(known))
    return labels[ids]
