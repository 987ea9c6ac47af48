"""The plain values that a project takes and gives."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from ..arrays import Box


class State(StrEnum):
    UNTOUCHED = "untouched"
    PREDICTED = "predicted"
    PAINTED = "painted"
    ACCEPTED = "accepted"
    UNREVIEWED = "unreviewed"  # accepted in bulk, unseen
    REJECTED = "rejected"


class ImageInfo(NamedTuple):
    """One image, or one plane of a stack, as it was when asked for."""

    id: int
    path: str  # relative to the project's folder, with forward slashes
    plane: int
    planes: int
    state: State
    reviewed: bool  # a person painted or accepted all of it
    confidence: float | None  # of its last prediction, 0 to 1
    stale: bool  # its prediction is missing, partial, or from other labels or settings
    problem: str | None  # "missing" or "changed"
    unfamiliar: bool = False  # it awaits a person, and its last prediction found much of it unlike all that was taught

    @property
    def name(self) -> str:
        return image_name(self.path, self.plane, self.planes)

    @property
    def review_group(self) -> str:
        """How far a person has checked it: reviewed, accepted in bulk, or merely predicted."""
        return "reviewed" if self.reviewed else "bulk" if self.state == State.UNREVIEWED else "predicted"

    @property
    def review_rank(self) -> tuple[bool, float]:
        """The order of review: unfamiliar images, and then the least confident. Those with no prediction come last."""
        return not self.unfamiliar, 2 if self.confidence is None else self.confidence

    @property
    def trouble(self) -> str:
        """`problem` as a line for the user."""
        cause = "is missing" if self.problem == "missing" else "has changed since it was labelled"
        return f"{self.name}: the file {cause}. Its labels are kept in the project, but not used."


class ImageRow(NamedTuple):
    """A row of the `images` table. The columns from `height` on are filled when labels first depend on them."""

    id: int
    path: str
    plane: int = 0
    planes: int = 1
    height: int = 0
    width: int = 0
    size: int = 0
    modified: int = 0
    checksum: str = ""  # of samples; set once it has been labelled
    stamp: str = ""  # its inode and change time when it was last compared
    digest: str = ""  # the checksum of all of it

    @property
    def box(self) -> Box:
        return Box(0, 0, self.height, self.width)

    @property
    def bare(self) -> ImageRow:
        """Without what is known of its file."""
        return ImageRow(self.id, self.path, self.plane, self.planes)

    @property
    def place(self) -> tuple[str, int]:
        return self.path, self.plane

    @property
    def content(self) -> str:
        """Names the pixels, as well as they are known."""
        return f"{self.digest or self.checksum or (self.size, self.modified, self.stamp)}-{self.plane}"


class JsonRow(NamedTuple):
    """A row of the `meta` or `labels` table."""

    key: Any
    value: str


class StepRow(NamedTuple):
    number: int
    text: str
    value: str  # JSON


class PredictionRow(NamedTuple):
    image: int
    source: str  # a `Provenance.fingerprint`; empty while the prediction is partial
    confidence: float | None
    unfamiliar: bool = False


@dataclass(frozen=True)
class Settings:
    """What a project's `Labeler` is made with."""

    engine: str = "default"
    options: Mapping[str, Any] = field(default_factory=dict)  # the engine's switches
    scale: float | None = None  # the working scale; None: chosen from the labels
    model: str | None = None  # a model file that seeds the engine

    def options_for(self, engine: str) -> dict[str, Any]:
        """Of the options, only the choice of channels carries over to another engine."""
        return {name: value for name, value in self.options.items() if engine == self.engine or name == "channels"}


@dataclass(frozen=True)
class Provenance:
    """What a prediction was made from. `ProjectLabeler.sync` returns it and `Predictions.save` takes it."""

    fingerprint: str
    codes: tuple[int, ...]  # each class id's stored code then, so that a late result survives a reordering


@dataclass(frozen=True)
class Change:
    """What a gesture, or undoing or redoing it, changed."""

    text: str
    images: tuple[int, ...] = ()
    box: Box | None = None  # where, when it is a part of one image
    classes: bool = False  # the classes or groups changed, so any image's class ids may have
    objects: tuple[int, ...] = ()  # the ids of those that a gesture on objects added or changed


def image_name(path: str, plane: int, planes: int) -> str:
    return path if planes == 1 else f"{path} [{plane + 1}/{planes}]"


def to_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def meta_rows(**values: Any) -> dict[str, JsonRow]:
    return {key: JsonRow(key, to_json(value)) for key, value in values.items()}


def digest(value: Any) -> str:
    """A short name for a value that JSON can hold."""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=16).hexdigest()
