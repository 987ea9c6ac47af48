"""Each pixel's unaries: the exemplars' votes and the classifier's scores, added in log space."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ...jit import kernel
from ...parallel import each, spans
from ..network import Network
from . import constants as c

UNIT = 256  # unaries are kept as int16, in steps of 1/UNIT of a natural log
BAND = 8192  # pixels at a time, so that the hidden layer stays in the processor's cache


def pixel_unaries(
    joint: Network,
    fine: Network,
    embeddings: np.ndarray,
    votes: np.ndarray,
    filters: np.ndarray,
    weights: tuple[float, float, float],
    fine_floor: float,
) -> np.ndarray:
    """int16 K×H×W, 0 for each pixel's best class, from rows×columns×width, rows×columns×K and F×H×W.

    `weights` are those of the joint network, the fine one and the votes. The tokens' share of the first layer is
    applied on their own grid, and the result enlarged.
    """
    (depth, height, width), hidden = filters.shape, len(joint.first_bias)
    first = np.concatenate([joint.first[-depth:], fine.first], 1).T.copy()
    coarse = (embeddings @ joint.first[:-depth] + joint.first_bias).transpose(0, 2, 1).copy()
    votes = votes.transpose(0, 2, 1).copy()
    second, fine_second = joint.second.T * np.float32(weights[0]), fine.second.T.copy()
    bias = joint.second_bias * np.float32(weights[0])
    unaries = np.empty((len(bias), height, width), np.int16)

    def fill(rows: slice) -> None:
        active = first @ filters[:, rows].reshape(depth, -1)
        _add_enlarged(active[:hidden], coarse, rows.start, height, width)
        local = fine_second @ np.maximum(active[hidden:] + fine.first_bias[:, None], 0) + fine.second_bias[:, None]
        local -= local.max(0)
        np.exp(np.maximum(local, -30, out=local), out=local)
        local /= local.sum(0)
        local += np.float32(fine_floor)
        voted = np.full_like(local, c.VOTE_FLOOR)
        _add_enlarged(voted, votes, rows.start, height, width)
        total = second @ active[:hidden] + bias[:, None] + weights[1] * np.log(local) + weights[2] * np.log(voted)
        total -= total.max(0)
        unaries[:, rows] = (np.maximum(total, -30) * UNIT).reshape(len(bias), -1, width)

    each(fill, spans(height, max(BAND // width, 1)))
    return unaries


@kernel(fastmath=True)
def _add_enlarged(band: np.ndarray, coarse: np.ndarray, top: int, height: int, width: int) -> None:
    """Add rows×C×columns `coarse`, enlarged linearly to `height`×`width`, to C×pixels `band`, and clip it at 0."""
    rows, channels, columns = coarse.shape
    places = np.minimum(np.maximum((np.arange(width) + 0.5) * columns / width - 0.5, 0), columns - 1)
    lefts, shares = places.astype(np.uint32), (places % 1).astype(np.float32)
    rights = np.minimum(lefts + 1, columns - 1).astype(np.uint32)
    upper, lower = np.empty(width, np.float32), np.empty(width, np.float32)
    for channel in range(channels):
        held = -1
        for line in range(band.shape[1] // width):
            y = min(max((top + line + 0.5) * rows / height - 0.5, 0), rows - 1)
            if int(y) != held:
                for side in range(2):
                    if side == 0 and held >= 0 and held + 1 == int(y):
                        upper, lower = lower, upper
                        continue
                    source, wide = coarse[min(int(y) + side, rows - 1), channel], lower if side else upper
                    for x in range(width):
                        wide[x] = source[lefts[x]] + shares[x] * (source[rights[x]] - source[lefts[x]])
                held = int(y)
            out, down = band[channel, line * width :], np.float32(y % 1)
            for x in range(width):
                out[x] = max(out[x] + upper[x] + down * (lower[x] - upper[x]), np.float32(0))


@kernel()
def superpixel_unaries(unaries: np.ndarray, segments: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """float32 S×K: each superpixel's mean, in natural logs."""
    sums = np.zeros((len(areas), len(unaries)), np.float32)
    for y in range(segments.shape[0]):
        for x in range(segments.shape[1]):
            row = sums[segments[y, x]]
            for k in range(len(unaries)):
                row[k] += unaries[k, y, x]
    return sums / (areas.reshape(-1, 1) * np.float32(UNIT))


@kernel()
def best_classes(unaries: np.ndarray, segments: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """int16 H×W: the best class once each pixel has its superpixel's K×S `offsets`, in the unaries' units."""
    labels = np.zeros(segments.shape, np.int16)
    for y in range(len(segments)):
        best, row, owners = np.full(segments.shape[1], -1 << 30, np.int32), labels[y], segments[y].view(np.uint32)
        for k in range(len(unaries)):
            values, gains = unaries[k, y], offsets[k]
            for x in range(len(best)):
                value = np.int32(values[x] + gains[owners[x]])
                row[x] = k if value > best[x] else row[x]
                best[x] = max(best[x], value)
    return labels


def widened(values: np.ndarray, classes: np.ndarray, wanted: np.ndarray, fill: float) -> np.ndarray:
    """`values`, whose first axis has `classes`, for a longer sorted list of them. The others get `fill`."""
    if len(classes) == len(wanted):
        return values
    result = np.full((len(wanted), *values.shape[1:]), fill, values.dtype)
    result[np.searchsorted(wanted, classes)] = values
    return result


def blended(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Two K×H×W unaries mixed, with the second's H×W `shares`."""
    mixed = np.empty_like(first)
    for one, other, out in zip(first, second, mixed, strict=True):
        out[:] = one + shares * (other - one)
    return mixed


class Probabilities:
    """float32 K×H×W, of which `best_classes` is the likeliest. Only the part that is sliced is ever made.

    `sharpness` is each superpixel's inverse temperature.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, unaries: np.ndarray, segments: np.ndarray, offsets: np.ndarray, sharpness: np.ndarray) -> None:
        self._sharpness = sharpness / np.float32(UNIT)
        self._unaries, self._segments, self._offsets, self.shape = unaries, segments, offsets, unaries.shape
        self._tops, self._sums = np.empty_like(segments, np.float32), np.empty_like(segments, np.float32)

        def fill(rows: slice) -> None:
            total = self._logs(slice(None), rows)
            self._tops[rows] = total.max(0)
            self._sums[rows] = np.exp(np.maximum(total - self._tops[rows], -60)).sum(0)

        each(fill, spans(len(segments), max(4 * BAND // segments.shape[1], 1)))

    def _logs(self, classes: Any, *place: Any) -> np.ndarray:
        total = self._unaries[classes, *place] + self._offsets[classes].take(self._segments[place], -1)
        return total.astype(np.float32) * self._sharpness.take(self._segments[place])

    def __getitem__(self, index: Any) -> np.ndarray:
        classes, *place = np.index_exp[index]
        shares = np.exp(np.maximum(self._logs(classes, *place) - self._tops[*place,], -80))
        return np.where(shares > 1e-30, shares / self._sums[*place,], 0)

    def max(self, axis: Literal[0]) -> np.ndarray:
        return 1 / self._sums
