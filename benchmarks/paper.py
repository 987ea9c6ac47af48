"""Table 1 of Yang et al., with a row for each single switch and one for the `default` engine.

    python -m benchmarks DATA paper [--set camvid|msrc21] [--rows ROW ...] [--train N] [--test N] [--keep FILE]

DATA/SET holds classes.txt, and train/ and test/ with images/ and labels/. As in the paper, CamVid is tested on its
daylight frames, and `sign` is left out of the averages. The paper's rows share one forest and each test image's first
candidates, which no switch changes. With --separately each has a `Labeler`, which draws another random forest.
"""

from __future__ import annotations

import argparse
import json
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from likewise.core import Labeler, read_image
from likewise.core.arrays import no_progress
from likewise.core.classes import read_classes
from likewise.core.engine.paper.candidates import retrieve
from likewise.core.engine.paper.inference import Problem, infer
from likewise.core.engine.paper.library import Library
from likewise.core.engine.paper.patches import extract
from likewise.core.engine.paper.settings import SWITCHES, PaperSettings
from likewise.core.labeling.resample import enlarged_labels, likeliest
from likewise.core.metrics import Scores, confusion_matrix

ROWS = ("baseline", "1", "2", "3", "4", "123", "1234", "default")  # digits are the switches that are on
DUSK_PREFIX, UNSCORED = "0001TP", {"camvid": ["sign"]}

Wanted = Mapping[Path, Sequence[str]]  # the rows that each test image is needed for
Predictions = Iterator[tuple[str, Path, np.ndarray]]
seconds: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.process_time()
    yield
    seconds[what].append(time.process_time() - start)


def title(row: str) -> str:
    return "+".join(f"({digit})" for digit in row) if row.isdigit() else row


def switches(row: str) -> dict[str, bool]:
    return {name: str(number) in row for number, name in enumerate(SWITCHES, 1)}


def truth_of(path: Path) -> np.ndarray:
    labels = np.array(Image.open(path.parent.parent / "labels" / f"{path.stem}.png"), np.int16)
    return np.where(labels == 255, -1, labels)


