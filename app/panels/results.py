"""The Results drawer: areas, objects, volumes and tracks. A row and its object on the canvas highlight each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QModelIndex, QPointF
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF, QTransform
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QVBoxLayout, QWidget

from likewise.core.annotations import Instance, Instances, rings
from likewise.core.errors import plural
from likewise.core.images import ImageSource
from likewise.core.project import ImageInfo, Project

from ..canvas.decor import draw_outline
from ..ui.theme import colours
from ..ui.widgets import button
from .grid import DataTable, Row
from .tabulated import TabulatedPanel

if TYPE_CHECKING:
    from likewise.core.measure import Measurements

MOST_OUTLINED = 20_000  # runs in all the highlighted objects; past it they are marked by their boxes


class MeasuredPlane(NamedTuple):
    info: ImageInfo
    image: ImageSource
    found: Measurements


class ResultTables(NamedTuple):
    tables: list[tuple[Sequence[str], list[Row]]]  # the headings and rows of each tab
    masks: dict[int, Instances]  # by image; an object's id here is its place among `rows`, from 1
    rows: list[tuple[int, Row]]  # each object's image and row
    places: dict[int, int]  # by the `id` of a volume's or track's row, the place among `rows` of its middle plane


class ResultsPanel(TabulatedPanel):
    title = "Results"
    icon = "table"
    about = "Areas, counts and a row for each object."

    def build(self) -> None:
        from .histogram import ColumnHistogram

        self.least = QSpinBox(minimum=1, maximum=10**8, prefix="Objects from ", suffix=" px")
        self.least.setToolTip("Smaller ones are not counted, but are part of the area.")
        self.split = QCheckBox("Split touching regions")
        self.split.setToolTip("By a watershed. The objects of counted classes are measured as they are.")
        self.go = button("Measure", self._measure, "primary")
        self.areas, self.objects = DataTable("Areas", class_column=2), DataTable("Objects", class_column=2)
        self.volumes, self.tracks = DataTable("Volumes", class_column=2), DataTable("Tracks", class_column=1)
        self.column, self.histogram, beside = QComboBox(), ColumnHistogram(), QWidget()
        self.column.setAccessibleName("The histogram's column")
        beside.setFixedWidth(220)
        layout = QVBoxLayout(beside)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.column)
        layout.addWidget(self.histogram, 1)
        self.lay_out(
            [self.least, self.split, self.go, None],
            [self.areas, self.objects, self.volumes, self.tracks],
            "Measure gives each class's area, and a row for each object.",
            beside,
        )
        self.scope.addItem("This stack")
        self.areas.clicked.connect(lambda index: self.go_to(self.areas.contents.rows[index.row()][0]))
        for grid in self._grids:
            grid.model().modelReset.connect(self._list_columns)
        for grid in self._grids[1:]:
            grid.clicked.connect(self._go_to_object)
        self.objects.selectionModel().selectionChanged.connect(self._rows_chosen)
        self.objects.contents.tint = lambda row, _: QColor(colours().hover) if row is self._pointed else None
        self.tabs.currentChanged.connect(self._list_columns)
        self.column.activated.connect(self._plot)
        self.histogram.picked.connect(lambda chosen: self.table.choose_rows(np.flatnonzero(chosen)))
        self.session.pointer_moved.connect(self._point)
        self.session.selection_changed.connect(self._objects_chosen)
        self.session.image_changed.connect(self._outline)
        self.bench.canvas.overlays.append(self._draw)
        self.clear()

    def clear(self) -> None:
        self._results, self._numbers, self._path = ResultTables([], {}, [], {}), {}, QPainterPath()
        self._pointed: Row | None = None
        self._syncing = False
        super().clear()
        for tab in (2, 3):
            self.tabs.setTabVisible(tab, False)

    def chosen(self) -> list[ImageInfo]:
        infos, image = self.session.infos, self.session.image_id
        if self.scope.currentIndex() == 2 and image in infos:
            return sorted((info for info in infos.values() if info.path == infos[image].path), key=lambda i: i.plane)
        return super().chosen()

    def _measure(self) -> None:
        least, split = self.least.value(), self.split.isChecked()

        def measure(project: Project, info: ImageInfo) -> MeasuredPlane:
            from likewise.core.formats import Item
            from likewise.core.measure import measure_item

            with project.steady():
                classes, groups = project.classes, project.groups
                shown = project.objects.shown(info.id)
                item = Item(info.path, project.open(info.id), project.labels(info.id), objects=lambda: shown)
            found = measure_item(info.name, item, classes, groups=groups, least_size=least, split=split)
            return MeasuredPlane(info, item.image, found)

        if self.session.status.classes:
            self.tabulate("Measuring", self.chosen(), measure, self._show, _tables)
        else:
            self.bench.say("There are no labels to measure yet.")

    def _show(self, results: ResultTables) -> None:

        self._results, self._pointed = results, None
        self._numbers = {id(row): number for number, (_, row) in enumerate(results.rows, 1)}
        for tab, (grid, (header, rows)) in enumerate(zip(self._grids, results.tables, strict=True)):
            grid.fill(header, rows)
            self.tabs.setTabVisible(tab, tab < 2 or bool(rows))
        for grid in (self.areas, self.objects):
            grid.setColumnHidden(0, len(results.masks) == 1)
            grid.setColumnHidden(1, not self.session.status.groups)
        self.note.setText(f"{plural(len(results.rows), 'object')} in {plural(len(results.masks), 'image')}.")
        if results.rows and not self.tabs.currentIndex() and any(each.counted for each in self.session.status.classes):
            self.tabs.setCurrentIndex(1)
        self._outline()

    def _list_columns(self) -> None:
        contents, before = self.table.contents, self.column.currentText()
        numeric = (k for k in range(len(contents.header)) if any(type(row[k]) in (int, float) for row in contents.rows))
        self.column.clear()
        for k in numeric:
            self.column.addItem(contents.header[k], k)
        self.column.setCurrentIndex(
            next((n for name in (before, "area", "volume", "size") if (n := self.column.findText(name)) >= 0), 0)
        )
        self._plot()

    def _plot(self) -> None:
        """The background, which has no count of objects, would dwarf the other areas."""
        k, areas = self.column.currentData() or 0, self.table is self.areas
        rows = self.table.contents.rows if self.column.count() else ()
        self.histogram.show_values(np.array([None if areas and row[-1] is None else row[k] for row in rows], float))

    def _go_to_object(self, index: QModelIndex) -> None:
        row = self.table.contents.rows[index.row()]
        number = self._numbers.get(id(row)) or self._results.places[id(row)]
        image, measured = self._results.rows[number - 1]
        alone = self.table is not self.objects or len(self._chosen_rows()) == 1
        if alone and image in self.session.infos:
            ids = [measured[3]] if self._is_counted(measured) else []
            self.session.open_image(image, self._results.masks[image][number].box, select=ids)

    def _is_counted(self, row: Row) -> bool:
        return row[1] == "class" and any(
            entry.counted and entry.name == row[2] for entry in self.session.status.classes
        )

    def _chosen_rows(self) -> list[Row]:
        return [self.objects.contents.rows[number] for number in self.objects.chosen_rows()]

    def _on_screen(self, row: Row) -> bool:
        return self._results.rows[self._numbers[id(row)] - 1][0] == self.session.image_id

    def _rows_chosen(self) -> None:
        if not self._syncing:
            self._syncing = True
            self.session.select(row[3] for row in self._chosen_rows() if self._on_screen(row) and self._is_counted(row))
            self._syncing = False
        self._outline()

    def _objects_chosen(self) -> None:
        ids, rows = self.session.selection, self.objects.contents.rows
        if ids and not self._syncing and self.isVisible():
            self._syncing = True
            self.objects.choose_rows(
                [n for n, row in enumerate(rows) if row[3] in ids and self._on_screen(row) and self._is_counted(row)]
            )
            self._syncing = False

    def _point(self) -> None:
        place, masks = self.session.pointer, self._results.masks.get(self.session.image_id or -1)
        found = masks.at(int(place[0]), int(place[1])) if place and masks and self.objects.isVisible() else None
        if (row := self._results.rows[found.id - 1][1] if found else None) is not self._pointed:
            self._pointed = row
            if row:
                number = next(n for n, other in enumerate(self.objects.contents.rows) if other is row)
                self.objects.scroll_to_row(number)
            self.objects.viewport().update()
            self._outline()

    def _outline(self) -> None:
        """Traces the chosen rows of the open image, and the one pointed at."""
        rows = [row for row in (*self._chosen_rows(), self._pointed) if row and self._on_screen(row)]
        masks = self._results.masks.get(self.session.image_id or -1, Instances())
        objects, self._path = [masks[self._numbers[id(row)]] for row in rows], QPainterPath()
        traced = sum(len(each.runs.array) for each in objects) <= MOST_OUTLINED
        for each in objects:
            if not traced:
                self._path.addRect(each.box.left, each.box.top, *each.box.shape[::-1])
            for ring in rings(each.runs) if traced else ():
                self._path.addPolygon(QPolygonF([QPointF(x, y) for x, y in ring.tolist()]))
                self._path.closeSubpath()
        self.bench.canvas.update()

    def _draw(self, painter: QPainter) -> None:
        if self.objects.isVisible() and not self._path.isEmpty():
            origin, zoom = self.bench.canvas.point_of((0, 0)), self.bench.canvas.camera.zoom
            draw_outline(painter, QTransform(zoom, 0, 0, zoom, origin.x(), origin.y()).map(self._path), width=2)


def _tables(project: Project, planes: list[MeasuredPlane]) -> ResultTables:
    """Runs on the engine's thread, since surfaces take time."""
    from likewise.core.measure import AreaRow, ObjectRow, flattened
    from likewise.core.measure_stacks import StackMeasurements, TrackRow, VolumeRow, stack_title

    stacks, masks, rows = StackMeasurements(project.classes), {}, []
    columns = list({name: None for plane in planes for row in plane.found.objects[:1] for name in row.intensity})
    seen: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for info, image, found in sorted(planes, key=lambda plane: (plane.info.path, plane.info.plane)):
        stacks.add(info.path, image, found)
        masks[info.id] = Instances(Instance(n, 0, runs) for n, runs in enumerate(found.masks, len(rows) + 1))
        frame = image.position.get("T", -1) + 1 or None
        for row in flattened(ObjectRow._fields, found.objects, columns)[1]:
            rows.append((info.id, row))
            for id_or_all in (row[3], None) if image.position else ():
                seen[stack_title(info.path, image), frame, row[2], id_or_all].append(len(rows))
    header, volumes = flattened(VolumeRow._fields, stacks.volumes(), columns)
    volumes, tracks = list(volumes), list(stacks.tracks())
    keys = [(row, tuple(row[:4])) for row in volumes] + [
        (row, (row.image, row.frame, row.name, row.object)) for row in tracks
    ]
    places = {id(row): seen[key][len(seen[key]) // 2] for row, key in keys}
    tables = [
        (AreaRow._fields, [row for plane in planes for row in plane.found.areas]),
        (flattened(ObjectRow._fields, (), columns)[0], [row for _, row in rows]),
        (header, volumes),
        (TrackRow._fields, tracks),
    ]
    return ResultTables(tables, masks, rows, places)
