"""Which planes each plane of a stack takes labels from, and so the order in which they are predicted."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from itertools import count, islice
from typing import NamedTuple

from ..arrays import Sliceable
from ..images import ImageSource

KEY_SHARE = 0.5  # of a plane that must be labelled for it to be a key plane; less is strokes
PREVIOUS = 3  # planes on the way back to the key plane that are matched too, so that one bad plane loses nothing
STROKE_REACH = 8  # planes over which a correction is carried, fading as it goes


class Role(Enum):
    KEY = auto()  # the nearest key plane on one side
    PREVIOUS = auto()  # a predicted plane between this one and the nearest key plane
    STROKES = auto()  # the nearest corrected plane on one side. Only what was painted counts, so it needs no prediction


class PlaneReference(NamedTuple):
    plane: int
    offset: int  # planes along the sequence, negative for earlier ones
    role: Role


class Neighbour(NamedTuple):
    """A `PlaneReference` with its plane's pixels and int16 H×W labels."""

    offset: int
    role: Role
    image: Sliceable
    labels: Sliceable


class Coverage(NamedTuple):
    """How much of a plane a person has labelled, and with what."""

    share: float  # 0 to 1
    classes: frozenset[int]


class StackOrder:
    """`labelled` has each plane that has labels. `image` is any plane of the stack.

    Labels spread along Z, or in a film along T. In a film of volumes, those without labels take theirs along T.
    Where no plane of a sequence is mostly labelled, those with strokes are its key planes.
    """

    def __init__(self, image: ImageSource, labelled: Mapping[int, Coverage]) -> None:
        self._image = image
        self._labelled: dict[range, list[int]] = {}
        for plane in sorted(labelled):
            self._labelled.setdefault(image.at(plane).along(), []).append(plane)
        self._keys = {
            line: [plane for plane in planes if labelled[plane].share >= KEY_SHARE] or planes
            for line, planes in self._labelled.items()
        }
        self.key_classes = frozenset(
            label for keys in self._keys.values() for key in keys for label in labelled[key].classes
        )

    def _sequence(self, plane: int) -> tuple[range, list[int]]:
        """The planes through this one along which labels reach it, and the key planes among them."""
        image = self._image.at(plane)
        if (line := image.along()) in self._keys or not self._keys:
            return line, self._keys.get(line, [])
        times = image.along("T")
        return times, sorted(key for other in self._keys if (key := other[line.index(plane)]) in times)

    def references(self, plane: int) -> list[PlaneReference]:
        """The nearest key plane comes first. There are none for a key plane, or in a sequence without labels."""
        if not self._keys:
            return []
        line, keys = self._sequence(plane)
        if not (around := _around(keys, plane)) or plane in around:
            return []
        step = line.step if around[0] > plane else -line.step
        previous = range(plane + step, around[0], step)[:PREVIOUS]
        stroked = _around(self._labelled.get(line, []), plane, itself=False)
        strokes = [other for other in stroked if other not in around and abs(other - plane) < STROKE_REACH * line.step]
        groups = (Role.KEY, around), (Role.PREVIOUS, previous), (Role.STROKES, strokes)
        return [
            PlaneReference(other, (other - plane) // line.step, role) for role, planes in groups for other in planes
        ]

    def sources(self, plane: int) -> list[int]:
        """The references that must be predicted before it."""
        return [each.plane for each in self.references(plane) if each.role != Role.STROKES]

    def distance(self, plane: int) -> int:
        """Planes to the nearest key plane, and 0 if there is none."""
        return next((abs(reference.offset) for reference in self.references(plane)), 0)

    def needed(self, plane: int, is_done: Callable[[int], bool]) -> list[int]:
        """The planes to predict, in this order, so that `plane` is done. It is the last, unless it is done already."""
        order: dict[int, None] = {}
        waiting = [plane]
        while waiting:  # not by recursion, since a film may have 10,000 frames after its one key frame
            if (last := waiting[-1]) in order or is_done(last):
                waiting.pop()
                continue
            if (missing := next((p for p in self.sources(last) if p not in order and not is_done(p)), None)) is None:
                order[last] = None
            else:
                waiting.append(missing)
        return list(order)

    def chains(self) -> list[list[int]]:
        """All the planes of the file, in lists that can be predicted side by side, each outwards from a key plane."""
        chains: dict[object, list[tuple[int, int]]] = {}
        for plane in range(self._image.planes):
            key = next(iter(self.references(plane)), None)
            chain = (key.plane, (key.plane - plane) // abs(key.offset)) if key else plane
            chains.setdefault(chain, []).append((abs(key.offset) if key else 0, plane))
        return [[plane for _, plane in sorted(chain)] for chain in sorted(chains.values(), key=len)]

    def around(self, plane: int, most: int) -> Iterator[int]:
        """So many planes of the sequence, the nearest to `plane` first."""
        line = self._image.at(plane).along()
        near = (plane + sign * distance * line.step for distance in count(1) for sign in (1, -1))
        return islice((other for other in near if other in line), min(most, len(line) - 1))

    def neediest(self, confidences: Mapping[int, float | None]) -> int | None:
        """Which of these unreviewed planes a label would help most: doubtful, as are those beside it, and far from any.

        A confidence is None if the plane has no prediction. It then counts as the most doubtful that has one.
        """
        doubts = {plane: 1 - confidence for plane, confidence in confidences.items() if confidence is not None}
        unknown = max(doubts.values(), default=1.0)

        def need(plane: int) -> tuple[float, int]:
            line = self._sequence(plane)[0]
            near = [
                doubts.get(other, unknown) for other in (plane - line.step, plane, plane + line.step) if other in line
            ]
            distance = self.distance(plane) if self._keys else len(line)
            # Of equals, the middle one, whose labels spread both ways.
            return sum(near) / len(near) * distance / (distance + PREVIOUS), min(plane - line[0], line[-1] - plane)

        return max(confidences, key=need, default=None)


def _around(planes: list[int], plane: int, *, itself: bool = True) -> list[int]:
    """Of the sorted `planes`, the nearest on each side of `plane`, the nearer first."""
    before, after = bisect_left(planes, plane), bisect_right(planes, plane)
    found = planes[max(before - 1, 0) : before] + planes[before if itself else after :][:1]
    return sorted(found, key=lambda other: abs(other - plane))
