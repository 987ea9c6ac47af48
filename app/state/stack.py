"""Where the open image lies in its stack or film."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .session import Session


@dataclass(frozen=True)
class StackPlace:
    path: str
    axes: tuple[str, ...]  # the slowest first
    sizes: tuple[int, ...]
    plane: int

    @classmethod
    def of(cls, session: Session) -> StackPlace | None:
        """None for an image of one plane."""
        image = session.image
        if image is None or (info := session.infos.get(image.id)) is None or info.planes == 1:
            return None
        axes = dict(image.file.header.stack) if image.file else {}
        scenes, rest = divmod(info.planes, each := math.prod(axes.values()))
        if scenes > 1 or rest:  # a TIFF of several images
            alike = axes and not rest and image.file and image.file.header.first_plane % each == 0
            axes = {"Scene": scenes, **axes} if alike else {"Page": info.planes}
        return cls(info.path, tuple(axes), tuple(axes.values()), info.plane)

    @property
    def position(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.plane, self.sizes)))

    @property
    def depth(self) -> int:
        """The axis that the arrow keys step along."""
        return self.axes.index("Z") if "Z" in self.axes else len(self.axes) - 1

    @property
    def time(self) -> int:
        """The axis that is played."""
        return self.axes.index("T") if "T" in self.axes else self.depth

    def along(self, axis: int) -> range:
        step = math.prod(self.sizes[axis + 1 :])
        first = self.plane - self.position[axis] * step
        return range(first, first + step * self.sizes[axis], step)
