"""The taught images, the scales that they decide, and their labelled tiles as the engine encoded them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, Sliceable
from ..cache import Arrays, DiskCache, digest
from ..engine.base import EncodedExample, Engine
from ..engine.decoder.model import Decoder
from ..errors import BackboneUnavailable, ExampleError, LikewiseError
from ..features.view import FEATURES_VERSION, View
from .channel_choice import MANY, choose_channels
from .channels import ChosenChannels
from .counting import Counting, working_numbers
from .examples import Example, Pieces
from .exposure import Exposures, IntensitySample, cached_sample, exposure_of, fit_exposures, sample_intensity
from .intensity import Intensity, coarse_scale, has_fixed_range
from .scale import choose_scale
from .tiling import EncodedTile, Preprocessing, Tile, TileGrid, working_labels


@dataclass(frozen=True)
class Scales:
    """How the training set has images prepared. A model file keeps these, so that it labels as it always did."""

    channels: int  # 0 while nothing is taught; 3 stands for grey too
    intensity: Intensity  # spans the taught images of more than 8 bits; it serves where no exposure can be matched
    working: float  # backbone pixels for each image pixel
    enlarge: bool  # whether a small image is enlarged beyond that
    version: int = 1  # the `FEATURES_VERSION` of its time; format 1 did not record it
    picked: tuple[int, ...] = ()  # the channels that the engine sees, numbered from 1, if not all
    exposures: Exposures = field(default=Exposures(), compare=False, repr=False)  # caches use each image's own instead

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Scales:
        exposures = Exposures.from_json(**fields["exposures"]) if "exposures" in fields else Exposures()
        tuples = {"intensity": tuple(map(tuple, fields["intensity"])), "picked": tuple(fields.get("picked", ()))}
        return replace(cls(**fields), **tuples, exposures=exposures)

    def default_intensity(self, sample: IntensitySample) -> Intensity:
        """The range of an image's type, or else of the taught images, or else roughly its own."""
        if has_fixed_range(sample.pairs.dtype):
            return ((0.0, 255.0 if sample.pairs.dtype == np.uint8 else 1.0),)
        if not self.intensity:
            return coarse_scale([sample.ranges]) if len(sample.ranges) else ((0.0, 1.0),)
        if len(sample.ranges) == 1:
            return ((min(min(self.intensity)), max(map(max, self.intensity))),)
        return self.intensity

    def intensity_of(self, sample: IntensitySample) -> Intensity:
        default = self.default_intensity(sample)
        return default if self.version == 1 else exposure_of(sample, default, self.exposures)


@dataclass(frozen=True)
class SavedSet:
    """A training set without its images: the content of a model file. Each tile is named by a digest."""

    classes: Sequence[str]
    scales: Scales
    tiles: dict[str, EncodedTile]
    weights_id: str | None  # the backbone's; format 1 did not record it
    decoders: tuple[Decoder, ...] = ()

    def renumbered(self, names: Sequence[str | None], classes: Sequence[str]) -> SavedSet:
        """For another class list, in which its own are called `names`. Classes that it lacks become unlabelled."""
        if tuple(classes) == tuple(names):
            return self
        ids = np.array([classes.index(name) if name and name in classes else UNLABELLED for name in [*names, None]])

        def converted(name: str, array: np.ndarray) -> np.ndarray:
            if name.startswith("labels"):
                return ids.astype(np.int16)[array]
            return array @ (ids[:-1, None] == np.arange(len(classes))) if name.startswith("counts") else array

        tiles = {
            digest(key, ids): replace(tile, arrays=arrays)
            for key, tile in self.tiles.items()
            if classes_in(arrays := {name: converted(name, array) for name, array in tile.arrays.items()})
        }
        return replace(self, classes=classes, tiles=tiles, decoders=tuple(d.renumbered(ids) for d in self.decoders))


def classes_in(example: EncodedExample) -> set[int]:
    found = [
        np.bincount(a.ravel() + 1)[1:]
        for name, a in example.items()
        if name.startswith("labels") and name != "labels_later"
    ]
    found += [a.reshape(-1, a.shape[-1]).any(0) for name, a in example.items() if name.startswith("counts")]
    return {class_id for counts in found for class_id in np.flatnonzero(counts).tolist()}


