"""Says which objects are the same: in two labellings of one plane, and from plane to plane."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count

import numpy as np

from .instances import Instances
from .overlaps import shared_pixels

LINKED_IOU = 0.25  # between sections of one object on neighbouring planes, which shrink fast towards its ends
MOST_MOVE = 2.0  # times its own width, that an object may move between planes and still be recognised
MOST_GROWTH = 2.0  # the ratio of its areas, if it has moved so far


def match(first: Instances, second: Instances, least: float, *, same_class: bool = False) -> dict[int, int]:
    """Pairs ids of `first` one to one with ids of `second`, by falling IoU down to `least`."""
    i, j, shared = shared_pixels(first, second)
    iou = shared / (first.areas[i] + second.areas[j] - shared)
    if same_class:
        iou[first.classes[i] != second.classes[j]] = -1
    order = np.argsort(-iou, kind="stable")[: np.count_nonzero(iou >= least)]
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for one, other in zip(first.ids[i[order]].tolist(), second.ids[j[order]].tolist(), strict=True):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return pairs


def follow(first: Instances, second: Instances) -> dict[int, int]:
    """Pairs the ids of objects that continue from one plane to the next: by overlap, and the rest by nearness."""
    pairs = match(first, second, LINKED_IOU, same_class=True)
    first, second = (
        first.where(~np.isin(first.ids, list(pairs))),
        second.where(~np.isin(second.ids, list(pairs.values()))),
    )
    if first and second:
        from scipy.spatial import KDTree

        here, there = ((each.boxes[:, :2] + each.boxes[:, 2:]) / 2 for each in (first, second))
        nearest, back = np.asarray(KDTree(there).query(here)[1]), np.asarray(KDTree(here).query(there)[1])
        smaller, larger = np.sort([first.areas, second.areas[nearest]], axis=0)
        alike = (first.classes == second.classes[nearest]) & (larger <= MOST_GROWTH * smaller)
        near = np.hypot(*(here - there[nearest]).T) <= MOST_MOVE * np.sqrt(smaller)
        chosen = alike & near & (back[nearest] == np.arange(len(first)))
        pairs.update(zip(first.ids[chosen].tolist(), second.ids[nearest[chosen]].tolist(), strict=True))
    return pairs


def link_planes(
    read: Callable[[int], Instances],
    neighbours: Mapping[int, Iterable[int]],
    fixed: Callable[[int], Collection[int]] = lambda _: (),
    first_new_id: int = 1,
) -> dict[int, dict[int, int]]:
    """For each plane, a new id for each of its objects, such that one which continues through planes has one id.

    `read` gives a plane's objects, and `neighbours` lists every plane with the earlier ones that adjoin it. The ids
    that `fixed` gives for a plane stay, and spread to what they are linked to. Other ids stay where they can.
    """
    parents: dict[tuple[int, int], tuple[int, int]] = {}  # (plane, id); a root on plane -1 stands for a fixed id
    planes_of: dict[tuple[int, int], int] = {}  # a bit for each plane that a root's object is on

    def root(node: tuple[int, int]) -> tuple[int, int]:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    links = []
    for bit, (plane, earlier) in enumerate(neighbours.items()):
        objects, kept = read(plane), set(fixed(plane))
        for id in objects.ids.tolist():
            top = parents[plane, id] = (-1, id) if id in kept else (plane, id)
            parents[top], planes_of[top] = top, planes_of.get(top, 0) | 1 << bit
        for other in earlier:
            pairs = follow(read(other), objects)
            links += [((other, one), (plane, two)) for one, two in pairs.items()]
    for link in links:
        one, two = sorted(map(root, link))
        if two[0] >= 0 and not planes_of[one] & planes_of[two]:
            parents[two], planes_of[one] = one, planes_of[one] | planes_of.pop(two)

    ids: dict[tuple[int, int], int] = {}
    taken, new = set(), count(max([first_new_id, *(id + 1 for _, id in planes_of)]))
    for top in sorted(planes_of):
        ids[top] = next(new) if top[1] in taken else top[1]
        taken.add(top[1])
    renumbered: dict[int, dict[int, int]] = {plane: {} for plane in neighbours}
    for plane, id in parents:
        if plane >= 0:
            renumbered[plane][id] = ids[root((plane, id))]
    return renumbered
