"""Training the decoder for a job, keeping it with the job's output, and saying which model made the predictions."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine.presets import TILED
from ..errors import LikewiseError
from ..formats import write_file

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler

DECODER_NAME = ".likewise-decoder"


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


def model_note(labeler: Labeler) -> str:
    """Says which model predicts, by a name that changes whenever its results could."""
    parts = "instant learner and trained decoder" if labeler.decoders_in_use else "instant learner alone"
    return (
        f"Model {labeler.fingerprint[:8]}: " + (parts if labeler.engine in TILED else f"{labeler.engine} engine") + "."
    )
