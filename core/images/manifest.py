"""The list, in each output folder, of the files that Likewise wrote there."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MANIFEST = ".likewise-output"


class Written(NamedTuple):
    name: str  # a POSIX path from the manifest's folder
    size: int
    modified: int  # nanoseconds
    digest: str
    stamp: str  # what the content was made from, for resuming
    is_image: bool  # a copy of an image, not a result
    format: str  # of the export that wrote it
    image: str  # the one that it was made from; empty if it is about all of them
    origin: str = ""  # a digest of where the images' folder is, seen from the manifest's

    def line(self) -> bytes:
        """The newline comes first, so that a line cut short by a crash can't spoil the next."""
        return b"\n" + json.dumps(self).encode()


def read_manifest(folder: Path) -> list[Written]:
    """Oldest first. A name recurs when it was written again."""
    records = []
    with suppress(FileNotFoundError, NotADirectoryError), (folder / MANIFEST).open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):
                records.append(Written(*json.loads(line)))
    return records
