"""How many pixels the objects of two sets share."""

from __future__ import annotations

import numpy as np

from .instances import Instances
from .runs import ranges, reading_order


def shared_pixels(first: Instances, second: Instances) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair that meets: its place in `first`, its place in `second`, and the pixels in both.

    Objects of one set may overlap each other. Time and memory follow the number of runs.
    """
    from scipy.sparse import csr_array

    if not first or not second:
        return np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.int64)
    runs = [[each.runs.array for each in objects] for objects in (first, second)]
    keys = [reading_order(array[:, :1], array[:, 1:]) for array in map(np.concatenate, runs)]
    cuts = np.sort(np.concatenate(keys).ravel())  # `unique` hashes, which takes many times as long
    cuts = cuts[np.diff(cuts, prepend=-1) > 0]  # between two of them, no object starts or ends
    matrices = []
    for arrays, ends, weights in zip(runs, keys, (np.diff(cuts), np.ones(len(cuts), np.int64)), strict=True):
        starts, stops = np.searchsorted(cuts, ends).T
        owners = np.repeat(np.repeat(np.arange(len(arrays)), list(map(len, arrays))), stops - starts)
        pieces = ranges(starts, stops - starts)
        matrices.append(csr_array((weights[pieces], (owners, pieces)), (len(arrays), len(cuts))))
    shared = (matrices[0] @ matrices[1].T).tocoo()
    return shared.row, shared.col, shared.data
