"""A project's classes and groups.

Tiles hold codes, not class ids. A code is never given out twice, so reordering, merging and deleting classes change
this table alone, whatever the size of the project.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from ..arrays import UNLABELLED
from ..classes import Cleanup, LabelClass
from ..errors import LikewiseError
from .layers import BLANK, IGNORED
from .records import digest

MAX_CODE = np.iinfo(np.int16).max
_SPECIAL = [BLANK, IGNORED, UNLABELLED]  # at the end of a lookup table, where negative indices find themselves


@dataclass(frozen=True)
class ClassTable:
    classes: tuple[LabelClass, ...] = ()
    codes: tuple[tuple[int, ...], ...] = ()  # each class's own code, then those of classes merged into it
    members: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # the codes in each group

    def patched(self, patch: Mapping[str, Any]) -> ClassTable:
        """Apply a `patch_from`. One that keeps no classes, such as a `dump`, gives the whole table."""
        head, tail = patch.get("kept", (0, 0))
        entries, rest = [dict(entry) for entry in patch["classes"]], len(self.classes) - tail
        codes = tuple(tuple(entry.pop("codes")) for entry in entries)
        classes = tuple(
            LabelClass(**{**entry, "colour": tuple(entry["colour"]), "cleanup": Cleanup(*entry.get("cleanup", ()))})
            for entry in entries
        )
        return ClassTable(
            self.classes[:head] + classes + self.classes[rest:],
            self.codes[:head] + codes + self.codes[rest:],
            {name: tuple(members) for name, members in patch.get("groups", self.members).items()},
        )

    def patch_from(self, other: ClassTable) -> dict[str, Any]:
        """What turns `other` into this, as JSON values. Classes that both start or end with are only counted."""
        mine, theirs = (list(zip(table.classes, table.codes, strict=True)) for table in (self, other))
        head = sum(takewhile(bool, map(operator.eq, mine, theirs)))
        tail = sum(takewhile(bool, map(operator.eq, mine[head:][::-1], theirs[head:][::-1])))
        classes = [{**vars(entry), "codes": codes} for entry, codes in mine[head : len(mine) - tail]]
        groups = {} if self.members == other.members else {"groups": self.members}
        return {"kept": (head, tail), "classes": classes, **groups}

    def dump(self) -> dict[str, Any]:
        return self.patch_from(ClassTable())

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @cached_property
    def ids(self) -> dict[str, int]:
        """By name."""
        return {entry.name: index for index, entry in enumerate(self.classes)}

    def entry(self, index: int) -> LabelClass:
        if not 0 <= index < len(self.classes):
            raise LikewiseError(f"The project has no class number {index}.")
        return self.classes[index]

    @cached_property
    def lookup(self) -> np.ndarray:
        """From codes to class ids. A deleted class's code reads as unlabelled."""
        lookup = np.full(MAX_CODE + 1 + len(_SPECIAL), UNLABELLED, np.int16)
        lookup[_SPECIAL] = _SPECIAL
        for index, codes in enumerate(self.codes):
            lookup[list(codes)] = index
        return lookup

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the meaning of any code does, or which classes are counted."""
        return digest([*self.codes, *np.flatnonzero(self.counted).tolist()])

    @cached_property
    def own_codes(self) -> tuple[int, ...]:
        return tuple(codes[0] for codes in self.codes)

    @cached_property
    def code_limit(self) -> int:
        """Classes that are added later will have codes from this on."""
        return max(map(max, self.codes), default=0) + 1

    @cached_property
    def locked(self) -> np.ndarray:
        """Whether each class id, negative ones included, is locked."""
        return np.array([entry.locked for entry in self.classes] + [False] * len(_SPECIAL))

    @cached_property
    def counted(self) -> np.ndarray:
        """Whether each class id, negative ones included, is counted."""
        return np.array([entry.counted for entry in self.classes] + [False] * len(_SPECIAL))

    @cached_property
    def background(self) -> int:
        """The class of what lies between objects: the background, or else the first area. -1 if there is none."""
        areas = [index for index, entry in enumerate(self.classes) if not entry.counted]
        return max(areas, key=lambda index: self.classes[index].background, default=UNLABELLED)

    @cached_property
    def groups(self) -> dict[str, tuple[int, ...]]:
        """The class ids in each group that still has any."""
        ids = {code: index for index, code in enumerate(self.own_codes)}
        groups = {name: sorted(ids[code] for code in codes if code in ids) for name, codes in self.members.items()}
        return {name: tuple(members) for name, members in groups.items() if members}


def encoder(codes: tuple[int, ...]) -> np.ndarray:
    """From class ids, negative ones included, to codes."""
    return np.array([*codes, *_SPECIAL], np.int16)
