"""Pseudo-labels for what strokes leave out, so that the classifier sees more than the middles of regions."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ..network import Network
from . import constants as c
from .samples import Samples
from .sampling import class_totals


def for_margins(pixels: Samples, margins: Samples, fine: Network, votes: np.ndarray) -> np.ndarray:
    """N×K class probabilities for the stroke margins, given the exemplars' `votes` for each.

    Beside a stroke in a wide region, pixels look as the stroke does. Beside a thin thing they don't. So the fine
    network's belief in the stroke's class, in each band and relative to the stroke itself, tells how likely a margin
    is to be of that class. The votes say what else it might be, and its own appearance then decides.
    """
    classes, own = votes.shape[1], margins.one_hot() > 0
    on_strokes = softmax(fine(pixels.filters), 1)[np.arange(len(pixels.labels)), pixels.labels]
    on_strokes = class_totals(pixels.labels, on_strokes, classes) / np.maximum(
        class_totals(pixels.labels, None, classes), 1
    )
    local = softmax(fine(margins.filters), 1)
    bands = np.digitize(margins.gathered("gaps"), c.MARGIN_BANDS) * classes + margins.labels
    beside = np.bincount(bands, local[own])[bands] / np.bincount(bands)[bands]
    stays = np.clip((beside / (on_strokes[margins.labels] + 1e-6)) ** 1.5, 0.01, 0.98)[:, None]
    others = (votes + 0.02) * ~own
    others *= (1 - stays) / (others.sum(1, keepdims=True) + 1e-9)
    targets = np.where(own, stays, others) * (local + 0.1) ** 1.5
    return (targets / targets.sum(1, keepdims=True)).astype(np.float32)


def patch_contents(margins: Samples, targets: np.ndarray, stroked: np.ndarray) -> np.ndarray:
    """K×K: what a patch with each label really holds, when that share of the class was given as strokes."""
    close = margins.gathered("gaps") < c.IN_PATCH
    members = margins.one_hot()[close]
    counts = members.sum(0)[:, None]
    stroked = stroked[:, None] * (counts > 0)
    return stroked * (members.T @ targets[close]) / np.maximum(counts, 1) + (1 - stroked) * np.eye(len(counts))


def covering(areas: np.ndarray) -> np.ndarray:
    """Which examples to take pseudo-labels from: a bounded number, with each class's in turn. `areas` is examples×K."""
    turns = np.where(areas > 0, np.cumsum(areas > 0, 0), np.inf).min(1)
    chosen = np.zeros(len(areas), bool)
    chosen[np.argsort(turns, kind="stable")[: max(c.PSEUDO_VIEWS, np.count_nonzero(turns == 1))]] = True
    return chosen


def certainty(first: np.ndarray, refined: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """N weights up to 1, from N×K probabilities: each sample's rank by the `first`, within its class and example.

    Those that were `refined` into another class show where the first fit errs, so they count much too.
    """
    best = first.argmax(1)
    groups = examples * first.shape[1] + best
    order, sizes = np.lexsort((first.max(1), groups)), np.bincount(groups)
    ranks = np.empty(len(order))
    ranks[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[groups[order]] + 0.5
    return np.where(refined.argmax(1) == best, ranks / sizes[groups], 0.7)
