"""The objects of one tile on the image's own pixels, and joining those that cross tiles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..annotations import Instance, Instances, Runs
from ..annotations.runs import encode, grouped
from ..arrays import Box
from .tiling import Tile

SEAM = 16  # working pixels each side of a tile's border in which two tiles' objects are matched; less than a margin


@dataclass(frozen=True)
class TileObjects:
    tile: Tile
    shrink: int
    found: list[Instance]  # the parts that lie in the tile's core
    given: list[Instance]  # those of the objects that the caller gave
    seam: Instances  # `found` as the tile sees them round its border, in the whole image's working pixels

    @property
    def reach(self) -> Box:
        return Box(*(edge // self.shrink for edge in self.tile.core)).grown(SEAM)


class HasObjects(Protocol):
    @property
    def tile_objects(self) -> Iterable[TileObjects]: ...


def masks_of(numbers: np.ndarray, corner: tuple[int, int], step: int = 1) -> dict[int, Runs]:
    """Each positive number's pixels, where `numbers` stands for `step`×`step` blocks from `corner` on."""
    array, values = encode(numbers)
    array, values = array[values > 0].repeat(step, 0) * step, values[values > 0].repeat(step)
    array[:, 0] += np.arange(len(array), dtype=np.int32) % step
    order = np.argsort(array[:, 0], kind="stable")
    firsts, masks = grouped(array[order] + [corner[0], corner[1], corner[1]], values[order])
    return dict(zip(values[order][firsts].tolist(), masks, strict=True))


class ObjectJoiner:
    """Gathers the objects of results for regions of one image. It keeps their outlines only, so memory stays flat."""

    def __init__(self) -> None:
        self._tiles: dict[Tile, TileObjects] = {}
        self._parts: dict[Hashable, list[Instance]] = defaultdict(list)

    def add(self, result: HasObjects) -> None:
        for each in result.tile_objects:
            self._tiles[each.tile] = each
            for owner, parts in ((each.tile, each.found), (None, each.given)):
                for part in parts:
                    self._parts[owner, part.id].append(part)

    def instances(self) -> Instances:
        """Numbered from 1 in reading order. An object that crosses tiles is one."""
        groups = DisjointSet(self._parts)
        corners = {tile.core[:2]: each for tile, each in self._tiles.items()}
        for first, down in product(self._tiles.values(), (False, True)):
            core = first.tile.core
            if second := corners.get((core.bottom, core.left) if down else (core.top, core.right)):
                for ours, theirs in _matches(first, second):
                    if (first.tile, ours) in groups and (second.tile, theirs) in groups:
                        groups.merge((first.tile, ours), (second.tile, theirs))
        joined = [_joined([part for key in keys for part in self._parts[key]]) for keys in groups.subsets()]
        joined.sort(key=lambda each: each.runs.array[0].tolist())
        return Instances(replace(each, id=number) for number, each in enumerate(joined, 1))


def _matches(first: TileObjects, second: TileObjects) -> Iterable[tuple[int, int]]:
    """The ids that are the same object to both tiles: most of one lies in the other, where both see."""
    box = first.reach.clipped(second.reach)
    ours, theirs = (each.seam.numbers(box).ravel() for each in (first, second))
    pairs, shared = np.unique(np.stack([ours, theirs])[:, (ours > 0) & (theirs > 0)], axis=1, return_counts=True)
    smaller = np.minimum(np.bincount(ours)[pairs[0]], np.bincount(theirs)[pairs[1]])
    return map(tuple, pairs[:, 2 * shared > smaller].T.tolist())


def _joined(parts: list[Instance]) -> Instance:
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=lambda part: (part.area, part.box))
    sure = [part.confidence for part in parts if part.confidence is not None]
    confidence = float(np.average(sure, weights=[part.area for part in parts])) if sure else None
    return replace(parts[-1], runs=Runs.union(part.runs for part in parts), confidence=confidence)
