"""The benchmarks' entry point. docs/benchmarks.md says how to lay out DATA, and what each one measures."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from .common import Bench, Rows

# Each is a function from a `Bench` to the rows of a table.
TABLES = {
    "accuracy": "accuracy.accuracy",
    "situations": "situations.situations",
    "objects": "objects.objects",
    "stacks": "stacks.stacks",
    "calibration": "accuracy.calibration",
    "depths": "accuracy.depths",
    "growth": "accuracy.growth",
    "stages": "accuracy.stages",
    "backbones": "accuracy.backbones",
    "distillation": "accuracy.distillation",
    "agreement": "accuracy.agreement",
    "seams": "tiling.seams",
    "scales": "tiling.scales",
    "speed": "speed.speed",
    "corrections": "corrections.corrections",
    "baselines": "baselines.baselines",
    "baseline-corrections": "corrections.baseline_corrections",
    "object-classes": "object_classes.object_classes",
    "object-edits": "object_edits.object_edits",
    "vectors": "vectors.vectors",
    "doubt": "assist.doubt.doubt",
    "clicks": "assist.clicks.clicks",
    "one-click": "assist.one_click.one_click",
    "click-weights": "assist.one_click.click_weights",
    "click-times": "assist.clicks.click_times",
    "mistakes": "assist.mistakes.mistakes",
    "stopping": "assist.stopping.stopping",
}
USUAL = ("accuracy", "situations", "objects", "stacks")
# Each reads DATA and options of its own from the command line.
PROGRAMS = {
    "make": "making.make",
    "score": "making.score",
    "files": "files.main",
    "hierarchy": "hierarchy.main",
    "paper": "paper.main",
    "peers": "peers.main",
    "scale": "scale.main",
    "sources": "sources.main",
    "stack-files": "stack_files.main",
    "window": "window.main",
}


def load(name: str) -> Callable:
    """Imported on use, since some benchmarks need libraries that the others don't."""
    module, _, function = name.rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), function)


def show(rows: Rows) -> None:
    for index, row in enumerate(rows):
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)
        if not index:
            print("|" + "---|" * len(row))


def main() -> None:
    if len(sys.argv) > 2 and sys.argv[2] in PROGRAMS:
        return load(PROGRAMS[sys.argv.pop(2)])()
    epilog = f"These run alone, with options of their own (DATA NAME --help): {', '.join(PROGRAMS)}."
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=epilog)
    parser.add_argument("data", metavar="DATA", type=Path, help="the folder of data sets")
    listed = f"{', '.join(TABLES)}. Default: {', '.join(USUAL)}"
    parser.add_argument("names", metavar="NAME", nargs="*", default=USUAL, help=listed)
    parser.add_argument("--sets", nargs="+", default=(), help="folders in DATA")
    parser.add_argument("--tasks", nargs="+", default=(), help="only these tasks or situations")
    parser.add_argument("--engine", default="default")
    parser.add_argument("--quick", action="store_true", help="the instant learner alone")
    parser.add_argument("--plot", type=Path, help="a picture file for the curves of `corrections`")
    args = parser.parse_args()
    if unknown := set(args.names) - set(TABLES):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    if missing := [str(args.data / name) for name in ("", *args.sets) if not (args.data / name).is_dir()]:
        parser.error(f"no such folder: {missing[0]}")
    bench = Bench(args.data.resolve(), args.sets, args.tasks, args.engine, args.quick, args.plot)
    with tempfile.TemporaryDirectory() as backups:
        os.environ["LIKEWISE_BACKUPS"] = backups
        for name in args.names:
            print(f"\n## {name}\n")
            show(load(TABLES[name])(bench))


if __name__ == "__main__":
    main()
