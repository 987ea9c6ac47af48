"""The hint that leads a new project as far as its first prediction, and the mark of an accepted image."""

from __future__ import annotations

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter

from ..canvas.decor import draw_pill
from ..state.progress import is_done, state_name
from ..state.session import Session
from ..ui.theme import colours


def hint(session: Session) -> str:
    """What to do next, or nothing once the engine has enough to go on."""
    status = session.status
    if session.image is None or status.can_label or status.revision < 0:
        return ""
    taught = [entry.name for entry, pixels in zip(status.classes, status.class_pixels, strict=True) if pixels]
    if not status.classes:
        return "Start by naming a class: click “Add a class” on the right, and type what you want labelled."
    if (entry := status.classes[session.current_class]).counted:
        if entry.name in taught:
            return f"Now paint a stroke on the background too. Or outline one whole {entry.name} with the lasso (L)."
        return f"Outline one {entry.name} with the lasso (L), or click it with Smart click (C). Then do a few more."
    if (chosen := status.classes[session.current_class].name) not in taught:
        return f"{'Now paint' if taught else 'Paint'} a stroke on some {chosen}."
    if len(status.classes) == 1:
        return f"Now add a class for the background, and paint a stroke on what is not {taught[0]}."
    return f"Now choose another class, such as the background, and paint a stroke on what is not {taught[0]}."


def draw_hint(painter: QPainter, canvas: QRect, session: Session) -> None:
    """It floats on the canvas, so that the image doesn't move under the brush when it goes."""
    info = session.infos.get(session.image_id or -1)
    if text := hint(session):
        draw_pill(painter, canvas, text, Qt.AlignmentFlag.AlignHCenter, colours().accent)
    elif info and is_done(info):
        draw_pill(painter, canvas, state_name(info), Qt.AlignmentFlag.AlignRight, colours().good)
