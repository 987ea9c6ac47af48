"""How right the engine is."""

from __future__ import annotations

from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from PIL import Image

from likewise.core import read_image
from likewise.core.metrics import calibration_error

from .common import OBJECT_SETS, SETS, Bench, Rows, recorded, signed
from .tasks import pixels

BASELINES = ("forest", "boosting", "neighbours", "linear")
STAGES = {
    "exemplars alone": {"learned": False, "solver": False, "guess": False},
    "+ learned term": {"solver": False, "guess": False},
    "+ guesses around strokes": {"solver": False},
    "+ solver (the default)": {},
    "default + evolution": {"evolve": True},
    "default + context": {"context": True},
}
# Five overlapping bands, each a mix of red, green and blue.
BANDS = np.array([[1, 0.5, 0, 0, 0], [0, 0.5, 1, 0.5, 0], [0, 0, 0, 0.5, 1]])


def accuracy(bench: Bench) -> Rows:
    """mIoU on each task through the command line, beside the baselines' recorded scores."""
    baselines = {(row["data"], row["task"]): row for row in recorded("accuracy.csv")}
    yield "set", "task", *BASELINES, f"`{bench.engine}`"
    for name in bench.sets(SETS + OBJECT_SETS[:4]):
        for task in bench.among(pixels.TASKS):
            with TemporaryDirectory() as folder:
                pixels.make(bench.data / name, task, Path(folder))
                ours = bench.through_command(name, Path(folder))
            yield name, task, *(baselines.get((name, task), {}).get(method, "") for method in BASELINES), ours


def calibration(bench: Bench) -> Rows:
    yield "set", "expected calibration error on `more-full`"
    for name in bench.sets():
        labeler, confidences, hits = bench.taught(name, "more-full"), [], []
        for path in bench.tests(name):
            result, true = labeler.label(read_image(path)), signed(pixels.truth(path))
            confidences.append(result.confidence[true >= 0])
            hits.append((result.labels == true)[true >= 0])
        yield name, f"{calibration_error(np.concatenate(confidences), np.concatenate(hits)):.3f}"


def depths(bench: Bench) -> Rows:
    """`few-full` saved in other ways, through the command line."""
    ways = {
        "8-bit": lambda rgb: rgb,
        "dim 16-bit": lambda rgb: rgb.astype(np.uint16) * 6 + 200,
        "five channels": lambda rgb: np.rint(rgb @ BANDS).astype(np.uint8),
    }
    yield "set", *ways
    for name in bench.sets():
        scores = []
        for convert in ways.values():
            with TemporaryDirectory() as folder:
                pixels.make(bench.data / name, "few-full", Path(folder))
                for path in list(Path(folder).glob("*/images/*")):
                    values = convert(np.array(Image.open(path).convert("RGB")))
                    path.unlink()
                    kind = "rgb" if values.shape[2] == 3 else "minisblack"
                    tifffile.imwrite(path.with_suffix(".tif"), values, photometric=kind, planarconfig="contig")
                scores.append(bench.through_command(name, Path(folder)))
        yield name, *scores


def growth(bench: Bench) -> Rows:
    yield "camvid images taught", "mIoU on all 233 test frames"
    for count in (5, 20, 80, 367):
        paths = pixels.evenly(bench.every("camvid", "train"), count)
        labeler = bench.taught("camvid", [(path, pixels.truth(path)) for path in paths])
        yield count, bench.score("camvid", labeler, bench.every("camvid", "test"))


def stages(bench: Bench) -> Rows:
    """The mean over the sets, on every third test image."""
    yield "stages", *pixels.TASKS
    examples = {(n, task): pixels.training_set(bench.data / n, task) for n in bench.sets() for task in pixels.TASKS}
    for title, settings in STAGES.items():
        scores = [
            [
                bench.score(n, bench.taught(n, examples[n, task], settings=settings), bench.tests(n)[::3])
                for n in bench.sets()
            ]
            for task in pixels.TASKS
        ]
        yield title, *np.round(np.mean(scores, 1), 1)


def agreement(bench: Bench) -> Rows:
    """A `Labeler` used as the window uses it, with a stroke made and undone, against a fresh command."""
    yield "set", "pixels that agree, %"
    for name in bench.sets():
        path, labeler = bench.tests(name)[0], bench.taught(name, "few-strokes")
        image = read_image(path)
        deque(labeler.steps(image))
        labeler.teach("open", image, signed(pixels.strokes(pixels.truth(path))))
        deque(labeler.steps(image))
        labeler.forget("open")
        *_, settled = labeler.steps(image)
        with TemporaryDirectory() as folder:
            pixels.make(bench.data / name, "few-strokes", Path(folder))
            bench.through_command(name, Path(folder))
            written = np.array(Image.open(Path(folder) / "out" / f"{path.stem}.png"))
        yield name, f"{100 * np.mean(written == settled.labels):.2f}"
