"""Inference against brute force, on small random trees and hierarchies."""

import itertools

import numpy as np
import pytest

from likewise.core.engine.hierarchy import structure as graph

FEATURES = 2


@pytest.fixture(params=range(40))
def problem(request, random_hierarchy):
    random = np.random.default_rng(request.param)
    hierarchy = random_hierarchy(random, int(random.integers(1, 4)), int(random.integers(3)))
    parents, levels = [-1], [0]
    for node in range(1, random.integers(1, 6)):
        parents.append(int(random.integers(node)))
        levels.append(levels[parents[-1]] + 1)
    background = bool(random.integers(2))
    structure = graph.structure_of(np.array(parents), np.array(levels), hierarchy, FEATURES, background=background)
    weights = random.normal(size=graph.weight_count(structure))
    features = random.normal(size=(len(parents), len(hierarchy), FEATURES)).astype(np.float32)

    def below(child, parent):
        classes = [set(np.flatnonzero(hierarchy.members[label])) for label in (child, parent)]
        return classes[0] <= classes[1] and child <= parent

    labels = range(0 if background else 1, len(hierarchy))
    scores = {
        labelling: weights @ graph.joint_features(structure, features, structure.shares, np.array(labelling))
        for labelling in itertools.product(labels, repeat=len(parents))
        if all(below(labelling[node], labelling[parents[node]]) for node in range(1, len(parents)))
    }
    return random, structure, weights, features, scores


def test_max_sum_finds_the_best_labelling_that_keeps_the_hierarchy(problem):
    _, structure, weights, features, scores = problem
    assert tuple(graph.infer(structure, weights, features)) == max(scores, key=scores.get)


def test_loss_augmented_inference_equals_brute_force(problem):
    random, structure, weights, features, scores = problem
    truth, known = random.permutation(list(scores))[0], random.random(len(features)) < 0.8
    known[random.integers(len(known))] = True
    shares = graph.loss_shares(structure.levels, known)

    def augmented(labelling):
        wrong, levels = (labelling != truth)[known], structure.levels[known]
        loss = np.mean([wrong[levels == level].mean() for level in set(levels)])
        return weights @ graph.joint_features(structure, features, shares, np.array(labelling)) + loss

    found = tuple(graph.most_violating(structure, weights, features, shares, truth))
    assert found in scores
    assert augmented(found) == pytest.approx(max(map(augmented, scores)))


def test_constrained_inference_equals_brute_force(problem):
    random, structure, weights, features, scores = problem
    admissible = random.random(features.shape[:2]) < 0.5
    admissible[:, -1] = True
    fitting = [labelling for labelling in scores if admissible[np.arange(len(labelling)), labelling].all()]
    assert tuple(graph.infer(structure, weights, features, admissible)) == max(fitting, key=scores.get)


def test_beliefs_are_the_max_marginals(problem):
    _, structure, weights, features, scores = problem
    expected = np.full(features.shape[:2], -np.inf)
    for labelling, score in scores.items():
        np.maximum.at(expected, (np.arange(len(labelling)), labelling), score - max(scores.values()))
    found = graph.beliefs(structure, weights, features) * structure.shares[:, None]
    np.testing.assert_allclose(found, expected, atol=1e-9)
