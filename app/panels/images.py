"""The list of images. Only the rows on screen cost anything."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath
from PySide6.QtWidgets import (
    QComboBox,
    QLineEdit,
    QProgressBar,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)  # fmt: skip

from likewise.core.errors import LikewiseError
from likewise.core.formats.tables import background_of
from likewise.core.images import overlay, thumbnail
from likewise.core.images.channels import Composite, channels_of
from likewise.core.lru import LRUCache
from likewise.core.project import ImageInfo, Project, State

from ..jobs.worker import Job
from ..state.display import saved_channels
from ..state.progress import is_done, shown_state, state_name
from ..state.session import Session
from ..ui.theme import colours, icon
from ..ui.widgets import Index, RowList, draw_row_ground, label, row, to_qimage, tooltip
from .base import PanelHost

SIDE = 128  # of a stored thumbnail: twice what is drawn, for dense screens
KEPT = 400
LABELLED_PIXELS = 30_000_000  # reading the labels of a bigger image isn't worth a thumbnail

_SIGNS = {
    State.UNTOUCHED: ("circle-outline", "muted"),
    State.PREDICTED: ("auto-fix", "muted"),
    State.PAINTED: ("brush", "accent"),
    State.ACCEPTED: ("check-circle", "good"),
    State.UNREVIEWED: ("check-circle-outline", "warning"),
    State.REJECTED: ("close-circle-outline", "danger"),
}
_bare = LRUCache[np.ndarray](items=KEPT)  # pictures without labels, so that a stroke doesn't read the file again


class Thumbnails:
    """Pictures with their labels, made on demand. One that is out of date is shown until the next is ready."""

    def __init__(self, session: Session, view: QWidget) -> None:
        self._session, self._view = session, view
        self._forget()
        self._wanted: dict[int, Any] = {}
        self._edits: dict[int, int] = {}
        self._worker = session.new_worker("thumbnails")
        self._recoloured = 0
        session.project_changed.connect(self._forget)
        session.channels_saved.connect(self._recolour)
        session.edited.connect(lambda change: self._edits.update(dict.fromkeys(change.images, session.status.revision)))

    def get(self, info: ImageInfo) -> QImage | None:
        status = self._session.status
        stamp = info.state, info.confidence, info.problem, self._edits.get(info.id), status.codes, status.can_label
        stamp = (*stamp, self._recoloured, [entry.colour for entry in status.classes])
        made, picture = self._made.get(info.id, lambda: (None, None))
        if made != stamp:
            self._wanted[info.id] = stamp
            self._make_next()
        return picture

    def forget_wishes(self) -> None:
        """The list has scrolled, so rows that were asked for may have left the screen."""
        self._wanted.clear()
        self._view.update()

    def _forget(self) -> None:
        self._made = LRUCache[tuple[Any, QImage | None]](items=KEPT)

    def _recolour(self) -> None:
        self._recoloured += 1
        self._view.update()

    def _make_next(self) -> None:
        project, predicted = self._session.project, self._session.status.can_label
        if self._worker.jobs or not self._wanted or project is None:
            return
        image, stamp = next(iter(self._wanted.items()))

        def keep(picture: QImage | None) -> None:
            self._made.put(image, (stamp, picture))
            self._wanted.pop(image, None)
            self._view.update()

        job = Job(lambda: _thumbnail(project, image, predicted), keep, lambda _: keep(None), ended=self._make_next)
        self._worker.submit(job)


def _thumbnail(project: Project, image: int, predicted: bool) -> QImage:
    import cv2

    file = project.open(image)
    channels = saved_channels(project)
    key = file.version, channels_of(file.header, channels)
    rgb = _bare.get(key, lambda: thumbnail(file, SIDE, Composite(file, channels)))
    with suppress(LikewiseError):
        if project.classes and file.shape[0] * file.shape[1] <= LABELLED_PIXELS:
            step = max(max(file.shape[:2]) // SIDE, 1)
            labels = (project.labels if predicted else project.layers.fixed)(image)[::step, ::step]
            labels = cv2.resize(labels, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
            rgb = overlay(
                rgb,
                np.where(labels == background_of(project.classes), -1, labels),
                [entry.colour for entry in project.classes],
                0.45,
            )
    return to_qimage(rgb)


def _cover(session: Session, info: ImageInfo) -> ImageInfo:
    """The plane that stands for a stack: a volume's first is often empty, and a long film's middle is slow to reach."""
    image = session.project and info.planes > 1 and session.project.find(info.path, min(info.planes // 2, 32))
    return session.infos.get(image or 0, info)


class _ImageModel(QAbstractListModel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.order: list[str] = []  # paths

    def take(self, order: list[str]) -> None:
        self.beginResetModel()
        self.order = order
        self.endResetModel()

    def info(self, index: Index) -> ImageInfo | None:
        return self._session.infos.get(self._session.entries.get(self.order[index.row()], 0))

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.order)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole) or not (info := self.info(index)):
            return None
        if role == Qt.ItemDataRole.DisplayRole:
            return info.path
        confidence = "" if info.confidence is None else f"\nConfidence {info.confidence:.0%}"
        unlike = "\nMuch of it is unlike all that you have labelled. Look at it, and paint a stroke or two."
        return tooltip(info.name + confidence + unlike * info.unfamiliar)


class _ImageDelegate(QStyledItemDelegate):
    def __init__(self, panel: ImagesPanel) -> None:
        super().__init__(panel)
        self._panel = panel

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if (info := self._panel.model.info(index)) is None:
            return
        painter.save()
        session = self._panel.session
        inside = draw_row_ground(painter, option, info.id == session.image_id)
        frame = QRect(inside.left() + 4, inside.top() + 4, 56, inside.height() - 8)
        self._draw_picture(painter, frame, self._panel.thumbnails.get(_cover(session, info)))
        text = QRect(frame.right() + 9, inside.top() + 5, inside.right() - frame.right() - 13, inside.height() // 2 - 4)
        painter.setPen(QColor(colours().text))
        middle = Qt.AlignmentFlag.AlignVCenter
        painter.drawText(
            text, middle, painter.fontMetrics().elidedText(info.path, Qt.TextElideMode.ElideMiddle, text.width())
        )
        text.translate(0, text.height())
        (sign, colour), words = _SIGNS[shown_state(info)], state_name(info)
        if info.planes > 1:
            labelled, done = self._panel.tallies.get(info.path, (0, 0))
            sign, colour = "layers-outline", "good" if done == info.planes else "accent" if labelled else "muted"
            words = f"{labelled:,} of {info.planes:,} planes" if labelled else f"{info.planes:,} planes"
        elif info.unfamiliar and info.state is not State.REJECTED:
            sign, colour, words = "help-circle", "warning", "unfamiliar"
        sign, colour = ("alert", "danger") if info.problem else (sign, colour)
        icon(sign, colour).paint(painter, QRect(text.left(), text.center().y() - 6, 13, 13))
        font = painter.font()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        painter.setFont(font)
        painter.setPen(QColor(colours().danger if info.problem else colours().muted))
        painter.drawText(text.adjusted(17, 0, 0, 0), middle, (info.problem or words).capitalize())
        if info.confidence is not None and info.state is State.PREDICTED and not info.problem and info.planes == 1:
            painter.drawText(text, middle | Qt.AlignmentFlag.AlignRight, f"{info.confidence:.0%}")
        painter.restore()

    def _draw_picture(self, painter: QPainter, frame: QRect, picture: QImage | None) -> None:
        path = QPainterPath()
        path.addRoundedRect(QRectF(frame), 4, 4)
        painter.fillPath(path, QColor(colours().canvas))
        if picture is not None:
            target = QRect(
                frame.topLeft(), picture.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatioByExpanding)
            )
            target.moveCenter(frame.center())
            painter.save()
            painter.setClipPath(path, Qt.ClipOperation.IntersectClip)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target, picture)
            painter.restore()


class ImagesPanel(QWidget):
    def __init__(self, bench: PanelHost) -> None:
        super().__init__()
        session, listing = self.session, self.listing = bench.session, bench.listing
        self.model = _ImageModel(session)
        self.tallies: dict[str, tuple[int, int]] = {}
        """For each stack, how many planes have labels of their own, and how many are done."""
        self.view = RowList(self.model, _ImageDelegate(self), 52)
        self.thumbnails = Thumbnails(session, self.view.viewport())
        self.search = QLineEdit(placeholderText="Search images", clearButtonEnabled=True)
        self.filter, self.sort = QComboBox(), QComboBox()
        self.count, self.done, self.progress = label(role="muted"), label(role="muted"), QProgressBar()
        for box, name in ((self.filter, "Show"), (self.sort, "Order")):
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setToolTip(name)
            box.setProperty("role", "quiet")
        head, foot = QVBoxLayout(), QVBoxLayout()
        head.setContentsMargins(10, 10, 10, 4)
        head.addLayout(row(label("Images", "heading"), None, self.count))
        head.addWidget(self.search)
        self._boxes = row(self.filter, self.sort, spacing=2)
        head.addLayout(self._boxes)
        foot.setContentsMargins(12, 2, 12, 10)
        foot.addWidget(self.done)
        foot.addWidget(self.progress)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(head)
        column.addWidget(self.view, 1)
        column.addLayout(foot)
        self.setMinimumWidth(190)

        self._tally = QTimer(self, singleShot=True, interval=100)
        self._tally.timeout.connect(self._count_done)
        self.search.textEdited.connect(lambda text: listing.choose(search=text))
        self.search.returnPressed.connect(self._open_first)
        self.search.returnPressed.connect(bench.canvas.setFocus)
        self.filter.textActivated.connect(lambda name: listing.choose(filter=name))
        self.sort.textActivated.connect(lambda name: listing.choose(sort=name))
        self.view.pressed.connect(lambda index: session.open_image(session.entries[self.model.order[index.row()]]))
        self.view.verticalScrollBar().valueChanged.connect(lambda _: self.thumbnails.forget_wishes())
        listing.choices_changed.connect(self._show_choices)
        session.order_changed.connect(self._show_order)
        session.image_chosen.connect(self._show_current)
        for signal in (session.infos_changed, session.images_listed, session.status_changed):
            signal.connect(self._note_change)
        self._show_choices()

    def _show_choices(self) -> None:
        listing = self.listing
        for box, names, chosen in (
            (self.filter, listing.filters, listing.filter),
            (self.sort, listing.sorts, listing.sort),
        ):
            if list(names) != [box.itemText(index) for index in range(box.count())]:
                box.clear()
                box.addItems(list(names))
                box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 24)
            box.setCurrentText(chosen)
            self._boxes.setStretchFactor(box, box.fontMetrics().horizontalAdvance(chosen) + 26)
        if self.search.text() != listing.search:
            self.search.setText(listing.search)

    def _show_order(self) -> None:
        old, order = self.model.order, list(self.session.entries)
        total = sum(info.plane == 0 for info in self.session.infos.values())
        self.count.setText(f"{total:,}" if len(order) == total else f"{len(order):,} of {total:,}")
        if order != old:
            self.model.take(order)
            self.thumbnails.forget_wishes()
            if not old or order[: len(old)] != old:
                self._show_current()

    def _show_current(self) -> None:
        if (entry := self.session.entry) is not None:
            self.view.scrollTo(self.model.index(entry))
        self.view.viewport().update()

    def _open_first(self) -> None:
        if self.session.order:
            self.session.open_image(self.session.order[0])

    def _note_change(self) -> None:
        self.view.viewport().update()
        if not self._tally.isActive():
            self._tally.start()

    def _count_done(self) -> None:
        infos = list(self.session.infos.values())

        def count() -> tuple[int, int, dict[str, tuple[int, int]]]:
            planes = [
                info for info in infos if info.planes > 1 and info.state not in (State.UNTOUCHED, State.PREDICTED)
            ]
            done = Counter(info.path for info in planes if is_done(info))
            tallies = {path: (n, done[path]) for path, n in Counter(info.path for info in planes).items()}
            return sum(map(is_done, infos)), sum(info.state is State.UNREVIEWED for info in infos), tallies

        def show(counts: tuple[int, int, dict[str, tuple[int, int]]]) -> None:
            done, bulk, self.tallies = counts
            self.view.viewport().update()
            self.done.setText(
                f"{done - bulk:,} of {len(infos):,} reviewed" + f"\n{bulk:,} accepted in bulk" * (bulk > 0)
            )
            self.progress.setRange(0, max(len(infos), 1))
            self.progress.setValue(done)

        self.session.reader.submit(Job(count, show, key="done"))
