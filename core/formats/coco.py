"""COCO's JSON: instances and stuff as polygons or run lengths, and panoptic PNGs."""

from __future__ import annotations

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..annotations import Instance, Runs, connected_regions, outline
from ..arrays import UNLABELLED
from ..classes import LabelClass, clean_name
from ..errors import BackboneUnavailable, LikewiseError
from ..images.header import reading
from .found import Dataset, ImageLabels, LabelSource, check_declared, check_drawable, check_shape, counted
from .mask_files import open_mask
from .names import SPLIT_FOLDER
from .plan import OutputFile, Plan, Unit, copy_suffix, whole_labels
from .snapping import packed
from .tables import background_of, category_ids, mark_background, numbered_classes, read_json, with_background

Json = dict[str, Any]


class _Layer(NamedTuple):
    """What one file says of one image."""

    path: Path
    image: Json
    objects: list[Json]
    ids: dict[Any, int | None]  # the class of each category
    fill: int  # the label of uncovered pixels


def plan_coco(plan: Plan) -> list[OutputFile]:
    units = plan.units(stacks=False)
    jobs = [plan.class_list(), *plan.copies(units, lambda unit: f"images/{unit.stem}")]
    for split in ("train", "val") if plan.options.validation else ("",):
        numbered = [(number, unit) for number, unit in enumerate(units, 1) if split in (unit.split, "")]
        name = f"annotations_{split}.json" if split else "annotations.json"
        jobs.append(OutputFile(name, partial(_write, plan, numbered)))
    return jobs


def _write(plan: Plan, units: list[tuple[int, Unit]], path: Path) -> None:
    """Annotations go to the file as they are made. What COCO has no place for is under keys that readers ignore."""
    classes, background, ids = plan.classes, background_of(plan.classes), category_ids(plan.classes)
    images, count = [], 0
    with path.open("w", encoding="ascii") as file:
        file.write('{"annotations": [')
        for done, (number, unit) in enumerate(units):
            plan.progress("Outlining objects", done, len(units))
            try:
                labels = whole_labels(unit.items[0], len(classes))
            except BackboneUnavailable:
                raise
            except LikewiseError as error:
                plan.failed.append(str(error))
                continue
            own_name = unit.whole_file and not plan.options.images
            name = unit.items[0].name if own_name else unit.stem + copy_suffix(unit)
            images.append({"id": number, "file_name": name, "height": labels.shape[0], "width": labels.shape[1]})
            if background is not None and labels.min() == UNLABELLED:
                gaps = Instance(1, UNLABELLED, Runs.from_mask(labels == UNLABELLED))
                images[-1]["unlabelled"] = _segmentation(gaps, labels.shape, "rle")
            for blob in connected_regions(labels):
                if blob.label != background:
                    count += 1
                    annotation = {"id": count, "image_id": number, "category_id": ids[blob.label]}
                    annotation |= _shape(blob, labels.shape, plan.options.coco)
                    file.write(("\n" if count == 1 else ",\n") + json.dumps(annotation))
        categories = [
            {"id": ids[k], "name": entry.name, "supercategory": "", "color": entry.colour}
            for k, entry in enumerate(classes)
            if k != background or entry.category is not None
        ]
        ours = {"classes": [entry.name for entry in classes], "background": background}
        rest = {"info": {"likewise": ours}, "licenses": [], "images": images, "categories": categories}
        file.write("\n], " + json.dumps(rest)[1:] + "\n")


def _shape(blob: Instance, shape: tuple[int, ...], style: str) -> Json:
    return {
        "iscrowd": 0,
        "area": int(blob.mask.sum()),
        "bbox": [blob.box.left, blob.box.top, *blob.box.shape[::-1]],
        "segmentation": _segmentation(blob, shape, style),
    }


def _segmentation(blob: Instance, shape: tuple[int, ...], style: str) -> Any:
    from pycocotools import mask as coco_mask

    if style == "polygons":
        return [outline(blob.runs).ravel().tolist()]
    height, width = shape
    columns, rows = np.nonzero(np.diff(blob.mask.T, axis=1, prepend=False, append=False))
    changes, repeats = np.unique((columns + blob.box.left) * height + rows + blob.box.top, return_counts=True)
    changes = changes[(repeats == 1) & (changes < height * width)]  # a run may go on at the top of the next column
    runs: Any = {"size": [height, width], "counts": np.diff(changes, prepend=0, append=height * width).tolist()}
    if style == "rle":
        encoded: Any = coco_mask.frPyObjects(runs, height, width)
        runs["counts"] = encoded["counts"].decode()
    return runs


