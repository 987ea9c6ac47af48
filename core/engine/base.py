"""What a preset's engine takes and gives. `Labeler` does the rest: checks, scales, tiles and caches."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from ..arrays import Box, Progress, Sliceable
from ..features.extractor import Extractor
from ..features.view import View
from .decoder.model import Decoder

Decoders = Sequence[Decoder]

EncodedExample = dict[str, np.ndarray]
"""All that an engine keeps of one labelled view. Plain numeric arrays, so that it can be cached, saved and sent.

So that it can serve another class list, an array that depends on the classes either holds class ids (-1 for none)
and has a name that starts with "labels", or has a class on each place of its last axis and a name that starts with
"counts".

Of labels that were finished before some classes existed, `Labeler` adds those ids as `labels_later`, and `firm`, which
is true for the rows×columns patches that hold strokes.
"""

EncodedSet = Mapping[Any, EncodedExample]
"""A training set as an engine takes it. A key names its example's content, and keys sort by `repr`."""


@dataclass(frozen=True)
class Candidate:
    """One exemplar that the solver weighed for a patch."""

    key: Hashable  # what it was taught as
    box: Box  # its patch in that image
    labels: np.ndarray  # its label descriptor: B×B×K histograms
    weight: float  # the solver's coefficient; a patch's weights sum to 1
    distance: float  # between the two patches' features
    swapped_in: bool = False  # it joined the candidate set in this iteration


class Planes(Sliceable, Protocol):
    """An array, or a lazy one that can also give its maximum over the first axis."""

    def max(self, axis: Literal[0], /) -> Any: ...


@dataclass(frozen=True)
class Estimate:
    """One iteration's answer for a view. It never changes once it is yielded. Places are in the view's pixels."""

    probabilities: Callable[[], Planes]  # float32 K×h×w covering the view, at any resolution; called when needed
    labels: Callable[[], np.ndarray] | None = None  # h×w, when not simply the likeliest class
    segments: np.ndarray | None = None  # h×w segment numbers
    objective: float | None = None
    candidates: Callable[[int, int], tuple[Box, list[Candidate]]] | None = None  # the patch at (row, column)
    influence: Callable[[Hashable, np.ndarray], np.ndarray] | None = None  # weight on a mask of an example, h×w
    extras: Mapping[str, Any] = field(default_factory=dict)  # what only this preset has
    classes: np.ndarray | None = None  # the class id of each plane and label, in rising order, if not all are there
    unfamiliar: float = 0.0  # the share of the view that is unlike all that was taught, if the engine can tell


@dataclass(frozen=True)
class Setup:
    """What every engine is made from."""

    classes: int
    groups: Mapping[str, Sequence[int]]  # users' groups of classes
    extractor: Extractor
    progress: Progress


class Model(Protocol):
    def predict(
        self, view: View, fixed: np.ndarray | None, *, live: bool, decoders: Decoders = ()
    ) -> Iterator[Estimate]:
        """Yield each iteration; without `live` only the last is wanted. `fixed` is int16 H×W, -1 where free.

        `decoders` are mixed in, in turn. Only the tiled engines are given any.
        """
        ...


class Engine(Protocol):
    """One method of labelling. Several threads may use it."""

    def encode(self, view: View, labels: np.ndarray) -> EncodedExample:
        """What `fit` needs of a view and its int16 H×W labels, -1 unlabelled."""
        ...

    def check(self, example: EncodedExample) -> bool:
        """Whether arrays read from a file fit each other as `encode`'s do, so that no kernel reads out of bounds."""
        ...

    def fit(self, examples: EncodedSet) -> Model:
        """The model of one or more examples."""
        ...

    def preview(self, examples: EncodedSet, view: View, fixed: np.ndarray | None) -> Estimate | None:
        """A rough answer to the view's newest labels that needs no fit, if the engine has one."""
        return None
