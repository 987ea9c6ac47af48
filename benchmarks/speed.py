"""How long the engine makes people wait, as ratios to the baselines in the same run."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from skimage.measure import label as connected

from likewise.core import Labeler, read_image

from .common import Bench, Rows, label_command
from .tasks import pixels

STROKES = 7


def speed(bench: Bench) -> Rows:
    yield "set", "what", "Likewise", "baseline", "ratio"
    for name in bench.sets(["camvid", "aerial"]):
        boosting, boosting_s = _baseline(bench, name, "boosting")
        image_s, refit_s = boosting["image_s"], _baseline(bench, name, "forest")[0]["refit_s"]

        def row(what: str, ours: float, theirs: float, name: str = name) -> tuple[str, ...]:
            return name, what, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.3g}×"

        with TemporaryDirectory() as folder, mock.patch.dict(os.environ, LIKEWISE_CACHE=f"{folder}/first"):
            pixels.make(bench.data / name, "more-full", Path(folder))
            _, whole_s, gigabytes = _process(label_command(Path(folder), *bench.options))
            os.environ["LIKEWISE_CACHE"] = f"{folder}/second"
            labeler = bench.taught(name, "more-full")
            new_s = _new_images(bench, name, labeler)
            first_s, settled_s = _strokes(bench, name, labeler)
        yield row("a stroke's first result, against `forest` refitting", first_s, refit_s)
        yield row("its settled result", settled_s, refit_s)
        yield row("a new image, against `boosting`", new_s, image_s)
        yield row("the whole process, against `boosting`", whole_s, boosting_s)
        yield name, "its peak memory", f"{gigabytes:.2f} GB", "", ""
        if name == "camvid":
            everything = bench.taught(name, [(path, pixels.truth(path)) for path in bench.every(name, "train")])
            times = _strokes(bench, name, everything)
            for what, many, few in zip(("first", "settled"), times, (first_s, settled_s), strict=True):
                yield row(f"{what} result with 367 images taught, against 20", many, few)


def _process(command: list[str]) -> tuple[str, float, float]:
    """What it printed, its seconds, and its peak gigabytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return printed, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def _baseline(bench: Bench, name: str, method: str) -> tuple[dict[str, float], float]:
    """Its figures on `more-full`, and the seconds of its whole process."""
    command = [sys.executable, "-m", "benchmarks.baselines", str(bench.data / name), "more-full", method]
    printed, seconds, _ = _process(command)
    return json.loads(printed.splitlines()[-1]), seconds


def _new_images(bench: Bench, name: str, labeler: Labeler) -> float:
    """The median, reading included."""
    seconds = []
    for path in bench.tests(name):
        start = time.perf_counter()
        labeler.label(read_image(path))
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def _strokes(bench: Bench, name: str, labeler: Labeler) -> tuple[float, float]:
    """The medians to the first and the last result. Each stroke is the next one on an open image's worst mistakes."""
    path, seconds = bench.tests(name)[0], []
    image, true = read_image(path), pixels.truth(path)
    painted, shown = np.full(true.shape, -1, np.int16), labeler.label(image).labels
    for _ in range(STROKES):
        regions = connected(np.where((shown != true) & (true != 255) & (painted < 0), true + 1, 0), connectivity=1)
        drawn = pixels.stroke(regions == np.bincount(regions.ravel())[1:].argmax() + 1)
        painted[drawn] = true[drawn]
        start = time.perf_counter()
        labeler.teach("open", image, painted)
        steps = labeler.steps(image, fixed=painted)
        first, first_s = next(steps), time.perf_counter() - start
        settled = deque(steps, maxlen=1)[0]
        seconds.append((first_s, time.perf_counter() - start))
        if not ((first.labels != shown) & (painted < 0)).any():
            raise SystemExit("The first result changed nothing beyond the painted pixels.")
        shown = settled.labels
    first_s, settled_s = np.median(seconds, 0)
    return first_s, settled_s
