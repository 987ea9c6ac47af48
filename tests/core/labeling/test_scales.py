import cv2
import numpy as np
import pytest

from likewise.core import Labeler
from likewise.core.labeling import tiling


class Lazy:
    """An array that only slices, and remembers its largest read."""

    def __init__(self, array):
        self._array, self.shape, self.dtype, self.largest = array, array.shape, array.dtype, 0

    def __getitem__(self, index):
        part = self._array[index]
        self.largest = max(self.largest, part.size)
        return part


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 3 + 30_000,
        lambda image: image.astype(np.float32) * 1e-5 - 1,
        lambda image: np.dstack([image, image[..., :2] // 2]),
    ],
    ids=["dim 16-bit", "float", "five channels"],
)
def test_any_depth_and_channels_learn_as_well(scenes, convert):
    image, truth = scenes.make(5)
    assert (scenes.taught(convert=convert).label(convert(image)).labels == truth).mean() > 0.97


def test_a_dim_image_stays_dim():
    noise = np.random.default_rng(0).normal(0, 30, (3, 64, 64))
    labeler = Labeler(["dim", "bright"], "classic", scale=1)
    for class_id, level in enumerate((500, 3000)):
        labeler.teach(level, (level + noise[class_id]).astype(np.uint16), np.full((64, 64), class_id))
    assert not labeler.label((520 + noise[2]).astype(np.uint16)).labels.any()
    assert labeler.label((2950 + noise[2]).astype(np.uint16)).labels.all()


def test_absent_pixels_are_neither_taught_nor_labelled(scenes):
    image, truth = scenes.make(0)
    image = image.astype(np.float32)
    image[truth == 3] = np.nan
    labeler = scenes.taught(())
    labeler.teach("a", image, truth)
    assert np.array_equal(labeler.label(image).labels < 0, truth == 3)
    assert labeler.label(scenes.make(5)[0].astype(np.float32)).labels.max() == 2


def test_tiles_agree_with_the_whole_and_a_region_reads_only_its_surroundings(scenes, monkeypatch):
    labeler, (image, _) = scenes.taught(), scenes.make(5, (280, 2800))
    tiled, lazy = labeler.label(image).labels, Lazy(image)
    assert len(labeler.regions(image.shape)) == 4
    assert np.array_equal(labeler.label(lazy, (10, 1000, 200, 1100)).labels, tiled[10:200, 1000:1100])
    assert lazy.largest < image.size / 2
    monkeypatch.setattr(tiling, "WHOLE", 4000)
    assert len(labeler.regions(image.shape)) == 1
    same = labeler.label(image).labels == tiled
    assert same.mean() > 0.995 and same[:, 888:904].mean() > 0.99


def test_the_working_scale_follows_the_size_of_what_is_labelled(scenes):
    chosen = []
    for times in (1, 16):
        image, labels = scenes.make(0, (1500 // times * (1 + times // 16), 1500 // times * (1 + times // 16)))
        labeler = Labeler(scenes.classes, "classic")
        image = cv2.resize(image, None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC)
        labeler.teach("a", image, labels.repeat(times, 0).repeat(times, 1))
        chosen.append(labeler.scale)
    assert chosen[0] == 1 and chosen[1] < 0.36


def test_a_shrunken_image_gets_smooth_labels_at_its_own_size(scenes):
    labeler = Labeler(scenes.classes, "classic", scale=0.25)
    for seed in (0, 1):
        labeler.teach(seed, *scenes.make(seed, (403, 517), 55))
    image, truth = scenes.make(5, (403, 517), 55)
    result = labeler.label(image)
    assert (result.labels == truth).mean() > 0.96
    assert (result.probabilities.argmax(2) == result.labels).mean() > 0.995


@pytest.mark.parametrize("kind", ["mask", "strokes", "one image of three", "with a thick part"])
def test_the_working_scale_keeps_long_thin_things(kind):
    truth = np.zeros((1600, 1600), np.uint8)
    cv2.line(truth, (0, 300), (1599, 700), 1, 2)
    if kind == "with a thick part":
        truth[600:1500, 1200:] = 1
    labels = truth.astype(np.int16)
    if kind == "strokes":
        labels = np.where(truth, labels, -1)
        labels[1000:1006] = 0
    labeler, noise = Labeler(["wall", "crack"], "classic"), np.random.default_rng(0).normal(0, 8, truth.shape)
    labeler.teach("a", (170 - 110.0 * truth + noise).astype(np.uint8), labels)
    if kind == "one image of three":
        halves = (np.indices(truth.shape)[0] > 800).astype(np.uint8)
        for key in "bc":
            labeler.teach(key, halves * 100, halves)
    assert labeler.scale == 1


def test_thin_strokes_on_wide_things_still_let_an_image_shrink():
    image = np.random.default_rng(0).normal(100, 8, (1600, 1600)) + 80 * (np.indices((1600, 1600))[0] > 800)
    labels = np.full(image.shape, -1)
    labels[400:403, 100:1500], labels[1200:1203, 100:1500] = 0, 1
    labeler = Labeler(["a", "b"], "classic")
    labeler.teach("a", image.astype(np.uint8), labels)
    assert labeler.scale < 0.5


def test_lazy_arrays_that_differ_only_in_a_corner_teach_different_things():
    labels = np.full((2400, 2400), -1, np.int16)
    labels[10:40, 10:90], labels[10:40, 110:190] = 0, 1
    for bright in (0, 1):
        image = np.full(labels.shape, 100, np.uint8)
        image[:50, :200], image[:50, 100 * bright :][:, :100] = 20, 240
        labeler = Labeler(["a", "b"], "classic", scale=0.3)
        labeler.teach("a", Lazy(image), labels)
        assert labeler.label(image + 1, (20, 0, 30, 200)).labels[5, [50, 150]].tolist() == [0, 1]
