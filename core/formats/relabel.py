"""Renames, merges and leaves out classes on the way in or out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..annotations import Instances
from ..arrays import UNLABELLED, Sliceable
from ..classes import LabelClass, clean_name
from ..errors import LikewiseError
from .dataset import Entry
from .lazy import Lazy
from .plan import Item
from .tables import background_of, with_background


def looked_up(labels: Sliceable, places: Sequence[int]) -> Lazy:
    """H×W labels with each class replaced by its entry in `places`. Unlabelled pixels stay so."""
    table = np.array([*places, UNLABELLED], np.int16)
    return Lazy(labels.shape, np.int16, lambda *spans: table[np.maximum(labels[spans], UNLABELLED)])


def _objects(read: Callable[..., Instances | None], places: Mapping[int, int], *arguments: Any) -> Instances | None:
    """Those whose class has no place are left out."""
    objects = read(*arguments)
    return objects and Instances(replace(each, label=places[each.label]) for each in objects if each.label in places)


def matching_names(theirs: Sequence[LabelClass], ours: Sequence[LabelClass]) -> dict[str, str]:
    """Our name for each of their classes that has one: the same but for case, or else that of our background."""
    names, matches = {entry.name for entry in ours}, {}
    uses = [Counter(entry.name.casefold() for entry in side) for side in (theirs, ours)]
    folded = {name.casefold(): name for name in names}
    for entry in theirs:
        if entry.name in names:
            matches[entry.name] = entry.name
        elif all(side[entry.name.casefold()] == 1 for side in uses):
            matches[entry.name] = folded[entry.name.casefold()]
    their_rest, our_rest = background_of(theirs), background_of(ours)
    if their_rest is not None and our_rest is not None and ours[our_rest].name not in matches.values():
        matches.setdefault(theirs[their_rest].name, ours[our_rest].name)
    return matches


def mapped_entries(
    classes: Sequence[LabelClass],
    entries: Iterable[Entry],
    names: Mapping[str, str | None],
    known: Sequence[LabelClass],
) -> tuple[list[LabelClass], list[Entry]]:
    """An import with its classes renamed by `names`. Several may get one name, and None makes one unlabelled."""
    _check_known(names, classes, "the labels")
    rest = None if (place := background_of(known)) is None else known[place].name
    merged: dict[str, LabelClass] = {}
    targets = [name and clean_name(name) for name in (names.get(entry.name, entry.name) for entry in classes)]
    for entry, name in sorted(zip(classes, targets, strict=True), key=lambda pair: not pair[0].background):
        if name:
            first = merged.setdefault(name, replace(entry, name=name, background=entry.background or name == rest))
            merged[name] = replace(first, counted=(first.counted or entry.counted) and not first.background)
    order = {name: place for place, name in enumerate(dict.fromkeys(filter(None, targets)))}
    places = [order[name] if name else UNLABELLED for name in targets]
    counted = {own: order[name] for own, name in enumerate(targets) if name and not merged[name].background}

    def mapped(entry: Entry) -> Entry:
        objects: Any = entry.object_reader and partial(_objects, entry.object_reader, counted)
        return replace(entry, reader=lambda shape: looked_up(entry.reader(shape), places), object_reader=objects)

    return [merged[name] for name in order], list(map(mapped, entries))


def chosen_classes(
    classes: Sequence[LabelClass], items: Iterable[Item], names: Collection[str]
) -> tuple[list[LabelClass], list[Item]]:
    """An export of only the classes `names`. The pixels of the others are background, which is added if need be."""
    _check_known(names, classes, "the export")
    rest = background_of(classes)
    kept = [place for place, entry in enumerate(classes) if entry.name in names or place == rest]
    if len(kept) == len(classes):
        return list(classes), list(items)
    listed = with_background([classes[place] for place in kept])
    listed = listed if rest is not None else [listed[-1], *listed[:-1]]
    own = {old: new for new, old in enumerate(kept, rest is None)}
    places = [own.get(place, background_of(listed) or 0) for place in range(len(classes))]

    def chosen(item: Item) -> Item:
        return replace(
            item,
            labels=looked_up(item.labels, places),
            objects=item.objects and partial(_objects, item.objects, own),
            probabilities=None if item.probabilities is None else _summed(item.probabilities, places, len(listed)),
        )

    return listed, list(map(chosen, items))


def _summed(probabilities: Sliceable, places: Sequence[int], count: int) -> Lazy:
    weights = np.equal.outer(places, np.arange(count)).astype(np.float32)
    return Lazy((*probabilities.shape[:2], count), np.float32, lambda *spans: probabilities[spans] @ weights)


def _check_known(names: Iterable[str], classes: Sequence[LabelClass], whose: str) -> None:
    known = [entry.name for entry in classes]
    if unknown := [name for name in names if name not in known]:
        some = ", ".join(known[:10]) + (", …" if len(known) > 10 else "")
        raise LikewiseError(f"There is no class {unknown[0]!r} in {whose}. The classes are {some}.")
