"""The one way in to the engines, for the window, the command line, benchmarks and scripts."""

from __future__ import annotations

import copy
import dataclasses
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, Sliceable, no_progress
from ..cache import DiskCache, digest
from ..engine import presets
from ..engine.base import Setup
from ..errors import LikewiseError
from ..features.backbone import make_backbone
from ..features.extractor import Extractor
from ..features.view import View
from ..recent import Recent
from .examples import Example, check_label_map, labelled_pieces
from .intensity import absent
from .result import Piece, Result
from .sheet import Sheet, Tile, working_labels
from .syllabus import Frozen, Syllabus

SCALES = (1 / 64, 3.5)


class Labeler:
    """Learns from labelled pixels of some images, and labels others likewise. Use it from one thread at a time.

    `settings` overrides the engine's own, by name. `groups` maps a group's name to its class ids. `weights` is a
    folder with DINOv2-S's `model.safetensors`. `scale` is the working scale, which is else chosen from the labels.
    """

    def __init__(
        self,
        classes: Sequence[str],
        engine: str = "default",
        *,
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
        self._backbone = make_backbone(presets.backbone_name(chosen), weights, lambda *a: self.progress(*a))
        self.engine_id = presets.engine_id(engine, settings, weights)
        cache = DiskCache()
        self._extractor = Extractor(self._backbone, cache)
        setup = Setup(len(self.classes), self.groups, self._extractor, lambda *a: self.progress(*a))
        self._build = partial(presets.build, setup, chosen)
        self._engine = self._build()
        self._recipe = digest(self.engine_id, len(self.classes), self.groups)
        self._views = Recent[View](32 << 20, lambda view: view.pixels.nbytes)
        self._syllabus = Syllabus(
            self._engine, self._recipe, cache, self._view, scale and float(scale), engine in presets.TILED
        )

    def prepare(self) -> None:
        """Load the backbone now, downloading it if need be. Raises `BackboneUnavailable`."""
        self._backbone.load()

    @property
    def device(self) -> str:
        """Where the features are computed, and why not on a GPU if one is there."""
        return self._backbone.load()

    def teach(self, key: Hashable, image: Sliceable, labels: Sliceable, *, stamp: str | None = None) -> None:
        """Replace what `key` taught with H×W `labels`, -1 unlabelled. The image is kept, so don't write to it.

        The work waits for the next `study`, `label` or `steps`. A `stamp` names the content of both arrays.
        """
        self._syllabus.add(key, Example(repr(key), image, labels, len(self.classes), stamp))

    def forget(self, key: Hashable) -> None:
        self._syllabus.remove(key)

    @property
    def keys(self) -> list[Hashable]:
        return list(self._syllabus.examples)

    @property
    def taught_classes(self) -> set[int]:
        """The ids of the classes that have labels, in the examples or the seed."""
        self.study()
        return self._syllabus.taught_classes()

    def copy(self) -> Labeler:
        """One with the same identity, which later teaching leaves alone and another thread may use."""
        twin = copy.copy(self)
        twin._engine = self._build()
        twin._syllabus = self._syllabus.copy(twin._engine)
        return twin

    def study(self) -> None:
        """Digest all that was taught since last time. If `progress` cancels it, the next call carries on.

        Raises `ExampleError` for an example that can't be read.
        """
        self._syllabus.study(self.progress)

    @property
    def scale(self) -> float:
        """The working scale: backbone pixels for each image pixel. Small images are enlarged further."""
        return self._syllabus.scales(self.progress).working

    @property
    def fingerprint(self) -> str:
        """The model's identity: `engine_id`, the classes and all that is taught. It changes whenever results could."""
        return digest(self._recipe, self._syllabus.fingerprint)

    @property
    def feature_key(self) -> str:
        """Changes whenever `features` could give other tokens for the same image."""
        return digest(self._backbone.id, self._syllabus.scales(self.progress))

    def frozen(self) -> Frozen:
        """All that was taught, as plain arrays and without the images."""
        return self._syllabus.frozen(self.classes, self._backbone.weights_id, self.progress)

    def seed(self, source: Labeler | Frozen, names: Mapping[str, str | None] | None = None) -> None:
        """Start from what another `Labeler` was taught. Classes are matched by name, and the scales are kept.

        `names` gives the names here of the source's classes that were renamed, merged or deleted (None).
        """
        if isinstance(source, Labeler):
            if (source.engine, source.settings) != (self.engine, self.settings):
                raise LikewiseError(f"The model was made with the {source.engine} engine, and needs its settings.")
            source = source.frozen()
        if source.weights_id not in (None, self._backbone.weights_id):
            self.prepare()  # weights that are missing are not just other weights
            raise LikewiseError("The model was made with other backbone weights, and needs the same ones.")
        self._syllabus.seed(source.renumbered([(names or {}).get(name, name) for name in source.classes], self.classes))

    def is_sound(self, frozen: Frozen) -> bool:
        """Whether arrays that were read from a file could be this engine's."""
        lessons = [lesson for _, lesson in frozen.lessons.values()]
        arrays = [(name, array) for lesson in lessons for name, array in lesson.items()]
        ids = (array for name, array in arrays if name.startswith("labels") and array.size)
        return (
            all(np.isfinite(array).all() for _, array in arrays if array.dtype.kind == "f")
            and all(a.dtype == np.int16 and a.min() >= UNLABELLED and a.max() < len(frozen.classes) for a in ids)
            and all(map(self._engine.check, lessons))
        )

    def regions(self, shape: tuple[int, ...]) -> list[Box]:
        """The regions in which to label an image of this shape, one at a time, for memory to stay flat."""
        outline = np.broadcast_to(np.uint8(0), shape[:2])
        return [tile.core for tile in Sheet(outline, self._syllabus.frame(outline, self.progress)).tiles()]

    def prefetch(self, image: Sliceable, region: Box | None = None) -> None:
        """Compute an image's features ahead of `label`."""
        sheet = self._sheet(image)
        for tile in sheet.tiles(region) if "features" in self.settings else []:
            self._extractor.tokens(self._view(sheet, tile))

    def features(self, image: Sliceable, region: Box | None = None) -> Iterator[tuple[Tile, View, np.ndarray]]:
        """For each tile that `region` touches: its place, its working pixels, and its rows×columns×D tokens."""
        sheet = self._sheet(image)
        for tile in sheet.tiles(region):
            view = self._view(sheet, tile)
            yield tile, view, self._extractor.tokens(view)

    def label(
        self, image: Sliceable, region: Sequence[int] | None = None, fixed: Sliceable | None = None, *, step: int = 1
    ) -> Result:
        """The settled result for `image[region][::step, ::step]`, with `region` as (top, left, bottom, right).

        `fixed` is a label map of the whole image, whose labelled pixels the result keeps.
        """
        return deque(self._results(image, region, fixed, step, live=False), maxlen=1)[0]

    def steps(
        self, image: Sliceable, region: Sequence[int] | None = None, fixed: Sliceable | None = None, *, step: int = 1
    ) -> Iterator[Result]:
        """As `label`, with a result for each iteration, and for each further tile. The last is `label`'s."""
        return self._results(image, region, fixed, step, live=True)

    def _sheet(self, image: Sliceable) -> Sheet:
        self._syllabus.check(image, self.progress)
        return Sheet(image, self._syllabus.frame(image, self.progress))

    def _view(self, sheet: Sheet, tile: Tile) -> View:
        if content := getattr(sheet.image, "content_key", None):
            return self._views.get((content, sheet.frame, tile), partial(sheet.view, tile))
        return sheet.view(tile)

    def _results(
        self, image: Sliceable, wanted: Sequence[int] | None, fixed: Sliceable | None, step: int, *, live: bool
    ) -> Iterator[Result]:
        sheet = self._sheet(image)
        region = sheet.bounds if wanted is None else Box(*map(int, wanted)).clipped(sheet.bounds)
        if region.empty or step < 1:
            raise LikewiseError(f"The region {wanted} at step {step} holds no pixel of the image.")
        if fixed is not None:
            check_label_map(fixed, image, "The fixed labels")
        self.study()
        sources = self._syllabus.sources
        labels = np.full([-(-side // step) for side in region.shape], UNLABELLED, np.int16)
        given = np.zeros(labels.shape, bool)
        pieces: list[Piece] = []
        iteration = 0

        def result(*more: Piece, settled: bool = False) -> Result:
            shown, mask = (labels, given) if settled else (labels.copy(), given.copy())
            return Result(shown, region, step, iteration, settled, len(self.classes), [*pieces, *more], mask, sources)

        middle = np.add(region[:2], region[2:])
        tiles = sorted(sheet.tiles(region), key=lambda t: np.abs(np.add(t.core[:2], t.core[2:]) - middle).sum())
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
            seen = tile.extent.clipped(sheet.bounds)
            painted = [] if fixed is None else labelled_pieces(fixed, seen, len(self.classes), "The fixed labels")
            if painted and fixed is not None:
                labels[box.slices] = fixed[sampled]
                given[box.slices] = labels[box.slices] >= 0
            if not sources:
                continue
            view = self._view(sheet, tile)
            if view.absent is not None and (missing := absent(image[sampled])) is not None:
                labels[box.slices][missing], given[box.slices][missing] = UNLABELLED, True
            held = working_labels(painted, tile.extent, sheet.shrink) if painted else None
            piece = None
            for estimate in self._engine.steps(view, held, live=live and index == 0):
                piece = Piece(estimate, tile, sheet.shrink, box, sampled)
                if live and index == 0:
                    np.copyto(labels[box.slices], piece.labels(), where=~given[box.slices])
                    yield result(piece)
                    iteration += 1
            assert piece is not None
            if not (live and index == 0):
                np.copyto(labels[box.slices], piece.labels(), where=~given[box.slices])
            if len(tiles) > 1:
                piece = piece.lightened()
            pieces.append(piece)
            if live and 0 < index < len(tiles) - 1:
                yield result()
        yield result(settled=True)
