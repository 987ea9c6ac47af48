"""Sample projects, each with a few labels on its first image and three steps to try."""

from __future__ import annotations

import json
from functools import cache, reduce
from importlib import resources, util
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from PIL import Image, ImageDraw

from .annotations import Runs
from .errors import LikewiseError
from .project import Project

PLANE_PIXELS = 4  # between the planes of the synthetic volume
SAMPLE_NOTE = "sample"  # the project's note that names the sample it was made as


@cache
def samples() -> dict[str, dict[str, Any]]:
    """Each sample's recipe by name. For users it has a `title`, a line `about` it and `steps` to try."""
    return json.loads(resources.files("likewise.resources").joinpath("demo.json").read_text(encoding="utf-8"))


def demo_folder(sample: str = "regions") -> Path:
    return platformdirs.user_data_path("likewise", appauthor=False) / "samples" / sample


def make_demo(folder: Path, sample: str = "regions") -> None:
    """Make a sample project in a new or empty folder. One that is already there stays as its user left it."""
    if sample not in samples():
        raise LikewiseError(f"There is no sample {sample!r}. Choose from {', '.join(samples())}.")
    recipe, credit = samples()[sample], folder / "CREDIT.txt"
    if folder.is_dir() and any(folder.iterdir()):
        if not credit.exists():
            raise LikewiseError(f"{folder}: not empty. The demo needs a folder of its own.")
        if not any((folder / name).exists() for name in recipe["images"]) and Project.exists(folder):
            return  # it holds another sample
    folder.mkdir(parents=True, exist_ok=True)
    if not credit.exists():
        credit.write_text(recipe["credit"] + "\n", encoding="utf-8")
    for name, extent in recipe["images"].items():
        if (folder / name).exists():
            continue
        if "source" in recipe:
            with Image.open(_photos() / recipe["source"]) as photo:
                photo.crop(extent).save(folder / name, compress_level=1)
        else:
            _write_volume(folder / name, extent, recipe["cells"])
    with Project(folder) as project:
        if not project.store.recall(SAMPLE_NOTE):
            _label(project, recipe)
            project.store.remember(SAMPLE_NOTE, sample)


def _label(project: Project, recipe: dict[str, Any]) -> None:
    project.add_images(list(recipe["images"]))
    image = project.catalogue.ids()[recipe.get("plane", 0)]
    size = list(project.catalogue.shape(image)[::-1])
    for entry in recipe["classes"]:
        project.add_class(entry["name"], tuple(entry["colour"]), counted=entry.get("counted", False))
    for stroke in recipe.get("strokes", ()):
        mask = Image.new("1", size)
        points = [tuple(point) for point in stroke["points"]]
        ImageDraw.Draw(mask).line(points, fill=1, width=recipe["brush"], joint="curve")
        project.paint(image, None, np.asarray(mask), project.class_names.index(stroke["class"]))
    for ellipse in recipe.get("ellipses", ()):
        mask = Image.new("1", size)
        ImageDraw.Draw(mask).ellipse(ellipse["box"], fill=1)
        project.object_editor.add(image, Runs.from_mask(np.asarray(mask)), project.class_names.index(ellipse["class"]))
    project.store.remember("image", image)


def _write_volume(path: Path, shape: list[int], cells: list[list[int]]) -> None:
    """A noisy stack of lumpy balls with bright cores. Each cell is a plane, a row, a column and a radius in pixels."""
    import tifffile
    from scipy.ndimage import gaussian_filter

    random, (planes, rows, columns) = np.random.default_rng(0), np.ogrid[tuple(map(slice, shape))]

    def texture(sigma: float) -> np.ndarray:
        noise = gaussian_filter(random.standard_normal(shape, np.float32), (sigma / PLANE_PIXELS, sigma, sigma))
        return noise / noise.std()

    distances = (
        np.sqrt((PLANE_PIXELS * (planes - plane)) ** 2 + (rows - row) ** 2 + (columns - column) ** 2) / radius
        for plane, row, column, radius in cells
    )
    reach = reduce(np.minimum, distances) * (1 + 0.05 * texture(10))
    light = 25 + (reach < 1) * (65 + 12 * texture(1.5)) + (reach < 0.42) * (85 + 14 * texture(2.5))
    pixels = gaussian_filter(light, (0, 0.8, 0.8)) + random.normal(0, 7, shape)
    spacing = {"axes": "ZYX", "unit": "um", "spacing": PLANE_PIXELS / 4}
    tifffile.imwrite(path, pixels.clip(0, 255).astype(np.uint8), imagej=True, resolution=(4, 4), metadata=spacing)


def _photos() -> Path:
    """The wheel's own files. `skimage.data` would download any that it lacks."""
    package = util.find_spec("skimage")
    if package is None or package.origin is None:
        raise LikewiseError("The demo takes its photos from scikit-image, which is not installed.")
    return Path(package.origin).parent / "data"
