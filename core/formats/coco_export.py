"""Writes COCO's JSON. What the format has no place for is under keys that its readers ignore."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..annotations import Instance, Runs
from ..annotations.simplify import polygons_of
from ..arrays import UNLABELLED
from ..errors import BackboneUnavailable, LikewiseError
from .coco_masks import decode, encode
from .plan import OutputFile, Plan, Unit, copy_suffix, objects_of, whole_labels
from .tables import background_of, category_ids
from .vector import Json, Shape, came_as, own_ids


def plan_coco(plan: Plan) -> list[OutputFile]:
    units = plan.units(stacks=False)
    files = [plan.class_list(), *plan.copies(units, lambda unit: f"images/{unit.stem}")]
    for split in plan.splits or ("",):
        chosen = [unit for unit in units if split in (unit.split, "")]
        name = f"annotations_{split}.json" if split else "annotations.json"
        files.append(OutputFile(name, partial(_write, plan, chosen, _images(plan, units))))
    return files


def _images(plan: Plan, units: list[Unit]) -> dict[str, Json]:
    """Each unit's record, by its stem. File names are those that came in, unless copies or other images need ours."""
    given: list[Json] = [came_as(unit.items[0].attributes, "coco") or {} for unit in units]
    ids = own_ids([image.get("id") for image in given])
    names = [u.items[0].name if u.whole_file and not plan.options.images else u.stem + copy_suffix(u) for u in units]
    pairs = [(name, str(image.get("file_name"))) for name, image in zip(names, given, strict=True)]
    fit = all(f"/{ours}".endswith(f"/{theirs}") or f"/{theirs}".endswith(f"/{ours}") for ours, theirs in pairs)
    if fit and not plan.options.images and len({theirs for _, theirs in pairs}) == len(pairs):
        names = [theirs for _, theirs in pairs]
    records = zip(units, given, ids, names, strict=True)
    return {unit.stem: image | {"id": id, "file_name": name} for unit, image, id, name in records}


def _write(plan: Plan, units: list[Unit], records: dict[str, Json], path: Path) -> None:
    """Annotations wait in a temporary file, since new ids must be past all those that came with the objects."""
    rest, images, wanted = _description(plan), [], []
    with tempfile.TemporaryFile("w+", encoding="ascii", dir=path.parent) as waiting:
        for done, unit in enumerate(units):
            plan.progress("Outlining objects", done, len(units))
            image = dict(records[unit.stem])
            try:
                annotations = list(_annotations(plan, unit, image))
            except BackboneUnavailable:
                raise
            except LikewiseError as error:
                plan.failed.append(str(error))
                continue
            images.append(image)
            wanted += [annotation.pop("id", None) for annotation in annotations]
            waiting.writelines(json.dumps(annotation)[1:] + "\n" for annotation in annotations)
        waiting.seek(0)
        with path.open("w", encoding="ascii") as file:
            file.write('{"annotations": [')
            for number, (id, line) in enumerate(zip(own_ids(wanted), waiting, strict=True)):
                file.write(f'{"," if number else ""}\n{{"id": {json.dumps(id)}, {line.rstrip()}')
            file.write("\n], " + json.dumps(rest | {"images": images})[1:] + "\n")


def _category_ids(plan: Plan) -> list[int]:
    """CVAT and ultralytics take 0 for no class, so ids from another format, such as YOLO, are moved to start at 1."""
    ids, background = category_ids(plan.classes), background_of(plan.classes)
    theirs = (came_as(plan.attributes, "coco") or {}).get("categories", {})
    lowest = min((id for k, id in enumerate(ids) if k != background and str(id) not in theirs), default=1)
    return [id + max(1 - lowest, 0) for id in ids]


