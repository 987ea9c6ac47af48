"""When to stop: the accuracy on unlabelled images, estimated by leaving labelled ones out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Progress, no_progress
from ..batch import ProjectLabeler
from ..cache import Arrays, DiskCache, digest
from ..errors import LikewiseError
from ..metrics import confusion_matrix
from ..project import LayerView, Project
from ..project.layers import Layer
from .common import evenly, labelled_regions

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

FOLDS = 5
SCORED = 100  # masks, at most
TILES = 6  # of a large image, at most
_NOTE = "accuracy"


@dataclass(frozen=True)
class Accuracy:
    """Percentages. `iou` has the classes that occur in the scored masks, by name, and `miou` is their mean."""

    labelled: int  # images that a person had painted on
    scored: int  # full masks that were left out and scored
    miou: float
    error: float | None  # the standard error of `miou` over images; None with one mask
    iou: dict[str, float]
    corrected: int = 0  # scored masks that are corrected predictions, whose unnoticed errors count as right


class _LabelledImage(NamedTuple):
    labels: LayerView
    truth: LayerView | None
    stamp: str


def estimate_accuracy(
    project: Project, *, engine: str | None = None, weights: Path | None = None, progress: Progress = no_progress
) -> Accuracy:
    """Score the project's true masks, a fifth at a time, with a labeler of its own that was not taught them.

    Output that was only accepted is not scored, and not taught either, since it carries what the left-out masks
    taught. The answer joins `accuracy_history`. Finished folds are cached, so a cancelled run carries on.
    """
    project.catalogue.check_files([*project.catalogue.missing(), *project.predictions.training_stamps()])
    with project.steady():
        labeler = ProjectLabeler(project, engine=engine, weights=weights, progress=progress).new_labeler()
        truths = project.layers.true_masks()
        views = {
            image: _own_labels(project, image, truths.get(image)) for image in project.predictions.training_stamps()
        }
    examples = {}
    for done, (image, (labels, truth)) in enumerate(views.items()):
        if labels.boxes():
            progress("Reading labels", done, len(views))
            tiles = sorted(item for item in labels.keys.items() if int(item[0].partition("/")[0]) in labels.layers)
            examples[image] = _LabelledImage(
                labels, truth, digest(project.open(image).content_key, tiles, labels.lookup)
            )
    masks = sorted((image for image in examples if image in truths), key=lambda image: project.info(image).name)
    if not masks:
        raise LikewiseError(
            "An estimate needs a full mask to score. Correct an image with a stroke or more and accept it, or import "
            "one. Images that were accepted with no stroke are the engine's own work, and can't test it."
        )
    if len(examples) < 2 and not project.settings.model:
        raise LikewiseError("An estimate needs one more image with strokes on it, to teach while the other is scored.")

    def teach(image: int) -> None:
        labeler.teach(image, project.open(image), examples[image].labels, stamp=examples[image].stamp)

    def score(fold: list[int], done: int) -> Arrays:
        tables = []
        for number, image in enumerate(fold):
            progress("Scoring left-out masks", done + number, len(masks))
            tables.append(_confusion(project, labeler, examples[image].truth or examples[image].labels))
        return {"tables": np.array(tables)}

    for image in examples:
        teach(image)
    masks, cache, tables = evenly(masks, SCORED), DiskCache(), []
    for fold in filter(None, (masks[start::FOLDS] for start in range(FOLDS))):
        for image in fold:
            labeler.forget(image)
        key = digest("left out", labeler.fingerprint, [examples[image].stamp for image in fold])
        tables.extend(cache.fetch(key, lambda fold=fold: score(fold, len(tables)))["tables"])
        for image in fold:
            teach(image)
    accuracy = _summarised(np.array(tables), labeler.classes, len(examples))
    accuracy = replace(accuracy, corrected=sum(truths[image] == "corrected" for image in masks))
    with project.steady():
        earlier = [vars(each) for each in accuracy_history(project) if each.labelled < accuracy.labelled]
        project.store.remember(_NOTE, [*earlier, vars(accuracy)])
    return accuracy


def accuracy_history(project: Project) -> list[Accuracy]:
    """The latest estimate at each number of labelled images, as the work went on."""
    return [Accuracy(**each) for each in project.store.recall(_NOTE, [])]


def _own_labels(project: Project, image: int, truth: str | None) -> tuple[LayerView, LayerView | None]:
    """What a person is answerable for in an image: to teach, and if it is a true mask, to score against."""
    layers = [Layer.PAINTED, Layer.ACCEPTED] if truth == "corrected" else [Layer.PAINTED]
    taught = project.layers.taught(image)
    return replace(taught, layers=[Layer.DROPPED, *layers]), replace(taught, layers=layers) if truth else None


def _confusion(project: Project, labeler: Labeler, truth: LayerView) -> np.ndarray:
    """3×K: each class's pixels that were found, that are true, and that were claimed."""
    file, regions = project.open(truth.image), labelled_regions(labeler, truth)
    chosen, count = evenly(regions, TILES), len(labeler.classes)
    table = np.sum([confusion_matrix(truth[b.slices], labeler.label(file, b).labels, count) for b in chosen], 0)
    return np.array([table.diagonal(), table.sum(1), table.sum(0)[:count]]) * (len(regions) / len(chosen))


def _summarised(tables: np.ndarray, names: tuple[str, ...], labelled: int) -> Accuracy:
    def ious(totals: np.ndarray) -> dict[str, float]:
        counts = zip(names, *totals.tolist(), strict=True)
        return {name: 100 * found / (true + claimed - found) for name, found, true, claimed in counts if true > 0.5}

    total, count = tables.sum(0), len(tables)
    iou, error = ious(total), None
    if count > 1:  # the jackknife
        error = float(np.std([np.mean(list(ious(total - table).values())) for table in tables]) * (count - 1) ** 0.5)
    return Accuracy(labelled, count, float(np.mean(list(iou.values()))), error, iou)
