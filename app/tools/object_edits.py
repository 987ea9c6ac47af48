"""What tools and commands do to objects. Each call is one undoable step, made on the editor's thread."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from likewise.core.annotations import Runs
from likewise.core.arrays import UNLABELLED, Box
from likewise.core.project import Change, Project
from likewise.core.project.object_edits import ObjectEditor

from ..canvas.frames import CanvasFrame
from ..canvas.shapes import Polygon, Shape, Stroke, part_of
from ..dialogs.host import Host
from ..state.camera import Area, Place
from ..state.status import OpenImage

BAND = 1024  # pixels a side of the pieces in which a shape is rasterised
Edit = Callable[[Project], Change | None]


def runs_of(shape: Shape, size: tuple[int, int]) -> Runs:
    """A shape's pixels within an image of this size."""
    parts = shape.box.clipped(Box.whole(size)).tiles(BAND)
    return Runs.union(Runs.from_mask(shape.mask(Area(part)), part.top, part.left) for part in parts)


def pinning(image: int, edit: Edit, *, begin: bool = True) -> Edit:
    """The edit, after which the image's other objects stay as they are. Without `begin`, only if they did before.

    Adding objects and changing classes are also how one teaches, so they alone must let the rest of the image follow.
    """

    def pinned(project: Project) -> Change | None:
        with project.steady():
            wanted = begin or project.predictions.is_pinned(image)
            if (change := edit(project)) and wanted:
                project.predictions.pin(image)
            return change

    return pinned


def painting(frame: CanvasFrame, shape: Shape, value: int, selection: Collection[int]) -> Edit | None:
    """What painting a shape does to objects, or None if it is plain paint.

    An area of a counted class is a new object, and so is a brush stroke that closes a loop. A stroke that leaves an
    object extends it, and the eraser trims objects. Any other stroke only says that an object is there.
    """
    image, classes, objects = frame.request.image, frame.request.status.classes, frame.objects
    if value == UNLABELLED:
        return _trimming(frame, shape, selection)
    if value < 0 or not classes[value].counted:
        return None

    def adding(runs: Runs | None, *polygons: np.ndarray) -> Edit:
        return pinning(
            image.id, lambda project: project.object_editor.add(image.id, runs, value, polygons=polygons), begin=False
        )

    if isinstance(shape, Polygon):
        return adding(None, np.clip(shape.corners, 0, image.shape)[:, ::-1])
    if not isinstance(shape, Stroke):
        return adding(runs_of(shape, image.shape))
    start, line = objects.at(shape.places[0]), runs_of(shape, image.shape)
    filled = line | runs_of(Polygon(shape.places), image.shape) if _closes(shape) else line
    if start and start.label == value and not start.box_only and (filled is line or start.id in selection):
        if not (extra := filled - start.runs):
            return None
        return pinning(image.id, lambda project: project.object_editor.reshape(image.id, start.id, add=extra))
    return None if filled is line else adding(filled)


def _closes(stroke: Stroke) -> bool:
    """Whether it goes round something, and ends near its start."""
    places = np.array(stroke.places)
    spread = np.linalg.svd(places - places.mean(0), compute_uv=False) / len(places) ** 0.5
    gap = np.hypot(*(places[0] - places[-1]))
    return len(places) > 3 and spread[-1] > stroke.width / 4 and gap <= max(stroke.width, spread[0])


def _trimming(frame: CanvasFrame, shape: Shape, selection: Collection[int]) -> Edit | None:
    image, classes, objects = frame.request.image, frame.request.status.classes, frame.objects
    index, part = part_of(frame.area, shape.box)
    covered = shape.mask(part)
    painted = np.isin(frame.painted[index], [number for number, entry in enumerate(classes) if entry.counted])
    under_paint = np.unique(objects.numbers[index][covered & painted]).tolist()
    if any(not id or objects.all[id].state == "predicted" for id in under_paint):
        return None  # it is a stroke that is being erased
    touched = objects.under(shape)
    ids = [id for id in touched if id in selection] or touched

    def trim(project: Project) -> Change | None:
        erased, old = runs_of(shape, image.shape), filter(None, map(project.objects.shown(image.id).get, ids))
        return project.object_editor.edit(
            image.id, "Reshape object", [each.reshaped(each.runs - erased) for each in old]
        )

    return pinning(image.id, trim) if ids else None


