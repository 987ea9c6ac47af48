"""The default engine's mIoU on real images. Each bound is a few points under what it scores."""

from importlib import resources

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import filters, segmentation

from likewise.core import Labeler, read_image


def photo(name):
    return np.array(Image.open(resources.files("skimage.data") / f"{name}.png"))


def miou(labeler, pairs):
    truth = np.concatenate([labels[labels >= 0] for _, labels in pairs])
    found = np.concatenate([labeler.label(image).labels[labels >= 0] for image, labels in pairs])
    return 100 * np.mean(
        [np.sum((truth == k) & (found == k)) / np.sum((truth == k) | (found == k)) for k in set(truth)]
    )


def test_photos_of_three_materials_from_a_stroke_on_each(backbone):
    photos, pairs = np.stack([photo(name) for name in ("brick", "grass", "gravel")]), []
    for seed, crop in enumerate((np.s_[:, :256, :256], np.s_[:, 256:, 256:])):
        labels = ndimage.gaussian_filter(np.random.default_rng(seed).random((3, 256, 256)), (0, 25, 25))
        labels = (labels - labels.mean((1, 2), keepdims=True)).argmax(0)
        pairs.append((np.choose(labels, photos[crop]), labels))
    (image, labels), strokes = pairs[0], np.full((256, 256), -1)
    for k in range(3):
        row, column = np.unravel_index(ndimage.distance_transform_edt(np.pad(labels == k, 1)).argmax(), (258, 258))
        strokes[row - 2 : row + 1, column - 20 : column + 20] = k
    labeler = Labeler(["brick", "grass", "gravel"])
    labeler.teach("a", image, strokes)
    assert miou(labeler, pairs[1:]) > 68


def test_coins_from_the_mask_of_other_coins(backbone):
    image = photo("coins")
    basins = segmentation.watershed(filters.sobel(image), (image < 30) + 2 * (image > 150))
    labels = ndimage.binary_opening(ndimage.binary_fill_holes(basins == 2), iterations=3).astype(np.int16)
    labeler = Labeler(["cloth", "coin"])
    labeler.teach("a", image[:160], labels[:160])
    assert miou(labeler, [(image[160:], labels[160:])]) > 96


@pytest.mark.parametrize(("name", "bound"), [("camvid", 49), ("blood", 87), ("membranes", 73)])
def test_public_sets_from_three_masks(backbone, shared, name, bound):
    folder = shared / "data" / name
    paths = sorted((folder / "train" / "images").iterdir())
    pairs = [
        (read_image(path), np.array(Image.open(folder / "train" / "labels" / f"{path.stem}.png")).view(np.int8))
        for path in (paths[index * len(paths) // 6] for index in range(6))
    ]
    labeler = Labeler((folder / "classes.txt").read_text(encoding="utf-8").splitlines())
    for index, pair in enumerate(pairs[::2]):
        labeler.teach(index, *pair)
    assert miou(labeler, pairs[1::2]) > bound
