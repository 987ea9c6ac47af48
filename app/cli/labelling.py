"""`likewise label`."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from . import options
from .console import finish_files, progress_shown, say, say_engine
from .opening import existing
from .settings import configure, parsed


def label(
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder of images, or one image.")],
    out: options.Out,
    examples: Annotated[
        tuple[Path, Path] | None, Option(metavar="EX_IMAGES EX_LABELS", help="Learn from images and their masks.")
    ] = None,
    classes: Annotated[Path | None, Option(metavar="FILE", help=f"For --examples. {options.CLASSES_HELP}")] = None,
    unlabelled: options.Unlabelled = None,
    project: Annotated[Path | None, Option(metavar="FOLDER", help="Learn from a project's labels.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Use a model from `export --format model`.")] = None,
    quick: Annotated[
        bool, Option("--quick", help="The instant learner alone, with no training of the decoder.")
    ] = False,
    engine: options.Engine = None,
    objects: Annotated[
        bool, Option("--objects", help="The examples and the output are object masks, with a number for each object.")
    ] = False,
    format: Annotated[str | None, Option(metavar="F", help="Any format of `export` but model. Default: masks.")] = None,
    grey: options.Grey = False,
    frames: options.Frames = False,
    scale: Annotated[
        float | None, Option(metavar="S", help="The working scale: under 1 for big objects. Default: from the labels.")
    ] = None,
    weights: options.Weights = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Label on this dask scheduler's workers.")] = None,
    segments: Annotated[bool | None, Option(help="paper, greedy: solve over segments, not pixels.")] = None,
    convex: Annotated[bool | None, Option(help="paper, greedy: the convex objective, not greedy search.")] = None,
    histograms: Annotated[bool | None, Option(help="paper, greedy: label histograms, not raw patches.")] = None,
    evolve: Annotated[bool | None, Option(help="paper, greedy: let the candidate sets evolve.")] = None,
    others: options.Settings = None,
) -> None:
    """Label images from examples, a project or a model.

    It first trains the decoder, which takes about a minute. Run it again to resume:
    it redoes only what is missing, or was made from other labels or settings.
    """
    switches = {"segments": segments, "convex": convex, "histograms": histograms, "evolve": evolve}
    others = [*(others or []), *(f"{name}={value}" for name, value in switches.items() if value is not None)]
    if [examples, project, model].count(None) != 2:
        raise BadParameter("give exactly one of --examples, --project and --model")
    if examples and not (classes or objects):
        raise BadParameter("--examples needs --classes FILE")
    if not examples and (classes or unlabelled is not None):
        raise BadParameter("--classes and --unlabelled go with --examples; a project or a model has its own classes")
    if not images.exists() and "#" not in images.name:  # which may name a scene
        raise BadParameter(f"{images}: no such folder")

    from likewise.core import batch
    from likewise.core.formats import EXPORT_FORMATS, Options

    format = format or ("objects" if objects else "masks")
    if format not in EXPORT_FORMATS:
        raise BadParameter(f"--format takes one of {', '.join(EXPORT_FORMATS)}, not {format!r}")
    batch.require_images(images)
    with ExitStack() as stack:
        progress = stack.enter_context(progress_shown())
        shared: dict[str, Any] = {"weights": weights, "progress": progress}
        cluster = None
        if scheduler:
            from likewise.core.batch.cluster import Cluster

            logging.disable(logging.CRITICAL)  # dask's account of retries, with tracebacks
            stack.callback(logging.disable, logging.NOTSET)
            cluster = stack.enter_context(Cluster(scheduler, weights))
        if examples:
            chosen = {"settings": parsed(others, engine or "default"), "scale": scale, "unlabelled": unlabelled}
            supervision = batch.from_examples(
                *examples, classes, engine or "default", objects=objects, **chosen, **shared
            )
        elif project:
            opened = stack.enter_context(existing(project, read_only=True))
            configure(opened, engine, scale, others)
            supervision = batch.from_project(opened, **shared)
        else:
            assert model
            supervision = batch.from_model(model, **shared)
            if others or scale is not None or engine not in (None, supervision.labeler.engine):
                raise BadParameter(f"a model keeps its own engine ({supervision.labeler.engine}), settings and scale")
        for note in supervision.notes:
            say(note)
        say_engine(supervision.labeler, f"the workers of {scheduler}" if scheduler else "")
        if quick:
            supervision.labeler.decoder = None
        else:
            batch.train_for(supervision.labeler, out)
        say(batch.model_note(supervision.labeler))
        report = batch.label_folder(
            supervision,
            images,
            out,
            format,
            Options(grey, frames=frames),
            cluster=cluster,
            distil=not quick,
            progress=progress,
        )
    finish_files(report, out)
