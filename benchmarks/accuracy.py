"""How right the engine is."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from PIL import Image

from likewise.core import read_image
from likewise.core.features.backbone import BACKBONES
from likewise.core.metrics import calibration_error

from .common import OBJECT_SETS, SETS, Bench, Rows, label_command, recorded, signed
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
    """`--tasks` picks among the numbers of images."""
    yield "camvid images taught", "mIoU of the instant learner", *["with the decoder"] * (not bench.quick)
    for count in bench.among(("5", "20", "80", "367")):
        paths = pixels.evenly(bench.every("camvid", "train"), int(count))
        labeler = bench.taught("camvid", [(path, pixels.truth(path)) for path in paths])
        scores = [bench.score("camvid", labeler, bench.tests("camvid"))]
        if not bench.quick:
            labeler.train()
            scores.append(bench.score("camvid", labeler, bench.tests("camvid")))
        yield count, *scores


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


def backbones(bench: Bench) -> Rows:
    """The instant learner on `few-full` and eight test images, with the CPU time of a new image's tokens."""
    yield "set", "`features`", "mIoU", "CPU seconds an image"
    for name in bench.sets():
        for features in BACKBONES[:2]:
            labeler = bench.taught(name, "few-full", settings={"features": features})
            paths = pixels.evenly(bench.tests(name), 8)
            labeler.study()
            start = time.process_time()
            for path in paths:
                labeler.prefetch(read_image(path))
            seconds = (time.process_time() - start) / len(paths)
            yield name, f"`{features}`", bench.score(name, labeler, paths), f"{seconds:.2f}"


def distillation(bench: Bench) -> Rows:
    """`likewise label` on 1,000 distinct crops of the test images from `few-full`, beside `--quick`."""
    yield "set", "command", "distilled", "mIoU", "seconds"
    for name in bench.sets():
        with TemporaryDirectory() as folder:
            pixels.make(bench.data / name, "few-full", task := Path(folder))
            shutil.rmtree(images := task / "test/images")
            images.mkdir()
            random, paths, truths = np.random.default_rng(0), bench.tests(name), []
            for number in range(1000):
                image, truth = read_image(path := paths[number % len(paths)]), pixels.truth(path)
                margins = random.integers(0, np.array(truth.shape) // 16, (2, 2))
                crop = tuple(map(slice, margins[0], truth.shape - margins[1]))
                Image.fromarray(image[crop]).save(images / f"{number}.png", compress_level=1)
                truths.append(truth[crop])
            for options in (["--quick"], []):
                cold, start = os.environ | {"LIKEWISE_CACHE": str(task / f"cache{len(options)}")}, time.perf_counter()
                done = subprocess.run(
                    label_command(task, *options), env=cold, capture_output=True, text=True, check=True
                )
                seconds = round(time.perf_counter() - start)
                masks = (np.array(Image.open(task / "out" / f"{number}.png")) for number in range(len(truths)))
                distilled = "yes" if "distilled" in done.stdout + done.stderr else "no"
                yield (
                    name,
                    " ".join(["label", *options]),
                    distilled,
                    bench.miou(name, zip(truths, masks, strict=True)),
                    seconds,
                )
                shutil.rmtree(task / "out")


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
