"""A folder's objects in one list, the most doubtful or unusual first."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import numpy as np

from ..annotations import Instances
from ..arrays import Box
from ..engine.objects.classifier import TRAITS, describe_objects
from ..images.channels import ChannelSettings, Composite
from ..project import Project, State

Order = Literal["suspect", "doubtful", "unusual", "smallest", "largest"]

ENTRY = np.dtype(
    [
        ("image", int),
        ("file", int),  # the image of its file's first plane
        ("id", int),
        ("label", int),
        ("box", int, 4),
        ("area", int),
        ("checked", bool),  # a person outlined or accepted it
        ("confidence", np.float32),  # 1 if it is checked
        ("traits", np.float32, TRAITS),
    ]
)
_SIDE = 2048  # pixels read at once, each way


def object_entries(project: Project, image: int, channels: ChannelSettings | None = None) -> np.ndarray:
    """An `ENTRY` for each object that the image shows. Traits come from the image as `channels` colour it."""
    objects = project.objects.shown(image)
    entries = np.zeros(len(objects := objects.where(~objects.box_only)), ENTRY)
    if not len(objects):
        return entries
    entries["image"], entries["file"] = image, project.find(project.info(image).path) or image
    for name, values in (
        ("id", objects.ids),
        ("label", objects.classes),
        ("box", objects.boxes),
        ("area", objects.areas),
    ):
        entries[name] = values
    entries["checked"] = checked = [each.state in (State.PAINTED, State.ACCEPTED) for each in objects]
    entries["confidence"] = np.where(checked, 1, [1 if o.confidence is None else o.confidence for o in objects])
    file = project.open(image)
    colour, cells = Composite(file, channels or {}), objects.boxes[:, :2] // _SIDE
    for cell in np.unique(cells, axis=0):
        here = np.asarray((cells == cell).all(1))
        box, step = _around(some := objects.where(here))
        numbers = some.numbers(box, step)
        numbers = np.where(numbers > 0, np.searchsorted(some.ids, numbers) + 1, 0)
        traits = describe_objects(numbers, colour(file[box.top : box.bottom : step, box.left : box.right : step]))
        entries["traits"][np.flatnonzero(here)[: len(traits)]] = traits
    entries["traits"][:, 0] = np.log(objects.areas)  # whatever the step, and though it be hidden under others
    return entries


def rank_objects(entries: Iterable[np.ndarray], order: Order = "suspect") -> np.ndarray:
    """The entries of many images as one array. An object on several planes is listed once, by its biggest section.

    Doubtful: by the engine's confidence. Unusual: by how far its size, shape and brightness lie from its class's.
    Suspect: the two lists merged, so that the first of either comes early.
    """
    every = np.concatenate([np.zeros(0, ENTRY), *entries])
    every = every[np.lexsort((-every["area"], every["id"], every["file"]))]
    every = every[(np.diff(every["file"], prepend=-1) != 0) | (np.diff(every["id"], prepend=-1) != 0)]
    oddness = np.zeros(len(every))
    for label in np.unique(every["label"]):
        own = every["label"] == label
        offsets = np.abs(every["traits"][own] - np.median(every["traits"][own], 0))
        oddness[own] = np.mean((offsets / (offsets.mean(0) + 1e-6)) ** 2, 1)
    keys = {"doubtful": every["confidence"], "unusual": -oddness, "smallest": every["area"], "largest": -every["area"]}
    if order == "suspect":
        doubt, odd = (np.argsort(np.argsort(keys[name], kind="stable")) for name in ("doubtful", "unusual"))
        keys[order] = np.where(every["checked"], odd + len(every), np.minimum(doubt, odd))
    return every[np.argsort(keys[order], kind="stable")]


def _around(objects: Instances) -> tuple[Box, int]:
    """Their common box, and the step at which it is not too much to read."""
    box = Box(*objects.boxes[:, :2].min(0).tolist(), *objects.boxes[:, 2:].max(0).tolist())
    return box, -(-max(box.shape) // (2 * _SIDE))
