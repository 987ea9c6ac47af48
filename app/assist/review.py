"""Review mode: a verdict on each image by key, the least confident first, or on the most confident all at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from likewise.core.project import Change, ImageInfo

from ..dialogs.base import announce
from ..jobs.labelling import EngineContext
from ..jobs.worker import Job
from ..panels.base import PanelHost
from ..state.progress import by_name
from ..ui.actions import Command

FILTER, SORT = "To review", "Least confident"
KEYS = "Reviewing, the unfamiliar and least confident first. Enter accepts an image, and Delete rejects it."


def awaits_review(info: ImageInfo) -> bool:
    from likewise.core import assist

    return assist.awaits_review(info)


class Review:
    """The image list is the queue, so accepting works as it does outside this mode."""

    def __init__(self, bench: PanelHost) -> None:
        self._bench, self._session = bench, bench.session
        self._before: tuple[str, str] | None = None  # the list's filter and order, while the mode is on
        run = partial(self._label_all, lambda _: bench.say("Labelling is done."))
        tip = "Bring every image's prediction up to date."
        bench.commands.add(
            Command("label_all", "Images", "Label all", run, ("Ctrl+R",), "play-outline", tip, None, "all")
        )
        tip = "Label all images, and go through them from the least confident."
        self.action = bench.commands.add(
            Command("review", "Images", "Review", self._switch, ("Shift+R",), "eye-check-outline", tip, False, "assist")
        )
        tip = "Mark this image as needing work, and open the next. Accepting in bulk passes it by."
        keys = ("Del", "Ctrl+Backspace")
        reject = Command("reject", "Edit", "Reject and go on", self.reject, keys, "close", tip, section="image")
        bench.commands.add(reject).setAutoRepeat(False)
        self._session.image_changed.connect(self._show_whole)
        self._session.project_changed.connect(lambda: self._before and self._switch(False))

    def _show_whole(self) -> None:
        """A verdict is on all of an image, so the zoom of the one before must not carry over."""
        if self._before and self._session.image:
            self._bench.canvas.fit()

    def reject(self) -> None:
        session = self._session
        if session.image and (image := session.image.id) == session.image_id:
            session.edit(
                lambda project: project.reject(image), lambda _: self._bench.gestures.go_on(image, "Rejected.")
            )

    def accept_above(self, confidence: float) -> None:
        """The predictions are brought up to date first, so that it is their present confidence that counts."""
        session = self._session

        def accept(engine: str) -> None:
            """Off the editor's thread, which painting needs. The empty edit then catches up with it."""
            project = session.project
            assert project
            work = partial(project.accept_above, confidence, session.chores.progress, engine=engine)
            job = Job(work, lambda change: session.edit(lambda _: change, tell), title="Accepting")
            job.ended = lambda: job.cancelled and session.refresh()
            session.chores.submit(job)

        def tell(change: Change | None) -> None:
            count = len(change.images) if change else 0
            self._bench.listing.refresh()
            self._bench.say(
                f"Accepted {count:,} in bulk. They teach nothing. Undo takes all of them back."
                if count
                else f"No familiar image is {confidence:.0%} confident now."
            )

        self._label_all(accept)

    def _switch(self, on: bool) -> None:
        bench, listing = self._bench, self._bench.listing
        if on and (job := self._label_all(lambda _: None)):
            self._before = listing.filter, listing.sort
            job.ended = lambda: self._session.refresh(then=self._begin)  # if cancelled, with what it has labelled
        elif self._before:
            (shown, order), self._before = self._before, None
            bench.labelling.worker.cancel("Labelling all images")
            bench.banners.remove("review")
            listing.choose(filter=shown, sort=order if order in listing.sorts else "By name")
            listing.remove_filter(FILTER)
        self.action.setChecked(self._before is not None)

    def _begin(self) -> None:
        bench, infos = self._bench, list(self._session.infos.values())

        def first() -> ImageInfo | None:
            return min(filter(awaits_review, infos), key=lambda info: (info.review_rank, by_name(info)), default=None)

        def show(info: ImageInfo | None) -> None:
            if self._before and info:
                bench.listing.filters[FILTER] = awaits_review
                bench.listing.choose(filter=FILTER, sort=SORT)
                bench.banners.post("review", KEYS, "hint", {"Finish": lambda: self._switch(False)}, closable=False)
                self._session.open_image(info.id)
                self._show_whole()
            elif self._before:
                self._switch(False)
                bench.say("No image awaits review.")

        self._session.reader.submit(Job(first, show))

    def _label_all(self, then: Callable[[str], object]) -> Job | None:
        """`then` is given the name of the engine that did it."""
        if not self._session.status.can_label:
            self._bench.say("Paint strokes of two classes first.")
            return None

        def work(context: EngineContext) -> str:
            from likewise.core.batch import label_all

            if (outcome := label_all(context.project, context.project_labeler, context.progress)).failed:
                context.send(
                    announce, self._bench, f"Images labelled: {len(outcome.done):,}.", [*outcome.failed.values()]
                )
            return context.labeler.engine

        return self._bench.labelling.batch("Labelling all images", work, then)
