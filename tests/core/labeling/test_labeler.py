import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likewise.core import Box, Labeler, LikewiseError


def test_it_learns_from_masks_and_from_strokes(scenes):
    image, truth = scenes.make(5)
    assert (scenes.taught().label(image).labels == truth).mean() > 0.97
    labeler = scenes.taught(())
    for seed in (0, 1):
        example, labels = scenes.make(seed)
        labeler.teach(seed, example, scenes.strokes(labels))
    assert (labeler.label(image).labels == truth).mean() > 0.9


def test_with_nothing_taught_only_fixed_pixels_have_labels(scenes):
    image, truth = scenes.make(0)
    fixed = scenes.strokes(truth)
    assert np.array_equal(scenes.taught(()).label(image, fixed=fixed).labels, fixed)


def test_probabilities_sum_to_one_and_agree_with_the_rest_of_the_result(scenes):
    result = scenes.taught().label(scenes.make(5)[0])
    chances = result.probabilities
    assert chances.shape == (96, 128, 4) and np.allclose(chances.sum(2), 1, atol=1e-4)
    assert np.array_equal(chances.argmax(2), result.labels)
    assert np.allclose(result.confidence, chances.max(2), atol=1e-5)
    assert np.allclose(result.probabilities_at(40, 70), chances[40, 70])


def test_an_untaught_class_is_never_predicted(scenes):
    image, truth = scenes.make(0)
    labeler = scenes.taught(())
    labeler.teach("a", image, np.where(truth < 3, truth, -1))
    result = labeler.label(scenes.make(5)[0])
    assert result.labels.max() == 2 and not result.probability(3).any()


@pytest.mark.parametrize("evolve", [False, True])
def test_steps_lower_the_objective_and_end_with_the_label(scenes, evolve):
    labeler, image = scenes.taught(settings={"evolve": evolve}), scenes.make(5)[0]
    steps = list(labeler.steps(image))
    assert [step.settled for step in steps] == [False] * (len(steps) - 1) + [True] and len(steps) > 3
    assert all(b.objective <= a.objective for a, b in itertools.pairwise(steps) if not b.extras.get("swapped"))
    assert steps[-1].objective < steps[0].objective and any(step.extras.get("swapped") for step in steps) == evolve
    assert np.array_equal(steps[-1].labels, labeler.label(image).labels)


def test_the_result_depends_on_what_is_taught_and_not_on_how_it_came(scenes):
    (image, truth), other = scenes.make(5), scenes.make(7)
    roundabout = scenes.taught((1,))
    roundabout.teach("mistake", other[0], 3 - other[1])
    roundabout.teach("open", image, 3 - truth)
    list(roundabout.steps(image))
    roundabout.forget("mistake")
    roundabout.teach("open", image, scenes.strokes(truth))
    roundabout.teach("renamed", *scenes.make(0))
    direct = scenes.taught()
    direct.teach("open", image, scenes.strokes(truth))
    *_, settled = roundabout.steps(image)
    assert np.array_equal(settled.probabilities, direct.label(image).probabilities)
    assert roundabout.fingerprint == direct.fingerprint


def test_a_correction_spreads_at_once_sticks_and_reaches_other_images(scenes):
    labeler = scenes.taught(())
    example, labels = scenes.make(0)
    labeler.teach("a", example, np.where(labels < 3, labels, -1))
    image, truth = scenes.make(5)
    before = labeler.label(image).labels
    stroke = np.where(scenes.strokes(truth) == 3, 3, -1)
    labeler.teach("b", image, stroke)
    first, *_, settled = labeler.steps(image, fixed=stroke)
    assert first.objective is None and (first.labels == 3).sum() > 3 * (stroke == 3).sum()
    assert (settled.labels[truth == 3] == 3).mean() > 0.9
    assert (settled.labels != truth)[before == truth].mean() < 0.03
    other, other_truth = scenes.make(6)
    assert (labeler.label(other).labels[other_truth == 3] == 3).mean() > 0.7


def test_strokes_on_thin_lines_do_not_make_them_fat():
    random, (rows, columns) = np.random.default_rng(0), np.indices((160, 160))
    pictures = []
    for phase in (0, 9):
        truth = (((rows + phase + 5 * np.sin(columns / 17)) % 32 < 3) | ((columns + phase) % 40 < 3)).astype(np.int16)
        pictures.append((np.clip(180 - 90 * truth + random.normal(0, 12, truth.shape), 0, 255).astype(np.uint8), truth))
    (image, truth), (other, other_truth) = pictures
    strokes = np.full_like(truth, -1)
    strokes[20:120, 40:43] = strokes[:100, 120:123] = 1
    strokes[47:50, 52:70] = strokes[111:114, 90:110] = 0
    labeler = Labeler(["cell", "wall"], "classic", scale=1)
    labeler.teach("a", image, np.where(strokes == truth, strokes, -1))
    assert (labeler.label(other).labels[other_truth == 0] == 0).mean() > 0.9


