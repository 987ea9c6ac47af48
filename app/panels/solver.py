"""The choice of engine, and its solver's iterations: the objective, and one patch's candidates at each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from PySide6.QtCore import QPoint, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QListWidget, QListWidgetItem, QSizePolicy, QVBoxLayout

from likewise.core.arrays import Box
from likewise.core.engine.presets import default_settings

from ..jobs.worker import Job
from ..ui.actions import Command
from ..ui.theme import colours
from ..ui.widgets import label, slider, to_qimage, tooltip
from .base import Panel, PanelHost
from .exemplars import ExemplarsPanel

if TYPE_CHECKING:
    from likewise.core import Result
    from likewise.core.engine.base import Candidate


ENGINES = {
    "default": "DINOv2 features, exemplars and a learned term. The most accurate.",
    "classic": "As default, on filters, colour and HOG. It needs no download.",
    "paper": "Local label descriptors, as published by Yang et al.",
    "greedy": "That paper's baseline: raw label patches and greedy search.",
    "hierarchy": "Regions of a quad-tree, after McAuley et al.",
}
SWITCHES = {
    "segments": ("Segments", "One label for each mean-shift segment. Off: one for each pixel."),
    "convex": ("Convex solver", "Solve for probabilities, then refine. Off: greedy search alone."),
    "histograms": ("Label histograms", "Describe labels by a histogram for each cell. Off: raw label patches."),
    "evolve": ("Evolve candidates", "Swap unused candidates for better ones. Off: keep the first."),
}

TILE, BAR = 33, 5  # pixels of a candidate's picture, and of the bar for its coefficient
_IGNORED = QSizePolicy.Policy.Ignored  # as a size hint, so that the layout holds still while the user scrubs


class SolverPanel(Panel):
    title, icon, place = "Solver", "chart-line", "bottom"
    about = "How the engine settled on this image's labels, iteration by iteration."
    advanced = True

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        for command in (
            Command("solver.show", "Engine", "Choose the engine…", lambda: bench.show_panel(self), icon=self.icon),
            Command("solver.back", "Engine", "Previous iteration", lambda: self.step(-1), (",",), section="solver"),
            Command("solver.on", "Engine", "Next iteration", lambda: self.step(1), (".",), section="solver"),
        ):
            bench.commands.add(command)

    @property
    def _exemplars(self) -> ExemplarsPanel:
        """It keeps the place that the user points at or holds."""
        return cast("ExemplarsPanel", self.bench.panels["Exemplars"])

    @property
    def iterations(self) -> list[Result]:
        """A settled result repeats the iteration before it, so it takes that one's place."""
        results = self.session.results
        return [*results[:-2], results[-1]] if results and results[-1].settled else results

    @property
    def position(self) -> int:
        """Of the iteration on show."""
        iterations = self.iterations
        return next((n for n, result in enumerate(iterations) if result is self.session.result), len(iterations) - 1)

    def go_to(self, position: int) -> None:
        if iterations := self.iterations:
            self.session.show_result(iterations[min(max(position, 0), len(iterations) - 1)])

    def step(self, offset: int) -> None:
        self.bench.show_panel(self)
        self.go_to(self.position + offset)

    def build(self) -> None:
        line = QHBoxLayout(self)
        line.setContentsMargins(12, 2, 12, 8)
        line.setSpacing(14)
        for column, stretch in ((self._choices(), 0), (self._history(), 1), (self._evidence(), 1)):
            line.addLayout(column, stretch)
        session = self.session
        for signal in (session.settings_changed, session.result_arrived, session.result_changed):
            signal.connect(self.refresh_if_shown)
        session.classes_changed.connect(self.refresh_if_shown)
        self._exemplars.place_changed.connect(self.refresh_if_shown)

    def _choices(self) -> QVBoxLayout:
        self.engine, self.engine_note = QComboBox(), label(role="muted", wrap=True)
        self.engine.addItems(list(ENGINES))
        self.engine.setAccessibleName("Engine")
        self.engine.textActivated.connect(lambda name: self.session.configure(engine=name))
        self.engine_note.setFixedWidth(170)
        self.switches = {name: QCheckBox(text) for name, (text, _) in SWITCHES.items()}
        column = QVBoxLayout()
        column.setSpacing(4)
        for widget in (self.engine, self.engine_note, *self.switches.values()):
            column.addWidget(widget)
        for name, box in self.switches.items():
            box.setToolTip(tooltip(SWITCHES[name][1]))
            box.clicked.connect(lambda on, name=name: self._switch(name, on))
        for widget in (self.engine, *self.switches.values()):
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        column.addStretch()
        return column

    def _history(self) -> QVBoxLayout:
        from .objective_plot import ObjectivePlot

        self.plot, self.summary = ObjectivePlot(), label(role="muted")
        self.plot.setSizePolicy(_IGNORED, _IGNORED)
        self.summary.setSizePolicy(_IGNORED, QSizePolicy.Policy.Fixed)
        self.plot.picked.connect(self.go_to)
        self.scrubber = slider(0, 0, 0, self.go_to)
        self.scrubber.setAccessibleName("Iteration")
        self.scrubber.setPageStep(1)
        column = QVBoxLayout()
        column.setSpacing(4)
        column.addWidget(self.summary)
        column.addWidget(self.plot, 1)
        column.addWidget(self.scrubber)
        return column

    def _evidence(self) -> QVBoxLayout:
        self.caption = label(role="muted", wrap=True)
        self.candidates = QListWidget()
        self.candidates.setViewMode(QListWidget.ViewMode.IconMode)
        self.candidates.setMovement(QListWidget.Movement.Static)
        self.candidates.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.candidates.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.candidates.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.candidates.setIconSize(QSize(TILE, TILE + BAR))
        self.candidates.setGridSize(QSize(TILE + 8, TILE + BAR + self.fontMetrics().height() + 6))
        self.candidates.setSizePolicy(_IGNORED, _IGNORED)
        column = QVBoxLayout()
        column.setSpacing(4)
        column.addWidget(self.caption)
        column.addWidget(self.candidates, 1)
        return column

    def refresh(self) -> None:
        settings, iterations, position = self.session.status.settings, self.iterations, self.position
        self.engine.setCurrentText(settings.engine)
        self.engine.setEnabled(not settings.model)
        self.engine_note.setText(
            "The project's model sets the engine." if settings.model else ENGINES.get(settings.engine, "")
        )
        preset = default_settings(settings.engine) if settings.engine in ENGINES else {}
        for name, box in self.switches.items():
            box.setVisible(isinstance(preset.get(name), bool))
            box.setEnabled(not settings.model)
            box.setChecked(bool(settings.options.get(name, preset.get(name))))
        with QSignalBlocker(self.scrubber):
            self.scrubber.setRange(0, max(len(iterations) - 1, 0))
            self.scrubber.setValue(position)
        self.scrubber.setEnabled(len(iterations) > 1)
        self.plot.show_iterations(iterations, position)
        self.summary.setText(_summary(iterations, position))
        self._look_up()

    def _switch(self, name: str, on: bool) -> None:
        # Read the options in the edit itself, so that two quick clicks both count.
        self.session.edit(lambda project: project.configure(options={**project.settings.options, name: on}))

    def _look_up(self) -> None:
        result, place, reader = self.session.result, self._exemplars.spot, self.session.reader
        if result is None or place is None:
            reader.cancel("solver")
            self._list(None, [])
        else:
            at = int(place[0]), int(place[1])
            reader.submit(Job(lambda: result.candidates(*at), lambda found: self._list(*found), key="solver"))

    def _list(self, patch: Box | None, candidates: Sequence[Candidate]) -> None:
        palette = np.array([entry.colour for entry in self.session.status.classes])
        self.candidates.clear()
        for candidate in candidates:
            info = self.session.infos.get(candidate.key) if isinstance(candidate.key, int) else None
            item = QListWidgetItem(QIcon(_tile(candidate, palette)), f"{candidate.weight:.2f}", self.candidates)
            facts = [info.name if info else "From the model", f"Feature distance {candidate.distance:.3g}"]
            item.setToolTip(tooltip("\n".join([*facts, *["Swapped in at this iteration"] * candidate.swapped_in])))
        if patch is None:
            self.caption.setText("Point at the image for a patch's candidates. Right-click to hold the place.")
        elif not candidates:
            self.caption.setText("The engine weighs no candidates here.")
        else:
            new = sum(candidate.swapped_in for candidate in candidates)
            self.caption.setText(f"Candidates, {new} swapped in (▼)" if new else "Candidates and coefficients")


