"""Learning from a few outlines and nothing else.

What lies right around an outlined object is not that object, and the rest of the image is unknown. Two small networks
label what they can of it. One tells the objects from their own surroundings, which places outlines well. The other
tells them from the whole image (positive-unlabelled learning), which rules out lookalikes. Where they differ, a pixel
stays unlabelled.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ...features.filters import filter_units
from ..network import train
from .pixels import PixelInputs, principal_axes
from .watershed import connected, distance_inside, filled, smoothed

RING, NEAR = 3, 10  # pixels from an outline that count as right around it, and as near it
COMPONENTS, SAMPLES = 12, 2000
ALIKE = 0.4  # the cosine between mean tokens from which a blob counts as another object like the outlined ones


def completed(
    tokens: np.ndarray, filters: np.ndarray, labels: np.ndarray, numbers: np.ndarray, background: int, label: int
) -> np.ndarray:
    """int16 H×W `labels` with pseudo-labels: `background`, and `label` on further objects (-1 leaves those unknown).

    `numbers` are the outlined objects, from 1. Labels that already surround them come back as they are.
    """
    inside, free = numbers > 0, labels < 0
    gaps = distance_inside(~inside)
    ring, far = free & (gaps <= RING), free & (gaps > RING)
    if np.count_nonzero(ring) <= 0.25 * np.count_nonzero(~inside & (gaps <= RING)):
        return labels
    if not far.any():
        return np.where(ring, np.int16(background), labels)
    random, flat = np.random.default_rng(0), tokens.reshape(-1, tokens.shape[2])
    mean, axes = principal_axes(flat, COMPONENTS)
    components, sample = (tokens - mean) @ axes, filters.reshape(len(filters), -1)[:, ::13].T
    gains = np.diag(1 / filter_units(sample))
    inputs = PixelInputs(components / (components.std((0, 1)) + 1e-6), filters, sample.mean(0), gains)

    def drawn(*parts: tuple[np.ndarray, float]) -> np.ndarray:
        return np.concatenate([random.choice(np.flatnonzero(mask), int(share * SAMPLES)) for mask, share in parts])

    def noise(of_tokens: float) -> np.ndarray:
        return np.repeat(np.array([of_tokens, 0.3], np.float32), [axes.shape[1], len(filters)])

    denied = (labels == background) & ~inside
    around = ring | (denied & (gaps <= RING))
    x = inputs.at(drawn((inside, 1), (around, 0.3), (denied if denied.any() else around, 0.1), (far, 0.6)))
    targets = np.eye(2, dtype=np.float32)[(np.arange(len(x)) < SAMPLES).astype(int)]
    options, weights, unknown = {"hidden": 16, "rate": 0.02, "decay": 0.1}, np.ones(len(x)), int(1.4 * SAMPLES)
    rough = train(x, targets, weights, noise(1), steps=80, **options)
    weights[unknown:] = softmax(rough(x[unknown:]), 1)[:, 0] ** 3  # those that look like objects stop counting against
    overall = train(x, targets, weights, noise(1), steps=80, **options)
    rims = inside & (distance_inside(inside) <= RING)
    x = inputs.at(drawn((inside, 0.7), (rims, 0.3), (around, 0.65), (around | (free & (gaps < NEAR)), 0.35)))
    local = train(x, targets, np.ones(len(x)), noise(2), steps=100, **options)
    everywhere = np.ones(labels.shape, bool)
    likely, near = (smoothed(inputs.predict(net, everywhere)[1], s) for net, s in ((overall, 1), (local, 0.7)))

    usual = float(np.median(np.unique(numbers[inside], return_counts=True)[1]))
    result, outside = labels.copy(), (near < 0.5) & (likely < 0.5) & ~inside
    outside = ~filled(~outside, usual / 4)  # a small island among objects is more often texture than background
    if label >= 0 and outside.any():
        blobs = connected(near > 0.5)
        areas = np.bincount(blobs.ravel())
        chosen = np.bincount(blobs.ravel(), likely.ravel()) > 0.4 * areas
        chosen &= areas >= usual / 4
        chosen &= _likeness(tokens, blobs, numbers, outside) > ALIKE
        result[free & (blobs > 0) & chosen[blobs]] = label
    result[free & outside] = background
    result[ring & ((near < 0.8) | (gaps < 1.5))] = background  # farther out it may be a neighbour that touches
    return result


def _likeness(tokens: np.ndarray, blobs: np.ndarray, objects: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Each blob's best cosine with an object, between their mean tokens as seen from the background's."""
    rows, columns = (np.arange(side) * count // side for side, count in zip(blobs.shape, tokens.shape, strict=False))
    cells, flat = (rows[:, None] * tokens.shape[1] + columns).ravel(), tokens.reshape(-1, tokens.shape[2])
    flat = flat / (flat.std(0) + 1e-3)

    def means(numbers: np.ndarray) -> np.ndarray:
        shape = int(numbers.max()) + 1, len(flat)
        counts = sparse.csr_array((np.ones(len(cells), np.float32), (numbers.ravel(), cells)), shape)
        return counts @ flat / np.maximum(counts.sum(1), 1)[:, None]

    origin = means(outside.astype(np.int32))[1]
    ours, theirs = (
        v / (np.linalg.norm(v, axis=1, keepdims=True) + 1e-6)
        for v in (means(blobs) - origin, means(objects)[1:] - origin)
    )
    return (ours @ theirs.T).max(1)
