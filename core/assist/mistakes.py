"""Find my mistakes: painted or accepted regions that the other images' exemplars contradict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from ..annotations import connected_regions
from ..arrays import UNLABELLED, Box, Progress, no_progress
from ..batch import ProjectLabeler
from ..cache import Arrays, DiskCache, digest
from ..errors import BackboneUnavailable, LikewiseError
from ..formats import Lazy
from ..project import Change, LayerView, Project
from .common import labelled_regions, labelled_view, training_labels
from .descriptors import LEAST, SHAPE_FEATURES, describe, packed, packed_mask, unpacked
from .selection import Selection
from .superpixels import unit

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

EXEMPLARS = 8000
BASE_COSINE = 0.1  # the cosine at which an exemplar weighs as much as the benefit of the doubt
_SIDE = 2048  # pixels at which a region is searched for later classes, at most
_NOTE, _PLACES = "dismissed suspects", "dismissed places"


@dataclass(frozen=True, eq=False)
class Suspect:
    """A connected region of one class."""

    image: int
    box: Box
    given: int  # the class id that it has
    likely: int  # the one that the other images favour; `given` if they agree
    probability: float  # of `likely`
    _codes: tuple[int, ...] = field(repr=False)  # what the class ids meant
    _shrink: int = field(repr=False)
    _packed: bytes = field(repr=False)

    @property
    def coarse(self) -> Selection:
        """Its pixels at the working scale."""
        (height, width), n = self.box.shape, self._shrink
        return Selection(self.box, n, unpacked(self._packed, (-(-height // n), -(-width // n))))

    @property
    def mask(self) -> np.ndarray:
        """bool, of the box's shape."""
        return self.coarse.mask

    @property
    def _name(self) -> str:
        return digest(self.image, self.box, self._codes[self.given])[:12]

    def _is_at(self, image: int, box: list[int], likely: int) -> bool:
        """Whether it is mostly that place. An outline that the engine drew shifts as the engine learns."""
        shared, (height, width) = self.box.clipped(Box(*box)).shape, self.box.shape
        return (image, likely) == (self.image, self._codes[self.likely]) and 2 * shared[0] * shared[1] > height * width


def find_mistakes(
    project: Project, labeler: ProjectLabeler | Labeler | None = None, progress: Progress = no_progress
) -> list[Suspect]:
    """Every region that teaches, the most suspect first. Before them come the places in finished images that look like
    a class which was added later.

    What is read of each image is cached, so after a fix or a cancellation only the rest is read.
    """
    labeler, source = ProjectLabeler.of(project, labeler, progress).sync()
    stamps, cache, features = project.predictions.training_stamps(), DiskCache(), labeler.feature_key
    found: list[tuple[int, Arrays]] = []
    overlooked: list[Suspect] = []
    for done, image in enumerate(stamps):
        labels, stamp = training_labels(project, image)
        try:
            for region in labelled_regions(labeler, labels):
                progress("Reading labelled regions", done, len(stamps))
                read = partial(_read, project, labeler, labels, region)
                if described := cache.fetch(digest("regions", features, stamp, region), read):
                    found.append((image, described))
                overlooked += _overlooked(project, labeler, labels, region, source.codes)
        except BackboneUnavailable:
            raise
        except LikewiseError as error:
            raise LikewiseError(f"{project.info(image).name} can't be checked: {error}") from error
    if project.predictions.source(labeler.engine).codes != source.codes:
        return find_mistakes(project, labeler, progress)
    dismissed = set(project.store.recall(_NOTE, []))
    overlooked.sort(key=lambda suspect: -suspect.probability * suspect.coarse.chosen.sum())
    cleared = project.store.recall(_PLACES, [])
    suspects = [suspect for suspect in overlooked if not any(suspect._is_at(*place) for place in cleared)]
    if len({image for image, _ in found}) < 2:
        if overlooked:
            return suspects
        raise LikewiseError("Label two images or more first: each is checked against the others.")
    images = np.concatenate([np.full(len(each["classes"]), image) for image, each in found])
    x, classes = (np.concatenate([each[n] for _, each in found]) for n in ("descriptors", "classes"))
    likely, probabilities, doubts = _cross_validated(x, classes, images, progress)
    places = [(each, index) for _, each in found for index in range(len(each["classes"]))]
    for done, row in enumerate(np.argsort(-doubts, kind="stable").tolist()):
        if not done % 2000:
            progress("Listing regions", done, len(places))
        each, index = places[row]
        facts = int(classes[row]), int(likely[row]), float(probabilities[row])
        shape = each["shrink"].item(), packed_mask(each, index)
        suspect = Suspect(int(images[row]), Box(*each["boxes"][index].tolist()), *facts, source.codes, *shape)
        if not dismissed or suspect._name not in dismissed:
            suspects.append(suspect)
    return suspects


