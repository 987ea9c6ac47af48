"""The dialogs that import labels and export them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from likewise.core.errors import LikewiseError
from likewise.core.formats import FORMATS, IMPORT_FORMATS
from likewise.core.project import seed_from

from ..jobs.worker import Job
from ..ui.actions import Command
from ..ui.widgets import button, icon_button, label, row
from .host import Host
from .import_preview import ImportPreview, preview

if TYPE_CHECKING:
    from likewise.core.batch import Outcome, ProjectLabeler
    from likewise.core.classes import LabelClass
    from likewise.core.formats import Report, Survey


def install(bench: Host) -> None:
    for name, text, dialog, key, picture in (
        ("import", "Import labels…", ImportDialog, "Ctrl+I", "tray-arrow-down"),
        ("export", "Export…", ExportDialog, "Ctrl+E", "export-variant"),
    ):
        bench.commands.add(Command(name, "File", text, partial(_open, dialog, bench), (key,), picture, section="io"))


def _open(dialog: Callable[[Host], QDialog], bench: Host) -> None:
    dialog(bench).open()


def announce(bench: Host, text: str, failed: Sequence[str], **buttons: Callable[[], object]) -> None:
    """Says how a job on many images ended, and which of them it had to leave out."""
    if failed:
        text += f" {len(failed):,} left out: {failed[0]}"
    if len(failed) > 1:
        buttons["List them"] = partial(_list, bench, failed)
    bench.banners.post("files", text, "warning" if failed else "hint", buttons)


def _list(bench: Host, lines: Sequence[str]) -> None:
    dialog = _Dialog(bench, "Left out")
    dialog.form.addRow(QPlainTextEdit(plainText="\n".join(lines), readOnly=True))
    dialog.open()


class UnlabelledBox(QSpinBox):
    """The mask value that means no class."""

    def __init__(self, prefix: str = "") -> None:
        super().__init__(minimum=-1, maximum=65535, value=-1, prefix=prefix)
        self.setSpecialValueText(f"{prefix}255, as usual")
        self.setToolTip("With 0, as napari, ilastik and Labkit save masks, 1 is the first class.")
        self.setKeyboardTracking(False)

    @property
    def chosen(self) -> int | None:
        return self.value() if self.value() >= 0 else None


class _Dialog(QDialog):
    def __init__(self, bench: Host, title: str) -> None:
        super().__init__(bench.window())
        assert bench.session.project
        self.bench, self.project = bench, bench.session.project
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(620)
        self.form = QFormLayout(self)
        self.form.setContentsMargins(20, 18, 20, 16)
        self.form.setSpacing(10)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add_path(self, title: str, hint: str, *, folder: bool = False, file: bool = False) -> QLineEdit:
        field = QLineEdit(placeholderText=hint)

        def browse(pick: Callable[[QWidget, str, str], str]) -> None:
            if chosen := pick(self, title, str(self.path_in(field) or self.project.folder)):
                field.setText(chosen)
                field.editingFinished.emit()

        line = row(field)
        if folder:
            line.addWidget(
                icon_button("folder-outline", "Choose a folder", lambda: browse(QFileDialog.getExistingDirectory))
            )
        if file:
            line.addWidget(
                icon_button(
                    "file-outline",
                    "Choose a file",
                    lambda: browse(lambda *where: QFileDialog.getOpenFileName(*where)[0]),
                )
            )
        self.form.addRow(title, line)
        return field

    def path_in(self, field: QLineEdit) -> Path | None:
        """A relative path counts from the project's folder."""
        text = field.text().strip().strip('"')  # Windows quotes a path that is copied
        return self.project.folder / Path(text).expanduser() if text else None

    def add_buttons(self, text: str, run: Callable[[], object]) -> None:
        self.go, cancel = button(text, run, "primary"), button("Cancel", self.reject)
        cancel.setAutoDefault(False)
        self.form.addRow(row(None, cancel, self.go))
        self.go.setDefault(True)


