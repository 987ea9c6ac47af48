"""What reading and writing files costs: many masks through a project, and one huge TIFF. Prints Markdown tables.

python -m benchmarks DATA files [--masks 1000] [--side 20000]

DATA has camvid/classes.txt and camvid/train/{images,labels}. Those pairs are repeated to make up the number.
"""

from __future__ import annotations

import argparse
import multiprocessing
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from likewise.core.arrays import Box
from likewise.core.batch import export_project, import_into, survey_for
from likewise.core.classes import make_classes, read_classes
from likewise.core.formats import Item, Options, TiledArray, export
from likewise.core.images import open_image, read_image
from likewise.core.project import Project

LAYOUTS: dict[str, dict[str, Any]] = {
    "tiled, deflate": {"tile": (512, 512), "compression": "zlib", "compressionargs": {"level": 1}},
    "striped, LZW": {"rowsperstrip": 16, "compression": "lzw"},
    "one strip, uncompressed": {"rowsperstrip": 2**31},
    "one strip, LZW": {"rowsperstrip": 2**31, "compression": "lzw"},
}


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    start, busy = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start, time.process_time() - busy


def masks_once(data: Path, folder: Path, count: int, grey: bool) -> dict[str, tuple[float, float]]:
    """Pillow writes and reads the PNGs. A project then imports those files, and exports them again."""
    classes = make_classes(read_classes(data / "camvid/classes.txt"))
    palette = bytes(value for entry in classes for value in entry.colour).ljust(768, b"\0")
    photos = sorted((data / "camvid/train/images").iterdir())[:count]
    maps = [np.array(Image.open(data / f"camvid/train/labels/{photo.stem}.png")) for photo in photos]
    images, masks = folder / "images", folder / "masks"
    images.mkdir()
    masks.mkdir()
    for number in range(count):
        photo = photos[number % len(photos)]
        shutil.copyfile(photo, images / f"{number}{photo.suffix}")
    # Each repeat is shifted, since a project stores equal tiles only once.
    maps = [np.roll(maps[number % len(maps)], number // len(maps), axis=1) for number in range(count)]

    def write() -> None:
        for number, labels in enumerate(maps):
            picture = Image.fromarray(labels)
            if not grey:
                picture.putpalette(palette)
            picture.save(masks / f"{number}.png")

    def read() -> None:
        for path in masks.iterdir():
            np.array(Image.open(path))

    times = {"write": timed(write), "read": timed(read)}
    with Project(images) as project:
        project.refresh()
        times["import"] = timed(lambda: import_into(project, survey_for(project, masks, classes=classes)))
    with Project(images) as project:
        project.refresh()
        times["export"] = timed(lambda: export_project(project, "masks", folder / "out", Options(grey)))
    assert all((np.array(Image.open(folder / f"out/{n}.png")) == labels).all() for n, labels in enumerate(maps))
    return times


def many_masks(data: Path, count: int, repeats: int) -> None:
    print(f"| {count:,} masks | Likewise | Pillow alone | Ratio | Ratio of CPU time |\n|---|---|---|---|---|")
    for kind in ("grey", "palette"):
        runs = []
        for _ in range(repeats):
            with tempfile.TemporaryDirectory() as scratch:
                runs.append(masks_once(data, Path(scratch), count, kind == "grey"))
        for ours, plain in (("import", "read"), ("export", "write")):
            (taken, busy), (base, base_busy) = (
                [statistics.median(run[step][clock] for run in runs) for clock in (0, 1)] for step in (ours, plain)
            )
            print(f"| {ours}, {kind} | {taken:.2f} s | {base:.2f} s | {taken / base:.2f} | {busy / base_busy:.2f} |")


def make_huge(data: Path, path: Path, side: int, layout: str) -> None:
    photo = read_image(min((data / "camvid/train/images").iterdir())) & 0xF0
    pixels = np.pad(photo, ((0, side - photo.shape[0]), (0, side - photo.shape[1]), (0, 0)), mode="wrap")
    tifffile.imwrite(path, pixels, photometric="rgb", **LAYOUTS[layout])


def use_huge(path: Path, layout: str) -> str:
    """The labels are a threshold of each region, so that no engine is timed."""
    import resource

    image = open_image(path)
    side = image.shape[0]
    middle, step = slice(side // 2, side // 2 + 1024), max(side // 1000, 1)
    boxes = Box.whole(image.shape).tiles(1024)
    labels = TiledArray((side, side), np.int16, boxes, lambda box: image[box.slices][..., 0] >> 7)
    steps = (
        lambda: image[middle, middle],
        lambda: image[::step, ::step],
        lambda: export("tiff", make_classes("ab"), [Item(path.name, image, labels)], path.parent / "mask"),
    )
    cells = " | ".join(f"{timed(work)[0]:.2f} s" for work in steps)
    return f"| {layout} | {cells} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB |"


def huge_images(data: Path, side: int) -> None:
    print(f"\n| {side:,}×{side:,} RGB | First 1024² region | Overview | Export | Peak memory |\n|---|---|---|---|---|")
    # A process for each step, so that the peak memory is that of reading and exporting alone.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for layout in LAYOUTS:
            with tempfile.TemporaryDirectory() as scratch:
                pool.submit(make_huge, data, Path(scratch, "a.tif"), side, layout).result()
                print(pool.submit(use_huge, Path(scratch, "a.tif"), layout).result(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--masks", type=int, default=1000, help="0 to leave out")
    parser.add_argument("--side", type=int, default=20_000, help="0 to leave out")
    parser.add_argument("--repeats", type=int, default=3, help="of the masks; the median is shown")
    arguments = parser.parse_args()
    if arguments.side:
        huge_images(arguments.data, arguments.side)
        print()
    if arguments.masks:
        many_masks(arguments.data, arguments.masks, arguments.repeats)


if __name__ == "__main__":
    main()
