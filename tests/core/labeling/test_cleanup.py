import numpy as np
import pytest

from likewise.core import Labeler
from likewise.core.annotations import connected_regions
from likewise.core.classes import Cleanup
from likewise.core.errors import LikewiseError
from likewise.core.labeling.cleanup import cleaned, region_sizes, suggested
from likewise.core.labeling.model_file import load_model, save_model

NONE = Cleanup(0, 0, 0)
Y, X = np.indices((96, 128))


def disc(row, column, radius):
    return np.hypot(Y - row, X - column) < radius


def test_specks_go_to_their_neighbours_unless_painted_or_cut_by_the_view():
    labels = np.int16(X >= 64) * 2
    labels[disc(10, 10, 2) | disc(10, 100, 2) | disc(50, 30, 2) | disc(95, 30, 2) | disc(70, 64, 9)] = 1
    labels[:3, 60:70] = -1
    tidy = cleaned(labels, disc(50, 30, 1), [NONE, Cleanup(20), NONE], open_sides=(False, False, True, False))
    assert tidy[[10, 10, 50, 95, 70, 0], [10, 100, 31, 30, 64, 64]].tolist() == [0, 2, 1, 1, 1, -1]
    assert (tidy != labels).sum() == 2 * disc(10, 10, 2).sum()


def test_only_small_unpainted_holes_of_background_are_filled():
    labels = np.int16(disc(48, 64, 45))
    labels[disc(30, 50, 3) | disc(30, 80, 3) | disc(60, 64, 12)], labels[disc(48, 30, 3)] = 0, 2
    tidy = cleaned(labels, disc(30, 80, 1), [NONE, Cleanup(holes=40), NONE], background=0)
    assert np.array_equal(tidy != labels, disc(30, 50, 3))


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_rounds_a_ragged_outline_and_never_changes_painted_pixels(seed):
    random = np.random.default_rng(seed)
    labels, fixed = (
        np.int16(np.hypot(Y - 48, X - 64) + random.normal(0, 2, Y.shape) < 30),
        random.random(Y.shape) < 0.02,
    )
    tidy = cleaned(labels, fixed, [NONE, Cleanup(9, 9, 2)])
    assert (tidy != disc(48, 64, 30)).sum() < (labels != disc(48, 64, 30)).sum() / 3
    assert np.array_equal(tidy[fixed], labels[fixed])


def test_suggestions_leave_the_labels_that_they_come_from_alone():
    blobs = np.int16(disc(30, 30, 20) | disc(60, 90, 14) | disc(80, 20, 9))
    lines = blobs + 2 * np.int16((Y == 93) | disc(5, 120, 2))
    strokes = np.where(disc(30, 30, 4), 1, np.where((Y < 6) & (X > 60), 0, -1)).astype(np.int16)
    found = [suggested(region_sizes(labels, 0), 0) for labels in (blobs, lines, strokes)]
    assert found[0][1].least_size > 30 and found[0][1].holes > 30 and found[0][1].smoothing > 0
    assert found[2][1] == Cleanup(disc(30, 30, 4).sum() // 3, 0, 0)
    assert np.array_equal(cleaned(lines, lines < 0, [found[1][k] for k in range(3)], background=0), lines)


def picture(mask):
    return np.uint8(60 + 130 * mask + np.random.default_rng(0).normal(0, 6, mask.shape))


@pytest.fixture(scope="module")
def taught():
    mask = disc(30, 30, 20) | disc(60, 90, 14) | disc(80, 20, 4)
    labeler = Labeler(["background", "cell"], "classic")
    labeler.teach("a", picture(mask), np.int16(mask))
    return labeler


def test_any_region_and_a_saved_model_give_the_cleaned_labels_of_the_whole(taught, tmp_path):
    labeler, image = taught.copy(), picture(disc(40, 40, 18) | disc(70, 100, 6))
    before = labeler.fingerprint
    assert connected_regions(labeler.label(image).labels, [0]).areas.size == 2
    labeler.clean([NONE, Cleanup(least_size=300)])
    whole = labeler.label(image).labels
    assert connected_regions(whole, [0]).areas.size == 1 and labeler.fingerprint != before
    assert np.array_equal(labeler.label(image, (50, 45, 72, 102)).labels, whole[50:72, 45:102]) and whole[52, 46]
    assert labeler.label(image, fixed=np.int16(disc(70, 100, 1)) * 2 - 1).labels[70, 103] == 1
    save_model(labeler, tmp_path / "model", [(0, 0, 0), (9, 9, 9)])
    assert np.array_equal(load_model(tmp_path / "model")[0].label(image).labels, whole)


def test_a_class_grows_and_shrinks_by_probability(taught):
    labeler, areas = taught.copy(), []
    for grow in (-1, 0, 1):
        labeler.clean([NONE, Cleanup(0, 0, 0, grow)])
        areas.append(labeler.label(picture(np.clip((30 - np.hypot(Y - 48, X - 64)) / 20, 0, 1))).labels.sum())
    assert areas[0] < areas[1] < areas[2]
    with pytest.raises(LikewiseError, match="-1 to 1"):
        labeler.clean([NONE, Cleanup(grow=2)])


def test_the_least_size_of_a_counted_class_applies_to_each_object():
    numbers = disc(30, 30, 12) + 2 * disc(60, 90, 12) + 3 * disc(75, 30, 8)
    labeler = Labeler(["background", "cell"], "classic", counted=["cell"])
    labeler.teach("a", picture(numbers > 0), np.int16(numbers > 0), objects=numbers)
    counts = []
    for least in (None, 300):
        labeler.clean([Cleanup(), Cleanup(least)], background=0)
        result = labeler.label(picture(numbers > 0))
        counts.append(len(np.unique(result.objects)) - 1)
        assert np.array_equal(result.objects > 0, result.labels == 1)
    assert counts == [3, 2]
