"""The Clean panel: how the chosen class's predictions are tidied, on screen and in exports alike."""

from __future__ import annotations

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout

from likewise.core.classes import MOST_SMOOTHING, Cleanup

from ..jobs.worker import Priority
from ..ui.widgets import button, label, row, slider
from .base import Panel

PAUSE_MILLISECONDS = 150  # of a still control, before the image is labelled again
_SIZES = {
    "least_size": ("Least size", "Smaller regions go to what is around them.", 10**7, 0),
    "holes": ("Fill holes to", "Holes of up to this many pixels are filled.", 10**7, 0),
    "smoothing": ("Smoothing", "Outlines lose bumps of about this size.", MOST_SMOOTHING, 1),
}


class CleanPanel(Panel):
    title, icon = "Clean", "broom"
    about = "Tidies the chosen class's predictions, as they are exported. Painted pixels never change."

    def build(self) -> None:
        self.heading, self._suggested = label(role="heading", wrap=True), dict[int, Cleanup]()
        self._code: int | None = None  # of the class that the controls show
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MILLISECONDS)
        self._pause.timeout.connect(self._apply)
        form = QFormLayout(self)
        form.setContentsMargins(12, 8, 12, 8)
        form.addRow(self.heading)
        self.sizes, self.automatic = dict[str, QDoubleSpinBox](), dict[str, QCheckBox]()
        for name, (title, tip, most, decimals) in _SIZES.items():
            size = self.sizes[name] = QDoubleSpinBox(decimals=decimals, maximum=most, suffix=" px")
            automatic = self.automatic[name] = QCheckBox("Auto")
            automatic.setToolTip("Taken from your own labels")
            size.setToolTip(tip)
            size.setKeyboardTracking(False)
            size.setSingleStep(0.5 if decimals else 10)
            size.setFixedWidth(96)
            size.setAccessibleName(title)
            size.valueChanged.connect(lambda _, box=automatic: (box.setChecked(False), self._pause.start()))
            automatic.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            automatic.clicked.connect(lambda: self._pause.start())
            form.addRow(title, row(size, automatic))
        self.grow = slider(-100, 100, 0, lambda _: self._pause.start())
        self.grow.setToolTip("Gives the class fewer or more of the pixels that are in doubt.")
        self.grow.setAccessibleName("Shrink or grow")
        form.addRow(row(label("Shrink"), self.grow, label("Grow")))
        self.reset = button("Reset", lambda: self._set(Cleanup()), "link")
        form.addRow(row(None, self.reset))
        form.addRow(label(self.about, "muted", wrap=True))
        self.session.class_chosen.connect(self.refresh_if_shown)
        self.session.training_changed.connect(self.refresh_if_shown)

    def refresh(self) -> None:
        self._show()
        if self.session.status.can_label:
            codes = self.session.status.codes

            def take(suggested: list[Cleanup]) -> None:
                self._suggested = dict(zip(codes, suggested, strict=False))
                self._show()

            self.bench.labelling.submit(
                lambda context: context.project_labeler.fit()[0].suggested_cleanup(),
                take,
                failed=lambda _: None,  # labelling the image names the cause
                key="cleanup",
                priority=Priority.VIEW,
            )

    def _show(self) -> None:
        status, k = self.session.status, self.session.current_class
        code = status.codes[k] if status.classes else None
        if self._pause.isActive():
            if code == self._code:
                return
            self._apply()
        self._code = code
        self.setEnabled(code is not None)
        self.heading.setText("Add a class first." if code is None else status.classes[k].name)
        own = Cleanup() if code is None else status.classes[k].cleanup
        used = own.or_else(self._suggested.get(code or 0, Cleanup()))
        for name, size in self.sizes.items():
            if not (size.hasFocus() and size.lineEdit().isModified()):
                with QSignalBlocker(size):
                    size.setValue(getattr(used, name) or 0)
            self.automatic[name].setChecked(getattr(own, name) is None)
        if not self.grow.isSliderDown():
            with QSignalBlocker(self.grow):
                self.grow.setValue(round(100 * own.grow))

    def _apply(self) -> None:
        least, holes, smoothing = (None if self.automatic[n].isChecked() else self.sizes[n].value() for n in _SIZES)
        least, holes = (None if size is None else round(size) for size in (least, holes))
        self._set(Cleanup(least, holes, smoothing, self.grow.value() / 100))

    def _set(self, cleanup: Cleanup) -> None:
        self._pause.stop()
        if self._code in self.session.status.codes:
            index = self.session.status.codes.index(self._code)
            self.session.edit(lambda project: project.class_editor.set_cleanup(index, cleanup))