def _documents(source: LabelSource) -> Iterator[tuple[Path, Json]]:
    """The COCO files. Those that only have captions or keypoints are left out when there are others."""
    files = source.files(".json")
    for name in [name for name in files if not any(kind in name for kind in ("captions", "keypoints"))] or files:
        document = read_json(source.folder / name)
        if isinstance(document, dict) and all(key in document for key in ("images", "annotations", "categories")):
            yield source.folder / name, document


def _covers_everything(path: Path, document: Json) -> bool:
    """Stuff and panoptic files label every pixel that they can, so what they leave is unlabelled, not background."""
    if ours := _ours(document):
        return ours["background"] is None
    named = any(kind in path.name.lower() for kind in ("stuff", "panoptic"))
    return named or any(category.get("isthing") == 0 for category in document["categories"])


def _ours(document: Json) -> Json | None:
    return document["info"].get("likewise") if isinstance(document.get("info"), dict) else None


def find_coco(source: LabelSource) -> Dataset:
    documents = list(_documents(source))
    with reading(source.path):
        classes, names = _classes(documents)
    if source.classes is not None:
        listed = {entry.name: entry for entry in classes}
        classes = [replace(entry, category=listed.get(entry.name, entry).category) for entry in source.classes]
    if not all(_covers_everything(*document) for document in documents):
        classes = with_background(classes)
    places = {entry.name: place for place, entry in enumerate(classes)}
    found = Dataset(classes, [], ["Instance identity and bounding boxes are not kept: only each pixel's class is."])
    layers: dict[str, list[_Layer]] = defaultdict(list)
    boxes = 0
    for (path, document), named in zip(documents, names, strict=True):
        with reading(path):
            ids = {number: places.get(name) for number, name in named.items()}
            background = None if _covers_everything(path, document) else background_of(classes)
            annotations = defaultdict(list)
            for annotation in document["annotations"]:
                annotations[annotation["image_id"]].append(annotation)
                boxes += not annotation.get("segmentation") and "segments_info" not in annotation
                if "segments_info" in annotation:
                    png = path.with_suffix("") / annotation["file_name"]
                    found.rasters.append(png.relative_to(source.folder).as_posix())
            for image, reference in zip(document["images"], _references(source, path, document), strict=True):
                fill = UNLABELLED if background is None else background
                layer = _Layer(path, image, annotations[image["id"]], ids, fill)
                layers[reference].append(layer)
    for reference, stack in layers.items():
        stack.sort(key=lambda layer: layer.fill != UNLABELLED)  # things lie over stuff
        found.labels.append(ImageLabels(reference, stack[0].path, [partial(_read, stack)]))
    if boxes:
        found.notes.append(
            f"{counted(boxes, 'box', 'boxes')} with no outline can't be kept; those pixels stay unlabelled."
        )
    return found


def _references(source: LabelSource, path: Path, document: Json) -> list[str]:
    """Each image's name: that of one beside the file, or else in the split that the file is named after."""
    names, folder = [image["file_name"] for image in document["images"]], path.parent.relative_to(source.folder)
    places = [posixpath.normpath(f"{folder.as_posix()}/{inner}") for inner in (".", "images", "../images")]
    options = [[posixpath.normpath(f"{place}/{name}") for place in places] for name in names]
    beside = source.image_names(option for each in options for option in each)
    words = (path.stem.rpartition("_")[2], path.parent.name)
    split = next((f"{word}/" for word in words if SPLIT_FOLDER.fullmatch(word)), "")
    return [
        next((beside[option] for option in each if beside.get(option) in source.images), split + name)
        for name, each in zip(names, options, strict=True)
    ]


def _classes(documents: Sequence[tuple[Path, Json]]) -> tuple[list[LabelClass], list[dict[Any, str]]]:
    """The classes of all the files, and each file's names by category id."""
    categories: dict[str, Json] = {}
    names = []
    for _, document in documents:
        listed = sorted(document["categories"], key=lambda category: int(category["id"]))
        uses = Counter(clean_name(str(category["name"])) for category in listed)
        named = {}
        for category in listed:
            name = clean_name(str(category["name"]))
            named[category["id"]] = name if uses[name] == 1 else f"{name} ({category['id']})"
            categories.setdefault(named[category["id"]], category)
        names.append(named)
    classes = numbered_classes(list(categories), [int(category["id"]) for category in categories.values()])
    for place, category in enumerate(categories.values()):
        colour = category.get("color")
        if isinstance(colour, list) and len(colour) == 3 and all(value in range(256) for value in colour):
            classes[place] = replace(classes[place], colour=(int(colour[0]), int(colour[1]), int(colour[2])))
    ours = _ours(documents[0][1]) if documents else None
    if ours and ours["background"] is not None:
        name = clean_name(ours["classes"][ours["background"]])
        if name not in categories:
            classes.insert(ours["background"], replace(with_background(classes)[-1], name=name, category=None))
        classes = [replace(entry, background=entry.name == name) for entry in classes]
    return mark_background(classes), names


