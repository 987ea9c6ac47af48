"""What the dialogs that read and write files share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QFormLayout, QLineEdit, QPlainTextEdit, QSpinBox, QWidget

from ..ui.widgets import button, icon_button, row
from .host import Host


def announce(bench: Host, text: str, failed: Sequence[str], **buttons: Callable[[], object]) -> None:
    """Says how a job on many images ended, and which of them it had to leave out."""
    if failed:
        text += f" {len(failed):,} left out: {failed[0]}"
    if len(failed) > 1:
        buttons["List them"] = partial(_list, bench, failed)
    bench.banners.post("files", text, "warning" if failed else "hint", buttons)


def _list(bench: Host, lines: Sequence[str]) -> None:
    dialog = FormDialog(bench, "Left out")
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


class FormDialog(QDialog):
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
