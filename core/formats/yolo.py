"""YOLO segmentation: a text file for each image, with a class and a polygon on each line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..annotations import Instance, Instances, Runs
from ..annotations.simplify import bridged, polygons_of
from ..classes import MAX_CLASSES, LabelClass, classes_text, make_classes
from ..errors import LikewiseError, plural
from ..images.header import reading
from .dataset import Dataset, LabelSource, check_drawable
from .names import in_mask_folder, stem
from .plan import Item, Options, OutputFile, Plan, objects_of, text_file, whole_labels, write_text
from .tables import background_of, find_names, nearby, read_text, read_yaml_names, with_background
from .vector import Shape, as_counted, box_runs, boxes_note, came_as, fill_touched, image_labels

_NOT_LABELS = {"classes", "class_names", "labels", "train", "val", "valid", "test", "readme", "labelmap", "license"}
_CONFIGS = ("data.yaml", "dataset.yaml", "data.yml")
_ROUNDING = 1e-6  # the last digit of the shares that ultralytics writes


def plan_yolo(plan: Plan) -> list[OutputFile]:
    import yaml

    plan.options = replace(plan.options, images=True)  # ultralytics finds labels only from images that lie beside them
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
            OutputFile(
                f"labels/{u.split}/{u.stem}.txt", partial(_write, u.items[0], classes, ids, plan.options), u.items
            )
            for u in units
        ),
        *plan.copies(units, lambda unit: f"images/{unit.split}/{unit.stem}"),
    ]


def _write(item: Item, classes: Sequence[LabelClass], ids: dict[int, int], options: Options, path: Path) -> None:
    """ultralytics refuses a file that mixes boxes and polygons, so among polygons a mere box becomes one."""
    labels = whole_labels(item, len(classes))
    objects, shape = objects_of(item, labels, background_of(classes)), (labels.shape[0], labels.shape[1])
    boxes = options.boxes or bool(objects.box_only.all())
    write_text(path, "".join(f"{ids[each.label]} {_shares(each, shape, boxes, options.exact)}\n" for each in objects))


def _shares(instance: Instance, shape: Shape, boxes: bool, exact: bool) -> str:
    """A line without its class: a box's centre and size, or a polygon's corners."""
    if (theirs := came_as(instance.geometry, "yolo")) and instance.box_only == boxes:
        return theirs
    if boxes:
        top, left, bottom, right = instance.box
        points = np.array([[(left + right) / 2, (top + bottom) / 2], [right - left, bottom - top]])
    else:
        readers = (partial(fill, shape=shape) for fill in (_fill_resampled, fill_touched))
        points = bridged(polygons_of(instance, *readers, inset=True, exact=exact))
    digits = max(6, len(str(max(shape))) + 2)
    return " ".join(f"{share:.{digits}f}" for share in (points / shape[::-1]).clip(0, 1).ravel().tolist())


def _fill_resampled(points: np.ndarray, shape: Shape) -> Runs:
    """For training, ultralytics first puts 1,000 points along the outline, which makes slanted sides cover more."""
    closed, count = np.concatenate([points, points[:1]]), len(points)
    along = np.union1d(np.linspace(0, count, max(999 - count, 0)), np.arange(count))
    return fill_touched(np.column_stack([np.interp(along, np.arange(len(closed)), each) for each in closed.T]), shape)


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
    files, config = label_files(source), _config(source)
    posed = config is not None and "kpt_shape" in read_text(config)
    corners, highest = Counter[int](), -1
    for done, name in enumerate(files):
        source.progress("Looking at the labels", done, len(files))
        try:
            lines = _lines(source.folder / name, posed)
        except LikewiseError:  # reading it will say why
            continue
        corners.update(len(line.points) for line in lines)
        highest = max([highest, *(line.number for line in lines)])
    names = _names(source, config) or [f"class {n}" for n in range(min(highest + 1, MAX_CLASSES - 1))]
    numbers = {name: number for number, name in enumerate(names)}
    listed = source.classes or make_classes(names)
    classes = as_counted(with_background([replace(entry, category=numbers.get(entry.name)) for entry in listed]))
    places = {entry.name: place for place, entry in enumerate(classes)}
    read, fill = partial(_read, [places[name] for name in names], posed), background_of(classes) or 0
    paths = {stem(name): source.folder / name for name in files}
    labels = [image_labels(name, path, [partial(read, path)], classes, fill) for name, path in paths.items()]
    notes = [boxes_note(corners[2])] if corners[2] else []
    if specks := corners[0] + corners[1]:
        notes.append(f"{plural(specks, 'line')} with neither an outline nor a box can't be kept.")
    if posed:
        notes.append("Keypoints can't be kept.")
    return Dataset(classes, labels, notes)


def _config(source: LabelSource) -> Path | None:
    configs = [source.folder / name for name in source.files(".yaml", ".yml") if "/" not in name]
    return nearby(source.folder, _CONFIGS, levels=3) or next(iter(configs), None)


def _names(source: LabelSource, config: Path | None) -> list[str]:
    """By class id. The user's classes give them only if they are not the source's own in another order or number."""
    if config:
        own = read_yaml_names(config)
    else:
        own = [entry.name for entry in table.classes] if (table := find_names(source.folder)) else []
    if source.classes is None:
        return own or [entry.name for entry in source.known if not entry.background]
    given = [entry.name for entry in source.classes]
    return own if own and set(own) <= set(given) else given


class _Line(NamedTuple):
    number: int  # of the class
    points: np.ndarray  # N×2 shares of the width and height; a box has two, its centre and its size
    text: str  # of the points
    confidence: float | None


def _lines(path: Path, posed: bool) -> list[_Line]:
    """A prediction's line may end with its confidence, and then with the id of its track."""
    rows = [(number, line.split()) for number, line in enumerate(read_text(path).splitlines(), 1)]
    rows = [(number, words[:5] if posed else words) for number, words in rows if words and words[0][0] != "#"]
    ends = [words[-1] for _, words in rows]
    tracked = all(len(words) > 5 and words[-1].isdecimal() for _, words in rows) and bool(set(ends) - {"0", "1"})
    lines = []
    for number, words in rows:
        try:
            values = np.array(words[:-1] if tracked else words, float)
        except ValueError:
            values = np.array([])
        if not len(values) or not 0 <= values[0] < 2**31 or values[0] % 1:
            raise LikewiseError(f"{path}: line {number} is not a class id and x y pairs: {' '.join(words)[:40]!r}")
        end = 1 + (len(values) - 1) // 2 * 2
        if not (np.abs(values[1:] - 0.5) <= 1).all():
            raise LikewiseError(f"{path}: line {number} has points that are not shares of the width and height")
        confidence = float(values[end]) if end < len(values) else None
        lines.append(_Line(int(values[0]), values[1:end].reshape(-1, 2), " ".join(words[1:end]), confidence))
    return lines


def _read(places: Sequence[int], posed: bool, path: Path, shape: Shape) -> Instances:
    """Polygons are filled as ultralytics fills them. Its own name whole pixels, less what six digits round off."""
    check_drawable(path, shape)
    objects, size = [], np.array(shape[::-1])
    for id, (number, shares, text, confidence) in enumerate(_lines(path, posed), 1):
        if number >= len(places):
            raise LikewiseError(f"{path}: it holds the class id {number}, which is none of the {len(places)} classes")
        points, fields = shares * size, {"confidence": confidence, "geometry": {"yolo": text}}
        if len(points) == 2:
            (x, y), (width, height) = points.tolist()
            runs = box_runs(x - width / 2, y - height / 2, width, height, shape)
            objects.append(Instance(id, places[number], runs, box_only=True, **fields))
        elif len(points) > 2:
            runs = fill_touched((shares + _ROUNDING) * size, shape) or fill_touched(points.clip(0, size - 1), shape)
            objects.append(Instance(id, places[number], runs, polygons=[points.tolist()], **fields))
    return Instances(objects)
