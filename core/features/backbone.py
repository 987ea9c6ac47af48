"""What the engines need of a feature extractor, and the ones that there are."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..arrays import Progress, no_progress

if TYPE_CHECKING:
    from .view import View

BACKBONES = ("dinov2", "dinov2-base", "classic")
DEFAULT_BACKBONE, OFFLINE_BACKBONE = BACKBONES[0], BACKBONES[-1]


class Backbone(Protocol):
    """Turns an image into a grid of tokens. Making one is cheap, and several threads may call it."""

    stride: int  # a token's side, in the pixels that the backbone sees
    preferred_size: int  # the long side to which a smaller image is best enlarged
    weights_id: str  # tokens from the same weights can be compared, whatever the precision

    @property
    def id(self) -> str:
        """Names all that decides the tokens: weights, precision and revision. It loads and downloads nothing."""
        ...

    def load(self) -> str:
        """Get ready now and not on first use. Returns the device, in words. Raises `BackboneUnavailable`."""
        ...

    def embed(self, view: View) -> np.ndarray:
        """float32 rows×columns×D tokens for `view.grid`."""
        ...

    def layers(self, depth: int) -> np.ndarray | None:
        """The layer that each of a token's D channels comes from, or None if each channel has a unit of its own."""
        ...


def make_backbone(name: str, weights: Path | str | None = None, progress: Progress = no_progress) -> Backbone:
    """`weights` is a file or folder to use in place of the download. Without it, `LIKEWISE_WEIGHTS` may name one."""
    if name == OFFLINE_BACKBONE:
        from .classic import ClassicBackbone

        return ClassicBackbone()
    from .dinov2 import CHECKPOINTS, Dinov2

    weights = weights or os.environ.get("LIKEWISE_WEIGHTS")
    return Dinov2(CHECKPOINTS[name], Path(weights) if weights else None, progress)
