"""The dialog that exports labels."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
)

from likewise.core.errors import plural
from likewise.core.formats import FORMATS
from likewise.core.formats.tables import background_of
from likewise.core.project import State

from ..state.progress import STATE_NAMES
from ..ui.widgets import label, row
from .base import FormDialog, announce
from .host import Host

if TYPE_CHECKING:
    from likewise.core.batch import ProjectLabeler
    from likewise.core.formats import Report


_GROUPS = {"reviewed": State.ACCEPTED, "bulk": State.UNREVIEWED, "predicted": State.PREDICTED}
_SWITCHES = {
    "exact": "Polygons follow every pixel",
    "boxes": "Boxes only",
    "frames": "A file for each plane or frame",
    "images": "Upright copies of the images",
    "grey": "Plain grey masks",
}


class ExportDialog(FormDialog):
    def __init__(self, bench: Host) -> None:
        super().__init__(bench, "Export")
        self.format, self.about = QComboBox(), label(role="muted")
        for name, format in FORMATS.items():
            self.format.addItem(format.title, name)
        self.format.setCurrentIndex(max(self.format.findData(bench.preferences.value("export/format")), 0))
        infos = bench.session.infos.values()
        self._counts = Counter(info.review_group for info in infos if info.state != State.REJECTED)
        self._has_stacks = any(info.planes > 1 for info in infos)
        self.groups = {
            name: QCheckBox(f"{STATE_NAMES[state]} ({self._counts[name]:,})") for name, state in _GROUPS.items()
        }
        self.groups["predicted"].setToolTip("With the partly painted and untouched images, which are predicted first.")
        self._images = row(*self.groups.values(), None)
        self.classes = QListWidget()
        self.classes.setToolTip("The pixels of classes that are left out become background.")
        self.classes.setFlow(QListWidget.Flow.LeftToRight)
        self.classes.setWrapping(True)
        self.classes.setResizeMode(QListWidget.ResizeMode.Adjust)
        classes = bench.session.status.classes
        listed = [entry.name for number, entry in enumerate(classes) if number != background_of(classes)]
        self.classes.setFixedHeight(min(8 + 20 * (1 + len(listed) // 5), 108))
        for name in listed:
            QListWidgetItem(name, self.classes).setCheckState(Qt.CheckState.Checked)
        self.coco = QComboBox()
        self.coco.addItem("As imported, or else compressed RLE", None)
        for title, name in (("Compressed RLE", "rle"), ("Uncompressed RLE", "counts"), ("Polygons", "polygons")):
            self.coco.addItem(title, name)
        self.validation = QSpinBox(maximum=90, singleStep=5, suffix=" % of the images")
        self.validation.setSpecialValueText("No split")
        self.switches = {name: QCheckBox(text) for name, text in _SWITCHES.items()}
        self.form.addRow("Format", self.format)
        self.form.addRow("", self.about)
        self.form.addRow("Images", self._images)
        self.form.addRow("Classes", self.classes)
        self.out = self.add_path("To folder", "", folder=True)
        self.form.addRow("Outlines", self.coco)
        self.form.addRow("Validation", self.validation)
        for box in self.switches.values():
            self.form.addRow("", box)
        self.add_buttons("Export", self._export)
        self._suggested = ""
        for box in self.groups.values():
            box.setChecked(True)
            box.toggled.connect(self._suggest_folder)
        self.format.currentIndexChanged.connect(self._format_chosen)
        self.classes.itemChanged.connect(self._allow)
        self.out.textChanged.connect(self._allow)
        self._format_chosen()

    def _format_chosen(self) -> None:
        format = FORMATS[self.format.currentData()]
        self.about.setText(format.about)
        self.validation.setValue(round(100 * format.validation))
        for option, widget in {"coco": self.coco, "validation": self.validation, **self.switches}.items():
            self.form.setRowVisible(widget, option in format.options and (option != "frames" or self._has_stacks))
        self.form.setRowVisible(self._images, bool(format.write))
        self.form.setRowVisible(self.classes, bool(format.write) and self.classes.count() > 1)
        self._suggest_folder()
        self.adjustSize()

    @property
    def _groups(self) -> list[str] | None:
        """Those of the images that are chosen, or None for all."""
        chosen = [name for name, box in self.groups.items() if box.isChecked()]
        return chosen if len(chosen) < len(self.groups) and FORMATS[self.format.currentData()].write else None

    @property
    def _classes(self) -> tuple[str, ...] | None:
        items = [self.classes.item(place) for place in range(self.classes.count())]
        chosen = tuple(item.text() for item in items if item.checkState() == Qt.CheckState.Checked)
        return chosen if len(chosen) < len(items) and FORMATS[self.format.currentData()].write else None

    def _suggest_folder(self) -> None:
        if self.out.text() == self._suggested:
            name = "-".join([self.format.currentData(), *(self._groups or ())])
            self._suggested = str(self.project.folder / "exports" / name)
            self.out.setText(self._suggested)
        self._allow()

    def _allow(self) -> None:
        has_images = self._groups is None or any(self._counts[name] for name in self._groups)
        self.go.setEnabled(bool(self.out.text().strip()) and has_images and self._classes != ())

    def _export(self) -> None:
        bench, name, out, groups = self.bench, self.format.currentData(), self.path_in(self.out), self._groups
        assert out
        offered, share = FORMATS[name].options, self.validation.value() / 100
        options: dict[str, Any] = {key: box.isChecked() for key, box in self.switches.items() if key in offered}
        options |= {"coco": self.coco.currentData(), "classes": self._classes}
        options["validation"] = None if share == FORMATS[name].validation else share

        def work(labeler: ProjectLabeler) -> Report:
            from likewise.core.batch import export_project
            from likewise.core.formats import Options

            chosen: dict[str, Any] = {"only": groups, "labeler": labeler, "progress": labeler.progress}
            return export_project(labeler.project, name, out, Options(**options), **chosen)

        def done(report: Report) -> None:
            count = len(report.unfamiliar)
            unfamiliar = (
                [f"{plural(count, 'unfamiliar image')} to check: see the list's Unfamiliar filter."] if count else []
            )
            show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(str(out)))
            announce(
                bench,
                " ".join([f"Exported to {out}.", *report.notes, *unfamiliar]),
                report.failed,
                **{"Show folder": show},
            )

        bench.preferences.setValue("export/format", name)
        bench.labelling.from_snapshot(f"Exporting to {out.name}", work, done)
        self.accept()
