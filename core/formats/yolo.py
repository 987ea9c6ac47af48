"""YOLO segmentation: a text file for each image, with a class and a polygon on each line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..annotations import connected_regions, fill_polygons, outline
from ..arrays import UNLABELLED
from ..classes import MAX_CLASSES, classes_text, make_classes
from ..errors import LikewiseError
from ..images.header import reading
from .found import Dataset, ImageLabels, LabelSource, check_drawable, counted
from .names import in_mask_folder, stem
from .plan import Item, OutputFile, Plan, text_file, whole_labels, write_text
from .tables import background_of, find_names, nearby, read_text, read_yaml_names, with_background

_NOT_LABELS = {"classes", "class_names", "labels", "train", "val", "valid", "test", "readme", "labelmap", "license"}
_CONFIGS = ("data.yaml", "dataset.yaml", "data.yml")


def plan_yolo(plan: Plan) -> list[OutputFile]:
    import yaml

    units, classes = plan.units(stacks=False), plan.classes
    background = background_of(classes)
    # YOLO's ids have no gaps, so imported ones are kept by keeping their order.
    listed = [k for k, entry in enumerate(classes) if k != background or entry.category is not None]
    listed.sort(key=lambda k: (classes[k].category is None, classes[k].category or 0))
    names = [classes[k].name for k in listed]
    validation = "val" if any(unit.split == "val" for unit in units) else "train"
    config = {"train": "images/train", "val": f"images/{validation}", "names": dict(enumerate(names))}
    ids = {k: number for number, k in enumerate(listed) if k != background}
    return [
        text_file("data.yaml", yaml.safe_dump(config, allow_unicode=True, sort_keys=False)),
        text_file("classes.txt", classes_text(names)),
        *(
            OutputFile(f"labels/{u.split}/{u.stem}.txt", partial(_write, u.items[0], len(classes), ids), u.items)
            for u in units
        ),
        *plan.copies(units, lambda unit: f"images/{unit.split}/{unit.stem}"),
    ]


def _write(item: Item, count: int, ids: dict[int, int], path: Path) -> None:
    labels = whole_labels(item, count)
    lines = []
    for blob in connected_regions(labels):
        if blob.label in ids:
            shares = (outline(blob.runs) / labels.shape[::-1]).ravel().tolist()
            lines.append(f"{ids[blob.label]} {' '.join(f'{share:.6f}' for share in shares)}\n")
    write_text(path, "".join(lines))


def label_files(source: LabelSource) -> list[str]:
    """The text files that may hold an image's objects."""
    files = source.files(".txt")
    if in_folders := [name for name in files if in_mask_folder(name) and not name.endswith("classes.txt")]:
        return in_folders
    others = _NOT_LABELS - {_bare(name) for name in source.images} if files else _NOT_LABELS
    return [name for name in files if _bare(name) not in others]


def _bare(name: str) -> str:
    return name.rpartition("/")[2].lower().partition(".")[0]


def looks_like_yolo(source: LabelSource) -> bool:
    for name in label_files(source)[:20]:
        with reading(source.folder / name), (source.folder / name).open("rb") as file:
            words = file.readline(200).removeprefix(b"\xef\xbb\xbf").split()[:5]
        if len(words) == 5 and words[0].isdigit() and all(word.replace(b".", b"").isdigit() for word in words[1:3]):
            return not re.search(rb"[a-df-z]", b"".join(words).lower())  # a colour table's lines end in a name
    return bool(label_files(source)) and nearby(source.folder, _CONFIGS) is not None


def find_yolo(source: LabelSource) -> Dataset:
    files = label_files(source)
    boxes, highest = 0, -1
    for done, name in enumerate(files):
        source.progress("Looking at the labels", done, len(files))
        try:
            objects = _objects(source.folder / name)
        except LikewiseError:  # reading it will say why
            continue
        boxes += sum(len(points) < 3 for _, points in objects)
        highest = max([highest, *(number for number, _ in objects)])
    names = _names(source) or [f"class {n}" for n in range(min(highest + 1, MAX_CLASSES - 1))]
    numbers = {name: number for number, name in enumerate(names)}
    listed = source.classes or make_classes(names)
    classes = with_background([replace(entry, category=numbers.get(entry.name)) for entry in listed])
    places = {entry.name: place for place, entry in enumerate(classes)}
    draw = partial(_draw, [places[name] for name in names], background_of(classes) or 0)
    labels = [ImageLabels(stem(name), source.folder / name, [partial(draw, source.folder / name)]) for name in files]
    notes = ["Instance identity is not kept: only each pixel's class is."]
    if boxes:
        notes.append(f"{counted(boxes, 'box', 'boxes')} with no outline can't be kept; those pixels stay unlabelled.")
    return Dataset(classes, labels, notes)


def _names(source: LabelSource) -> list[str]:
    """By class id. The user's classes give them only if they are not the source's own in another order or number."""
    configs = [source.folder / name for name in source.files(".yaml", ".yml") if "/" not in name]
    if path := nearby(source.folder, _CONFIGS, levels=3) or next(iter(configs), None):
        own = read_yaml_names(path)
    else:
        own = [entry.name for entry in table.classes] if (table := find_names(source.folder)) else []
    if source.classes is None:
        return own or [entry.name for entry in source.known if not entry.background]
    given = [entry.name for entry in source.classes]
    return own if own and set(own) <= set(given) else given


def _objects(path: Path) -> list[tuple[int, np.ndarray]]:
    """Each line's class and N×2 points. A box has two: its centre and its size."""
    objects = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            values = np.array(line.split(), float)
        except ValueError:
            values = np.array([])
        if len(values) < 5 or not 0 <= values[0] < 2**31 or values[0] % 1:
            raise LikewiseError(f"{path}: line {number} is not a class id and x y pairs: {line[:40]!r}")
        points = values[1 : 1 + (len(values) - 1) // 2 * 2].reshape(-1, 2)  # a prediction ends with its confidence
        if not (np.abs(points - 0.5) <= 1).all():
            raise LikewiseError(f"{path}: line {number} has points that are not shares of the width and height")
        objects.append((int(values[0]), points))
    return objects


def _draw(places: Sequence[int], background: int, path: Path, shape: tuple[int, int]) -> np.ndarray:
    check_drawable(path, shape)
    labels = np.full(shape, background, np.int16)
    for number, points in sorted(_objects(path), key=lambda entry: len(entry[1]) > 2):
        if number >= len(places):
            raise LikewiseError(f"{path}: it holds the class id {number}, which is none of the {len(places)} classes")
        label = places[number]
        if len(points) == 2:  # an object is in there somewhere, so it would be wrong to teach it as background
            points, label = points[0] + points[1] * [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]], UNLABELLED
        runs = fill_polygons([points * shape[::-1]], shape)
        labels[runs.box.slices][runs.to_mask()] = label
    return labels
