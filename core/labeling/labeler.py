"""The one way in to the engines, for the window, the command line, benchmarks and scripts."""

from __future__ import annotations

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..annotations import Instances
from ..arrays import UNLABELLED, Box, Progress, Sliceable, no_progress
from ..cache import DiskCache, digest
from ..classes import Cleanup
from ..engine import presets
from ..engine.base import Estimate, Model, Setup
from ..engine.decoder.model import Decoder
from ..engine.objects import finder
from ..errors import LikewiseError
from ..features.backbone import make_backbone
from ..features.extractor import Extractor
from ..features.view import View
from ..parallel import plain_blas
from . import decoding, distilling
from .channels import checked_channels, with_channels
from .cleaning import Cleaning, cleaned_piece
from .counting import Counting
from .examples import Example, channels_of, check_label_map, labelled_pieces
from .intensity import absent
from .result import Result, TileResult
from .tiling import Preprocessing, Tile, TileGrid, working_labels
from .training_set import SavedSet, TrainingSet, classes_in, matching_channels

Adjust = Callable[[Tile, Estimate], Estimate]
SCALES = (1 / 64, 3.5)


class Labeler:
    """Learns from labelled pixels of some images, and labels others likewise. Use it from one thread at a time.

    `settings` overrides the engine's own, by name; its `channels` are those to look at, numbered from 1.
    `groups` maps a group's name to its class ids. `weights` is a
    folder with the backbone's `model.safetensors`. `scale` is the working scale, which is else chosen from the labels.
    `counted` names the classes whose pixels make objects.
    """

    def __init__(
        self,
        classes: Sequence[str],
        engine: str = "default",
        *,
        counted: Sequence[str] = (),
        settings: Mapping[str, Any] | None = None,
        groups: Mapping[str, Sequence[int]] | None = None,
        weights: Path | str | None = None,
        scale: float | None = None,
        progress: Progress = no_progress,
    ) -> None:
        if scale is not None and not SCALES[0] <= scale <= SCALES[1]:
            raise LikewiseError(f"The working scale must be from {SCALES[0]:.3f} to {SCALES[1]}, not {scale}.")
        self.classes, self.engine, self.progress = tuple(classes), engine, progress
        self.groups = {name: list(members) for name, members in (groups or {}).items()}
        chosen = presets.engine_settings(engine, settings)
        self.settings: dict[str, Any] = dataclasses.asdict(chosen)
        self._channels = checked_channels((settings or {}).get("channels"))
        self.settings |= {"channels": self._channels} if self._channels else {}
        self._backbone = make_backbone(presets.backbone_name(chosen), weights, lambda *a: self.progress(*a))
        self.engine_id = presets.engine_id(engine, self.settings, weights)
        self._extractor = Extractor(self._backbone)
        setup = Setup(len(self.classes), self.groups, self._extractor, lambda *a: self.progress(*a))
        self._engine = presets.build(setup, chosen)
        self._counting = Counting(self.classes, [counted] if isinstance(counted, str) else counted, self._extractor)
        self.counted = tuple(self.classes[index] for index in self._counting.counted)
        recipe = self._recipe = digest(self.engine_id, len(self.classes), self.groups, *self._counting.counted)
        preprocessing = Preprocessing(self._backbone.stride, self._backbone.preferred_size, engine in presets.TILED)
        self._training = TrainingSet(self._engine, recipe, preprocessing, scale and float(scale), self._counting)
        self._fitted: tuple[object, Model] | None = None  # the training set's tiles, and their model
        self._finder = finder.ObjectFinder([])  # fitted with the model
        self._cleaning: Cleaning | None = None
        self._seed_cleanups: dict[int, Cleanup] = {}
        self.decoder: Decoder | None = None
        """The one that `train` made last. A stored one may be put here: it counts for as long as its labels stand."""
        self.student: distilling.Student | None = None
        """For the length of a job, one from `distilled`. It answers for the tiles that it is sure of."""

    def prepare(self) -> None:
        """Load the backbone now, downloading it if need be. Raises `BackboneUnavailable`."""
        self._backbone.load()

    @property
    def device(self) -> str:
        """Where the features are computed, and why not on a GPU if one is there."""
        return self._backbone.load()

    def teach(
        self,
        key: Hashable,
        image: Sliceable,
        labels: Sliceable,
        *,
        objects: Sliceable | Instances | None = None,
        later: Sequence[int] = (),
        strokes: Sliceable | None = None,
        stamp: str | None = None,
    ) -> None:
        """Replace what `key` taught with H×W `labels`, -1 unlabelled. The image is kept, so don't write to it.

        `objects` are whole outlines: H×W object numbers with 0 for none, or `Instances`.
        `later` are the classes that did not exist when the labels were finished. Labels that resemble those stop
        teaching, except where the label map `strokes` has any.
        The work waits for the next `study`, `label` or `steps`. A `stamp` names the content of all the arrays.
        """
        image, stamp = with_channels(image, self._channels), stamp and f"{stamp}{self._channels or ''}"

        @cache
        def outlined() -> Instances:
            check_label_map(labels, image, f"The labels of {key!r}")
            return self._instances(objects, image, labels, f"The objects of {key!r}")

        if isinstance(objects, np.ndarray):  # the caller may go on drawing in it
            outlined()
        read = Instances if objects is None else outlined
        self._training.add(key, Example(repr(key), image, labels, len(self.classes), stamp, read, later, strokes))

    def _instances(
        self, objects: Sliceable | Instances | None, image: Sliceable, labels: Sliceable | None, name: str
    ) -> Instances:
        if objects is not None and not isinstance(objects, Instances):
            check_label_map(objects, image, name)
        return Instances() if objects is None else self._counting.instances(objects, labels, name)

    def clean(self, cleanups: Sequence[Cleanup] | None = None, *, background: int | None = None) -> None:
        """Tidy all results from now on, by a `Cleanup` for each class or else by what the labels suggest.

        With a `background` class, only holes of that class are filled.
        """
        wanted = Cleaning(cleanups or [Cleanup()] * len(self.classes), background, self._seed_cleanups)
        if len(wanted.cleanups) != len(self.classes):
            raise LikewiseError(f"There are {len(wanted.cleanups)} cleanups for {len(self.classes)} classes.")
        if not self._cleaning or self._cleaning.recipe != wanted.recipe:
            self._cleaning = wanted

    @property
    def cleaning(self) -> tuple[list[Cleanup], int | None] | None:
        """The arguments of `clean` with the suggested sizes filled in. None if results are not cleaned."""
        own, examples = self._cleaning, self._training.examples.values()
        return own and (own.resolved(examples, self._counting.counted), own.background)

    def suggested_cleanup(self) -> list[Cleanup]:
        """Each class's sizes as its labels suggest them. For a counted class, the least size is the object finder's."""
        own = self._cleaning or Cleaning([Cleanup()] * len(self.classes))
        found = own.suggested(self._training.examples.values(), self._counting.counted)
        shrink = max((tile.shrink for tile in self._training.tiles(self.progress).values()), default=1)
        least = round((self._finder.least_area or 0) * shrink**2)
        return [
            each._replace(least_size=least) if k in self._counting.counted else each for k, each in enumerate(found)
        ]

    def forget(self, key: Hashable) -> None:
        self._training.remove(key)

    @property
    def keys(self) -> list[Hashable]:
        return list(self._training.examples)

    @property
    def taught_classes(self) -> set[int]:
        """The ids of the classes that have labels, in the examples or the seed."""
        return {k for tile in self._training.tiles(self.progress).values() for k in classes_in(tile.arrays)}

    def copy(self) -> Labeler:
        """One with the same identity, which later teaching leaves alone and another thread may use."""
        twin = copy.copy(self)
        twin._training = self._training.copy()
        return twin

    def study(self) -> None:
        """Encode all that was taught since last time. If `progress` cancels it, the next call carries on.

        Raises `ExampleError` for an example that can't be read.
        """
        self._training.tiles(self.progress)

    def train(self, steps: int | None = None, *, background: bool = False) -> None:
        """Train the decoder on what is taught, in a child process. It is seeded, and the cache keeps the result.

        With strokes alone it does nothing.
        `steps` stands in for the number that suits the labels. In the `background`, it takes only idle time.
        """
        if self.trained and steps is None:
            return
        tiles, seeded = self._training.tiles(self.progress), self._training.seed_decoders

        def trained() -> dict[str, np.ndarray]:
            trainer = decoding.DecoderTrainer(
                self._training, self._engine, self._extractor, self._model(), seeded, self.progress
            )
            decoder = trainer.train(len(self.classes), steps, background=background)
            decoder.basis["recipe"] = self._recipe
            return {"decoder": np.frombuffer(decoder.to_bytes(), np.uint8)}

        if self._trainable:
            key = digest(decoding.REVISION, self._recipe, sorted(tiles), [decoder.id for decoder in seeded], steps)
            self.decoder = Decoder.from_bytes(DiskCache().fetch(key, trained)["decoder"].tobytes())

    def distilled(self, places: Iterable[tuple[Sliceable, Box]], steps: int) -> distilling.Student | None:
        """A quick stand-in for this model, learnt and checked on some images' `regions`. None if it falls short."""
        views = (grid.view(tile) for image, box in places for grid in [self._grid(image)] for tile in grid.tiles(box))

        def teacher(view: View) -> Estimate:
            return deque(self._estimates(view, None, False), maxlen=1)[0]

        return distilling.distil(views, teacher, np.array(sorted(self.taught_classes)), steps, self.progress)

    @property
    def trained(self) -> bool:
        """Whether `train` has nothing to do."""
        tiles = self._training.tiles(self.progress)
        return not self._trainable or (
            self.decoder is not None and decoding.is_current(self.decoder, tiles, self._recipe)
        )

    @property
    def _trainable(self) -> bool:
        """Whether two classes are taught, with a mask or an outlined object among the labels."""
        own = [t.arrays for t in self._training.tiles(self.progress).values() if t.key in self._training.examples]
        found: set[int] = set()
        return (
            self.engine in presets.TILED
            and any(decoding.is_mask(example) or "objects_areas" in example for example in own)
            and any(found.update(classes_in(example)) or len(found) > 1 for example in own)
        )

    @property
    def decoders_in_use(self) -> tuple[Decoder, ...]:
        """The seed's, and then `decoder` if it helps and no label that it learnt from was undone or changed."""
        own, seeded = self.decoder, self._training.seed_decoders
        if own is None or not (own.share or own.maps) or self.engine not in presets.TILED:
            return seeded
        stands = decoding.still_stands(own, self._training, self._backbone.weights_id, self.progress)
        return (*seeded, own) if stands else seeded

    @property
    def scale(self) -> float:
        """The working scale: backbone pixels for each image pixel. Small images are enlarged further."""
        return self._training.scales(self.progress).working

    @property
    def fingerprint(self) -> str:
        """The model's identity: `engine_id`, the classes and all that is taught. It changes whenever results could."""
        decoders, cleaning = (each.id for each in self.decoders_in_use), self._cleaning.recipe if self._cleaning else ()
        return digest(self._training.fingerprint, *decoders, *cleaning)

    @property
    def feature_key(self) -> str:
        """Changes whenever `features` could give other tokens for the same image."""
        scales = self._training.scales(self.progress)
        return digest(self._backbone.id, scales, scales.exposures.name)

    def frozen(self) -> SavedSet:
        """All that was taught, as plain arrays and without the images."""
        tiles = {name: dataclasses.replace(t, key=None) for name, t in self._training.tiles(self.progress).items()}
        decoders = tuple(map(decoding.without_labels, self.decoders_in_use))
        return SavedSet(self.classes, self._training.scales(self.progress), tiles, self._backbone.weights_id, decoders)

    def seed(self, source: Labeler | SavedSet, names: Mapping[str, str | None] | None = None) -> None:
        """Start from what another `Labeler` was taught. Classes are matched by name, and the scales are kept.

        `names` gives the names here of the source's classes that were renamed, merged or deleted (None).
        """
        if isinstance(source, Labeler):
            if (source.engine, source.settings) != (self.engine, self.settings):
                raise LikewiseError(f"The model was made with the {source.engine} engine, and needs its settings.")
            for name, cleanup in zip(source.classes, source.cleaning[0] if source.cleaning else (), strict=False):
                if (here := (names or {}).get(name, name)) in self.classes:
                    self._seed_cleanups[self.classes.index(here)] = cleanup
            source = source.frozen()
        if source.weights_id not in (None, self._backbone.weights_id):
            self.prepare()  # weights that are missing are not just other weights
            raise LikewiseError("The model was made with other backbone weights, and needs the same ones.")
        self._training.seed(source.renumbered([(names or {}).get(name, name) for name in source.classes], self.classes))

    def is_sound(self, frozen: SavedSet) -> bool:
        """Whether arrays that were read from a file could be this engine's."""
        arrays = [item for tile in frozen.tiles.values() for item in tile.arrays.items()]
        ids = (array for name, array in arrays if name.startswith("labels") and array.size)
        return (
            all(np.isfinite(array).all() for _, array in arrays if array.dtype.kind == "f")
            and all(a.dtype == np.int16 and a.min() >= UNLABELLED and a.max() < len(frozen.classes) for a in ids)
            and all(self._engine.check(tile.arrays) and finder.is_sound(tile.arrays) for tile in frozen.tiles.values())
        )

    def regions(self, shape: tuple[int, ...]) -> list[Box]:
        """The regions in which to label an image of this shape, one at a time, for memory to stay flat."""
        outline = np.broadcast_to(np.uint8(0), shape[:2])
        return [tile.core for tile in self._training.grid(outline, self.progress).tiles()]

    def prefetch(self, image: Sliceable, region: Box | None = None) -> None:
        """Compute an image's features ahead of `label`."""
        grid = self._grid(image)
        for tile in grid.tiles(region) if "features" in self.settings else []:
            if not self._quick_estimate(view := grid.view(tile)):
                self._extractor.tokens(view)

    def features(self, image: Sliceable, region: Box | None = None) -> Iterator[tuple[Tile, View, np.ndarray]]:
        """For each tile that `region` touches: its place, its working pixels, and its rows×columns×D tokens."""
        grid = self._grid(image)
        for tile in grid.tiles(region):
            view = grid.view(tile)
            yield tile, view, self._extractor.tokens(view)

    def label(
        self,
        image: Sliceable,
        region: Sequence[int] | None = None,
        fixed: Sliceable | None = None,
        *,
        step: int = 1,
        objects: Sliceable | Instances | None = None,
        adjust: Adjust | None = None,
    ) -> Result:
        """The settled result for `image[region][::step, ::step]`, with `region` as (top, left, bottom, right).

        `fixed` is a label map of the whole image, whose labelled pixels the result keeps. It keeps `objects` too,
        which are as `teach` takes them. `adjust` may change each tile's estimate, as the other planes of a stack do.
        """
        return deque(self._results(image, region, fixed, objects, step, adjust, live=False), maxlen=1)[0]

    def steps(
        self,
        image: Sliceable,
        region: Sequence[int] | None = None,
        fixed: Sliceable | None = None,
        *,
        step: int = 1,
        objects: Sliceable | Instances | None = None,
        adjust: Adjust | None = None,
    ) -> Iterator[Result]:
        """As `label`, with a result for each iteration, and for each further tile. The last is `label`'s."""
        return self._results(image, region, fixed, objects, step, adjust, live=True)

    def _grid(self, image: Sliceable) -> TileGrid:
        image = with_channels(image, self._channels)
        matching_channels(channels_of(image, "The image"), self._training.scales(self.progress).channels, "The image")
        return self._training.grid(image, self.progress)

    def _estimates(self, view: View, fixed: np.ndarray | None, live: bool) -> Iterator[Estimate]:
        tiles = self._training.tiles(self.progress)
        examples = {name: tile.arrays for name, tile in tiles.items()}
        if live and (preview := self._engine.preview(examples, view, fixed)):
            yield preview
        decoders = [decoder for decoder in self.decoders_in_use if decoder.share]
        yield from self._model().predict(view, fixed, live=live, decoders=decoders)

    def _quick_estimate(self, view: View) -> Estimate | None:
        return self.student.estimate(view) if self.student else None

    def _model(self) -> Model:
        tiles = self._training.tiles(self.progress)
        if self._fitted is None or self._fitted[0] is not tiles:
            examples = {name: tile.arrays for name, tile in tiles.items()}
            with plain_blas():
                self._finder = finder.ObjectFinder([examples[name] for name in sorted(examples) if self.counted])
            self._fitted = tiles, self._engine.fit(examples)
        return self._fitted[1]

    def _results(
        self,
        image: Sliceable,
        wanted: Sequence[int] | None,
        fixed: Sliceable | None,
        objects: Sliceable | Instances | None,
        step: int,
        adjust: Adjust | None,
        *,
        live: bool,
    ) -> Iterator[Result]:
        grid = self._grid(image)
        region = grid.bounds if wanted is None else Box(*map(int, wanted)).clipped(grid.bounds)
        if region.empty or step < 1:
            raise LikewiseError(f"The region {wanted} at step {step} holds no pixel of the image.")
        if fixed is not None:
            check_label_map(fixed, image, "The fixed labels")
        taught, own = self._training.tiles(self.progress), self._instances(objects, image, fixed, "The fixed objects")
        labels = np.full([-(-side // step) for side in region.shape], UNLABELLED, np.int16)
        given = np.zeros(labels.shape, bool)
        pieces: list[TileResult] = []
        iteration, cleaning = 0, self.cleaning

        def result(*more: TileResult, settled: bool = False) -> Result:
            shown, mask = (labels, given) if settled else (labels.copy(), given.copy())
            return Result(shown, region, step, iteration, settled, len(self.classes), [*pieces, *more], mask, taught)

        middle = np.add(region[:2], region[2:])
        tiles = sorted(grid.tiles(region), key=lambda t: np.abs(np.add(t.core[:2], t.core[2:]) - middle).sum())
        for index, tile in enumerate(tiles):
            box = Box(*(-(-edge // step) for edge in tile.core.clipped(region).within(region)))
            if box.empty:
                continue
            if len(tiles) > 1:
                self.progress("Labelling tiles", index, len(tiles))
            sampled = np.s_[
                region.top + box.top * step : region.top + (box.bottom - 1) * step + 1 : step,
                region.left + box.left * step : region.left + (box.right - 1) * step + 1 : step,
            ]
            seen = tile.extent.clipped(grid.bounds)
            painted = [] if fixed is None else labelled_pieces(fixed, seen, len(self.classes), "The fixed labels")
            if painted and fixed is not None:
                labels[box.slices] = fixed[sampled]
                given[box.slices] = labels[box.slices] >= 0
            if not taught:
                continue
            view = grid.view(tile)
            if view.absent is not None and (missing := absent(grid.image[sampled])) is not None:
                labels[box.slices][missing], given[box.slices][missing] = UNLABELLED, True
            held = working_labels(painted, tile.extent, grid.shrink) if painted else None
            piece, kept = None, given[box.slices].copy()
            find = partial(
                self._counting.find, kept=kept, held=held, given=own, region=region, decoders=self.decoders_in_use
            )
            quick = None if painted or adjust else self._quick_estimate(view)
            for estimate in [quick] if quick else self._estimates(view, held, live and index == 0):
                piece = TileResult(adjust(tile, estimate) if adjust else estimate, tile, grid.shrink, box, sampled)
                if cleaning:
                    piece = cleaned_piece(piece, *cleaning, grid.bounds, fixed if painted else None, view.absent)
                if live and index == 0:
                    np.copyto(labels[box.slices], piece.labels(), where=~given[box.slices])
                    if self.counted:  # found only if they are asked for
                        piece.objects = cache(partial(find, self._finder, view, piece, labels[box.slices].copy()))
                    yield result(piece)
                    iteration += 1
            assert piece is not None
            if not (live and index == 0):
                np.copyto(labels[box.slices], piece.labels(), where=~given[box.slices])
            if self.counted:
                piece = copy.copy(piece)
                found = find(self._finder, view, piece, labels[box.slices])
                piece.objects = lambda found=found: found
            if len(tiles) > 1:
                piece = piece.lightened()
            pieces.append(piece)
            if live and 0 < index < len(tiles) - 1:
                yield result()
        yield result(settled=True)
