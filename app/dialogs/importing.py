"""The dialog that imports labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QImage
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
)

from likewise.core.classes import LabelClass
from likewise.core.errors import LikewiseError, plural
from likewise.core.formats import FORMATS, IMPORT_FORMATS
from likewise.core.project import seed_from

from ..jobs.worker import Job
from ..ui.widgets import label
from .base import FormDialog, UnlabelledBox, announce
from .class_mapping import ClassMapping
from .host import Host
from .import_preview import ImportPreview, preview

if TYPE_CHECKING:
    from likewise.core.batch import Outcome
    from likewise.core.formats import Survey


class ImportDialog(FormDialog):
    """Shows what it finds in the source, and changes nothing until Import is pressed."""

    def __init__(self, bench: Host) -> None:
        super().__init__(bench, "Import labels")
        self._accepted: Callable[[], None] | None = None
        self._asked: tuple[object, ...] = ()
        self.source = self.add_path("Labels", "A folder or file of labels, or a model file", folder=True, file=True)
        self.format = QComboBox()
        self.format.addItem("Recognise it", None)
        for name in IMPORT_FORMATS:
            self.format.addItem(FORMATS[name].title, name)
        self.form.addRow("Format", self.format)
        self.classes = self.add_path("Classes file", "Names or a colour table, if the labels come without", file=True)
        self.unlabelled = UnlabelledBox()
        self.form.addRow("Unlabelled value", self.unlabelled)
        self.complete = QCheckBox("Let predictions fill what the labels leave out")
        self.form.addRow("", self.complete)
        self.preview = ImportPreview()
        self.form.addRow(self.preview)
        self.mapping = ClassMapping()
        self.form.addRow(self.mapping)
        self.form.setRowVisible(self.mapping, False)
        self.mapping.changed.connect(self._remap)
        self._found: Survey | None = None  # before the user's mapping
        self.question, self.replace = label(wrap=True), QComboBox()
        self.replace.addItems(["Keep mine, and import the rest", "Replace my labels of all the imported images"])
        for widget in (self.question, self.replace):
            self.form.addRow(widget)
        self._ask(0)
        self.add_buttons("Import", self._import)
        self.go.setEnabled(False)
        for field in (self.source, self.classes):
            field.textEdited.connect(lambda: self._forget())
            field.editingFinished.connect(self._survey)
        self.format.currentIndexChanged.connect(self._survey)
        self.unlabelled.valueChanged.connect(self._survey)
        self.finished.connect(lambda: bench.session.chores.cancel("survey"))

    def _forget(self, *lines: str) -> None:
        self.bench.session.chores.cancel("survey")
        self._accepted, self._asked = None, ()
        self.go.setEnabled(False)
        self.preview.tell(lines)
        self.form.setRowVisible(self.mapping, False)
        self._ask(0)

    def _ask(self, conflicts: int) -> None:
        self.question.setText(f"Images where these labels differ from yours: {conflicts:,}. Which should stay?")
        self.replace.setCurrentIndex(0)
        for widget in (self.question, self.replace):
            self.form.setRowVisible(widget, conflicts > 0)

    def _survey(self) -> None:
        project, chores = self.project, self.bench.session.chores
        source, classes = self.path_in(self.source), self.path_in(self.classes)
        options = {"format": self.format.currentData(), "classes": classes, "unlabelled": self.unlabelled.chosen}
        if source is None or (source, options) == self._asked or not self.isVisible():
            return

        def work() -> Callable[[], None]:
            from likewise.core.batch import from_model, model_file, survey_for

            if (model := model_file(source)).suffix == ".likewise" and model.is_file():
                seed = from_model(model)
                return partial(self._show_model, model, seed.classes, seed.labeler.engine)
            found = survey_for(project, source, **options, progress=chores.progress)
            return partial(self._take, found, self._examine(found))

        self._forget("Looking…")
        self._asked = source, options
        chores.submit(Job(work, lambda show: show(), self._refuse, title="Looking at the labels", key="survey"))

    def _examine(self, found: Survey) -> Callable[[], None]:
        """Runs off the window's thread, and returns what shows its findings."""
        from likewise.core.batch import conflicts

        differing = len(conflicts(self.project, found, self.bench.session.chores.progress))
        try:
            return partial(self._show, found, differing, preview(found.entries[0], found.classes), "")
        except LikewiseError as error:
            return partial(self._show, found, differing, None, str(error))

    def _take(self, found: Survey, show: Callable[[], None]) -> None:
        ours = [entry.name for entry in self.bench.session.status.classes]
        unmatched = [entry for entry in found.classes if entry.name not in ours] if ours else []
        self._found = found
        self.mapping.offer(unmatched, ours)
        self.form.setRowVisible(self.mapping, bool(unmatched))
        show()

    def _remap(self) -> None:
        assert self._found
        work = partial(self._examine, self._found.mapped(self.bench.session.status.classes, self.mapping.names))
        self.go.setEnabled(False)
        job = Job(work, lambda show: show(), self._refuse, title="Looking at the labels", key="survey")
        self.bench.session.chores.submit(job)

    def _offer(
        self, accepted: Callable[[], None], lines: list[str], classes: Sequence[LabelClass], problem: str
    ) -> None:
        known = {entry.name for entry in self.bench.session.status.classes}
        self.preview.tell(lines, [entry for entry in classes if entry.name not in known], problem)
        self._accepted = accepted
        self.go.setEnabled(True)

    def _show(self, found: Survey, conflicts: int, picture: QImage | None, problem: str) -> None:
        self._offer(partial(self._import_labels, found), found.summary(), found.classes, problem)
        self._ask(conflicts)
        if picture:
            self.preview.illustrate(picture, found.entries[0].name)

    def _show_model(self, model: Path, classes: Sequence[LabelClass], engine: str) -> None:
        bench = self.bench

        def seed() -> None:
            text = f"{model.name} now labels this folder. Paint to teach it more."
            bench.session.edit(lambda project: seed_from(project, model), lambda _: announce(bench, text, []))

        lines = [
            f"Found a model for the {engine} engine.",
            "It will label this folder, and what you paint adds to what it knows. The project keeps a copy.",
        ]
        self._offer(seed, lines, classes, "")

    def _refuse(self, error: Exception) -> None:
        self._forget()
        self.preview.tell([], problem=str(error))
        if not isinstance(error, LikewiseError):
            self.bench.session.failed.emit(error)

    def _import(self) -> None:
        assert self._accepted
        self._accepted()
        self.accept()

    def _import_labels(self, found: Survey) -> None:
        bench, project, complete = self.bench, self.project, self.complete.isChecked()
        replace = self.replace.currentIndex() == 1

        def work() -> Outcome:
            from likewise.core.batch import import_into

            return import_into(project, found, bench.session.chores.progress, complete=complete, replace=replace)

        def done(outcome: Outcome) -> None:

            text = f"Imported the labels of {plural(len(outcome.done), 'image')}."
            if outcome.conflicts and not replace:
                text += f" Yours were kept where they differ, in {plural(len(outcome.conflicts), 'image')}."
            announce(bench, text, list(outcome.failed.values()))

        bench.session.chores.submit(Job(work, done, title="Importing", ended=bench.session.refresh))
