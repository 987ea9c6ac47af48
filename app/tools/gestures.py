"""What tools and commands do to the labels. Each call is one undoable step, made on the editor's thread."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from likewise.core.arrays import UNLABELLED, Box
from likewise.core.errors import LikewiseError
from likewise.core.project import Change, LabelEditor, Project

from ..canvas.frames import CanvasFrame
from ..canvas.objects import ObjectView
from ..canvas.shapes import LazyMask, Raster, Shape, Stroke, Without, resampled
from ..canvas.widget import Canvas, Ink
from ..dialogs.host import Host
from ..jobs.labelling import EngineContext
from ..state.camera import HUGE_PIXELS, Area
from .object_edits import ObjectEdits, painting


class Gestures:
    def __init__(self, bench: Host, canvas: Canvas) -> None:
        self._bench, self._session, self._canvas = bench, bench.session, canvas
        self.objects = ObjectEdits(bench)

    def paint(self, frame: CanvasFrame, shape: Shape, value: int, ink: Ink | None = None) -> None:
        """Paint a class id or IGNORED, or erase with UNLABELLED. What is shown as a locked class is spared.

        With a counted class it may add or extend an object instead, and the eraser may trim one: see `painting`.
        """
        image, status = frame.request.image.id, frame.request.status
        on_objects = painting(frame, shape, value, self._session.selection)
        if len(status.classes) == 1 and value == 0 and not on_objects and not isinstance(shape, Stroke):
            self.objects.offer_counting(frame.request.image, shape)
        locked = [index for index, entry in enumerate(status.classes) if entry.locked and index != value]
        if locked and value != UNLABELLED:
            shape = Without(shape, Raster(frame.area, np.isin(frame.shown, locked)))

        def paint(project: Project) -> Change | None:
            check_classes(project, status.codes)
            if on_objects:
                return on_objects(project)
            return project.paint(image, shape.box, LazyMask(shape, shape.box), value)

        self._edit(paint, ink)

    def withdraw(self, frame: CanvasFrame, shape: Shape, ink: Ink | None = None) -> None:
        image = frame.request.image.id
        self._edit(lambda project: project.editor.withdraw(image, shape.box, LazyMask(shape, shape.box)), ink)

    def accept_region(self, frame: CanvasFrame, shape: Shape, ink: Ink | None = None) -> None:
        box = shape.box.clipped(Box.whole(frame.request.image.shape))
        if ink:
            self._canvas.dry_ink(ink)
        if not box.empty:
            self._accept(frame, box, LazyMask(shape, box), lambda: None)

    def accept_and_go_on(self) -> None:
        """Accept the image as it is shown. Of a huge one, accept what is in view and stay."""
        frame, session = self._canvas.current, self._session
        if frame is None or frame.request.image.id != session.image_id:
            return
        image = frame.request.image
        if image.huge:
            self._accept(
                frame, self._canvas.camera.visible(), None, lambda: self._bench.say("Accepted what is in view.")
            )
            return

        self._accept(frame, Box.whole(image.shape), None, lambda: self.go_on(image.id, "Accepted."))

    def go_on(self, image: int, verdict: str) -> None:
        """Open the next image after a verdict, unless the user has gone elsewhere meanwhile."""
        if self._session.image_id == image:
            self._bench.say(verdict + " That was the last image in the list." * (self._session.neighbour(1) is None))
            self._session.step(1)

    def undo(self) -> None:
        self._session.edit(lambda project: project.undo(), lambda change: self._show("Undid", change))

    def redo(self) -> None:
        self._session.edit(lambda project: project.redo(), lambda change: self._show("Redid", change))

    def on_image(self, change: Callable[[LabelEditor, int], Change | None], otherwise: str) -> None:
        """Change the whole open image, or say why there was nothing to change."""
        if (image := self._session.image_id) is not None:
            self._session.edit(
                lambda project: change(project.editor, image), lambda did: did or self._bench.say(otherwise)
            )

    def _accept(self, frame: CanvasFrame, box: Box, mask: LazyMask | None, then: Callable[[], object]) -> None:
        image, codes = frame.request.image, frame.request.status.codes

        def accept(labels: np.ndarray, codes: tuple[int, ...]) -> None:
            def change(project: Project) -> Change | None:
                check_classes(project, codes)
                return project.accept(image.id, box, labels, mask)

            self._session.edit(change, lambda _: then())

        def label(context: EngineContext) -> tuple[np.ndarray, tuple[int, ...]]:
            """What is on screen is coarser than the image, so the labels are needed again in full."""
            project, (labeler, source), owner = context.project, context.taught(), context.project_labeler
            if owner.is_stale(image.id) and box == Box.whole(image.shape):
                owner.predict(image.id, context.progress)
            if not owner.is_stale(image.id):
                return project.layers.predicted(image.id)[box.slices], source.codes
            labels, query = np.full(box.shape, UNLABELLED, np.int16), owner.query(image.id)
            parts = [part for region in labeler.regions(image.shape) if not (part := region.clipped(box)).empty]
            for done, part in enumerate(parts):
                context.progress("Accepting", done, len(parts))
                labels[part.within(box).slices] = labeler.label(query.image, part, **query.options(labeler)).labels
            classes = frame.request.status.classes
            return ObjectView.of(frame.objects.all, classes, Area(box)).imposed_on(labels, classes), source.codes

        result = frame.request.result
        in_full = (
            result and result.settled and result.step == frame.area.step == 1 and box.clipped(result.region) == box
        )
        if not (frame.predicted >= 0).any() and (frame.held == UNLABELLED).any():
            self._bench.say("There is no prediction to accept yet.")
        elif Area(box).huge:
            self._bench.say(f"Zoom in first: Accept covers at most {HUGE_PIXELS // 10**6} megapixels at a time.")
        elif (
            image.large
            and not (in_full and frame.area.covers(Area(box)))
            and image.file
            and frame.request.status.can_label
        ):
            self._bench.labelling.submit(label, lambda answer: accept(*answer), title="Accepting")
        else:
            accept(resampled(frame.predicted, frame.area, Area(box), UNLABELLED), codes)

    def _edit(self, change: Callable[[Project], Change | None], ink: Ink | None) -> None:
        job = self._session.edit(change)
        if job and ink:
            job.ended = lambda: self._canvas.dry_ink(ink, self._session.status.revision)

    def _show(self, verb: str, change: Change | None) -> None:
        """Go to where an undo or redo took effect, so that nothing changes unseen."""
        if change is None:
            return
        self._bench.say(f"{verb}: {change.text}")
        if len(change.images) == 1:
            here, camera = change.images[0] == self._session.image_id, self._canvas.camera
            hidden = change.box and change.box.clipped(camera.visible()).empty
            if not here or hidden:
                self._session.open_image(change.images[0], change.box if here else None)


def check_classes(project: Project, codes: tuple[int, ...]) -> None:
    if project.predictions.source().codes[: len(codes)] != codes:
        raise LikewiseError("The classes changed while that gesture was being made, so it was left out.")
