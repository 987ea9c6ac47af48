"""Where to look next: images in the order of how much labelling them would teach."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from ..arrays import Progress, no_progress
from ..batch import ProjectLabeler
from ..cache import Arrays, DiskCache, digest
from ..errors import BackboneUnavailable, LikewiseError
from ..images import ImageSource
from ..project import LayerView, Project, State
from .common import evenly, labelled_regions, labelled_view, lesson_of
from .patchwork import unit

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

POOL = 200
TOKENS, COMPARED = 128, 48  # that stand for an image; and of those, that it is compared with others by
TILES = 2  # of a large image
DEPTH = 160
TWINS = 0.9  # the likeness from which two images count as one
GOLDEN = (5**0.5 - 1) / 2


def rank_images(
    project: Project,
    labeler: ProjectLabeler | Labeler | None = None,
    progress: Progress = no_progress,
    *,
    pool: int = POOL,
) -> list[int]:
    """The ids of unlabelled images, the most instructive first. With nothing taught, the first few are varied.

    Each is the one that best stands for the doubtful images that neither a taught nor an earlier one stands for.
    At most `pool` images are ranked, spread over the folder. What is read of each is cached.
    """
    labeler, _ = ProjectLabeler.of(project, labeler, progress).sync()
    stamps, cache, features = project.syllabus().stamps, DiskCache(), labeler.feature_key
    infos = sorted(project.images(), key=lambda info: (info.path, info.plane))
    # Any start of this order is evenly spread, and labelling an image lets just one other into the pool.
    spread = [infos[place] for place in np.argsort(np.arange(len(infos)) * GOLDEN % 1)]
    open_states = State.UNTOUCHED, State.PREDICTED, State.REJECTED
    unlabelled = [i.id for i in spread if i.state in open_states and i.id not in stamps and not i.problem][:pool]
    chosen = {*unlabelled, *[info.id for info in spread if info.id in stamps][:pool]}
    sketches: dict[int, np.ndarray] = {}
    lessons: list[Arrays] = []
    for done, image in enumerate(info.id for info in infos if info.id in chosen):
        progress("Looking at images", done, len(chosen))
        with _passing_by_unreadable():
            file = project.open(image)
            sketch = cache.fetch(digest("sketch", features, file.content_key), partial(_sketch, labeler, file))
            sketches[image] = sketch["tokens"]
            if image in stamps:
                labels, stamp = lesson_of(project, image)
                lessons.append(cache.fetch(digest("lesson", features, stamp), partial(_lesson, labeler, file, labels)))
    if not sketches.keys() - stamps.keys():
        return []
    depth = Counter(tokens.shape[1] for tokens in sketches.values()).most_common(1)[0][0]  # it varies with channels
    images = [image for image, tokens in sketches.items() if tokens.shape[1] == depth]
    tokens = np.array([sketches[image] for image in images], np.float32)
    mean, axes = _principal(tokens[:, :COMPARED].reshape(-1, depth))
    tokens = (tokens - mean) @ axes
    lessons = [lesson for lesson in lessons if lesson and lesson["tokens"].shape[1] == depth]
    doubt = _doubt(tokens, [(lesson["tokens"] - mean) @ axes for lesson in lessons], [e["classes"] for e in lessons])
    taught = np.array([image in stamps for image in images])
    return [images[index] for index in _ordered(_likeness(tokens[:, :COMPARED], progress), doubt, taught)]


@contextmanager
def _passing_by_unreadable() -> Iterator[None]:
    """Such a file would teach nothing. It is named when the user comes to it."""
    try:
        yield
    except BackboneUnavailable:
        raise
    except LikewiseError:
        pass


def _sketch(labeler: Labeler, file: ImageSource) -> Arrays:
    """Tokens from places that depend on the size alone, so that near-duplicates have nearly the same."""
    grids = [grid for box in evenly(labeler.regions(file.shape), TILES) for *_, grid in labeler.features(file, box)]
    tokens = np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids])
    return {"tokens": tokens[np.resize(np.random.default_rng(0).permutation(len(tokens)), TOKENS)].astype(np.float16)}


def _lesson(labeler: Labeler, file: ImageSource, labels: LayerView) -> Arrays:
    """The tokens at some labelled pixels, with their classes."""
    tokens, classes = [], []
    for region in evenly(labelled_regions(labeler, labels), TILES):
        if seen := labelled_view(labeler, file, labels, region):
            places = np.argwhere(seen.labels >= 0)
            places = places[np.random.default_rng(0).integers(len(places), size=2 * TOKENS)]
            tokens.append(seen.tokens[tuple((places * seen.tokens.shape[:2] // seen.labels.shape).T)])
            classes.append(seen.labels[tuple(places.T)])
    return {"tokens": np.concatenate(tokens, dtype=np.float16), "classes": np.concatenate(classes)} if tokens else {}


def _principal(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a matrix that standardises what is left and keeps its main axes."""
    mean, units = tokens.mean(0), tokens.std(0) + 1e-4
    standard = (tokens - mean) / units
    return mean, np.linalg.eigh(standard.T @ standard)[1][:, -DEPTH:] / units[:, None]


def _doubt(tokens: np.ndarray, examples: list[np.ndarray], classes: list[np.ndarray]) -> np.ndarray:
    """Each image's mean uncertainty under a ridge classifier. Asking the engine would take a minute for 200 images."""
    present, y, counts = np.unique(np.concatenate([[], *classes]), return_inverse=True, return_counts=True)
    if len(present) < 2:
        return np.ones(len(tokens))
    x = np.pad(np.concatenate(examples), [(0, 0), (0, 1)], constant_values=3)
    weighted = x.T * (counts[y] ** -0.5 / np.sqrt(counts).sum()).astype(np.float32)
    fitted = np.linalg.solve(weighted @ x + 0.03 * np.eye(x.shape[1]), weighted @ np.eye(len(present))[y])
    return np.array([1.02 - softmax(8 * (each @ fitted[:-1] + 3 * fitted[-1]), 1).max(1).mean() for each in tokens])


def _likeness(tokens: np.ndarray, progress: Progress) -> np.ndarray:
    """At [i, j], the mean cosine between image j's tokens and their best matches in image i."""
    directions, rows = unit(tokens), []
    for done, own in enumerate(directions):
        progress("Comparing images", done, len(tokens))
        rows.append((own @ directions.reshape(-1, own.shape[1]).T).max(0).clip(0).reshape(len(tokens), -1).mean(1))
    return np.array(rows)


def _ordered(likeness: np.ndarray, doubt: np.ndarray, taught: np.ndarray) -> list[int]:
    """Greedy facility location among the images that are no twin of another. The twins come last."""
    distinct: list[int] = np.flatnonzero(taught).tolist()
    twins = []
    for index in np.flatnonzero(~taught).tolist():
        (twins if likeness[distinct, index].max(initial=0) >= TWINS else distinct).append(index)
    distinct.sort()
    cover, doubt, used = likeness[np.ix_(distinct, distinct)], doubt[distinct], taught[distinct]
    # Neighbours in the folder tend to share a time or a place, and with it things that a few tokens miss.
    places = np.arange(len(distinct))
    nearness = np.exp(-np.abs(places - places[:, None]) * (used.sum() + 10) / len(distinct))
    cover = (cover - cover.min()) / (np.ptp(cover) + 1e-6) + 0.5 * nearness
    covered, order = cover[used].max(0, initial=0), []
    while not used.all():
        best = int(np.where(used, -1, np.maximum(cover - covered, 0) @ doubt).argmax())
        covered, used[best] = np.maximum(covered, cover[best]), True
        order.append(distinct[best])
    return order + twins
