"""The Mistakes panel: labelled regions that the other images contradict, each with a one-click fix."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from likewise.core.errors import plural
from likewise.core.project import Change, Project

from ..jobs.labelling import EngineContext
from ..jobs.worker import Job
from ..panels.base import Panel, PanelHost
from ..ui.actions import Command
from ..ui.theme import colours
from ..ui.widgets import button, icon_button, label, row, tooltip
from .contour import Contour
from .thumbnails import outlined

if TYPE_CHECKING:
    from likewise.core.assist import Suspect


SHOWN = 20  # rows; the next move up as these are dealt with
SIDE = 44  # of a row's picture
ABOUT = "Checks what is painted or accepted in each image against the other images."


class SuspectRow(QWidget):
    chosen = Signal()

    def __init__(self, panel: MistakesPanel, suspect: Suspect) -> None:
        super().__init__()
        self._panel, self._suspect = panel, suspect
        classes, info = panel.session.status.classes, panel.session.infos.get(suspect.image)
        given, likely = classes[suspect.given].name, classes[suspect.likely].name
        self.picture, self.verdict = QLabel(), label(f"{given} → {likely}")
        self.picture.setFixedSize(SIDE, SIDE)
        facts = label(f"{suspect.probability:.0%} · {info.name if info else ''}", "muted")
        self.fix = button("Fix", partial(panel.fix, suspect), "link")
        self.fix.setToolTip(tooltip(f"Paint it {likely}"))
        self.dismiss = icon_button("close", "It is right as it is", partial(panel.dismiss, suspect))
        self.setToolTip(tooltip(f"This {given} looks like {likely}."))
        words = QVBoxLayout()
        words.setSpacing(0)
        for text in (self.verdict, facts):
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            words.addWidget(text)
        line = row(self.picture, self.fix, self.dismiss, spacing=0)
        line.insertSpacing(1, 8)
        line.insertLayout(2, words, 1)
        line.setContentsMargins(4, 4, 2, 4)
        self.setLayout(line)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.chosen.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (chosen := self._panel.chosen is self._suspect) or self.underMouse():
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colours().selected if chosen else colours().hover))
                painter.drawRoundedRect(QRectF(self.rect()), 6, 6)


class MistakesPanel(Panel):
    title, icon = "Mistakes", "magnify-scan"
    about = "Labels of yours that the other images contradict."

    def __init__(self, bench: PanelHost) -> None:
        super().__init__(bench)
        self.suspects: list[Suspect] = []
        self.entries: dict[Suspect, SuspectRow] = {}
        self.chosen: Suspect | None = None
        self._contour: Contour | None = None
        self._said, self._codes = ABOUT, ()
        bench.commands.add(
            Command("mistakes", "Images", "Find my mistakes", self.search, ("M",), self.icon, ABOUT, section="assist")
        )
        bench.canvas.overlays.append(self._draw)
        self.session.project_changed.connect(lambda: self._take([], ABOUT))
        self.session.edited.connect(lambda _: self.chosen and self.choose(None))
        self.session.classes_changed.connect(self._check_classes)
        self._unpainted: set[int] = set()  # the codes of the classes that have no labels
        self.session.project_changed.connect(self._unpainted.clear)
        self.session.status_changed.connect(self._offer_search)

    def build(self) -> None:
        self.note, self.check = label(role="muted", wrap=True), button("Check", self.search)
        head = row(self.note, self.check)
        head.setStretch(0, 1)
        head.setContentsMargins(6, 0, 4, 4)
        self._rows = QVBoxLayout()
        self._rows.setSpacing(0)
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 6, 6, 8)
        column.addLayout(head)
        column.addLayout(self._rows)
        column.addStretch()

    def refresh(self) -> None:
        count = len(self.suspects)
        self.note.setText(f"{count:,} to look at, the most suspect first." if count else self._said)
        wanted = self.suspects[:SHOWN]
        for suspect in self.entries.keys() - set(wanted):
            entry = self.entries.pop(suspect)
            entry.hide()
            entry.deleteLater()
        for suspect in wanted:
            if suspect not in self.entries and (project := self.session.project):
                entry = self.entries[suspect] = SuspectRow(self, suspect)
                entry.chosen.connect(partial(self.choose, suspect))
                self._rows.addWidget(entry)
                job = Job(partial(_picture, project, suspect), partial(self._show_picture, suspect), lambda _: None)
                self.session.chores.submit(job)

    def search(self) -> None:
        self.bench.show_panel(self)
        self.bench.banners.remove("later class")
        codes = self.session.status.codes

        def work(context: EngineContext) -> list[Suspect]:
            from likewise.core.assist import find_mistakes

            found = find_mistakes(context.project, context.project_labeler, context.progress)
            return [suspect for suspect in found if suspect.likely != suspect.given and suspect.probability >= 0.5]

        def done(suspects: list[Suspect]) -> None:
            self._codes = codes
            self._take(suspects, "Nothing more is contradicted by the other images.")
            self._check_classes()

        self.bench.labelling.batch("Finding mistakes", work, done).failed = self.session.explaining(
            partial(self._take, [])
        )

    def choose(self, suspect: Suspect | None) -> None:
        self.chosen, self._contour = suspect, None
        self.update()
        self.bench.canvas.update()
        self.session.reader.cancel("suspect")
        if suspect:
            self.session.open_image(suspect.image, suspect.box)
            self.session.reader.submit(Job(lambda: Contour(suspect.coarse), self._outline, key="suspect"))

    def fix(self, suspect: Suspect) -> None:
        from likewise.core.assist import fix_mistake

        def tell(change: Change | None) -> None:
            self.bench.say("Fixed. Undo takes it back." if change else "It has been repainted, or its class is locked.")

        self.session.edit(lambda project: fix_mistake(project, suspect), tell)
        self._drop(suspect)

    def dismiss(self, suspect: Suspect) -> None:
        from likewise.core.assist import dismiss_mistake

        self.session.edit(lambda project: dismiss_mistake(project, suspect))
        self._drop(suspect)

    def _drop(self, suspect: Suspect) -> None:
        self.suspects = [each for each in self.suspects if each is not suspect]
        if suspect is self.chosen:
            self.choose(None)
        self.refresh()

    def _take(self, suspects: list[Suspect], otherwise: str) -> None:
        self.suspects, self._said = suspects, otherwise
        self.choose(None)
        self.refresh_if_shown()

    def _check_classes(self) -> None:
        if self.suspects and self.session.status.codes[: len(self._codes)] != self._codes:
            self._take([], "The classes have changed. Check again.")

    def _offer_search(self) -> None:
        """When a class gets its first labels, and finished images never knew of it."""
        status, project = self.session.status, self.session.project
        first = [k for k, code in enumerate(status.codes) if code in self._unpainted and status.class_pixels[k]]
        self._unpainted.clear()
        self._unpainted.update(
            code for code, pixels in zip(status.codes, status.class_pixels, strict=True) if not pixels
        )

        def offer(count: int) -> None:
            if count and project is self.session.project:
                images = plural(count, "finished image")
                text = f"{status.classes[first[0]].name} is newer than {images}, which may hold it too."
                self.bench.banners.post("later class", text, "hint", {"Look for it": self.search})

        if first and project:
            later = project.history.later_classes
            self.session.reader.submit(
                Job(lambda: sum(first[0] in later(i) for i in project.catalogue.usable()), offer)
            )

    def _show_picture(self, suspect: Suspect, picture: QImage) -> None:
        if entry := self.entries.get(suspect):
            picture.setDevicePixelRatio(2)
            entry.picture.setPixmap(QPixmap.fromImage(picture))

    def _outline(self, contour: Contour) -> None:
        self._contour = contour
        self.bench.canvas.update()

    def _draw(self, painter: QPainter) -> None:
        image = self.session.image
        if self._contour and self.chosen and image and image.id == self.chosen.image and self.isVisible():
            self._contour.draw(painter, self.bench.canvas, QColor(0, 0, 0, 120), around=True)

    def hideEvent(self, event: object) -> None:
        self.bench.canvas.update()


def _picture(project: Project, suspect: Suspect) -> QImage:
    coarse = suspect.coarse
    return outlined(project, suspect.image, suspect.box, coarse.chosen, coarse.step, SIDE)
