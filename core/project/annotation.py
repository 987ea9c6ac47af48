"""What a person has said about one image: which tiles its layers hold, and what they add up to."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import UNLABELLED
from .layers import Layer
from .records import State, digest, to_json
from .tiles import LayerValues

MADE_SHARE = 0.5  # of an image painted with classes, for it to be a full mask and not strokes
DECIDED_SHARE = 0.1  # the same when all the rest is marked as no class, as in an imported mask with a void background


@dataclass(frozen=True)
class Annotation:
    tiles: Mapping[str, str] = field(default_factory=dict)  # keys, by "layer/row/column" or "layer/objects/page"
    counts: Mapping[LayerValues, int] = field(default_factory=dict)  # pixels with each combination of the layers' codes
    verdict: str = ""  # "accepted" or "rejected", said of the whole image
    attributes: Mapping[str, Any] = field(default_factory=dict)  # the image's fields in imported data sets, by format
    code_limit: int = 0  # classes with codes from this on were added after the image was finished; 0: not recorded
    versions: tuple[Version, ...] = ()  # other people's labels, or our own that gave way to theirs
    merged: Mapping[str, str] = field(default_factory=dict)  # each `state` merged in, and ours if it became that one

    @property
    def state(self) -> str:
        """Names the labels and the verdict. Copies of a project agree on it for what they share."""
        return digest([self.tiles, self.verdict])[:16]

    def names(self) -> set[str]:
        """Its `state`, and those of the other copies' labels that it is, in our codes."""
        state = self.state
        return {state, *(theirs for theirs, ours in self.merged.items() if ours == state)}

    @classmethod
    def parse(cls, text: str) -> Annotation:
        return cls().patched(json.loads(text))

    def text(self) -> str:
        return to_json(self.patch_from(Annotation()))

    def patch_from(self, other: Annotation) -> dict[str, Any]:
        """What turns `other` into this, as JSON values. It names only the tiles that differ."""
        tiles: dict[str, str | None] = {name: key for name, key in self.tiles.items() if other.tiles.get(name) != key}
        tiles.update(dict.fromkeys(other.tiles.keys() - self.tiles.keys()))
        counts = [[*values, count] for values, count in self.counts.items()]
        patch = {"tiles": tiles, "counts": counts, "verdict": self.verdict, "code_limit": self.code_limit}
        patch |= {
            name: getattr(self, name)
            for name in ("attributes", "merged")
            if getattr(self, name) != getattr(other, name)
        }
        if self.versions != other.versions:
            patch["versions"] = [
                {**vars(v), "annotation": v.annotation.patch_from(Annotation())} for v in self.versions
            ]
        return patch

    def patched(self, patch: Mapping[str, Any]) -> Annotation:
        tiles = {name: key for name, key in {**self.tiles, **patch["tiles"]}.items() if key}
        counts = {tuple(entry[:-1]): entry[-1] for entry in patch["counts"]}
        rest = {name: patch[name] for name in ("attributes", "merged") if name in patch}
        if "versions" in patch:
            stored = patch["versions"]
            rest["versions"] = tuple(
                Version(**{**v, "annotation": Annotation().patched(v["annotation"])}) for v in stored
            )
        return replace(
            self, tiles=tiles, counts=counts, verdict=patch["verdict"], code_limit=patch.get("code_limit", 0), **rest
        )

    def __bool__(self) -> bool:
        return bool(self.tiles or self.verdict or self.attributes or self.versions or self.merged)


@dataclass(frozen=True)
class Version:
    """Labels that are kept beside an image's own. They are not shown or exported, and teach nothing."""

    name: str  # where they came from
    annotation: Annotation
    pending: bool  # nobody has chosen between them and the image's own yet
    source: str = ""  # their `state` there


@dataclass(frozen=True)
class Summary:
    """An image's annotation, read with the present classes."""

    state: State | None  # None when the annotation says nothing
    reviewed: bool
    covered: bool  # no pixel is left for a prediction
    labelled: Mapping[int, int]  # painted or accepted pixels of each class id
    teaches: bool
    truth: str | None  # "made" or "corrected" when it is a full mask that a person is answerable for
    stamp: str  # names the painted and accepted labels; empty when there are none
    has_objects: bool  # painted or accepted ones
    code_limit: int
    versions: tuple[bool, ...]  # whether each is pending

    @property
    def finished(self) -> bool:
        """Reviewed, or mostly painted: a full mask, which says that its pixels are none of the other classes."""
        return self.reviewed or self.truth == "made"


def summarise(annotation: Annotation, lookup: np.ndarray, pixels: int) -> Summary:
    """`lookup` turns stored codes into class ids, and `pixels` is the image's area."""
    topmost: Counter[Layer] = Counter()
    labelled: Counter[int] = Counter()
    meanings: dict[int, int] = {}
    made = taught = orphaned = 0
    for values, count in annotation.counts.items():
        painted, accepted, unreviewed, dropped = map(lookup.item, values)
        shown = painted if painted != UNLABELLED else accepted
        if shown != UNLABELLED:
            topmost[Layer.PAINTED if painted != UNLABELLED else Layer.ACCEPTED] += count
            meanings.update({values[Layer.PAINTED]: painted, values[Layer.ACCEPTED]: accepted})
        elif unreviewed != UNLABELLED:
            topmost[Layer.UNREVIEWED] += count
        elif max(values) >= 0:
            orphaned += count
        if shown >= 0:
            labelled[shown] += count
            taught += count * (dropped == UNLABELLED)
        made += count * (painted >= 0)

    seen = topmost[Layer.PAINTED] + topmost[Layer.ACCEPTED]
    approved = annotation.verdict == "accepted" and not orphaned
    reviewed = approved or 0 < pixels <= seen
    state = None
    if annotation.verdict == "rejected":
        state = State.REJECTED
    elif approved or (reviewed and topmost[Layer.ACCEPTED]):
        state = State.ACCEPTED
    elif topmost[Layer.UNREVIEWED]:
        state = State.UNREVIEWED
    elif seen:
        state = State.PAINTED
    truth = None
    if made and made >= (DECIDED_SHARE if topmost[Layer.PAINTED] >= pixels else MADE_SHARE) * pixels:
        truth = "made"
    elif reviewed and made and topmost[Layer.ACCEPTED]:
        truth = "corrected"
    stamp = ""
    if seen:
        meanings.pop(UNLABELLED, None)
        bulk = f"{Layer.UNREVIEWED:d}/"
        stamp = digest([{name: key for name, key in annotation.tiles.items() if not name.startswith(bulk)}, meanings])
    objects = any(
        name.startswith((f"{Layer.PAINTED:d}/objects", f"{Layer.ACCEPTED:d}/objects")) for name in annotation.tiles
    )
    return Summary(
        state,
        reviewed,
        0 < pixels <= topmost.total(),
        labelled,
        taught > 0,
        truth,
        stamp,
        objects,
        annotation.code_limit,
        tuple(version.pending for version in annotation.versions),
    )
