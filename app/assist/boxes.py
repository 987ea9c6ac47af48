"""The command that turns all boxes without outlines into objects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..jobs.labelling import EngineContext
from ..panels.base import PanelHost
from ..ui.actions import Command

if TYPE_CHECKING:
    from likewise.core.assist import BoxOutlines


def add_box_outlining(bench: PanelHost) -> None:
    def work(context: EngineContext) -> BoxOutlines:
        from likewise.core.assist import outline_boxes

        return outline_boxes(context.project, context.project_labeler, context.progress)

    def take(found: BoxOutlines) -> None:
        if found.failed:
            text = f"Images whose boxes can't be outlined: {len(found.failed):,}. {found.failed[0]}"
            bench.banners.post("boxes", text, "warning")
        said = f"Boxes outlined: {found.total:,}." if found.total or found.failed else "No object is a mere box."
        bench.session.edit(lambda project: project.object_editor.outline_boxes(found.masks), lambda _: bench.say(said))

    tip = "Give every object that is only a box an outline, by smart click, in all images."
    text = "Outline all boxes"
    bench.commands.add(Command("boxes", "Objects", text, lambda: bench.labelling.batch(text, work, take), tip=tip))