class ObjectEdits:
    def __init__(self, bench: Host) -> None:
        self._bench, self._session = bench, bench.session
        self._outlines: list[tuple[OpenImage, Shape]] = []
        bench.session.project_changed.connect(self._withdraw_offer)
        bench.session.classes_changed.connect(self._withdraw_offer)

    def offer_counting(self, image: OpenImage, outline: Shape) -> None:
        """Someone who outlines their only class probably wants nothing else, and that needs no background."""
        [entry] = self._session.status.classes
        self._outlines.append((image, outline))
        text = f"Is {entry.name} all that you want? Then count it: the rest are found from your outlines alone."
        self._bench.banners.post("count", text, "hint", {"Count them": self._count})

    def _count(self) -> None:
        outlines, name = self._outlines, self._session.status.classes[0].name

        def count(project: Project) -> Change | None:
            with project.steady():
                change = project.class_editor.set_counted(project.class_names.index(name))
                label = project.class_names.index(name)
                for image, outline in outlines:
                    box = outline.box.clipped(Box.whole(image.shape))
                    kept = outline.mask(Area(box)) & (project.layers.painted(image.id)[box.slices] == label)
                    if kept.any():
                        project.object_editor.add(image.id, Runs.from_mask(kept, box.top, box.left), label)
                return change

        self._session.edit(count, lambda _: self._session.refresh())

    def _withdraw_offer(self) -> None:
        self._outlines = []
        self._bench.banners.remove("count")

    def delete(self, ids: Collection[int]) -> None:
        self._edit(lambda editor, image: editor.delete({image: ids}), "Select an object to delete it.")
        self._session.select(self._session.selection.difference(ids))

    def accept(self, ids: Collection[int]) -> None:
        self._edit(lambda editor, image: editor.accept({image: ids}), "Those objects are yours already.", begin=False)

    def merge(self, ids: Collection[int]) -> None:
        self._edit(lambda editor, image: editor.merge(image, ids), "Drag from one object into another to merge them.")

    def set_class(self, ids: Collection[int], label: int) -> None:
        if (entry := self._session.status.classes[label]).counted:
            self._edit(
                lambda editor, image: editor.set_class({image: ids}, label),
                f"That is {entry.name} already.",
                begin=False,
            )
        else:
            self._bench.say(f"{entry.name} is an area, and has no objects.")

    def cut(self, line: Sequence[Place]) -> None:
        points = [place[::-1] for place in line]
        self._edit(lambda editor, image: editor.cut(image, points), "Drag right across an object to cut it.")

    def set_polygons(self, id: int, polygons: Sequence[np.ndarray]) -> None:
        """Each polygon is N×2 corners as (x, y)."""
        self._edit(lambda editor, image: editor.set_polygons(image, id, polygons), "")

    def predict_again(self) -> None:
        """Let the objects that edits have left alone follow what has been taught since."""
        if image := self._session.image:
            self._session.edit(
                lambda project: project.predictions.unpin(image.id), lambda _: self._bench.labelling.relabel()
            )

    def _edit(
        self, change: Callable[[ObjectEditor, int], Change | None], otherwise: str, *, begin: bool = True
    ) -> None:
        if image := self._session.image:
            self._session.edit(
                pinning(image.id, lambda project: change(project.object_editor, image.id), begin=begin),
                lambda did: self._bench.say(f"{did.text}. Undo takes it back." if did else otherwise),
            )
