import numpy as np
import pytest
import tifffile

from likewise.core.batch import from_examples, label_folder


class Stacks:
    """Makes small stacks, and labels them from some of their planes as `likewise label --quick` does."""

    def __init__(self, folder):
        self.folder, self.images, self.masks, self.out = folder, folder / "images", folder / "masks", folder / "out"
        self.images.mkdir(), self.masks.mkdir()

    @staticmethod
    def discs(places, shape=(72, 96)):
        """Numbers from 1, for (row, column, radius) of each."""
        numbers, (rows, columns) = np.zeros(shape, np.uint16), np.indices(shape)
        for number, (row, column, radius) in enumerate(places, 1):
            numbers[np.hypot(rows - row, columns - column) < radius] = number
        return numbers

    @staticmethod
    def noisy(brightness):
        return (brightness + np.random.default_rng(0).normal(60, 8, brightness.shape)).clip(0, 255).astype(np.uint8)

    def write(self, pixels, labels, given, axis="Z"):
        masks = np.full_like(labels, np.iinfo(labels.dtype).max)
        masks[given] = labels[given]
        for folder, array in ((self.images, pixels), (self.masks, masks)):
            tifffile.imwrite(folder / "s.tif", array, imagej=True, metadata={"axes": f"{axis}YX"})
        return masks

    def taught(self, **options):
        classes = None if options.get("objects") else options.pop("classes", ["rest", "thing"])
        return from_examples(self.images, self.masks, classes, "classic", scale=2, **options)

    def label(self, format="masks", **options):
        self.report = label_folder(self.taught(**options), self.images, self.out, format)
        assert not self.report.failed
        return tifffile.imread(self.out / "s.tif")

    @staticmethod
    def iou(first, second):
        return (first & second).sum() / (first | second).sum()


@pytest.fixture
def stacks(tmp_path):
    return Stacks(tmp_path)
