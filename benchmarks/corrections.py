"""Learning from corrections: accuracy against strokes, and whether a correction sticks.

A simulated annotator visits training images in a seeded order, looks at the tool's labels, and draws one stroke in each
of the five largest wrong regions.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from skimage.measure import label as connected

from likewise.core import Labeler, read_image

from .common import Bench, Rows, recorded, signed
from .tasks import pixels

STROKES_PER_VISIT = 5
BUDGETS = (20, 50, 100, 200)
SEEDS = (0, 1, 2)
VISITS = 12

Label = Callable[[Path], np.ndarray]
Learn = Callable[[dict[Path, np.ndarray]], Label]


def likewise(names: list[str], engine: str) -> Learn:
    labeler = Labeler(names, engine)

    def learn(painted: dict[Path, np.ndarray]) -> Label:
        path, labels = next(reversed(painted.items()))
        labeler.teach(path.name, read_image(path), signed(labels))
        return lambda image: labeler.label(read_image(image)).labels

    return learn


def baseline(method: str, names: list[str]) -> Learn:
    from .baselines import Baseline

    return lambda painted: Baseline(method, list(painted.items()), len(names)).label


def correct(painted: np.ndarray, shown: np.ndarray, true: np.ndarray) -> None:
    """Add strokes to `painted` where `shown` is most wrong."""
    wrong = (shown != true) & (true != pixels.UNLABELLED) & (painted == pixels.UNLABELLED)
    regions = connected(np.where(wrong, true.astype(int) + 1, 0), connectivity=1)
    for index in np.argsort(-np.bincount(regions.ravel())[1:], kind="stable")[:STROKES_PER_VISIT]:
        drawn = pixels.stroke(regions == index + 1)
        painted[drawn] = true[drawn]


def curve(data: Path, learn: Learn, budgets: list[int], seed: int = 0) -> dict[int, float]:
    images = sorted((data / "train" / "images").iterdir())
    order = itertools.cycle(np.random.default_rng(seed).permutation(len(images)))
    painted: dict[Path, np.ndarray] = {}  # the image painted last comes last
    label, results = None, {}
    for spent in range(STROKES_PER_VISIT, max(budgets) + 1, STROKES_PER_VISIT):
        path = images[next(order)]
        true = pixels.truth(path)
        blank = np.full_like(true, pixels.UNLABELLED)
        painted[path] = painted.pop(path, blank.copy())
        correct(painted[path], label(path) if label else blank, true)
        label = learn(painted)
        if spent in budgets:
            pairs = [(pixels.truth(image), label(image)) for image in pixels.test_set(data)]
            results[spent] = pixels.scores(pairs, len(pixels.class_names(data)))["miou"]
    return results


def sticking(bench: Bench, name: str) -> tuple[float, float]:
    """Medians, in %: how much of its wrong region one stroke mends, and how much of what was right it spoils.

    After `few-strokes`, each test image in turn gets a stroke in one of its three largest wrong regions.
    """
    labeler, outcomes = bench.taught(name, "few-strokes"), []
    for visit, path in enumerate((pixels.evenly(bench.tests(name), VISITS) * 2)[:VISITS]):
        image, true = read_image(path), signed(pixels.truth(path))
        before = labeler.label(image).labels
        regions = connected(np.where((before != true) & (true >= 0), true + 1, 0), connectivity=1)
        if not len(largest := np.argsort(-np.bincount(regions.ravel())[1:])[:3]):
            continue
        region = regions == largest[(visit + visit // 6) % len(largest)] + 1
        painted = np.where(pixels.stroke(region), true, -1)
        labeler.teach("open", image, painted)
        right = labeler.label(image, fixed=painted).labels == true
        labeler.forget("open")
        outcomes.append((right[region].mean(), 1 - right[before == true].mean()))
    mended, spoilt = 100 * np.median(outcomes, 0)
    return mended, spoilt


def plot(curves: dict[str, dict[int, float]], baselines: list[dict[str, str]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((2.4 * len(curves), 2.7), layout="constrained")
    colours = {"boosting": "#E69F00", "linear": "#009E73", "neighbours": "#CC79A7", "forest": "#777777"}
    for axes, (name, curve) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        axes.plot(BUDGETS, list(curve.values()), "o-", color="#0072B2", label="Likewise", linewidth=2, markersize=4)
        for row in (row for row in baselines if row["data"] == name):
            axes.plot(
                BUDGETS, [float(row[str(n)]) for n in BUDGETS], ".-", color=colours[row["method"]], label=row["method"]
            )
        axes.set(title=name, xlabel="strokes", xticks=BUDGETS[1:])
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize=7, frameon=False, loc="lower right")
    figure.supylabel("mIoU", fontsize=10)
    figure.savefig(path, dpi=90)


def corrections(bench: Bench) -> Rows:
    """mIoU after each budget of strokes, as the mean over the seeds."""
    yield "set", *BUDGETS[:-1], f"{BUDGETS[-1]} strokes", "best baseline at the last", "mends", "spoils"
    baselines, curves = recorded("corrections.csv"), {}
    for name in bench.sets():
        data = bench.data / name
        runs = [curve(data, likewise(pixels.class_names(data), bench.engine), list(BUDGETS), seed) for seed in SEEDS]
        curves[name] = {budget: float(np.mean([run[budget] for run in runs])) for budget in BUDGETS}
        best = max((float(row[str(BUDGETS[-1])]) for row in baselines if row["data"] == name), default="")
        mended, spoilt = sticking(bench, name)
        yield name, *curves[name].values(), best, f"{mended:.0f}%", f"{spoilt:.2f}%"
    if bench.plot:
        plot(curves, baselines, bench.plot)


def baseline_corrections(bench: Bench) -> Rows:
    """The rows of recorded/corrections.csv, afresh."""
    yield "set", "method", *BUDGETS
    for row in recorded("corrections.csv"):
        if row["data"] in bench.sets():
            data = bench.data / row["data"]
            learn = baseline(row["method"], pixels.class_names(data))
            yield row["data"], row["method"], *curve(data, learn, list(BUDGETS)).values()
