import numpy as np
import pytest
from PIL import Image

from likewise.core.project import Project


def write_noise(path, shape=(40, 60), seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, shape, np.uint8)).save(path)


@pytest.fixture
def noise():
    return write_noise


@pytest.fixture(autouse=True)
def private_backups(tmp_path, monkeypatch):
    monkeypatch.setenv("LIKEWISE_BACKUPS", str(tmp_path / "backups"))


@pytest.fixture
def folder(tmp_path):
    """Three 40×60 images."""
    for seed, name in enumerate("abc"):
        write_noise(tmp_path / "images" / f"{name}.png", seed=seed)
    return tmp_path / "images"


@pytest.fixture
def project(folder):
    """Images 1, 2 and 3, and the classes sky, road and car."""
    with Project(folder) as project:
        project.add_images(["a.png", "b.png", "c.png"])
        for name in ("sky", "road", "car"):
            project.add_class(name)
        yield project
