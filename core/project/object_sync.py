"""Keeps a draft's objects and its class layers in agreement, whichever of the two a gesture changes.

Each held object is drawn in a held layer. Pixels of a counted class that are in no object are strokes, from which the
engine finds objects. An image with no room left for a prediction has none: there each connected region is an object.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from ..annotations import Instance, Instances, Runs
from ..annotations.cutting import dilated
from ..annotations.runs import components, encode, grouped
from ..arrays import UNLABELLED, Box, Sliceable
from .classtable import ClassTable
from .draft import Draft, TilePatch
from .layers import HELD, Layer, LayerView, over
from .object_cache import changed_tiles, tiles_under
from .object_pages import LAYERS
from .records import State

_AROUND = 16  # pixels around a removed object in which the area that takes its place is looked for


def draw(draft: Draft, image: int, put: Iterable[Instance], gone: Iterable[Instance], shown: LayerView) -> Box:
    """Store the objects `put` in place of those that are `gone`, and draw that. Returns the box that it covers.

    What they leave behind becomes the nearest area class in `shown`, so that it teaches and is not predicted again.
    """
    new, old = Instances(put), Instances(gone)
    draft.put_objects(image, new, old.ids.tolist())
    held, whole = draft.objects(image), draft.row(image).box
    if not draft.table.counted[held.classes].all():
        held = held.where(draft.table.counted[held.classes])
    layers = np.array([LAYERS[State(each.state)] for each in new] or [0])

    def change(patch: TilePatch) -> None:
        numbers, labels, said = new.numbers(patch.box), held.labels(patch.box), patch.ids(*HELD)
        own, left = numbers > 0, (old.numbers(patch.box) > 0) & (numbers == 0)
        if (left & (labels < 0)).any():
            labels = over(labels, nearest_areas(shown[patch.box.slices], draft.table))
        accepted = own & (layers[np.searchsorted(new.ids, numbers)] == Layer.ACCEPTED)
        painted = (own & ~accepted) | ((left | accepted & (patch.ids(Layer.PAINTED) != UNLABELLED)) & (labels != said))
        patch.write(Layer.PAINTED, patch.codes(labels), painted)
        patch.write(Layer.ACCEPTED, patch.codes(labels), accepted)
        patch.clear(Layer.UNREVIEWED, where=accepted)
        patch.clear(Layer.DROPPED, where=painted)

    boxes = np.concatenate([new.boxes, old.boxes])
    box = Box(*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist())
    for tile in tiles_under([*new, *old], whole.shape):
        draft.edit(image, tile.clipped(box.grown(_AROUND)), None, change)
    return box


def follow_pixels(draft: Draft, image: int) -> None:
    """Take from each object the pixels that the draft has given another class.

    New pixels of a counted class go to the object of that class that they touch most.
    """
    held, after = draft.objects(image), draft.held(image)
    if not len(held) and not draft.table.counted.any():
        return
    before = replace(after, keys=draft.before[image].tiles)
    tiles = changed_tiles(before.keys, after.keys, after.shape)
    edited: dict[int, Instance] = {}
    gained: dict[int, list[Runs]] = defaultdict(list)
    for tile in tiles if len(held) else ():
        now = after[tile.slices]
        changed = now != before[tile.slices]
        for each in held.in_box(Runs.from_mask(changed, tile.top, tile.left).box):
            part = each.box.clipped(tile)
            lost = changed[part.within(tile).slices] & (now[part.within(tile).slices] != each.label)
            if lost.any() and not each.box_only:
                each = edited.get(each.id, each)
                edited[each.id] = each.reshaped(each.runs - Runs.from_mask(lost, part.top, part.left))
        loose = changed & draft.table.counted[now] & (held.labels(tile) != now)
        for label in np.unique(now[loose]).tolist():
            gained[label].append(Runs.from_mask(loose & (now == label), tile.top, tile.left))
    for label, pieces in gained.items():
        for part in Runs.union(pieces).parts():
            rim = dilated(part)
            near = [
                edited.get(each.id, each) for each in held.in_box(rim.box) if each.label == label and not each.box_only
            ]
            if contacts := [((each.runs & rim).area, each.id, each) for each in near if each.runs & rim]:
                *_, each = max(contacts, key=lambda contact: contact[:2])
                edited[each.id] = each.reshaped(each.runs | part)
    draft.put_objects(image, [each for each in edited.values() if not _same_pixels(each, held)])
    if draft.is_covered(image):
        number_regions(draft, image, tiles if draft.is_covered(image, before=True) else None)


def whole_objects(
    objects: Instances, box: Box, mask: Sliceable | None
) -> tuple[Instances, Box, Callable[[Box], np.ndarray]]:
    """Makes a gesture take each of `objects` whole or not at all.

    Returns those that lie mostly under `mask`, which has the shape of `box`; a box that holds them too; and what gives
    the gesture's mask for any part of that.
    """

    def given(part: Box) -> np.ndarray:
        inside, shared = np.zeros(part.shape, bool), part.clipped(box)
        if not shared.empty:
            inside[shared.within(part).slices] = True if mask is None else mask[shared.within(box).slices]
        return inside

    def mostly_under(each: Instance) -> bool:
        if mask is None:
            return each.id in inside or 2 * each.runs.clipped(box).area > each.area
        return 2 * int(np.count_nonzero(given(each.box) & each.mask)) > each.area

    met, inside = Instances(objects.in_box(box)), {each.id for each in objects.in_box(box, wholly=True)}
    under = np.array(list(map(mostly_under, met)), bool)
    chosen, others = met.where(under), met.where(~under)
    boxes = np.concatenate([chosen.boxes, [box]])
    grown = Box(*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist())
    if not len(met):
        return met, box, given
    return chosen, grown, lambda part: given(part) & (others.numbers(part) == 0) | (chosen.numbers(part) > 0)


def count_new_classes(draft: Draft, old: ClassTable) -> None:
    """Give objects to the pixels that the draft's classes count and `old` did not."""
    new = draft.table.counted[draft.table.lookup] & ~old.counted[old.lookup] & (old.lookup >= 0)
    for image in draft.labelled_images() if new.any() else ():
        if any(new[list(values)].any() for values in draft[image].counts) and draft.is_covered(image):
            number_regions(draft, image)


