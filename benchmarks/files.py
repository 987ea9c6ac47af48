"""What reading and writing files costs: many masks, many names, and one huge TIFF. It makes its own input.

python benchmarks/files.py [--masks 1000] [--names 100000] [--side 20000]
"""

from __future__ import annotations

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from likewise.core.arrays import Box
from likewise.core.classes import make_classes
from likewise.core.formats import Item, Pieces, export, survey
from likewise.core.images import ImageFile, find_images, open_image

CLASSES = make_classes(f"class {number}" for number in range(11))
LAYOUTS: dict[str, dict[str, Any]] = {
    "tiled, deflate": {"tile": (512, 512), "compression": "zlib"},
    "striped, LZW": {"rowsperstrip": 16, "compression": "lzw"},
    "one strip": {"rowsperstrip": 2**31},
    "one strip, LZW": {"rowsperstrip": 2**31, "compression": "lzw"},
}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def blotches(seed: int) -> np.ndarray:
    """A 480×360 label map with curved borders."""
    noise = Image.fromarray(np.random.default_rng(seed).random((5, 6), np.float32))
    return (np.asarray(noise.resize((480, 360), Image.Resampling.BICUBIC)) * 11).clip(0, 10).astype(np.int16)


def many_masks(folder: Path, count: int) -> None:
    maps = [blotches(seed) for seed in range(20)]
    for name in ("images", "plain"):
        (folder / name).mkdir()
    names = [f"{number}.jpg" for number in range(count)]
    for name in names:
        Image.new("RGB", (480, 360)).save(folder / "images" / name)
    palette = bytes(value for entry in CLASSES for value in entry.colour).ljust(768, b"\0")

    def write_plain() -> None:
        for number in range(count):
            picture = Image.fromarray(maps[number % 20].astype(np.uint8))
            picture.putpalette(palette)
            picture.save(folder / "plain" / f"{number}.png")

    def read_plain() -> None:
        for path in (folder / "plain").iterdir():
            np.array(Image.open(path))

    def read_ours() -> None:
        for entry in survey(folder / "plain", folder / "images", classes=CLASSES).entries:
            entry.read()

    items = [Item(name, ImageFile(folder / "images" / name), maps[n % 20]) for n, name in enumerate(names)]
    for what, plain, ours in (
        ("export", write_plain, lambda: export("masks", CLASSES, items, folder / "out")),
        ("import", read_plain, read_ours),
    ):
        baseline, taken = seconds(plain), seconds(ours)
        print(f"{what} of {count:,} masks: {taken:.2f} s, {taken / baseline:.2f} times Pillow's {baseline:.2f} s")


def many_names(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.png").touch()
    print(f"listing {count:,} images: {seconds(lambda: list(find_images(folder))):.2f} s")


def make_huge(path: Path, side: int, layout: str) -> None:
    pattern = (np.dstack([blotches(seed) for seed in range(3)]) * 23).astype(np.uint8)
    pixels = np.pad(pattern, ((0, side - 360), (0, side - 480), (0, 0)), mode="wrap")
    tifffile.imwrite(path, pixels, photometric="rgb", **LAYOUTS[layout])


def use_huge(path: Path, layout: str) -> None:
    import resource

    image = open_image(path)
    side = image.shape[0]
    overview = seconds(lambda: image[:: max(side // 1000, 1), :: max(side // 1000, 1)])
    region = seconds(lambda: image[side // 2 : side // 2 + 1024, side // 2 : side // 2 + 1024])
    boxes = Box.whole(image.shape).tiles(1024)
    labels = Pieces((side, side), np.int16, boxes, lambda box: image[box.slices][..., 0] // 24)
    written = seconds(lambda: export("tiff", CLASSES, [Item(path.name, image, labels)], path.parent / "mask"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{side}² {layout}: overview {overview:.1f} s, region {region:.2f} s, export {written:.1f} s, {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--masks", 1000), ("--names", 100_000), ("--side", 20_000)):
        parser.add_argument(name, type=int, default=default, help="0 to leave out")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for layout in LAYOUTS if arguments.side else ():
            steps = ((make_huge, (folder / "a.tif", arguments.side, layout)), (use_huge, (folder / "a.tif", layout)))
            for work, values in steps:  # a process each, so that the peak memory is that of reading alone
                process = multiprocessing.get_context("spawn").Process(target=work, args=values)
                process.start()
                process.join()
        if arguments.masks:
            many_masks(folder, arguments.masks)
        if arguments.names:
            many_names(folder / "names", arguments.names)


if __name__ == "__main__":
    main()
