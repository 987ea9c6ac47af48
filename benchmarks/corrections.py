"""Learning from corrections: accuracy against strokes, and whether a correction sticks.

python benchmarks/corrections.py DATA [--sets camvid ...] [--plot FILE]

The simulated annotator and the baselines' scores come from corrections.py and corrections.csv in `bench`, beside DATA.
"""

from __future__ import annotations

import argparse
import runpy
from pathlib import Path

import numpy as np
from engine_parts.common import SETS, Bench, signed
from skimage.measure import label as connected

from likewise.core import read_image

BUDGETS = (20, 50, 100, 200)
VISITS = 12


def sticking(bench: Bench, name: str) -> tuple[float, float]:
    """Medians, in %: how much of its wrong region one stroke mends, and how much of what was right it spoils.

    After `few-strokes`, each test image in turn gets a stroke in one of its three largest wrong regions.
    """
    labeler, outcomes = bench.taught(name, "few-strokes"), []
    for visit, path in enumerate((bench.tasks.evenly(bench.tests(name), VISITS) * 2)[:VISITS]):
        image, true = read_image(path), signed(bench.tasks.truth(path))
        before = labeler.label(image).labels
        regions = connected(np.where((before != true) & (true >= 0), true + 1, 0), connectivity=1)
        if not len(largest := np.argsort(-np.bincount(regions.ravel())[1:])[:3]):
            continue
        region = regions == largest[(visit + visit // 6) % len(largest)] + 1
        painted = np.where(bench.tasks.stroke(region), true, -1)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--plot", type=Path, default=Path("corrections.png"))
    args = parser.parse_args()
    bench = Bench(args.data.resolve(), args.sets)
    annotator, baselines, curves = (
        runpy.run_path(str(bench.folder / "corrections.py")),
        bench.table("corrections.csv"),
        {},
    )
    print("| set | 20 | 50 | 100 | 200 strokes | target | mends (70%) | spoils (1%) |\n" + "|---" * 8 + "|")
    for name in args.sets:
        learn = annotator["likewise"](bench.tasks.class_names(bench.data / name))
        curves[name] = annotator["curve"](bench.data / name, learn, list(BUDGETS))
        best = {n: max(float(row[str(n)]) for row in baselines if row["data"] == name) for n in BUDGETS}
        # Fifty strokes don't meet all the classes of a set that has many.
        many = len(bench.tasks.class_names(bench.data / name)) > 20
        goals = {n: best[n] + 8 for n in (100, 200)} if many else {50: best[200]}
        target = "; ".join(f"{g:.1f} at {n}{'' if curves[name][n] >= g else ', missed'}" for n, g in goals.items())
        cells = name, *curves[name].values(), target, "{:.0f}% | {:.2f}%".format(*sticking(bench, name))
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    plot(curves, baselines, args.plot)


if __name__ == "__main__":
    main()