def _summary(iterations: Sequence[Result], position: int) -> str:
    if not iterations:
        return "Paint two classes to see the solver work."
    result = iterations[position]
    facts = [f"Iteration {position + 1} of {len(iterations)}", result.extras.get("stage")]
    if result.objective is not None:
        facts.append(f"Φ = {result.objective:,.1f}")
    return " · ".join(filter(None, facts))


def _tile(candidate: Candidate, palette: np.ndarray) -> QPixmap:
    """Its label descriptor in colour, over a bar as long as its coefficient. A triangle marks a newcomer."""
    shares = candidate.labels[..., : len(palette)]
    cells = shares @ palette[: shares.shape[2]] + 128 * (1 - shares.sum(2, keepdims=True))
    tile = QPixmap(TILE, TILE + BAR)
    tile.fill(QColor(colours().line))
    with QPainter(tile) as painter:
        painter.drawImage(0, 0, to_qimage(np.clip(cells.round(), 0, 255).astype(np.uint8)).scaled(TILE, TILE))
        painter.fillRect(0, TILE + 1, round(candidate.weight * TILE), BAR - 1, QColor(colours().accent))
        if candidate.swapped_in:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor("black"))
            painter.setBrush(QColor("white"))
            painter.drawPolygon([QPoint(TILE - 14, 2), QPoint(TILE - 2, 2), QPoint(TILE - 8, 13)])
    return tile
