"""The objective, and the solvers that minimise it."""

from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from scipy import linalg, optimize, sparse

from likewise.core.engine.objective import Objective, Point, accelerated_descent, laplacian
from likewise.core.engine.paper.candidates import feature_distances, retrieve
from likewise.core.engine.paper.descriptors import label_descriptor
from likewise.core.engine.paper.greedy import greedy_descent, simple_fusion
from likewise.core.engine.paper.inference import Problem, infer, smoothness
from likewise.core.engine.paper.multiplicative import log_step, multiplicative_descent
from likewise.core.engine.paper.quadratic import Quadratic
from likewise.core.engine.paper.settings import SWITCHES

BASELINE = dict.fromkeys(SWITCHES, False)


def random_problem(seed, segments=5, classes=3, patches=4, count=4, cells=3):
    """One Eq. 4 in both of its forms, and the uniform start."""
    rng = np.random.default_rng(seed)
    means = rng.dirichlet(np.full(segments, 0.4), patches * cells)
    exemplars = rng.dirichlet(np.full(classes, 0.3), (patches, count, cells)).reshape(patches, count, -1)
    descriptors, costs = linalg.block_diag(*exemplars.transpose(0, 2, 1)), 0.3 * rng.random((patches, count))
    pairs = np.array(list(pairwise(range(segments))))
    smooth = laplacian(pairs, 0.2 * rng.random(len(pairs)), segments)
    objective = Objective(sparse.csr_array(means), sparse.csr_array(descriptors), costs, smooth)
    quadratic = Quadratic(
        sparse.csr_array(means.T @ means) + smooth,
        sparse.csr_array(descriptors.T @ np.kron(means, np.eye(classes))),
        exemplars @ exemplars.transpose(0, 2, 1),
        Point(np.zeros((segments, classes)), costs),
    )
    return objective, quadratic, Point(np.full((segments, classes), 1 / classes), np.full(costs.shape, 1 / count))


def flat(point):
    return np.concatenate([part.ravel() for part in point])


def shaped(x, like):
    return Point(x[: like.z.size].reshape(like.z.shape), x[like.z.size :].reshape(like.a.shape))


def general_optimum(objective, start):
    def value_and_slope(x):
        value, slope = objective.evaluate(shaped(x, start))
        return value, flat(slope)

    sums = linalg.block_diag(*(np.ones(len(row)) for part in start for row in part))
    constraints, bounds = optimize.LinearConstraint(sums, 1, 1), optimize.Bounds(0, 1)
    result = optimize.minimize(
        value_and_slope, flat(start), jac=True, method="SLSQP", bounds=bounds, constraints=constraints, tol=1e-12
    )
    assert result.success
    return result.fun


@pytest.mark.parametrize("solver", ["multiplicative", "accelerated"])
@pytest.mark.parametrize("seed", range(8))
def test_continuous_solvers_fall_to_the_optimum_of_a_general_solver(solver, seed):
    objective, quadratic, start = random_problem(seed)
    if solver == "multiplicative":
        points, values = zip(*islice(multiplicative_descent(quadratic, start), 150), strict=True)
    else:
        points, values = zip(*islice(accelerated_descent(objective, start), 1000), strict=True)
    assert (np.diff([objective.evaluate(start)[0], *values]) <= 0).all()
    assert values[-1] == pytest.approx(objective.evaluate(points[-1])[0])
    assert values[-1] == pytest.approx(general_optimum(objective, start), abs=1e-4)
    assert all(part.min() >= 0 and np.allclose(part.sum(1), 1) for part in points[-1])


def test_the_step_minimises_the_objective_linearised_by_equation_7():
    _, quadratic, start = random_problem(0, segments=3, patches=2, count=3, cells=6)
    rng = np.random.default_rng(0)
    point = Point(*(rng.dirichlet(np.full(part.shape[1], 5), len(part)) for part in start))
    jacobian = linalg.block_diag(*(np.outer(x, x) - np.diag(x) for part in point for x in part))
    step = log_step(quadratic, quadratic.diagonal(), point, quadratic.evaluate(point)[1], damping=1e-12, steps=30)
    slope_there = quadratic.evaluate(shaped(flat(point) + jacobian @ flat(step), point))[1]
    assert np.abs(jacobian.T @ flat(slope_there)).max() < 1e-8


@pytest.mark.parametrize("seed", range(8))
def test_greedy_search_falls_to_where_no_single_change_helps(seed):
    objective, quadratic, _ = random_problem(seed, segments=8, patches=6)
    points, values = zip(*greedy_descent(quadratic, np.random.default_rng(seed).integers(0, 3, 8)), strict=True)
    assert (np.diff(values) <= 1e-9).all()
    assert values == pytest.approx([objective.evaluate(point)[0] for point in points])
    for part in points[-1]:
        for row in part:
            held = row.copy()
            for other in np.eye(len(row)):
                row[:] = other
                assert objective.evaluate(points[-1])[0] > values[-1] - 1e-3
            row[:] = held


