"""The dialogs that import labels and export them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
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

from ..core.classes import make_classes, read_classes
from ..core.errors import LikewiseError
from .actions import Command
from .widgets import button, icon_button, label, row
from .worker import Job

if TYPE_CHECKING:
    from ..core.batch import Outcome
    from ..core.formats import Report, Survey
    from .labelling import Context
    from .workbench import Workbench

# Each format's title, what it is for, and the options that apply to it.
_SET = "images split"
FORMATS = {
    "masks": ("Masks (PNG)", "A class id for each pixel, with a palette. 255 is unlabelled.", f"grey {_SET}"),
    "colour": ("Colour masks", "RGB pictures and a colour table, as CamVid and CVAT have.", _SET),
    "tiff": ("TIFF masks", "Keeps stacks, pixel size and georeferencing, for Fiji and QGIS.", f"grey {_SET}"),
    "voc": ("PASCAL VOC", "SegmentationClass masks, image lists and a label map.", f"grey {_SET}"),
    "coco": ("COCO", "One JSON file, with an annotation for each object.", f"coco {_SET}"),
    "labelme": ("labelme", "A JSON file of polygons for each image.", _SET),
    "yolo": ("YOLO", "Polygons and data.yaml. Unlabelled pixels become background.", _SET),
    "cityscapes": ("Cityscapes", "Id, training id and colour masks under gtFine.", _SET),
    "npy": ("NumPy arrays", "An int16 array for each image. -1 is unlabelled.", _SET),
    "probabilities": ("Probabilities (TIFF)", "A float band for each class.", _SET),
    "overlay": ("Overlay pictures", "Each image tinted with its labels, to look at.", ""),
    "model": ("Model file", "What was taught, to label other folders without these images.", ""),
}


def install(bench: Workbench) -> None:
    for name, text, dialog, key, picture in (
        ("import", "Import labels…", ImportDialog, "Ctrl+I", "tray-arrow-down"),
        ("export", "Export…", ExportDialog, "Ctrl+E", "export-variant"),
    ):
        bench.commands.add(Command(name, "File", text, partial(_open, dialog, bench), (key,), picture, section="io"))


def _open(dialog: Callable[[Workbench], QDialog], bench: Workbench) -> None:
    dialog(bench).open()


def announce(bench: Workbench, text: str, failed: Sequence[str], **buttons: Callable[[], object]) -> None:
    """Says how a job on many images ended, and which of them it had to leave out."""
    if failed:
        text += f" {len(failed):,} left out: {failed[0]}"
    if len(failed) > 1:
        buttons["List them"] = partial(_list, bench, failed)
    bench.banners.post("files", text, "warning" if failed else "hint", buttons)


def _list(bench: Workbench, lines: Sequence[str]) -> None:
    dialog = _Dialog(bench, "Left out")
    dialog.form.addRow(QPlainTextEdit(plainText="\n".join(lines), readOnly=True))
    dialog.open()


class _Dialog(QDialog):
    def __init__(self, bench: Workbench, title: str) -> None:
        super().__init__(bench)
        assert bench.session.project
        self.bench, self.project = bench, bench.session.project
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(560)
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
        text = field.text().strip()
        return self.project.folder / Path(text).expanduser() if text else None

    def add_buttons(self, text: str, run: Callable[[], object]) -> None:
        self.go, cancel = button(text, run, "primary"), button("Cancel", self.reject)
        cancel.setAutoDefault(False)
        self.form.addRow(row(None, cancel, self.go))
        self.go.setDefault(True)


class ExportDialog(_Dialog):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "Export")
        infos, last = bench.session.infos.values(), bench.preferences
        self.format, self.about = QComboBox(), label(role="muted")
        for name, (title, _, _) in FORMATS.items():
            self.format.addItem(title, name)
        self.format.setCurrentIndex(max(self.format.findData(last.value("export/format")), 0))
        self.scope = QComboBox()
        self.scope.addItems([f"All {len(infos):,}", f"Reviewed only ({sum(info.reviewed for info in infos):,})"])
        self.coco = QComboBox()
        for title, name in (("Compressed RLE", "rle"), ("Uncompressed RLE", "counts"), ("Polygons", "polygons")):
            self.coco.addItem(title, name)
        self.grey, self.images = QCheckBox("Plain grey masks"), QCheckBox("Upright copies of the images")
        self.split = QSpinBox(maximum=90, singleStep=5, suffix=" % of the images", specialValueText="No split")
        for title, widget in (("Format", self.format), ("", self.about), ("Images", self.scope)):
            self.form.addRow(title, widget)
        self.out = self.add_path("To folder", "", folder=True)
        for title, widget in (("Outlines", self.coco), ("Validation", self.split), ("", self.images), ("", self.grey)):
            self.form.addRow(title, widget)
        self.add_buttons("Export", self._export)
        self._suggested = ""
        self.format.currentIndexChanged.connect(self._format_chosen)
        self.out.textChanged.connect(lambda text: self.go.setEnabled(bool(text.strip())))
        self._format_chosen()

    def _format_chosen(self) -> None:
        name = self.format.currentData()
        _, about, options = FORMATS[name]
        self.about.setText(about)
        for option in ("grey", "images", "split", "coco"):
            self.form.setRowVisible(getattr(self, option), option in options.split())
        self.scope.setEnabled(name != "model")
        if self.out.text() == self._suggested:
            self._suggested = str(self.project.folder / "exports" / name)
            self.out.setText(self._suggested)
        self.adjustSize()

    def _export(self) -> None:
        bench, name, out = self.bench, self.format.currentData(), self.path_in(self.out)
        assert out
        offered = FORMATS[name][2].split()
        options: dict[str, Any] = {
            "grey": "grey" in offered and self.grey.isChecked(),
            "images": "images" in offered and self.images.isChecked(),
            "validation": self.split.value() / 100 if "split" in offered else 0.0,
            "coco": self.coco.currentData(),
        }
        reviewed = self.scope.currentIndex() == 1
        needs_engine = not reviewed or name in ("model", "probabilities")

        def work(context: Context) -> Report:
            from ..core.batch import export_project
            from ..core.formats import Options

            labeler = context.labeler if needs_engine and context.project.classes else None
            return export_project(
                context.project,
                name,
                out,
                Options(**options),
                reviewed_only=reviewed,
                labeler=labeler,
                progress=context.progress,
            )

        def done(report: Report) -> None:
            show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(str(out)))
            announce(bench, f"Exported to {out}.", report.failed, **{"Show folder": show})

        bench.preferences.setValue("export/format", name)
        # An empty edit first, so that strokes still on their way to the project are exported too.
        bench.session.edit(lambda _: None, lambda _: bench.labelling.batch(f"Exporting to {out.name}", work, done))
        self.accept()


class ImportDialog(_Dialog):
    """Shows what it finds in the source, and changes nothing until Import is pressed."""

    def __init__(self, bench: Workbench) -> None:
        from ..core.formats import IMPORT_FORMATS

        super().__init__(bench, "Import labels")
        self.found: Survey | None = None
        self._asked: tuple[object, ...] = ()
        self.source = self.add_path("Labels", "A folder of labels, or one file", folder=True, file=True)
        self.format = QComboBox()
        self.format.addItem("Recognise it", None)
        for name in IMPORT_FORMATS:
            self.format.addItem(FORMATS[name][0], name)
        self.form.addRow("Format", self.format)
        self.classes = self.add_path("Classes file", "Only if the labels come without names", file=True)
        self.unlabelled = QSpinBox(minimum=-1, maximum=65535, value=-1, specialValueText="The usual (255)")
        self.unlabelled.setToolTip("With 0, as napari, ilastik and Labkit save masks, 1 is the first class.")
        self.form.addRow("Unlabelled value", self.unlabelled)
        self.complete = QCheckBox("Let predictions fill what the labels leave out")
        self.form.addRow("", self.complete)
        self.report = QPlainTextEdit(readOnly=True, placeholderText="What is found will be listed here.")
        self.form.addRow(self.report)
        self.add_buttons("Import", self._import)
        self.go.setEnabled(False)
        for field in (self.source, self.classes):
            field.textEdited.connect(lambda: self._forget(""))
            field.editingFinished.connect(self._look)
        self.format.currentIndexChanged.connect(self._look)
        self.unlabelled.valueChanged.connect(self._look)
        self.finished.connect(lambda: bench.session.chores.cancel("survey"))

    def _forget(self, text: str) -> None:
        self.bench.session.chores.cancel("survey")
        self.found, self._asked = None, ()
        self.go.setEnabled(False)
        self.report.setPlainText(text)

    def _look(self) -> None:
        project, chores = self.project, self.bench.session.chores
        value = self.unlabelled.value() if self.unlabelled.value() >= 0 else None
        asked = source, names, format, _ = (
            self.path_in(self.source),
            self.path_in(self.classes),
            self.format.currentData(),
            value,
        )
        if source is None or asked == self._asked or not self.isVisible():
            return

        def work() -> Survey:
            from ..core.batch import survey_for

            classes = make_classes(read_classes(names)) if names else None
            return survey_for(
                project, source, format=format, classes=classes, unlabelled=value, progress=chores.progress
            )

        self._forget("Looking…")
        self._asked = asked
        chores.submit(Job(work, self._show, self._refuse, title="Looking at the labels", key="survey"))

    def _show(self, found: Survey) -> None:
        session = self.bench.session
        known = {entry.name for entry in session.status.classes}
        labelled = {(info.path, info.plane) for info in session.infos.values() if info.state in ("painted", "accepted")}
        lines = found.summary()
        if new := [entry.name for entry in found.classes if entry.name not in known]:
            lines.append(f"New classes: {', '.join(new)}")
        if replaced := sum((entry.name, entry.plane) in labelled for entry in found.entries):
            lines.append(f"Images that have labels already: {replaced:,}. Undo takes the whole import back.")
        self.found = found
        self.report.setPlainText("\n".join(lines))
        self.go.setEnabled(True)

    def _refuse(self, error: Exception) -> None:
        self._forget(str(error))
        if not isinstance(error, LikewiseError):
            self.bench.session.failed.emit(error)

    def _import(self) -> None:
        bench, project, found, complete = self.bench, self.project, self.found, self.complete.isChecked()
        assert found

        def work() -> Outcome:
            from ..core.batch import import_into

            return import_into(project, found, bench.session.chores.progress, complete=complete)

        def done(outcome: Outcome) -> None:
            announce(bench, f"Images imported: {len(outcome.done):,}.", list(outcome.failed.values()))

        bench.session.chores.submit(Job(work, done, title="Importing", ended=bench.session.refresh))
        self.accept()
