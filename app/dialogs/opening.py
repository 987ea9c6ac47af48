"""Opening projects, and what to offer when one can't be opened or saved."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox

from likewise.core import demo
from likewise.core.errors import LikewiseError
from likewise.core.images import SOURCE_SUFFIXES, is_image
from likewise.core.images.find import scene_names
from likewise.core.images.paths import IMAGE_SUFFIXES, NIFTI_SUFFIXES
from likewise.core.project import FILE_NAME, Backup, Project, ProjectDamaged, ProjectLocked, restore_backup, seed_from

from ..jobs.worker import Job
from ..state.progress import first_unfinished
from .host import Host
from .stacking import StackDialog

RECENT_KEPT = 10


class Opener(QObject):
    recent_changed = Signal()

    def __init__(self, bench: Host) -> None:
        super().__init__(bench.session)
        self._bench, self._session, self._banners = bench, bench.session, bench.banners
        self._backup_failed: str | None = None
        self._session.status_changed.connect(self._warn_if_unsaved)
        self._session.files_skipped.connect(
            lambda note: self._banners.post("skipped", note, "warning") if note else self._banners.remove("skipped")
        )
        for signal in (self._session.image_changed, self._session.infos_changed):
            signal.connect(self._warn_of_file)

    @property
    def recent(self) -> list[Path]:
        stored = self._bench.preferences.value("recent", [], list)
        return [Path(folder) for folder in stored] if isinstance(stored, list) else []

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(
            self._bench.window(), "Open a folder of images", self._last_place()
        ):
            self.open_paths([Path(folder)])

    def choose_images(self) -> None:
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in SOURCE_SUFFIXES)
        paths, _ = QFileDialog.getOpenFileNames(
            self._bench.window(), "Open images", self._last_place(), f"Images ({patterns})"
        )
        self.open_paths([Path(path) for path in paths])

    def choose_stack(self) -> None:
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in IMAGE_SUFFIXES + NIFTI_SUFFIXES)
        place = str(self._session.project.folder) if self._session.project else self._last_place()
        paths, _ = QFileDialog.getOpenFileNames(
            self._bench.window(), "Choose a stack's files", place, f"Images ({patterns})"
        )
        if paths:
            StackDialog(self._bench, [Path(path) for path in paths], lambda stack: self.open_paths([stack])).open()

    def open_demo(self, sample: str) -> None:
        self.open(demo.demo_folder(sample), before=partial(demo.make_demo, sample=sample))

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Open a folder with all its images, or some images alone as a project in the folder that holds them."""
        paths = [path.parent if path.name == FILE_NAME else path for path in map(Path.absolute, paths)]
        images = [path for path in paths if path.name.lower().endswith(SOURCE_SUFFIXES) and is_image(path)]
        project = self._session.project
        if images and project and all(path.is_relative_to(project.folder) for path in images):
            self._session.edit(lambda project: _add(project, images), self._go_to_added)
        elif images:
            self.open(Path(os.path.commonpath([path.parent for path in images])), images=images)
        elif paths and paths[0].is_file():
            self._banners.report(LikewiseError(f"{paths[0]}: neither a folder nor an image."))
        elif paths:
            self.open(paths[0], widen=True)

    def open(
        self,
        folder: Path,
        *,
        images: Sequence[Path] = (),
        widen: bool = False,
        before: Callable[[Path], object] | None = None,
    ) -> None:
        """Open a folder's project. One that began as chosen `images` takes in the others only with `widen`."""
        old = self._session.project
        if old and old.store.file.parent == folder.resolve():
            if widen:
                self._session.widen()
            return
        if not self.may_leave():
            return
        left_at = self._session.image_id

        def work() -> tuple[Project, bool, int | None]:
            if before:
                before(folder)
            new = not Project.exists(folder)
            project = Project(folder)
            if images and new:
                project.store.remember("chosen images", True)
            elif widen and project.store.recall("chosen images"):
                project.store.remember("chosen images", False)
            first = (
                _add(project, images) if images else first_unfinished(project.images(), project.store.recall("image"))
            )
            return project, not project.store.recall("chosen images"), first

        def adopt(opened: tuple[Project, bool, int | None]) -> None:
            project, add_files, first = opened
            self._banners.remove()
            if leaving := self._session.project:
                self._session.editor.submit(Job(lambda: self._session.put_away(leaving, left_at)))
            self._session.adopt(project, add_files=add_files, first=first)
            self._note_recent(project.store.file.parent)
            self._session.edit(lambda project: project.store.other_work(), self._offer_backup)
            self._session.edit(lambda project: project.store.recall(demo.SAMPLE_NOTE), self._show_steps)

        self._session.editor.submit(Job(work, adopt, lambda error: self._refused(folder, error), "Opening"))

    def apply_model(self) -> None:
        """Let a model file label this folder. Strokes then add to what it knows."""
        path, _ = QFileDialog.getOpenFileName(self._bench.window(), "Use a model file", self._last_place())
        if path:
            remark = f"{Path(path).name} now labels this folder. Paint to teach it more."
            self._session.edit(lambda project: seed_from(project, Path(path)), lambda _: self._bench.say(remark))

    def save_elsewhere(self) -> None:
        folder = QFileDialog.getExistingDirectory(
            self._bench.window(), "Save the project in another folder", str(Path.home())
        )
        if folder:

            def saved(_: object) -> None:
                self._note_recent(Path(folder))
                self._bench.say(f"The project is now in {folder}. Its images stay where they are.")
                self._session.refresh()

            self._session.edit(lambda project: project.save_as(folder), saved)

    def may_leave(self) -> bool:
        """Whether the project can be closed. If an export is running, or the disk won't take some work, ask first."""
        if self._bench.labelling.exporting:
            text = "An export is still running. Stop it? The next one to the same folder carries on from there."
            if QMessageBox.question(self._bench.window(), "Exporting", text) != QMessageBox.StandardButton.Yes:
                return False
        project = self._session.project
        if (
            project is None
            or not project.unsaved
            or not (project.history.undo_text or project.history.redo_text)
            or project.store.flush()
        ):
            return True
        box = QMessageBox(
            QMessageBox.Icon.Warning, "Not saved", "Your latest work is not saved.", parent=self._bench.window()
        )
        box.setInformativeText("Save it in another folder, or it will be lost.")
        box.setDetailedText(project.unsaved or "")
        elsewhere = box.addButton("Save elsewhere…", QMessageBox.ButtonRole.AcceptRole)
        discard = box.addButton(QMessageBox.StandardButton.Discard)
        box.addButton(QMessageBox.StandardButton.Cancel)
        box.exec()
        if box.clickedButton() == elsewhere:
            self.save_elsewhere()
            self._session.finish_edits()
            self._note_recent(project.store.file.parent)
        return box.clickedButton() == discard or not project.unsaved

    def _show_steps(self, sample: str | None) -> None:
        if recipe := demo.samples().get(sample or ""):
            self._banners.post("steps", "\n".join(f"{n}.  {step}" for n, step in enumerate(recipe["steps"], 1)))

    def _go_to_added(self, image: int | None) -> None:
        self._session.refresh(then=lambda: self._session.open_image(image))

    def _refused(self, folder: Path, error: Exception) -> None:
        if isinstance(error, ProjectDamaged) and error.backup:
            made = datetime.fromtimestamp(error.backup.stat().st_mtime)
            buttons = {f"Restore the backup of {made:%d %b, %H:%M}": lambda: self.open(folder, before=restore_backup)}
            self._banners.post("open", str(error).partition(" `likewise")[0], "danger", buttons)
        elif isinstance(error, ProjectLocked):
            self._banners.post("open", str(error), "warning", {"Try again": lambda: self.open(folder)})
        else:
            self._banners.report(error)

    def _offer_backup(self, backup: Backup | None) -> None:
        session, project = self._session, self._session.project
        if backup is None or project is None:
            return

        def restore() -> None:
            if self.may_leave():
                session.adopt(None)
                session.editor.submit(Job(project.close))
                self.open(project.store.file.parent, before=lambda folder: restore_backup(folder, backup.path))

        def dismiss() -> None:
            session.edit(
                lambda project: project.store.dismiss_backup(backup), lambda _: self._banners.remove("other work")
            )

        text = f"The {backup} has work that this project lacks. Restoring it keeps the present file beside it."
        self._banners.post("other work", text, "warning", {"Restore it": restore, "Don't ask again": dismiss})

    def _warn_if_unsaved(self) -> None:
        if (failure := self._session.status.backup_failed) != self._backup_failed:
            self._backup_failed = failure
            self._banners.remove("backup")
            if failure:
                self._banners.post("backup", failure, "warning")
        if cause := self._session.status.unsaved:
            buttons = {
                "Try again": lambda: self._session.edit(lambda project: project.store.flush()),
                "Save elsewhere…": self.save_elsewhere,
            }
            self._banners.post("unsaved", f"{cause} Your work is kept in memory.", "danger", buttons, closable=False)
        else:
            self._banners.remove("unsaved")

    def _warn_of_file(self) -> None:
        session, image = self._session, self._session.image
        info = session.infos.get(image.id) if image else None
        if image and info and info.problem == "changed":
            buttons = {
                "Keep the labels": lambda: session.edit(
                    lambda project: project.catalogue.keep_labels(image.id), lambda _: session.reopen()
                ),
                "Start again": lambda: session.edit(lambda project: project.start_again(image.id), self._go_to_added),
            }
            text = f"{info.name} has changed since it was labelled. Its labels are kept, but teach nothing for now."
            self._banners.post("file", text, "warning", buttons, closable=False)
        elif info and info.problem:
            text = f"{info.name} is missing. Its labels are kept, and follow the file if it comes back under any name."
            self._banners.post("file", text, "warning", closable=False)
        elif image and image.error and 0 not in image.shape:
            self._banners.post("file", image.error, "warning", closable=False)
        else:
            self._banners.remove("file")

    def _note_recent(self, folder: Path) -> None:
        folders = [folder, *(other for other in self.recent if other != folder)][:RECENT_KEPT]
        self._bench.preferences.setValue("recent", [str(each) for each in folders])
        self.recent_changed.emit()

    def _last_place(self) -> str:
        return str(self.recent[0].parent if self.recent else Path.home())


def _add(project: Project, images: Sequence[Path]) -> int | None:
    """Add files to a project, and return the id of the first."""
    paths = [(path.parent.resolve() / path.name).relative_to(project.folder).as_posix() for path in images]
    project.add_images(name for path in paths for name in scene_names(project.folder, path))
    return project.find(paths[0])
