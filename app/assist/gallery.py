"""The Gallery drawer: the folder's objects as tiles, to reclassify, accept or delete many at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QEvent, QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QColor, QImage, QKeyEvent, QPainter, QPen
from PySide6.QtWidgets import (
    QComboBox,
    QListView,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
)

from likewise.core.arrays import Box
from likewise.core.errors import LikewiseError
from likewise.core.lru import LRUCache
from likewise.core.project import Change, Project

from ..dialogs.base import announce
from ..jobs.labelling import EngineContext
from ..jobs.worker import Job
from ..panels.base import Panel, PanelHost
from ..state.display import saved_channels
from ..ui.theme import colours
from ..ui.widgets import button, label, menu_text, row, tooltip
from .thumbnails import outlined

SIDE = 72  # pixels of a tile
MOST_TILES = 5000  # the next move up as these are dealt with
ORDERS = {
    "suspect": "Doubtful or unusual first",
    "doubtful": "Most doubtful first",
    "unusual": "Most unusual first",
    "smallest": "Smallest first",
    "largest": "Largest first",
}
HINT = "Gather shows the folder's objects. Select tiles to change many at once."
_Index = QModelIndex | QPersistentModelIndex


class ObjectTiles(QAbstractListModel):
    """Rows of `core.assist.gallery.ENTRY`. A tile's picture is made when it is first drawn."""

    def __init__(self, panel: GalleryPanel) -> None:
        super().__init__(panel)
        self.entries: Any = ()
        self._session, self._asked = panel.session, set[tuple[Any, ...]]()
        self._pictures: LRUCache[QImage] = LRUCache(megabytes=64, size=QImage.sizeInBytes)

    def show(self, entries: Any) -> None:
        self.beginResetModel()
        self.entries = entries
        self.endResetModel()

    def forget_pictures(self) -> None:
        self._pictures, self._asked = LRUCache(megabytes=64, size=QImage.sizeInBytes), set()
        self.show(self.entries)

    def rowCount(self, parent: _Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.entries)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        entry, classes = self.entries[index.row()], self._session.status.classes
        if role == Qt.ItemDataRole.DecorationRole:
            return self._picture(int(entry["image"]), int(entry["id"]), Box(*entry["box"].tolist()), int(entry["area"]))
        if role in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole) and entry["label"] < len(classes):
            info = self._session.infos.get(int(entry["image"]))
            sure = "yours" if entry["checked"] else f"{entry['confidence']:.0%} sure"
            text = f"{classes[entry['label']].name} {entry['id']}, {entry['area']:,} px, {sure}"
            text += f"\n{info.name}" if info else ""
            return tooltip(text) if role == Qt.ItemDataRole.ToolTipRole else text
        return None

    def _picture(self, *key: Any) -> QImage | None:
        def arrived(picture: QImage) -> None:
            self._pictures.put(key, picture)
            self._asked.discard(key)
            self.dataChanged.emit(self.index(0), self.index(len(self.entries) - 1))

        if (picture := self._pictures.peek(key)) is None and key not in self._asked and self._session.project:
            self._asked.add(key)
            self._session.reader.submit(Job(partial(_tile, self._session.project, *key[:3]), arrived, lambda _: None))
        return picture


class _TileDelegate(QStyledItemDelegate):
    def __init__(self, panel: GalleryPanel) -> None:
        super().__init__(panel)
        self._panel = panel

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return QSize(SIDE + 4, SIDE + 4)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        entry, classes = self._panel.tiles.entries[index.row()], self._panel.session.status.classes
        square = option.rect.adjusted(2, 2, -2, -2)
        painter.save()
        painter.fillRect(square, QColor(colours().hover))
        if picture := index.data(Qt.ItemDataRole.DecorationRole):
            painter.drawImage(square, picture)
        if entry["label"] < len(classes):
            painter.fillRect(square.adjusted(0, SIDE - 5, 0, 0), QColor(*classes[entry["label"]].colour))
        text = "✓" if entry["checked"] else f"{entry['confidence']:.0%}"
        badge = painter.fontMetrics().boundingRect(text).adjusted(0, 0, 6, 0)
        badge.moveTopLeft(square.topLeft())
        painter.fillRect(badge, QColor(0, 0, 0, 150))
        painter.setPen(QColor("white"))
        painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(colours().accent), 4, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(square)
        painter.restore()


