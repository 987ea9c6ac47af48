"""Asks whether numbered files are sections or frames, and how far apart, and makes them one stack."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QDoubleSpinBox, QFormLayout

from likewise.core.images import make_stack

from ..jobs.worker import Job
from ..ui.widgets import label
from .host import Host


class StackDialog(QDialog):
    def __init__(self, bench: Host, files: Sequence[Path], done: Callable[[Path], object]) -> None:
        super().__init__(bench.window())
        self.setWindowTitle("Make a stack")
        self._bench, self._files, self._done = bench, files, done
        self.axis, self.unit = QComboBox(), QComboBox()
        self.axis.addItem("Sections of a volume (Z)", "Z")
        self.axis.addItem("Frames of a film (T)", "T")
        self.unit.addItems(["µm", "nm", "mm", "m"])
        self.spacing, self.pixel_size = (QDoubleSpinBox(maximum=1e6, decimals=4) for _ in range(2))
        self.spacing.setSpecialValueText("Not known")
        self.pixel_size.setSpecialValueText("As in the files")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        about = f"{len(files):,} files, in the order of their numbers. A small .stack file beside them will say so."
        form = QFormLayout(self)
        form.addRow(label(about, "muted", wrap=True))
        form.addRow("They are", self.axis)
        form.addRow("Spacing", self.spacing)
        form.addRow("Pixel size", self.pixel_size)
        form.addRow("Unit", self.unit)
        form.addRow(buttons)
        for box in (self.axis, self.unit):
            box.currentIndexChanged.connect(self._show_units)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(self._make)
        self.finished.connect(self.deleteLater)
        self._show_units()

    def _show_units(self) -> None:
        self.pixel_size.setSuffix(f" {self.unit.currentText()}")
        self.spacing.setSuffix(" s" if self.axis.currentData() == "T" else self.pixel_size.suffix())

    def _make(self) -> None:
        sizes = {"spacing": self.spacing.value() or None, "pixel_size": self.pixel_size.value() or None}
        work = partial(make_stack, self._files, self.axis.currentData(), unit=self.unit.currentText(), **sizes)
        self._bench.session.editor.submit(Job(work, self._done, title="Making the stack"))
