"""The first-order classifiers, which each look at one image, region or patch alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...arrays import Progress
from ..base import EncodedExample
from ..network import train
from .linear import Linear, fit_logistic, fit_ridge, softmax, whitening
from .pooling import pool
from .quadtree import QuadTree
from .truth import KNOWN_SHARE, RegionTruth

FOLDS = 4
HIDDEN = 96
WHITENING_SAMPLES = 12_000  # at most
NEVER = np.float32(-1e4)  # the score of a class that a classifier has not seen
BALANCE = 0.25  # a patch's weight falls with its class's frequency to this power
REGION_PENALTY = 0.5
REGION_SAMPLES = 6000  # at most, for each level
ABSENCE_WEIGHT = 0.25  # the least weight of "not seen here", however little of the region is labelled
RIDGE_LINK = np.array([8.0, -4.0])  # slope and intercept from a ridge output to log-odds, before any calibration


class Outputs(NamedTuple):
    """What the classifiers say of one image's regions. Each is regions×classes."""

    presence: np.ndarray  # chance that the class occurs: row 0 by the image classifier, the rest by the region ones
    share: np.ndarray  # the mean of the patch classifier's probabilities
    peak: np.ndarray  # and their maximum


class PatchClassifier(NamedTuple):
    hidden: Linear
    output: Linear

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        """rows×columns×classes probabilities. What they lack of 1 is the probability of none of them."""
        scores = self.output(np.maximum(self.hidden(tokens.reshape(-1, tokens.shape[2])), 0))
        return softmax(scores)[:, :-1].reshape(*tokens.shape[:2], -1)


@dataclass(frozen=True)
class Classifiers:
    tree: QuadTree
    patch: PatchClassifier
    regions: Sequence[Linear]  # log-odds of presence, for each level

    def outputs(self, descriptors: np.ndarray, probabilities: np.ndarray) -> Outputs:
        odds = [classifier(descriptors[self.tree.level(level)]) for level, classifier in enumerate(self.regions)]
        pooled = pool(self.tree, probabilities)
        return Outputs(expit(np.concatenate(odds)), pooled[:, 0], pooled[:, 1])


def folds_of(images: int) -> np.ndarray:
    """Each image's fold. They alternate, because folders are often sorted by subject."""
    return np.arange(images) % FOLDS


class PatchSamples:
    """A bounded sample of the labelled patches, in which rare classes are drawn more often.

    What a mostly labelled image leaves out is learnt as one more output, "none of these", so that such things aren't
    mistaken for a second class in their region.
    """

    def __init__(self, training_set: Sequence[EncodedExample], limit: int, *, background: bool) -> None:
        def targets(encoded: EncodedExample) -> np.ndarray:
            shares = encoded["counts_patches"].astype(np.float32).reshape(-1, encoded["counts_patches"].shape[2])
            deliberate = background or encoded["counts_leaves"].sum() >= KNOWN_SHARE * encoded["areas"].sum()
            return np.column_stack([shares, np.maximum(1 - shares.sum(1), 0) * deliberate])

        frequency = np.maximum(sum(targets(encoded).sum(0) for encoded in training_set), 1)
        rarity = frequency**-0.5
        rate = limit / (frequency @ rarity)
        random = np.random.default_rng(0)
        inputs, wanted = [], []
        for encoded in training_set:
            histograms = targets(encoded)
            # A thin stroke says less of a patch than a full label does, but far more than its area.
            histograms /= np.sqrt(np.maximum(histograms.sum(1, keepdims=True), 1e-9))
            chance = np.minimum(rate * histograms @ rarity, 1)
            chance[chance.argmax()] = 1  # so that no fold is empty
            drawn = random.random(len(chance)) < chance
            inputs.append(encoded["tokens"].reshape(len(chance), -1)[drawn])
            wanted.append(histograms[drawn] * frequency**-BALANCE / chance[drawn, None])
        self.images = np.repeat(np.arange(len(training_set)), [len(part) for part in inputs])
        self.targets = np.concatenate(wanted)
        self.inputs = np.concatenate(inputs)

    def fit(self, steps: int, images: np.ndarray | None = None) -> PatchClassifier:
        """A network with one hidden layer, from the images marked in `images` or from all."""
        used = slice(None) if images is None else images[self.images]
        inputs, targets = self.inputs[used].astype(np.float32), self.targets[used]
        every = 1 + len(inputs) // WHITENING_SAMPLES
        whiten = whitening(inputs[::every], targets[::every])
        rows, outputs = np.nonzero(targets)
        sample_weights = targets[rows, outputs].astype(float)
        x, wanted = whiten(inputs)[rows], np.eye(targets.shape[1], dtype=np.float32)[outputs]
        net = train(x, wanted, sample_weights, np.zeros_like(x[0]), hidden=HIDDEN, steps=steps, rate=0.008, decay=1.0)
        offset = np.where(targets.any(0), net.second_bias, NEVER)
        return PatchClassifier(whiten.then(Linear(net.first, net.first_bias)), Linear(net.second, offset))


