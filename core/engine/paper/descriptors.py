"""Local label descriptors (§3.1), derived from label maps whenever they are needed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...jit import kernel


class Windows(NamedTuple):
    """Where the label descriptor of each exemplar comes from: a square of pixels in one of many label maps."""

    maps: np.ndarray  # int16: all the maps, flattened and joined; every pixel has a class
    corners: np.ndarray  # int64 N: the place in `maps` of each window's top left pixel
    widths: np.ndarray  # int32 N: the width of each window's map
    cells: int  # B
    cell: int  # C; a window is B + C - 1 pixels wide


@kernel()
def read_window(windows: Windows, exemplar: int, out: np.ndarray) -> None:
    """Copy an exemplar's labels into the square `out`."""
    maps, corner, width = windows.maps, windows.corners[exemplar], windows.widths[exemplar]
    for row in range(len(out)):
        line = maps[corner + row * width :]
        for column in range(len(out)):
            out[row, column] = line[column]


@kernel()
def classes_in(window: np.ndarray, found: np.ndarray, count: int) -> int:
    """Append the window's classes to the first `count` of `found`, without repeats. Returns the new count."""
    last = -1
    for label in window.ravel():
        if label != last:
            last = label
            place = 0
            while place < count and found[place] != label:
                place += 1
            if place == count:
                found[count] = label
                count += 1
    return count


@kernel(fastmath=True)
def response_map(window: np.ndarray, label: int, work: np.ndarray, out: np.ndarray) -> None:
    """Slice(q, k) of §4.2: write the share of class `label` in each cell of the window to the B×B `out`.

    `work` is float32 scratch with at least the window's size.
    """
    side, cells = len(window), len(out)
    cell = side - cells + 1
    flat, share = window.ravel(), np.float32(1 / (cell * cell))
    for place in range(side * side):
        work[place] = share if flat[place] == label else np.float32(0)
    box_sums(work, side, cell)
    for row in range(cells):
        for column in range(cells):
            out[row, column] = work[row * side + column]


@kernel(fastmath=True)
def box_sums(square: np.ndarray, side: int, cell: int) -> None:
    """Turn each pixel of a flattened square into the sum of the cell that starts there, where one fits."""
    if cell & (cell - 1) == 0:  # a power of two: double the span at each pass
        size = side * side
        for step in (side, 1):
            span = step
            while span < cell * step:
                size -= span
                later = square[span:]
                for place in range(size):
                    square[place] += later[place]
                span *= 2
    else:
        for step in (side, 1):
            for place in range(side * side - (cell - 1) * step):
                for offset in range(1, cell):
                    square[place] += square[place + offset * step]


@kernel()
def label_descriptor(windows: Windows, exemplar: int, classes: int) -> np.ndarray:
    """q_j: float32 B×B×K, a label histogram for each cell."""
    side = windows.cells + windows.cell - 1
    window, work = np.empty((side, side), np.int16), np.empty(side * side, np.float32)
    found, response = np.empty(side * side, np.int16), np.empty((windows.cells, windows.cells), np.float32)
    descriptor = np.zeros((windows.cells, windows.cells, classes), np.float32)
    read_window(windows, exemplar, window)
    for label in found[: classes_in(window, found, 0)]:
        response_map(window, label, work, response)
        descriptor[:, :, label] = response
    return descriptor


BLOCKS = 4


class Sketches(NamedTuple):
    """Each non-zero response map of each exemplar as BLOCKS×BLOCKS means, enough to rule most out of Eq. 8."""

    starts: np.ndarray  # int64 N + 1: exemplar j has the rows from starts[j] to starts[j + 1]
    labels: np.ndarray  # int16: the class of each row
    means: np.ndarray  # uint8 rows×BLOCKS², 255 for a block that is all of that class


@kernel()
def block_edges(cells: int) -> np.ndarray:
    return np.arange(BLOCKS + 1) * cells // BLOCKS


@kernel(fastmath=True)
def block_means(response: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    for down in range(BLOCKS):
        for across in range(BLOCKS):
            total = np.float32(0)
            for row in range(edges[down], edges[down + 1]):
                for column in range(edges[across], edges[across + 1]):
                    total += response[row, column]
            area = (edges[down + 1] - edges[down]) * (edges[across + 1] - edges[across])
            out[down * BLOCKS + across] = int(255 * total / max(area, 1) + 0.5)


@kernel()
def sketch(windows: Windows) -> Sketches:
    side, count = windows.cells + windows.cell - 1, len(windows.corners)
    window, work = np.empty((side, side), np.int16), np.empty(side * side, np.float32)
    found, response = np.empty(side * side, np.int16), np.empty((windows.cells, windows.cells), np.float32)
    starts, edges = np.zeros(count + 1, np.int64), block_edges(windows.cells)
    for exemplar in range(count):
        read_window(windows, exemplar, window)
        starts[exemplar + 1] = starts[exemplar] + classes_in(window, found, 0)
    labels, means = np.empty(starts[count], np.int16), np.full((starts[count], BLOCKS * BLOCKS), 255, np.uint8)
    for exemplar in range(count):
        read_window(windows, exemplar, window)
        present = classes_in(window, found, 0)
        for place in range(present):
            labels[starts[exemplar] + place] = found[place]
            if present > 1:
                response_map(window, found[place], work, response)
                block_means(response, edges, means[starts[exemplar] + place])
    return Sketches(starts, labels, means)
