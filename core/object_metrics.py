"""Scores of predicted objects against true ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .annotations import Instance, Instances, connected_regions, shared_pixels
from .arrays import UNLABELLED, Progress, Sliceable, no_progress
from .classes import LabelClass
from .errors import LikewiseError
from .formats import FORMATS, Entry, Lazy
from .formats.dataset import Dataset, ImageLabels, LabelSource, check_shape
from .formats.importing import find_labels, recognise
from .formats.tables import background_of, given_table
from .metrics import paired_planes, truth_source

THRESHOLDS = np.arange(0.5, 0.96, 0.05)
"""A predicted and a true object match where their IoU is over the threshold. F1 uses the first."""

HEADINGS = ("image", "true", "predicted", "matched", "F1 %", "accuracy %", "count error %")


class Matches(NamedTuple):
    """The counts of one image or stack."""

    true: int
    predicted: int
    matched: tuple[int, ...]  # at each of `THRESHOLDS`

    @property
    def f1(self) -> float:
        return 2 * self.matched[0] / total if (total := self.true + self.predicted) else 1.0

    @property
    def accuracy(self) -> float:
        """The mean of TP / (TP + FP + FN) over the thresholds."""
        total, matched = self.true + self.predicted, np.array(self.matched)
        return float(np.mean(matched / (total - matched))) if total else 1.0

    @property
    def count_error(self) -> float:
        """As a share of the true count."""
        return abs(self.predicted - self.true) / max(self.true, 1)


def match_objects(planes: Iterable[tuple[Instances, Instances, Sliceable | None]]) -> Matches:
    """Pairs objects of equal `label`, each at most once. An id that is on several planes is one object.

    Each plane has its true objects, its predicted ones, and the true H×W labels if they are known. A predicted object
    that matches none and lies mostly on a crowd, or where those labels are negative, is not counted.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    true_areas, areas, unknown, shared = Counter(), Counter(), Counter(), Counter()
    for true, predicted, labels in planes:
        crowds = np.array([_is_crowd(each) for each in true], bool)
        vague = [true.where(crowds), *([] if labels is None else [_unlabelled(labels)])]
        true, predicted = true.where(~crowds & ~true.box_only), predicted.where(~predicted.box_only)
        true_areas.update(dict(zip(true.ids.tolist(), true.areas.tolist(), strict=True)))
        areas.update(dict(zip(predicted.ids.tolist(), predicted.areas.tolist(), strict=True)))
        rows, columns, pixels = shared_pixels(true, predicted)
        pairs = zip(true.ids[rows].tolist(), predicted.ids[columns].tolist(), strict=True)
        alike = true.classes[rows] == predicted.classes[columns]
        shared.update(dict(zip(pairs, (pixels * alike).tolist(), strict=True)))
        for _, columns, pixels in (shared_pixels(regions, predicted) for regions in vague):
            for id, count in zip(predicted.ids[columns].tolist(), pixels.tolist(), strict=True):
                unknown[id] += count
    ious = np.array([both / (true_areas[a] + areas[b] - both) for (a, b), both in shared.items()])
    ids = np.array(list(shared), np.int64).reshape(-1, 2)
    rows, columns = (np.unique(column, return_inverse=True)[1] for column in ids.T)
    matched = []
    for close in (ious > threshold for threshold in THRESHOLDS):
        graph = csr_array((np.ones(close.sum(), bool), (rows[close], columns[close])), (len(ids) + 1,) * 2)
        matched.append(int((maximum_bipartite_matching(graph) >= 0).sum()))
    unjudged = {id for id, count in unknown.items() if 2 * count > areas[id]} - set(
        ids[ious > THRESHOLDS[0], 1].tolist()
    )
    return Matches(len(true_areas), len(areas) - len(unjudged), tuple(matched))


def _is_crowd(each: Instance) -> bool:
    return any(isinstance(fields, dict) and fields.get("iscrowd") for fields in (each.attributes or {}).values())


def _unlabelled(labels: Sliceable) -> Instances:
    return connected_regions(Lazy(labels.shape, bool, lambda *spans: np.asarray(labels[spans]) < 0), [False])


@dataclass
class ObjectScores:
    """The matches of each image, and the scores that follow from them."""

    images: dict[str, Matches] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)  # true masks that had no prediction

    def summary(self) -> dict[str, float]:
        """Percentages: the images' mean F1 and mean accuracy over IoU, and their median count error."""
        each = self.images.values()
        return {
            "f1": round(100 * float(np.mean([image.f1 for image in each])), 1),
            "msa": round(100 * float(np.mean([image.accuracy for image in each])), 1),
            "count": round(100 * float(np.median([image.count_error for image in each])), 1),
        }

    def rows(self) -> list[tuple[str, int, int, int, float, float, float]]:
        """A row under `HEADINGS` for each image."""
        return [
            (name, m.true, m.predicted, m.matched[0], 100 * m.f1, 100 * m.accuracy, 100 * m.count_error)
            for name, m in self.images.items()
        ]

    def sentence(self) -> str:
        return "F1 {f1} %, mean accuracy over IoU {msa} %, count error {count} %.".format(**self.summary())

    def as_json(self) -> dict[str, Any]:
        rows = {name: matches._asdict() for name, matches in self.images.items()}
        about = {"images": len(rows), "missing": self.missing, "thresholds": THRESHOLDS.round(2).tolist()}
        return self.summary() | about | {"matches": rows}


