"""Training a decoder on a training set, weighing it on held-back labels, and telling whether it still counts."""

from __future__ import annotations

import base64
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ..arrays import UNLABELLED, Progress
from ..engine.base import EncodedExample, EncodedSet, Engine, Estimate, Model
from ..engine.decoder import process
from ..engine.decoder.model import UNIT, Decoder
from ..engine.decoder.samples import Sample
from ..engine.default.late_classes import outdated_pixels, without_outdated
from ..features.extractor import Extractor
from ..features.view import View
from ..lru import LRUCache
from .tiling import EncodedTile
from .training_set import TrainingSet

REVISION = 4  # raised when training changes, so that cached decoders are trained again
STEPS, MOST_STEPS = 1200, 12_000  # the first takes about a minute on two cores
USUAL_TILES, USUAL_PIXELS = 20, 3.5e6  # beyond both of these, the steps grow
GROWTH = 0.7  # as this power of the labels, since each further image holds less that is new
MEMORY = 1 << 30  # bytes of samples; a bigger training set is thinned out
SPARSE = 0.3  # a tile with less than this labelled has strokes, and the instant learner fills in the rest
PSEUDO_WEIGHT = 0.3  # how often such a tile is drawn, beside a mask
HELD_SHARE, MOST_HELD = 0.2, 12  # of the tiles are held back
SHARES = (0.0, 0.25, 0.5, 0.75)  # to choose from; the instant learner keeps a say, since it alone follows new strokes
# A little of the decoder adds a point or more of mIoU on most data, and one held-back image can be out by as much.
# So each share starts with this credit, which is divided by the number of held-back tiles.
CREDITS = (0.0, 0.011, 0.01, 0.005)
VALIDATION_PIXELS = 30_000  # of each held-back tile

_standing = LRUCache[bool](items=4096)


def is_mask(example: EncodedExample) -> bool:
    """Strokes lie far from outlines, so only masks can show whether the decoder helps."""
    return not len(example["labels_margins"])


def is_current(decoder: Decoder, tiles: dict[str, EncodedTile], recipe: str) -> bool:
    """Whether it was trained on exactly these tiles."""
    return decoder.basis.get("recipe") == recipe and decoder.basis["tiles"].keys() == tiles.keys()


def still_stands(decoder: Decoder, training: TrainingSet, weights_id: str, progress: Progress) -> bool:
    """Whether every label that it learnt from is still taught, on the same features. More may have been added."""
    tiles = training.tiles(progress)
    gone = [entry for name, entry in decoder.basis["tiles"].items() if name not in tiles]
    of_view = {_view_key(tile): name for name, tile in tiles.items() if gone and tile.key in training.examples}

    def keeps(name: str, packed: str) -> bool:
        now = training.reader(tiles[name].key, progress).labels(tiles[name].tile).ravel()
        then = np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<i2")
        return bool(((then == now) | (then < 0)).all())

    return decoder.basis.get("weights") == weights_id and all(
        (name := of_view.get(view)) and _standing.get((decoder.id, name, packed), partial(keeps, name, packed))
        for view, packed in gone
    )


def without_labels(decoder: Decoder) -> Decoder:
    """For a model file, whose tiles can never change."""
    return replace(decoder, basis={"tiles": dict.fromkeys(decoder.basis["tiles"], ("", ""))})


def _view_key(tile: EncodedTile) -> str:
    return tile.arrays["view"].tobytes().decode()


