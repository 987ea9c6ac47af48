"""What the helpers that read a whole project share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from ..arrays import Box, Sliceable
from ..features.view import View
from ..labeling.examples import labelled_pieces
from ..labeling.tiling import working_labels
from ..project import LayerView, Project

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

T = TypeVar("T")


def evenly(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of them, evenly spread."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def training_labels(project: Project, image: int) -> tuple[LayerView, str | None]:
    """What an image teaches and the stamp that names it, of one moment, since the user may be painting."""
    with project.steady():
        return project.layers.taught(image), project.predictions.training_stamps().get(image)


def labelled_regions(labeler: Labeler, labels: LayerView) -> list[Box]:
    """The engine's regions of an image in which a person's labels may lie."""
    boxes = np.array(labels.boxes()).reshape(-1, 4)
    regions = labeler.regions(labels.shape)
    return [box for box in regions if ((boxes[:, :2] < box[2:]) & (boxes[:, 2:] > box[:2])).all(1).any()]


class LabelledView(NamedTuple):
    """One of the engine's regions at the working scale, with the labels of its core."""

    extent: Box  # in the image
    shrink: int
    view: View
    tokens: np.ndarray
    labels: np.ndarray


def labelled_view(labeler: Labeler, image: Sliceable, labels: LayerView, region: Box) -> LabelledView | None:
    """None if the region has no labels."""
    if not (pieces := labelled_pieces(labels, region, len(labels.lookup), "The labels")):
        return None
    [(tile, view, tokens)] = labeler.features(image, region)
    shrink = tile.extent.shape[0] // view.shape[0]
    return LabelledView(tile.extent, shrink, view, tokens, working_labels(pieces, tile.extent, shrink))
