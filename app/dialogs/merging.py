"""The dialog that takes in another copy of the project."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from likewise.core.errors import LikewiseError, plural
from likewise.core.project import Project

from ..jobs.worker import Job
from ..ui.actions import Command
from ..ui.widgets import label
from .base import FormDialog, announce
from .class_mapping import ClassMapping
from .comparing import compare
from .host import Host

if TYPE_CHECKING:
    from likewise.core.project.merging import MergeReport


def install_merging(bench: Host) -> None:
    def remind(images: list[int]) -> None:
        if images:
            text = f"Both you and the other copy have changed {plural(len(images), 'image')}. Yours are on show."
            bench.banners.post("conflicts", text, "warning", {"Compare": partial(compare, bench)})
        else:
            bench.banners.remove("conflicts")

    def count() -> None:
        if project := bench.session.project:
            done = lambda images: project is bench.session.project and remind(images)  # noqa: E731
            bench.session.reader.submit(Job(partial(_pending, project), done, key="conflicts"))

    for name, text, run, picture in (
        ("merge_copy", "Merge another copy…", lambda: MergeDialog(bench).open(), "source-merge"),
        ("compare", "Compare versions…", partial(compare, bench), "compare"),
    ):
        bench.commands.add(Command(name, "File", text, run, (), picture, section="io"))
    bench.session.project_changed.connect(count)
    bench.session.edited.connect(lambda change: change.box or count())


class MergeDialog(FormDialog):
    """Shows what the other copy would bring, and changes nothing until Merge is pressed."""

    def __init__(self, bench: Host) -> None:
        super().__init__(bench, "Merge another copy")
        self._surveyed: Path | None = None
        self.source = self.add_path("Other copy", "Its folder, or only its likewise.db", folder=True, file=True)
        self.note, self.mapping = label(wrap=True), ClassMapping()
        for widget in (self.note, self.mapping):
            self.form.addRow(widget)
        self.add_buttons("Merge", self._merge)
        self.source.textEdited.connect(lambda: self._tell(""))
        self.source.editingFinished.connect(self._survey)
        self.finished.connect(lambda: bench.session.chores.cancel("survey"))
        self._tell("Images are matched by their content. Nobody's labels are lost, and Undo takes the merge back.")

    def _tell(self, text: str) -> None:
        self.bench.session.chores.cancel("survey")
        self._surveyed = None
        self.note.setText(text)
        self.form.setRowVisible(self.mapping, False)
        self.go.setEnabled(False)

    def _survey(self) -> None:
        def show(report: MergeReport) -> None:
            left = [f"Left out: {plural(len(report.unmatched), 'image')}. {line}" for line in report.unmatched[:1]]
            self.note.setText("\n".join([*report.summary()[:3], *left]))
            self.mapping.offer(report.new_classes, [entry.name for entry in self.bench.session.status.classes])
            self.form.setRowVisible(self.mapping, bool(report.new_classes))
            self.go.setEnabled(True)
            self.adjustSize()

        def refuse(error: Exception) -> None:
            self._tell(str(error))
            if not isinstance(error, LikewiseError):
                self.bench.session.failed.emit(error)

        if (source := self.path_in(self.source)) and source != self._surveyed and self.isVisible():
            self._tell("Looking…")
            self._surveyed, work = source, partial(_merged, self.bench, self.project, source, {}, dry_run=True)
            self.bench.session.chores.submit(Job(work, show, refuse, title="Looking at the other copy", key="survey"))

    def _merge(self) -> None:
        bench, session, source = self.bench, self.bench.session, self._surveyed
        assert source

        def done(report: MergeReport) -> None:
            announce(bench, f"Took the other copy's labels of {plural(len(report.taken), 'image')}.", report.unmatched)
            session.edit(lambda _: report.change, lambda _: report.conflicts and compare(bench))

        work = partial(_merged, bench, self.project, source, self.mapping.names, dry_run=False)
        session.chores.submit(Job(work, done, title="Merging", ended=session.refresh))
        self.accept()


def _merged(bench: Host, project: Project, source: Path, names: dict[str, str | None], *, dry_run: bool) -> MergeReport:
    from likewise.core.project.merging import merge_projects, open_other

    with open_other(source) as other:
        return merge_projects(project, other, names, dry_run=dry_run, progress=bench.session.chores.progress)


def _pending(project: Project) -> list[int]:
    from likewise.core.project.versions import images_with_versions

    return images_with_versions(project)
