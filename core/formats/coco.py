"""Reads COCO's JSON: instances and stuff as polygons, run lengths or boxes, and panoptic PNGs."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..annotations import Instance, Instances, from_numbers
from ..arrays import UNLABELLED
from ..classes import LabelClass, clean_name, make_classes
from ..errors import LikewiseError, plural
from ..images.header import reading
from .coco_masks import decode, standard
from .dataset import Dataset, LabelSource, check_declared, check_drawable, check_shape
from .mask_files import open_mask
from .names import SPLIT_FOLDER
from .snapping import packed
from .tables import background_of, mark_background, read_json, with_background
from .vector import Json, Shape, as_counted, box_runs, boxes_note, image_labels

_LISTS = ("images", "annotations", "categories")
_GEOMETRY = ("segmentation", "area", "bbox")


class _Layer(NamedTuple):
    """What one file says of one image."""

    path: Path
    image: Json
    annotations: list[Json]
    classes: dict[str, int | None]  # by category id
    covers_everything: bool


def _key(id: Any) -> str:
    """The same for 1, 1.0 and "1", which files mix."""
    text = str(id).strip().removesuffix(".0")
    return str(int(text)) if text.isdecimal() else text


def _documents(source: LabelSource, notes: list[str]) -> Iterator[tuple[Path, Json]]:
    """The COCO files. Those of captions or keypoints are left out when there are others."""
    files, left_out = source.files(".json"), []
    wanted = {name for name in files if not any(kind in name.rpartition("/")[2] for kind in ("captions", "keypoints"))}
    for name in files:
        path = source.folder / name
        document = read_json(path) if name in wanted or not wanted else None
        if isinstance(document, dict) and all(isinstance(document.get(key), list) for key in _LISTS):
            yield path, document
        elif len(files) > 1:
            left_out.append(name)
        elif isinstance(document, dict):
            missing = next(key for key in _LISTS if not isinstance(document.get(key), list))
            raise LikewiseError(f"{path}: it is not a COCO data set, as it has no list of {missing}")
        else:
            raise LikewiseError(f"{path}: it is not a COCO data set, with lists of images, annotations and categories")
    if left_out:
        names = ", ".join(left_out[:3]) + (", …" if len(left_out) > 3 else "")
        notes.append(f"{plural(len(left_out), 'JSON file')} left out, as not COCO objects or stuff: {names}")


def _covers_everything(path: Path, document: Json) -> bool:
    """Stuff and panoptic files label every pixel that they can, so what they leave is unlabelled, not background."""
    if ours := _ours(document):
        return ours["background"] is None
    named = any(kind in path.name.lower() for kind in ("stuff", "panoptic"))
    return named or any(category.get("isthing") == 0 for category in document["categories"])


def _ours(document: Json) -> Json | None:
    return document["info"].get("likewise") if isinstance(document.get("info"), dict) else None


def _things(path: Path, document: Json, names: dict[str, str]) -> list[str]:
    """The names of the categories that are objects, and not stuff."""
    if ours := _ours(document):
        return ours.get("counted", [])
    usual = "stuff" not in path.name.lower()
    return [names[_key(category["id"])] for category in document["categories"] if category.get("isthing", usual)]


def find_coco(source: LabelSource) -> Dataset:
    notes: list[str] = []
    documents = list(_documents(source, notes))
    with reading(source.path):
        classes, names = _classes(documents)
    if source.classes is not None:
        listed = {entry.name: entry for entry in classes}
        classes = [replace(entry, category=listed.get(entry.name, entry).category) for entry in source.classes]
    if not all(_covers_everything(*document) for document in documents):
        classes = with_background(classes)
    files = list(zip(documents, names, strict=True))
    classes = as_counted(classes, {name for document, named in files for name in _things(*document, named)})
    places = {entry.name: place for place, entry in enumerate(classes)}
    found, kinds = Dataset(classes, [], notes), Counter[str]()
    layers: dict[str, list[_Layer]] = defaultdict(list)
    for (path, document), named in files:
        with reading(path):
            ids = {id: places.get(name) for id, name in named.items()}
            everything, annotations = _covers_everything(path, document), _by_image(path, document, kinds)
            for image, reference in zip(document["images"], _references(source, path, document), strict=True):
                layers[reference].append(_Layer(path, image, annotations[_key(image["id"])], ids, everything))
            pngs = (_png(path, each) for each in document["annotations"] if "segments_info" in each)
            found.rasters += [png.relative_to(source.folder).as_posix() for png in pngs]
    background = background_of(classes)
    for reference, stack in layers.items():
        stack.sort(key=lambda layer: not layer.covers_everything)
        fill = UNLABELLED if stack[0].covers_everything or background is None else background
        image = {"coco": {key: value for key, value in stack[-1].image.items() if key != "unlabelled"}}
        image["coco stuff"] = {"annotations": [each for layer in stack for each in _stuff(layer, classes)]}
        found.labels.append(image_labels(reference, stack[0].path, [partial(_read, stack)], classes, fill, image))
    if kinds["box"]:
        notes.append(boxes_note(kinds["box"]))
    for kind, why in (("orphan", "with an image_id of no image"), ("empty", "with neither an outline nor a box")):
        if kinds[kind]:
            notes.append(f"{plural(kinds[kind], 'annotation')} {why} can't be kept.")
    rest = {key: value for _, document in documents for key, value in document.items() if key not in _LISTS}
    categories = {_key(each["id"]): each for _, document in documents[::-1] for each in document["categories"]}
    style = "polygons" if kinds["polygons"] > kinds["rle"] else "rle"
    found.attributes["coco"] = {"file": rest, "categories": categories, "style": style}
    return found


def _stuff(layer: _Layer, classes: Sequence[LabelClass]) -> Iterator[Json]:
    """The outlines of classes that are not counted. They are no objects, so they are kept with their image."""
    for each in layer.annotations:
        label = layer.classes.get(_key(each.get("category_id")))
        if label is not None and not classes[label].counted and _kind(each) in ("rle", "polygons"):
            yield each | {"segmentation": standard(each["segmentation"]), "category_id": classes[label].category}


def _by_image(path: Path, document: Json, kinds: Counter[str]) -> dict[str, list[Json]]:
    """The annotations by image id. Each is counted in `kinds`."""
    files: dict[str, str] = {}
    for image in document["images"]:
        if (first := files.setdefault(_key(image["id"]), _file_name(image))) != _file_name(image):
            raise LikewiseError(f"{path}: {first} and {_file_name(image)} both have the image id {image['id']}")
    annotations: dict[str, list[Json]] = {id: [] for id in files}
    for annotation in document["annotations"]:
        id = _key(annotation.get("image_id"))
        kinds[_kind(annotation) if id in files else "orphan"] += 1
        annotations.get(id, []).append(annotation)
    return annotations


def _kind(annotation: Json) -> str:
    with suppress(ValueError, TypeError):  # reading its image will say why
        if segmentation := standard(annotation.get("segmentation")):
            return "rle" if isinstance(segmentation, dict) else "polygons"
        if "segments_info" not in annotation:
            return "box" if _box(annotation) else "empty"
    return "other"


def _box(annotation: Json) -> list[float] | None:
    box = [float(value) for value in annotation.get("bbox") or ()]
    return box if len(box) == 4 and min(box[2:]) > 0 else None


def _png(path: Path, annotation: Json) -> Path:
    return path.with_suffix("") / annotation["file_name"]


def _file_name(image: Json) -> str:
    """LVIS gives only the image's address."""
    name = image["file_name"] if "file_name" in image or "coco_url" not in image else image["coco_url"].split("/")[-1]
    return name.replace("\\", "/")


