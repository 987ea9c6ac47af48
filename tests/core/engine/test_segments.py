import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import label

from likewise.core.engine.default.sampling import fair_shares
from likewise.core.engine.segments import neighbours, oversegment


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 99))
def test_segments_are_connected_numbered_from_zero_and_know_their_borders(height, width, seed):
    segments = oversegment(np.random.default_rng(seed).random((height, width, 3), np.float32))
    assert label(segments + 1, connectivity=1).max() == len(np.unique(segments)) == segments.max() + 1
    changes = np.count_nonzero(np.diff(segments, axis=0)) + np.count_nonzero(np.diff(segments, axis=1))
    assert neighbours(segments)[1].sum() == changes


def test_no_segment_straddles_a_clear_edge_by_much():
    y, x = np.indices((80, 80))
    inside = np.hypot(y - 37, x - 43) < 25
    segments = oversegment(np.dstack([inside * 0.6 + 0.2] * 3)).ravel()
    majority = np.bincount(segments, inside.ravel()) / np.bincount(segments) > 0.5
    assert (majority[segments] == inside.ravel()).mean() > 0.99


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 500), min_size=1, max_size=12), st.integers(0, 2000))
def test_fair_shares_spend_the_budget_as_evenly_as_can_be(available, budget):
    shares = fair_shares(np.array(available), budget)
    assert min(budget, sum(available)) <= shares.sum() < budget + len(available) and (shares <= available).all()
    assert all(share in (had, shares.max()) for share, had in zip(shares, available, strict=True))
