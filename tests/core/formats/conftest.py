import numpy as np
import pytest
from PIL import Image

from likewise.core.formats import Item, survey
from likewise.core.images import ImageSource


@pytest.fixture
def save():
    """Writes an array as a picture, making its folder."""

    def save(path, array, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(array)).save(path, **options)
        return path

    return save


@pytest.fixture
def items_for(tmp_path, save):
    """Makes an image in `tmp_path / "images"` for each named label map."""

    def items_for(labelled):
        items = []
        for name, labels in labelled.items():
            path = save(tmp_path / "images" / name, np.full((*labels.shape, 3), 90, np.uint8))
            items.append(Item(name, ImageSource(path), labels.astype(np.int16)))
        return items

    return items_for


@pytest.fixture
def ragged():
    """Label maps with holes, islands, single pixels, corners that touch, and labels at every edge."""

    def ragged(seed, count=3, shape=(23, 31), unlabelled=True):
        rng = np.random.default_rng(seed)
        labels = rng.integers(0, count, (shape[0] // 8 + 1, shape[1] // 8 + 1)).repeat(8, 0).repeat(8, 1)
        labels = labels[: shape[0], : shape[1]].astype(np.int16)
        for inset, label in enumerate([1, 0, 1, 0, 1]):
            labels[2 + inset : 13 - inset, 3 + inset : 16 - inset] = label
        specks = rng.random(shape) < rng.choice([0.02, 0.15, 0.6])
        labels[specks] = rng.integers(-1 if unlabelled else 0, count, specks.sum())
        return labels

    return ragged


@pytest.fixture
def read_all():
    """An import's survey, and each image's labels as class names ("" where unlabelled)."""

    def read_all(source, folder, **options):
        found = survey(source, folder, **options)
        names = np.array([*(entry.name for entry in found.classes), ""])
        keys = [entry.name if entry.image.planes == 1 else (entry.name, entry.plane) for entry in found.entries]
        return found, {key: names[np.asarray(entry.read())] for key, entry in zip(keys, found.entries, strict=True)}

    return read_all
