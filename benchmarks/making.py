"""The tasks as folders, to score any other tool.

python -m benchmarks DATA make SET TASK FOLDER
python -m benchmarks DATA score SET TASK PREDICTIONS

A prediction has its image's stem: a PNG of class ids, a PNG or TIFF of object numbers, or a TIFF stack of class ids.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from .tasks import objects, pixels, stacks

TASKS = dict.fromkeys(pixels.TASKS, pixels) | dict.fromkeys(objects.TASKS, objects) | {"stack": stacks}


def _arguments() -> tuple[Path, str, Path]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("set")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    return args.data / args.set, args.task, args.folder


def make() -> None:
    data, task, folder = _arguments()
    if task == "stack":
        stacks.make(data, folder)
    else:
        TASKS[task].make(data, task, folder)


def score() -> None:
    data, task, folder = _arguments()
    print(json.dumps(TASKS[task].score(data, folder)))
