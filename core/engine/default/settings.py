"""What users can choose about the `default` and `classic` engines."""

from __future__ import annotations

from dataclasses import dataclass

from ...features.backbone import DEFAULT_BACKBONE


@dataclass(frozen=True)
class DefaultSettings:
    features: str = DEFAULT_BACKBONE
    learned: bool = True  # add the per-pixel classifier; else the exemplars vote alone
    solver: bool = True  # smooth within edges and solve over superpixels; else each pixel stands alone
    guess: bool = True  # train also on pseudo-labels for what strokes leave unlabelled
    evolve: bool = False  # swap candidates midway, as in §4.2 of Yang et al.
    context: bool = False  # add the hierarchy's beliefs about which classes belong
