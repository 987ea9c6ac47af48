"""How much each helper saves a simulated user, beside its target.

    python benchmarks/assist.py DATA [--parts corrections choosing doubt clicks mistakes stopping times] [--sets ...]

DATA/SET holds classes.txt, train/ and test/, each with images/ and labels/. The first part is corrections.py, which
also plots mIoU against strokes in corrections.png. Only the `times` part needs a quiet machine.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from assist_parts import choosing, clicks, doubt, mistakes, stopping

SETS = ("camvid", "msrc21", "aerial", "membranes", "blood")
PARTS = ("corrections", "choosing", "doubt", "clicks", "mistakes", "stopping", "times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--tests", type=int, default=40, help="test images of each set that are scored")
    parser.add_argument("--objects", type=int, default=60, help="msrc21 test images from which objects are drawn")
    parser.add_argument("--no-sam", action="store_true", help="leave SAM 2.1 out, though it is installed")
    args = parser.parse_args()
    folders, sam = [args.data / name for name in args.sets], not args.no_sam and bool(find_spec("transformers"))
    tables = {
        "choosing": choosing.measure(folders, args.tests),
        "doubt": doubt.measure(folders, args.tests),
        "clicks": clicks.measure(args.data / "msrc21", args.objects, sam),
        "mistakes": mistakes.measure(folders),
        "stopping": stopping.measure(folders, args.tests),
        "times": clicks.measure_time(folders),
    }
    with tempfile.TemporaryDirectory() as backups:
        os.environ["LIKEWISE_BACKUPS"] = backups
        for part in args.parts:
            print(f"\n## {part.capitalize()}\n", flush=True)
            if part == "corrections":
                script = Path(__file__).with_name("corrections.py")
                subprocess.run([sys.executable, script, args.data, "--sets", *args.sets], check=True)
            for line in tables.get(part, ()):
                print(line, flush=True)


if __name__ == "__main__":
    main()
