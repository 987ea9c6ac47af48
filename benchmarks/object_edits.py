"""How quickly a project edits one of 100,000 objects in one image."""

from __future__ import annotations

import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

from likewise.core.annotations import Instance, Instances, Runs
from likewise.core.arrays import Box
from likewise.core.project import Project

from .common import Bench, Rows

ACROSS, PITCH, RADIUS = 317, 30, 12  # a grid of 100,489 discs
REPEATS = 9


def object_edits(bench: Bench) -> Rows:
    """Median milliseconds from a gesture until the image's objects have been read again."""
    yield "objects", "gesture", "ms", "CPU ms"
    side = ACROSS * PITCH
    disc = Runs.from_mask(np.hypot(*np.ogrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]) <= RADIUS)
    corners = (divmod(number, ACROSS) for number in range(ACROSS**2))
    discs = Instances(
        Instance(id, 1, disc.moved(PITCH * row, PITCH * column), confidence=0.9)
        for id, (row, column) in enumerate(corners, 1)
    )
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(Path(folder) / "discs.tif", shape=(side, side), dtype="uint8")
        with Project(folder) as project:
            project.refresh()
            project.add_class("cell", counted=True)
            project.add_class("dividing", counted=True)
            source = project.predictions.source()
            for box in Box(0, 0, side, side).tiles(2048):
                project.predictions.save(1, discs.labels(box, under=0), source, box=box)
            store = lambda _: project.objects.save_predicted(1, discs, source)  # noqa: E731
            yield "predicted", "store all, matching ids", *_timed(project, store, 2)
            yield from _gestures(project, "predicted", 50_000)
            yield "predicted", "accept all", *_timed(project, lambda _: project.accept(1), 1)
            yield from _gestures(project, "accepted", 70_000)
    yield "", "peak memory, MB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10, ""


def _gestures(project: Project, kind: str, first: int) -> Rows:
    edit, shown = project.object_editor, project.objects.shown(1)

    def cut(id: int) -> object:
        box = shown[id].box
        return edit.cut(1, [(box.left + RADIUS, box.top - 1), (box.left + RADIUS, box.bottom + 1)])

    gestures: dict[str, Callable[[int], object]] = {
        "select": lambda id: shown.at(shown[id].box.top + RADIUS, shown[id].box.left + RADIUS),
        "add": lambda id: edit.add(1, shown[id].runs.moved(PITCH // 2, PITCH // 2), 1),
        "delete": lambda id: edit.delete({1: [id]}),
        "cut": cut,
        "merge": lambda id: edit.merge(1, [id, id + 1]),
        "change class": lambda id: edit.set_class({1: [id]}, 2),
        "reshape": lambda id: edit.reshape(1, id, add=shown[id].runs.moved(2, 0)),
        "undo": lambda _: project.undo(),
    }
    for place, (name, gesture) in enumerate(gestures.items()):
        yield kind, name, *_timed(project, gesture, REPEATS, first + 1000 * place)
    many = range(first - 20_000, first - 10_000)
    yield kind, "delete 10,000", *_timed(project, lambda _: edit.delete({1: many}), 1)


def _timed(project: Project, gesture: Callable[[int], object], repeats: int, first: int = 0) -> list[int]:
    times = []
    for id in range(first, first + 3 * repeats, 3):
        start = time.perf_counter(), time.process_time()
        gesture(id)
        project.objects.shown(1)
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return np.round(1000 * np.median(times, 0)).astype(int).tolist()
