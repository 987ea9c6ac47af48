"""labelme's JSON, which X-AnyLabeling writes too: a file of shapes for each image."""

from __future__ import annotations

import base64
import io
import json
import math
import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ..annotations import Instance, Instances, Runs
from ..annotations.simplify import polygons_of
from ..arrays import UNLABELLED, Box
from ..classes import LabelClass, classes_text, clean_name, make_classes
from ..errors import LikewiseError, plural
from ..images import IMAGE_SUFFIXES
from ..images.header import reading
from .dataset import Dataset, LabelSource, check_declared, check_drawable
from .names import stem
from .plan import Item, OutputFile, Plan, copy_suffix, objects_of, text_file, whole_labels, write_text
from .tables import IGNORE, background_of, find_names, mark_background, read_json, with_background
from .vector import Json, Shape, as_counted, came_as, fill_touched, image_labels

_LINE_WIDTH, _POINT_RADIUS = 10, 5  # as labelme draws them
_AREAS = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral", "circle", "mask")
_STROKES = ("line", "linestrip", "point")
_BACKGROUND = "_background_"  # labelme's converters need it as the second line of labels.txt
_GEOMETRY = ("label", "points", "shape_type", "mask")
_OURS = ("shapes", "imagePath", "imageData", "imageHeight", "imageWidth", "likewise")  # an export writes these afresh
_MANY_CORNERS = 2000  # Pillow's time grows with the square of a polygon's corners, so past this OpenCV fills it

Placed = tuple[float, Json]  # a shape, and its place in the order of drawing


def plan_labelme(plan: Plan) -> list[OutputFile]:
    units, background = plan.units(stacks=False), background_of(plan.classes)
    names = [entry.name for k, entry in enumerate(plan.classes) if k != background]
    listed = text_file("labels.txt", classes_text([IGNORE, _BACKGROUND, *names]))
    files = [plan.class_list(), listed, *plan.split_lists(units)]
    if not all(unit.whole_file and unit.image.path.name.lower().endswith(IMAGE_SUFFIXES) for unit in units):
        plan.options = replace(plan.options, images=True)  # labelme opens no film, stack or microscope's file
    for unit in units:
        if plan.options.images:
            picture = posixpath.basename(unit.stem) + copy_suffix(unit)
        else:
            picture = _path_from((plan.out / unit.stem).parent, unit.image.path)
        write = partial(_write, unit.items[0], picture, plan.classes, plan.options.exact)
        files.append(OutputFile(f"{unit.stem}.json", write, unit.items))
    return files + plan.copies(units, lambda unit: unit.stem)


def _path_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # they are on different drives
        return path.resolve().as_posix()


def _write(item: Item, picture: str, classes: Sequence[LabelClass], exact: bool, path: Path) -> None:
    labels, background = whole_labels(item, len(classes)), background_of(classes)
    size, theirs = (labels.shape[0], labels.shape[1]), came_as(item.attributes, "labelme") or {}
    objects, canvas = objects_of(item, labels, background), _Canvas(size)
    unlabelled = Runs.from_mask(labels == UNLABELLED)
    placed: list[Placed] = []
    ignored = []
    for order, shape in theirs.get("covers", ()):  # they hide parts of the shapes before them
        if clean_name(shape["label"]) != IGNORE:
            placed.append((order, shape | {"label": _BACKGROUND}))
        elif (runs := canvas.draw(shape)) & unlabelled:
            placed.append((order, shape))
            ignored.append(runs)
    if gaps := unlabelled - Runs.union(ignored):
        parts = enumerate(gaps.parts(), objects.next_id)
        objects = objects.updated(Instance(id, UNLABELLED, runs) for id, runs in parts)
    names = [*(entry.name for entry in classes), IGNORE]
    if item.image.planes > 1:  # a group follows an object from plane to plane
        tracked = (each for each in objects if each.label >= 0 and classes[each.label].counted and not each.attributes)
        objects = objects.updated(replace(each, attributes={"labelme": {"group_id": each.id}}) for each in tracked)
    placed += _shapes(objects, names, canvas, exact)
    shapes = [shape for _, shape in sorted(placed, key=lambda each: each[0])]
    document = {"version": "5.0.1", "flags": {}} | theirs.get("file", {}) | {"shapes": shapes, "imagePath": picture}
    document["likewise"] = {"counted": [entry.name for entry in classes if entry.counted]}
    write_text(path, json.dumps(document | {"imageData": None, "imageHeight": size[0], "imageWidth": size[1]}))


