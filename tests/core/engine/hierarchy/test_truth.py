"""The quad-tree, the label hierarchy, and the regions' truth."""

import itertools

import numpy as np
import pytest

from likewise.core.engine.hierarchy.labels import LabelHierarchy
from likewise.core.engine.hierarchy.pooling import pool
from likewise.core.engine.hierarchy.quadtree import QuadTree
from likewise.core.engine.hierarchy.regions import Regions
from likewise.core.engine.hierarchy.truth import leaf_counts, level_scores, region_truth
from likewise.core.errors import LikewiseError

CLASSES = ["car", "bus", "road"]
CAR, BUS, ROAD = range(3)
STREET = LabelHierarchy(3, {"vehicle": [CAR, BUS]})
NAMES = np.array(STREET.names(CLASSES))


def truth_of(labels, tree, hierarchy=STREET, **options):
    return region_truth(tree, hierarchy, *leaf_counts(tree, labels, hierarchy.classes), **options)


def quarters(*classes):
    return np.reshape(classes, (2, 2)).repeat(20, 0).repeat(20, 1)


@pytest.mark.parametrize("shape", [(64, 64), (37, 101), (3, 5), (1, 1)])
def test_each_level_covers_the_image_once_and_nests_in_the_level_above(shape):
    tree = QuadTree(4)
    boxes = [box for level in range(4) for box in tree.boxes(level, shape)]
    assert len(boxes) == len(tree) == 85
    assert all(box.clipped(boxes[parent]) == box for box, parent in zip(boxes[1:], tree.parents[1:], strict=True))
    assert np.bincount(tree.levels, [np.prod(box.shape) for box in boxes]).tolist() == [np.prod(shape)] * 4
    assert all((tree.leaf_map(shape)[box.slices] == leaf).all() for leaf, box in enumerate(boxes[tree.leaves]))


def test_pooling_gives_each_regions_mean_and_maximum():
    tree, grid = QuadTree(3), np.random.default_rng(0).normal(size=(8, 12, 5)).astype(np.float32) - 3
    parts = [grid[box.slices] for level in range(3) for box in tree.boxes(level, grid.shape)]
    np.testing.assert_allclose(pool(tree, grid), [[part.mean((0, 1)), part.max((0, 1))] for part in parts], atol=1e-5)
    np.testing.assert_allclose(pool(tree, grid[:1, :1]), np.broadcast_to(grid[0, 0], (21, 2, 5)), atol=1e-5)


def test_groups_lie_between_the_classes_and_multiple():
    below = {name: set(NAMES[row]) - {name} for name, row in zip(NAMES, STREET.allowed, strict=True)}
    assert below["background"] == set()
    assert below["car"] == {"background"}
    assert below["vehicle"] == {"background", "car", "bus"}
    assert below["multiple"] == {"background", "car", "bus", "road", "vehicle"}


def test_a_group_of_unknown_classes_is_refused():
    with pytest.raises(LikewiseError, match="vehicle"):
        LabelHierarchy(2, {"vehicle": [0, 2]})


def test_chances_of_labels_equal_a_sum_over_every_set_of_classes():
    hierarchy = LabelHierarchy(5, {"small": [0, 1], "large": [0, 1, 2], "other": [2, 3]})
    presence = np.random.default_rng(0).random((6, 5))
    expected = np.zeros((6, len(hierarchy)))
    for present in itertools.product([False, True], repeat=5):
        expected[:, hierarchy.covering(np.array([present])).argmax()] += np.where(present, presence, 1 - presence).prod(
            1
        )
    np.testing.assert_allclose(hierarchy.exactly(presence), expected, atol=1e-12)


def test_a_region_takes_the_lowest_label_that_fits():
    labels = quarters(CAR, CAR, BUS, ROAD)
    labels[:20, 30:] = BUS
    labels[0, 0] = ROAD  # a stray pixel
    truth = truth_of(labels, QuadTree(2))
    assert NAMES[truth.labels].tolist() == ["multiple", "car", "vehicle", "bus", "road"]
    assert truth.certain.all()


def test_a_stroke_only_bounds_its_regions_label_from_below():
    labels = quarters(-1, -1, -1, ROAD)
    labels[5, 2:18] = CAR
    tree = QuadTree(2)
    truth = truth_of(labels, tree)
    assert NAMES[truth.labels[[0, 1, 4]]].tolist() == ["multiple", "car", "road"]
    assert truth.certain.tolist() == [True, False, False, False, True]
    everywhere = np.full(5, STREET.multiple)
    assert level_scores(tree, truth, everywhere).tolist() == [1, 0]
    assert np.isnan(level_scores(tree, truth_of(quarters(-1, -1, -1, -1), tree), everywhere)).all()


def test_unlabelled_pixels_can_be_background():
    truth = truth_of(quarters(-1, CAR, -1, -1), QuadTree(2), background=True)
    assert NAMES[truth.labels].tolist() == ["car", "background", "car", "background", "background"]
    assert truth.certain.all()


@pytest.mark.parametrize("seed", range(30))
def test_truth_keeps_the_hierarchy_even_where_groups_overlap(seed, random_hierarchy):
    random, tree = np.random.default_rng(seed), QuadTree(3)
    hierarchy = random_hierarchy(random, 5, 5)
    labels = np.where(random.random((8, 8)) < random.random(), random.integers(0, 4, (8, 8)), -1)
    truth = truth_of(labels, tree, hierarchy, background=True)
    assert hierarchy.allowed[truth.labels[tree.parents[1:]], truth.labels[1:]].all()
    assert (hierarchy.members[truth.labels] >= truth.present).all()


def test_a_background_leaf_allows_the_classes_of_its_nearest_other_ancestor():
    labels = [NAMES.tolist().index(name) for name in ("vehicle", "background", "car", "bus", "vehicle")]
    allowed = Regions(QuadTree(2), STREET, np.array(labels), np.zeros(3)).allowed_in_leaves()
    assert allowed.astype(int).tolist() == [[1, 1, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
    assert Regions(QuadTree(2), STREET, np.zeros(5, int), np.zeros(3)).allowed_in_leaves().all()


def regions_of(labels, presence):
    return Regions(QuadTree(2), STREET, np.array([NAMES.tolist().index(name) for name in labels]), np.array(presence))


@pytest.mark.parametrize(
    ("labels", "presence", "tags"),
    [
        (["multiple", "car", "road", "road", "road"], [0, 0.9, 0], ["car", "road", "vehicle"]),
        (["multiple", "multiple", "road", "road", "road"], [0.1, 0.9, 0], ["bus", "road", "vehicle"]),
        (["multiple", "vehicle", "road", "road", "road"], [0.4, 0.4, 1], ["road", "vehicle"]),
        (["multiple", "multiple", "road", "road", "road"], [0.4, 0.4, 1], ["road"]),
        (["background"] * 5, [0.9, 0.9, 0.9], []),
    ],
)
def test_tags_are_what_the_top_levels_name_or_allow(labels, presence, tags):
    assert NAMES[regions_of(labels, presence).tags()].tolist() == tags


def test_a_path_runs_from_the_root_to_the_leaf_at_a_place():
    regions = regions_of(["multiple", "car", "bus", "road", "road"], [1, 1, 1])
    assert NAMES[regions.path((10, 20), 4.9, 10)].tolist() == ["multiple", "bus"]
    assert regions.path((10, 20), 10, 3) == regions.path((10, 20), 3, -0.5) == []
