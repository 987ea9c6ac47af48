"""Other people's versions of an image's labels, which a merge keeps beside ours until a person chooses."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

from ..annotations import Instances
from ..arrays import UNLABELLED
from ..errors import LikewiseError
from .annotation import Version
from .draft import Draft
from .imports import take_in
from .layers import LayerView
from .object_sync import number_regions
from .project import Project
from .records import Change, State

Choice = Literal["mine", "theirs", "both"]
CHOICES: tuple[Choice, ...] = ("mine", "theirs", "both")


class Side(NamedTuple):
    """One of the two labellings that are compared. No prediction is in it."""

    name: str
    labels: LayerView
    objects: Instances
    verdict: str


def images_with_versions(project: Project, *, pending: bool = True) -> list[int]:
    """Those that await a choice, or else all that have another version."""
    with project.steady():
        summaries = {image: project.history.summary(image) for image in project.catalogue.usable()}
    return sorted(image for image, each in summaries.items() if any(each.versions) or (each.versions and not pending))


def sides(project: Project, image: int) -> tuple[Side, Side]:
    """The image's own labels, and the version that `resolve` would weigh them against."""
    with project.steady():
        ours = project.history.annotation(image)
        version, view = _next_version(ours.versions, project, image), replace(project.layers.held(image), plain=True)
        mine, theirs = (
            Side(name, replace(view, keys=each.tiles), project.objects.held(image, each), each.verdict)
            for name, each in (("", ours), (version.name, version.annotation))
        )
    return mine, theirs


def resolve(project: Project, images: Iterable[int], choice: Choice) -> Change | None:
    """Settle each image's next version, in one undoable step. The labels that lose are kept as a version.

    With "both", theirs fill in wherever ours are not a person's.
    """
    with project.steady():
        draft = Draft(project.objects)
        for image in images:
            ours = draft[image]
            version = _next_version(ours.versions, project, image)
            theirs, rest = version.annotation, [each for each in ours.versions if each is not version]
            earlier = Version("the earlier labels", replace(ours, versions=(), merged={}), pending=False)
            rest += [earlier] if choice != "mine" and ours.tiles else []
            rest += [replace(version, pending=False)] if choice != "theirs" else []
            if choice == "theirs":
                draft.replace_labels(image, theirs)
            elif choice == "both":
                objects = Instances(o for o in project.objects.held(image, theirs) if o.state != State.UNREVIEWED)
                take_in(draft, image, theirs, objects, keep=True, gap=UNLABELLED)
            if draft.is_covered(image):
                number_regions(draft, image)
            merged = (
                {**ours.merged, version.source: draft[image].state}
                if choice == "theirs" and version.source
                else ours.merged
            )
            draft.update(image, versions=tuple(rest), merged=merged)
        change = draft.commit({"mine": "Keep mine", "theirs": "Take theirs", "both": "Combine both"}[choice])
        project.objects.forget_predicted(draft.before if choice != "mine" else ())
        return change


def _next_version(versions: tuple[Version, ...], project: Project, image: int) -> Version:
    """The oldest that awaits a choice, or else the one that has waited longest since."""
    if not versions:
        raise LikewiseError(f"{project.info(image).name}: it has no other version.")
    return next((each for each in versions if each.pending), versions[0])
