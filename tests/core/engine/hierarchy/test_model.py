"""The model and the context term, on made-up tokens."""

import numpy as np
import pytest

from likewise.core.engine.hierarchy import svm
from likewise.core.engine.hierarchy.context import ContextPrior
from likewise.core.engine.hierarchy.encoding import encode_labels
from likewise.core.engine.hierarchy.labels import LabelHierarchy
from likewise.core.engine.hierarchy.model import Effort, RegionModel
from likewise.core.engine.hierarchy.quadtree import QuadTree
from likewise.core.engine.hierarchy.settings import HierarchySettings
from likewise.core.engine.hierarchy.truth import level_scores

GRASS, COW, WATER, BOAT = range(4)
LOOKS = np.eye(3, 12)[[0, 1, 2, 1]]  # a cow's patches look like a boat's


def scene(seed, noise=0.3):
    """A cow on grass for even seeds, and a boat on water for odd ones."""
    random = np.random.default_rng(seed)
    labels = np.full((16, 16), 2 * (seed % 2))
    top, left = random.integers(0, 9, 2)
    labels[top : top + 8, left : left + 8] += 1
    return random.normal(LOOKS[labels], noise).astype(np.float32), labels


def training_set(seeds):
    return [encode_labels(QuadTree(4), *scene(seed), 4) for seed in seeds]


def model_of(training, **options):
    return RegionModel(LabelHierarchy(4), HierarchySettings(), training, **options)


def test_learning_uses_context_that_no_region_alone_has():
    model = model_of(training_set(range(40)))

    def error(variant):
        pairs = [(model.truth(x), model.outputs(x["tokens"].astype(np.float32))) for x in training_set(range(100, 120))]
        return 1 - np.mean([level_scores(model.tree, truth, model.label(out, variant)) for truth, out in pairs])

    assert error("learning") < 0.6 * error("baseline")


def test_an_images_own_labels_never_reach_its_node_features():
    """A class that only one image holds is known to the final classifiers, but not to that image's fold."""
    tokens, labels = scene(1)
    model = model_of([*training_set(range(0, 14, 2)), encode_labels(QuadTree(4), tokens, labels, 4)])
    assert model.outputs(tokens).share[0, WATER] > 0.5
    assert model.out_of_fold[-1].peak[0, WATER] < 1e-6
    assert model.out_of_fold[-1].presence[0, WATER] < 0.5 < model.outputs(tokens).presence[0, WATER]


@pytest.mark.parametrize("validation", [(), range(50, 60)])
@pytest.mark.parametrize("best", [1.0, 0.1, 0.01])
def test_the_regularisation_is_the_one_that_validates_best(validation, best, monkeypatch):
    trained, scored, train = {}, [], svm.train

    def record(structure, examples, regularisation, **options):
        solution = train(structure, examples, regularisation, **options)
        trained[id(solution.weights)] = solution, {features.tobytes() for features in examples.features}
        return solution

    def loss(structure, weights, examples):
        solution, seen = trained[id(weights)]
        scored.extend(features.tobytes() in seen for features in examples.features)
        return solution.regularisation != best

    monkeypatch.setattr(svm, "train", record)
    monkeypatch.setattr(svm, "mean_loss", loss)
    model = model_of(
        training_set(range(6)), validation=training_set(validation), effort=Effort(regularisations=(1.0, 0.1, 0.01))
    )
    assert model.solution.regularisation == best
    assert len(trained[id(model.weights)][1]) == 6
    assert scored and not any(scored)


def test_a_lesson_of_one_pixel_leaves_no_fold_empty():
    tokens, labels = scene(0)
    dot = np.full((160, 160), -1)
    dot[0, 0] = GRASS
    model = model_of([encode_labels(QuadTree(4), tokens, each, 4) for each in (labels, dot)], effort=Effort(20, 0))
    assert model.out_of_fold[0].peak[0, GRASS] > 0.9


def context_of(seeds):
    return ContextPrior([(tokens, np.eye(4)[labels]) for tokens, labels in map(scene, seeds)], 4)


def test_context_suppresses_the_classes_that_do_not_belong():
    tokens, labels = scene(100)
    weights = context_of(range(24)).log_weights(tokens)
    assert weights.shape == (16, 16, 4)
    assert weights.max() <= 0
    assert np.take_along_axis(weights, labels[..., None], 2).mean() > -0.2
    assert weights[:, :, [WATER, BOAT]].max() < -1


def test_too_few_images_give_no_context():
    assert not context_of(range(2)).log_weights(scene(100)[0]).any()


def stroked(seed):
    """A line across the ground and one across the thing, through several leaves."""
    tokens, labels = scene(seed)
    row = np.flatnonzero((labels % 2).any(1))[4]
    return tokens, np.where(np.arange(16)[:, None] == row, labels, -1)


def test_strokes_teach_no_weights_and_still_give_regions_of_one_class():
    model = model_of([encode_labels(QuadTree(4), *stroked(seed), 4) for seed in range(12)])
    tokens, labels = scene(100)
    truth = model.truth(encode_labels(QuadTree(4), tokens, labels, 4))
    leaves = model.label(model.outputs(tokens), "learning")[model.tree.leaves]
    assert model.solution is None
    assert (leaves[truth.labels[model.tree.leaves] == GRASS + 1] == GRASS + 1).mean() > 0.7


def test_context_from_strokes_spares_the_classes_that_are_there():
    examples = [(tokens, np.eye(5, 4)[labels]) for tokens, labels in map(stroked, range(12))]
    tokens, labels = scene(100)
    weights = ContextPrior(examples, 4).log_weights(tokens)
    assert np.take_along_axis(weights, labels[..., None], 2).mean() > -0.3
    assert weights[:, :, WATER].max() < -1