class ExportDialog(_Dialog):
    def __init__(self, bench: Host) -> None:
        super().__init__(bench, "Export")
        infos, last = bench.session.infos.values(), bench.preferences
        self.format, self.about = QComboBox(), label(role="muted")
        for name, format in FORMATS.items():
            self.format.addItem(format.title, name)
        self.format.setCurrentIndex(max(self.format.findData(last.value("export/format")), 0))
        self.scope = QComboBox()
        self._reviewed = sum(info.reviewed for info in infos)
        rejected = sum(info.state == "rejected" for info in infos)
        but = f" but the {rejected:,} rejected" if rejected else ""
        self.scope.addItems([f"All {len(infos):,}{but}, with fresh predictions", f"Reviewed only ({self._reviewed:,})"])
        self.coco = QComboBox()
        self.coco.addItem("As imported, or else compressed RLE", None)
        for title, name in (("Compressed RLE", "rle"), ("Uncompressed RLE", "counts"), ("Polygons", "polygons")):
            self.coco.addItem(title, name)
        self.exact, self.boxes = QCheckBox("Polygons follow every pixel"), QCheckBox("Boxes only")
        self.grey, self.images = QCheckBox("Plain grey masks"), QCheckBox("Upright copies of the images")
        self.validation = QSpinBox(maximum=90, singleStep=5, suffix=" % of the images")
        self.validation.setSpecialValueText("No split")
        for title, widget in (("Format", self.format), ("", self.about), ("Images", self.scope)):
            self.form.addRow(title, widget)
        self.out = self.add_path("To folder", "", folder=True)
        for title, widget in (
            ("Outlines", self.coco),
            ("", self.exact),
            ("", self.boxes),
            ("Validation", self.validation),
            ("", self.images),
            ("", self.grey),
        ):
            self.form.addRow(title, widget)
        self.add_buttons("Export", self._export)
        self._suggested = ""
        self.format.currentIndexChanged.connect(self._format_chosen)
        self.scope.currentIndexChanged.connect(self._suggest_folder)
        self.out.textChanged.connect(self._allow)
        self._format_chosen()

    def _format_chosen(self) -> None:
        name = self.format.currentData()
        self.about.setText(FORMATS[name].about)
        for option in ("grey", "images", "validation", "coco", "exact", "boxes"):
            self.form.setRowVisible(getattr(self, option), option in FORMATS[name].options)
        self.scope.setEnabled(name != "model")
        self._suggest_folder()
        self.adjustSize()

    @property
    def _reviewed_only(self) -> bool:
        return self.scope.isEnabled() and self.scope.currentIndex() == 1

    def _suggest_folder(self) -> None:
        if self.out.text() == self._suggested:
            name = self.format.currentData() + ("-reviewed" if self._reviewed_only else "")
            self._suggested = str(self.project.folder / "exports" / name)
            self.out.setText(self._suggested)
        self._allow()

    def _allow(self) -> None:
        self.go.setEnabled(bool(self.out.text().strip()) and not (self._reviewed_only and not self._reviewed))

    def _export(self) -> None:
        bench, name, out = self.bench, self.format.currentData(), self.path_in(self.out)
        assert out
        offered = FORMATS[name].options
        options: dict[str, Any] = {
            "grey": "grey" in offered and self.grey.isChecked(),
            "images": "images" in offered and self.images.isChecked(),
            "validation": self.validation.value() / 100 if "validation" in offered else 0.0,
            "coco": self.coco.currentData(),
            "exact": "exact" in offered and self.exact.isChecked(),
            "boxes": "boxes" in offered and self.boxes.isChecked(),
        }
        reviewed = self._reviewed_only

        def work(labeler: ProjectLabeler) -> Report:
            from likewise.core.batch import export_project
            from likewise.core.formats import Options

            chosen: dict[str, Any] = {"reviewed_only": reviewed, "labeler": labeler, "progress": labeler.progress}
            return export_project(labeler.project, name, out, Options(**options), **chosen)

        def done(report: Report) -> None:
            show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(str(out)))
            announce(bench, " ".join([f"Exported to {out}.", *report.notes]), report.failed, **{"Show folder": show})

        bench.preferences.setValue("export/format", name)
        bench.labelling.from_snapshot(f"Exporting to {out.name}", work, done)
        self.accept()


class ImportDialog(_Dialog):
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
            from likewise.core.batch import conflicts, from_model, model_file, survey_for

            if (model := model_file(source)).suffix == ".likewise" and model.is_file():
                seed = from_model(model)
                return partial(self._show_model, model, seed.classes, seed.labeler.engine)
            found = survey_for(project, source, **options, progress=chores.progress)
            differing = len(conflicts(project, found, chores.progress))
            try:
                return partial(self._show, found, differing, preview(found.entries[0], found.classes), "")
            except LikewiseError as error:
                return partial(self._show, found, differing, None, str(error))

        self._forget("Looking…")
        self._asked = source, options
        chores.submit(Job(work, lambda show: show(), self._refuse, title="Looking at the labels", key="survey"))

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
            from likewise.core.formats.found import counted

            text = f"Imported the labels of {counted(len(outcome.done), 'image')}."
            if outcome.conflicts and not replace:
                text += f" Yours were kept where they differ, in {counted(len(outcome.conflicts), 'image')}."
            announce(bench, text, list(outcome.failed.values()))

        bench.session.chores.submit(Job(work, done, title="Importing", ended=bench.session.refresh))
