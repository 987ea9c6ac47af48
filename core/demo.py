"""A sample project: photos that scikit-image ships, with a few strokes on the first."""

from __future__ import annotations

import json
from importlib import resources, util
from pathlib import Path

import numpy as np
import platformdirs
from PIL import Image, ImageDraw, ImageOps

from .classes import LabelClass
from .errors import LikewiseError
from .project import Project


def demo_folder() -> Path:
    return platformdirs.user_data_path("likewise", appauthor=False) / "demo"


def make_demo(folder: Path) -> None:
    """Make the sample project in a new or empty folder. A demo that is already there stays as its user left it."""
    recipe = json.loads(resources.files("likewise.resources").joinpath("demo.json").read_text(encoding="utf-8"))
    names = [entry["name"] for entry in recipe["images"]]
    if folder.is_dir() and any(folder.iterdir()) and not (folder / "CREDIT.txt").exists():
        raise LikewiseError(f"{folder}: not empty. The demo needs a folder of its own.")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "CREDIT.txt").exists():
        (folder / "CREDIT.txt").write_text(recipe["credit"] + "\n", encoding="utf-8")
    for entry in recipe["images"]:
        if not (folder / entry["name"]).exists():
            with Image.open(_photos() / entry["photo"]) as photo:
                part = photo.crop(entry["crop"])
            (ImageOps.mirror(part) if entry["mirror"] else part).save(folder / entry["name"], compress_level=1)

    with Project(folder) as project:
        if project.classes or project.history.redo_text:
            return
        project.add_images(names)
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
