"""Sample projects, each with a few labels on its first image and three steps to try."""

from __future__ import annotations

import json
from functools import cache
from importlib import resources, util
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from PIL import Image, ImageDraw

from .classes import LabelClass
from .errors import LikewiseError
from .project import Project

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
    for name, crop in recipe["images"].items():
        if not (folder / name).exists():
            with Image.open(_photos() / recipe["source"]) as photo:
                photo.crop(crop).save(folder / name, compress_level=1)
    with Project(folder) as project:
        if not project.store.recall(SAMPLE_NOTE):
            _label(project, recipe)
            project.store.remember(SAMPLE_NOTE, sample)


def _label(project: Project, recipe: dict[str, Any]) -> None:
    project.add_images(list(recipe["images"]))
    first = project.catalogue.ids()[0]
    height, width = project.catalogue.shape(first)
    project.class_editor.add_all([LabelClass(entry["name"], tuple(entry["colour"])) for entry in recipe["classes"]])
    for stroke in recipe["strokes"]:
        mask = Image.new("1", (width, height))
        points = [tuple(point) for point in stroke["points"]]
        ImageDraw.Draw(mask).line(points, fill=1, width=recipe["brush"], joint="curve")
        project.paint(first, None, np.asarray(mask), project.class_names.index(stroke["class"]))


def _photos() -> Path:
    """The wheel's own files. `skimage.data` would download any that it lacks."""
    package = util.find_spec("skimage")
    if package is None or package.origin is None:
        raise LikewiseError("The demo takes its photos from scikit-image, which is not installed.")
    return Path(package.origin).parent / "data"
