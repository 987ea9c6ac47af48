"""The default engine beside the baselines. It prints the tables of docs/engine.md.

python benchmarks/engine.py DATA [--parts accuracy speed ...] [--sets camvid ...]

DATA holds the five data sets, and the folder `bench` beside it has tasks.py, baselines.py and targets.csv. The `speed`
part needs the `[bench]` extra, Linux, and a machine that is doing nothing else.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from engine_parts import accuracy, scales, speed
from engine_parts.common import SETS, Bench

PARTS = {
    "accuracy": accuracy.targets,
    "calibration": accuracy.calibration,
    "depths": accuracy.depths,
    "growth": accuracy.growth,
    "stages": accuracy.stages,
    "agreement": accuracy.agreement,
    "seams": scales.seams,
    "scales": scales.scales,
    "speed": speed.speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    args = parser.parse_args()
    bench = Bench(args.data.resolve(), args.sets)
    for part in args.parts:
        print(f"\n{part}\n")
        for index, row in enumerate(PARTS[part](bench)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if not index:
                print("|" + "---|" * len(row))


if __name__ == "__main__":
    main()
