"""The inputs and timed parts of scale.py, which runs each function in a process of its own, in a scratch folder."""

from __future__ import annotations

import json
import os
import resource
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from likewise.core import batch
from likewise.core.arrays import Box
from likewise.core.classes import classes_text, read_classes
from likewise.core.errors import Cancelled
from likewise.core.formats import EXPORT_FORMATS, IMPORT_FORMATS
from likewise.core.project import Project

Figures = dict[str, Any]
Pair = tuple[np.ndarray, np.ndarray]

FRAME_SCALE = (
    1.4  # what a 480×360 frame gets. Smaller copies are held to it, or they would be enlarged to cost as much.
)
ENLARGED = 10


@cache
def _photos(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/images/*"))


def pair(data: Path, name: str, number: int, shrink: int = 1) -> Pair:
    """An image of a data set and its labels. Past the last image come mirrored copies, so that no two are alike."""
    photos = _photos(data / name)
    turn, photo = number // len(photos), photos[number * 41 % len(photos)]
    image = np.array(Image.open(photo).reduce(shrink))
    labels = np.array(Image.open(photo.parents[1] / "labels" / f"{photo.stem}.png"))[::shrink, ::shrink]
    return (image[:, ::-1], labels[:, ::-1]) if turn else (image, labels)


def mosaic(data: Path, name: str, side: int, first: int = 0) -> Pair:
    """Corners of 360×480 pixels of successive images, side by side."""
    down, across = -(-side // 360), -(-side // 480)
    parts = [pair(data, name, first + number) for number in range(down * across)]
    image, labels = (
        np.vstack([np.hstack([part[kind][:360, :480] for part in parts[row::down]]) for row in range(down)])
        for kind in (0, 1)
    )
    return image[:side, :side], labels[:side, :side]


def save(path: str, pixels: np.ndarray) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=93, compress_level=1)


def save_set(data: Path, name: str, numbers: range, images: str, masks: str | None, shrink: int = 1) -> None:
    for number in numbers:
        image, labels = pair(data, name, number, shrink)
        save(f"{images}/{number}.jpg", image)
        if masks:
            save(f"{masks}/{number}.png", labels)


def imported(images: str, masks: str, classes: Path, **options: Any) -> Project:
    project = Project(images)
    project.refresh()
    assert not batch.import_into(project, batch.survey_for(project, masks, classes=classes), **options).failed
    return project


def make_labelled(data: Path, name: str, count: int, shrink: int) -> None:
    """Labelling the one image that has no mask warms the cache."""
    save_set(data, "camvid", range(count), f"{name}/images", f"{name}/masks", shrink)
    save(f"{name}/images/open.jpg", pair(data, "camvid", 1400, shrink)[0])
    with imported(f"{name}/images", f"{name}/masks", data / "camvid/classes.txt") as project:
        project.configure(scale=FRAME_SCALE if shrink > 1 else None)
        batch.label_all(project)
    Path(name, "ready").touch()


def reopen(_: Path, name: str) -> Figures:
    """When the first and the last result for an image come, on reopening and then after each of three strokes."""

    def answers() -> tuple[float, float]:
        labeler, _ = owner.sync()
        times = [time.time() for _ in labeler.steps(project.open(image), fixed=project.layers.fixed(image))]
        return times[0], times[-1]

    with Project(f"{name}/images") as project:
        project.refresh()
        owner, image = batch.ProjectLabeler(project), project.find("open.jpg")
        first, settled = answers()
        delays = []
        for stroke in range(3):
            start, left = time.time(), np.random.default_rng().integers(10, 100)  # new to a kept cache
            project.paint(image, Box(20 + 40 * stroke, left, 28 + 40 * stroke, left + 90), None, stroke)
            delays.append([moment - start for moment in answers()])
        project.editor.clear(image)
    shows, settles = map(statistics.median, zip(*delays, strict=True))
    return {"first": first, "settled": settled, "shows": shows, "settles": settles}


def make_huge(data: Path, layout: str, side: int) -> None:
    """A mosaic of street frames, enlarged. The corner that its first frame fills is labelled."""
    import cv2
    import tifffile

    image, labels = mosaic(data, "camvid", side // ENLARGED, first=layout == "tiled")
    Path(layout).mkdir()
    shape = {"tile": (512, 512)} if layout == "tiled" else {"rowsperstrip": 16}
    tifffile.imwrite(f"{layout}/huge.tif", cv2.resize(image, (side, side)), photometric="rgb", **shape)
    np.save(f"{layout}.npy", labels)
    corner = labels[:360, :480].astype(np.int8).repeat(ENLARGED, 0).repeat(ENLARGED, 1)
    with Project(layout) as project:
        project.refresh()
        project.configure(scale=FRAME_SCALE / ENLARGED)
        for name in read_classes(data / "camvid/classes.txt"):
            number = project.add_class(name)
            project.paint(1, Box.whole(corner.shape), corner == number, number)


def finish_huge(_: Path, layout: str, side: int) -> Figures:
    """Checks the exported mask against the truth outside the labelled corner, and frees the disk."""
    import tifffile

    truth = np.load(f"{layout}.npy")
    mask = tifffile.imread(f"{layout}/out/huge.tif")
    assert mask.shape == (side, side) and mask.max() < 255
    truth[:360, :480] = 255
    shutil.rmtree(layout)
    middles = mask[ENLARGED // 2 :: ENLARGED, ENLARGED // 2 :: ENLARGED][: len(truth), : len(truth)]
    return {"right": (middles == truth)[truth != 255].mean()}


def _label_timed(data: Path, folder: str, shrink: int, scale: float | None) -> Figures:
    """`label_folder` alone, after five examples are learnt and one image is labelled."""
    save_set(data, "camvid", range(5), f"{folder} examples", f"{folder} masks", shrink)
    supervision = batch.from_examples(f"{folder} examples", f"{folder} masks", data / "camvid/classes.txt", scale=scale)
    supervision.labeler.prepare()
    supervision.labeler.label(pair(data, "camvid", 1400, shrink)[0])
    start = time.perf_counter()
    assert not batch.label_folder(supervision, folder, f"{folder} out").failed
    taken = time.perf_counter() - start
    return {"taken": taken, "bytes": sum(path.stat().st_size for path in Path(f"{folder} out").iterdir())}


def label_mosaic(data: Path, side: int) -> Figures:
    save(f"{side}/mosaic.png", mosaic(data, "camvid", side, first=side % 100)[0])
    return {"megapixels": side**2 / 1e6, **_label_timed(data, str(side), 1, 1.0)}


def label_frames(data: Path, count: int, shrink: int) -> Figures:
    save_set(data, "camvid", range(5 + count, 5 + 2 * count), str(count), None, shrink)
    return _label_timed(data, str(count), shrink, FRAME_SCALE if shrink > 1 else None)


def plan_folder(data: Path, count: int) -> Figures:
    """The time and memory that a folder's images cost before the first is labelled."""

    def stop(what: str, *_: int) -> None:
        if what == "Labelling":
            raise Cancelled

    save_set(data, "camvid", range(1), "one", "one mask", 8)
    supervision = batch.from_examples("one", "one mask", data / "camvid/classes.txt", "classic", scale=1)
    Path("crowd").mkdir()
    for number in range(count):
        os.link("one/0.jpg", f"crowd/{number}.jpg")
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    start = time.perf_counter()
    with suppress(Cancelled):
        batch.label_folder(supervision, "crowd", "crowd out", progress=stop)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"taken": time.perf_counter() - start, "bytes": peak - before}


def make_classes(data: Path, count: int) -> None:
    """Two mosaics of aerial photos. In the labelled one, each real class is split by a grid to make `count`."""
    image, labels = mosaic(data, "aerial", 1000)
    rows, columns = np.indices(labels.shape)
    cells = rows * 6 // 1000 * 5 + columns * 5 // 1000
    save("images/labelled.png", image)
    save("images/other.png", mosaic(data, "aerial", 1000, first=9)[0])
    save("masks/labelled.png", np.where(labels == 255, 255, (cells * 5 + labels) % count).astype(np.uint8))
    Path("classes.txt").write_text(classes_text(f"class {number}" for number in range(count)))


def _features() -> dict[str, tuple[str, Callable[[], object]]]:
    """Each feature as a command and as a call. All of `done` has masks, and only five images of `begun`."""
    from likewise.core.metrics import evaluate
    from likewise.core.tags import tag_project

    def on(folder: str, work: Callable[..., object], *arguments: object) -> Callable[[], object]:
        def call() -> None:
            with Project(folder) as project:
                project.refresh()
                work(project, *arguments)

        return call

    def import_from(project: Project, source: str) -> None:
        batch.import_into(project, batch.survey_for(project, source))

    def label(teach: Callable[..., batch.Supervision], out: str, *source: object) -> Callable[[], object]:
        return lambda: batch.label_folder(teach(*source), "new", out)

    table = Path("classes.txt")
    features = {"import, first": ("import done truth", on("done", import_from, "truth"))}
    for name in (name for name in EXPORT_FORMATS if name != "probabilities"):
        features[f"export {name}"] = (
            f"export done --format {name} --out {name}",
            on("done", batch.export_project, name, name),
        )
    for name in IMPORT_FORMATS:
        features[f"import {name}"] = f"import copy {name}", on("copy", import_from, name)
    return features | {
        "evaluate": ("evaluate truth masks --classes classes.txt", lambda: evaluate("truth", "masks", table)),
        "measure": ("measure done --out areas", on("done", batch.measure_project, "areas")),
        "status": ("status done", on("done", lambda project: project.class_pixels())),
        "label from examples": (
            "label new --examples begun examples --classes classes.txt --out 1",
            label(batch.from_examples, "1", "begun", "examples", table),
        ),
        "export model, cached features": (
            "export begun --format model --out model",
            on("begun", batch.export_project, "model", "model"),
        ),
        "label from a model, cached features": (
            "label new --model model --out 2",
            label(batch.from_model, "2", "model"),
        ),
        "export probabilities, cached features": (
            "export begun --format probabilities --out 3",
            on("begun", batch.export_project, "probabilities", "3"),
        ),
        "tags, cached features": ("tags begun --out 4", on("begun", tag_project, "4")),
    }


def make_features(data: Path, files: int, labelled: int) -> Figures:
    save_set(data, "msrc21", range(files), "done", "truth")
    save_set(data, "msrc21", range(5), "begun", "examples")
    save_set(data, "msrc21", range(5, 5 + labelled), "new", None)
    shutil.copytree("done", "copy")
    shutil.copytree("new", "begun", dirs_exist_ok=True)
    shutil.copy(data / "msrc21/classes.txt", ".")
    imported("begun", "examples", Path("classes.txt")).close()
    return {"lines": {name: line for name, (line, _) in _features().items()}}


def call_features(_: Path) -> Figures:
    seconds = {}
    for name, (_, call) in _features().items():
        start = time.process_time()
        call()
        seconds[name] = time.process_time() - start
    return seconds


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]), *json.loads(sys.argv[3])) or {}))
