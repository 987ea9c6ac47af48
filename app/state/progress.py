"""How far each image has got, in the words that the window and the command line both use."""

import re
from collections.abc import Iterable

from likewise.core.project import ImageInfo, State

_DIGITS = re.compile(r"\d+")
STATE_NAMES = {
    State.UNTOUCHED: "Untouched",
    State.PREDICTED: "Predicted",
    State.PAINTED: "Partly painted",
    State.ACCEPTED: "Reviewed",
    State.UNREVIEWED: "Accepted in bulk",
    State.REJECTED: "Rejected",
}


def shown_state(info: ImageInfo) -> State:
    """An image that is painted or imported all over is as finished as one that was accepted."""
    return State.ACCEPTED if info.reviewed and info.state is State.PAINTED else info.state


def state_name(info: ImageInfo) -> str:
    return STATE_NAMES[shown_state(info)]


def is_done(info: ImageInfo) -> bool:
    return shown_state(info) in (State.ACCEPTED, State.UNREVIEWED)


def by_name(info: ImageInfo) -> str:
    """Numbers count as numbers, so that 2 comes before 10, and the scene `a#2.czi` follows `a.czi`."""
    name = info.path.casefold().replace("#", ".~")
    return f"{_DIGITS.sub(lambda digits: digits[0].zfill(20), name)}\0{info.plane:09}"


def first_unfinished(infos: Iterable[ImageInfo], left_at: int | None = None) -> int | None:
    """The image to open a folder on: the one that was `left_at` half painted, or else the first that is not done."""

    def rank(info: ImageInfo) -> tuple[bool, bool, str]:
        return not (info.id == left_at and shown_state(info) is State.PAINTED), is_done(info), by_name(info)

    first = min(infos, key=rank, default=None)
    return first and first.id
