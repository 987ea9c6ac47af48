"""Choosing, among many channels, those that tell the labelled classes apart.

The backbone sees three channels. Averaging forty into them would bury a class that shows in only one.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Box, Sliceable, absent

MANY = 5  # with fewer channels, averaging loses little
PIXELS, PLACES = 300, 3  # sampled of each class in an image, from so many of its pieces
SPACINGS = (1, 4)  # between the 5×5 points around a pixel, whose mean and spread describe it at two scales
WORTH = 1 / 3  # of the best channel's separation, that another needs to be kept too
CHANCE = 0.25  # of a channel's variance over the whole image counts as within classes, since strokes are too even


def channel_moments(image: Sliceable, pieces: Sequence[tuple[Box, np.ndarray]]) -> dict[str, np.ndarray]:
    """The labelled `classes`, and -1 for any pixel; and for each, 3×C×F `moments`: count, sum and sum of squares."""
    random, points = np.random.default_rng(0), np.indices((5, 5)).reshape(2, -1) - 2
    counts = [np.bincount(labels.ravel() + 1)[1:] for _, labels in pieces]
    areas = np.array([np.pad(count, (0, max(map(len, counts)) - len(count))) for count in counts])
    richest = np.argsort(-areas, 0, kind="stable")[:PLACES]
    classes, moments = [], []
    for index, (box, labels) in enumerate(pieces):
        if not len(wanted := np.flatnonzero((richest == index).any(0) & (areas[index] > 0))):
            continue
        seen = box.grown(2 * max(SPACINGS)).clipped(Box.whole(image.shape))
        pixels = image[seen.slices]
        for class_id in (*wanted, -1):
            members = np.flatnonzero(labels == class_id) if class_id >= 0 else labels.size
            rows, columns = np.add(
                np.divmod(random.choice(members, PIXELS), box.shape[1]), np.c_[box.within(seen)[:2]].T
            )
            parts = []
            for down, across in (points * spacing for spacing in SPACINGS):
                at = (
                    np.clip(rows[:, None] + down, 0, seen.shape[0] - 1),
                    np.clip(columns[:, None] + across, 0, seen.shape[1] - 1),
                )
                parts.append(pixels[at])
            missing = absent(np.ma.concatenate(parts, 1))
            present = slice(None) if missing is None else ~missing.any(1)
            values = [np.ma.getdata(part)[present].astype(np.float64) for part in parts]
            features = np.stack([measure(part, axis=1) for part in values for measure in (np.mean, np.std)], -1)
            classes.append(class_id)
            moments.append([(features**power).sum(0) for power in range(3)])
    return {"classes": np.array(classes, np.int64), "moments": np.array(moments)}


def choose_channels(images: Sequence[dict[str, np.ndarray]]) -> tuple[int, ...]:
    """From each taught image's `channel_moments`: the channels to use, numbered from 1, or none if all should be.

    Each pair of classes keeps the channel that separates it best, by Fisher's criterion, and those nearly as good.
    """
    classes, moments = (np.concatenate([image[name] for image in images]) for name in ("classes", "moments"))
    sums = np.array([moments[classes == k].sum(0) for k in np.unique(classes)])
    sums = sums[sums[:, 0, 0, 0] > 0]
    if len(sums) < 3:
        return ()
    means = sums[:, 1] / sums[:, 0]
    variances = np.maximum(sums[:, 2] / sums[:, 0] - means**2, 0)
    kept = np.zeros(means.shape[1], bool)
    for k in range(1, len(means) - 1):
        within = (variances[k] + variances[k + 1 :]) / 2 + CHANCE * variances[0] + 1e-12 * means[0] ** 2 + 1e-300
        separations = ((means[k] - means[k + 1 :]) ** 2 / within).max(2)
        best = separations.max(1, keepdims=True)
        kept |= (separations >= np.maximum(WORTH * best, np.minimum(best, 1))).any(0)
    return () if kept.all() else tuple((np.flatnonzero(kept) + 1).tolist())
