"""The Results drawer: areas and objects, by class, group and image."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QCheckBox, QSpinBox

from ...core.arrays import Box
from ..widgets import button
from .grid import Grid
from .tabulated import TabulatedPanel

if TYPE_CHECKING:
    from ...core.measure import Measurements
    from ...core.project import ImageInfo, Project


class ResultsPanel(TabulatedPanel):
    title = "Results"
    icon = "table"

    def build(self) -> None:
        self.least = QSpinBox(minimum=1, maximum=10**8, prefix="Objects from ", suffix=" px")
        self.least.setToolTip("Smaller ones are not counted, but are part of the area.")
        self.split = QCheckBox("Split touching objects")
        self.go = button("Measure", self._measure, "primary")
        self.areas, self.objects = Grid("Areas"), Grid("Objects")
        self.objects.clicked.connect(self._go_to)
        self.lay_out([self.least, self.split, self.go, None], [self.areas, self.objects], "Nothing is measured yet.")

    def _measure(self) -> None:
        least, split = self.least.value(), self.split.isChecked()

        def measure(project: Project, info: ImageInfo) -> Measurements:
            from ...core.formats import Item
            from ...core.formats.plan import labels_of
            from ...core.measure import measure_image

            with project.steady():
                names, groups, image = project.class_names, project.groups, project.open(info.id)
                labels = labels_of(Item(info.path, image, project.labels(info.id)), len(names))
            size = image.pixel_size
            return measure_image(
                info.name, labels, names, groups=groups, pixel_size=size, least_size=least, split=split
            )

        if self.session.status.classes:
            self.tabulate("Measuring", self.chosen(), measure, self._show)
        else:
            self.bench.say("There are no labels to measure yet.")

    def _show(self, measured: list[Measurements]) -> None:
        from ...core.measure import AreaRow, ObjectRow

        self.areas.fill(AreaRow._fields, [row for image in measured for row in image.areas])
        self.objects.fill(ObjectRow._fields, [row for image in measured for row in image.objects])
        self.note.setText(f"Objects: {len(self.objects.contents.rows):,}. Click one's row to go to it.")

    def _go_to(self, index: QModelIndex) -> None:
        from ...core.measure import ObjectRow

        row = ObjectRow(*self.objects.contents.rows[index.row()])
        if image := next((info for info in self.session.infos.values() if info.name == row.image), None):
            self.session.open_image(image.id, Box(row.top, row.left, row.top + row.height, row.left + row.width))