def _description(plan: Plan) -> Json:
    """All of the file but its images and annotations."""
    classes, background, ids = plan.classes, background_of(plan.classes), _category_ids(plan)
    theirs = came_as(plan.attributes, "coco") or {}
    categories = [
        theirs.get("categories", {}).get(str(ids[k]), {"supercategory": "", "color": entry.colour})
        | {"id": ids[k], "name": entry.name}
        for k, entry in enumerate(classes)
        if k != background or entry.category is not None
    ]
    ours = {"classes": [entry.name for entry in classes], "background": background}
    ours["counted"] = [entry.name for entry in classes if entry.counted]
    rest = {"info": {}, "licenses": []} | theirs.get("file", {})
    info = rest["info"] if isinstance(rest["info"], dict) else {}
    return rest | {"info": info | {"likewise": ours}, "categories": categories}


def _annotations(plan: Plan, unit: Unit, image: Json) -> Iterator[Json]:
    """The unit's annotations. Its size and its unlabelled pixels are added to `image`."""
    labels, background = whole_labels(unit.items[0], len(plan.classes)), background_of(plan.classes)
    image["height"], image["width"] = shape = labels.shape[0], labels.shape[1]
    ids, rest = _category_ids(plan), labels.copy()
    for annotation, runs in _unchanged_stuff(plan, unit, labels):
        rest[runs.box.slices][runs.to_mask()] = UNLABELLED
        yield annotation | {"image_id": image["id"]}
    objects = objects_of(unit.items[0], rest, background)
    if background is not None and labels.min() == UNLABELLED:
        boxes = Runs.union(each.runs for each in objects.where(objects.box_only))
        if gaps := Runs.from_mask(labels == UNLABELLED) - boxes:
            image["unlabelled"] = encode(gaps, shape)
    for each in objects:
        fields = came_as(each.attributes, "coco") or {}
        if each.confidence is not None and "score" not in fields:
            fields = fields | {"score": round(each.confidence, 4)}
        if unit.image.planes > 1 and plan.classes[each.label].counted:
            fields = {"track_id": each.id} | fields
        yield {"image_id": image["id"], "category_id": ids[each.label]} | _geometry(plan, each, shape) | fields


def _unchanged_stuff(plan: Plan, unit: Unit, labels: np.ndarray) -> Iterator[tuple[Json, Runs]]:
    """Imported annotations of classes that are not counted, if all their pixels have that class or a counted one."""
    theirs, shape = came_as(unit.items[0].attributes, "coco stuff") or {}, (labels.shape[0], labels.shape[1])
    places = {id: k for k, id in enumerate(_category_ids(plan)) if plan.classes[k].category == id}
    things = np.array([*(entry.counted for entry in plan.classes), False])
    for annotation in theirs.get("annotations", ()) if plan.options.coco is None and not plan.options.boxes else ():
        runs, label = decode(annotation["segmentation"], shape), places.get(annotation["category_id"])
        under = labels[runs.box.slices][runs.to_mask()]
        if (
            label is not None
            and not things[label]
            and (under == label).any()
            and (things[under] | (under == label)).all()
        ):
            yield annotation, runs


def _geometry(plan: Plan, instance: Instance, shape: Shape) -> Json:
    """As it came, unless another style of mask was asked for."""
    box, style, theirs = instance.box, plan.options.coco, came_as(instance.geometry, "coco")
    ours = {"iscrowd": 0, "area": instance.area, "bbox": [box.left, box.top, *box.shape[::-1]]}
    if instance.box_only or plan.options.boxes:
        given = theirs if theirs and instance.box_only else ours | (theirs or {}) | {"segmentation": []}
        return dict(given)
    if theirs and style in (None, _style(theirs.get("segmentation"))):
        return theirs
    if (came_as(instance.attributes, "coco") or {}).get("iscrowd"):
        style = style if style == "rle" else "counts"  # as the specification has them
    elif style is None:
        style = (came_as(plan.attributes, "coco") or {}).get("style", "rle")
    if style != "polygons":
        return ours | {"segmentation": encode(instance.runs, shape, compressed=style == "rle")}
    found = polygons_of(instance, lambda points: decode([points.ravel().tolist()], shape), exact=plan.options.exact)
    return ours | {"segmentation": [polygon.round(3).ravel().tolist() for polygon in found]}


def _style(segmentation: Json | list[list[float]] | None) -> str:
    if isinstance(segmentation, dict):
        return "rle" if isinstance(segmentation["counts"], str) else "counts"
    return "polygons"
