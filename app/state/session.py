"""What is open, and the one way in which the window changes it. There are no widgets here."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from likewise.core.arrays import Box
from likewise.core.errors import LikewiseError
from likewise.core.images import skipped_note
from likewise.core.images.channels import Channel, settings_to_json
from likewise.core.project import Change, ImageInfo, Project

from ..jobs.worker import Job, Worker
from .camera import Place
from .display import DisplaySettings, saved_channels
from .progress import first_unfinished
from .status import OpenImage, Status

if TYPE_CHECKING:
    from likewise.core import Result

T = TypeVar("T")
RETRY_MILLISECONDS = 3000
GATHER_SECONDS = 0.1  # of a scan before it shows any image, so that a folder opens on the first of its list


class Session(QObject):
    project_changed = Signal()  # `project` is another one, or None
    status_changed = Signal()
    classes_changed = Signal()  # the classes or groups of `status`
    settings_changed = Signal()  # the engine settings of `status`
    training_changed = Signal()  # anything that predictions depend on
    edited = Signal(object)  # a Change, after `status` and `infos` have caught up with it
    images_listed = Signal()  # `infos` gained or lost images, or was read again
    infos_changed = Signal()  # some of `infos`
    order_changed = Signal()
    image_chosen = Signal()  # `image_id` changed; `image` follows when its file has been opened
    image_changed = Signal()
    place_wanted = Signal(object)  # a Box of the open image that should be brought into view
    class_chosen = Signal()
    class_picked = Signal()  # by the user, and not because the classes changed
    result_arrived = Signal(object)  # each Result for the open image, once it is in `results`
    result_changed = Signal()  # `result`
    selection_changed = Signal()
    pointer_moved = Signal()
    display_changed = Signal()
    channels_saved = Signal()  # pictures that were made with `saved_channels` are out of date
    files_skipped = Signal(str)  # a line on what the folder has that can't be read, whenever that changes
    failed = Signal(object)  # an exception for the user to see

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.project: Project | None = None
        self.status = Status()
        self.infos: dict[int, ImageInfo] = {}
        """Every image by id. `stale` is as of its last reading; ask the project on a worker for the truth."""
        self.order: list[int] = []
        """The ids in the image list, as filtered and sorted."""
        self.entries: dict[str, int] = {}
        """`order` with a stack or film as one entry: for each path, the image at which to open it."""
        self.image_id: int | None = None
        self.image: OpenImage | None = None
        self.current_class = 0
        self.results: list[Result] = []
        """The iterations of the latest labelling of the open image."""
        self.result: Result | None = None
        """The one on show."""
        self.selection: frozenset[int] = frozenset()
        """The ids of the selected objects of the open image."""
        self.pointer: Place | None = None
        self.display = DisplaySettings()
        self.workers: list[Worker] = []
        self.editor = self.new_worker("editor")
        """Runs every change to the project, in order. Use `edit`."""
        self.reader = self.new_worker("reader")
        """For short reads and sums that the user is waiting for."""
        self.chores = self.new_worker("chores")
        """For long work that needs no engine, such as imports."""
        self._scanner, self._opener = self.new_worker("scanner"), self.new_worker("opener")
        self._adding, self._skipped = True, ""
        self._rescan = QTimer(self, singleShot=True)
        self._rescan.timeout.connect(self.scan)
        self._retry = QTimer(self, singleShot=True, interval=RETRY_MILLISECONDS)
        self._retry.timeout.connect(lambda: self.edit(lambda project: project.store.flush()))

    def adopt(self, project: Project | None, *, add_files: bool = True, first: int | None = None) -> None:
        """Work on another project. The old one is the caller's to close, on the editor, after its waiting edits."""
        for worker in self.workers:
            if worker is not self.editor:
                worker.cancel()
        self._rescan.stop()
        self._skipped = ""
        self.project, self._adding, self.infos, self.order, self.current_class = project, add_files, {}, [], 0
        self.display = replace(self.display, channels=saved_channels(project) if project else {})
        self.open_image(None)
        self._take(Status())
        self.project_changed.emit()
        self.images_listed.emit()
        self.open_image(first)
        self.refresh([] if first is None else [first])
        self.refresh(then=self.scan)

    def edit(self, change: Callable[[Project], T], done: Callable[[T], object] | None = None) -> Job | None:
        """Call `change(project)` on the editor's thread, catch up with it, and then call `done` with its answer."""
        project = self.project
        if project is None:
            return None

        def work() -> tuple[T, Status, list[ImageInfo]]:
            answer = change(project)
            images = answer.images if isinstance(answer, Change) else ()
            return answer, Status.of(project), [project.info(image) for image in images]

        def finish(outcome: tuple[T, Status, list[ImageInfo]]) -> None:
            answer, status, infos = outcome
            if project is not self.project:
                return
            regrouped = set(status.codes) != set(self.status.codes)
            self._note(infos)
            self._take(status)
            if regrouped and isinstance(answer, Change):
                self.refresh([image for image, info in self.infos.items() if info.state != "untouched"])
            if isinstance(answer, Change):
                self.edited.emit(answer)
            if done:
                done(answer)

        return self.editor.submit(Job(work, finish))

    def explaining(self, show: Callable[[str], object]) -> Callable[[Exception], object]:
        """A job's `failed` that has a refusal shown in place, and reports any other error as usual."""
        return lambda error: show(str(error)) if isinstance(error, LikewiseError) else self.failed.emit(error)

    def new_worker(self, name: str) -> Worker:
        """One more thread, which is cancelled and closed with the others."""
        self.workers.append(worker := Worker(name, self))
        worker.failed.connect(self.failed)
        return worker

    def configure(self, **changes: Any) -> None:
        """Change the project's engine settings: `engine`, `options`, `scale` or `model`."""
        self.edit(lambda project: project.configure(**changes))

    def refresh(self, images: Iterable[int] | None = None, then: Callable[[], object] | None = None) -> None:
        """Read the status and some images again, or all, after the project was changed other than by `edit`."""
        chosen = None if images is None else list(images)

        def read(project: Project) -> dict[int, ImageInfo]:
            with project.steady():
                known = None if chosen is None else set(project.catalogue.ids()).intersection(chosen)
                return {info.id: info for info in (project.images() if known is None else map(project.info, known))}

        def finish(infos: dict[int, ImageInfo]) -> None:
            if chosen is None:
                self.infos = infos
                if self.image_id not in infos:
                    self.open_image(first_unfinished(infos.values()))
                elif self.image and (file := self.image.file) and not _is_at(file.path, infos.get(self.image.id)):
                    self.reopen()  # it was renamed, or has become a plane of a stack
                self.images_listed.emit()
            self._note(() if chosen is None else infos.values())
            if then:
                then()

        self.edit(read, finish)

    def scan(self) -> None:
        """Look for new, moved and changed files. It repeats by itself, the more seldom the longer it takes."""
        project, adding, count = self.project, self._adding, len(self.infos)
        if project is None or self._scanner.jobs:
            return

        def work() -> tuple[bool, float]:
            start, revision = time.monotonic(), project.store.revision
            found: list[ImageInfo] = []
            for new in project.catalogue.scan(add=adding, progress=self._scanner.progress):
                self._scanner.progress("Finding images", 0, 0)
                found += map(project.info, new)
                if time.monotonic() - start > GATHER_SECONDS:
                    self._scanner.send(self._add, project, found)
                    found = []
            if found:
                self._scanner.send(self._add, project, found)
            changed = project.store.revision != revision or len(project.catalogue.ids()) != count
            changed |= project.store.backup_failed != self.status.backup_failed
            return changed, time.monotonic() - start

        def finish(outcome: tuple[bool, float]) -> None:
            changed, seconds = outcome
            if changed:
                self.refresh(then=self._reopen_if_changed)
            if adding and (note := skipped_note(project.catalogue.skipped)) != self._skipped:
                self._skipped = note
                self.files_skipped.emit(note)
            self._rescan.start(round(1000 * max(3, 30 * seconds)))

        def failed(error: Exception) -> None:
            self._rescan.start(RETRY_MILLISECONDS * 10)
            self.failed.emit(error)

        self._scanner.submit(Job(work, finish, failed, title="" if count else "Finding images"))

    def widen(self) -> None:
        """Take in the whole folder, in a project that began as some chosen images."""
        self._adding = True
        self.edit(lambda project: project.store.remember("chosen images", False), lambda _: self.scan())

    def open_image(self, image: int | None, show: Box | None = None, select: Iterable[int] = ()) -> None:
        """Go to an image, bring a box of it into view, and select objects there."""
        project = self.project
        if image == self.image_id and self.image and self.image.id == image:
            if show:
                self.place_wanted.emit(show)
            self.select(select or self.selection)
            return
        self.image_id = image
        if (info := self.infos.get(image or 0)) and info.path in self.entries:
            self.entries[info.path] = info.id
        self.image_chosen.emit()
        if project is None or image is None:
            self._opener.cancel()
            self._show(None, None)
        else:
            self._opener.submit(
                Job(lambda: OpenImage.of(project, image), lambda new: self._show(new, show, select), key="open")
            )

    def reopen(self) -> None:
        image, self.image_id = self.image_id, None
        self.open_image(image)

    def neighbour(self, offset: int) -> int | None:
        """The image so many places on in the list, if there is one."""
        try:
            place = self.order.index(self.image_id) + offset  # type: ignore[arg-type]
        except ValueError:
            place = 0
        return self.order[place] if 0 <= place < len(self.order) else None

    def step(self, offset: int) -> None:
        if (image := self.neighbour(offset)) is not None:
            self.open_image(image)

    @property
    def entry(self) -> int | None:
        """The open image's place in `entries`."""
        info = self.infos.get(self.image_id or 0)
        return list(self.entries).index(info.path) if info and info.path in self.entries else None

    def step_entry(self, offset: int) -> None:
        """As `step`, but past all the planes of a stack."""
        place = 0 if (entry := self.entry) is None else entry + offset
        if 0 <= place < len(self.entries):
            self.open_image(list(self.entries.values())[place])

    def set_order(self, order: list[int]) -> None:
        self.order, self.entries = order, {}
        for info in filter(None, map(self.infos.get, order)):
            self.entries.setdefault(info.path, info.id)
        self.order_changed.emit()

    def choose_class(self, index: int) -> None:
        if 0 <= index < len(self.status.classes):
            self.current_class = index
            self.class_chosen.emit()
            self.class_picked.emit()

    def show_result(self, result: Result | None) -> None:
        """Show one of `results`. The next to arrive takes its place."""
        self.result = result
        self.result_changed.emit()

    def select(self, ids: Iterable[int]) -> None:
        if (selection := frozenset(ids)) != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def point_at(self, place: Place | None) -> None:
        self.pointer = place
        self.pointer_moved.emit()

    def set_display(self, **changes: Any) -> None:
        self.display = replace(self.display, **changes)
        self.display_changed.emit()

    def set_channels(self, key: str, channels: tuple[Channel, ...], *, save: bool = True) -> None:
        """Set how the images of one `channel_key` are shown."""
        self.set_display(channels={**self.display.channels, key: channels})
        if save:
            stored = settings_to_json(self.display.channels)
            self.edit(lambda project: project.store.remember("channels", stored), lambda _: self.channels_saved.emit())

    def finish_edits(self) -> None:
        """Wait until the editor has made every change that was asked for."""
        finished = threading.Event()
        if self.project:
            self.editor.submit(Job(finished.set))
            finished.wait()

    def close(self) -> None:
        """Finish the waiting edits, and close the project."""
        self._rescan.stop()
        self._retry.stop()
        for worker in self.workers:
            if worker is not self.editor:
                worker.cancel()
            worker.close()
        self.editor.join()
        if self.project:
            self.put_away(self.project, self.image_id)
            self.project = None

    @staticmethod
    def put_away(project: Project, image: int | None) -> None:
        """Close a project, so that it opens again at `image`."""
        if image is not None:
            project.store.remember("image", image)
        project.close()

    def _show(self, image: OpenImage | None, box: Box | None, select: Iterable[int] = ()) -> None:
        if image and image.file and self.image and self.image.file and image.file.path == self.image.file.path:
            select = select or self.selection  # an object has one id through its stack
        self.image, self.results, self.result, self.pointer = image, [], None, None
        self.select(select)
        self.image_changed.emit()
        self.result_changed.emit()
        if image:
            self.refresh([image.id])
        if box:
            self.place_wanted.emit(box)

    def _reopen_if_changed(self) -> None:
        image = self.image
        if image and image.id == self.image_id and (not image.file or self.infos[image.id].problem):
            self.reopen()

    def _add(self, project: Project, infos: list[ImageInfo]) -> None:
        if project is self.project:
            self.infos.update((info.id, info) for info in infos)
            if self.image_id is None:
                self.open_image(first_unfinished(infos))
            self.images_listed.emit()

    def _note(self, infos: Iterable[ImageInfo]) -> None:
        if changed := {info.id: info for info in infos if self.infos.get(info.id) != info}:
            self.infos.update(changed)
            self.infos_changed.emit()

    def _take(self, status: Status) -> None:
        old, self.status = self.status, status
        if status.unsaved and not self._retry.isActive():
            self._retry.start()
        if status == old:
            return
        if status.codes != old.codes:
            code = old.codes[self.current_class] if self.current_class < len(old.codes) else None
            nearest = max(min(self.current_class, len(status.codes) - 1), 0)
            self.current_class = status.codes.index(code) if code in status.codes else nearest
        if status.codes != old.codes or (old.can_label and not status.can_label):
            self.results = []
            self.show_result(None)
        if not old.classes and status.has_objects:  # the first class is then the background, which needs no paint
            self.current_class = [entry.counted for entry in status.classes].index(True)
        if (status.classes, status.groups) != (old.classes, old.groups):
            self.classes_changed.emit()
            self.class_chosen.emit()
        if status.settings != old.settings:
            self.settings_changed.emit()
        self.status_changed.emit()
        if status.fingerprint != old.fingerprint:
            self.training_changed.emit()


def _is_at(path: Path, info: ImageInfo | None) -> bool:
    return info is None or path.as_posix().endswith(f"/{info.path}")
