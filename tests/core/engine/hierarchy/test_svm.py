import itertools

import numpy as np
import pytest
from scipy import optimize

from likewise.core.engine.hierarchy import structure as graph
from likewise.core.engine.hierarchy import svm
from likewise.core.engine.hierarchy.labels import LabelHierarchy
from likewise.core.engine.hierarchy.quadtree import QuadTree

FEATURES = 3


def planted(depth, hierarchy, images):
    """Examples labelled by known weights: one feature helps, one is noise and one misleads."""
    random, tree = np.random.default_rng(0), QuadTree(depth)
    structure = graph.structure_of(tree.parents, tree.levels, hierarchy, FEATURES, background=True)
    weights = np.zeros(graph.weight_count(structure))
    graph.parts(structure, weights)[0][:] = [2, 0, -1]
    features = random.normal(size=(images, len(tree), len(hierarchy), FEATURES)).astype(np.float32)
    labels = np.array([graph.infer(structure, weights, image) for image in features])
    return structure, weights, svm.Examples(features, np.tile(structure.shares, (images, 1)), labels)


def test_learning_recovers_a_planted_model():
    structure, weights, examples = planted(3, LabelHierarchy(3, {"pair": [0, 1]}), 700)
    training, unseen = examples.take(np.arange(500)), examples.take(np.arange(500, 700))
    equal = graph.equal_weights(structure)
    solution = svm.train(structure, training, 1e-4, 0.3 * equal)

    assert solution.weights @ weights / np.linalg.norm(solution.weights) / np.linalg.norm(weights) > 0.95
    assert svm.mean_loss(structure, solution.weights, unseen) < 0.06
    assert svm.mean_loss(structure, equal, unseen) > 0.4
    assert 0 <= solution.gap <= svm.TOLERANCE * solution.primal


def test_the_duality_gap_brackets_the_optimum_of_the_whole_quadratic_programme():
    hierarchy, regularisation = LabelHierarchy(1), 0.05
    structure, _, examples = planted(2, hierarchy, 3)
    count, size = len(examples.features), graph.weight_count(structure)
    prior = 0.3 * graph.equal_weights(structure)
    rows, losses = [], []
    for image, (features, shares, wanted) in enumerate(zip(*examples, strict=True)):
        truth = graph.joint_features(structure, features, shares, wanted)
        for labels in map(np.array, itertools.product(range(len(hierarchy)), repeat=5)):
            if hierarchy.allowed[labels[0], labels].all():
                other = graph.joint_features(structure, features, shares, labels)
                rows.append(np.r_[truth - other, np.eye(count)[image]])
                losses.append(shares @ (labels != wanted))
    optimum = optimize.minimize(
        lambda x: regularisation / 2 * np.square(x[:size] - prior).sum() + x[size:].mean(),
        np.r_[np.zeros(size), np.ones(count)],
        jac=lambda x: np.r_[regularisation * (x[:size] - prior), np.full(count, 1 / count)],
        constraints=optimize.LinearConstraint(np.array(rows), lb=np.array(losses)),
        method="SLSQP",
        options={"ftol": 1e-10, "maxiter": 500},
    ).fun

    early = svm.train(structure, examples, regularisation, prior, max_passes=10, tolerance=0)
    late = svm.train(structure, examples, regularisation, prior, max_passes=10_000, tolerance=0.002)
    assert early.dual < optimum < early.primal
    assert late.dual - 1e-7 <= optimum <= late.primal + 1e-7
    assert late.primal == pytest.approx(optimum, rel=0.003)


def test_regions_of_unknown_truth_do_not_stop_learning():
    structure, weights, examples = planted(2, LabelHierarchy(3), 400)
    training, unseen = examples.take(np.arange(300)), examples.take(np.arange(300, 400))
    unknown = np.random.default_rng(1).random(training.truth.shape) < 0.1
    unknown[:, 0] = False
    training.shares[:] = [graph.loss_shares(structure.levels, ~row) for row in unknown]
    training.truth[unknown] = 0
    solution = svm.train(structure, training, 1e-3, 0 * weights)
    assert svm.mean_loss(structure, solution.weights, unseen) < 0.2
