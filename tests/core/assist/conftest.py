import numpy as np
import pytest
from PIL import Image

from likewise.core.project import Project

COLOURS = np.array([(70, 120, 220), (60, 160, 70), (215, 50, 40)])


def _scene(number, colours=COLOURS):
    """Sky over grass, with a red box whose place depends on the number. Gives the pixels and the labels."""
    random = np.random.default_rng(number)
    labels = np.zeros((72, 96), np.int16)
    labels[random.integers(24, 36) :] = 1
    left = random.integers(6, 60)
    labels[42:64, left : left + 26] = 2
    return (colours[labels] + random.normal(0, 5, (72, 96, 3))).clip(0, 255).astype(np.uint8), labels


@pytest.fixture
def scene():
    return _scene


@pytest.fixture
def make_project(tmp_path):
    """Makes a `classic` project of pictures, with the classes sky, grass and box. Their ids go from 1."""
    projects = []

    def make(pictures, suffix="png"):
        for number, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(tmp_path / f"{number:03}.{suffix}")
        projects.append(project := Project(tmp_path))
        project.configure(engine="classic")
        project.add_images(f"{number:03}.{suffix}" for number in range(len(pictures)))
        for name in ("sky", "grass", "box"):
            project.add_class(name)
        return project

    yield make
    for project in projects:
        project.close()
