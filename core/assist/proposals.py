"""Smart click on small things: outlines proposed round a point at every size, and a score that picks among them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Box
from ..engine.objects.watershed import basins, distance_inside, filled, smoothed, solidity
from ..jit import kernel

RADII = (12, 24, 48, 96, 192)  # of the windows round a click in which outlines are sought
SIDE = 72  # pixels to which a window is shrunk, so that every size costs and looks the same
LEVELS = (0.3, 0.5, 0.7)  # thresholds, from the surroundings' colour at 0 to the clicked one at 1
RAYS = 48
NECK = 0.85  # a blob is also offered cut where it narrows to this share of its width
NARROW_NECK = 0.7  # and is always cut at this share, if that leaves a convex part
THRESHOLD, CONTOUR, TOKENS, REGION = range(4)
_XY = (1, 0), (0, 1)

# A proposal's score is its cues times these. `python -m benchmarks DATA click-weights` fits them, on training images.
CLICK_WEIGHTS = np.r_[
    (2.7, 5.2, -0.8, 2.0, -0.7, 0.1, 1.0, 1.8, -1.7, -2.4, 8.4),
    (1.6, -0.4, -0.6, 0.1, -0.3, 4.3, 0.4, -2.4, 0.4, 1.6),
    (-1.1, 0.9, 0.0, -0.5, 1.0, 0.9, 0.9),
]
BOX_WEIGHTS = np.r_[
    (1.8, 5.1, -1.7, 2.3, 0.6, -2.5, 2.3, 0.2, 0.5, -2.2, 2.6),
    (0.9, 0.2, 0.5, 2.3, -0.4, 2.0, -0.8, 0.3, -0.3, 0.7),
    (-0.2, -0.8, 0.7, 0.7, 3.0, 0.6, 0.7),
]
TEMPERATURE = 2.0  # of the vote: the best few proposals together are truer than the best alone


class Proposal(NamedTuple):
    box: Box
    mask: np.ndarray  # bool, of the box's shape
    kind: int  # how it was made

    def contains(self, row: int, column: int) -> bool:
        return self.box.contains(row, column) and bool(self.mask[row - self.box.top, column - self.box.left])


class Proposer:
    """From float32 H×W×3 pixels and the rows×columns×D unit embeddings that cover them."""

    def __init__(self, rgb: np.ndarray, embeddings: np.ndarray) -> None:
        self._rgb, self._embeddings, self._bounds = np.ascontiguousarray(rgb), embeddings, Box.whole(rgb.shape)
        self._tokens_a_pixel = np.divide(embeddings.shape[:2], rgb.shape[:2])

    def round_click(self, row: int, column: int) -> Iterator[Proposal]:
        for radius in RADII:
            yield from self._in_window(Box(row, column, row + 1, column + 1).grown(radius), row, column)
            if radius > max(self._bounds.shape):
                return

    def in_box(self, box: Box) -> Iterator[Proposal]:
        """Those round its middle, cut to the box. The last is the ellipse that fills it, so there is always one."""
        row, column = (box.top + box.bottom) // 2, (box.left + box.right) // 2
        down, across = (side // 4 + 2 for side in box.shape)
        window = Box(box.top - down, box.left - across, box.bottom + down, box.right + across)
        for found in self._in_window(window, row, column, box):
            shared = found.box.clipped(box)
            if not shared.empty:
                yield from tight(shared, found.mask[shared.within(found.box).slices], found.kind)
        y, x = ((2 * np.arange(side) + 1) / side - 1 for side in box.shape)
        yield Proposal(box, y[:, None] ** 2 + x**2 <= 1, CONTOUR)

    def _in_window(self, whole: Box, row: int, column: int, box: Box | None = None) -> Iterator[Proposal]:
        window = whole.clipped(self._bounds)
        zoom = np.minimum(np.divide(SIDE, whole.shape), 1.5)
        shape = np.maximum(np.rint(zoom * window.shape), 1).astype(int)
        pixels, zoom = _resized(self._rgb[window.slices], shape), shape / window.shape
        y, x = ((np.array([row - window.top, column - window.left]) + 0.5) * zoom).astype(int).tolist()
        rows, columns = np.indices(shape.tolist())
        reach = np.hypot(rows - y, columns - x) / (zoom * whole.shape).max() * 2
        outer = reach >= min(0.6, reach.max())
        if box:
            outer = np.ones(shape, bool)
            outer[Box(*np.rint(np.array(box.within(window)) * np.tile(zoom, 2)).astype(int)).slices] = False
            outer |= reach == reach.max()
        own = pixels[reach <= (0.25 if box else 0.08)].mean(0)
        gaps = np.linalg.norm(pixels[outer] - own, axis=1)
        other = np.median(pixels[outer][gaps >= np.median(gaps)], 0)
        contrast = float(((own - other) ** 2).sum()) + 1e-8
        along = smoothed((pixels - other) @ (own - other) / contrast, 0.6)
        unlike = smoothed(np.linalg.norm(pixels - np.median(pixels[outer], 0), axis=2), 0.6)
        cells = self._cells(window, shape)
        clicked = self._embeddings.reshape(-1, self._embeddings.shape[2])[cells[y, x]]
        alike = smoothed((self._embeddings @ clicked).ravel()[cells], 0.4 * (zoom / self._tokens_a_pixel).max())
        alike = (alike - (low := np.percentile(alike[outer], 30))) / (alike[y, x] - low + 1e-6)
        fields = [(along - level, THRESHOLD) for level in LEVELS]
        fields += [(unlike - 0.3 * np.percentile(unlike[~outer | (reach == 0)], 90), THRESHOLD), (alike - 0.5, TOKENS)]
        fields += [(np.minimum(along, 1) + alike - 2 * level, TOKENS) for level in LEVELS[1:]]
        for field, kind in fields:
            for part in parts_at(field > 0, y, x):
                if box or not _leaks(part, window, self._bounds):
                    soft = np.where(part == (field > 0), field, np.where(part, 0.2, -0.2)).astype(np.float32)
                    yield from tight(window, _resized(soft, window.shape) > 0, kind)
        for corners in _contours(pixels, along, y, x, float((zoom * whole.shape).max() / 2)):
            mask = np.zeros(window.shape, np.uint8)
            cv2.fillPoly(mask, [np.rint(16 * ((corners + 0.5) / zoom[::-1] - 0.5)).astype(np.int32)], 1, shift=4)
            yield from tight(window, mask > 0, CONTOUR)

    def _cells(self, window: Box, shape: np.ndarray) -> np.ndarray:
        """The flat index of the token at each pixel of a window that is resized to `shape`."""
        rows, columns = (
            ((window[axis] + (np.arange(n) + 0.5) * window.shape[axis] / n) * self._tokens_a_pixel[axis]).astype(int)
            for axis, n in enumerate(shape)
        )
        return rows[:, None] * self._embeddings.shape[1] + columns

    def scores(self, proposals: list[Proposal], row: int, column: int, box: Box | None = None) -> np.ndarray:
        """One for each. A proposal with no outline in the image, which nothing speaks for, comes last."""
        weights = CLICK_WEIGHTS if box is None else BOX_WEIGHTS
        return np.nan_to_num([self.cues(each, row, column, box) @ weights for each in proposals], nan=-100)

    def cues(self, proposal: Proposal, row: int, column: int, box: Box | None = None) -> np.ndarray:
        """What speaks for a proposal as the object at a point, or in a box, whatever its size and brightness."""
        window = proposal.box.grown(max(proposal.box.shape) // 4 + 2).clipped(self._bounds)
        shape = np.maximum(np.rint(np.multiply(window.shape, min(SIDE / max(window.shape), 2))), 1).astype(int)
        whole = np.zeros(window.shape, np.float32)
        whole[proposal.box.within(window).slices] = proposal.mask
        pixels, soft = _resized(self._rgb[window.slices], shape), _resized(whole, shape)
        inside = soft >= 0.5 * soft.max()
        depth, gap = distance_inside(inside), distance_inside(~inside)
        edge, ring = (depth + gap <= 1.5), (gap > 0) & (gap <= 5)
        if not edge.any() or not ring.any():
            return np.full(len(CLICK_WEIGHTS), np.nan)
        slopes = [cv2.Sobel(each, cv2.CV_32F, *d) for each in (smoothed(pixels, 0.8), smoothed(soft, 1.2)) for d in _XY]
        across, down = slopes[2][edge, None], slopes[3][edge, None]
        normal = (slopes[0][edge] * across + slopes[1][edge] * down) / (np.hypot(across, down) + 1e-6)
        steps, slope = np.linalg.norm(normal, axis=1), np.sqrt((slopes[0] ** 2 + slopes[1] ** 2).sum(2))
        unit = float(slope.mean()) + 1e-5
        steps, slope = steps / unit, slope / unit
        core, beyond = slope[depth >= min(3, depth.max())], slope[gap >= min(3, gap.max())]
        spread = pixels[inside].var(0).sum() + pixels[ring].var(0).sum() + 1e-7
        cells, flat = self._cells(window, shape), self._embeddings.reshape(-1, self._embeddings.shape[2])
        within, around = (flat[cells[part][::3]].mean(0) for part in (inside, gap >= min(3, gap.max())))
        [lobes] = basins(smoothed(depth, 0.7), inside, [NECK])
        points = cv2.findNonZero(inside.view(np.uint8))
        hull = cv2.contourArea(cv2.convexHull(points)) + np.count_nonzero(edge & inside) / 2 + 1
        y, x = np.clip((np.array([row - window.top, column - window.left]) + 0.5) * shape / window.shape, 0, shape - 1)
        area, size = np.count_nonzero(inside), np.log(np.count_nonzero(proposal.mask)) - 7
        fit = np.prod(proposal.box.shape) / np.prod(box.shape) if box else depth[int(y), int(x)] / depth.max()
        logs = [
            steps.mean() + 0.1,
            np.percentile(steps, 20) + 0.1,
            np.linalg.norm(normal.mean(0)) / unit + 0.3,
            core.mean() + 0.1,
            np.percentile(core, 95) + 0.1,
            beyond.mean() + 0.1,
            ((pixels[inside].mean(0) - pixels[ring].mean(0)) ** 2).sum() / spread + 0.3,
            np.linalg.norm(within - around) + 0.1,
            area / hull,
            np.count_nonzero(edge) / area**0.5,
            fit + 0.1,
        ]
        aligned = steps.mean() / (slope[edge].mean() + 1e-3)
        more = (
            aligned,
            np.linalg.norm(within),
            np.linalg.norm(around),
            size,
            size**2,
            np.bincount(lobes[inside]).max() / area,
        )
        # A grown region is right for a thing of many parts, and wrong for a clump of small things.
        grown = np.append(np.log(logs)[[0, 3, 7, 8]], [size, *more[1:3]]) * (proposal.kind == REGION)
        return np.concatenate([np.log(logs), more, np.arange(4) == proposal.kind, grown])


def voted(proposals: list[Proposal], scores: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """bool H×W: the pixels that about half of the proposals hold, each weighed by its score."""
    votes = np.zeros(shape, np.float32)
    for each, weight in zip(proposals, np.exp((scores - scores.max()) / TEMPERATURE).tolist(), strict=True):
        if weight > 0.02:
            votes[each.box.slices] += np.float32(weight) * each.mask
    return votes > 0.45 * votes.max()


def tight(box: Box, mask: np.ndarray, kind: int) -> Iterator[Proposal]:
    """The proposal in its bounding box, unless it is empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if width:
        bounds = Box(box.top + top, box.left + left, box.top + top + height, box.left + left + width)
        yield Proposal(bounds, mask[top : top + height, left : left + width], kind)