def _shapes(objects: Instances, names: Sequence[str], canvas: _Canvas, exact: bool) -> Iterator[Placed]:
    """Objects that came from labelme keep their place in the order. Others go on top, unless they would hide one."""
    fields = {each.id: came_as(each.attributes, "labelme") or {} for each in objects}
    groups = [id for given in fields.values() if isinstance(id := given.get("group_id"), int)]
    spare, taken = count(max(groups, default=0) + 1), set()
    unedited = objects.where(np.array([bool(came_as(each.geometry, "labelme")) for each in objects], bool))
    for each in unedited:
        taken.add((each.label, fields[each.id].get("group_id")))
        yield from ((order, shape | {"label": names[each.label]}) for order, shape in came_as(each.geometry, "labelme"))
    for each in sorted(objects.updated(remove=unedited.ids.tolist()), key=lambda each: -each.area):
        hides = any(other.area < each.area and other.runs & each.runs for other in unedited.in_box(each.box))
        shape = {"label": names[each.label], "group_id": None, "description": "", "flags": {}} | fields[each.id]
        if each.box_only:
            top, left, bottom, right = each.box
            yield -1, shape | {"points": [[left, top], [right - 1, bottom - 1]], "shape_type": "rectangle"}
            continue
        polygons = polygons_of(each, canvas.polygon, inset=True, exact=exact)
        if len(polygons) > 1 if shape["group_id"] is None else (each.label, shape["group_id"]) in taken:
            shape["group_id"] = next(spare)
        taken.add((each.label, shape["group_id"]))
        for points in polygons:
            yield -1 if hides else math.inf, shape | {"points": points.tolist(), "shape_type": "polygon"}


def find_labelme(source: LabelSource) -> Dataset:
    files = source.files(".json")
    listed = source.classes or (table.classes if (table := find_names(source.folder)) else [])
    ours = bool(source.exported) and bool(listed)  # then the list says whether there is a background
    used, grouped, said = set[str](), set[str](), list[list[str]]()
    documents: list[tuple[str, Path, Json]] = []
    kinds, uncovered = Counter[str](), False
    for done, name in enumerate(files):
        source.progress("Looking at the labels", done, len(files))
        path = source.folder / name
        try:
            with reading(path):
                document = read_json(path)
                if not isinstance(document, dict) or "shapes" not in document:
                    continue
                used.update(clean_name(str(shape["label"])) for shape in document["shapes"])
                grouped.update(clean_name(str(s["label"])) for s in document["shapes"] if s.get("group_id") is not None)
                said += [document["likewise"]["counted"]] if "likewise" in document else []
                kinds.update(_kind(shape) if _is_drawn(shape) else "dropped" for shape in document["shapes"])
                uncovered = uncovered or (not ours and _leaves_gaps(path, document))
                documents.append((_reference(name, document), path, _attributes(document)))
        except LikewiseError:  # reading it will say why
            documents.append((stem(name), path, {}))
    if source.classes is not None:
        classes = list(source.classes)
    else:
        known = {IGNORE} if background_of(listed) is None else {IGNORE, _BACKGROUND}
        names = [entry.name for entry in listed]
        classes = make_classes([*names, *sorted(used - known - set(names))])
    classes = with_background(classes) if uncovered else mark_background(classes)
    background = background_of(classes)
    if said:
        classes = as_counted(classes, {name for names in said for name in names})
    else:  # shapes that cover their images whole are areas, unless groups tell them apart
        classes = as_counted(classes, None if background is not None else grouped)
    fill = UNLABELLED if background is None else background
    ids = {_BACKGROUND: fill} | {entry.name: place for place, entry in enumerate(classes)} | {IGNORE: UNLABELLED}
    found = Dataset(classes, [])
    for reference, path, attributes in documents:
        found.labels.append(image_labels(reference, path, [partial(_read, ids, fill, path)], classes, fill, attributes))
    if strokes := sum(kinds[kind] for kind in _STROKES):
        found.notes.append(f"{plural(strokes, 'line or point', 'lines and points')}: drawn {_LINE_WIDTH} pixels wide.")
    if kinds["dropped"]:
        found.notes.append(f"{plural(kinds['dropped'], 'shape')} of other kinds or with no extent can't be kept.")
    return found


def _attributes(document: Json) -> Json:
    """The file's other fields, and the shapes that are no objects."""
    names = [clean_name(str(shape["label"])) for shape in document["shapes"]]
    places = [order for order, name in enumerate(names) if name in (IGNORE, _BACKGROUND, "background")]
    rest = {key: value for key, value in document.items() if key not in _OURS}
    return {"labelme": {"file": rest, "covers": [[order, document["shapes"][order]] for order in places]}}


def _reference(name: str, document: dict[str, Any]) -> str:
    """The image's name: the JSON file's own, with the suffix from imagePath where the two agree."""
    picture = posixpath.basename(str(document.get("imagePath") or "").replace("\\", "/"))
    folder, own = posixpath.split(stem(name))
    return posixpath.join(folder, picture if stem(picture) == own else own)


def _kind(shape: dict[str, Any]) -> str:
    return shape.get("shape_type") or "polygon"


