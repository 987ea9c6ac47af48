"""The stored form of objects. docs/project.md gives the layout.

A person's objects lie in pages of neighbouring ids, which an annotation names like its tiles. So an edit rewrites one
page, and undo, backups and snapshots treat objects as they do pixels.
"""

from __future__ import annotations

import json
import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

import numpy as np

from ..annotations import Instance, Runs
from .layers import Layer
from .records import State

PAGE = 128  # ids
LAYERS = {State.PAINTED: Layer.PAINTED, State.ACCEPTED: Layer.ACCEPTED, State.UNREVIEWED: Layer.UNREVIEWED}
_ROW = np.dtype([("id", "<i8"), ("code", "<i4"), ("runs", "<i4"), ("confidence", "<f8")])


def page_name(state: str, page: int) -> str:
    return f"{LAYERS[State(state)]:d}/objects/{page}"


def paginated(objects: Iterable[Instance]) -> dict[str, list[Instance]]:
    """By page name, in order of id. Those with no pixels are left out."""
    pages = defaultdict(list)
    for each in sorted((each for each in objects if each.runs), key=lambda each: each.id):
        pages[page_name(each.state, each.id // PAGE)].append(each)
    return pages


def pages_in(tiles: Mapping[str, str]) -> dict[str, str]:
    """The entries of `Annotation.tiles` that are pages of objects."""
    return {name: key for name, key in tiles.items() if "/objects/" in name}


def parse_name(name: str) -> tuple[State, int]:
    layer, _, page = name.split("/")
    return list(LAYERS)[int(layer)], int(page)


def encode_objects(objects: Iterable[Instance], codes: Sequence[int]) -> bytes:
    """`codes` has each class id's stored code."""
    objects = list(objects)
    rows = [
        (o.id, codes[o.label], len(o.runs.array), math.nan if o.confidence is None else o.confidence) for o in objects
    ]
    runs = np.concatenate([Runs().array, *(each.runs.array for each in objects)])
    steps = np.diff(runs, axis=0, prepend=np.zeros((1, 3), np.int32)).astype("<i4")
    extras = "\n".join(each.extras() or "" for each in objects).encode()
    parts = len(rows).to_bytes(8, "little"), np.array(rows, _ROW).tobytes(), steps.tobytes(), extras
    return zlib.compress(b"".join(parts), 1)


def stored_ids(data: bytes) -> np.ndarray:
    return _rows(zlib.decompress(data))["id"]


def decode_objects(data: bytes, lookup: np.ndarray, plane: int, state: State) -> list[Instance]:
    """`lookup` turns codes into class ids. The objects of deleted classes are left out."""
    plain = zlib.decompress(data)
    rows = _rows(plain)
    start, ends = 8 + rows.nbytes, [0, *accumulate(rows["runs"].tolist())]
    runs = np.frombuffer(plain, "<i4", 3 * ends[-1], start).reshape(-1, 3).cumsum(0, np.int32)
    extras, labels = plain[start + runs.nbytes :].split(b"\n"), lookup[rows["code"]].tolist()
    confidences = [None if math.isnan(value) else value for value in rows["confidence"].tolist()]
    return [
        Instance(
            id,
            labels[n],
            Runs(runs[ends[n] : ends[n + 1]]),
            plane,
            confidences[n],
            state=state,
            **json.loads(extras[n] or "{}"),
        )
        for n, id in enumerate(rows["id"].tolist())
        if labels[n] >= 0
    ]


def _rows(plain: bytes) -> np.ndarray:
    return np.frombuffer(plain, _ROW, int.from_bytes(plain[:8], "little"), 8)
