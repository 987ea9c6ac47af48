"""Scores of predicted labels against true ones."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .arrays import UNLABELLED, Progress, Sliceable, bands, no_progress
from .classes import make_classes
from .errors import FileError, LikewiseError
from .formats import FORMATS, Entry, Lazy, Survey
from .formats.dataset import Dataset, ImageLabels, LabelSource, check_shape
from .formats.importing import find_labels
from .formats.names import fold, pair, without_mask_ending
from .formats.relabel import looked_up
from .formats.tables import given_table
from .images import IMAGE_SUFFIXES, ImageSource


def confusion_matrix(truth: Sliceable, predicted: Sliceable, count: int) -> np.ndarray:
    """int64 K×(K+1): pixels by true and predicted class. The last column has those predicted as no class.

    Pixels whose true label is negative are not counted.
    """
    cells = np.zeros((count + 1) ** 2, np.int64)
    for rows in bands(truth.shape):
        true, guess = (np.asarray(labels[rows, :]).astype(np.int32) for labels in (truth, predicted))
        true, guess = (np.where((labels < 0) | (labels > count), count, labels) for labels in (true, guess))
        cells += np.bincount((true * (count + 1) + guess).ravel(), minlength=len(cells))
    return cells.reshape(count + 1, count + 1)[:count]


class ClassScore(NamedTuple):
    """Percentages, each None where it would be 0 of 0."""

    name: str
    pixels: int
    iou: float | None
    recall: float | None
    precision: float | None
    dice: float | None


@dataclass
class Scores:
    """A confusion matrix that grows by `add`, and the scores that follow from it."""

    names: Sequence[str]
    confusion: np.ndarray = field(init=False)
    images: int = 0
    missing: list[str] = field(default_factory=list)  # true masks that had no prediction

    def __post_init__(self) -> None:
        self.confusion = np.zeros((len(self.names), len(self.names) + 1), np.int64)

    def add(self, truth: Sliceable, predicted: Sliceable) -> Scores:
        """Counts one more image, and returns the scores of that one alone."""
        own = Scores(self.names, images=1)
        own.confusion = confusion_matrix(truth, predicted, len(self.names))
        self.confusion += own.confusion
        self.images += 1
        return own

    def per_class(self) -> list[ClassScore]:
        def percent(part: int, whole: int) -> float | None:
            return 100 * part / whole if whole else None

        counts = self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0)[:-1]
        return [
            ClassScore(
                name,
                true,
                percent(hits, true + claimed - hits),
                percent(hits, true),
                percent(hits, claimed),
                percent(2 * hits, true + claimed),
            )
            for name, hits, true, claimed in zip(self.names, *(column.tolist() for column in counts), strict=True)
        ]

    def summary(self) -> dict[str, float]:
        """Percentages: pixels right, and the means of recall and of IoU over the classes that occur in the truth."""
        present = [score for score in self.per_class() if score.pixels]
        if not present:
            raise LikewiseError("The true masks have no labelled pixels to score against.")
        return {
            "global": round(100 * float(self.confusion.trace() / self.confusion.sum()), 1),
            "class": round(float(np.mean([score.recall or 0 for score in present])), 1),
            "miou": round(float(np.mean([score.iou or 0 for score in present])), 1),
        }

    def as_json(self) -> dict[str, Any]:
        return self.summary() | {
            "images": self.images,
            "missing": self.missing,
            "classes": [score._asdict() for score in self.per_class()],
            "confusion": self.confusion.tolist(),
        }


def relabelled(labels: Sliceable, names: Sequence[str], new_names: Sequence[str]) -> Lazy:
    """Labels that index `names` as labels that index `new_names`, unlabelled where a name is not among those."""
    places = {name: place for place, name in enumerate(new_names)}
    return looked_up(labels, [places.get(name, UNLABELLED) for name in names])


class Truth:
    """True labels in any import format, matched to other classes by name."""

    def __init__(self, found: Survey) -> None:
        self.classes = found.classes
        self._names = [entry.name for entry in found.classes]
        self._entries = entries = {(entry.name, entry.plane): entry for entry in found.entries}
        self._read = lru_cache(1)(lambda image: entries[image].read())

    def __contains__(self, image: tuple[str, int]) -> bool:
        return image in self._entries

    def entry(self, image: str, plane: int) -> Entry:
        return self._entries[image, plane]

    def names_with(self, names: Sequence[str]) -> list[str]:
        """`names`, and then the true classes that they lack."""
        return list(dict.fromkeys([*names, *self._names]))

    def labels(self, image: str, plane: int, names: Sequence[str]) -> Lazy:
        return relabelled(self._read((image, plane)), self._names, names)


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 15) -> float:
    """Expected calibration error, 0 to 1: the mean gap between confidence and accuracy over equal-width bins."""
    confidence = np.ravel(confidence).astype(np.float64)
    places = np.minimum((confidence * bins).astype(np.intp), bins - 1)
    gaps = np.bincount(places, weights=confidence - np.ravel(correct), minlength=bins)
    return float(np.abs(gaps).sum() / max(len(confidence), 1))


def evaluate(
    truth: Path | str,
    predictions: Path | str,
    classes: Sequence[str] | Path,
    unlabelled: int | None = None,
    progress: Progress = no_progress,
) -> Scores:
    """Scores a folder of masks against true labels in any import format. `unlabelled` applies to the truth alone.

    `classes` are names, or a file of them. True labels with no prediction are not scored, and are listed in `missing`.
    """
    truth, predictions = Path(truth), Path(predictions)
    table = given_table(classes if isinstance(classes, Path) else make_classes(classes))
    source = LabelSource(predictions, table, (), None, progress, predictions, set())
    format, guessed = find_labels(source, None)
    _, true = find_labels(truth_source(truth, unlabelled, source, guessed), None)
    if FORMATS[format].vector:
        raise FileError(predictions, f"it holds {format} outlines, but predictions must be masks")
    true_names, guessed_names = ([entry.name for entry in found.classes] for found in (true, guessed))
    background = [entry.name for entry in true.classes if entry.background]
    scores = Scores(list(dict.fromkeys([*(entry.name for entry in table.classes), *background])))
    for labels, guess in paired_planes(truth, true, predictions, guessed, scores.missing, progress):
        for read_true, read_guess in zip(labels.planes, guess.planes, strict=True):
            mask = read_guess((0, 0))
            true_mask = read_true((mask.shape[0], mask.shape[1]))
            check_shape(guess.file, mask.shape, true_mask.shape, "the true mask")
            scores.add(relabelled(true_mask, true_names, scores.names), relabelled(mask, guessed_names, scores.names))
    return scores


def truth_source(truth: Path, unlabelled: int | None, predictions: LabelSource, guessed: Dataset) -> LabelSource:
    """Predicted masks stand in for the images, whose orientation or place on the map true labels may need."""
    ours, theirs = truth.resolve(), predictions.path.resolve()
    apart = not ours.is_relative_to(theirs) and not theirs.is_relative_to(ours)
    masks = {name for name in guessed.rasters if apart and not name.endswith(".npy")}
    return LabelSource(truth, predictions.table, (), unlabelled, predictions.progress, predictions.folder, masks)


def _on_grid(labels: ImageLabels, guess: ImageLabels) -> ImageLabels:
    """True labels resampled to the grid of a georeferenced prediction."""
    if not all(side.file.name.lower().endswith(IMAGE_SUFFIXES) for side in (labels, guess)):
        return labels
    if (image := ImageSource(guess.file)).georeference is None:
        return labels
    entries = [Entry("", 0, image, labels.file, *readers) for readers in zip_longest(labels.planes, labels.objects)]
    objects: Any = [lambda _, entry=entry: entry.objects() for entry in entries if entry.object_reader]
    return labels._replace(planes=[lambda _, entry=entry: entry.read() for entry in entries], objects=objects)


def _stacked(masks: Sequence[ImageLabels], stacks: Collection[str]) -> list[ImageLabels]:
    """The masks of single planes joined into one for each of `stacks`, which are folded stems."""
    groups: dict[str, list[ImageLabels]] = defaultdict(list)
    for mask in masks:
        base = re.sub(r"_plane\d+$", "", mask.reference)
        groups[base if fold(base) in stacks else mask.reference].append(mask)
    return [
        ImageLabels(name, own[0].file, [p for m in own for p in m.planes], [o for m in own for o in m.objects])
        if name != own[0].reference
        else own[0]
        for name, own in groups.items()
    ]


def paired_planes(
    truth: Path, true: Dataset, predictions: Path, guessed: Dataset, missing: list[str], progress: Progress
) -> Iterator[tuple[ImageLabels, ImageLabels]]:
    """True labels, each with the predictions of its name and planes. Those that have none are added to `missing`."""
    stacks = {without_mask_ending(f"{labels.reference}.png") for labels in true.labels if len(labels.planes) > 1}
    guessed = replace(guessed, labels=_stacked(guessed.labels, stacks))
    marked = {labels.reference: without_mask_ending(f"{labels.reference}.png") for labels in guessed.labels}
    predicted = {f"{labels.reference}.png": labels for labels in guessed.labels}
    references = [labels.reference for labels in true.labels]
    pairs = pair(references, predicted)
    if not any(pairs):  # the predictions have an ending of their own, such as _cp_masks
        predicted = {f"{marked[labels.reference]}.png": labels for labels in guessed.labels}
        pairs = pair(references, predicted)
    if truth.is_file() and predictions.is_file() and len(pairs) == 1:
        pairs = [(next(iter(predicted)), None)]
    if not any(pairs):
        raise FileError(predictions, f"no mask in it is named after one in {truth}")
    for done, (labels, match) in enumerate(zip(true.labels, pairs, strict=True)):
        progress("Scoring", done, len(pairs))
        if match is None:
            missing.append(labels.reference)
            continue
        guess, planes = predicted[match[0]], slice(None) if match[1] is None else slice(match[1], match[1] + 1)
        guess = guess._replace(planes=guess.planes[planes], objects=guess.objects[planes])
        if len(guess.planes) != len(labels.planes):
            raise FileError(guess.file, f"it has {len(guess.planes)} planes, but the truth has {len(labels.planes)}")
        yield _on_grid(labels, guess), guess
