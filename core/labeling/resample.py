"""From planes of probabilities to labels on finer pixels."""

from __future__ import annotations

import numpy as np

from ..jit import kernel


@kernel()
def likeliest(planes: np.ndarray) -> np.ndarray:
    """int16 H×W: the argmax of K×H×W, a row at a time, which is several times quicker than numpy's."""
    labels = np.zeros(planes.shape[1:], np.int16)
    for y in range(planes.shape[1]):
        best, row = planes[0, y].copy(), labels[y]
        for k in range(1, len(planes)):
            values = planes[k, y]
            for x in range(len(best)):
                row[x] = k if values[x] > best[x] else row[x]
                best[x] = max(best[x], values[x])
    return labels


@kernel()
def enlarged_labels(labels: np.ndarray, planes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Labels at fractional places. Between unlike neighbours, the one whose interpolated probability is highest."""
    height, width = labels.shape
    result = np.empty((len(rows), len(columns)), np.int16)
    for i in range(len(rows)):
        y = min(max(rows[i], 0), height - 1)
        top, bottom = int(y), min(int(y) + 1, height - 1)
        for j in range(len(columns)):
            x = min(max(columns[j], 0), width - 1)
            left, right = int(x), min(int(x) + 1, width - 1)
            corners = labels[top, left], labels[top, right], labels[bottom, left], labels[bottom, right]
            result[i, j], best = corners[0], -1.0
            if not corners[0] == corners[1] == corners[2] == corners[3]:
                for k in corners:
                    upper = planes[k, top, left] + (x - left) * (planes[k, top, right] - planes[k, top, left])
                    lower = planes[k, bottom, left] + (x - left) * (planes[k, bottom, right] - planes[k, bottom, left])
                    value = upper + (y - top) * (lower - upper)
                    if value > best:
                        result[i, j], best = k, value
    return result