def presence_weights(present: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """How far to trust each entry of `present`: a class may hide in the unlabelled part of a region."""
    return np.where(present, 1, np.maximum(coverage, ABSENCE_WEIGHT)[..., None])


def _fit_level(regions: slice, training_set: Sequence[EncodedExample], truths: Sequence[RegionTruth]) -> list[Linear]:
    """One level's classifier from all the images, then one without each fold: ridge regression with Platt scaling."""
    places = np.argwhere([truth.coverage[regions] > 0 for truth in truths])
    places = np.random.default_rng(0).permutation(places)[:REGION_SAMPLES] + np.array([0, regions.start])
    inputs = np.array([training_set[image]["descriptors"][region] for image, region in places], np.float32)
    present = np.array([truths[image].present[region] for image, region in places], np.float32)
    coverage = np.array([truths[image].coverage[region] for image, region in places])
    folds = folds_of(len(training_set))[places[:, 0]]

    ridges = [fit_ridge(inputs, present, REGION_PENALTY)]
    slope, intercept = RIDGE_LINK
    seen = present.any(0)
    if len(training_set) > 1:
        held_out = np.empty_like(present)
        for fold in range(min(FOLDS, len(training_set))):
            out = folds == fold
            ridges.append(fit_ridge(inputs[~out], present[~out], REGION_PENALTY))
            held_out[out] = ridges[-1](inputs[out])
        weights = presence_weights(present, coverage)
        scores, targets, weights = (part[:, seen].ravel() for part in (held_out, present, weights))
        slope, intercept = fit_logistic(scores, targets, weights, RIDGE_LINK).tolist()
    link = np.where(seen, intercept, NEVER).astype(np.float32)
    return [Linear(np.float32(slope) * ridge.matrix, np.float32(slope) * ridge.offset + link) for ridge in ridges]


def fit_classifiers(
    tree: QuadTree,
    training_set: Sequence[EncodedExample],
    truths: Sequence[RegionTruth],
    patches: PatchSamples,
    patch: PatchClassifier,
    steps: int,
    progress: Progress,
) -> tuple[Classifiers, list[Outputs]]:
    """The classifiers around `patch`, and each example's outputs from classifiers that were fitted without it.

    Outputs on their own training images would be too good, and the structured model would learn to trust them blindly.
    A single example has no such outputs.
    """
    folds = folds_of(len(training_set))
    total = tree.depth + FOLDS
    levels = []
    for level in range(tree.depth):
        progress("Fitting the region classifiers", level, total)
        levels.append(_fit_level(tree.level(level), training_set, truths))
    whole, *partial = zip(*levels, strict=True)
    outputs: dict[int, Outputs] = {}
    for fold, regions in enumerate(partial):
        progress("Fitting the region classifiers", tree.depth + fold, total)
        classifiers = Classifiers(tree, patches.fit(steps, folds != fold), regions)
        for image in np.flatnonzero(folds == fold).tolist():
            tokens, descriptors = (training_set[image][name].astype(np.float32) for name in ("tokens", "descriptors"))
            outputs[image] = classifiers.outputs(descriptors, classifiers.patch(tokens))
    return Classifiers(tree, patch, whole), [outputs[image] for image in sorted(outputs)]
