"""The commands that give numbers: `evaluate`, `measure` and `tags`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from . import options
from .console import finish_files, progress_shown, say, show, show_table
from .opening import existing, working_on


def evaluate(
    truth: Annotated[Path, Argument(metavar="TRUTH", help="True labels, in any format of `import`.")],
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A folder of masks with the same names.")],
    classes: Annotated[Path | None, Option(metavar="FILE", help=options.CLASSES_HELP)] = None,
    objects: Annotated[bool, Option("--objects", help="Score objects: F1, accuracy over IoU and count error.")] = False,
    unlabelled: options.Unlabelled = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with the counts behind the scores.")] = False,
) -> None:
    """Score masks against true ones.

    Pixels that are unlabelled in TRUTH don't count. --unlabelled applies to TRUTH alone.
    """
    from likewise.core import metrics, object_metrics

    with progress_shown() as progress:
        if objects:
            scores = object_metrics.evaluate_objects(truth, predictions, classes, unlabelled, progress)
        elif classes:
            scores = metrics.evaluate(truth, predictions, classes, unlabelled, progress)
        else:
            raise BadParameter("give --classes FILE, or --objects")
    summary = scores.summary()
    if scores.missing:
        say(f"True masks with no prediction, so not scored: {len(scores.missing):,} ({scores.missing[0]}, …)")
    if as_json:
        return show(json.dumps(scores.as_json()))
    if isinstance(scores, object_metrics.ObjectScores):
        rows = [[name, *(f"{n:,}" for n in row[:3]), *(f"{n:.1f}" for n in row[3:])] for name, *row in scores.rows()]
        show_table(object_metrics.HEADINGS, rows)
        return show(f"\n{scores.sentence()} Images: {len(rows):,}.")
    rows = [
        [name, f"{pixels:,}", *("-" if value is None else f"{value:.1f}" for value in values)]
        for name, pixels, *values in scores.per_class()
    ]
    show_table(["class", "pixels", "IoU", "recall", "precision", "Dice"], rows)
    means = f"mIoU {summary['miou']}, class accuracy {summary['class']}, global accuracy {summary['global']}"
    return show(f"\n{means}. Images: {scores.images:,}.")


def measure(
    folder: options.Folder,
    out: options.Out,
    least_size: Annotated[int, Option(metavar="PIXELS", min=1, help="Smaller objects are not counted.")] = 1,
    split: Annotated[bool, Option("--split", help="Part touching objects by a watershed.")] = False,
    reviewed: options.Reviewed = False,
    rejected: options.Rejected = False,
    engine: options.Engine = None,
    weights: options.Weights = None,
) -> None:
    """Write areas and objects as CSV.

    areas.csv has a row for each image and class or group, and objects.csv one for each object. Stacks also get
    volumes.csv, and films tracks.csv.
    """
    from likewise.core import batch

    chosen: dict[str, Any] = {"least_size": least_size, "split": split, "reviewed_only": reviewed, "rejected": rejected}
    with working_on(folder, engine, weights, reviewed=reviewed) as work:
        report = batch.measure_project(work.project, out, **chosen, labeler=work.labeler, progress=work.progress)
    finish_files(report, out, work.failed)


def tags(
    folder: options.Folder, out: options.Out, engine: options.Engine = None, weights: options.Weights = None
) -> None:
    """Write which classes and groups each image contains, as CSV.

    The tags come from the region hierarchy, on the features of the engine.
    """
    from likewise.core.tags import tag_project

    with progress_shown() as progress, existing(folder, read_only=True) as project:
        project.refresh()
        project.configure(engine=engine or project.settings.engine)
        report = tag_project(project, out, weights=weights, progress=progress)
    finish_files(report, out)
