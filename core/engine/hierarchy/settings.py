"""What users can choose about the `hierarchy` engine."""

from __future__ import annotations

from dataclasses import dataclass

from ...errors import LikewiseError
from ...features.backbone import DEFAULT_BACKBONE

VARIANTS = ("learning", "non-learning", "baseline")
MAX_DEPTH = 6  # 32×32 leaves, which are then about as small as the features' patches


@dataclass(frozen=True)
class HierarchySettings:
    depth: int = 4  # levels of the quad-tree, the whole image included
    variant: str = "learning"
    features: str = DEFAULT_BACKBONE
    background: bool = False  # unlabelled pixels of taught images hold no class at all; otherwise they are unknown

    def __post_init__(self) -> None:
        if not isinstance(self.depth, int) or not 1 <= self.depth <= MAX_DEPTH:
            raise LikewiseError(
                f"The hierarchy's depth must be a whole number from 1 to {MAX_DEPTH}, not {self.depth!r}"
            )
        if self.variant not in VARIANTS:
            raise LikewiseError(f"The hierarchy's variant must be one of {', '.join(VARIANTS)}, not {self.variant!r}")
