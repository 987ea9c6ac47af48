import numpy as np
import pytest

from likewise.core import Labeler

COLOURS = np.array([(70, 120, 200), (60, 150, 60), (210, 50, 40), (230, 220, 60)])


class Scenes:
    """Sky over grass, with red and yellow discs."""

    classes = ("sky", "grass", "red", "yellow")

    def make(self, seed, shape=(96, 128), radius=13):
        random = np.random.default_rng(seed)
        rows, columns = np.indices(shape)
        labels = (rows > shape[0] * random.uniform(0.4, 0.6)).astype(np.int16)
        for index in range(2 * max(shape[0] * shape[1] // (70 * radius**2), 1)):
            y, x = random.uniform(0.15, 0.85), (index % 2 + random.uniform(0.25, 0.75)) / 2
            labels[np.hypot(rows - y * shape[0], columns - x * shape[1]) < radius] = 2 + index % 2
        return np.clip(COLOURS[labels] + random.normal(0, 8, (*shape, 3)), 0, 255).astype(np.uint8), labels

    def strokes(self, labels):
        """A short line through the deepest point of each class."""
        from scipy.ndimage import distance_transform_edt

        drawn = np.full_like(labels, -1)
        for class_id in np.unique(labels):
            depth = distance_transform_edt(np.pad(labels == class_id, 1))[1:-1, 1:-1]
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            drawn[row - 1 : row + 2, max(column - 7, 0) : column + 8] = class_id
        return np.where(drawn == labels, drawn, -1)

    def taught(self, seeds=(0, 1), convert=lambda image: image, **options):
        labeler = Labeler(self.classes, **{"engine": "classic", "scale": 1.0, **options})
        for seed in seeds:
            image, labels = self.make(seed)
            labeler.teach(seed, convert(image), labels)
        return labeler


@pytest.fixture
def scenes():
    return Scenes()
