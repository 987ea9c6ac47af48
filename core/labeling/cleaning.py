"""What a `Labeler` does to clean its results, a tile at a time and alike for any region that is asked for."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from ..arrays import UNLABELLED, Box, Sliceable
from ..cache import Arrays, DiskCache, digest
from ..classes import Cleanup
from ..engine.base import Estimate
from ..errors import LikewiseError
from .cleanup import cleaned, region_sizes, suggested
from .examples import PIECE, Example
from .result import TileResult
from .tiling import working_labels

MOST_ODDS = 50  # by which `grow` at its ends multiplies or divides a class's odds
REACH = 256  # samples around a region that are cleaned with it, as far as its tile sees
_MOST_EXAMPLES, _MOST_PIECES = 20, 2  # that sizes are taken from, and pieces of each
_NONE = Cleanup(0, 0, 0)


class Cleaning:
    """`cleanups` has one for each class, and `background` is that class's id. It is not changed once it is made.

    `inherited` gives the sizes of classes that have no labels but a seed's.
    """

    def __init__(
        self, cleanups: Iterable[Cleanup], background: int | None = None, inherited: Mapping[int, Cleanup] | None = None
    ) -> None:
        self.cleanups, self.background = tuple(Cleanup(*each).checked() for each in cleanups), background
        self._inherited = dict(inherited or {})
        self.recipe = [list(each) for each in self.cleanups], background, sorted(self._inherited.items())
        self._sizes: dict[str, np.ndarray] = {}  # by the example's stamp
        self._last: tuple[list[str], list[Cleanup]] | None = None

    def suggested(self, examples: Collection[Example], counted: Collection[int]) -> list[Cleanup]:
        """Each class's sizes by the labels. The object finder tidies counted classes and what lies between objects."""
        chosen = sorted(examples, key=lambda example: example.name)[:: -(-len(examples) // _MOST_EXAMPLES) or 1]
        stamps, last = [example.stamp for example in chosen], self._last
        if last is None or last[0] != stamps:
            known = self._sizes
            self._sizes = sizes = {e.stamp: known[e.stamp] if e.stamp in known else self._measured(e) for e in chosen}
            found = self._inherited | suggested(np.concatenate([np.zeros((0, 4)), *sizes.values()]), self.background)
            if counted:
                found = {
                    k: own._replace(smoothing=0) for k, own in found.items() if k not in (*counted, self.background)
                }
            self._last = last = stamps, [found.get(k, _NONE).or_else(_NONE) for k in range(len(self.cleanups))]
        return last[1]

    def _measured(self, example: Example) -> np.ndarray:
        def measure() -> Arrays:
            pieces, whole = example.pieces(), Box.whole(example.image.shape)
            cells = [cell for cell in whole.tiles(PIECE) if any(cell.contains(*box[:2]) for box, _ in pieces)]
            sizes = (region_sizes(working_labels(pieces, cell, 1), self.background) for cell in cells[:_MOST_PIECES])
            return {"sizes": np.concatenate([np.zeros((0, 4)), *sizes])}

        key = digest("region sizes", example.stamp, len(self.cleanups), self.background)
        try:
            return DiskCache().fetch(key, measure)["sizes"]
        except LikewiseError:  # teaching it says why
            return np.zeros((0, 4))

    def resolved(self, examples: Collection[Example], counted: Collection[int]) -> list[Cleanup]:
        """With every size given, but for the least size of a counted class that leaves it to the object finder."""
        used = map(Cleanup.or_else, self.cleanups, self.suggested(examples, counted))
        return [
            each._replace(least_size=self.cleanups[k].least_size) if k in counted else each
            for k, each in enumerate(used)
        ]


def cleaned_piece(
    piece: TileResult,
    used: Sequence[Cleanup],
    background: int | None,
    bounds: Box,
    fixed: Sliceable | None,
    absent: np.ndarray | None,
) -> TileResult:
    """The piece with `used` cleanups. `fixed` labels are of the image, and `absent` is at the working scale."""
    result = piece.of(_grown(piece.estimate, used))
    result.least_sizes = [each.least_size for each in used]
    if any(any(each[:3]) for each in used):
        result.cleaned = partial(_labels, used, background, bounds, fixed, absent)
    return result


def _grown(estimate: Estimate, cleanups: Sequence[Cleanup]) -> Estimate:
    """The estimate with each class's probability weighed by its `grow`."""
    if not any(each.grow for each in cleanups):
        return estimate
    weights = np.array([MOST_ODDS**each.grow for each in cleanups], np.float32)[:, None, None]

    @cache
    def probabilities() -> np.ndarray:
        planes = estimate.probabilities()[:] * (weights if estimate.classes is None else weights[estimate.classes])
        return planes / planes.sum(0).clip(1e-12)

    return dataclasses.replace(estimate, probabilities=probabilities, labels=None)


def _labels(
    cleanups: Sequence[Cleanup],
    background: int | None,
    bounds: Box,
    fixed: Sliceable | None,
    absent: np.ndarray | None,
    piece: TileResult,
) -> np.ndarray:
    """The piece's labels, cleaned together with those around it."""
    box, step, seen = piece.sampled_box, piece.step, piece.tile.extent.clipped(bounds)
    near = box.grown(REACH * step).clipped(seen)
    above, before = (max(own - edge, 0) // step for own, edge in zip(box[:2], near[:2], strict=True))
    wide = Box(
        box.top - above * step, box.left - before * step, max(box.bottom, near.bottom), max(box.right, near.right)
    )
    around = piece.of(piece.estimate, np.s_[wide.top : wide.bottom : step, wide.left : wide.right : step])
    found, inside = around.labels(), wide.clipped(bounds)
    sampled = np.s_[inside.top : inside.bottom : step, inside.left : inside.right : step]
    labels = found[: -(-inside.shape[0] // step), : -(-inside.shape[1] // step)]
    given = np.full(labels.shape, UNLABELLED, np.int16) if fixed is None else np.asarray(fixed[sampled])
    start = np.where(given >= 0, given, labels).astype(np.int16)
    if absent is not None:
        start[around.nearest(absent)[: start.shape[0], : start.shape[1]]] = UNLABELLED
    sides = [abs(edge - limit) >= step for edge, limit in zip(inside, bounds, strict=True)]
    tidy = cleaned(start, given >= 0, cleanups, background=background, step=step, open_sides=sides)
    np.copyto(labels, tidy, where=tidy >= 0)
    return found[above:, before:][: -(-box.shape[0] // step), : -(-box.shape[1] // step)]
