"""Keeping an engine's lessons in step with what is taught, at the scales that the taught images call for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, Sliceable
from ..cache import Arrays, DiskCache, digest
from ..engine.base import Engine, Lesson
from ..errors import BackboneUnavailable, ExampleError, LikewiseError
from ..features.view import View
from .examples import Example, channels_of
from .intensity import Intensity, coarse_scale, crops, has_fixed_range, measured_range
from .result import Source
from .scale import choose_scale
from .sheet import Frame, Sheet, Tile, working_labels

Viewer = Callable[[Sheet, Tile], View]


@dataclass(frozen=True)
class Scales:
    channels: int  # 0 while nothing is taught; 3 stands for grey too
    intensity: Intensity  # empty while only 8-bit images are taught
    working: float
    enlarge: bool


@dataclass(frozen=True)
class Frozen:
    """Lessons without their images. Each is named for its content."""

    classes: Sequence[str]
    scales: Scales
    lessons: dict[str, tuple[Source, Lesson]]
    weights_id: str | None  # the backbone's; format 1 did not record it

    def renumbered(self, names: Sequence[str | None], classes: Sequence[str]) -> Frozen:
        """For another class list, in which its own are called `names`. Classes that it lacks become unlabelled."""
        if tuple(classes) == tuple(names):
            return self
        ids = np.array(
            [*(classes.index(name) if name and name in classes else UNLABELLED for name in names), UNLABELLED]
        )

        def converted(name: str, array: np.ndarray) -> np.ndarray:
            if name.startswith("labels"):
                return ids.astype(np.int16)[array]
            return array @ (ids[:-1, None] == np.arange(len(classes))) if name.startswith("counts") else array

        lessons = {}
        for key, (source, lesson) in self.lessons.items():
            arrays = {name: converted(name, array) for name, array in lesson.items()}
            kept = [a.max(initial=-1) >= 0 for name, a in arrays.items() if name.startswith("labels")]
            if any(kept) or any(a.any() for name, a in arrays.items() if name.startswith("counts")):
                lessons[digest(key, ids)] = source, arrays
        return Frozen(classes, self.scales, lessons, self.weights_id)


class Syllabus:
    """An engine knows a lesson by a digest of its pixels and labels, so names and order can't affect a result."""

    def __init__(
        self, engine: Engine, recipe: str, store: DiskCache, view: Viewer, scale: float | None, tiled: bool
    ) -> None:
        self._engine, self._recipe, self._store, self._view = engine, recipe, store, view
        self._scale, self._tiled = scale, tiled
        self.examples: dict[Hashable, Example] = {}
        self.sources: dict[Hashable, Source] = {}  # replaced, never changed, since results keep it
        self._seed: Frozen | None = None
        self._scales: Scales | None = None
        self._studied: dict[Hashable, tuple[str, Scales, dict[str, Source]]] = {}
        self._lessons: dict[str, Lesson] = {}
        self._current = True

    def copy(self, engine: Engine) -> Syllabus:
        twin = copy(self)
        twin._engine, twin.examples, twin._studied, twin._lessons = engine, dict(self.examples), dict(self._studied), {}
        for name, lesson in self._lessons.items():
            twin._learn(name, lesson)
        return twin

    def taught_classes(self) -> set[int]:
        taught = set()
        for name, array in (item for lesson in self._lessons.values() for item in lesson.items()):
            if name.startswith("labels"):
                taught.update(np.flatnonzero(np.bincount(array.ravel() + 1)[1:]).tolist())
            elif name.startswith("counts"):
                taught.update(np.flatnonzero(array.reshape(-1, array.shape[-1]).any(0)).tolist())
        return taught

    def add(self, key: Hashable, example: Example) -> None:
        if key not in self.examples or self.examples[key].stamp != example.stamp:
            self.examples[key] = example
            self._scales, self._current = None, False

    def remove(self, key: Hashable) -> None:
        if self.examples.pop(key, None) is not None:
            self._studied.pop(key, None)
            self._scales, self._current = None, False

    def seed(self, frozen: Frozen) -> None:
        self._seed, self._scales, self._current = frozen, None, False

    @property
    def fingerprint(self) -> str:
        seeded = self._seed and (self._seed.scales, sorted(self._seed.lessons))
        return digest(self._scale, seeded, sorted(example.stamp for example in self.examples.values()))

    def scales(self, progress: Progress) -> Scales:
        if self._scales is None:
            self._scales = self._chosen(progress)
        return self._scales

    def _chosen(self, progress: Progress) -> Scales:
        channels = self._seed.scales.channels if self._seed else 0
        surveys = []
        for index, (key, example) in enumerate(self.examples.items()):
            if not example.surveyed:
                progress("Reading examples", index, len(self.examples))
            with _reading(key):
                survey = example.survey(self._store)
            if len(survey["sizes"]):
                channels = _matching(survey["channels"].item(), channels, example.name)
                surveys.append(survey)
        if self._seed:
            return self._seed.scales
        ranges = [np.broadcast_to(s["range"], (channels, 2)) for s in surveys if len(s["range"])]
        working = self._scale or choose_scale(np.array([survey["sizes"][0] for survey in surveys]))
        return Scales(channels, coarse_scale(ranges) if ranges else (), working, self._scale is None)

    def frame(self, image: Sliceable, progress: Progress) -> Frame:
        scales = self.scales(progress)
        if has_fixed_range(image.dtype):
            intensity = ((0.0, 255.0 if image.dtype == np.uint8 else 1.0),)
        elif scales.intensity:
            grey = channels_of(image, "The image") == 1
            intensity = ((min(min(scales.intensity)), max(map(max, scales.intensity))),) if grey else scales.intensity
        else:
            measured = measured_range(crops(image))
            intensity = coarse_scale([measured]) if len(measured) else ((0.0, 1.0),)
        return Frame(intensity, scales.working, scales.enlarge, self._tiled)

    def check(self, image: Sliceable, progress: Progress) -> None:
        _matching(channels_of(image, "The image"), self.scales(progress).channels, "The image")

    def study(self, progress: Progress) -> None:
        if self._current:
            return
        scales = self.scales(progress)
        due = [key for key, e in self.examples.items() if self._studied.get(key, ())[:2] != (e.stamp, scales)]
        for index, key in enumerate(due):
            progress("Learning from examples", index, len(due))
            with _reading(key):
                self._studied[key] = self.examples[key].stamp, scales, self._study(key, scales, progress)
        sources: dict[Hashable, Source] = {}
        for name, (source, lesson) in self._seed.lessons.items() if self._seed else ():
            self._learn(name, lesson)
            sources[name] = source
        for _, _, named in self._studied.values():
            sources.update(named)
        for name in self._lessons.keys() - sources.keys():
            self._engine.forget(name)
            del self._lessons[name]
        self.sources, self._current = sources, True

    def _learn(self, name: str, lesson: Lesson) -> None:
        if name not in self._lessons:
            self._engine.learn(name, lesson)
            self._lessons[name] = lesson

    def _study(self, key: Hashable, scales: Scales, progress: Progress) -> dict[str, Source]:
        """Learn each labelled tile of an example that is new. A warm cache answers without opening the image."""
        example = self.examples[key]
        sheet = cache(lambda: Sheet(example.image, self.frame(example.image, progress)))
        pieces = cache(example.pieces)

        def own_labels(tile: Tile) -> np.ndarray:
            cores = [
                (inner, v[inner.within(b).slices]) for b, v in pieces() if not (inner := b.clipped(tile.core)).empty
            ]
            return working_labels(cores, tile.extent, sheet().shrink)

        def lesson(tile: Tile) -> Lesson:
            view = self._view(sheet(), tile)
            labels = own_labels(tile) if view.absent is None else np.where(view.absent, UNLABELLED, own_labels(tile))
            return self._engine.study(view, labels) if labels.max() >= 0 else {}

        def contents() -> Arrays:
            tiles = list(dict.fromkeys(tile for box, _ in pieces() for tile in sheet().tiles(box)))
            names = []
            for index, tile in enumerate(tiles):
                if len(tiles) > 1:
                    progress("Reading labelled tiles", index, len(tiles))
                names.append(bytes.fromhex(digest(self._view(sheet(), tile).key, own_labels(tile))))
            places = [(*sheet().bounds, *tile.core, *tile.extent, sheet().shrink) for tile in tiles]
            return {"places": np.array(places, np.int64), "names": np.frombuffer(b"".join(names), np.uint8)}

        listed = self._store.fetch(digest("tiles", self._recipe, example.stamp, scales), contents)
        sources = {}
        for index, (place, raw) in enumerate(
            zip(listed["places"].tolist(), listed["names"].reshape(-1, 16), strict=True)
        ):
            name, tile = raw.tobytes().hex(), Tile(Box(*place[4:8]), Box(*place[8:12]))
            if name not in self._lessons:
                if index:
                    progress("Learning from tiles", index, len(listed["places"]))
                if not (studied := self._store.fetch(digest(self._recipe, name), partial(lesson, tile))):
                    continue
                self._learn(name, studied)
            sources[name] = Source(key, Box(*place[:4]), tile, place[12])
        return sources

    def frozen(self, classes: Sequence[str], weights_id: str, progress: Progress) -> Frozen:
        self.study(progress)
        lessons = {name: (replace(self.sources[name], key=None), lesson) for name, lesson in self._lessons.items()}
        return Frozen(classes, self.scales(progress), lessons, weights_id)


@contextmanager
def _reading(key: Hashable) -> Iterator[None]:
    try:
        yield
    except BackboneUnavailable:
        raise
    except LikewiseError as error:
        raise ExampleError(str(error), key) from error


def _matching(channels: int, taught: int, name: str) -> int:
    """The channels of the taught images once this one joins them. Grey and RGB go together."""
    channels = 3 if channels == 1 else channels
    if taught and channels != taught:
        had, has = ("1 or 3" if count == 3 else count for count in (taught, channels))
        raise LikewiseError(f"{name} has {has} channels, but the labelled images have {had}.")
    return channels
