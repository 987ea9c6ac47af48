"""A random tree of §4.3: tests on feature descriptors, chosen by how well they part label descriptors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from .descriptors import Windows, classes_in, read_window, response_map
from .settings import PaperSettings

# The columns of a node. It sends g to CHILD + 1 if g[FIRST] + SIGN * g[SECOND] > THRESHOLD, else to CHILD.
FIRST, SECOND, SIGN, THRESHOLD, CHILD, START, STOP = range(7)
_LEAF = 0  # as CHILD: the root is no node's child
_SAMPLED_EXEMPLARS = 256  # a split is scored on at most this many of a node's exemplars,
_SAMPLED_CELLS = 3  # and on this many cells of their label descriptors: the centre and random others


class Tree(NamedTuple):
    """Never changed: an update gives a new one, so a search in progress is safe."""

    nodes: np.ndarray  # int32 nodes×7; children come after their parents
    order: np.ndarray  # int32 N: the exemplars, such that a node's are order[START:STOP]

    @classmethod
    def empty(cls) -> Tree:
        return cls(np.zeros((1, 7), np.int32), np.zeros(0, np.int32))

    def updated(
        self,
        renumbered: np.ndarray,
        features: np.ndarray,
        windows: Windows,
        settings: PaperSettings,
        rng: np.random.Generator,
    ) -> Tree:
        """The tree after some exemplars have left and others have come, with its splits kept.

        `renumbered` gives each old exemplar's new number, or -1 if it left. The new ones follow the survivors in
        `features`. They go down to their leaves, and only those leaves are split further.
        """
        nodes, order, grown = _rearrange(self.nodes, self.order, renumbered, features, settings.leaf)
        limits = settings.leaf, max(settings.visits // 8, settings.leaf), settings.hypotheses
        return Tree(_grow(nodes, order, grown, features, windows, *limits, settings.purity, rng), order)


@kernel(inline="always")
def _value(node: np.ndarray, feature: np.ndarray) -> int:
    return np.int64(feature[node[FIRST]]) + node[SIGN] * np.int64(feature[node[SECOND]])  # pyright: ignore[reportReturnType]


@kernel(inline="always")
def _side(node: np.ndarray, feature: np.ndarray) -> int:
    return 1 if _value(node, feature) > node[THRESHOLD] else 0


@kernel()
def _rearrange(
    nodes: np.ndarray, order: np.ndarray, renumbered: np.ndarray, features: np.ndarray, leaf: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put every exemplar in its leaf, and merge subtrees that have dwindled. Also lists the leaves that gained."""
    homes = np.zeros(len(features), np.int32)
    sizes, gained = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.bool_)
    survivors = 0
    for node in range(len(nodes)):
        if nodes[node, CHILD] == _LEAF:
            for exemplar in order[nodes[node, START] : nodes[node, STOP]]:
                if renumbered[exemplar] >= 0:
                    homes[renumbered[exemplar]] = node
                    sizes[node] += 1
                    survivors += 1
    for exemplar in range(survivors, len(features)):
        node = 0
        while nodes[node, CHILD] != _LEAF:
            node = nodes[node, CHILD] + _side(nodes[node], features[exemplar])
        homes[exemplar], gained[node] = node, True
        sizes[node] += 1
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        if child != _LEAF:
            sizes[node] = sizes[child] + sizes[child + 1]

    kept, count = np.zeros_like(nodes), 1
    places = np.full(len(nodes), -1, np.int64)  # of each old node among the kept; -1 if merged away
    starts = np.zeros(len(nodes), np.int64)
    places[0] = 0
    for node in range(len(nodes)):
        child, place = nodes[node, CHILD], places[node]
        if child != _LEAF:
            starts[child], starts[child + 1] = starts[node], starts[node] + sizes[child]
        if place >= 0:
            kept[place] = nodes[node]
            kept[place, CHILD], kept[place, START], kept[place, STOP] = _LEAF, starts[node], starts[node] + sizes[node]
            if child != _LEAF and sizes[node] > leaf:
                kept[place, CHILD], places[child], places[child + 1] = count, count, count + 1
                count += 2
    arranged = np.empty(len(features), np.int32)
    for exemplar in range(len(features)):
        arranged[starts[homes[exemplar]]] = exemplar
        starts[homes[exemplar]] += 1
    return kept[:count], arranged, places[gained & (places >= 0)]


