"""The commands that carry the selected objects through a film with SAM 2.1."""

from __future__ import annotations

from functools import partial

from likewise.core.errors import plural

from ..jobs.worker import Job
from ..panels.base import PanelHost
from ..ui.actions import Command


def add_tracking(bench: PanelHost) -> None:
    tip = "Follow the selected objects from plane to plane, and accept them there. It needs the sam extra."
    for name, backwards in (("onwards", False), ("back", True)):
        text, run = f"Carry objects {name} with SAM 2.1", partial(_carry, bench, backwards)
        bench.commands.add(Command(f"carry.{name}", "Tools", text, run, tip=tip, section="smart"))


def _carry(bench: PanelHost, backwards: bool) -> None:
    session = bench.session
    project, image, ids = session.project, session.image, session.selection
    if not (project and image and image.file and image.file.planes > 1 and ids) or image.huge:
        bench.say("Select objects in a film or a volume first.")
        return

    def work() -> int:
        from likewise.core.assist.tracking import carry_objects

        return carry_objects(project, image.id, ids, backwards=backwards, progress=session.chores.progress)

    def done(planes: int) -> None:
        bench.say(f"Carried to {plural(planes, 'plane')}. Look through them: they teach as accepted objects do.")

    session.chores.submit(Job(work, done, title="Carrying objects", ended=session.refresh))
