"""Moving a first fit's outlines to where the image's colours change.

Strokes lie far from edges, and a token speaks for its surroundings too, so a fit on strokes alone gives things a halo.
Here its labels are taken as noisy: near an outline, an unknown share of a class really belongs to its neighbours. That
share, and each class's local mean colour, are found by expectation and maximisation. Where two classes have one
colour, nothing shows the share to be high, and the outline stays.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import ndimage, sparse

from . import constants as c


def refine(
    probabilities: np.ndarray,
    colours: np.ndarray,
    places: np.ndarray,
    areas: np.ndarray,
    stroke_colours: np.ndarray,
    stroke_labels: np.ndarray,
) -> np.ndarray:
    """Better N×K `probabilities` for the samples of one view, which has these strokes.

    The samples have N×C `colours` and N×2 `places` in tokens, and each stands for its one of N `areas`.
    """
    classes, labels = np.unique(probabilities.argmax(1), return_inverse=True)
    if len(missed := np.setdiff1d(stroke_labels, classes)):
        classes = np.concatenate([classes, missed])
    result, rows = np.zeros_like(probabilities), np.arange(len(labels))
    given, areas = np.eye(len(classes), dtype=np.float32)[labels], (areas / areas.mean()).astype(np.float32)
    if len(classes) == 1:
        result[:, classes] = 1
        return result

    mean = np.average(colours, 0, areas)
    unit = np.sqrt(np.average((colours - mean) ** 2, 0, areas)).clip(0.02)
    colours = (colours - mean) / unit
    moments = _moments(colours)
    drawn = (classes[:, None] == stroke_labels).astype(np.float32) @ _moments((stroke_colours - mean) / unit)
    drawn /= drawn[:, :1].clip(1)

    cells, wide = _neighbourhoods(places, areas, 2, c.COLOUR_REACH)
    fine_cells, close = _neighbourhoods(places, areas, 0.5, c.OUTLINE_DOUBT)
    near = _normalised(close(given)[fine_cells])
    others = _normalised((near + 0.1 * _normalised(wide(given)[cells] + 1e-3 * given.mean(0) + 1e-9)) * (1 - given))
    bands = np.digitize(near[rows, labels], c.DEPTH_BANDS) * len(classes) + labels
    expected = wrong = 0.45 * (1.2 - near[rows, labels])  # a third on an outline, and a tenth far from any

    shares = given
    for _ in range(c.OUTLINE_ROUNDS):
        members = (_normalised(shares**2)[:, :, None] * moments[:, None]).reshape(len(rows), -1)
        overall = (areas @ members).reshape(len(classes), -1)
        sums = wide(members).reshape(-1, *overall.shape)
        sums += 0.01 * sums[..., :1].sum(1, keepdims=True) * overall / (overall[:, :1] + 1e-6)  # where it is absent
        sums += c.STROKE_COLOUR * sums[..., :1] * drawn
        likelihood = _log_likelihood(colours, sums, cells)
        evidence = (likelihood - likelihood[rows, labels, None]).clip(-8, c.MOST_EVIDENCE)
        shares = _normalised(np.exp(evidence) * (given + wrong[:, None] * (others - given))).astype(np.float32)
        # A band with few samples keeps near what is expected.
        moved = np.bincount(bands, areas * (1 - shares[rows, labels]))[bands]
        wrong = ((moved + 30 * expected) / (np.bincount(bands, areas)[bands] + 30)).clip(0.01, 0.97)
    result[:, classes] = _normalised(shares**2)
    return result


def _log_likelihood(colours: np.ndarray, sums: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """N×K, from each cell's K×(1 + 2C) sums of `_moments`. Classes share a spread, so outlines fall halfway between
    their colours. The tails are a Cauchy distribution's, so that a few very bright things don't outvote the dim ones.
    """
    width, counts = colours.shape[1], sums[..., :1] + 1e-9
    means = sums[..., 1 : width + 1] / counts
    scatter = (sums[..., width + 1 :] - counts * means**2).clip(0).sum(1, keepdims=True)
    variances = scatter / counts.sum(1, keepdims=True) + 0.01
    return -(width + 1) / 2 * np.log1p(((colours[:, None] - means[cells]) ** 2 / variances[cells]).sum(2))


def _moments(colours: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(colours)), colours, colours**2]).astype(np.float32)


def _normalised(shares: np.ndarray) -> np.ndarray:
    return shares / (shares.sum(1, keepdims=True) + np.float32(1e-12))


def _neighbourhoods(
    places: np.ndarray, areas: np.ndarray, side: float, sigma: float
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Each sample's cell in a grid, and a function from N×V values to their Gaussian sums around every cell."""
    rows, columns = ((places + 0.5) / side).astype(np.intp).clip(0).T
    shape = rows.max() + 1, columns.max() + 1
    cells = rows * shape[1] + columns
    binning = sparse.csc_array((areas, cells, np.arange(len(cells) + 1)), (shape[0] * shape[1], len(cells)))

    def summed(values: np.ndarray) -> np.ndarray:
        binned = (binning @ values).reshape(*shape, -1)
        return ndimage.gaussian_filter(binned, sigma / side, mode="constant", axes=(0, 1)).reshape(-1, values.shape[1])

    return cells, summed
