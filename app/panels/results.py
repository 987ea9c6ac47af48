"""The Results drawer: areas and objects, by class, group and image."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QCheckBox, QSpinBox

from likewise.core.arrays import Box

from ..ui.widgets import button
from .grid import DataTable
from .tabulated import TabulatedPanel

if TYPE_CHECKING:
    from likewise.core.measure import Measurements
    from likewise.core.project import ImageInfo, Project


class ResultsPanel(TabulatedPanel):
    title = "Results"
    icon = "table"
    about = "Areas, counts and a row for each object."

    def build(self) -> None:
        self.least = QSpinBox(minimum=1, maximum=10**8, prefix="Objects from ", suffix=" px")
        self.least.setToolTip("Smaller ones are not counted, but are part of the area.")
        self.split = QCheckBox("Split touching objects")
        self.go = button("Measure", self._measure, "primary")
        self.areas, self.objects = DataTable("Areas", class_column=2), DataTable("Objects", class_column=2)
        self.areas.clicked.connect(lambda index: self.go_to(self.areas.contents.rows[index.row()][0]))
        self.objects.clicked.connect(self._go_to_object)
        self.lay_out(
            [self.least, self.split, self.go, None],
            [self.areas, self.objects],
            "Measure gives each class's area, and a row for each object.",
        )

    def _measure(self) -> None:
        least, split = self.least.value(), self.split.isChecked()

        def measure(project: Project, info: ImageInfo) -> Measurements:
            from likewise.core.formats import Item
            from likewise.core.formats.plan import labels_of
            from likewise.core.measure import measure_image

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
        from likewise.core.formats.found import counted
        from likewise.core.measure import AreaRow, ObjectRow

        self.areas.fill(AreaRow._fields, [row for image in measured for row in image.areas])
        self.objects.fill(ObjectRow._fields, [row for image in measured for row in image.objects])
        for grid in (self.areas, self.objects):
            grid.setColumnHidden(1, not self.session.status.groups)
        objects, images = counted(len(self.objects.contents.rows), "object"), counted(len(measured), "image")
        self.note.setText(f"{objects} in {images}. Click a row to go there.")

    def _go_to_object(self, index: QModelIndex) -> None:
        from likewise.core.measure import ObjectRow

        row = ObjectRow(*self.objects.contents.rows[index.row()])
        self.go_to(row.image, Box(row.top, row.left, row.top + row.height, row.left + row.width))
