"""Whether tiles show seams, and whether accuracy holds when things are bigger or the image is."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from likewise.core import Labeler
from likewise.core.labeling import tiling

from .common import Bench, Rows, signed
from .tasks import pixels

Pair = tuple[np.ndarray, np.ndarray]
TESTS = 8  # images of each set, or all that it has


def _pair(path: Path, labels: np.ndarray | None = None, times: int = 1) -> Pair:
    image, labels = Image.open(path).convert("RGB"), pixels.truth(path) if labels is None else labels
    enlarged = image.resize((image.width * times, image.height * times), Image.Resampling.BICUBIC)
    return np.array(enlarged), labels.repeat(times, 0).repeat(times, 1)


def _mosaic(pairs: Sequence[Pair], columns: int) -> Pair:
    """Each in the corner of an equal cell. What is left of the cell mirrors it, unlabelled."""
    shape = np.max([labels.shape for _, labels in pairs], 0)
    cells = []
    for index in range(-(-len(pairs) // columns) * columns):
        image, labels = pairs[index % len(pairs)]
        spare = [(0, side) for side in shape - labels.shape]
        labels = labels if index < len(pairs) else np.full_like(labels, 255)
        cells.append((np.pad(image, [*spare, (0, 0)], "symmetric"), np.pad(labels, spare, constant_values=255)))
    image, labels = (
        np.concatenate([np.concatenate(part[start : start + columns], 1) for start in range(0, len(part), columns)])
        for part in zip(*cells, strict=True)
    )
    return image, labels


def scales(bench: Bench) -> Rows:
    """`few-full`, with the working scale that `Labeler` chooses. Examples and test images are changed alike."""
    yield "set", "as they are", "enlarged 4×", "mosaics of those", "working scales"
    for name in bench.sets():
        examples, tests = (
            pixels.training_set(bench.data / name, "few-full"),
            pixels.evenly(bench.tests(name), TESTS),
        )
        scores, chosen = [], []
        for times, joined in ((1, False), (4, False), (4, True)):
            taught = [_pair(path, labels, times) for path, labels in examples]
            wanted = [_pair(path, None, times) for path in tests]
            if joined:
                taught, wanted = [_mosaic(taught, 5)], [_mosaic(wanted, 4 if len(wanted) % 4 == 0 else 3)]
            labeler = Labeler(pixels.class_names(bench.data / name))
            for index, (image, labels) in enumerate(taught):
                labeler.teach(index, image, signed(labels))
            scores.append(bench.miou(name, ((true, labeler.label(image).labels) for image, true in wanted)))
            chosen.append(f"{labeler.scale:.2f}")
        yield name, *scores, ", ".join(chosen)


def seams(bench: Bench) -> Rows:
    """Each set's test images in a mosaic 1,400 pixels a side, which is tiled, and then taken whole by force."""
    yield "set", "pixels that agree, %", "within 8 pixels of a tile's border, %"
    for name in bench.sets():
        labeler, pairs = bench.taught(name, "few-full"), [_pair(path) for path in bench.tests(name)]
        image = _mosaic((pairs * 6)[:35], 5)[0][:1400, :1400]
        tiled, border = labeler.label(image).labels, np.zeros(image.shape[:2], bool)
        for box in labeler.regions(image.shape)[1:]:
            border[box.top - 8 : box.top + 8] |= box.top > 0
            border[:, box.left - 8 : box.left + 8] |= box.left > 0
        with mock.patch.object(tiling, "WHOLE", 4000):
            same = tiled == labeler.label(image).labels
        yield name, f"{100 * same.mean():.2f}", f"{100 * same[border].mean():.2f}"