class DecoderTrainer:
    """One training. `model` is the instant learner of all that is taught, and `earlier` are the seed's decoders."""

    def __init__(
        self,
        training: TrainingSet,
        engine: Engine,
        extractor: Extractor,
        model: Model,
        earlier: Sequence[Decoder],
        progress: Progress,
    ) -> None:
        self._training, self._engine, self._extractor, self._progress = training, engine, extractor, progress
        self._model, self._earlier, self._tiles = model, earlier, training.tiles(progress)
        self._reader = lru_cache(1)(partial(training.reader, progress=progress))
        by_image: dict[object, list[str]] = {}  # an image's tiles stay together, in an order that no key affects
        for name in sorted(name for name, tile in self._tiles.items() if tile.key in training.examples):
            by_image.setdefault(self._tiles[name].key, []).append(name)
        self._names = [name for names in by_image.values() for name in names]

    def train(self, classes: int, steps: int | None, *, background: bool) -> Decoder:
        """For a list of so many `classes`."""
        basis: dict[str, tuple[str, str]] = dict.fromkeys(self._tiles, ("", ""))
        areas, shapes = np.zeros((len(self._names), classes)), np.zeros((len(self._names), 2), int)
        for index, name in enumerate(self._names):
            self._progress("Reading labels", index, len(self._names))
            labels = self._reader((tile := self._tiles[name]).key).labels(tile.tile)
            basis[name] = _view_key(tile), base64.b64encode(zlib.compress(labels.astype("<i2").tobytes())).decode()
            areas[index], shapes[index] = np.bincount(labels.ravel() + 1, minlength=classes + 1)[1:], labels.shape
        channels = len((scales := self._training.scales(self._progress)).picked) or scales.channels
        chosen = _thinned(areas, shapes.prod(1).sum() * (2 * channels + 8) / MEMORY)
        names, areas, shapes = [self._names[index] for index in chosen], areas[chosen], shapes[chosen]
        amount = min(len(names) / USUAL_TILES, areas.sum() / USUAL_PIXELS)
        little = min(max(len(names) / 6, shapes.prod(1).sum() / 100_000), 1)  # a few tiny images are soon learnt
        steps = steps or int(min(STEPS * little * max(amount, 1) ** GROWTH, MOST_STEPS))
        held = {names[index]: column for index, column in self._held_back(names, areas).items()}
        # Outlined objects imply a background that no label shows, so the classes are those of the encoded tiles.
        known = np.array(sorted({k for name in names for k in self._tiles[name].arrays["labels_pixels"].tolist()}))
        self._teaching = without_outdated({name: tile.arrays for name, tile in self._tiles.items()}, classes)
        samples = (self._sample(name, held.get(name), known) for name in names)
        early, final = process.train(samples, len(names), known, steps, self._progress, background=background)
        share = self._best_share(Decoder(early, known), held) if held else 0.0
        return Decoder(final, known, share, {"tiles": basis, "weights": self._extractor.backbone.weights_id})

    def _read(self, name: str) -> tuple[View, np.ndarray, np.ndarray]:
        return self._reader((tile := self._tiles[name]).key).read(tile.tile)

    def _sample(self, name: str, held: int | None, known: np.ndarray) -> Sample:
        view, labels, numbers = self._read(name)
        weight, outlined = 1.0, any("objects_areas" in self._tiles[each].arrays for each in self._names)
        maps = self._training.counting.maps(labels, numbers) if outlined else None
        if np.count_nonzero(labels >= 0) < SPARSE * labels.size:
            estimate, weight = self._predicted(self._model, view), PSEUDO_WEIGHT
            assert estimate.labels and estimate.classes is not None
            guessed = estimate.classes[estimate.labels()]
            free = (labels < 0) & (True if view.absent is None else ~view.absent)
            labels = np.where(free, guessed, labels)
        if "outdated" in (example := self._teaching[name]):
            labels = np.where(outdated_pixels(example), UNLABELLED, labels)
        labels = np.where(np.isin(labels, known), labels, UNLABELLED).astype(np.int16)
        return replace(Sample.of(view, self._extractor.tokens(view), labels, maps), weight=weight, held=held)

    def _predicted(self, model: Model, view: View) -> Estimate:
        return deque(model.predict(view, None, live=False, decoders=self._earlier), maxlen=1)[0]

    def _held_back(self, names: Sequence[str], areas: np.ndarray) -> dict[int, int]:
        """Masks to validate on, each with the column from which it is held back.

        Whole ones are the fairest test, as long as every class keeps half of its labels. Failing that, the last
        columns of each tile serve.
        """
        wanted, left, held = min(round(HELD_SHARE * len(names)), MOST_HELD), areas.sum(0), {}
        masks = [index for index, name in enumerate(names) if is_mask(self._tiles[name].arrays)]
        for index in masks:
            if len(held) < wanted and (2 * (left - areas[index]) >= areas.sum(0)).all():
                held[index], left = 0, left - areas[index]
        for index in [] if held else masks[:MOST_HELD]:
            labels = self._reader((tile := self._tiles[names[index]]).key).labels(tile.tile)
            running = np.count_nonzero(labels >= 0, axis=0).cumsum()
            held[index] = int(np.searchsorted(running, (1 - HELD_SHARE) * running[-1])) + 1
        return held

    def _best_share(self, decoder: Decoder, held: dict[str, int]) -> float:
        """The weight with which the decoder best labels what neither it nor a refitted instant learner has seen."""
        examples = {name: tile.arrays for name, tile in self._tiles.items() if name not in held}
        for name, column in held.items():
            if column:
                view, labels, _ = self._read(name)
                labels = np.where(np.arange(view.shape[1]) < column, labels, UNLABELLED).astype(np.int16)
                examples[f"{name} up to {column}"] = self._engine.encode(view, labels)
        answers = list(self._answers(decoder, examples, held))
        truth, predicted = np.concatenate([t for t, _ in answers]), np.concatenate([p for _, p in answers], 1)
        scores = [_weighted_iou(truth, p) + credit / len(held) for p, credit in zip(predicted, CREDITS, strict=False)]
        return SHARES[int(np.argmax(scores))]

    def _answers(
        self, decoder: Decoder, examples: EncodedSet, held: dict[str, int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For some held-back pixels of each tile: their N labels, and what each of `SHARES` makes of them."""
        model = self._engine.fit(examples)
        for index, (name, column) in enumerate(held.items()):
            self._progress("Checking the decoder", index, len(held))
            view, labels, _ = self._read(name)
            rows, columns = np.nonzero((labels >= 0) & (np.arange(view.shape[1]) >= column))
            rows, columns = (places[:: 1 + len(places) // VALIDATION_PIXELS] for places in (rows, columns))
            estimate = self._predicted(model, view)
            assert estimate.classes is not None
            scores = (np.log(estimate.probabilities()[:, rows, columns] + 1e-12) * UNIT).astype(np.int16)[:, None]
            logits = decoder.logits(view, self._extractor.tokens(view))[:, None, rows, columns]
            mixes = [decoder.mixed(scores, estimate.classes, logits, np.full((1, len(rows)), s)) for s in SHARES]
            yield labels[rows, columns], estimate.classes[np.argmax(mixes, 1)[:, 0]]


def _thinned(areas: np.ndarray, excess: float) -> np.ndarray:
    """One in `excess` of the tiles, and each class's richest."""
    spread = np.arange(0, len(areas), max(excess, 1)).astype(int)
    return np.union1d(spread, areas.argmax(0)[areas.any(0)])


def _weighted_iou(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean IoU, in which a class with only a few hundred pixels counts less, since its own is mostly chance."""
    count = max(truth.max(initial=0), predicted.max(initial=0)) + 1
    actual, claimed, hits = (
        np.bincount(part, minlength=count) for part in (truth, predicted, truth[truth == predicted])
    )
    weights = actual / (actual + 300)
    return float(weights @ (hits / np.maximum(actual + claimed - hits, 1)) / max(weights.sum(), 1e-9))
