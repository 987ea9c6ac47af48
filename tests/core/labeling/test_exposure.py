import numpy as np
import pytest

from likewise.core import Labeler
from likewise.core.labeling.model_file import load_model, save_model


def field(levels, seed):
    """Three bands that differ in brightness alone, from 0 to 1."""
    rows, columns = np.indices((96, 192))
    truth = np.digitize(columns + 6 * np.sin(rows / 9 + seed), (64, 128)).astype(np.int16)
    return (np.array(levels)[truth] + np.random.default_rng(seed).normal(0, 4, truth.shape)) / 255, truth


def camera(image):
    return (image * 4095).astype(np.uint16)


@pytest.fixture(scope="module")
def labeler():
    labeler, (image, truth) = Labeler(["dark", "dim", "bright"], "classic", scale=1), field((40, 110, 200), 0)
    labeler.teach("a", camera(image), truth)
    return labeler


@pytest.mark.parametrize(
    "change",
    [
        lambda a: camera(0.4 * a),
        lambda a: camera(a) + 800,
        lambda a: (a * 65535).astype(np.uint16),
        lambda a: (a * 255).astype(np.uint8),
        lambda a: a.astype(np.float32),
    ],
)
def test_the_lamp_the_black_level_and_the_bit_depth_do_not_matter(labeler, change):
    image, truth = field((40, 110, 200), 3)
    assert (labeler.label(change(image)).labels == truth).mean() > 0.98


@pytest.mark.parametrize("classes", [(0, 0, 0), (0, 1, 1), (0, 0, 1), (1, 2, 2), (2, 2, 2)])
def test_brightness_still_counts_in_a_field_that_lacks_some_classes(labeler, classes):
    image, truth = field(np.array((40, 110, 200))[list(classes)], 2)
    assert (labeler.label(camera(image)).labels == np.array(classes)[truth]).mean() > 0.9


def test_a_stroke_on_a_dim_image_leaves_its_exposure_matched(labeler):
    (image, truth), both = field((40, 110, 200), 3), labeler.copy()
    stroke = np.full_like(truth, -1)
    stroke[10:13, 20:50] = 0
    both.teach("dim", camera(0.4 * image), stroke)
    other, other_truth = field((40, 110, 200), 5)
    assert (both.label(camera(0.4 * other)).labels == other_truth).mean() > 0.98


def test_a_model_file_keeps_the_taught_exposures(labeler, tmp_path):
    save_model(labeler, tmp_path / "model", [(0, 0, 0)] * 3)
    image = camera(field((40, 110, 110), 2)[0])
    assert np.array_equal(load_model(tmp_path / "model")[0].label(image).labels, labeler.label(image).labels)
