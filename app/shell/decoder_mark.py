"""The decoder's mark in the status bar: a ring that fills as it trains, and its switch."""

from __future__ import annotations

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QIcon, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QToolButton

from ..jobs.training import DecoderTraining
from ..ui.actions import Command
from ..ui.widgets import tooltip
from .workbench import Workbench

PREFERENCE = "train decoder"
RING = 48  # pixels of the icon, before it is shrunk
ABOUT = "The decoder is a small network that learns more from your labels than the instant learner can."


class DecoderMark(QToolButton):
    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench, enabled = bench, bool(bench.preferences.value(PREFERENCE, True, bool))
        self.training = DecoderTraining(bench.labelling, lambda: bench.canvas.drawing, enabled)
        switch = Command("decoder", "Engine", "Train the decoder when I pause", self._switch, checked=enabled)
        self.clicked.connect(bench.commands.add(switch).trigger)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setIconSize(self.iconSize() * 0.75)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for signal in (self.training.changed, bench.labelling.engine_changed, bench.session.status_changed):
            signal.connect(self._show)
        self.hide()

    def _switch(self, on: bool) -> None:
        self._bench.preferences.setValue(PREFERENCE, on)
        self.training.enable(on)

    def _show(self) -> None:
        training = self.training
        if training.percent is not None:
            text, state = f"Decoder {training.percent}%", "It is training. Carry on painting."
        elif training.in_use:
            text, state = "Decoder in use", "It is mixed in, and new strokes win over it."
        elif training.enabled:
            text, state = "Decoder", training.failure or "It trains when you pause, and is used if it helps."
        else:
            text, state = "Decoder off", "The instant learner answers alone."
        self.setText(text)
        self.setToolTip(tooltip(f"{ABOUT} {state} Click to switch it {'off' if training.enabled else 'on'}."))
        self.setIcon(self._ring(100 * training.in_use if training.percent is None else training.percent))
        self.setVisible(training.available)

    def _ring(self, percent: int) -> QIcon:
        picture, width = QPixmap(RING, RING), RING / 6
        picture.fill(Qt.GlobalColor.transparent)
        faint = self.palette().windowText().color()
        faint.setAlphaF(0.25)
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for colour, share in ((faint, 100), (self.palette().link().color(), percent)):
                painter.setPen(QPen(colour, width))
                painter.drawArc(
                    QRectF(width, width, RING - 2 * width, RING - 2 * width), 90 * 16, -share * 360 * 16 // 100
                )
        return QIcon(picture)