class ExampleReader:
    """A taught image's tiles at the working scale. Nothing is read until it is needed."""

    def __init__(self, example: Example, grid: Callable[[Sliceable], TileGrid], counting: Counting) -> None:
        self._example, self._grid, self._counting = example, grid, counting

    @cached_property
    def grid(self) -> TileGrid:
        return self._grid(self._example.image)

    @cached_property
    def pieces(self) -> Pieces:
        return self._example.pieces()

    def labels(self, tile: Tile) -> np.ndarray:
        """int16 H×W: those that were given in the tile's core."""
        cores = [(part, v[part.within(b).slices]) for b, v in self.pieces if not (part := b.clipped(tile.core)).empty]
        return working_labels(cores, tile.extent, self.grid.shrink)

    def objects(self, tile: Tile) -> np.ndarray:
        return working_numbers(self._example.objects, tile.extent, self.grid.shrink)

    def later(self, tile: Tile) -> Arrays:
        """What engines are told of classes that were added after the labels were finished."""
        if not self._example.later:
            return {}
        drawn = working_labels(self._example.strokes, tile.extent, self.grid.shrink) >= 0
        firm = np.zeros(self.grid.view(tile).grid, bool)
        firm[tuple((np.argwhere(drawn) * firm.shape // drawn.shape).T)] = True
        return {"labels_later": np.array(self._example.later, np.int16), "firm": firm}

    def read(self, tile: Tile) -> tuple[View, np.ndarray, np.ndarray]:
        """The view, its labels with the background that its objects imply, and its object numbers."""
        view, numbers = self.grid.view(tile), self.objects(tile)
        labels = self._counting.completed(view, self.labels(tile), numbers)
        if view.absent is None:
            return view, labels, numbers
        return view, np.where(view.absent, UNLABELLED, labels), np.where(view.absent, 0, numbers)


class TrainingSet:
    """A tile is named by a digest of its pixels and labels, so keys and the order of teaching can't affect a result.

    `recipe` names all else that decides how `engine` encodes one. `preprocessing` is an image's, but for its scales.
    """

    def __init__(
        self, engine: Engine, recipe: str, preprocessing: Preprocessing, scale: float | None, counting: Counting
    ) -> None:
        self._engine, self._recipe, self._preprocessing, self._scale = engine, recipe, preprocessing, scale
        self._store, self.counting = DiskCache(), counting
        self.examples: dict[Hashable, Example] = {}
        self._seed: SavedSet | None = None
        self._encoded: dict[Hashable, tuple[str, Preprocessing, dict[str, EncodedTile]]] = {}
        self._scales: Scales | None = None  # this and the next are None while out of date
        self._tiles: dict[str, EncodedTile] | None = None

    def copy(self) -> TrainingSet:
        twin = copy(self)
        twin.examples, twin._encoded = dict(self.examples), dict(self._encoded)
        return twin

    def add(self, key: Hashable, example: Example) -> None:
        if key not in self.examples or self.examples[key].stamp != example.stamp:
            self.examples[key] = example
            self._scales = self._tiles = None

    def remove(self, key: Hashable) -> None:
        if self.examples.pop(key, None) is not None:
            self._encoded.pop(key, None)
            self._scales = self._tiles = None

    def seed(self, frozen: SavedSet) -> None:
        self._seed, self._scales, self._tiles = frozen, None, None

    @property
    def fingerprint(self) -> str:
        seeded = self._seed and (self._seed.scales, sorted(self._seed.tiles))
        return digest(self._recipe, self._scale, seeded, sorted(example.stamp for example in self.examples.values()))

    def scales(self, progress: Progress) -> Scales:
        self._scales = self._scales or self._choose_scales(progress)
        return self._scales

    def _choose_scales(self, progress: Progress) -> Scales:
        channels, labelled = self._seed.scales.channels if self._seed else 0, {}
        for index, (key, example) in enumerate(self.examples.items()):
            if not example.surveyed:
                progress("Reading examples", index, len(self.examples))
            with _reading(key):
                if len((survey := example.survey(self._store))["sizes"]):
                    labelled[key] = survey
                example.intensity_sample(self._store)
            if key in labelled:
                channels = matching_channels(survey["channels"].item(), channels, example.name)
        picked = self._seed.scales.picked if self._seed else ()
        if channels >= MANY and not self._seed:
            picked = choose_channels([labelled[key] for key in sorted(labelled, key=lambda k: self.examples[k].stamp)])
        examples = [self.examples[key].narrowed(picked) for key in labelled]
        surveys, samples = (
            [e.survey(self._store) for e in examples],
            [e.intensity_sample(self._store) for e in examples],
        )
        if self._seed:
            scales = self._seed.scales
        else:
            ranges = [np.broadcast_to(s["range"], (len(picked) or channels, 2)) for s in surveys if len(s["range"])]
            working = self._scale or choose_scale(np.array([survey["sizes"][0] for survey in surveys]))
            common = coarse_scale(ranges) if ranges else ()
            scales = Scales(channels, common, working, self._scale is None, FEATURES_VERSION, picked)
        if scales.version == 1:
            return scales
        defaults = [scales.default_intensity(sample) for sample in samples]
        return replace(scales, exposures=fit_exposures(samples, defaults, scales.exposures))

    def grid(self, image: Sliceable, progress: Progress) -> TileGrid:
        """An image on this training set's scales."""
        scales = self.scales(progress)
        if scales.picked and len(image.shape) == 3:  # a plane alone only asks where the tiles lie
            image = ChosenChannels(image, scales.picked)
        content = getattr(image, "content_key", None)
        sample = cached_sample(content, image, self._store) if content else IntensitySample.of(sample_intensity(image))
        return TileGrid(image, self._prepared(scales, sample))

    def _prepared(self, scales: Scales, sample: IntensitySample) -> Preprocessing:
        how = replace(self._preprocessing, scale=scales.working, enlarge=scales.enlarge, version=scales.version)
        return replace(how, intensity=scales.intensity_of(sample))

    def tiles(self, progress: Progress) -> dict[str, EncodedTile]:
        """Every labelled tile, the seed's too. It is the same dictionary, unchanged, until something is taught."""
        if self._tiles is None:
            scales = self.scales(progress)
            wanted = {
                key: (
                    (seen := example.narrowed(scales.picked)).stamp,
                    self._prepared(scales, seen.intensity_sample(self._store)),
                )
                for key, example in self.examples.items()
            }
            due = [key for key in wanted if self._encoded.get(key, ())[:2] != wanted[key]]
            for index, key in enumerate(due):
                progress("Learning from examples", index, len(due))
                with _reading(key):
                    self._encoded[key] = *wanted[key], self._encode(key, wanted[key][1], progress)
            own = {name: tile for *_, tiles in self._encoded.values() for name, tile in tiles.items()}
            self._tiles = (self._seed.tiles if self._seed else {}) | own
        return self._tiles

    def reader(self, key: Hashable, progress: Progress) -> ExampleReader:
        example = self.examples[key].narrowed(self.scales(progress).picked)
        how = self._prepared(self.scales(progress), example.intensity_sample(self._store))
        return ExampleReader(example, partial(TileGrid, how=how), self.counting)

    @property
    def seed_decoders(self) -> tuple[Decoder, ...]:
        return self._seed.decoders if self._seed else ()

    def _encode(self, key: Hashable, how: Preprocessing, progress: Progress) -> dict[str, EncodedTile]:
        """Each labelled tile of an example. A warm cache answers without opening the image."""
        example, known = (
            self.examples[key].narrowed(self.scales(progress).picked),
            self._encoded.get(key, ("", None, {}))[2],
        )
        reader = self.reader(key, progress)

        def encoded(tile: Tile) -> EncodedExample:
            view, labels, numbers = reader.read(tile)
            if labels.max() < 0:
                return {}
            return self._engine.encode(view, labels) | self.counting.encode(view, labels, numbers) | reader.later(tile)

        def contents() -> Arrays:
            tiles = list(dict.fromkeys(tile for box, _ in reader.pieces for tile in reader.grid.tiles(box)))
            listed = {}
            for index, tile in enumerate(tiles):
                if len(tiles) > 1:
                    progress("Reading labelled tiles", index, len(tiles))
                place = np.array([*reader.grid.bounds, *tile.core, *tile.extent, reader.grid.shrink])
                outlined = [reader.objects(tile)] if len(example.objects) else []
                listed[
                    digest(reader.grid.view(tile).key, reader.labels(tile), *outlined, *reader.later(tile).values())
                ] = place
            return listed

        tiles, listed = {}, self._store.fetch(digest("tiles", self._recipe, example.stamp, how), contents)
        for index, (name, place) in enumerate(sorted(((n, p.tolist()) for n, p in listed.items()), key=lambda i: i[1])):
            tile = Tile(Box(*place[4:8]), Box(*place[8:12]))
            if index and name not in known:
                progress("Learning from tiles", index, len(listed))
            make = partial(self._store.fetch, digest(self._recipe, name), partial(encoded, tile))
            if arrays := known[name].arrays if name in known else make():
                tiles[name] = EncodedTile(key, Box(*place[:4]), tile, place[12], arrays)
        return tiles


@contextmanager
def _reading(key: Hashable) -> Iterator[None]:
    try:
        yield
    except BackboneUnavailable:
        raise
    except LikewiseError as error:
        raise ExampleError(str(error), key) from error


def matching_channels(channels: int, taught: int, name: str) -> int:
    """The channels of the taught images once this one joins them. Grey and RGB go together."""
    channels = 3 if channels == 1 else channels
    if taught and channels != taught:
        had, has = ("1 or 3" if count == 3 else count for count in (taught, channels))
        raise LikewiseError(f"{name} has {has} channels, but the labelled images have {had}.")
    return channels
