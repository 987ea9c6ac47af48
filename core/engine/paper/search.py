"""Finding candidates among the exemplars that backtracking visits (§4.3): by features alone, or by Eq. 8.

All queries are answered in one pass over a tree. Its exemplars are copied a block at a time into a buffer that
stays in the processor's cache, and every query that visits the block reads it there.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from .descriptors import BLOCKS, Sketches, Windows, block_edges, block_means, read_window, response_map
from .forest import Tree, backtrack

_BLOCK = 256


class Targets(NamedTuple):
    """The normalised response maps of Eq. 8 for which exemplars are sought."""

    starts: np.ndarray  # int64 queries + 1: query m has the targets from starts[m] to starts[m + 1]
    labels: np.ndarray  # int64: each target's class
    responses: np.ndarray  # float32 targets×B×B
    wanted: np.ndarray  # int64: how many exemplars to find for each, at least 1


def nearest_exemplars(tree: Tree, features: np.ndarray, queries: np.ndarray, visits: int, count: int) -> np.ndarray:
    """queries×count: the nearest visited exemplars of each query, nearest first, then -1."""
    return _nearest(tree.order, *_schedule(tree, queries, visits), features, queries, count)


def best_by_response(
    tree: Tree,
    features: np.ndarray,
    queries: np.ndarray,
    visits: int,
    targets: Targets,
    windows: Windows,
    sketches: Sketches,
    excluded: np.ndarray,
    weight: float,
) -> np.ndarray:
    """For each target, the visited exemplars that are nearest by Eq. 8, then -1.

    `weight` multiplies the distance between stored features. `excluded` is queries×J exemplars to pass over.
    """
    schedule = _schedule(tree, queries, visits)
    return _best(tree.order, *schedule, features, queries, targets, windows, sketches, excluded, np.float32(weight))


def _schedule(tree: Tree, queries: np.ndarray, visits: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut the visited spans at block edges. Returns where each block's pieces start, and the pieces."""
    query, start, stop = backtrack(tree.nodes, queries, visits).T
    pieces = np.where(stop > start, (stop - 1) // _BLOCK - start // _BLOCK + 1, 0)
    span = np.repeat(np.arange(len(query)), pieces)
    block = start[span] // _BLOCK + np.arange(len(span)) - (pieces.cumsum() - pieces)[span]
    order = np.argsort(block, kind="stable")
    span, block = span[order], block[order]
    low, high = np.maximum(start[span] - block * _BLOCK, 0), np.minimum(stop[span] - block * _BLOCK, _BLOCK)
    return np.searchsorted(block, np.arange(len(tree.order) // _BLOCK + 2)), np.stack([query[span], low, high], 1)


@kernel()
def _gather(features: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    for place, exemplar in enumerate(members):
        source, target = features[exemplar], out[place]
        for component in range(len(source)):
            target[component] = source[component]


@kernel()
def _squared_distances(block: np.ndarray, query: np.ndarray, out: np.ndarray) -> None:
    """The narrow types let the compiler use the processor's 16-bit multiply-and-add."""
    for place in range(len(block)):
        row, total = block[place], np.int32(0)
        for component in range(len(query)):
            gap = np.int16(row[component] - query[component])
            total = np.int32(total + np.int32(gap) * np.int32(gap))
        out[place] = total


@kernel()
def _insert(found: np.ndarray, scores: np.ndarray, exemplar: int, score: float) -> None:
    """Put an exemplar in a list sorted by score, whose last one drops out."""
    place = len(found) - 1
    while place > 0 and scores[place - 1] > score:
        found[place], scores[place] = found[place - 1], scores[place - 1]
        place -= 1
    found[place], scores[place] = exemplar, score


@kernel()
def _nearest(
    order: np.ndarray, starts: np.ndarray, pieces: np.ndarray, features: np.ndarray, queries: np.ndarray, count: int
) -> np.ndarray:
    found, scores = np.full((len(queries), count), -1, np.int64), np.full((len(queries), count), np.inf)
    block, squares = np.empty((_BLOCK, features.shape[1]), np.int16), np.empty(_BLOCK, np.int32)
    wide = queries.astype(np.int16)
    for number in range(len(starts) - 1):
        if starts[number] == starts[number + 1]:
            continue
        members = order[number * _BLOCK : (number + 1) * _BLOCK]
        _gather(features, members, block)
        for piece in range(starts[number], starts[number + 1]):
            query, low, high = pieces[piece]
            _squared_distances(block[low:high], wide[query], squares)
            worst = scores[query, -1]
            for place in range(high - low):
                if squares[place] < worst:
                    _insert(found[query], scores[query], int(members[low + place]), squares[place])
                    worst = scores[query, -1]
    return found


@kernel(fastmath={"reassoc", "contract"})
def _best(
    order: np.ndarray,
    starts: np.ndarray,
    pieces: np.ndarray,
    features: np.ndarray,
    queries: np.ndarray,
    targets: Targets,
    windows: Windows,
    sketches: Sketches,
    excluded: np.ndarray,
    weight: np.float32,
) -> np.ndarray:
    """Eq. 8 is worked out in full only for exemplars that its feature term and their sketch leave in the running."""
    count, cells, side = len(targets.labels), windows.cells, windows.cells + windows.cell - 1
    found = np.full((count, targets.wanted.max()), -1, np.int64)
    scores = np.full(found.shape, np.inf, np.float32)
    edges = block_edges(cells)
    areas = np.outer(np.diff(edges), np.diff(edges)).ravel().astype(np.float32)
    slack = np.float32(cells / 255)  # the most that rounding two sketches can add to their distance
    means, to_empty, to_full = np.empty((count, BLOCKS * BLOCKS), np.uint8), np.empty(count), np.empty(count)
    for target, response in enumerate(targets.responses):
        block_means(response, edges, means[target])
        to_empty[target], to_full[target] = np.sqrt((response**2).sum()), np.sqrt(((1 - response) ** 2).sum())

    block, squares = np.empty((_BLOCK, features.shape[1]), np.int16), np.empty(_BLOCK, np.int32)
    costs, rows = np.empty(_BLOCK, np.float32), np.empty((_BLOCK, 2), np.int64)
    window, work = np.empty((side, side), np.int16), np.empty(side * side, np.float32)
    response, wide = np.empty((cells, cells), np.float32), queries.astype(np.int16)
    sketch_starts, sketch_labels, sketch_means = sketches
    for number in range(len(starts) - 1):
        if starts[number] == starts[number + 1]:
            continue
        members = order[number * _BLOCK : (number + 1) * _BLOCK]
        _gather(features, members, block)
        for place, exemplar in enumerate(members):
            rows[place, 0], rows[place, 1] = sketch_starts[exemplar], sketch_starts[exemplar + 1]
        for piece in range(starts[number], starts[number + 1]):
            query, low, high = pieces[piece]
            _squared_distances(block[low:high], wide[query], squares)
            for place in range(high - low):
                costs[place] = weight * np.sqrt(np.float32(squares[place]))
            for target in range(targets.starts[query], targets.starts[query + 1]):
                label, wanted = targets.labels[target], targets.wanted[target]
                worst = scores[target, wanted - 1]
                for place in range(high - low):
                    if costs[place] >= worst:
                        continue
                    row, last = rows[low + place, 0], rows[low + place, 1]
                    pure = last - row == 1
                    while row < last and sketch_labels[row] != label:
                        row += 1
                    if row == last:
                        score = costs[place] + to_empty[target]
                    elif pure:
                        score = costs[place] + to_full[target]
                    else:
                        bound = np.float32(0)
                        for part in range(BLOCKS * BLOCKS):
                            gap = np.float32(sketch_means[row, part]) - np.float32(means[target, part])
                            bound += areas[part] * gap * gap
                        if costs[place] + np.sqrt(bound) * np.float32(1 / 255) - slack >= worst:
                            continue
                        read_window(windows, int(members[low + place]), window)
                        response_map(window, label, work, response)
                        score = costs[place] + _distance(response.ravel(), targets.responses[target].ravel())
                    if score < worst and members[low + place] not in excluded[query]:
                        _insert(found[target, :wanted], scores[target, :wanted], int(members[low + place]), score)
                        worst = scores[target, wanted - 1]
    return found


@kernel(fastmath=True)
def _distance(first: np.ndarray, second: np.ndarray) -> float:
    total = np.float32(0)
    for place in range(len(first)):
        gap = first[place] - second[place]
        total += gap * gap
    return np.sqrt(total)
