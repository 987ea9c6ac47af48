"""The set-up of §6, and our choices where the paper is silent."""

from __future__ import annotations

from dataclasses import dataclass, fields
from math import inf
from numbers import Integral, Real
from typing import Any

from ...errors import LikewiseError
from ...features.hog import Hog

SWITCHES = ("segments", "convex", "histograms", "evolve")
_MAY_BE_ZERO = {"smoothness", "sparsity", "colour_threshold", "purity", "seed", "rounds"}


def _fault(value: Any, default: Any, may_be_zero: bool) -> str | None:
    """Why a value can't stand in for a setting's default, if it can't."""
    if isinstance(default, bool):
        return None if value in (True, False) else "it must be true or false"
    if isinstance(default, tuple):
        if not isinstance(value, tuple | list) or not value:
            return "it must be a list of whole numbers"
        return next(filter(None, (_fault(each, default[0], may_be_zero) for each in value)), None)
    kind, words = (Integral, "a whole number") if isinstance(default, int) else (Real, "a number")
    if isinstance(value, bool) or not isinstance(value, kind) or not float(value) < inf:
        return f"it must be {words}"
    return None if float(value) > 0 or (value == 0 and may_be_zero) else "it is too small"


@dataclass(frozen=True)
class PaperSettings:
    # The four switches. With all of them off, this is the baseline of §5.
    segments: bool = True  # (1) one unknown a segment, not a pixel
    convex: bool = True  # (2) Eq. 4 with λ and η, solved as in §4.1; not Eq. 9 by greedy search alone
    histograms: bool = True  # (3) label histograms over cells, not raw label patches
    evolve: bool = True  # (4) candidate sets change as in §4.2

    # The paper's values.
    long_side: int = 320
    short_side: int = 240
    strides: tuple[int, ...] = (6, 5, 4)  # between patches at each level of the pyramid; test images use the first
    pyramid_factor: float = 0.8
    cell: int = 8
    feature_cells: int = 5
    feature_stride: int = 4
    label_cells: int = 13
    trees: int = 6
    hypotheses: int = 20
    visits: int = 12_000
    spatial_bandwidth: int = 2
    range_bandwidth: float = 2.0
    least_area: int = 12
    smoothness: float = 10.0  # λ
    sparsity: float = 1.0  # η

    # Our choices.
    orientations: int = 10
    signed: bool = True
    flat_gradient: float = 0.25  # `Hog.floor`
    feature_norm: float = 100.0  # HOG is scaled by this, which sets the unit of w in Eq. 1 and Eq. 8
    colour_threshold: float = 8.0  # in CIE Luv
    leaf: int = 64  # a node with no more exemplars than this is not split
    purity: float = 0.1  # nor is one whose label descriptors agree within this
    per_tree: int = 3  # the first candidates of a patch are this many from each tree
    iterations: int = 16  # of §4.1 on the first candidate sets
    rounds: int = 2  # of evolution
    round_iterations: int = 10  # of §4.1 after each round
    greedy_iterations: int = 10  # at most
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            if fault := _fault(getattr(self, field.name), field.default, field.name in _MAY_BE_ZERO):
                raise LikewiseError(f"The engine setting {field.name} can't be {getattr(self, field.name)!r}: {fault}.")
        if self.pyramid_factor > 1:
            raise LikewiseError(f"The engine setting pyramid_factor can't be {self.pyramid_factor}: it is over 1.")
        if self.label_cells + self.cell - 1 > self.hog.patch:
            raise LikewiseError(f"The engine setting label_cells can't be {self.label_cells}: they overflow a patch.")
        if self.strides[0] > self.label_cells:
            raise LikewiseError(f"The engine setting strides can't be {self.strides}: patches would leave gaps.")

    @property
    def hog(self) -> Hog:
        return Hog(
            self.cell, self.feature_cells, self.feature_stride, self.orientations, self.signed, self.flat_gradient
        )

    @property
    def label_cell(self) -> int:
        """C for label descriptors. A raw label patch is a descriptor whose cells are single pixels (§5)."""
        return self.cell if self.histograms else 1

    @property
    def window(self) -> int:
        """The side of the square of pixels that a label descriptor covers."""
        return self.label_cells + self.label_cell - 1


@dataclass(frozen=True)
class GreedySettings(PaperSettings):
    segments: bool = False
    convex: bool = False
    histograms: bool = False
    evolve: bool = False
