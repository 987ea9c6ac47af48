"""Training the decoder for a job, keeping it with the job's output, and saying which model made the predictions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Box, Sliceable
from ..engine.presets import TILED
from ..errors import LikewiseError
from ..formats import write_file
from ..images import open_image

if TYPE_CHECKING:
    from ..labeling.distilling import Student
    from ..labeling.labeler import Labeler

DECODER_NAME = ".likewise-decoder"
BIG_JOB = 800  # tiles, from which the full engine takes several times as long as distilling it
STUDENT_STEPS = (1200, 4000)  # for such a job, and at most; between them they grow with the root of its size


def train_for(labeler: Labeler, out: Path | str) -> None:
    """`Labeler.train`, unless `out` has a decoder from an earlier run on the same labels, which then serves again."""
    from ..engine.decoder.model import Decoder

    before = labeler.decoder
    with suppress(OSError, LikewiseError, ValueError):
        labeler.decoder = Decoder.from_bytes((Path(out) / DECODER_NAME).read_bytes())
    if not labeler.trained:
        labeler.decoder = before
        labeler.train()


def keep_decoder(labeler: Labeler, out: Path | str) -> None:
    """For `train_for`, since the cache may drop it during a long run, and another machine might train another."""
    if decoder := labeler.decoder:
        write_file(Path(out) / DECODER_NAME, lambda path: path.write_bytes(decoder.to_bytes()))


def student_for(labeler: Labeler, paths: Sequence[Path]) -> Student | None:
    """A distilled model for labelling these files, if there is enough in them to repay it and it passes its check."""
    from ..labeling.distilling import TILES

    if labeler.engine not in TILED or labeler.counted:  # objects are parted by the backbone's features
        return None
    random, files = np.random.default_rng(0), []
    for index in np.unique(np.linspace(0, len(paths) - 1, min(len(paths), TILES)).round().astype(int)):
        with suppress(LikewiseError):  # labelling it will say so
            files.append((image := open_image(paths[index]), labeler.regions(image.shape)))
    sizes = np.array([image.planes * len(regions) for image, regions in files], np.int64)
    if (total := sizes.sum() * len(paths) / max(len(files), 1)) < BIG_JOB:
        return None

    def places() -> Iterator[tuple[Sliceable, Box]]:
        for number in np.sort(random.choice(sizes.sum(), min(TILES, sizes.sum()), replace=False)):
            index = int(np.searchsorted(sizes.cumsum(), number, "right"))
            (first, regions), rank = files[index], int(number - sizes[:index].sum())
            image, region = first.at(rank // len(regions)), regions[rank % len(regions)]
            with suppress(LikewiseError):
                next(labeler.features(image, region))  # a damaged one fails here
                yield image, region

    steps = min(round(STUDENT_STEPS[0] * math.sqrt(total / BIG_JOB)), STUDENT_STEPS[1])
    return labeler.distilled(places(), steps)


def student_note(student: Student) -> str:
    return (
        "A quicker network, distilled from the model, labelled the tiles that it was sure of, and the model the rest. "
        f"On tiles that it had not seen, the two were within {100 * max(student.loss, 0):.1f} points of mIoU."
    )


def model_note(labeler: Labeler) -> str:
    """Says which model predicts, by a name that changes whenever its results could."""
    parts = "instant learner and trained decoder" if labeler.decoders_in_use else "instant learner alone"
    return (
        f"Model {labeler.fingerprint[:8]}: " + (parts if labeler.engine in TILED else f"{labeler.engine} engine") + "."
    )
