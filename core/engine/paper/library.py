"""All the exemplars that have been taught, and the forest over them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...arrays import Progress
from ..base import EncodedExample
from .descriptors import Sketches, Windows, sketch
from .forest import Tree
from .patches import feature_length, window_margin, without_gaps
from .settings import PaperSettings


@dataclass(frozen=True, eq=False)
class ExemplarImage:
    """One taught image, apart from its features."""

    key: Hashable
    shape: np.ndarray
    places: np.ndarray  # exemplars×3: level, top, left
    maps: np.ndarray
    map_shapes: np.ndarray
    _sketches: dict[int, Sketches] = field(default_factory=dict)

    def windows(self, settings: PaperSettings, cell: int) -> Windows:
        level, top, left = self.places.T
        sizes, widths, margin = self.map_shapes.prod(1), self.map_shapes[level, 1], window_margin(settings, cell)
        corners = (sizes.cumsum() - sizes)[level] + (top + margin) * widths + left + margin
        return Windows(self.maps, corners.astype(np.int64), widths.astype(np.int32), settings.label_cells, cell)

    def sketches(self, settings: PaperSettings, cell: int) -> Sketches:
        if cell not in self._sketches:
            self._sketches[cell] = sketch(self.windows(settings, cell))
        return self._sketches[cell]

    def boxes(self, exemplars: np.ndarray, margin: int, side: int) -> np.ndarray:
        """exemplars×4: the square `margin` inside each patch's corner, in the pixels of the image as taught."""
        level, corner = self.places[exemplars, 0], self.places[exemplars, 1:] + margin
        scale = self.shape / self.map_shapes[level]
        return np.hstack([np.floor(corner * scale), np.minimum(np.ceil((corner + side) * scale), self.shape)]).astype(
            int
        )


@dataclass(frozen=True, eq=False)
class Library:
    """Never changed: an update gives a new one, so a labelling in progress is safe."""

    settings: PaperSettings
    sources: tuple[ExemplarImage, ...]
    features: np.ndarray  # uint8 N×D: g_j, source by source
    trees: tuple[Tree, ...]
    _windows: dict[int, Windows] = field(default_factory=dict)
    _sketches: dict[int, Sketches] = field(default_factory=dict)

    @classmethod
    def empty(cls, settings: PaperSettings) -> Library:
        return cls(settings, (), np.zeros((0, feature_length(settings)), np.uint8), (Tree.empty(),) * settings.trees)

    def updated(self, changes: Mapping[Any, EncodedExample | None], progress: Progress) -> Library:
        """With these examples added, replaced or, for None, taken out. The forest is extended, not rebuilt."""
        starts = first_exemplars(self.sources)
        kept = [place for place, source in enumerate(self.sources) if source.key not in changes]
        new = [(key, without_gaps(it, self.settings)) for key in sorted(changes, key=repr) if (it := changes[key])]
        new = [(key, example) for key, example in new if len(example["places"])]
        sources = [self.sources[place] for place in kept]
        sources += [ExemplarImage(key, it["shape"], it["places"], it["labels"], it["map_shapes"]) for key, it in new]
        if not sources:
            return Library.empty(self.settings)
        features = np.concatenate(
            [self.features[starts[place] : starts[place + 1]] for place in kept] + [it["features"] for _, it in new]
        )
        stays = np.repeat(np.isin(np.arange(len(self.sources)), kept), np.diff(starts))
        renumbered = np.where(stays, np.cumsum(stays) - 1, -1)
        windows = _joined_windows(sources, self.settings, self.settings.cell)
        trees = []
        for number, tree in enumerate(self.trees):
            progress("Growing the forest", number, len(self.trees))
            rng = np.random.default_rng([self.settings.seed, number, len(features)])
            trees.append(tree.updated(renumbered, features, windows, self.settings, rng))
        progress("Growing the forest", len(trees), len(trees))
        return Library(self.settings, tuple(sources), features, tuple(trees), {self.settings.cell: windows})

    def windows(self, cell: int) -> Windows:
        if cell not in self._windows:
            self._windows[cell] = _joined_windows(list(self.sources), self.settings, cell)
        return self._windows[cell]

    def sketches(self, cell: int) -> Sketches:
        if cell not in self._sketches:
            parts = [source.sketches(self.settings, cell) for source in self.sources]
            self._sketches[cell] = Sketches(
                np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum(),
                np.concatenate([part.labels for part in parts]),
                np.concatenate([part.means for part in parts]),
            )
        return self._sketches[cell]


def first_exemplars(sources: tuple[ExemplarImage, ...]) -> np.ndarray:
    """The number of each source's first exemplar, then the number of exemplars."""
    return np.cumsum([0, *(len(source.places) for source in sources)])


def _joined_windows(sources: list[ExemplarImage], settings: PaperSettings, cell: int) -> Windows:
    parts = [source.windows(settings, cell) for source in sources]
    offsets = np.cumsum([0, *(len(part.maps) for part in parts[:-1])])
    return Windows(
        np.concatenate([part.maps for part in parts]),
        np.concatenate([part.corners + offset for part, offset in zip(parts, offsets, strict=True)]),
        np.concatenate([part.widths for part in parts]),
        settings.label_cells,
        cell,
    )
