"""Label transfer by token matching: each token finds its nearest in other planes, and each pixel its like in those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Box

NEIGHBOURS = 8  # tokens that vote for each token
RADIUS = 8  # tokens that a thing may move from one plane to the next; in a key plane it is sought twice as far
MOVE_COST = 0.2  # the similarity lost by moving that far, so that of two like things the nearer is taken
TEMPERATURE = 0.07  # of cosine similarity: a token that is this much less similar has 1/e of the vote
CELLS = 4  # a token is cut into so many cells a side, which is the resolution of the outlines
COLOUR_SIGMA = 0.2  # of the plane's standard deviation: cells that differ by more hardly vote for each other
PLACE_SIGMA = 0.4  # tokens: the same, for cells' places within their tokens
_BLOCK = 16  # tokens a side that are matched at once, so that time and memory grow only with the area


class TokenMatches(NamedTuple):
    """For each of N tokens in row-major order, its `NEIGHBOURS` nearest in another plane. Both are N×k."""

    indices: np.ndarray
    similarities: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.indices.nbytes + self.similarities.nbytes


def nearest_tokens(tokens: np.ndarray, reference: np.ndarray, radius: int) -> TokenMatches:
    """Cosine similarity after standardising each channel, within `radius` tokens. Both grids are rows×columns×D."""
    mean, spread = tokens.mean((0, 1)), tokens.std((0, 1))
    spread += 0.1 * spread.mean() + 1e-6
    query, reference = (_unit((each - mean) / spread) for each in (tokens, reference))
    grid, depth = Box.whole(tokens.shape), tokens.shape[2]
    numbers = np.arange(grid.bottom * grid.right, dtype=np.int32).reshape(grid.shape)
    k = min(NEIGHBOURS, numbers.size)
    indices, similarities = np.empty((*grid.shape, k), np.int32), np.empty((*grid.shape, k), np.float32)
    for block in grid.tiles(_BLOCK):
        window = block.grown(radius).clipped(grid)
        scores = query[block.slices].reshape(-1, depth) @ reference[window.slices].reshape(-1, depth).T
        scores = scores.reshape(*block.shape, *window.shape)
        down, across = (
            (np.r_[a][:, None] - np.r_[b]) / radius for a, b in zip(block.slices, window.slices, strict=True)
        )
        squared = (down**2).astype(np.float32)[:, None, :, None] + (across**2).astype(np.float32)[None, :, None, :]
        scores = np.where(squared > 1, -2, scores - MOVE_COST * np.sqrt(squared))
        scores = scores.reshape(*block.shape, -1)
        best = np.argpartition(scores, -k, -1)[..., -k:]
        indices[block.slices] = numbers[window.slices].ravel()[best]
        similarities[block.slices] = np.take_along_axis(scores, best, -1)
    return TokenMatches(indices.reshape(-1, k), similarities.reshape(-1, k))


def transfer_labels(
    colours: np.ndarray, grid: tuple[int, int], references: Sequence[tuple[TokenMatches, np.ndarray, np.ndarray]]
) -> np.ndarray:
    """float32 K×H×W votes for H×W×3 `colours`. Each reference has its matches, its colours and K×H×W one-hot labels.

    The votes sum to 1, less the share of those that came from unlabelled pixels.
    """
    count = grid[0] * grid[1]
    indices = np.hstack([matches.indices + number * count for number, (matches, _, _) in enumerate(references)])
    similarities = np.hstack([matches.similarities for matches, _, _ in references])
    best = np.argsort(-similarities, 1, kind="stable")[:, :NEIGHBOURS]
    indices, similarities = np.take_along_axis(indices, best, 1), np.take_along_axis(similarities, best, 1)

    places = np.indices((CELLS, CELLS), np.float32).reshape(2, -1).T / np.float32(CELLS * PLACE_SIGMA)
    mean, scale = colours.mean((0, 1)), COLOUR_SIGMA * np.sqrt(colours.var((0, 1)).sum()) + 1e-6

    def described(picture: np.ndarray) -> np.ndarray:
        cells = _cells(((picture - mean) / scale).transpose(2, 0, 1), grid)
        return np.concatenate([cells, np.broadcast_to(places, (count, *places.shape))], 2)

    query, keys = described(colours), np.vstack([described(picture) for _, picture, _ in references])
    labels = np.vstack([_cells(one_hot, grid) for _, _, one_hot in references])
    votes = np.empty((count, CELLS**2, labels.shape[2]), np.float32)
    for start in range(0, count, _BLOCK**2):
        part = np.s_[start : start + _BLOCK**2]
        found, voters = (each[indices[part]].reshape(len(votes[part]), -1, each.shape[2]) for each in (keys, labels))
        scores = query[part] @ found.swapaxes(1, 2)
        scores += (np.repeat(similarities[part] / TEMPERATURE, CELLS**2, 1) - (found**2).sum(2) / 2)[:, None]
        weights = np.exp(np.maximum(scores - scores.max(2, keepdims=True), -30))
        votes[part] = weights @ voters / weights.sum(2, keepdims=True)
    planes = (
        votes.reshape(*grid, CELLS, CELLS, -1).transpose(4, 0, 2, 1, 3).reshape(-1, grid[0] * CELLS, grid[1] * CELLS)
    )
    return np.stack([cv2.resize(cv2.GaussianBlur(plane, (0, 0), 1), colours.shape[1::-1]) for plane in planes])


def _unit(tokens: np.ndarray) -> np.ndarray:
    return tokens / (np.linalg.norm(tokens, axis=-1, keepdims=True) + 1e-6)


def _cells(planes: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """C×H×W to float32 N×CELLS²×C: the mean in each cell of each token."""
    size = grid[1] * CELLS, grid[0] * CELLS
    means = np.stack([cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA) for plane in planes], -1)
    return means.reshape(grid[0], CELLS, grid[1], CELLS, -1).swapaxes(1, 2).reshape(-1, CELLS**2, len(planes))