def patch_windows(problem):
    """The segments under each patch's label descriptor."""
    side = problem.settings.window
    return np.lib.stride_tricks.sliding_window_view(problem.segments, (side, side))[::6, ::6].reshape(-1, side, side)


def pose(library, scene, **switches):
    settings = replace(library.settings, **switches)
    query = retrieve(library, scene(100, (36, 48))[0])
    problem, distances = (
        Problem(library, query, 3, settings),
        feature_distances(library, query, query.candidates, settings),
    )
    windows = library.windows(settings.label_cell)
    descriptors = np.array([[label_descriptor(windows, j, 3) for j in row] for row in query.candidates])
    return problem, problem.quadratic(query.candidates, distances), descriptors


@pytest.mark.parametrize("histograms", [False, True])
@pytest.mark.parametrize("segments", [False, True])
def test_the_multiplied_out_form_is_the_objective_that_all_presets_share(library, scene, segments, histograms):
    problem, quadratic, descriptors = pose(library, scene, segments=segments, histograms=histograms, smoothness=0)
    settings, query, cell = problem.settings, problem.query, problem.settings.label_cell
    members = np.lib.stride_tricks.sliding_window_view(patch_windows(problem), (cell, cell), (1, 2)).ravel()
    cells = sparse.csr_array((np.full(members.size, cell**-2.0), (np.arange(members.size) // cell**2, members)))
    columns = sparse.block_diag([patch.reshape(len(patch), -1).T for patch in descriptors], "csr", float)
    gaps = library.features[query.candidates] / 512 - query.features[:, None] / 512
    costs = settings.sparsity * settings.feature_norm * np.linalg.norm(gaps, axis=2)
    objective = Objective(cells, columns, costs, sparse.csr_array((cells.shape[1], cells.shape[1])))
    rng = np.random.default_rng(0)
    point = Point(*(rng.dirichlet(np.ones(part.shape[1]), len(part)) for part in quadratic.linear))
    (value, slope), (expected, expected_slope) = quadratic.evaluate(point), objective.evaluate(point)
    assert value == pytest.approx(expected, rel=1e-5)
    assert np.allclose(flat(slope), flat(expected_slope), atol=2e-3, rtol=1e-4)


def test_smoothness_binds_each_pair_of_neighbours_of_like_colour_once(library):
    segments = np.array([[0, 1, 2, 3], [0, 1, 2, 3]])
    colours = np.array([50.0, 52, 90, 50])[segments][..., None] * [1, 0, 0]
    z = np.random.default_rng(0).random(4)
    assert z @ smoothness(segments, colours, library.settings) @ z == pytest.approx(10 * (z[0] - z[1]) ** 2)


def test_under_the_conditions_of_section_5_the_objective_is_equation_9(library, scene):
    problem, quadratic, descriptors = pose(library, scene, **BASELINE)
    rng = np.random.default_rng(0)
    z, a = (np.eye(part.shape[1])[rng.integers(0, part.shape[1], len(part))] for part in quadratic.linear)
    squares = ((z[patch_windows(problem)][:, None] - descriptors) ** 2).sum((2, 3, 4))
    assert quadratic.evaluate(Point(z, a))[0] == pytest.approx((a * squares).sum())


def test_the_baseline_starts_from_all_votes_and_ends_on_the_chosen_patches_votes(library, scene):
    problem, quadratic, descriptors = pose(library, scene, **BASELINE)
    start = simple_fusion(quadratic)
    *_, (end, _) = greedy_descent(quadratic, start)
    for labels, weights in [(start, np.ones_like(end.a)), (end.z.argmax(1), end.a)]:
        votes = np.zeros_like(end.z)
        np.add.at(votes, patch_windows(problem), np.einsum("mj,mjrck->mrck", weights, descriptors))
        assert np.array_equal(votes[np.arange(len(votes)), labels], votes.max(1))


@pytest.mark.parametrize("convex", [False, True])
def test_the_objective_rises_only_when_candidates_change_or_labels_harden(library, scene, convex):
    settings = replace(library.settings, convex=convex)
    iterates = list(infer(Problem(library, retrieve(library, scene(100)[0]), 3, settings)))
    assert sum(iterate.swapped.any() for iterate in iterates) == settings.rounds
    for before, after in pairwise(iterates):
        assert np.array_equal(after.swapped, before.candidates != after.candidates)
        if before.stage == after.stage and not after.swapped.any():
            assert after.value <= before.value + (1e-2 if after.stage == "greedy" else 0)
