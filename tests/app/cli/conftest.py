"""Each test runs in a folder with `ex/` and `masks/` to learn from, `new/` to label, `truth/` and `classes.txt`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from likewise.app.cli import main

COLOURS = np.array([(70, 120, 220), (60, 160, 70), (215, 50, 40)])
SCALE = ("--scale", "1")  # keeps small images from being enlarged, which takes time


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The one line of a command that failed."""
        [line] = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        assert self.status and "Traceback" not in self.err and "Unexpected" not in line
        return line


class Desk:
    examples = ("--examples", "ex", "masks", "--classes", "classes.txt", "--engine", "classic", *SCALE)

    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        return Ran(main([str(argument) for argument in arguments]), *self._capsys.readouterr())

    def ok(self, *arguments):
        ran = self.run(*arguments)
        assert ran.status == 0, ran.err
        return ran

    def label(self, *more, images="new", out="out"):
        return self.run("label", images, "--out", out, *self.examples, "--quick", *more)

    def project(self):
        """`ex` as a project, with one more image that has no labels."""
        self.save("ex/c.png", self.scene(5)[0])
        self.ok("import", "ex", "masks", "--classes", "classes.txt")
        self.ok("settings", "ex", "--engine", "classic", *SCALE)

    @staticmethod
    def scene(number):
        """Sky over grass, and a box that lies further right in each."""
        labels = np.zeros((70, 98), np.uint8)
        labels[28:], labels[35:, 7 * number : 7 * number + 35] = 1, 2
        noise = np.random.default_rng(number).normal(0, 4, (*labels.shape, 3))
        return (COLOURS[labels] + noise).clip(0, 255).astype(np.uint8), labels

    @staticmethod
    def mosaic():
        """Like none of the scenes."""
        return np.random.default_rng(0).integers(0, 256, (10, 14, 3), np.uint8).repeat(7, 0).repeat(7, 1)

    @staticmethod
    def save(path, pixels, **options):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, **options)

    @staticmethod
    def mask(path):
        with Image.open(path) as picture:
            return np.array(picture)

    @staticmethod
    def files(folder):
        """The content of each visible file."""
        found = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}

    def right(self, path, number):
        return (self.mask(path) == self.scene(number)[1]).mean() > 0.9


@pytest.fixture
def desk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LIKEWISE_DEBUG", raising=False)
    desk = Desk(capsys)
    Path("classes.txt").write_text("sky\ngrass\nbox\n")
    for number, name in ((0, "a"), (8, "b"), (2, "2"), (4, "sub/4")):
        for folder, pixels in zip(
            ("ex", "masks") if name in "ab" else ("new", "truth"), desk.scene(number), strict=True
        ):
            desk.save(f"{folder}/{name}.png", pixels)
    return desk
