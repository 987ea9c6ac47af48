"""The labels that a region can take, and which lie below which."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np

from ...errors import LikewiseError

BACKGROUND = 0


class Kind(IntEnum):
    BACKGROUND = 0
    CLASS = 1
    GROUP = 2
    MULTIPLE = 3


class LabelHierarchy:
    """Each label is the set of classes that it allows, and lies below the labels that allow all of those.

    Labels are numbered from the bottom: "background" (no class), class k as k + 1, the groups from the smallest, and
    "multiple" (every class). Groups may nest or overlap. Of two labels with the same classes the earlier is lower.
    """

    def __init__(self, classes: int, groups: Mapping[str, Sequence[int]] | None = None) -> None:
        sets = {name: sorted(set(members)) for name, members in (groups or {}).items() if len(members)}
        for name, members in sets.items():
            if members[0] < 0 or members[-1] >= classes:
                raise LikewiseError(f"The group {name!r} holds a class that is not among the {classes} classes")
        self.classes = classes
        self.groups = sorted(sets, key=lambda name: (len(sets[name]), name))
        self.kinds = np.repeat(np.arange(len(Kind)), [1, classes, len(sets), 1])
        self.multiple = len(self.kinds) - 1
        self.members = np.eye(len(self.kinds), classes, k=-1, dtype=bool)  # labels×classes
        for label, name in enumerate(self.groups, start=classes + 1):
            self.members[label, sets[name]] = True
        self.members[self.multiple] = True

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def composites(self) -> range:
        """The labels above the classes: the groups and "multiple"."""
        return range(self.classes + 1, len(self))

    @cached_property
    def allowed(self) -> np.ndarray:
        """labels×labels: `allowed[parent, child]` says that the child's label is the parent's or lies below it."""
        allowed = np.eye(len(self), dtype=bool)
        allowed[:, BACKGROUND] = True
        for label in self.composites:
            allowed[label, :label] = ~self.members[:label, ~self.members[label]].any(1)
        return allowed

    def covering(self, present: np.ndarray) -> np.ndarray:
        """n×labels: the labels that allow all the classes marked in each row of `present`, n×classes."""
        return present.astype(np.float32) @ ~self.members.T == 0

    def names(self, classes: Sequence[str]) -> list[str]:
        return ["background", *classes, *self.groups, "multiple"]

    def exactly(self, presence: np.ndarray) -> np.ndarray:
        """n×labels probabilities of being the lowest label that fits, from n×classes ones of presence.

        It is the chance that the label fits, less that of each label below it. That is exact unless groups share
        several classes without nesting.
        """
        presence = np.minimum(presence, 1 - 1e-6, dtype=np.float64)
        absence = np.log1p(-presence)
        scores = np.zeros((len(presence), len(self)))
        scores[:, BACKGROUND] = np.exp(absence.sum(1))
        scores[:, 1 : self.classes + 1] = scores[:, :1] * presence / (1 - presence)
        for label in self.composites:
            scores[:, label] = np.maximum(np.exp(absence @ ~self.members[label]) - scores @ self.allowed[label], 0)
        return scores
