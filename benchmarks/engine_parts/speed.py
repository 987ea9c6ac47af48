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

STROKES = 7


def speed(bench: Bench) -> Rows:
    yield "set", "what", "Likewise", "baseline", "ratio", "target"
    for name in sorted({"camvid", "aerial"} & set(bench.sets), reverse=True):
        baseline = [sys.executable, str(bench.folder / "baselines.py"), str(bench.data / name), "--tasks", "more-full"]
        printed, boosting_s, _ = _process([*baseline, "--methods", "boosting"])
        image_s, refit_s = json.loads(printed.splitlines()[-1])["image_s"], _forest_refit(bench, name)

        def row(what: str, ours: float, theirs: float, target: str, name: str = name) -> tuple[str, ...]:
            return name, what, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.3g}×", target

        with TemporaryDirectory() as folder, mock.patch.dict(os.environ, LIKEWISE_CACHE=f"{folder}/first"):
            bench.tasks.make(bench.data / name, "more-full", Path(folder))
            _, whole_s, gigabytes = _process(label_command(Path(folder)))
            os.environ["LIKEWISE_CACHE"] = f"{folder}/second"
            labeler = bench.taught(name, "more-full")
            new_s = _new_images(bench, name, labeler)
            first_s, settled_s = _strokes(bench, name, labeler)
        yield row("a stroke's first result, against `forest` refitting", first_s, refit_s, "50×")
        yield row("its settled result", settled_s, refit_s, "8×")
        yield row("a new image, against `boosting`", new_s, image_s, "2×")
        yield row("the whole process, against `boosting`", whole_s, boosting_s, "3×")
        yield name, "its peak memory", f"{gigabytes:.2f} GB", "", "", "1.2 GB"
        if name == "camvid":
            everything = bench.taught(name, [(path, bench.tasks.truth(path)) for path in bench.every(name, "train")])
            times = _strokes(bench, name, everything)
            for what, many, few in zip(("first", "settled"), times, (first_s, settled_s), strict=True):
                yield row(f"{what} result with 367 images taught, against 20", many, few, "0.5×")


def _process(command: list[str]) -> tuple[str, float, float]:
    """What it printed, its seconds, and its peak gigabytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return printed, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def _forest_refit(bench: Bench, name: str) -> float:
    script = f"""import sys; sys.path.append({str(bench.folder)!r})
import baselines, pathlib, tasks
data = pathlib.Path({str(bench.data / name)!r})
print(baselines.Baseline("forest", tasks.training_set(data, "more-full"), len(tasks.class_names(data))).refit_s)"""
    return float(_process([sys.executable, "-c", script])[0])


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
    image, true = read_image(path), bench.tasks.truth(path)
    painted, shown = np.full(true.shape, -1, np.int16), labeler.label(image).labels
    for _ in range(STROKES):
        regions = connected(np.where((shown != true) & (true != 255) & (painted < 0), true + 1, 0), connectivity=1)
        drawn = bench.tasks.stroke(regions == np.bincount(regions.ravel())[1:].argmax() + 1)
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
