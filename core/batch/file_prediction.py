"""The prediction of one image file without a project, kept plane by plane in a folder until it is exported.

Stacks and objects need this, since a plane depends on others, and an object on all the regions that it lies in. It also
lets a run resume within a stack, and workers share one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..annotations import Instances, link_planes
from ..arrays import Box, Progress, no_progress
from ..errors import FileError, blaming
from ..formats import Item, Lazy, write_file
from ..images import ImageSource
from ..lru import LRUCache
from ..stacks.order import Neighbour, Role, StackOrder
from .packed import PackedLabels, PackedObjects
from .predictor import ImageQuery, KnownLabels, Novelty, PredictorOf, Totals, lazy_labels, lazy_probabilities

if TYPE_CHECKING:
    from ..labeling.result import Result

_UNFAMILIAR = ".unfamiliar"
_links = LRUCache[dict[int, dict[int, int]]](items=2)


class _Plane(NamedTuple):
    labels: PackedLabels  # the known ones over the predicted
    objects: PackedObjects  # the predicted ones alone
    confidence: float | None  # None if nothing was left to predict


@dataclass
class FilePrediction:
    """It can be pickled. `folder` is named for all that the prediction is made from."""

    image: ImageSource  # the first plane
    known: Mapping[int, KnownLabels]  # by plane
    predictor: PredictorOf
    classes: int
    has_objects: bool
    folder: Path
    _failed: dict[int, FileError] = field(default_factory=dict)
    _novelty: dict[int, Novelty] = field(default_factory=dict)

    @cached_property
    def order(self) -> StackOrder:
        return StackOrder(self.image, {plane: each.coverage for plane, each in self.known.items() if each.coverage})

    def items(self, name: str, stamp: str) -> Iterator[Item]:
        """One for each plane. Whatever is not predicted yet when they are read is predicted then."""
        for plane in range(self.image.planes):
            image = self.image.at(plane) if plane else self.image
            if self.image.planes == 1 and not self.has_objects:
                labels = lazy_labels(image, self.predictor, self._region_labels)
            else:
                labels = Lazy(image.shape[:2], np.int16, partial(self._labels, plane))
            probabilities = lazy_probabilities(
                image, self.classes, self.predictor, partial(self._region_probabilities, plane)
            )
            objects = partial(self._objects, plane) if self.has_objects else None
            yield Item(name, image, labels, probabilities, stamp, objects)

    def predict(self, planes: Sequence[int], progress: Progress = no_progress) -> None:
        """The planes that are not done yet, each after those that it needs. A bad one fails when it is read."""
        for done, wanted in enumerate(planes):
            progress("Labelling planes", done, len(planes))
            then = self.image.at(planes[done + 1]) if done + 1 < len(planes) else None
            for plane in self.order.needed(wanted, self._is_done):
                try:
                    self._predict(plane, then)
                except FileError as error:
                    self._failed[plane] = error

    def is_unfinished(self) -> bool:
        """Whether some planes are kept but others have failed."""
        return 0 < sum(1 for _ in self.folder.glob("*.plane")) < self.image.planes

    def neediest(self) -> int | None:
        """The plane that most needs a label, of those that are done, if any plane has labels."""
        done = ((plane, self._stored(plane)) for plane in range(self.image.planes) if self.order.distance(plane))
        return self.order.neediest({plane: stored.confidence for plane, stored in done if stored})

    def _query(self, plane: int) -> ImageQuery:
        references, neighbours = self.order.references(plane), []
        self.predict(self.order.sources(plane))
        for other, offset, role in references:
            stored = None if role == Role.STROKES else self._stored(other)
            if labels := stored.labels if stored else other in self.known and self.known[other].fixed:
                neighbours.append(Neighbour(offset, role, self.image.at(other), labels))
        image = self.image.at(plane) if plane else self.image
        return ImageQuery(image, self.known.get(plane), neighbours, self.order.key_classes)

    def _predict(self, plane: int, then: ImageSource | None) -> None:
        with blaming(self.image.path):
            query, confidence = self._query(plane), None
            totals = Totals(query.image.shape)
            labels = PackedLabels(query.image.shape)
            for box, result in self.predictor().results(query, then=then):
                confidence = totals.add(result).confidence if result else confidence
                labels.write(box, query.labels(result, box))
            objects = Instances(each for each in totals.objects() if each.confidence is not None)
        if totals.novelty.unfamiliar:
            self._mark(plane)
        parts = {json.dumps(box): data for box, data in labels.pieces.items()}
        parts["objects"] = PackedObjects.of(objects, plane).data
        arrays = {name: np.frombuffer(data, np.uint8) for name, data in parts.items()}
        content = save(arrays, {"confidence": json.dumps(confidence)})
        write_file(self._path(plane), lambda path: path.write_bytes(content))

    def _region_labels(self, box: Box) -> np.ndarray:
        """Of a plain image, which goes straight to its file."""
        query = self._query(0)
        return query.labels(self._result(query, box) if query.is_open(box) else None, box)

    def _region_probabilities(self, plane: int, box: Box) -> np.ndarray:
        return (query := self._query(plane)).probabilities(self._result(query, box))

    def _result(self, query: ImageQuery, box: Box) -> Result:
        result, plane = self.predictor().label(query, box), query.image.plane
        if result.unfamiliar_share:
            (novelty := self._novelty.setdefault(plane, Novelty(query.image.shape))).add(result)
            if novelty.unfamiliar:
                self._mark(plane)
        return result

    def _mark(self, plane: int) -> None:
        """An empty file says that a plane is unfamiliar, whichever process or run found it so."""
        write_file(self.folder.with_name(f"{self.folder.name}.{plane}{_UNFAMILIAR}"), Path.touch)

    def _path(self, plane: int) -> Path:
        return self.folder / f"{plane}.plane"

    def _is_done(self, plane: int) -> bool:
        with suppress(OSError, SafetensorError), safe_open(os.fspath(self._path(plane)), "numpy"):
            return True
        return plane in self._failed

    def _stored(self, plane: int) -> _Plane | None:
        with suppress(OSError, SafetensorError), safe_open(os.fspath(self._path(plane)), "numpy") as file:
            parts = {name: file.get_tensor(name).tobytes() for name in file.keys()}  # noqa: SIM118
            objects = PackedObjects(parts.pop("objects"), plane)
            pieces = {Box(*json.loads(name)): data for name, data in parts.items()}
            labels = PackedLabels(self.image.at(plane).shape, pieces)
            return _Plane(labels, objects, json.loads(file.metadata()["confidence"]))
        return None

    def _done(self, plane: int) -> _Plane:
        self.predict([plane])
        if (stored := self._stored(plane)) is None:
            raise self._failed.get(plane) or FileError(self._path(plane), "it can't be read back.")
        return stored

    def _labels(self, plane: int, rows: slice, columns: slice) -> np.ndarray:
        return self._done(plane).labels[rows, columns]

    def _own_objects(self, plane: int) -> Instances:
        return self.known[plane].objects() if plane in self.known else Instances()

    def _unlinked(self, plane: int) -> Instances:
        """The known objects as they came, and after them the predicted ones."""
        own = self._own_objects(plane)
        return own.updated(replace(each, id=id) for id, each in enumerate(self._done(plane).objects(), own.next_id))

    def _objects(self, plane: int) -> Instances:
        objects = self._unlinked(plane)
        if self.image.planes == 1:
            return objects
        ids = _links.get(self.folder, self._linked)[plane]
        return Instances(replace(each, id=ids[each.id]) for each in objects)

    def _linked(self) -> dict[int, dict[int, int]]:
        recent, earlier = LRUCache[Instances](items=3), {}
        for plane in range(self.image.planes):
            lines = (self.image.at(plane).along(axis) for axis, _ in self.image.header.stack)
            earlier[plane] = [plane - line.step for line in lines if plane - line.step in line]

        def read(plane: int) -> Instances:
            try:
                return recent.get(plane, partial(self._unlinked, plane))
            except FileError:  # it is named when its own turn comes
                return Instances()

        return link_planes(read, earlier, lambda plane: self._own_objects(plane).ids.tolist())


def unfamiliar_items(work: Path, items: Iterable[Item]) -> Iterator[Item]:
    """Those that were marked, if each was predicted in the folder of `work` that is named by its stamp."""
    marked = {path.stem for path in work.glob(f"*{_UNFAMILIAR}")}
    return (item for item in items if f"{item.stamp}.{item.image.plane}" in marked)