def fix_mistake(project: Project, suspect: Suspect) -> Change | None:
    """Paint the likely class over the suspect's pixels that still have the given one. It is one undoable step."""
    n = suspect._shrink
    rim = int(n > 1)  # the region's own edge is finer than the working scale, so reach past it
    near = ndimage.maximum_filter(np.pad(suspect.coarse.chosen, rim), 2 * rim + 1)
    with project.steady():
        codes = project.predictions.source().codes
        given, likely = suspect._codes[suspect.given], suspect._codes[suspect.likely]
        if given not in codes or likely not in codes:
            raise LikewiseError("The classes have changed since the mistakes were listed. Look for them again.")
        fixed, grown = project.layers.fixed(suspect.image), suspect.box.grown(rim * n)
        box = grown.clipped(Box.whole(fixed.shape))

        def wrong(rows: slice, columns: slice) -> np.ndarray:
            down, across = np.arange(box.top, box.bottom)[rows], np.arange(box.left, box.right)[columns]
            labels = fixed[down[0] : down[-1] + 1, across[0] : across[-1] + 1]
            return (labels == codes.index(given)) & near[np.ix_((down - grown.top) // n, (across - grown.left) // n)]

        return project.paint(suspect.image, box, Lazy(box.shape, np.bool_, wrong), codes.index(likely))


def dismiss_mistake(project: Project, suspect: Suspect) -> None:
    """Say that it is right as it is, so that it is not listed again."""
    with project.steady():
        project.store.remember(_NOTE, [*project.store.recall(_NOTE, []), suspect._name])
        place = [suspect.image, list(suspect.box), suspect._codes[suspect.likely]]
        project.store.remember(_PLACES, [*project.store.recall(_PLACES, []), place])


def _overlooked(
    project: Project, labeler: Labeler, labels: LayerView, region: Box, codes: tuple[int, ...]
) -> Iterator[Suspect]:
    """Where the engine sees a class that did not exist when the image was finished. Strokes are not questioned."""
    image = labels.image
    if not (later := [k for k in project.history.later_classes(image) if k in labeler.taught_classes]):
        return
    step = -(-max(region.shape) // _SIDE)
    result, at = (
        labeler.label(project.open(image), region, step=step),
        tuple(slice(s.start, s.stop, step) for s in region.slices),
    )
    given, strokes = labels[at], project.layers.strokes(image)
    doubted = np.isin(result.labels, later) & (given >= 0) & ~np.isin(given, later)
    if strokes is not None:
        doubted &= strokes[at] < 0
    for each in connected_regions(np.where(doubted, given.astype(np.int32) * len(codes) + result.labels, UNLABELLED)):
        if each.area >= LEAST:
            box = Box(*(edge * step + start for edge, start in zip(each.box, region[:2] * 2, strict=True))).clipped(
                region
            )
            sure = float(result.confidence[each.box.slices][each.mask].mean())
            yield Suspect(image, box, *divmod(each.label, len(codes)), sure, codes, step, packed(each.mask))


def _read(project: Project, labeler: Labeler, labels: LayerView, region: Box) -> Arrays:
    seen = labelled_view(labeler, project.open(labels.image), labels, region)
    if not seen or not (found := describe(seen.view, seen.tokens, seen.labels)):
        return {}
    boxes = np.minimum(found["boxes"] * seen.shrink + seen.extent[:2] * 2, labels.shape * 2)
    return found | {"boxes": boxes, "shrink": np.array([seen.shrink])}


def _cross_validated(
    x: np.ndarray, classes: np.ndarray, images: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each region's likeliest class among the other images, its probability, and the log odds against its own."""
    present, own = np.unique(classes, return_inverse=True)
    shuffled = np.random.default_rng(0).permutation(len(x))
    turns = np.zeros(len(shuffled))
    for index in range(len(present)):  # the classes take turns, so that rare ones keep all their exemplars
        turns[own[shuffled] == index] = np.arange(np.count_nonzero(own[shuffled] == index))
    bank = shuffled[np.argsort(turns, kind="stable")[:EXEMPLARS]]
    members = np.eye(len(present), dtype=np.float32)[own[bank]]
    mean, whitening = _metric(x[bank].astype(np.float32), members)
    exemplars, votes = unit((x[bank] - mean) @ whitening), members / np.sqrt(members.sum(0) / members.sum(0).mean())
    shares = np.empty((len(x), len(present)), np.float32)
    for start in range(0, len(x), 500):
        progress("Comparing regions", start, len(x))
        rows = slice(start, start + 500)
        weights = np.exp((unit((x[rows] - mean) @ whitening) @ exemplars.T - BASE_COSINE) / 0.05)
        shares[rows] = np.where(images[rows, None] == images[bank], 0, weights) @ votes
    # A region that is like nothing elsewhere has the benefit of the doubt.
    shares[np.arange(len(x)), own] += 1
    shares /= shares.sum(1, keepdims=True)
    odds = np.log(shares + 0.02)
    against = 0.5 * odds.max(1) - odds[np.arange(len(x)), own]
    return present[shares.argmax(1)], shares.max(1), against


def _metric(x: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a matrix under which what varies within a class counts for little."""
    mean, units = x.mean(0), x.std(0) + 1e-4
    units[-SHAPE_FEATURES:] /= 2
    within = (x - members @ (members.T @ x / members.sum(0)[:, None])) / units
    scatter = within.T @ within / len(x)
    # Few regions give a poor scatter, in which one mistake would hide the very direction that shows it.
    scatter += (np.trace(scatter) * (1 / len(mean) + 4 / len(x)) + 1e-2) * np.eye(len(mean), dtype=np.float32)
    return mean, (np.linalg.inv(np.linalg.cholesky(scatter)).T / units[:, None]).astype(np.float32)