def test_candidates_point_at_patches_of_the_class_and_their_influence_shows(scenes):
    image, truth = scenes.make(5)
    result = scenes.taught().label(image)
    row, column = np.argwhere(truth == 2).mean(0).astype(int)
    patch, candidates = result.candidates(row, column)
    assert patch.contains(row, column) and sum(c.weight for c in candidates) == pytest.approx(1, abs=1e-3)
    best = candidates[0]
    labels = scenes.make(best.key)[1]
    assert (labels[best.box.slices] == 2).mean() > 0.5 and best.labels.mean((0, 1)).argmax() == 2
    influence = result.influence(best.key, Box.whole(labels.shape), labels == 2)
    assert influence[row, column] > 0.1 and influence[truth < 2].mean() < influence[truth == 2].mean() / 3


def test_a_region_at_a_step_is_a_slice_of_the_whole_and_keeps_fixed_pixels(scenes):
    labeler, (image, truth) = scenes.taught(), scenes.make(5)
    fixed = np.where(scenes.strokes(truth) >= 0, (truth + 1) % 4, -1)
    whole = labeler.label(image, fixed=fixed).labels
    assert np.array_equal(whole[fixed >= 0], fixed[fixed >= 0])

    @settings(max_examples=20, deadline=None, derandomize=True)
    @given(st.integers(0, 95), st.integers(0, 127), st.integers(1, 200), st.integers(1, 200), st.integers(1, 5))
    def check(top, left, height, width, step):
        part = labeler.label(image, (top, left, top + height, left + width), fixed, step=step).labels
        assert np.array_equal(part, whole[top : top + height : step, left : left + width : step])

    check()


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 1), (15, 15)])
@pytest.mark.parametrize("scale", [None, 1.0])
def test_tiny_and_blank_images_work(shape, scale):
    labeler, image, labels = Labeler(["a", "b"], "classic", scale=scale), np.zeros(shape, np.uint8), np.full(shape, -1)
    labels[0, 0] = 1
    labeler.teach("a", image, labels)
    result = labeler.label(image)
    assert (result.labels == 1).all() and np.allclose(result.confidence, 1)


def test_painting_on_in_the_same_array_changes_nothing_until_it_is_taught(scenes):
    labeler, (image, labels) = scenes.taught(()), scenes.make(0)
    labeler.teach("a", image, labels)
    expected, labels[:] = labels.copy(), 0
    assert (labeler.label(image).labels == expected).mean() > 0.97


def test_the_context_term_keeps_the_result_sound(scenes):
    image, truth = scenes.make(5)
    plain, informed = (scenes.taught(range(4), settings={"context": on}).label(image) for on in (False, True))
    assert (informed.labels == truth).mean() > 0.95 and not np.allclose(plain.probabilities, informed.probabilities)


@pytest.mark.parametrize(
    ("image", "labels", "cause"),
    [
        (np.zeros((8, 8, 3), np.uint8), np.zeros((8, 9), int), "shape"),
        (np.zeros((8, 8, 3), np.uint8), np.full((8, 8), 255), "hold 255"),
        (np.zeros((8, 8, 3), np.uint8), np.zeros((8, 8)), "integers"),
        (np.zeros((2, 8, 8, 3), np.uint8), np.zeros((2, 8), int), "H×W"),
    ],
)
def test_bad_examples_are_refused_by_name_and_nothing_is_lost(scenes, image, labels, cause):
    labeler = scenes.taught()
    with pytest.raises(LikewiseError, match=f"'photo'.*{cause}"):
        labeler.teach("photo", image, labels)
    assert labeler.keys == [0, 1]


def test_other_mistakes_name_their_cause(scenes):
    with pytest.raises(LikewiseError, match="5 channels"):
        scenes.taught().label(np.zeros((20, 20, 5), np.uint8))
    with pytest.raises(LikewiseError, match="no engine 'best'"):
        Labeler(["a"], "best")
    with pytest.raises(LikewiseError, match="no setting 'speed'"):
        Labeler(["a"], "classic", settings={"speed": 1})


def test_classes_that_are_only_listed_change_nothing_and_cost_no_planes(scenes):
    ids, (image, _) = np.array([3, 40, 500, 999]), scenes.make(5)
    labeler = Labeler([str(n) for n in range(1000)], "classic", scale=1)
    labeler.teach(0, scenes.make(0)[0], ids[scenes.make(0)[1]])
    few, many = scenes.taught((0,)).label(image), labeler.label(image)
    assert np.array_equal(many.labels, ids[few.labels]) and labeler.taught_classes == set(ids)
    assert np.array_equal(many.probability(500), few.probability(2)) and not many.probability(4).any()
    assert np.array_equal(many.probabilities_at(5, 5)[ids], few.probabilities_at(5, 5))
    assert many.candidates(5, 5)[1][0].labels.sum((0, 1)).argmax() == 3 and many._pieces[0].planes.shape[0] == 4


def test_a_copy_is_left_alone_by_later_teaching(scenes):
    labeler, (image, truth) = scenes.taught(), scenes.make(5)
    before, twin = labeler.label(image).probabilities, labeler.copy()
    labeler.teach(0, image, 3 - truth)
    labeler.study()
    assert np.array_equal(twin.label(image).probabilities, before) and twin.fingerprint != labeler.fingerprint
