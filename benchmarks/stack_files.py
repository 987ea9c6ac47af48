"""CPU time and peak memory of writing and reading the labels of a big volume and a long film, in each format."""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from likewise.core.classes import make_classes
from likewise.core.formats import Item, Lazy, export, survey
from likewise.core.images import open_image

from .sources import CASES, SIDE

FORMATS = ("tiff", "ome-zarr", "nifti", "objects")


def round_trip(path: Path, format: str) -> tuple[float, float, float]:
    """CPU seconds to export and to read back, and the process's peak in GB. The labels are a grid of discs."""
    image, out = open_image(path), path.parent.parent / format
    rows, columns = np.indices(image.shape[:2]) % 64 - 32
    discs = (rows**2 + columns**2 < 20**2).astype(np.int16)
    labels = Lazy(discs.shape, np.int16, lambda *spans: discs[spans])
    start = time.process_time()
    items = [Item(path.name, image.at(plane), labels) for plane in range(image.planes)]
    report = export(format, make_classes(["background", "cell"]), items, out)
    written = time.process_time()
    entries = survey(out, path.parent).entries
    assert not report.failed and all(np.array_equal(entry.read(), discs) for entry in entries)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    return written - start, time.process_time() - written, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--quick", action="store_true", help="a fiftieth of the planes")
    arguments = parser.parse_args()
    photo = np.array(Image.open(min((arguments.data / "aerial").rglob("images/*"))).convert("RGB").resize((SIDE, SIDE)))
    print("| stack | format | export, CPU s | read back, CPU s | memory, GB |\n" + "|---" * 5 + "|")
    for name in ("volume.tif", "film.mp4"):
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "images")).mkdir()
            title, write = CASES[name]
            write(folder / name, photo, 0.02 if arguments.quick else 1)
            for format in FORMATS:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    figures = process.submit(round_trip, folder / name, format).result()
                print(f"| {title} | {format} |", " | ".join(f"{figure:.1f}" for figure in figures), "|", flush=True)