def _read(layers: Sequence[_Layer], shape: tuple[int, int]) -> np.ndarray:
    """Where annotations overlap the smaller lies on top, since it would otherwise be lost."""
    check_drawable(layers[0].path, shape)
    columns = np.full(shape[::-1], layers[0].fill, np.int16)  # transposed, as run lengths go down the columns
    for path, image, objects, ids, _ in layers:
        with reading(path):
            check_declared(path, image.get("height"), image.get("width"), shape)
            painted = []
            for annotation in objects:
                if "segments_info" in annotation:
                    _paint_panoptic(columns.T, path, annotation, ids)
                elif annotation.get("segmentation"):
                    label = _label(annotation, ids)
                    parts = _runs(annotation["segmentation"], shape)
                    painted.append((sum(int(runs[1::2].sum()) for runs in parts), label, parts))
                elif annotation.get("bbox") and len(layers) == 1:
                    x, y, width, height = annotation["bbox"]
                    columns[max(round(x), 0) : round(x + width), max(round(y), 0) : round(y + height)] = UNLABELLED
            if "unlabelled" in image:
                painted.append((0, UNLABELLED, _runs(image["unlabelled"], shape)))
            for _, label, parts in sorted(painted, key=lambda entry: -entry[0]):
                for runs in parts:
                    if len(runs) > 1:
                        ends = runs.cumsum()
                        inside = np.repeat(np.arange(1, len(runs) // 2 * 2) % 2 == 1, runs[1 : len(runs) // 2 * 2])
                        columns.reshape(-1)[ends[0] : ends[0] + len(inside)][inside] = label
    return np.ascontiguousarray(columns.T)


def _label(annotation: Json, ids: dict[Any, int | None]) -> int:
    label = ids.get(annotation["category_id"])
    if label is None:
        raise ValueError(f"category {annotation['category_id']} is none of the classes")
    return label


def _runs(segmentation: Any, shape: tuple[int, int]) -> list[np.ndarray]:
    """Run lengths for each part of an annotation. They are checked here, since pycocotools trusts what it is given."""
    from pycocotools import mask as coco_mask

    if isinstance(segmentation, dict):
        if list(segmentation["size"]) != list(shape):
            raise ValueError(f"a mask is {segmentation['size'][1]}×{segmentation['size'][0]}, not the image's size")
        parts = [segmentation["counts"]]
    else:
        polygons = [np.array(points, float).ravel() for points in segmentation if np.size(points) >= 6]
        if not all((np.abs(points) <= 4 * max(shape) + 100).all() for points in polygons):
            raise ValueError("a polygon's points are far outside the image")
        encoded: Any = coco_mask.frPyObjects([points.tolist() for points in polygons], *shape) if polygons else []
        parts = [part["counts"].decode() for part in encoded]
    all_runs = [np.array(_decompressed(part) if isinstance(part, str) else part, np.int64) for part in parts]
    if any(runs.sum() != shape[0] * shape[1] or runs.min() < 0 for runs in all_runs):
        raise ValueError("a mask's run lengths don't add up to the image's size")
    return all_runs


def _decompressed(text: str) -> list[int]:
    """COCO's string: signed numbers in groups of five bits, each from the fourth on relative to the one two before."""
    runs: list[int] = []
    value = shift = 0
    for letter in text.encode():
        group = letter - 48
        value |= (group & 31) << shift
        shift += 5
        if not group & 32:
            value -= (1 << shift) if group & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _paint_panoptic(labels: np.ndarray, path: Path, annotation: Json, ids: dict[Any, int | None]) -> None:
    png = path.with_suffix("") / annotation["file_name"]
    colours = open_mask(png, 0, partial(check_shape, image_shape=labels.shape)).values
    segments = packed(np.asarray(colours[:, :])[..., 2::-1])
    for segment in annotation["segments_info"]:
        labels[segments == segment["id"]] = _label(segment, ids)
