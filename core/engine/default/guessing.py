"""Guessing the labels that strokes leave out, so that the learned term sees more than the middles of regions."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ..network import Network
from .drawing import tally
from .samples import Samples

BANDS = (0.25, 0.5, 0.8, 1.2)  # of distance from the stroke, in tokens
IN_PATCH = 0.6  # flanks this close share the stroke's patch


def flank_labels(pixels: Samples, flanks: Samples, fine: Network, votes: np.ndarray) -> np.ndarray:
    """N×K class probabilities for the flanks, given the exemplars' `votes` for each.

    Beside a stroke in a wide region, pixels look as the stroke does. Beside a thin thing they don't. So the fine
    network's belief in the stroke's class, in each band and relative to the stroke itself, tells how likely a flank
    is to be of that class. The votes say what else it might be, and its own looks then decide.
    """
    classes, own = votes.shape[1], flanks.certain() > 0
    on_strokes = softmax(fine(pixels.filters), 1)[np.arange(len(pixels.labels)), pixels.labels]
    on_strokes = tally(pixels.labels, on_strokes, classes) / np.maximum(tally(pixels.labels, None, classes), 1)
    looks = softmax(fine(flanks.filters), 1)
    bands = np.digitize(flanks.gathered("gaps"), BANDS) * classes + flanks.labels
    beside = np.bincount(bands, looks[own])[bands] / np.bincount(bands)[bands]
    stays = np.clip((beside / (on_strokes[flanks.labels] + 1e-6)) ** 1.5, 0.01, 0.98)[:, None]
    others = (votes + 0.02) * ~own
    others *= (1 - stays) / (others.sum(1, keepdims=True) + 1e-9)
    guesses = np.where(own, stays, others) * (looks + 0.1) ** 1.5
    return (guesses / guesses.sum(1, keepdims=True)).astype(np.float32)


def patch_contents(flanks: Samples, guesses: np.ndarray, stroked: np.ndarray) -> np.ndarray:
    """K×K: what a patch with each label really holds, when that share of the class was given as strokes."""
    close = flanks.gathered("gaps") < IN_PATCH
    members = flanks.certain()[close]
    counts = members.sum(0)[:, None]
    stroked = stroked[:, None] * (counts > 0)
    return stroked * (members.T @ guesses[close]) / np.maximum(counts, 1) + (1 - stroked) * np.eye(len(counts))


def rest_labels(rest: Samples, evidence: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """N×K probabilities and N chances for the rest of stroked images, from a first fit's N×K `evidence`.

    The surest guesses of each class in each image count most, and each class gets its part of the K `weights`.
    """
    classes, best = evidence.shape[1], evidence.argmax(1)
    groups = rest.lessons * classes + best
    order, sizes = np.lexsort((softmax(evidence, 1).max(1), groups)), np.bincount(groups)
    ranks = np.empty(len(order))
    ranks[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[groups[order]] + 0.5
    chances = (ranks / sizes[groups]) ** 2
    return softmax(6 * evidence, 1).astype(np.float32), chances * weights[best] / tally(best, chances, classes)[best]