class _TileView(QListView):
    """Keeps Delete for its own selection, from the window's shortcuts."""

    def __init__(self, delete: Callable[[], None]) -> None:
        super().__init__()
        self._delete = delete
        self.setViewMode(self.ViewMode.IconMode)
        self.setMovement(self.Movement.Static)
        self.setResizeMode(self.ResizeMode.Adjust)
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setUniformItemSizes(True)
        self.setAccessibleName("Objects")

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            if event.type() == QEvent.Type.KeyPress:
                self._delete()
            event.accept()
            return True
        return super().event(event)


class GalleryPanel(Panel):
    title, icon, place = "Gallery", "view-grid-outline", "bottom"
    about = "The folder's objects as tiles, the most doubtful or unusual first."

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        self._found: dict[int, np.ndarray] = {}  # by image
        self._meanings: tuple[object, ...] = ()  # of the class ids in them

    def build(self) -> None:
        self.order, self.only, self.note = QComboBox(), QComboBox(), label(HINT, "muted")
        self.note.setMinimumWidth(1)
        for name, text in ORDERS.items():
            self.order.addItem(text, name)
        self.order.setAccessibleName("Order")
        self.only.setAccessibleName("Class")
        self.go = button("Gather", self.gather, "primary")
        self.make, self._classes = button("Make", lambda: None), QMenu(self)
        self.make.setMenu(self._classes)
        self.accept = button("Accept", lambda: self._change(lambda project, ids: project.object_editor.accept(ids)))
        self.delete = button("Delete", self._delete)
        self.tiles, self.view = ObjectTiles(self), _TileView(self._delete)
        self.view.setModel(self.tiles)
        self.view.setItemDelegate(_TileDelegate(self))
        head = row(self.go, self.order, self.only, self.note, self.make, self.accept, self.delete)
        head.setStretch(3, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(10, 2, 10, 2)
        column.setSpacing(3)
        column.addLayout(head)
        column.addWidget(self.view, 1)
        for box in (self.order, self.only):
            box.activated.connect(lambda: self._rank(top=True))
        self.view.doubleClicked.connect(self._go_to)
        self.view.selectionModel().selectionChanged.connect(self._allow)
        self.session.project_changed.connect(self._clear)
        self.session.channels_saved.connect(self.tiles.forget_pictures)
        self.session.classes_changed.connect(self._list_classes)
        self.session.edited.connect(self._follow)
        self._list_classes()

    def gather(self) -> None:
        """Bring the predictions up to date, and list every object."""
        status = self.session.status
        images = [info.id for info in self.session.infos.values() if info.state != "rejected" and not info.problem]

        def work(context: EngineContext) -> Generator[None, None, tuple[dict[int, np.ndarray], list[str]]]:
            from likewise.core.batch import label_all

            found, failed = {}, dict[int, str]()
            for done, image in enumerate(images if status.can_label else ()):
                context.progress("Labelling", done, len(images))
                failed |= label_all(context.project, context.project_labeler, images=[image]).failed
                yield
            for done, image in enumerate(images):
                context.progress("Gathering objects", done, len(images))
                found |= _entries(context.project, [image], failed)
                yield
            return found, list(failed.values())

        def done(outcome: tuple[dict[int, np.ndarray], list[str]]) -> None:
            if meanings == self._meanings:
                self._found = outcome[0]
                self._rank(top=True)
            if outcome[1]:
                announce(self.bench, "The objects are gathered.", outcome[1])

        if any(entry.counted for entry in status.classes):
            meanings = self._meanings
            self.bench.labelling.batch("Gathering objects", work, done)
        else:
            self.bench.say("No class is counted, so there are no objects.")

    def _clear(self) -> None:
        self._found = {}
        self.session.reader.cancel("gallery")
        self.tiles.show(())
        self.tiles.forget_pictures()
        self.note.setText(HINT)
        self._allow()

    def _list_classes(self) -> None:
        status, chosen = self.session.status, self.only.currentText()
        meanings = tuple(zip(status.codes, (entry.counted for entry in status.classes), strict=True))
        if meanings[: len(self._meanings)] != self._meanings:
            self._clear()
        self._meanings = meanings
        self.only.clear()
        self._classes.clear()
        self.only.addItem("All classes", None)
        for index, entry in enumerate(status.classes):
            if entry.counted:
                self.only.addItem(entry.name, index)
                self._classes.addAction(menu_text(entry.name), partial(self.set_class, index))
        self.only.setCurrentIndex(max(self.only.findText(chosen), 0))
        self._allow()

    def set_class(self, index: int) -> None:
        self._change(lambda project, ids: project.object_editor.set_class(ids, index))

    def _delete(self) -> None:
        self._change(lambda project, ids: project.object_editor.delete(ids))

    def _change(self, gesture: Callable[[Project, dict[int, list[int]]], Change | None]) -> None:
        ids = defaultdict(list)
        for entry in (self.tiles.entries[index.row()] for index in self.view.selectedIndexes()):
            ids[int(entry["image"])].append(int(entry["id"]))
        if ids:
            self.session.edit(
                lambda project: gesture(project, ids),
                lambda change: self.bench.say(f"{change.text}. Undo takes it back." if change else "Nothing changed."),
            )

    def _follow(self, change: Change) -> None:
        def take(found: dict[int, np.ndarray]) -> None:
            if project is self.session.project and meanings == self._meanings[: len(meanings)]:
                self._found |= found
                self._rank()

        project, meanings = self.session.project, self._meanings
        if project and (images := [image for image in change.images if image in self._found]):
            self.session.chores.submit(Job(lambda: _entries(project, images, {}), take))

    def _rank(self, *, top: bool = False) -> None:
        found, order, only = list(self._found.values()), self.order.currentData(), self.only.currentData()

        def work() -> np.ndarray:
            from likewise.core.assist.gallery import rank_objects

            entries = rank_objects(found, order)
            return entries if only is None else entries[entries["label"] == only]

        def show(entries: np.ndarray) -> None:
            place = 0 if top else self.view.verticalScrollBar().value()
            self.tiles.show(entries[:MOST_TILES])
            self.view.doItemsLayout()
            self.view.verticalScrollBar().setValue(place)
            first = f"The first {MOST_TILES:,} of " if len(entries) > MOST_TILES else ""
            self.note.setText(f"{first}{len(entries):,} object{'s' * (len(entries) != 1)}")
            self._allow()

        if found:
            self.session.reader.submit(Job(work, show, key="gallery"))

    def _allow(self) -> None:
        for widget in (self.make, self.accept, self.delete):
            widget.setEnabled(self.view.selectionModel().hasSelection())

    def _go_to(self, index: QModelIndex) -> None:
        entry = self.tiles.entries[index.row()]
        self.session.open_image(int(entry["image"]), Box(*entry["box"].tolist()), select=[int(entry["id"])])


def _entries(project: Project, images: Iterable[int], failed: dict[int, str]) -> dict[int, np.ndarray]:
    from likewise.core.assist.gallery import object_entries

    found = {}
    for image in images:
        try:
            found[image] = object_entries(project, image, saved_channels(project))
        except LikewiseError as error:
            failed[image] = str(error)
    return found


def _tile(project: Project, image: int, id: int, box: Box) -> QImage:
    each, step = project.objects.shown(image).get(id), max(max(box.shape) // (4 * SIDE), 1)
    box, mask = (each.box, each.mask[::step, ::step]) if each else (box, np.zeros((1, 1), bool))
    return outlined(project, image, box, mask, step, SIDE)
