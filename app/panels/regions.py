"""The Regions drawer: the quad-tree's labels drawn on the image, a level at a time, and the images' tags."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QHideEvent, QPainter, QPainterPath
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from likewise.core.engine.hierarchy.settings import MAX_DEPTH, VARIANTS, HierarchySettings
from likewise.core.features.backbone import BACKBONES

from ..canvas.decor import draw_outline
from ..dialogs.base import announce
from ..jobs.labelling import EngineContext
from ..jobs.worker import Priority
from ..state.status import OpenImage
from ..ui.actions import Command
from ..ui.widgets import button, label, row, slider, tooltip
from .base import Panel, PanelHost

if TYPE_CHECKING:
    from likewise.core.engine.hierarchy.regions import Regions
    from likewise.core.tags import Tagged, Tagger


UNTAGGED = "Tag the images to filter the list by what they contain."


class ImageRegions(NamedTuple):
    image: OpenImage
    regions: Regions
    names: Sequence[str]  # of each label


class RegionsPanel(Panel):
    title, icon = "Regions", "file-tree-outline"
    about = "One label for each cell of a quad-tree, and tags for whole images."
    place, advanced = "bottom", True

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        self.found: ImageRegions | None = None
        self._tagger: Tagger | None = None  # it belongs to the engine's thread
        self._filters: list[str] = []
        self._tagged_from: str | None = None  # the status's fingerprint then
        bench.commands.add(Command("tags", "Images", "Tag all images", self.tag, icon="tag-outline", section="tags"))
        bench.commands.add(Command("tags.export", "File", "Export tags…", self.export, section="io"))

    def build(self) -> None:
        session = self.session
        self.level, self.level_name = slider(0, 3, 3, lambda _: self._show_level()), label(role="muted")
        self.level.setPageStep(1)
        self.level.setAccessibleName("Level")
        self.level_name.setMinimumWidth(80)
        self.note, self.tags_note = label(role="muted", wrap=True), label(UNTAGGED, "muted", wrap=True)
        self.trail = label()
        self.trail.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.tags = QListWidget()
        self.tags.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tags.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.tags.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.tags.itemClicked.connect(self._filter_by)
        self.tag_button, self.export_button = button("Tag all images", self.tag), button("Export CSV…", self.export)
        self.options = HierarchyOptions(self.bench)
        levels, tags = QVBoxLayout(), QVBoxLayout()
        levels.addLayout(row(label("Level"), self.level, self.level_name))
        for widget in (self.trail, self.note, self.options):
            levels.addWidget(widget)
        levels.addStretch()
        tags.addLayout(row(self.tag_button, self.export_button))
        tags.addWidget(self.tags_note)
        tags.addWidget(self.tags, 1)
        line = QHBoxLayout(self)
        line.setContentsMargins(12, 4, 12, 8)
        line.setSpacing(20)
        line.addLayout(levels, 1)
        line.addLayout(tags, 1)
        self.bench.canvas.overlays.append(self._draw)
        self.bench.listing.choices_changed.connect(self._mark_filter)
        session.project_changed.connect(self._leave_project)
        session.pointer_moved.connect(self._describe_place)
        for signal in (session.image_changed, session.training_changed, session.settings_changed):
            signal.connect(self.refresh_if_shown)

    def refresh(self) -> None:
        image, status = self.session.image, self.session.status
        self.options.refresh()
        if self._tagged_from not in (None, status.fingerprint):
            self.tags_note.setText("The labels or settings have changed since the images were tagged.")
        self.bench.labelling.worker.cancel("regions")
        if image is None or image.file is None:
            self._show(None, "No image is open.")
        elif not status.can_label:
            self._show(None, "Paint two classes, and each region gets a label.")
        else:
            self._show(self.found if self.found and self.found.image is image else None, "Finding the regions…")
            find = partial(self._find, image=image)
            refuse = self.session.explaining(partial(self._show, None))
            self.bench.labelling.submit(find, self._show, failed=refuse, key="regions", priority=Priority.VIEW)

    def hideEvent(self, event: QHideEvent) -> None:
        self.bench.labelling.worker.cancel("regions")
        self.bench.canvas.update()

    def _tagger_in(self, context: EngineContext) -> Tagger:
        from likewise.core.tags import Tagger

        tagger, own = self._tagger, context.project_labeler
        if tagger is None or tagger.own is not own:
            tagger = self._tagger = Tagger(own)
        return tagger

    # Regions

    def _find(self, context: EngineContext, image: OpenImage) -> ImageRegions:
        return ImageRegions(image, *self._tagger_in(context).regions(image.id))

    def _show(self, found: ImageRegions | None, otherwise: str = "") -> None:
        self.found = found
        self.level.setEnabled(found is not None)
        self.note.setText(otherwise)
        if found:
            self.level.setMaximum(found.regions.tree.depth - 1)
            self.note.setText(f"Contains {', '.join(found.names[n] for n in found.regions.tags()) or 'no class'}.")
        self._describe_place()
        self._show_level()

    def _show_level(self) -> None:
        side = 2 ** self.level.value()
        self.level_name.setText(f"{self.level.value()}: {side} × {side}" if side > 1 else "0: the image")
        self.bench.canvas.update()

    def _describe_place(self) -> None:
        """The labels from the whole image down to the leaf under the pointer."""
        found, place = self.found, self.session.pointer
        path = [found.names[n] for n in found.regions.path(found.image.shape, *place)] if found and place else []
        self.trail.setText(" › ".join(dict.fromkeys(path)) or ("Point at a place for its labels" if found else ""))

    def _draw(self, painter: QPainter) -> None:
        canvas, found = self.bench.canvas, self.found
        if not (found and self.isVisible() and canvas.current and canvas.current.request.image is found.image):
            return
        tree, level = found.regions.tree, self.level.value()
        colours = {entry.name: QColor(*entry.colour) for entry in self.session.status.classes}
        grid = QPainterPath()
        for box, number in zip(
            tree.boxes(level, found.image.shape), found.regions.labels[tree.level(level)], strict=True
        ):
            rect, name = canvas.rect_of(box), found.names[int(number)]
            if not (seen := rect.intersected(QRectF(canvas.rect()))).isEmpty():
                grid.addRect(rect)
                _draw_chip(
                    painter, seen, name, colours.get(name) if 0 < number <= found.regions.hierarchy.classes else None
                )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        draw_outline(painter, grid, width=1)

    # Tags

    def export(self) -> None:
        if project := self.session.project:
            path, _ = QFileDialog.getSaveFileName(self, "Export tags", str(project.folder / "tags.csv"), "CSV (*.csv)")
            if path:
                self.tag(path)

    def tag(self, path: str | None = None) -> None:
        """Tag every image from the labels as they now stand, and write the tags to `path` if it is given."""
        self.bench.show_panel(self)

        def work(context: EngineContext) -> Generator[None, None, tuple[str, list[str], list[Tagged], list[str]]]:
            from likewise.core.tags import tag_names, write_tags

            project = context.project
            while True:
                started, names = project.predictions.source().fingerprint, tag_names(project)
                tagged, failed = [], []
                for entry in self._tagger_in(context).tag_all(failed, context.progress):
                    tagged.append(entry)
                    yield
                # Tags go by name, so a renamed class means starting again. For a file, so does any correction.
                if names == tag_names(project) and (not path or started == project.predictions.source().fingerprint):
                    break
            if path:
                write_tags(path, names, tagged)
            return started, names, tagged, failed

        def done(outcome: tuple[str, list[str], list[Tagged], list[str]]) -> None:
            self._tagged_from, names, tagged, failed = outcome
            self._list({name: {image.id for image, tags in tagged if name in tags} for name in names})
            self.tags_note.setText(f"Images tagged: {len(tagged):,}. Click a tag to list its images.")
            self.refresh_if_shown()
            if path or failed:
                announce(self.bench, f"Exported the tags to {path}." if path else "Tagging is done.", failed)

        title = "Exporting tags" if path else "Tagging"
        # An empty edit first, so that strokes still on their way to the project count too.
        self.session.edit(lambda _: None, lambda _: self.bench.labelling.batch(title, work, done))

    def _list(self, images: dict[str, set[int]]) -> None:
        """Offer each tag that some image has, here and among the image list's filters."""
        listing, filters = self.bench.listing, {f"Contains {name}": ids for name, ids in images.items() if ids}
        for name in set(self._filters) - filters.keys():
            listing.remove_filter(name)
        self._filters = list(filters)
        self.tags.clear()
        for name, ids in filters.items():
            self.tags.addItem(f"{name}  ({len(ids):,})")
            listing.add_filter(name, lambda info, ids=ids: info.id in ids)

    def _filter_by(self, item: QListWidgetItem) -> None:
        listing, name = self.bench.listing, self._filters[self.tags.row(item)]
        listing.choose(filter="All images" if listing.filter == name else name)

    def _mark_filter(self) -> None:
        chosen = self.bench.listing.filter
        self.tags.setCurrentRow(self._filters.index(chosen) if chosen in self._filters else -1)

    def _leave_project(self) -> None:
        self._tagger = self._tagged_from = None
        self._list({})
        self.tags_note.setText(UNTAGGED)