def _references(source: LabelSource, path: Path, document: Json) -> list[str]:
    """Each image's name: that of one beside the file, or else in the split that the file is named after."""
    names, folder = [_file_name(image) for image in document["images"]], path.parent.relative_to(source.folder)
    places = [posixpath.normpath(f"{folder.as_posix()}/{inner}") for inner in (".", "images", "../images")]
    options = [[posixpath.normpath(f"{place}/{name}") for place in places] for name in names]
    beside = source.image_names(option for each in options for option in each)
    words = (path.stem.rpartition("_")[2], path.parent.name)
    split = next((f"{word}/" for word in words if SPLIT_FOLDER.fullmatch(word)), "")
    return [
        next((beside[option] for option in each if beside.get(option) in source.images), split + name)
        for name, each in zip(names, options, strict=True)
    ]


def _classes(documents: Sequence[tuple[Path, Json]]) -> tuple[list[LabelClass], list[dict[str, str]]]:
    """The classes of all the files, and each file's names by category id."""
    categories: dict[str, Json] = {}
    names = []
    for path, document in documents:
        listed: dict[str, Json] = {}
        for category in sorted(document["categories"], key=lambda category: _number(category) or 0):
            if (first := listed.setdefault(_key(category["id"]), category))["name"] != category["name"]:
                both = f"{first['name']!r} and {category['name']!r}"
                raise LikewiseError(f"{path}: {both} both have the category id {category['id']}")
        named = {id: clean_name(str(category["name"])) for id, category in listed.items()}
        uses = Counter(named.values())
        names.append({id: name if uses[name] == 1 else f"{name} ({id})" for id, name in named.items()})
        for id, name in names[-1].items():
            categories.setdefault(name, listed[id])
    classes = make_classes(categories)
    for place, category in enumerate(categories.values()):
        classes[place], colour = replace(classes[place], category=_number(category)), category.get("color")
        if isinstance(colour, list) and len(colour) == 3 and all(value in range(256) for value in colour):
            classes[place] = replace(classes[place], colour=(int(colour[0]), int(colour[1]), int(colour[2])))
    ours = _ours(documents[0][1]) if documents else None
    if ours and ours["background"] is not None:
        name = clean_name(ours["classes"][ours["background"]])
        if name not in categories:
            classes.insert(ours["background"], replace(with_background(classes)[-1], name=name, category=None))
        classes = [replace(entry, background=entry.name == name) for entry in classes]
    return mark_background(classes), names


