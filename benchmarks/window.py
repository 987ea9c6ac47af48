"""How quickly the window answers while its engine is busy, and how it copes with big input.

python -m benchmarks DATA window [--scale] [--quick]

DATA holds camvid/ and aerial/. Each case runs in a process of its own, with an empty feature cache, in a 1440×900
window that is drawn off screen unless QT_QPA_PLATFORM says otherwise.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

Row = tuple[str, str]

# The command line's own start, which prints the time when the window, or its first image, has been painted.
START = """
import os, sys, time
from pathlib import Path
from likewise.app import cli, launch

def start(start=launch.start):
    application, window = start(Path(sys.argv[1]) / "preferences.ini")
    def leave():
        application.processEvents()
        print(time.time(), flush=True)
        os._exit(0)
    from PySide6.QtCore import QTimer
    window.bench.canvas.frame_changed.connect(leave) if sys.argv[2:] else QTimer.singleShot(0, leave)
    return application, window

launch.start = start
cli.main(sys.argv[2:])
"""


def _python(scratch: Path, *arguments: object) -> str:
    own = {"LIKEWISE_CACHE": str(scratch / "cache"), "LIKEWISE_BACKUPS": str(scratch / "backups")}
    environment = {"QT_QPA_PLATFORM": "offscreen", **os.environ, **own}
    process = subprocess.run([sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(process.stderr)
    return process.stdout


def _started(scratch: Path, *folder: Path) -> float:
    start = time.time()
    return float(_python(scratch, "-c", START, scratch, *folder)) - start


@cache
def measure(case: str, data: Path, quick: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if case == "start":
            return {"start": sorted(_started(scratch) for _ in range(3))[1]}
        (folder := scratch / "images").mkdir()
        figures = json.loads(_python(scratch, __file__, data, "--case", case, folder, *["--quick"] * quick))
        if case == "crowd":
            figures["again"] = _started(scratch, folder)
            (folder / "likewise.db").unlink()
            figures["first"] = _started(scratch, folder)
        return figures


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms"


def speed_rows(data: Path, quick: bool = False) -> list[Row]:
    start, small, photo = (measure(case, data, quick) for case in ("start", "small", "photo"))
    return [
        ("a brush move is drawn, 0.2 megapixels (95th percentile)", _ms(small["brush"])),
        ("a brush move is drawn, 24 megapixels (95th percentile)", _ms(photo["brush"])),
        ("the longest stall of the GUI thread", _ms(max(small["stall"], photo["stall"]))),
        ("the same while the engine loads for the first time", _ms(small["starting"])),
        ("the next image with its labels, prefetched (slowest of 5)", _ms(small["next"])),
        ("the window is up", f"{start['start']:.2f} s"),
    ]


def scale_rows(data: Path, quick: bool = False) -> list[Row]:
    """With `quick`, the objects, the folder, the TIFF and the run of strokes are a tenth of what the rows say."""
    crowd, photo, huge, classes, run = (
        measure(case, data, quick) for case in ("crowd", "photo", "huge", "classes", "marathon")
    )
    objects = measure("objects", data, quick)
    return [
        *(
            (
                f"100,000 objects in one image, {title} (medians)",
                ", ".join(f"{name} {_ms(objects[f'{name} {view}'])}" for name in ("pan", "select", "delete", "cut"))
                + f"; shown in {objects['open']:.1f} s, {objects['peak']:.1f} GB",
            )
            for view, title in (("close", "at actual pixels"), ("whole", "all in view"))
        ),
        (
            "the smallest tenth of those objects",
            f"selected by size in {_ms(objects['range'])}, deleted in {objects['bulk']:.1f} s",
        ),
        (
            "a folder of 100,000 images",
            f"{crowd['first']:.1f} s from the command, {crowd['again']:.1f} s on reopening; a scroll step"
            f" {_ms(crowd['scroll'])}, a search {_ms(crowd['filter'])}, longest stall {_ms(crowd['stall'])}",
        ),
        (
            "a 24-megapixel photo",
            f"{photo['overlay']:.1f} s; {_ms(photo['correction'])}",
        ),
        (
            "a 20,000×20,000 TIFF in the window",
            f"{huge['peak']:.1f} GB; shown in {huge['view']:.1f} s, a new view labelled in {huge['labelled']:.1f} s;"
            f" a stroke saved in {_ms(huge['stroke'])}, undo {_ms(huge['undo'])}, Accept {huge['accept']:.1f} s",
        ),
        (
            "150 classes in the window, 1 megapixel",
            f"{classes['peak']:.1f} GB; a correction shows in {classes['correction']:.1f} s",
        ),
        (
            "2,000 strokes and image changes",
            f"second quarter {run['before']:.2f} GB and {_ms(run['early'])} a pair;"
            f" last quarter {run['after']:.2f} GB and {_ms(run['late'])}",
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", action="store_true", help="the big cases, which `scale` also prints")
    parser.add_argument("--quick", action="store_true", help="shrink the big cases to a tenth")
    parser.add_argument("--case", nargs=2, metavar=("NAME", "FOLDER"), help="run one case here, in an empty folder")
    arguments = parser.parse_args()
    if arguments.case:
        from window_cases import CASES

        name, folder = arguments.case
        print(json.dumps(CASES[name](arguments.data, Path(folder), 0.1 if arguments.quick else 1)), flush=True)
        os._exit(0)  # the engine is still at work
    rows = (scale_rows if arguments.scale else speed_rows)(arguments.data, arguments.quick)
    for row in [("case", "measured"), ("---",) * 2, *rows]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
