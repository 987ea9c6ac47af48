"""What big folders and big images cost.

python -m benchmarks DATA scale [--rows thousand huge pixels images classes million window] [--quick] [--full]
python -m benchmarks DATA scale --features

DATA holds camvid/, aerial/ and msrc21/. Each measurement is a process of its own, with the default engine. Linux only.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import window

Row = tuple[str, ...]
COMMAND = ("-m", "likewise.app.cli")


@dataclass
class Bench:
    data: Path
    folder: Path  # of one row, with its own feature cache
    share: float  # of the stated sizes
    full: bool

    def python(self, *arguments: object) -> dict[str, Any]:
        """The `seconds`, `cpu` seconds and peak `gb` of a process, and the JSON that it printed, if any."""
        self.folder.mkdir(parents=True, exist_ok=True)
        own = {"LIKEWISE_CACHE": str(self.folder / "cache"), "LIKEWISE_BACKUPS": str(self.folder / "backups")}
        start, command = time.time(), [sys.executable, *map(str, arguments)]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=self.folder, env=os.environ | own, **pipes) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{' '.join(command)}\n{printed}")
        costs = {"seconds": time.time() - start, "cpu": usage.ru_utime + usage.ru_stime, "gb": usage.ru_maxrss / 2**20}
        last = printed.strip().rpartition("\n")[2]
        return {"start": start, **costs, **(json.loads(last) if last.startswith("{") else {})}

    def case(self, name: str, *values: object) -> dict[str, Any]:
        """Runs a function of scale_cases.py."""
        return self.python(Path(__file__).resolve().with_name("scale_cases.py"), name, self.data, json.dumps(values))

    def likewise(self, line: str) -> dict[str, Any]:
        return self.python(*COMMAND, *line.split())


def thousand(bench: Bench) -> list[Row]:
    count, shrink = round(1000 * bench.share), 1 if bench.full else 2
    runs = []
    for size in (20, count):
        name = f"{size} at {shrink}"
        if not (bench.folder / name / "ready").exists():
            bench.case("make_labelled", name, size, shrink)
        runs.append(bench.case("reopen", name))
    few, many = runs
    first, settled = (many[moment] - many["start"] for moment in ("first", "settled"))
    return [
        (
            f"{count:,} fully labelled images of {480 // shrink}×{360 // shrink}",
            f"first labels in {first:.1f} s, settled in {settled:.1f} s;"
            f" a correction shows in {many['shows']:.2f} s and settles in {many['settles']:.1f} s"
            f" (with 20: {few['shows']:.2f} s and {few['settles']:.1f} s); {many['gb']:.1f} GB",
        )
    ]


def huge(bench: Bench) -> list[Row]:
    side, rows = round(20_000 * bench.share**0.5), []
    for layout in ("tiled", "striped"):
        bench.case("make_huge", layout, side)
        run = bench.likewise(f"export {layout} --format tiff --out {layout}/out")
        right = bench.case("finish_huge", layout, side)["right"]
        measured = f"{run['gb']:.1f} GB; {run['seconds']:.0f} s; {right:.0%} of pixels right"
        rows.append((f"a {side:,}×{side:,} TIFF, {layout}, labelled and exported", measured))
    return rows


def pixels(bench: Bench) -> list[Row]:
    one, ten = (bench.case("label_mosaic", round(side * bench.share**0.5)) for side in (800, 2530))
    return [
        (
            f"ten times the pixels ({one['megapixels']:.2f} and {ten['megapixels']:.1f} megapixels)",
            f"{ten['taken'] / one['taken']:.1f} times ({one['taken']:.1f} s and {ten['taken']:.1f} s)",
        )
    ]


def images(bench: Bench) -> list[Row]:
    count = round(20 * bench.share)
    one, ten = (bench.case("label_frames", size, 2) for size in (count, 10 * count))
    return [
        (
            f"ten times the images ({count} and {10 * count} of 240×180)",
            f"{ten['taken'] / one['taken']:.1f} times ({one['taken']:.1f} s and {ten['taken']:.1f} s);"
            f" {one['gb']:.2f} GB and {ten['gb']:.2f} GB",
        )
    ]


def classes(bench: Bench) -> list[Row]:
    bench.case("make_classes", 150)
    lines = ["import images masks --classes classes.txt", "export images --out out", "measure images --out out"]
    runs = [bench.likewise(line) for line in [*lines, "export images --format probabilities --out out"]]
    return [
        (
            "150 classes, 1 megapixel: import, label, export masks and probabilities, measure",
            f"{max(run['gb'] for run in runs):.1f} GB; {sum(run['seconds'] for run in runs):.0f} s in all",
        )
    ]


def million(bench: Bench) -> list[Row]:
    count, listed = round(20 * bench.share), round(20_000 * bench.share)
    run, plan = bench.case("label_frames", count, 1), bench.case("plan_folder", listed)
    each, planning = run["taken"] / count, plan["taken"] / listed
    hours = [1e6 * (planning + each / workers) / 3600 for workers in (1, 10, 100)]
    return [
        (
            "a million images of 480×360, estimated",
            f"t = {each:.2f} s, p = {1000 * planning:.2f} ms, m = {plan['bytes'] / listed / 1000:.1f} kB,"
            f" d = {run['bytes'] / count / 1000:.1f} kB; on 1, 10 and 100 workers"
            f" {hours[0]:.0f} h, {hours[1]:.1f} h and {hours[2]:.1f} h",
        )
    ]


def window_rows(bench: Bench) -> list[Row]:
    return list(window.scale_rows(bench.data, bench.share < 1))


ROWS = {row.__name__: row for row in (thousand, huge, pixels, images, classes, million)} | {"window": window_rows}


def features(data: Path, folder: Path) -> Iterable[Row]:
    """Seconds of CPU for each feature, as a command and as a call, on inputs that nothing was tuned to."""
    columns = []
    for size, files, labelled in (("small", 5, 2), ("large", 250, 20)):
        command, call = (Bench(data, folder / size / way, 1, False) for way in ("command", "call"))
        lines = command.case("make_features", files, labelled)["lines"]
        call.case("make_features", files, labelled)
        columns += [{name: command.likewise(line)["cpu"] for name, line in lines.items()}, call.case("call_features")]
    return [(name, *(f"{column[name]:.2f}" for column in columns)) for name in columns[0]]


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--quick", action="store_true", help="shrink the inputs to a tenth")
    parser.add_argument("--full", action="store_true", help="the 1,000 images are 480×360; teaching them takes long")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the 1,000 images taught here, for a later run")
    parser.add_argument("--features", action="store_true", help="time every feature instead")
    given = parser.parse_args()
    with ExitStack() as stack:
        data, scratch = given.data.resolve(), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if given.features:
            header = "feature", "command, small", "call, small", "command, large", "call, large"
            return show([header, ("---",) * 5, *features(data, scratch)])
        show([("case", "measured"), ("---",) * 2])
        for name in given.rows:
            folder = given.keep.resolve() if given.keep and name == "thousand" else scratch / name
            show(ROWS[name](Bench(data, folder, 0.1 if given.quick else 1, given.full)))


if __name__ == "__main__":
    main()
