"""Which images to label next: those that spread the labelled ones evenly over the folder."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from ..arrays import Progress, no_progress
from ..project import Project, State

if TYPE_CHECKING:
    from ..batch import ProjectLabeler


def rank_images(
    project: Project, labeler: ProjectLabeler | None = None, progress: Progress = no_progress, *, pool: int = 200
) -> list[int]:
    """The ids of at most `pool` unlabelled images, each the farthest in the folder from all labelled or earlier ones.

    Neighbours in a folder tend to share a time, a place or a specimen. No pixel is read, and `labeler` is not used.
    """
    infos = sorted(project.images(), key=lambda info: (info.path, info.plane))
    places, unlabelled = np.arange(len(infos)), (State.UNTOUCHED, State.PREDICTED, State.REJECTED)
    # An image near an end has neighbours on one side only, so the ends lie half a gap away.
    gaps = 2 * np.minimum(places, places[::-1]) + 1.0
    taught = project.predictions.training_stamps()
    if labelled := [place for place, info in enumerate(infos) if info.id in taught]:
        gaps = np.minimum(gaps, np.asarray(ndimage.distance_transform_edt(~np.isin(places, labelled))))
    gaps[[info.state not in unlabelled or bool(info.problem) for info in infos]] = 0
    ranked: list[int] = []
    while len(ranked) < pool and gaps.any():
        progress("Choosing images", len(ranked), pool)
        place = int(gaps.argmax())
        ranked.append(infos[place].id)
        gaps = np.minimum(gaps, np.abs(places - place))
    return ranked
