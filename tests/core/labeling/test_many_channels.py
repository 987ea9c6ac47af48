import numpy as np
import pytest

from likewise.core import Labeler, load_model, save_model


def spots(scenes, seed):
    """A grey image with faint discs, and their mask."""
    mask = (scenes.make(seed, radius=9)[1] >= 2).astype(np.int16)
    return (900 + 500 * mask + np.random.default_rng(seed).normal(0, 200, mask.shape)).astype(np.uint16), mask


def among(scenes, seed, count):
    """Those discs in the third channel, and others that mean nothing in the rest."""
    return np.dstack([spots(scenes, seed if channel == 2 else 100 * seed + channel)[0] for channel in range(count)])


@pytest.mark.parametrize("count", [8, 40])
def test_a_class_in_one_channel_of_many_is_found_as_in_that_channel_alone(scenes, count, tmp_path):
    alone, many = (Labeler(["ground", "disc"], "classic", scale=1) for _ in range(2))
    for seed in (1, 2, 3):
        image, mask = spots(scenes, seed)
        alone.teach(seed, image, mask)
        many.teach(seed, among(scenes, seed, count), mask)
    (image, truth), stack = spots(scenes, 5), among(scenes, 5, count)
    save_model(many, tmp_path / "m", [(0, 0, 0)] * 2)
    expected = alone.label(image).labels
    assert (expected == truth).mean() > 0.98
    for labeler in (many, load_model(tmp_path / "m")[0]):
        assert np.array_equal(labeler.label(stack).labels, expected) and len(labeler.regions(stack.shape)) == 1


def test_a_class_added_later_brings_in_its_own_channel(scenes):
    labeler = Labeler(["ground", "disc", "band"], "classic", scale=1)
    pairs = [(among(scenes, seed, 12).astype(np.float32), spots(scenes, seed)[1]) for seed in range(1, 5)]
    for (image, labels), left in zip(pairs[1:], (10, 100, 50), strict=True):
        image[:, left : left + 15, 9] += 900
        image[:3, :3, 5] = np.nan
        labels[:, left : left + 15] = 2
    for key, picked in enumerate([(3,), (3, 10), (3, 10)]):
        labeler.teach(key, *pairs[key])
        assert labeler.frozen().scales.picked == picked
    found, truth = labeler.label(pairs[3][0]).labels, pairs[3][1]
    assert all((found[truth == k] == k).mean() > 0.85 for k in range(3))
