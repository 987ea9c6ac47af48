"""How soon the window shows a big volume, a long film and a whole slide, and how quickly it steps between planes.

python -m benchmarks DATA sources [--quick]

The files are made from DATA's aerial/ in a temporary folder, and each is opened in a process of its own.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
import imagecodecs
import nibabel
import numpy as np
import tifffile
from PIL import Image

SIDE, TILE, STEPS = 1024, 256, 60


def planes(photo: np.ndarray, count: int) -> Iterator[np.ndarray]:
    return (np.roll(photo, plane, 1) for plane in range(count))


def write_volume(path: Path, photo: np.ndarray, share: float) -> None:
    shape = (round(1000 * share), SIDE, SIDE)
    grey = planes(photo.sum(2, dtype=np.uint16), shape[0])
    if path.suffix == ".tif":
        tifffile.imwrite(path, grey, shape=shape, dtype=np.uint16, imagej=True, metadata={"axes": "ZYX"})
    elif path.suffix == ".gz":
        nibabel.Nifti1Image(np.fromiter(grey, (np.uint16, shape[1:]), shape[0]).T, np.eye(4)).to_filename(path)
    else:
        import zarr

        group = zarr.open_group(path, mode="w")
        array = group.create_array("0", shape=shape, dtype=np.uint16, chunks=(20, TILE, TILE))
        for first in range(0, shape[0], 20):
            array[first : first + 20] = [next(grey) for _ in range(20)]
        group.attrs["ome"] = {"multiscales": [{"axes": [{"name": a} for a in "zyx"], "datasets": [{"path": "0"}]}]}


def write_film(path: Path, photo: np.ndarray, share: float) -> None:
    with av.open(str(path), "w") as film:
        stream = film.add_stream("libx264", 25, {"preset": "ultrafast", "bf": "2"}, width=854, height=480)
        for pixels in planes(photo[:480, :854], round(10_000 * share)):
            film.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        film.mux(stream.encode())


def write_slide(path: Path, photo: np.ndarray, share: float) -> None:
    """Every tile is the same, as it costs the same to read. Each level is a quarter as wide, as Aperio's are."""
    tile, side = imagecodecs.jpeg_encode(photo[:TILE, :TILE].copy(), 30), round(100_000 * share)
    with tifffile.TiffWriter(path, bigtiff=True) as writer:
        for level in range(4):
            size = side // 4**level
            tiles = (tile for _ in range((-(-size // TILE)) ** 2))
            options = {"tile": (TILE, TILE), "compression": "jpeg", "subfiletype": min(level, 1), "metadata": None}
            writer.write(tiles, shape=(size, size, 3), dtype=np.uint8, photometric="rgb", **options)


CASES = {
    "volume.tif": ("1,000 × 1,024², 16-bit TIFF", write_volume),
    "volume.nii.gz": ("the same as compressed NIfTI", write_volume),
    "volume.zarr": ("the same as OME-Zarr, in chunks 20 deep", write_volume),
    "film.mp4": ("10,000 frames of 854×480, H.264", write_film),
    "slide.tif": ("100,000², JPEG tiles with a pyramid", write_slide),
}


def work(folder: Path) -> dict[str, float]:
    from .window_cases import Timed

    user = Timed(folder.parent)
    user.pause(0.5)
    start, used = time.perf_counter(), time.process_time()
    user.window.opener.open_paths([folder])
    figures = {"open": user.until_drawn(lambda: True, start), "cpu": time.process_time() - used}
    user.settle()
    bar = user.bench.viewer.bar

    def arrive(plane: int) -> float:
        start = time.perf_counter()
        bar.go_to(0, plane)
        return user.until_drawn(lambda: user.frame.request.image.file.plane == plane, start)

    if bar.place:
        middle = bar.place.sizes[0] // 2
        figures["jump"] = arrive(middle)
        span = range(middle + 1, min(middle + STEPS, 2 * middle))
        steps = [arrive(plane) for plane in (*span, *range(middle, max(middle - STEPS, 0), -1))]
        figures |= {"step": float(np.median(steps)), "slow": float(np.percentile(steps, 95))}
    return figures | {"peak": user.peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--quick", action="store_true", help="a tenth of the planes, and of the slide's side")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--open", type=Path, metavar="FOLDER", help="time this folder here")
    arguments = parser.parse_args()
    if arguments.open:
        print(json.dumps(work(arguments.open)), flush=True)
        os._exit(0)
    first = min((arguments.data / "aerial").rglob("images/*"))
    photo = np.array(Image.open(first).convert("RGB").resize((SIDE, SIDE)))
    print("| file | shown in | a jump to the middle | a step: median, 95th percentile | memory |\n" + "|---" * 5 + "|")
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "images")).mkdir()
            CASES[name][1](folder / name, photo, 0.1 if arguments.quick else 1)
            environment = {"QT_QPA_PLATFORM": "offscreen", **os.environ, "LIKEWISE_BACKUPS": f"{scratch}/backups"}
            command = [sys.executable, "-m", __package__, arguments.data, "sources", "--open", folder]
            got = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
        steps = (
            f"{got['jump']:.2f} s | {1000 * got['step']:.0f} ms, {1000 * got['slow']:.0f} ms"
            if "step" in got
            else " | "
        )
        shown = f"{got['open']:.1f} s ({got['cpu']:.1f} CPU s)"
        print(f"| {CASES[name][0]} | {shown} | {steps} | {got['peak']:.1f} GB |", flush=True)
