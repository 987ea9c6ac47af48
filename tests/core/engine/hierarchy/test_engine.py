"""The engine through `Labeler`, on made-up scenes of flat colours."""

import numpy as np
import pytest

from likewise.core import Labeler, LikewiseError, load_model, save_model
from likewise.core.engine.hierarchy import engine
from likewise.core.errors import Cancelled

CLASSES = ["road", "car", "bus", "sky"]
ROAD, CAR, BUS, SKY = range(4)
GROUPS = {"vehicle": [CAR, BUS]}
COLOURS = np.array([(90, 90, 90), (210, 40, 40), (230, 200, 40), (90, 150, 240)])


def painting(labels, seed=0, noise=12):
    return np.clip(np.random.default_rng(seed).normal(COLOURS[labels], noise), 0, 255).astype(np.uint8)


def scene(seed, noise=12):
    """Blocks of two or three classes, whose edges fall anywhere."""
    random = np.random.default_rng(seed)
    classes = random.permutation(4)[: random.integers(2, 4)]
    rows, columns = np.indices((64, 80)) + random.integers(0, 32, (2, 1, 1))
    labels = random.choice(classes, (3, 3))[rows // 40, columns // 40].astype(np.int16)
    return painting(labels, seed, noise), labels


def taught(count=12, classes=CLASSES, **settings):
    labeler = Labeler(classes, "hierarchy", settings={"features": "classic"} | settings, groups=GROUPS)
    for seed in range(count):
        labeler.teach(seed, *scene(seed))
    return labeler


def accuracy(labeler):
    return np.mean([labeler.label(image).labels == labels for image, labels in map(scene, range(100, 104))])


def names_of(result, level):
    regions = result.extras["regions"]
    return [regions.hierarchy.names(CLASSES)[label] for label in regions.labels[regions.tree.level(level)]]


@pytest.fixture(scope="module")
def labeler():
    return taught(24)


@pytest.mark.parametrize("variant", ["learning", "non-learning", "baseline"])
def test_every_variant_labels_new_images(variant):
    assert accuracy(taught(variant=variant)) > 0.9


@pytest.mark.parametrize("depth", [1, 2, 6])
def test_depth_is_a_setting(depth):
    labeler = taught(6, depth=depth)
    assert len(labeler.label(scene(100)[0]).extras["regions"].labels) == (4**depth - 1) // 3
    assert accuracy(labeler) > 0.9


@pytest.mark.parametrize("settings", [{"depth": 0}, {"depth": 7}, {"depth": 2.5}, {"variant": "x"}, {"features": "x"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(LikewiseError, match=next(iter(settings))):
        Labeler(CLASSES, "hierarchy", settings=settings)


def test_regions_take_classes_groups_and_multiple(labeler):
    labels = np.full((64, 80), ROAD)
    labels[:40, :20], labels[:40, 20:48], labels[:, 48:] = CAR, BUS, SKY
    result = labeler.label(painting(labels))
    assert names_of(result, 0) == ["multiple"]
    assert names_of(result, 1) == ["vehicle", "multiple", "multiple", "multiple"]
    assert names_of(result, 2)[3::4] == ["sky"] * 4


@pytest.mark.parametrize("variant", ["learning", "non-learning"])
@pytest.mark.parametrize("background", [False, True])
def test_no_result_breaks_the_hierarchy(variant, background):
    labeler = taught(6, variant=variant, background=background)
    for seed in range(100, 106):
        result = labeler.label(scene(seed, noise=90)[0])
        regions = result.extras["regions"]
        assert regions.hierarchy.allowed[regions.labels[regions.tree.parents[1:]], regions.labels[1:]].all()
        assert regions.allowed_in_leaves()[regions.tree.leaf_map((64, 80)), result.labels].all()
        np.testing.assert_array_equal(result.probabilities.argmax(2), result.labels)
        np.testing.assert_allclose(result.probabilities.sum(2), 1, atol=1e-5)


def test_a_pixel_takes_the_best_class_that_its_leaf_allows():
    scores = np.tile(np.float32([0.5, 0.1, 0.3, 0.1]), (3, 3, 1))
    allowed = np.array([[1, 1, 1, 1], [0, 1, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], bool)
    pixels = engine.PixelProbabilities(engine.QuadTree(2), scores, allowed, (2, 2))
    assert pixels.labels().tolist() == [[ROAD, BUS], [CAR, SKY]]
    np.testing.assert_allclose(pixels.probabilities()[:, 0, 1], [0, 0.25, 0.75, 0])


@pytest.mark.parametrize("variant", ["learning", "baseline"])
def test_regions_allow_what_is_painted_in_them(variant):
    fixed = np.full((64, 80), -1)
    fixed[2, 2] = CAR
    result = taught(6, variant=variant).label(painting(np.full((64, 80), SKY)), fixed=fixed)
    regions = result.extras["regions"]
    assert all(regions.hierarchy.members[regions.labels[regions.tree.level(level)][0], CAR] for level in range(4))
    assert regions.contained()[CAR]


@pytest.mark.parametrize("images", [2, 5])
@pytest.mark.parametrize("strokes", [False, True])
def test_few_images_and_strokes_are_enough(images, strokes):
    labeler, labels = taught(0), np.arange(4).reshape(2, 2).repeat(32, 0).repeat(40, 1)
    for seed in range(images):
        labels = np.roll(labels, 13, (0, 1))
        drawn = np.where(np.arange(64)[:, None] % 16 < 2, labels, -1) if strokes else labels
        labeler.teach(seed, painting(labels, seed), drawn)
    assert accuracy(labeler) > 0.85


def test_one_image_is_enough_for_others_that_are_laid_out_like_it():
    labeler, labels = taught(0), np.arange(4).reshape(2, 2).repeat(40, 0).repeat(48, 1)
    labeler.teach(0, painting(labels[:64, :80]), labels[:64, :80])
    assert (labeler.label(painting(labels[16:, 16:], 1)).labels == labels[16:, 16:]).mean() > 0.9


def test_one_taught_class_or_one_taught_pixel_is_no_error():
    labeler, labels = taught(0), np.full((64, 80), -1)
    labels[5, 5] = BUS
    for seed in range(4):
        labeler.teach(seed, scene(seed)[0], labels)
        assert (labeler.label(scene(100)[0]).labels == BUS).all()


def test_an_image_smaller_than_the_tree_is_labelled(labeler):
    assert (labeler.label(painting(np.full((3, 2), SKY))).labels >= 0).all()


def test_classes_that_were_never_taught_never_appear(monkeypatch):
    monkeypatch.setattr(engine, "MAX_PROBABILITIES", 150 * 32 * 40)
    labeler = taught(6, [*CLASSES, *map(str, range(146))])
    result = labeler.label(scene(100)[0])
    assert accuracy(labeler) > 0.9
    assert result.probabilities.shape == (64, 80, 150)
    assert not result.probabilities[:, :, 4:].any()
    assert not result.extras["regions"].contained()[4:].any()


def test_unlabelled_ground_can_be_learnt_as_background():
    labeler = taught(0, background=True)
    for image, labels in map(scene, range(12)):
        labeler.teach(labels.tobytes(), image, np.where(labels == ROAD, -1, labels))
    labels = np.full((64, 80), ROAD)
    labels[:32, :40] = CAR
    result = labeler.label(painting(labels))
    assert names_of(result, 1) == ["car", "background", "background", "background"]
    assert (result.labels == CAR).all()


def test_the_patch_classifier_answers_first_and_the_last_step_is_the_answer():
    labeler, image = taught(6), scene(100)[0]
    first, *_, last = labeler.steps(image)
    assert "regions" not in first.extras
    assert (first.labels == last.labels).mean() > 0.9
    np.testing.assert_array_equal(last.labels, labeler.label(image).labels)
    assert all("regions" in result.extras for result in labeler.steps(image))


def test_the_answer_depends_on_the_lessons_alone(tmp_path):
    image, reordered = scene(100)[0], taught(0)
    for seed in [7, *range(6)[::-1]]:
        reordered.teach(seed, *scene(seed))
    reordered.label(image)
    reordered.forget(7)
    save_model(reordered, tmp_path / "model", COLOURS.tolist())
    expected = taught(6).label(image).probabilities
    np.testing.assert_array_equal(reordered.label(image).probabilities, expected)
    np.testing.assert_array_equal(load_model(tmp_path / "model")[0].label(image).probabilities, expected)


def test_a_model_seeds_another_class_list():
    source, (image, labels) = taught(6), scene(100)
    seeded = Labeler(["other", *CLASSES[::-1]], "hierarchy", settings=source.settings)
    seeded.seed(source)
    assert (seeded.label(image).labels == 4 - labels).mean() > 0.9


def test_a_cancelled_fit_loses_nothing():
    def cancel(what, done, total):
        if "weights" in what:
            raise Cancelled

    labeler, image = taught(6), scene(100)[0]
    quiet, labeler.progress = labeler.progress, cancel
    with pytest.raises(Cancelled):
        labeler.label(image)
    labeler.progress = quiet
    np.testing.assert_array_equal(labeler.label(image).probabilities, taught(6).label(image).probabilities)
