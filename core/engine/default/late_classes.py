"""Labels that were finished before a class existed: where they resemble it, they stop teaching against it.

Such a mask counts the new class as part of an old one, its host. So the host's pixels are split between the new class's
mean and their own, which is found again without those that left. The surest of them become pseudo-labels, but never
exemplars. Stored labels never change.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ...features.filters import COLOURS
from ..base import EncodedExample, EncodedSet
from . import constants as c
from .sampling import draw


def without_outdated(examples: EncodedSet, classes: int) -> EncodedSet:
    """The examples less such labels. Each that lost some gains `outdated`, which is true for those pixel samples."""
    ordered = [examples[key] for key in sorted(examples, key=repr)]
    result = dict(examples)
    for late in sorted({k for example in ordered for k in example.get("labels_later", ()) if k >= 0}):
        earlier = [key for key in sorted(examples, key=repr) if late in examples[key].get("labels_later", ())]
        new = _drawn([e | {"labels_pixels": np.where(e["labels_pixels"] == late, 0, -1)} for e in ordered], 1)[0]
        old, labels = _drawn([result[key] for key in earlier], classes)
        if len(new) and (labels != late).any():
            lines = _discriminants(new, old[labels != late], labels[labels != late])
            for key in earlier:
                result[key] = _revised(result[key], late, _scores(result[key], lines))
    return result


def outdated_pixels(example: EncodedExample) -> np.ndarray:
    """H×W: where the labels of an example with `outdated` samples no longer teach."""
    shape, grid = example["shape"], example["tokens"].shape[:2]
    places = (np.indices(shape.tolist()).reshape(2, -1).T + 0.5) * grid / shape - 0.5
    return _outdated_at(example, places).reshape(shape)


def _outdated_at(example: EncodedExample, places: np.ndarray) -> np.ndarray:
    """N×2 `places`, in tokens, share the fate of their nearest samples."""
    return example["outdated"][KDTree(example["places_pixels"]).query(places)[1]]


def _discriminants(new: np.ndarray, old: np.ndarray, labels: np.ndarray) -> dict[int, tuple[np.ndarray, float]]:
    """For each host among the `labels` of `old`: weights for `_features`, and their sum halfway to `new`."""
    variances, colours = old.var(0) + 1e-8, len(COLOURS)
    variances[:-colours], variances[-colours:] = (
        variances[:-colours].sum(),
        variances[-colours:] * colours / c.LATE_COLOUR,
    )
    new, old = new / np.sqrt(variances), old / np.sqrt(variances)
    nearest, lines = labels[((old**2).sum(1) - 2 * new @ old.T).argmin(1)], {}
    for host in np.flatnonzero(np.bincount(nearest) >= c.HOST_SHARE * len(new)):
        members = old[labels == host]
        own, other = members.mean(0), new.mean(0)
        for _ in range(c.LATE_ROUNDS):
            leaving = members @ (other - own) > (other + own) @ (other - own) / 2
            if leaving.any() and not leaving.all():  # the strokes keep half the say, so that the split stays about them
                own, other = members[~leaving].mean(0), (new.mean(0) + members[leaving].mean(0)) / 2
        towards = (other - own) / ((other - own) @ (other - own) + 1e-9)
        lines[host] = towards / np.sqrt(variances), (other + own) @ towards / 2
    return lines


def _scores(example: EncodedExample, lines: dict[int, tuple[np.ndarray, float]]) -> np.ndarray:
    """For each pixel sample: -0.5 at its host's mean, and 0.5 at the new class's. -1 if its label stands regardless."""
    scores = np.full(len(example["labels_pixels"]), -1.0)
    for host, (weights, middle) in lines.items():
        picks = np.flatnonzero(example["labels_pixels"] == host)
        scores[picks] = _features(example, picks) @ weights - middle
    return np.where(example["firm"].ravel()[_patches(example, np.s_[:])], -1, scores)


def _patches(example: EncodedExample, picks: np.ndarray | slice) -> np.ndarray:
    grid, places = example["tokens"].shape[:2], np.rint(example["places_pixels"][picks]).astype(np.intp)
    return np.asarray(np.ravel_multi_index(tuple(places.T), grid, mode="clip"))


def _features(example: EncodedExample, picks: np.ndarray) -> np.ndarray:
    """Each pixel sample's token, and then its colours."""
    tokens = example["tokens"].reshape(-1, len(example["steps"]))[_patches(example, picks)] * example["steps"]
    return np.concatenate([tokens, example["filters_pixels"][picks][:, COLOURS]], 1, dtype=np.float32)


def _drawn(examples: Sequence[EncodedExample], classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The `_features` and the labels of a bounded share of the examples' pixel samples."""
    chosen = list(zip(examples, draw(examples, "labels_pixels", classes, min(600 * classes, 6000)), strict=True))
    features = np.concatenate([_features(example, picks) for example, picks in chosen])
    return features, np.concatenate([example["labels_pixels"][picks] for example, picks in chosen])


def _revised(example: EncodedExample, late: int, scores: np.ndarray) -> EncodedExample:
    if scores.max() <= 0:
        return example
    example = example | {"outdated": example.get("outdated", False) | (scores > 0)}
    gone = _outdated_at(example, np.stack(np.divmod(example["patches"], example["tokens"].shape[1]), 1))
    gone &= ~example["firm"].ravel()[example["patches"]]
    labels = {
        "labels_pixels": np.select([scores > c.LATE_SURE, scores > 0], [late, -1], example["labels_pixels"]),
        "labels_patches": np.where(gone, -1, example["labels_patches"]),
        "labels_dots": np.where(gone[:, None], -1, example["labels_dots"]),
    }
    return example | {name: array.astype(np.int16) for name, array in labels.items()}
