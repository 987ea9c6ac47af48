"""The Assist panel. It installs the helpers that have no panel of their own, and lists them in the order of use."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout

from ..jobs.worker import Job
from ..panels.base import Panel, PanelHost
from ..ui.widgets import action_button, button, label, row, slider
from .boxes import add_box_outlining
from .review import Review, awaits_review
from .smart_click import SmartClick
from .tracking import add_tracking
from .where_next import Suggestions, UncertainRegions


class AssistPanel(Panel):
    title, icon = "Assist", "lightbulb-on-outline"
    about = "Where to look next, and review."

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        bench.add_tool(SmartClick(bench))
        add_box_outlining(bench)
        add_tracking(bench)
        self.suggestions, self.doubts, self.review = Suggestions(bench), UncertainRegions(bench), Review(bench)

    def build(self) -> None:
        self.threshold, self.level = slider(50, 99, 90, lambda _: self.refresh()), label()
        self.threshold.setAccessibleName("Least confidence")
        self.level.setMinimumWidth(self.fontMetrics().horizontalAdvance("100%"))
        self.count = label(role="muted", wrap=True)
        self.accept = button("Accept in bulk", lambda: self.review.accept_above(self.threshold.value() / 100))
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 4, 12, 8)
        column.setSpacing(1)
        for name in ("suggest", "tool.smart", "smart.sam", "doubt", "mistakes", "accuracy", "review"):
            column.addLayout(self._line(name))
        bulk = QVBoxLayout()
        bulk.setContentsMargins(4, 8, 0, 0)
        bulk.setSpacing(4)
        bulk.addLayout(row(label("Confidence from"), self.threshold, self.level))
        bulk.addLayout(row(self.count, self.accept))
        column.addLayout(bulk)
        column.addStretch()
        self._recount = QTimer(self, singleShot=True, interval=200)
        self._recount.timeout.connect(self.refresh_if_shown)
        for signal in (self.session.infos_changed, self.session.images_listed):
            signal.connect(lambda: self._recount.isActive() or self._recount.start())

    def refresh(self) -> None:
        infos, least = list(self.session.infos.values()), self.threshold.value() / 100
        self.level.setText(f"{least:.0%}")

        def count() -> str:
            waiting = [-1 if info.unfamiliar else info.confidence or 0 for info in infos if awaits_review(info)]
            return f"{sum(confidence >= least for confidence in waiting):,} of {len(waiting):,} predicted"

        self.session.reader.submit(Job(count, self.count.setText, key="confident"))

    def _line(self, name: str) -> QHBoxLayout:
        action = self.bench.commands[name]
        widget, key = action_button(action), action.shortcut().toString()
        widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        line = row(widget, None)
        if key:
            line.addWidget(label(key, "key"), alignment=Qt.AlignmentFlag.AlignVCenter)
        return line
