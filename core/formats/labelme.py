"""labelme's JSON, which X-AnyLabeling writes too: a file of shapes for each image."""

from __future__ import annotations

import base64
import io
import json
import math
import os
import posixpath
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ..annotations import connected_regions, outline
from ..arrays import UNLABELLED
from ..classes import classes_text, clean_name, make_classes
from ..errors import LikewiseError
from ..images.header import reading
from .found import Dataset, ImageLabels, LabelSource, check_declared, check_drawable, counted
from .names import stem
from .plan import Item, OutputFile, Plan, copy_suffix, text_file, whole_labels, write_text
from .tables import IGNORE, background_of, find_names, mark_background, read_json, with_background

_LINE_WIDTH, _POINT_RADIUS = 10, 5  # as labelme draws them
_AREAS = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral", "circle", "mask")
_STROKES = ("line", "linestrip", "point")


def plan_labelme(plan: Plan) -> list[OutputFile]:
    units, names = plan.units(stacks=False), [entry.name for entry in plan.classes]
    background = background_of(plan.classes)
    jobs = [plan.class_list(), text_file("labels.txt", classes_text([IGNORE, *names])), *plan.split_lists(units)]
    for unit in units:
        if plan.options.images:
            picture = posixpath.basename(unit.stem) + copy_suffix(unit)
        else:
            picture = _path_from((plan.out / unit.stem).parent, unit.image.path)
        jobs.append(
            OutputFile(f"{unit.stem}.json", partial(_write, unit.items[0], picture, names, background), unit.items)
        )
    return jobs + plan.copies(units, lambda unit: unit.stem)


def _path_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # they are on different drives
        return path.resolve().as_posix()


def _write(item: Item, picture: str, names: list[str], background: int | None, path: Path) -> None:
    labels = whole_labels(item, len(names))
    shapes = [
        {
            "label": IGNORE if blob.label == UNLABELLED else names[blob.label],
            "points": outline(blob.runs, inset=True).tolist(),
            "group_id": None,
            "description": "",
            "shape_type": "polygon",
            "flags": {},
        }
        for blob in connected_regions(labels, [] if background is None else [background])
    ]
    height, width = labels.shape
    document = {"version": "5.0.1", "flags": {}, "shapes": shapes, "imagePath": picture, "imageData": None}
    write_text(path, json.dumps(document | {"imageHeight": height, "imageWidth": width}))


def find_labelme(source: LabelSource) -> Dataset:
    files = source.files(".json")
    used: dict[str, None] = {}
    documents: list[tuple[str, Path]] = []
    strokes = dropped = grouped = 0
    uncovered = False
    for done, name in enumerate(files):
        source.progress("Looking at the labels", done, len(files))
        path = source.folder / name
        try:
            with reading(path):
                document = read_json(path)
                if not isinstance(document, dict) or "shapes" not in document:
                    continue
                shapes = document["shapes"]
                used.update((clean_name(shape["label"]), None) for shape in shapes)
                strokes += sum(_kind(shape) in _STROKES for shape in shapes)
                dropped += sum(_kind(shape) not in (*_AREAS, *_STROKES) for shape in shapes)
                grouped += any(shape.get("group_id") is not None for shape in shapes)
                uncovered = uncovered or _leaves_gaps(path, document)
                documents.append((_reference(name, document), path))
        except LikewiseError:  # reading it will say why
            documents.append((stem(name), path))
    used.pop(IGNORE, None)
    if source.classes is not None:
        classes = list(source.classes)
    else:
        listed = [entry.name for entry in table.classes] if (table := find_names(source.folder)) else []
        classes = make_classes([*listed, *sorted(set(used) - set(listed))])
    classes = with_background(classes) if uncovered else mark_background(classes)
    ids = {entry.name: place for place, entry in enumerate(classes)} | {IGNORE: UNLABELLED}
    read = partial(_read, ids, background_of(classes))
    notes = ["Instance identity (group_id) is not kept: only each pixel's class is."] if grouped else []
    if strokes:
        notes.append(f"{counted(strokes, 'line or point', 'lines and points')}: drawn {_LINE_WIDTH} pixels wide.")
    if dropped:
        notes.append(f"{counted(dropped, 'shape')} of other kinds can't be kept.")
    return Dataset(
        classes, [ImageLabels(reference, path, [partial(read, path)]) for reference, path in documents], notes
    )


def _reference(name: str, document: dict[str, Any]) -> str:
    """The image's name: the JSON file's own, with the suffix from imagePath where the two agree."""
    picture = posixpath.basename(str(document.get("imagePath") or "").replace("\\", "/"))
    folder, own = posixpath.split(stem(name))
    return posixpath.join(folder, picture if stem(picture) == own else own)


def _kind(shape: dict[str, Any]) -> str:
    return shape.get("shape_type") or "polygon"


def _leaves_gaps(path: Path, document: dict[str, Any]) -> bool:
    size = document.get("imageHeight"), document.get("imageWidth")
    if not size[0] or not size[1]:
        return True
    shapes = document["shapes"]
    return _draw(path, shapes, [1] * len(shapes), 0, (int(size[0]), int(size[1])), "L").getextrema() != (1, 1)


def _read(ids: dict[str, int], background: int | None, path: Path, shape: tuple[int, int]) -> np.ndarray:
    with reading(path):
        document = read_json(path)
        check_declared(path, document.get("imageHeight"), document.get("imageWidth"), shape)
        names = [clean_name(entry["label"]) for entry in document["shapes"]]
        if unknown := [name for name in names if name not in ids]:
            raise LikewiseError(f"{path}: it has a shape labelled {unknown[0]!r}, which is none of the classes")
        fill = UNLABELLED if background is None else background
        return np.array(_draw(path, document["shapes"], [ids[name] for name in names], fill, shape, "I"), np.int16)


def _draw(path: Path, shapes: list[Any], labels: list[int], fill: int, size: tuple[int, int], mode: str) -> Image.Image:
    """Later shapes cover earlier ones. Pillow draws them, so that the pixels are those of labelme's own masks."""
    check_drawable(path, size)
    canvas = Image.new(mode, (size[1], size[0]), fill)
    pen = ImageDraw.Draw(canvas)
    for shape, label in zip(shapes, labels, strict=True):
        kind, points = _kind(shape), [(float(x), float(y)) for x, y in shape["points"]]
        if not all(abs(value) < 2**24 for point in points for value in point):
            raise ValueError("a shape's points are far outside the image")
        if not points:
            continue
        (x, y), (xs, ys) = points[0], zip(*points, strict=True)
        if kind in ("circle", "point"):
            radius = math.dist(*points) if kind == "circle" else _POINT_RADIUS
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], fill=label)
        elif kind == "rectangle":
            pen.rectangle([min(xs), min(ys), max(xs), max(ys)], fill=label)
        elif kind == "mask":
            with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as patch:
                if patch.height > 2 * size[0] or patch.width > 2 * size[1]:
                    raise ValueError("a shape's mask is far bigger than the image")
                pen.bitmap((int(x), int(y)), patch.convert("L").point([0] + [255] * 255), fill=label)
        elif kind in _STROKES:
            pen.line(points, fill=label, width=_LINE_WIDTH)
        elif kind in _AREAS and len(points) > 1:
            pen.polygon(points, fill=label)
    return canvas