def evenly(paths: Sequence[Path], count: int | None) -> list[Path]:
    count = min(count or len(paths), len(paths))
    return [paths[place * len(paths) // count] for place in range(count)]


def shown(paths: Sequence[Path], what: str) -> Iterator[Path]:
    yield from track(paths, what, console=Console(stderr=True), auto_refresh=False, transient=True)


def rgb_of(path: Path) -> np.ndarray:
    return read_image(path).astype(np.float32) / 255


def sharing_a_forest(wanted: Wanted, classes: int, train: Sequence[Path]) -> Predictions:
    settings = PaperSettings()
    with timed("exemplars and forest"):
        examples = {path: extract(rgb_of(path), truth_of(path), settings) for path in shown(train, "Exemplars")}
        library = Library.empty(settings).updated(examples, no_progress)
        library.sketches(settings.cell)
    print(f"{len(library.features):,} exemplars; peak memory with the forest {peak_gigabytes():.2f} GB\n", flush=True)
    del examples
    for path in shown(list(wanted), "Testing"):
        rgb = rgb_of(path)
        with timed("an image's first candidates"):
            query = retrieve(library, rgb)
        for row in wanted[path]:
            with timed(what := f"a test image, {title(row)}"):
                planes = solve(Problem(library, query, classes, replace(settings, **switches(row))), row)
            seconds[what][-1] += seconds["an image's first candidates"][-1]
            places = [(np.arange(n) + 0.5) * m / n - 0.5 for n, m in zip(rgb.shape, planes.shape[1:], strict=False)]
            yield row, path, enlarged_labels(likeliest(planes), planes, *places)


def solve(problem: Problem, row: str) -> np.ndarray:
    """The last iteration's probabilities. The iterations of the whole method are timed."""
    iterates, start = [], time.process_time()
    for iterate in infer(problem):
        spent, start = time.process_time() - start, time.process_time()
        if row == "1234" and iterates:
            kind = "that evolves the candidates" if iterate.swapped.any() else f"of the {iterate.stage} solver"
            seconds[f"an iteration {kind}"].append(spent)
        iterates.append(iterate)
    return iterates[-1].probability_map()


def through_labeler(row: str, labeler: Labeler, train: Sequence[Path], test: Sequence[Path]) -> Predictions:
    with timed(f"teaching and a first answer, {title(row)}"):
        for path in train:
            labeler.teach(path, read_image(path), truth_of(path))
        labeler.label(read_image(train[0]))
    for path in shown(test, f"Testing {title(row)}"):
        image = read_image(path)
        with timed(f"a test image, {title(row)}"):
            labels = labeler.label(image).labels
        yield row, path, labels


def predictions(
    wanted: Wanted, classes: Sequence[str], train: Sequence[Path], separately: bool, default: Mapping[str, Any]
) -> Predictions:
    own = sorted({row for rows in wanted.values() for row in rows if separately or row.startswith("default")})
    if shared := {path: rest for path, rows in wanted.items() if (rest := [row for row in rows if row not in own])}:
        with threadpool_limits(1):  # idle BLAS threads spin, which would count as CPU time
            yield from sharing_a_forest(shared, len(classes), train)
    for row in own:
        engine, settings = ("default", default) if row.startswith("default") else ("paper", switches(row))
        test = [path for path, rows in wanted.items() if row in rows]
        yield from through_labeler(row, Labeler(classes, engine, settings=settings), train, test)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def print_table(columns: Sequence[str], rows: dict[str, Sequence[float]], digits: int = 2) -> None:
    print(f"| | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.{digits}f}' for value in values)} |")
    print()


def report(scores: dict[str, Scores], unscored: Sequence[str]) -> None:
    totals, recalls, names = {}, {}, []
    for row, score in scores.items():
        scored = [entry for entry in score.per_class() if entry.pixels and entry.name not in unscored]
        names, recalls[title(row)] = [entry.name for entry in scored], [entry.recall or 0 for entry in scored]
        right = 100 * score.confusion.trace() / score.confusion.sum()
        totals[title(row)] = right, mean(recalls[title(row)]), mean(entry.iou or 0 for entry in scored)
    print_table(["global", "class", "IoU"], totals)
    print_table(names, recalls)
    if seconds:
        print_table(["median CPU seconds"], {what: [median(spent)] for what, spent in seconds.items()}, 3)
        print(f"Peak memory {peak_gigabytes():.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="camvid")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--train", type=int, help="use this many training images, evenly spaced")
    parser.add_argument("--test", type=int, help="use this many test images, evenly spaced")
    parser.add_argument("--keep", type=Path, help="a file of results to add to and resume from, for unchanged code")
    parser.add_argument("--default", type=json.loads, default={}, metavar="JSON", help="settings for the default row")
    parser.add_argument("--separately", action="store_true")
    options = parser.parse_args()

    folder = options.data / options.set
    classes = read_classes(folder / "classes.txt")
    train = evenly(sorted(folder.glob("train/images/*")), options.train)
    test = evenly(sorted(p for p in folder.glob("test/images/*") if not p.name.startswith(DUSK_PREFIX)), options.test)
    print(f"{options.set}: {len(train)} training and {len(test)} test images\n")
    rows = [f"{row} {options.default}" if row == "default" and options.default else row for row in options.rows]

    def key(row: str, path: Path) -> str:
        return f"{options.set}/{len(train)}/{row}/{path.stem}"

    kept = options.keep.read_text().splitlines() if options.keep and options.keep.exists() else []
    confusions = dict(json.loads(line) for line in kept)
    wanted = {path: [row for row in rows if key(row, path) not in confusions] for path in test}
    for row, path, labels in predictions(wanted, classes, train, options.separately, options.default):
        confusion = confusions[key(row, path)] = confusion_matrix(truth_of(path), labels, len(classes)).tolist()
        if options.keep:
            with options.keep.open("a") as file:
                file.write(json.dumps([key(row, path), confusion]) + "\n")
    scores = {row: Scores(classes) for row in rows}
    for row, score in scores.items():
        score.confusion += np.sum([confusions[key(row, path)] for path in test], 0)
    report(scores, UNSCORED.get(options.set, []))


if __name__ == "__main__":
    main()
