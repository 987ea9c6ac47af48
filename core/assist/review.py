"""Review: the least confident predictions first, and the most confident accepted in bulk."""

from __future__ import annotations

from ..project import ImageInfo, Project, State


def awaits_review(info: ImageInfo) -> bool:
    """Whether it has a prediction on which no verdict has been passed."""
    undecided = info.state in (State.PREDICTED, State.PAINTED) and not info.reviewed
    return undecided and info.confidence is not None and not info.problem


def review_queue(project: Project) -> list[ImageInfo]:
    """The images that await review, by their stored predictions: the unfamiliar, then the least confident."""
    return sorted(filter(awaits_review, project.images()), key=lambda info: info.review_rank)