def parts_at(mask: np.ndarray, row: int, column: int) -> Iterator[np.ndarray]:
    """The blob of a bool mask at a pixel, without holes; and if it has necks, the part between them."""
    solid = filled(mask, mask.size / 8)
    if solid[row, column]:
        numbers = cv2.connectedComponents(solid.view(np.uint8), connectivity=4)[1]
        yield (blob := numbers == numbers[row, column])
        [numbers] = basins(smoothed(distance_inside(blob), 0.7), blob, [NECK])
        if np.count_nonzero(part := numbers == numbers[row, column]) < 0.9 * np.count_nonzero(blob):
            yield part


def round_part(mask: np.ndarray, row: int, column: int) -> np.ndarray:
    """The convex part of a bool mask that a narrow neck sets off round a pixel, or else all that is joined to it."""
    whole, part = basins(smoothed(distance_inside(mask), 0.7), mask, [0, NARROW_NECK])
    whole, part = (numbers == numbers[row, column] for numbers in (whole, part))
    return part if solidity(part) > 0.92 and 10 * np.count_nonzero(part) > np.count_nonzero(whole) else whole


def _leaks(mask: np.ndarray, window: Box, bounds: Box) -> bool:
    """Whether it reaches a side of the window that is not the image's."""
    sides = mask[0], mask[:, 0], mask[-1], mask[:, -1]
    return any(side.any() and edge != limit for side, edge, limit in zip(sides, window, bounds, strict=True))


