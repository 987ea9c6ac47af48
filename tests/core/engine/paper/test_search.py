"""The forest, backtracking and Eq. 8."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from likewise.core.arrays import no_progress
from likewise.core.engine.paper.candidates import ZERO_COEFFICIENT, evolved, response_targets, retrieve
from likewise.core.engine.paper.descriptors import Windows, label_descriptor
from likewise.core.engine.paper.forest import CHILD, FIRST, SECOND, SIGN, START, STOP, THRESHOLD, Tree, backtrack
from likewise.core.engine.paper.patches import extract
from likewise.core.engine.paper.search import best_by_response, nearest_exemplars


@pytest.fixture(scope="module")
def query(library, scene):
    return retrieve(library, scene(100)[0])


def children(node, feature):
    """The child that the feature goes to, then its sibling."""
    side = int(int(feature[node[FIRST]]) + node[SIGN] * int(feature[node[SECOND]]) > node[THRESHOLD])
    return node[CHILD] + side, node[CHILD] + 1 - side


def leaves_in_visiting_order(tree, feature, number=0):
    node = tree.nodes[number]
    if not node[CHILD]:
        yield tree.order[node[START] : node[STOP]]
    else:
        for child in children(node, feature):
            yield from leaves_in_visiting_order(tree, feature, child)


def assert_sound(library):
    for tree in library.trees:
        assert sorted(tree.order) == list(range(len(library.features)))
        for exemplar in range(0, len(library.features), 7):
            assert exemplar in next(leaves_in_visiting_order(tree, library.features[exemplar]))


def test_backtracking_over_the_whole_tree_finds_the_exact_nearest_neighbours(library, query):
    distances = cdist(query.features, library.features)
    for tree in library.trees:
        found = nearest_exemplars(tree, library.features, query.features, len(library.features), 5)
        assert np.array_equal(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :5])


@pytest.mark.parametrize("visits", [1, 37, 300, 10**6])
def test_backtracking_visits_leaves_in_the_order_of_a_walk_back_up(library, query, visits):
    tree = library.trees[0]
    spans = backtrack(tree.nodes, query.features, visits)
    found = nearest_exemplars(tree, library.features, query.features, visits, 1)
    for number in range(0, len(query.features), 9):
        visited = np.concatenate([tree.order[start:stop] for _, start, stop in spans[spans[:, 0] == number]])
        expected = np.concatenate(list(leaves_in_visiting_order(tree, query.features[number])))[:visits]
        assert sorted(visited) == sorted(expected)
        distances = cdist(query.features[[number]], library.features)[0]
        assert distances[found[number, 0]] == distances[expected].min()


def test_splits_follow_the_labels_and_not_the_widest_feature(library):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 400)
    features = np.stack([labels * 10 + rng.integers(0, 10, 400), rng.integers(0, 256, 400)], 1).astype(np.uint8)
    windows = Windows(np.repeat(labels, 400).astype(np.int16), np.arange(400) * 400, np.full(400, 20, np.int32), 13, 8)
    settings = replace(library.settings, hypotheses=300, visits=12_000)
    tree = Tree.empty().updated(np.zeros(0, int), features, windows, settings, rng)
    assert len(tree.nodes) == 3  # both children are pure, so splitting stops
    assert all(len(set(labels[tree.order[start:stop]])) == 1 for start, stop in tree.nodes[1:, [START, STOP]])


def test_new_exemplars_join_under_the_old_splits(library, scene):
    grown = library.updated({"new": extract(*scene(50), library.settings)}, no_progress)
    assert_sound(grown)
    for old, new in zip(library.trees, grown.trees, strict=True):
        assert len(new.nodes) > len(old.nodes)
        pairs = [(old.nodes[0], new.nodes[0])]
        while pairs:
            before, after = pairs.pop()
            if before[CHILD]:
                assert np.array_equal(before[:CHILD], after[:CHILD])
                pairs += [(old.nodes[before[CHILD] + side], new.nodes[after[CHILD] + side]) for side in (0, 1)]
    assert_sound(library)


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_teaching_and_forgetting_leaves_just_the_current_exemplars(library, scene, seed):
    rng = np.random.default_rng(seed)
    examples = {key: extract(*scene(key), library.settings) for key in range(6)}
    for _ in range(5):
        changes = {
            int(key): extract(*scene(rng.integers(99)), library.settings) if rng.random() < 0.4 else None
            for key in rng.integers(0, 8, 3)
        }
        library = library.updated(changes, no_progress)
        examples = {key: example for key, example in (examples | changes).items() if example}
        assert {source.key for source in library.sources} == set(examples)
        expected = [row for source in library.sources for row in examples[source.key]["features"].tolist()]
        assert library.features.tolist() == expected
        assert_sound(library)


def test_first_candidate_sets_have_no_repeats(library, query):
    assert query.candidates.min() >= 0
    assert all(len(set(row)) == library.settings.trees for row in query.candidates)


def blurred_probabilities(scene, query, cell):
    side = 13 + cell - 1
    labels = scene(100)[1][: (len(query.tops) - 1) * 6 + side, : (len(query.lefts) - 1) * 6 + side]
    noise = np.random.default_rng(0).dirichlet([1, 1, 1], labels.shape)
    return np.ascontiguousarray((0.85 * np.eye(3)[labels] + 0.15 * noise).transpose(2, 0, 1), np.float32)


@pytest.mark.parametrize("cell", [1, 8])
@pytest.mark.parametrize("weight", [0, 0.002, 0.1])
def test_pruned_search_finds_the_best_by_equation_8(library, query, scene, cell, weight):
    probabilities, windows = blurred_probabilities(scene, query, cell), library.windows(cell)
    targets = response_targets(probabilities, 6, 13, cell, np.full(len(query.features), 5))
    count, sketches = len(library.features), library.sketches(cell)
    found = best_by_response(
        library.trees[0], library.features, query.features, count, targets, windows, sketches, query.candidates, weight
    )
    descriptors = np.stack([label_descriptor(windows, exemplar, 3) for exemplar in range(count)])
    distances = cdist(query.features, library.features)
    for patch in range(len(query.features)):
        top, left = 6 * np.array(divmod(patch, len(query.lefts)))
        window = probabilities[:, top:, left:][:, : 12 + cell, : 12 + cell]
        estimate = np.lib.stride_tricks.sliding_window_view(window, (cell, cell), (1, 2)).mean((3, 4))
        own = range(targets.starts[patch], targets.starts[patch + 1])
        assert targets.wanted[own].sum() == 5
        for target in own:
            label, wanted = targets.labels[target], targets.wanted[target]
            gaps = estimate[label] / estimate[label].max() - descriptors[..., label]
            scores = np.linalg.norm(gaps, axis=(1, 2)) + weight * distances[patch]
            scores[query.candidates[patch]] = np.inf
            assert np.allclose(scores[found[target, :wanted]], np.sort(scores)[:wanted], atol=1e-3)


def test_evolution_replaces_only_candidates_whose_coefficient_is_zero(library, query, scene):
    rng = np.random.default_rng(0)
    coefficients = rng.dirichlet(np.full(query.candidates.shape[1], 0.2), len(query.candidates))
    probabilities = blurred_probabilities(scene, query, 8)
    after = evolved(library, query, query.candidates, coefficients, probabilities, library.settings, rng)
    swapped, unused = after != query.candidates, coefficients < ZERO_COEFFICIENT
    assert not (swapped & ~unused).any()
    assert swapped.sum() > 0.8 * unused.sum()
    assert all(len(set(row)) == len(row) for row in after)
