"""The one way in to the engines, for the window, the command line, benchmarks and scripts."""

from __future__ import annotations

import dataclasses
import os
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, Sliceable, no_progress
from ..cache import VERSION, DiskCache, digest
from ..engine import presets
from ..engine.base import Setup
from ..engine.features import Extractor, classic_tokens
from ..engine.view import View
from ..errors import LikewiseError
from ..recent import Recent
from .examples import Example, check_label_map, labelled_pieces
from .intensity import absent
from .result import Piece, Result
from .sheet import Sheet, Tile, working_labels
from .syllabus import Frozen, Syllabus

if TYPE_CHECKING:
    from ..engine.backbone import Backbone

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
        weights = weights or os.environ.get("LIKEWISE_WEIGHTS")
        self._weights = Path(weights) if weights else None
        self._backbone: Backbone | None = None
        cache = DiskCache()
        self._extractors = {
            "classic": Extractor("classic", classic_tokens, cache),
            "dinov2": Extractor("dinov2", lambda _, view: self._loaded().tokens(view.rgb, view.grid), cache),
        }
        setup = Setup(len(self.classes), self.groups, self._extractors.__getitem__, lambda *a: self.progress(*a))
        self._engine, chosen = presets.build(engine, setup, settings or {})
        self.settings: dict[str, Any] = dataclasses.asdict(chosen)
        self._features: str | None = self.settings.get("features")
        self._recipe = digest(presets.REVISION, engine, self.settings, len(self.classes), self.groups)
        self._views = Recent[View](32 << 20, lambda view: view.pixels.nbytes)
        self._syllabus = Syllabus(self._engine, self._recipe, cache, self._view, scale, engine in presets.TILED)

    def prepare(self) -> None:
        """Load the backbone now, downloading it if need be. Raises `BackboneUnavailable`."""
        if self._features == "dinov2":
            self._loaded()

    def _loaded(self) -> Backbone:
        if self._backbone is None:
            from ..engine.backbone import shared_backbone

            self._backbone = shared_backbone(self._weights, self.progress)
        return self._backbone

    @property
    def device(self) -> str:
        """Where the features are computed, and why not on a GPU if one is there."""
        return self._loaded().device if self._features == "dinov2" else "CPU"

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

    def study(self) -> None:
        """Digest all that was taught since last time. If `progress` cancels it, the next call carries on."""
        self._syllabus.study(self.progress)

    @property
    def scale(self) -> float:
        """The working scale: backbone pixels for each image pixel. Small images are enlarged further."""
        return self._syllabus.scales(self.progress).working

    @property
    def fingerprint(self) -> str:
        """Changes whenever the results could."""
        return digest(self._recipe, self._syllabus.fingerprint)

    @property
    def feature_key(self) -> str:
        """Changes whenever `features` could give other tokens for the same image."""
        return digest(VERSION, self._features or "classic", self._syllabus.scales(self.progress))

    def frozen(self) -> Frozen:
        """All that was taught, as plain arrays and without the images."""
        return self._syllabus.frozen(self.classes, self.progress)

    def seed(self, source: Labeler | Frozen) -> None:
        """Start from what another `Labeler` was taught. Classes are matched by name, and the scales are kept."""
        if isinstance(source, Labeler):
            if (source.engine, source.settings) != (self.engine, self.settings):
                raise LikewiseError(f"The model was made with the {source.engine} engine, and needs its settings.")
            source = source.frozen()
        self._syllabus.seed(source.renumbered(self.classes))

    def regions(self, shape: tuple[int, ...]) -> list[Box]:
        """The regions in which to label an image of this shape, one at a time, for memory to stay flat."""
        outline = np.broadcast_to(np.uint8(0), shape[:2])
        return [tile.core for tile in Sheet(outline, self._syllabus.frame(outline, self.progress)).tiles()]

    def prefetch(self, image: Sliceable, region: Box | None = None) -> None:
        """Compute an image's features ahead of `label`."""
        sheet = self._sheet(image)
        for tile in sheet.tiles(region) if self._features else []:
            view = self._view(sheet, tile)
            self._extractors[self._features or ""].tokens(view)

    def features(self, image: Sliceable, region: Box | None = None) -> Iterator[tuple[Tile, View, np.ndarray]]:
        """For each tile that `region` touches: its place, its working pixels, and its rows×columns×D tokens."""
        sheet = self._sheet(image)
        for tile in sheet.tiles(region):
            view = self._view(sheet, tile)
            yield tile, view, self._extractors[self._features or "classic"].tokens(view)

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