def comparable(
    objects: Instances | None, labels: Sliceable, classes: Sequence[LabelClass], names: Sequence[str], plane: int = 0
) -> Instances:
    """The objects, or with none the connected regions, labelled by their class's place in `names`.

    Those of other classes are left out, but with no `names` all get one class.
    `plane` keeps the ids of regions apart from those of other planes.
    """
    if objects is None:
        skip = [place for place, entry in enumerate(classes) if not entry.counted]
        skip = skip if len(skip) < len(classes) else [background_of(classes)]
        objects = connected_regions(
            labels, [UNLABELLED, *(k for k in skip if k is not None)], first_id=(plane << 32) + 1
        )
    places = [names.index(entry.name) if entry.name in names else -1 for entry in classes]
    return Instances(
        replace(each, label=places[each.label]) for each in objects if not names or places[each.label] >= 0
    )


def shared_names(*sides: Sequence[LabelClass]) -> list[str]:
    """The class names by which objects are matched. None are if a side has one kind of object that the other lacks."""
    kinds = [[c for c in classes if c.counted] or [c for c in classes if not c.background] for classes in sides]
    fewer, more = sorted(({entry.name for entry in classes} for classes in kinds), key=len)
    return sorted(fewer | more if len(fewer) > 1 else fewer & more)


def evaluate_objects(
    truth: Path | str,
    predictions: Path | str,
    classes: Path | None = None,
    unlabelled: int | None = None,
    progress: Progress = no_progress,
) -> ObjectScores:
    """Scores objects in any import format. Loose masks are read as object masks, and one side must be masks.

    `unlabelled` applies to the truth alone. True labels with no prediction are not scored, and are listed in `missing`.
    """
    truth, predictions, table = Path(truth), Path(predictions), classes and given_table(classes)
    source = LabelSource(predictions, table, (), None, progress, predictions, set())
    format, guessed = find_labels(source, object_format(source))
    source = truth_source(truth, unlabelled, source, guessed)
    true_format, true = find_labels(source, object_format(source))
    if FORMATS[true_format].vector and FORMATS[format].vector:
        raise LikewiseError(f"{predictions}: it holds {format} outlines, as the truth does. One of them must be masks.")
    names, scores = shared_names(true.classes, guessed.classes), ObjectScores()

    def side(found: Dataset, labels: ImageLabels, plane: int, mask: Sliceable) -> Instances:
        objects = labels.objects[plane]((mask.shape[0], mask.shape[1])) if labels.objects else None
        return comparable(objects, mask, found.classes, names, plane)

    def compared(labels: ImageLabels, guess: ImageLabels, plane: int) -> tuple[Instances, Instances, Sliceable]:
        first, second = (labels, guess) if FORMATS[format].vector else (guess, labels)
        masks = [first.planes[plane]((0, 0))]
        masks.insert(first is labels, second.planes[plane]((masks[0].shape[0], masks[0].shape[1])))
        check_shape(guess.file, masks[1].shape, masks[0].shape, "the true mask")
        return side(true, labels, plane, masks[0]), side(guessed, guess, plane, masks[1]), masks[0]

    for labels, guess in paired_planes(truth, true, predictions, guessed, scores.missing, progress):
        planes = (compared(labels, guess, plane) for plane in range(len(labels.planes)))
        scores.images[labels.reference] = match_objects(planes)
    return scores


def object_format(source: LabelSource) -> str | None:
    """The source's format, where loose masks that Likewise did not write as classes count as object masks."""
    format = recognise(source) if source.path.exists() else None
    return (
        "objects" if format in ("masks", "tiff", "npy", "ome-zarr", "nifti") and not source.exported_format else format
    )


def match_image(
    true: Entry,
    true_classes: Sequence[LabelClass],
    objects: Instances,
    labels: Sliceable,
    classes: Sequence[LabelClass],
) -> Matches:
    """One plane's objects against imported ones. With no counted class, the regions of its `labels` stand in."""
    names, true_labels = shared_names(true_classes, classes), true.read()
    own = comparable(objects if any(entry.counted for entry in classes) else None, labels, classes, names)
    return match_objects([(comparable(true.objects(), true_labels, true_classes, names), own, true_labels)])
