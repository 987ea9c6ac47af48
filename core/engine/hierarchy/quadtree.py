"""The regions of an image: the whole, its quarters, their quarters, and so on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Box


def cuts(length: int, parts: int) -> np.ndarray:
    """The `parts + 1` edges of equal spans. A pixel lies in the span that holds its centre, so halvings nest."""
    return (2 * np.arange(parts + 1) * length + parts - 1) // (2 * parts)


def span_of(length: int, parts: int) -> np.ndarray:
    """For each of `length` pixels, the span of `cuts` that holds it."""
    return np.repeat(np.arange(parts), np.diff(cuts(length, parts)))


@dataclass(frozen=True)
class QuadTree:
    """Regions are numbered level by level and row by row within a level, so a parent comes before its children."""

    depth: int

    def __len__(self) -> int:
        return self.level(self.depth - 1).stop

    @property
    def side(self) -> int:
        """Leaves along each side of the image."""
        return 2 ** (self.depth - 1)

    @property
    def leaves(self) -> slice:
        return self.level(self.depth - 1)

    def level(self, level: int) -> slice:
        return slice((4**level - 1) // 3, (4 ** (level + 1) - 1) // 3)

    @cached_property
    def levels(self) -> np.ndarray:
        """Each region's level."""
        return np.repeat(np.arange(self.depth), 4 ** np.arange(self.depth))

    @cached_property
    def parents(self) -> np.ndarray:
        """Each region's parent, -1 for the root."""
        parents = [np.array([-1])]
        for level in range(1, self.depth):
            rows, columns = np.indices((2**level, 2**level)) // 2
            parents.append(self.level(level - 1).start + (rows * 2 ** (level - 1) + columns).ravel())
        return np.concatenate(parents)

    def boxes(self, level: int, shape: tuple[int, ...]) -> list[Box]:
        """The regions of one level in an image of this shape. Some are empty if it has fewer pixels than regions."""
        rows, columns = (cuts(length, 2**level).tolist() for length in shape[:2])
        return [Box(rows[i], columns[j], rows[i + 1], columns[j + 1]) for i, j in np.ndindex(2**level, 2**level)]

    def leaf_map(self, shape: tuple[int, ...]) -> np.ndarray:
        """H×W: the leaf that holds each pixel, counted from the first leaf."""
        return span_of(shape[0], self.side)[:, None] * self.side + span_of(shape[1], self.side)

    def children(self, values: np.ndarray) -> np.ndarray:
        """One level's values, n×D, gathered by parent: n/4×4×D."""
        half = round(len(values) ** 0.5) // 2
        return values.reshape(half, 2, half, 2, -1).swapaxes(1, 2).reshape(half * half, 4, -1)

    def summed(self, leaves: np.ndarray) -> np.ndarray:
        """regions×D totals of the leaves' values, leaves×D."""
        levels = [leaves]
        while len(levels[0]) > 1:
            levels.insert(0, self.children(levels[0]).sum(1))
        return np.concatenate(levels)
