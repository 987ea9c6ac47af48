import numpy as np
import pytest
from PIL import Image

from likewise.core.arrays import Box
from likewise.core.project import Project


@pytest.fixture
def project(tmp_path):
    """Images 1 to 5, dark above row 28 and light below. The first has a stroke of each."""
    (tmp_path / "images").mkdir()
    for number in range(1, 6):
        pixels = np.random.default_rng(number).integers(0, 20, (70, 84), np.uint8)
        pixels[28:] += 200
        Image.fromarray(pixels).save(tmp_path / "images" / f"{number}.png")
    with Project(tmp_path / "images") as project:
        project.refresh()
        project.configure(engine="classic", scale=1)
        project.paint(1, Box(4, 4, 22, 80), None, project.add_class("dark"))
        project.paint(1, Box(36, 4, 66, 80), None, project.add_class("light"))
        yield project
