"""Takes labels from elsewhere into a draft, without losing a person's own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..annotations import Instance, Instances, shared_pixels
from ..arrays import UNLABELLED, Sliceable
from .annotation import Annotation
from .draft import Draft, TilePatch
from .layers import BLANK, Layer, place_name
from .object_cache import ShownObjects
from .object_sync import number_regions
from .records import State
from .tiles import TileRuns


class ImportedLabels(NamedTuple):
    """One image's. Class ids are those of the import's own list of classes."""

    image: int
    labels: Sliceable  # H×W, with the pixels of the objects
    objects: Instances | None = None
    attributes: Mapping[str, Any] | None = None  # the image's own fields in the data set, by format


def take_in(draft: Draft, image: int, imported: Annotation, objects: Instances, *, keep: bool, gap: int) -> None:
    """Give an image the labels of `imported`, and `objects`. With `keep`, only where no person has labelled.

    An object that lies half on a person's objects or other classes is left out, and its other pixels become `gap`.
    """
    if objects:
        draft.new_ids(image, 0, objects.next_id - 1)
    if keep and draft[image].tiles:
        _fill(draft, image, imported, objects, gap)
    else:
        draft.replace_labels(image, replace(imported, code_limit=imported.code_limit or draft.table.code_limit))
        draft.put_objects(image, objects)
    if draft.is_covered(image):
        number_regions(draft, image)


def differing(objects: Instances, own: Instances) -> bool:
    """Whether any of `objects` overlaps one of `own`, but is not one of them."""
    shapes = {each.runs for each in own}
    return any(objects[id].runs not in shapes for id in objects.ids[shared_pixels(objects, own)[0]].tolist())


def _fill(draft: Draft, image: int, imported: Annotation, objects: Instances, gap: int) -> None:
    draft.put_objects(image, remove=[each.id for each in draft.objects(image) if each.state == State.UNREVIEWED])
    own, said = draft.objects(image), draft.held(image)
    said = replace(said, layers=[Layer.PAINTED, Layer.ACCEPTED], lookup=np.where(said.lookup == BLANK, -1, said.lookup))
    known = {_identity(each) for each in own}
    new = [each for each in objects if _identity(each) not in known]
    ids = iter(draft.new_ids(image, sum(own.get(each.id) is not None for each in new)))
    shown = ShownObjects(Instances(replace(each, id=next(ids)) if own.get(each.id) else each for each in new))
    kept = shown.at(own, said)

    def change(patch: TilePatch) -> None:
        free = np.isin(patch.ids(Layer.PAINTED, Layer.ACCEPTED), (UNLABELLED, BLANK))
        left_out = (objects.numbers(patch.box) > 0) & (kept.numbers(patch.box) == 0) if len(objects) else False
        for layer in (Layer.PAINTED, Layer.ACCEPTED, Layer.DROPPED):
            if key := imported.tiles.get(place_name(layer, patch.box)):
                codes = TileRuns.decode(draft.read(key)).pixels(patch.box.shape)
                patch.write(
                    layer, np.where(left_out, np.int16(gap if layer == Layer.PAINTED else UNLABELLED), codes), free
                )
            else:
                patch.clear(layer, where=free)
        patch.clear(Layer.UNREVIEWED)

    draft.edit(image, draft.row(image).box, None, change)
    draft.put_objects(image, kept.where(~np.isin(kept.ids, own.ids)))
    if draft.changes(image):
        draft.update(image, verdict="")
    draft.update(image, attributes={**imported.attributes, **draft[image].attributes})


def _identity(each: Instance) -> tuple[object, ...]:
    return each.label, each.runs, each.box_only