def _is_drawn(shape: Json) -> bool:
    return _kind(shape) in (*_AREAS, *_STROKES) and len(shape["points"]) >= (1 if _kind(shape) == "point" else 2)


def _leaves_gaps(path: Path, document: Json) -> bool:
    size = int(document.get("imageHeight") or 0), int(document.get("imageWidth") or 0)
    if not all(size):
        return True
    check_drawable(path, size)
    return Runs.union(map(_Canvas(size).draw, document["shapes"])).area < size[0] * size[1]


def _read(ids: dict[str, int], fill: int, path: Path, size: Shape) -> Instances:
    """Shapes of one class and `group_id` are one object. As in labelme's masks, later ones hide those of other classes.

    An object that would be wholly hidden keeps its pixels.
    """
    with reading(path):
        document = read_json(path)
        check_declared(path, document.get("imageHeight"), document.get("imageWidth"), size)
        check_drawable(path, size)
        canvas, labels = _Canvas(size), np.full(size, fill, np.int16)
        groups: dict[tuple[int, str], list[tuple[int, Json, Runs]]] = defaultdict(list)
        for order, shape in enumerate(document["shapes"]):
            if (name := clean_name(str(shape["label"]))) not in ids:
                raise LikewiseError(f"{path}: it has a shape labelled {name!r}, which is none of the classes")
            runs, group = canvas.draw(shape), shape.get("group_id")
            labels[runs.box.slices][runs.to_mask()] = ids[name]
            groups[ids[name], f"#{order}" if group is None else str(group)].append((order, shape, runs))
    objects = []
    for id, ((label, _), members) in enumerate(groups.items(), 1):
        whole, shapes = Runs.union(runs for _, _, runs in members), [shape for _, shape, _ in members]
        seen = Runs.from_mask(whole.to_mask() & (labels[whole.box.slices] == label), whole.box.top, whole.box.left)
        instance = Instance(id, label, seen if label in (fill, UNLABELLED) else seen or whole)
        polygons = [shape["points"] for shape in shapes] if all(_kind(shape) == "polygon" for shape in shapes) else ()
        geometry = {"labelme": [[order, shape] for order, shape, _ in members]}
        fields = {"labelme": {key: value for key, value in shapes[0].items() if key not in _GEOMETRY}}
        objects.append(replace(instance, polygons=polygons, geometry=geometry, attributes=fields))
    return Instances(objects)


class _Canvas:
    """Draws single shapes with Pillow, so that their pixels are those of labelme's own masks."""

    def __init__(self, size: Shape) -> None:
        self._size, self._image = size, Image.new("L", (size[1], size[0]))
        self._pen = ImageDraw.Draw(self._image)

    def polygon(self, points: np.ndarray) -> Runs:
        if len(points) > _MANY_CORNERS:
            return fill_touched(points, self._size)
        self._pen.polygon(points.astype(float).ravel().tolist(), fill=1)
        return self._lifted(points, 1)

    def draw(self, shape: Json) -> Runs:
        if not _is_drawn(shape):
            return Runs()
        kind, points = _kind(shape), np.array(shape["points"], float).reshape(len(shape["points"]), 2)
        if not (np.abs(points) < 2**24).all():
            raise ValueError("a shape's points are far outside the image")
        (x, y), reach = points[0].tolist(), _LINE_WIDTH
        if kind in ("circle", "point"):
            radius = math.dist(*points) if kind == "circle" else _POINT_RADIUS
            self._pen.ellipse([x - radius, y - radius, x + radius, y + radius], fill=1)
            reach = radius + 1
        elif kind == "rectangle":
            self._pen.rectangle([*points.min(0).tolist(), *points.max(0).tolist()], fill=1)
        elif kind == "mask":
            with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as patch:
                if patch.height > 2 * self._size[0] or patch.width > 2 * self._size[1]:
                    raise ValueError("a shape's mask is far bigger than the image")
                return Runs.from_mask(np.asarray(patch.convert("L")), int(y), int(x)).clipped(Box.whole(self._size))
        elif kind in _STROKES:
            self._pen.line(points.ravel().tolist(), fill=1, width=_LINE_WIDTH)
        else:
            return self.polygon(points)
        return self._lifted(points, reach)

    def _lifted(self, points: np.ndarray, reach: float) -> Runs:
        """What was drawn within `reach` pixels of the points' box, which is then wiped."""
        (left, top), (right, bottom) = points.min(0) - reach, points.max(0) + reach + 1
        box = Box(int(top), int(left), int(bottom), int(right)).clipped(Box.whole(self._size))
        if box.empty:
            return Runs()
        region = box.left, box.top, box.right, box.bottom
        runs = Runs.from_mask(np.asarray(self._image.crop(region)), box.top, box.left)
        self._image.paste(0, region)
        return runs
