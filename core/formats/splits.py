"""Parts a set of images into training and validation."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection

from .names import fold, stem

_FRAME = re.compile(r"(.*(?:frame|slice|plane|[_\-. ][tz]))[_\-. ]?\d+")  # numbered files of one film or stack
_SPLIT = re.compile(r"(train)(?:ing)?\d*|(val)(?:id|idation)?\d*")


def assign_splits(names: Collection[str], share: float, *, chosen: bool) -> dict[str, str]:
    """Each image file's side, "train" or "val", with about `share` of them in "val".

    A film's frames stay together. Each film's side depends on its name alone, so adding images moves none, unless a
    side would be empty. If the share was not `chosen` by the user, the images' own train and val folders decide.
    """
    if not chosen and share and set((own := {name: _own_split(name) for name in names}).values()) == {"train", "val"}:
        return own
    films = {name: found[1] if (found := _FRAME.fullmatch(fold(stem(name)))) else name for name in names}
    draws = {film: _draw(film) for film in films.values()}
    if len(draws) < 2 or len(draws) * share < (0.5 if chosen else 1):
        return dict.fromkeys(names, "train")
    ordered = sorted(draws.values())
    limit = min(max(share, ordered[1] if share <= ordered[0] else 0), ordered[-1])
    return {name: "val" if draws[film] < limit else "train" for name, film in films.items()}


def _draw(name: str) -> float:
    return int.from_bytes(hashlib.sha256(name.encode(errors="surrogateescape")).digest()[:6]) / 2**48


def _own_split(name: str) -> str:
    return (
        "val" if any((found := _SPLIT.fullmatch(part)) and found[2] for part in fold(name).split("/")[:-1]) else "train"
    )