@kernel()
def _grow(
    nodes: np.ndarray,
    order: np.ndarray,
    leaves: np.ndarray,
    features: np.ndarray,
    windows: Windows,
    leaf: int,
    largest_leaf: int,
    hypotheses: int,
    purity: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Split these leaves until their label descriptors agree (§6). Sorts `order` in place; returns the nodes."""
    count, waiting = len(nodes), list(leaves)
    while waiting:
        node = waiting.pop()
        start, stop = nodes[node, START], nodes[node, STOP]
        members = order[start:stop]
        if len(members) <= leaf or (len(members) <= largest_leaf and _converged(members, windows, purity)):
            continue
        if not _choose_split(members, features, windows, hypotheses, rng, nodes[node]):
            continue
        middle = start + _partition(members, features, nodes[node])
        if count + 2 > len(nodes):
            nodes = np.concatenate((nodes, np.zeros((len(nodes) + 2, 7), np.int32)))
        nodes[node, CHILD] = count
        nodes[count, START], nodes[count, STOP] = start, middle
        nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
        waiting.append(count)
        waiting.append(count + 1)
        count += 2
    return nodes[:count].copy()


@kernel()
def _converged(members: np.ndarray, windows: Windows, purity: float) -> bool:
    """Whether no component of any label descriptor is more than `purity` from the first exemplar's."""
    side = windows.cells + windows.cell - 1
    first, other = np.empty((side, side), np.int16), np.empty((side, side), np.int16)
    found, work = np.empty(2 * side * side, np.int16), np.empty(side * side, np.float32)
    responses = np.empty((2, windows.cells, windows.cells), np.float32)
    read_window(windows, members[0], first)
    own = classes_in(first, found, 0)
    for exemplar in members[1:]:
        read_window(windows, exemplar, other)
        present = classes_in(other, found, own)
        for label in found[: present if present > 1 else 0]:
            response_map(first, label, work, responses[0])
            response_map(other, label, work, responses[1])
            if np.abs(responses[0] - responses[1]).max() > purity:
                return False
    return True


@kernel()
def _sample_cells(sample: np.ndarray, windows: Windows, rng: np.random.Generator) -> np.ndarray:
    """float32 exemplars×components: a few cells' label histograms, over the classes that occur in them."""
    cell, cells, maps = windows.cell, windows.cells, windows.maps
    tops, lefts = rng.integers(0, cells, _SAMPLED_CELLS), rng.integers(0, cells, _SAMPLED_CELLS)
    tops[0] = lefts[0] = cells // 2
    labels = np.empty((len(sample), _SAMPLED_CELLS, cell * cell), np.int16)
    for place, exemplar in enumerate(sample):
        width = windows.widths[exemplar]
        for which in range(_SAMPLED_CELLS):
            for row in range(cell):
                line = maps[windows.corners[exemplar] + (tops[which] + row) * width + lefts[which] :]
                for column in range(cell):
                    labels[place, which, row * cell + column] = line[column]
    slots, present = np.full(labels.max() + 1, -1, np.int64), 0
    for label in labels.ravel():
        if slots[label] < 0:
            slots[label] = present
            present += 1
    histograms = np.zeros((len(sample), _SAMPLED_CELLS * present), np.float32)
    for place in range(len(sample)):
        for which in range(_SAMPLED_CELLS):
            last, run = labels[place, which, 0], 0
            for label in labels[place, which]:
                if label != last:
                    histograms[place, which * present + slots[last]] += run
                    last, run = label, 0
                run += 1
            histograms[place, which * present + slots[last]] += run
    return histograms


@kernel(fastmath=True)
def _choose_split(
    members: np.ndarray,
    features: np.ndarray,
    windows: Windows,
    hypotheses: int,
    rng: np.random.Generator,
    node: np.ndarray,
) -> bool:
    """Write to `node` the random test that most lowers the variance of the label descriptors, if any parts them."""
    size = min(max(len(members) // 8, 32), _SAMPLED_EXEMPLARS)
    sample = members if len(members) <= size else members[rng.integers(0, len(members), size)]
    histograms, sampled = _sample_cells(sample, windows, rng), features[sample]
    total = histograms.sum(0)
    above, test, best = np.empty_like(total), node.copy(), 0.0
    for _ in range(hypotheses):
        test[FIRST], test[SECOND] = rng.random() * features.shape[1], rng.random() * features.shape[1]
        test[SIGN] = int(rng.random() * 3) - 1
        test[THRESHOLD] = _value(test, sampled[int(rng.random() * len(sample))])
        above[:], count = 0, 0
        for place in range(len(sample)):
            if _side(test, sampled[place]):
                count += 1
                for component in range(len(total)):
                    above[component] += histograms[place, component]
        if count == 0:
            continue
        rest, gap = len(sample) - count, 1e-3  # where labels give no lead, the most even test wins
        for component in range(len(total)):
            gap += (above[component] / count - (total[component] - above[component]) / rest) ** 2
        if gap * count * rest > best:
            best = gap * count * rest
            node[:] = test
    return best > 0


@kernel()
def _partition(members: np.ndarray, features: np.ndarray, node: np.ndarray) -> int:
    """Move the exemplars of the first child to the front, keeping their order. Returns how many there are."""
    sides = np.empty(len(members), np.uint8)
    for place, exemplar in enumerate(members):
        sides[place] = _side(node, features[exemplar])
    second = np.empty_like(members)
    low = high = 0
    for place in range(len(members)):
        members[low] = second[high] = members[place]
        low += 1 - np.int64(sides[place])
        high += np.int64(sides[place])
    members[low:] = second[:high]
    return low  # pyright: ignore[reportReturnType]


@kernel()
def backtrack(nodes: np.ndarray, queries: np.ndarray, visits: int) -> np.ndarray:
    """The first `visits` exemplars that each query meets, going down to its leaf and back through sibling subtrees.

    Returns int64 rows of (query, start, stop): spans of the tree's `order`. A subtree that is visited whole is
    one span, so only the last, partly visited one is entered.
    """
    spans = [(0, 0, 0)]
    for query in range(len(queries)):
        node, left = 0, visits
        while left > 0:
            start, stop = np.int64(nodes[node, START]), np.int64(nodes[node, STOP])
            if stop - start <= left or nodes[node, CHILD] == _LEAF:
                spans.append((query, start, min(stop, start + left)))  # pyright: ignore[reportArgumentType]
                break
            side = _side(nodes[node], queries[query])
            near, far = nodes[node, CHILD] + side, nodes[node, CHILD] + 1 - side
            node = near
            if nodes[near, STOP] - nodes[near, START] <= left:
                spans.append((query, np.int64(nodes[near, START]), np.int64(nodes[near, STOP])))  # pyright: ignore[reportArgumentType]
                left -= nodes[near, STOP] - nodes[near, START]
                node = far
    return np.array(spans)[1:]