class HierarchyOptions(QWidget):
    """The `hierarchy` engine's settings, on show while it is the project's engine."""

    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        self._session = bench.session
        self.levels = QSpinBox(minimum=1, maximum=MAX_DEPTH)
        self.levels.setKeyboardTracking(False)
        self.variant, self.features = QComboBox(), QComboBox()
        self.variant.addItems(VARIANTS)
        self.features.addItems(BACKBONES)
        self.background = QCheckBox("Unlabelled pixels are background")
        self.background.setToolTip(tooltip("Choose this if every object in the labelled images is labelled."))
        self.levels.valueChanged.connect(partial(self._set, "depth"))
        self.variant.textActivated.connect(partial(self._set, "variant"))
        self.features.textActivated.connect(partial(self._set, "features"))
        self.background.clicked.connect(lambda on: self._set("background", on))
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        for title, widget in (("Levels", self.levels), ("Variant", self.variant), ("Features", self.features)):
            form.addRow(title, widget)
        form.addRow(self.background)

    def refresh(self) -> None:
        settings = self._session.status.settings
        self.setVisible(settings.engine == "hierarchy")
        if settings.engine == "hierarchy":
            chosen = HierarchySettings(**{k: v for k, v in settings.options.items() if k != "channels"})
            self.setEnabled(not settings.model)  # a model file needs the settings that it was made with
            with QSignalBlocker(self.levels):
                self.levels.setValue(chosen.depth)
            self.variant.setCurrentText(chosen.variant)
            self.features.setCurrentText(chosen.features)
            self.background.setChecked(chosen.background)

    def _set(self, name: str, value: Any) -> None:
        self._session.edit(lambda project: project.configure(options={**project.settings.options, name: value}))


def _draw_chip(painter: QPainter, region: QRectF, name: str, colour: QColor | None) -> None:
    """A region's label in its middle: on its class's colour, or on grey. A small region gets no text."""
    metrics = painter.fontMetrics()
    text = metrics.elidedText(name, Qt.TextElideMode.ElideRight, round(region.width()) - 12)
    if len(text) < min(len(name), 3) or region.height() < metrics.height() + 6:
        text = ""
    chip = QRectF(0, 0, metrics.horizontalAdvance(text) + 8, metrics.height() + 2)
    if not text:
        chip.setSize(region.size().boundedTo(chip.size() * 2) / 2)
    chip.moveCenter(region.center())
    ground = colour or QColor(30, 32, 38, 190)
    painter.setPen(QColor(255, 255, 255, 200) if colour else Qt.PenStyle.NoPen)
    painter.setBrush(ground)
    painter.drawRoundedRect(chip, 4, 4)
    light = 0.3 * ground.redF() + 0.59 * ground.greenF() + 0.11 * ground.blueF() > 0.55
    painter.setPen(QColor("black" if light else "white"))
    painter.drawText(chip, Qt.AlignmentFlag.AlignCenter, text)