def _number(category: Json) -> int | None:
    id = _key(category["id"])
    return int(id) if id.removeprefix("-").isdecimal() else None


def _read(layers: Sequence[_Layer], shape: Shape) -> Instances:
    """Every shape of the image. One that an earlier file has too, as in a panoptic and an instance file, comes once."""
    check_drawable(layers[0].path, shape)
    shapes: list[Instance] = []
    for layer in layers:
        with reading(layer.path):
            check_declared(layer.path, layer.image.get("height"), layer.image.get("width"), shape)
            earlier = {(each.label, each.runs) for each in shapes}
            found = [each for annotation in layer.annotations for each in _instances(layer, annotation, shape)]
            if "unlabelled" in layer.image:
                found.append(Instance(0, UNLABELLED, decode(layer.image["unlabelled"], shape)))
            shapes += [each for each in found if not earlier or (each.label, each.runs) not in earlier]
    return Instances(replace(each, id=id) for id, each in enumerate(shapes, 1))


def _instances(layer: _Layer, annotation: Json, shape: Shape) -> Iterator[Instance]:
    if "segments_info" in annotation:
        colours = open_mask(_png(layer.path, annotation), 0, partial(check_shape, image_shape=shape)).values
        segments = {int(segment["id"]): segment for segment in annotation["segments_info"]}
        labels = {id: _label(layer, segment) for id, segment in segments.items()}
        for each in from_numbers(packed(np.asarray(colours[:, :])[..., 2::-1]), labels):
            yield replace(each, attributes=_attributes(segments[each.id]))
        return
    segmentation, box = standard(annotation.get("segmentation")), _box(annotation)
    if not segmentation and not box:
        return
    geometry = {key: annotation[key] for key in _GEOMETRY if key in annotation}
    if segmentation:
        geometry["segmentation"] = segmentation
    polygons = [np.reshape(part, (-1, 2)) for part in segmentation] if isinstance(segmentation, list) else []
    runs, label = decode(segmentation, shape), _label(layer, annotation)
    fields: Json = {"geometry": {"coco": geometry}, "attributes": _attributes(annotation)}
    if runs:
        yield Instance(0, label, runs, polygons=[polygon.tolist() for polygon in polygons], **fields)
    elif box or polygons:  # an outline may be too thin to hold a pixel
        left, top, width, height = box or (*polygons[0].min(0), *np.ptp(polygons[0], axis=0))
        if not (runs := box_runs(left, top, width, height, shape)):
            raise ValueError(f"annotation {annotation.get('id', '')} lies outside the image")
        yield Instance(0, label, runs, box_only=True, **fields)


def _attributes(annotation: Json) -> Json:
    ours = (*_GEOMETRY, "image_id", "category_id")
    return {"coco": {key: value for key, value in annotation.items() if key not in ours}}


def _label(layer: _Layer, annotation: Json) -> int:
    label = layer.classes.get(_key(annotation["category_id"]))
    if label is None:
        raise ValueError(f"category {annotation['category_id']} is none of the classes")
    return label
