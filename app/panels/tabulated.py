"""What the Results and Scores drawers share: controls above tables that are worked out from up-to-date labels."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QStackedWidget, QTabBar, QVBoxLayout, QWidget

from likewise.core.arrays import Box
from likewise.core.errors import LikewiseError
from likewise.core.project import ImageInfo, Project

from ..dialogs.base import announce
from ..jobs.labelling import EngineContext
from ..ui.widgets import button, label, row
from .base import Panel
from .grid import DataTable

T = TypeVar("T")


class TabulatedPanel(Panel):
    place = "bottom"

    def lay_out(
        self, controls: Sequence[QWidget | None], grids: Sequence[DataTable], hint: str, beside: QWidget | None = None
    ) -> None:
        self.scope = QComboBox()
        self.scope.addItems(["This image", "All images"])
        self.note, self.stale = label(hint, "muted"), label(role="muted")
        self.note.setMinimumWidth(1)
        self.tabs, self._pages, self._grids = QTabBar(), QStackedWidget(), grids
        self.tabs.setDrawBase(False)
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideNone)
        for grid in grids:
            self.tabs.addTab(grid.name)
            self._pages.addWidget(grid)
        self.tabs.currentChanged.connect(self._pages.setCurrentIndex)
        self.save = button("Save CSV…", lambda: self.table.save(self.bench))
        self.save.setEnabled(False)
        heading = QHBoxLayout()
        for widget, stretch in ((self.tabs, 0), (self.note, 1), (self.stale, 0), (self.save, 0)):
            heading.addWidget(widget, stretch)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 2, 10, 2)
        layout.setSpacing(3)
        layout.addLayout(row(self.scope, *controls))
        layout.addLayout(heading)
        body = QHBoxLayout()
        body.addWidget(self._pages, 1)
        if beside:
            body.addWidget(beside)
        layout.addLayout(body, 1)
        self._hint = hint
        self.session.project_changed.connect(self.clear)
        self.session.edited.connect(self._outdate)
        self.session.training_changed.connect(self._outdate)

    @property
    def table(self) -> DataTable:
        """The one on show."""
        return self._grids[self.tabs.currentIndex()]

    def clear(self) -> None:
        for grid in self._grids:
            grid.fill((), ())
        self.note.setText(self._hint)
        self.stale.clear()
        self.save.setEnabled(False)

    def _outdate(self, *_: object) -> None:
        if self.save.isEnabled():
            self.stale.setText("The labels have changed since.")

    def chosen(self) -> list[ImageInfo]:
        infos, image = self.session.infos, self.session.image_id
        if self.scope.currentIndex():
            return [info for info in infos.values() if info.state != "rejected"]
        return [infos[image]] if image in infos else []

    def go_to(self, name: str, box: Box | None = None) -> None:
        if image := next((info for info in self.session.infos.values() if info.name == name), None):
            self.session.open_image(image.id, box)

    def tabulate(
        self,
        title: str,
        images: Sequence[ImageInfo],
        each: Callable[[Project, ImageInfo], T],
        show: Callable[[Any], object],
        gather: Callable[[Project, list[T]], object] = lambda project, answers: answers,
    ) -> None:
        """Redoes stale predictions, calls `each` and then `gather` on the engine's thread, and has that shown."""
        started = self.session.status

        def work(context: EngineContext) -> Generator[None, None, tuple[object, list[str]]]:
            from likewise.core.batch import label_all

            project, answers, failed = context.project, [], dict[int, str]()
            for done, info in enumerate(images if started.can_label else ()):  # all first, so that planes are linked
                context.progress("Labelling", done, len(images))
                failed |= label_all(project, context.project_labeler, images=[info.id]).failed
                yield
            for done, info in enumerate(info for info in images if info.id not in failed):
                context.progress(title, done, len(images))
                try:
                    answers.append(each(project, info))
                except LikewiseError as error:
                    failed[info.id] = str(error)
                yield
            return gather(project, answers), list(failed.values())

        def done(outcome: tuple[object, list[str]]) -> None:
            answers, failed = outcome
            self.stale.clear()
            self.save.setEnabled(len(failed) < len(images))
            for grid in self._grids:
                grid.contents.swatches = {entry.name: QColor(*entry.colour) for entry in self.session.status.classes}
            show(answers)
            if self.session.status.fingerprint != started.fingerprint:
                self._outdate()
            if failed:
                announce(self.bench, f"{title} is done.", failed)

        self.bench.labelling.batch(title, work, done)
