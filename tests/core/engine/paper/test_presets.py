"""The `paper` and `greedy` presets through `Labeler`."""

from itertools import product

import numpy as np
import pytest

from likewise.core import Box, Labeler
from likewise.core.engine.paper.settings import SWITCHES
from likewise.core.errors import Cancelled

CLASSES = ["upright", "level", "flat"]


@pytest.fixture(scope="module")
def photo(scene):
    def make(seed, shape=(60, 96)):
        rgb, labels = scene(seed, shape)
        return (rgb * 255).astype(np.uint8), labels

    return make


@pytest.fixture
def taught(photo):
    def make(engine="paper", **options):
        labeler = Labeler(CLASSES, engine, **options)
        for seed in range(6):
            labeler.teach(seed, *photo(seed))
        return labeler

    return make


@pytest.mark.parametrize("switches", list(product([False, True], repeat=4)))
def test_every_mix_of_the_switches_labels_a_new_image(taught, photo, switches):
    settings = dict(zip(SWITCHES, switches, strict=True))
    image, truth = photo(100)
    results = list(taught(settings=settings).steps(image))
    last = results[-1]
    assert (last.labels == truth).mean() > 0.93
    assert np.array_equal(last.labels, last.probabilities.argmax(2))
    assert np.allclose(last.probabilities.sum(2), 1, atol=1e-4)
    assert (last.segments is not None) == settings["segments"]
    assert (results[0].extras["stage"] == "convex") == settings["convex"]
    assert any(result.extras["swapped"] for result in results) == settings["evolve"]
    descriptors = [c.labels for column in range(96) for c in last.candidates(30, column)[1][:1]]
    assert (not np.isin(descriptors, [0, 1]).all()) == settings["histograms"]


def test_paper_with_every_switch_off_is_greedy(taught, photo):
    image = photo(100)[0]
    off, greedy = taught(settings=dict.fromkeys(SWITCHES, False)).label(image), taught("greedy").label(image)
    assert np.array_equal(off.labels, greedy.labels)
    assert off.objective == greedy.objective


def test_the_last_step_is_the_label_and_it_repeats(taught, photo):
    image = photo(100)[0]
    assert np.array_equal(list(taught().steps(image))[-1].probabilities, taught().label(image).probabilities)


def test_candidates_point_at_the_taught_pixels_that_their_descriptors_describe(photo):
    labeler = Labeler(CLASSES, "paper")
    labeler.teach("big", *photo(0, (300, 480)))
    truth = photo(0, (300, 480))[1]
    result = next(labeler.steps(photo(1, (300, 480))[0]))
    for column in range(0, 480, 20):
        patch, candidates = result.candidates(150, column)
        assert patch.grown(2).contains(150, column)
        assert sum(candidate.weight for candidate in candidates) == pytest.approx(1, abs=1e-4)
        for candidate in candidates:
            shares = np.bincount(truth[candidate.box.slices].ravel(), minlength=3) / np.prod(candidate.box.shape)
            assert candidate.key == "big"
            assert np.abs(candidate.labels.mean((0, 1)) - shares).max() < 0.3


def test_a_taught_region_has_influence_where_its_class_is_found(photo):
    labeler, (image, labels), (other, truth) = Labeler(CLASSES, "paper"), photo(0, (90, 200)), photo(1, (90, 200))
    labeler.teach("only", image, labels)
    influence = labeler.label(other).influence("only", Box.whole(labels.shape), labels == 0)
    assert influence[truth == 0].mean() > 0.9
    assert influence[truth != 0].mean() < 0.4


@pytest.mark.parametrize("engine", ["paper", "greedy"])
def test_strokes_teach_and_a_correction_takes_effect(photo, engine):
    (image, labels), (other, truth) = photo(0, (90, 200)), photo(1, (90, 200))
    strokes = np.full_like(labels, -1)
    strokes[::20] = np.where(labels == 1, -1, labels)[::20]
    labeler = Labeler(CLASSES, engine)
    labeler.teach("a", image, strokes)
    assert not (labeler.label(other).labels == 1).any()
    strokes[::20] = labels[::20]
    labeler.teach("a", image, strokes)
    assert (labeler.label(other).labels == truth).mean() > 0.85


def test_a_forgotten_image_gives_no_more_candidates(taught, photo):
    labeler, image = taught(), photo(0)[0]
    before = labeler.label(image)
    labeler.forget(0)
    assert 0 not in {c.key for c in labeler.label(image).candidates(30, 30)[1]}
    assert 0 in {c.key for c in before.candidates(30, 30)[1]}


def test_fixed_pixels_take_their_segments_with_them(taught, photo):
    image, truth = photo(100)
    fixed = np.full_like(truth, -1)
    fixed[::2, ::2] = np.where(truth == 2, 0, -1)[::2, ::2]
    assert (taught().label(image, fixed=fixed).labels[truth == 2] == 0).mean() > 0.9


def test_cancelling_while_the_forest_grows_loses_nothing(taught, photo):
    def cancel(what, done, total):
        if what == "Growing the forest" and done == 3:
            raise Cancelled

    labeler, image = taught(progress=cancel), photo(100)[0]
    with pytest.raises(Cancelled):
        labeler.label(image)
    labeler.progress = lambda *_: None
    assert np.array_equal(labeler.label(image).labels, taught().label(image).labels)


def test_lessons_carry_over_to_a_shorter_class_list(taught, photo):
    labeler, (image, truth) = Labeler(["flat", "upright"], "paper"), photo(100)
    labeler.seed(taught())
    labels = labeler.label(image).labels
    assert (labels[truth == 2] == 0).mean() > 0.9
    assert (labels[truth == 0] == 1).mean() > 0.9


@pytest.mark.parametrize("engine", ["paper", "greedy"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 400), (900, 3, 3), (24, 24, 5), (31, 29)])
def test_tiny_thin_flat_and_many_channel_images(engine, shape):
    image = np.full(shape, 7, np.uint8)
    labeler = Labeler(CLASSES, engine)
    labeler.teach("a", image, np.full(shape[:2], 1))
    assert np.array_equal(labeler.label(image).labels, np.ones(shape[:2]))