def number_regions(draft: Draft, image: int, tiles: Collection[Box] | None = None) -> None:
    """Make an object of each connected region of a counted class that is in none, in these tiles or in all."""
    if not draft.table.counted.any():
        return
    held, labels, arrays, classes = draft.objects(image), draft.held(image), [], []
    for tile in labels.boxes() if tiles is None else tiles:
        said = labels[tile.slices]
        loose = draft.table.counted[said] & (held.numbers(tile) == 0)
        if loose.any():
            array, values = encode(np.where(loose, said, UNLABELLED), tile.top)
            arrays.append(array[values >= 0] + np.array([0, tile.left, tile.left], np.int32))
            classes.append(values[values >= 0])
    if not arrays:
        return
    array, values, found = np.concatenate(arrays), np.concatenate(classes), []
    for label in np.unique(values).tolist():
        runs = (Runs(array[values == label]) | Runs()).array  # joined across the seams of tiles
        found += [(label, region) for region in grouped(runs, components(runs))[1]]
    regions = Instances(Instance(id, label, runs, draft.row(image).plane) for id, (label, runs) in enumerate(found, 1))
    states: dict[int, State] = {}
    for state, layer in reversed(LAYERS.items()):  # each is as binding as the least binding of its pixels
        view, above = replace(labels, layers=[layer]), replace(labels, layers=HELD[:layer])
        for tile in view.boxes():
            topmost = (view[tile.slices] >= 0) & (above[tile.slices] == UNLABELLED)
            states = dict.fromkeys(np.unique(regions.numbers(tile)[topmost]).tolist(), state) | states
    ids = draft.new_ids(image, len(regions))
    draft.put_objects(image, [replace(each, id=ids[each.id - 1], state=states[each.id]) for each in regions])


def _same_pixels(edited: Instance, held: Instances) -> bool:
    return edited.runs == held[edited.id].runs


def nearest_areas(shown: np.ndarray, table: ClassTable) -> np.ndarray:
    """The nearest class in `shown` that is not counted, for each pixel."""
    from scipy.ndimage import distance_transform_edt

    is_area = (shown >= 0) & ~table.counted[shown]
    if len(found := np.unique(shown[is_area])) < 2:
        return np.full(shown.shape, found[0] if len(found) else table.background, np.int16)
    return shown[tuple(np.asarray(distance_transform_edt(~is_area, return_distances=False, return_indices=True)))]