def _resized(array: np.ndarray, shape: np.ndarray | tuple[int, ...]) -> np.ndarray:
    method = cv2.INTER_AREA if shape[0] < array.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(array, (int(shape[1]), int(shape[0])), interpolation=method)


def _contours(pixels: np.ndarray, along: np.ndarray, row: int, column: int, radius: float) -> Iterator[np.ndarray]:
    """RAYS×2 corners as x, y: the closed paths round a pixel that follow most edge, of any kind or falling outwards."""
    angles, radii = np.linspace(0, 2 * np.pi, RAYS, endpoint=False), np.linspace(0.2, 1, 40) * radius
    rays = np.stack([np.cos(angles), np.sin(angles)], 1)
    places = (np.array([column, row]) + rays[:, None] * radii[:, None]).astype(np.float32)
    colours, level = (
        np.gradient(cv2.remap(each, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), axis=1)  # type: ignore[call-overload]
        for each in (smoothed(pixels, 0.8), along)
    )
    for gains in (np.linalg.norm(colours, axis=2), np.maximum(-level, 0)):
        gains = np.sqrt(gains / (gains.mean() + 1e-9))
        yield np.array([column, row]) + rays * (radii[_best_loop(gains, 0.08)] - 0.3)[:, None]


@kernel()
def _best_loop(gains: np.ndarray, bend: float) -> np.ndarray:
    """A column for each row of `gains`, with most gain less `bend` times the squared steps. Three laps close it."""
    rays, count = gains.shape
    totals, came = np.zeros((3 * rays + 1, count)), np.zeros((3 * rays + 1, count), np.int64)
    for step in range(3 * rays):
        for place in range(count):
            best = -np.inf
            for before in range(max(place - 3, 0), min(place + 4, count)):
                total = totals[step, before] - bend * (before - place) ** 2
                if total > best:
                    best, came[step + 1, place] = total, before
            totals[step + 1, place] = best + gains[step % rays, place]
    path, place = np.empty(3 * rays, np.int64), totals[-1].argmax()
    for step in range(3 * rays, 0, -1):
        path[step - 1], place = place, came[step, place]
    return path[rays : 2 * rays]
