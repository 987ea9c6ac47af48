"""The window's own commands, and the bar that holds the commonest."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QFileDialog, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ..core.project import Project
from .actions import Command
from .canvas.widget import MOST_BRUSH
from .labelling import Context
from .theme import APPEARANCES
from .widgets import action_button, label, menu_text, slider
from .workbench import Workbench

if TYPE_CHECKING:
    from .window import Window

SCALES = (3.0, 2.0, 1.5, 1.0, 0.5, 0.25, 0.125, 0.0625, 0.03125)


def add_commands(window: Window) -> None:
    bench, opener = window.bench, window.opener
    session, canvas, gestures, add = bench.session, bench.canvas, bench.gestures, bench.commands.add

    def heat(kind: str, on: bool) -> None:
        session.set_look(heat=kind if on else "")

    def escape() -> None:
        canvas.drop_gesture()
        canvas.setFocus()
        if session.look.heat == "influence":
            session.set_look(heat="")

    def whole(change: object, otherwise: str) -> partial[None]:
        return partial(gestures.on_image, change, otherwise)  # type: ignore[arg-type]

    always = partial(Command, needs_project=False)
    add(always("open", "File", "Open a folder…", opener.choose_folder, ("Ctrl+O",), "folder-open-outline"))
    add(always("open_images", "File", "Open images…", opener.choose_images, ("Ctrl+Shift+O",)))
    recent = bench.commands.menu("File/Open recent")
    recent.aboutToShow.connect(lambda: _list_recent(window, recent))
    # fmt: off
    for command in (
        always("demo", "File", "Open the demo", opener.open_demo),
        Command("model", "File", "Use a model file…", opener.apply_model, section="model"),
        Command("no_model", "File", "Stop using the model file", lambda: session.configure(model=None), section="model"),
        Command("elsewhere", "File", "Save the project elsewhere…", opener.save_elsewhere, section="save"),
        always("quit", "File", "Quit", window.close, ("Ctrl+Q",), section="quit"),
        Command("undo", "Edit", "Undo", gestures.undo, ("Ctrl+Z",), "undo"),
        Command("redo", "Edit", "Redo", gestures.redo, ("Ctrl+Shift+Z", "Ctrl+Y"), "redo"),
        Command("accept", "Edit", "Accept and go on", gestures.accept_and_go_on, ("Return", "Enter"), "check",
                "Keep these labels, teach them, and open the next image.", section="image"),
        Command("withdraw", "Edit", "Withdraw this image's acceptance",
                whole(Project.withdraw, "Nothing is accepted in this image."), section="image"),
        Command("complete", "Edit", "Complete the imported mask",
                whole(Project.complete, "No imported mask left gaps in this image."), section="image"),
        Command("restore", "Edit", "Restore this image's dropped exemplars",
                whole(Project.restore_exemplars, "No exemplar was dropped in this image."), section="image"),
        Command("clear", "Edit", "Clear this image's labels",
                whole(Project.clear, "Nothing is painted or accepted in this image."), section="image"),
        Command("smaller", "Tools", "Smaller brush", lambda: canvas.grow_brush(-1), ("[",), section="size"),
        Command("larger", "Tools", "Larger brush", lambda: canvas.grow_brush(1), ("]",), section="size"),
        Command("previous", "Images", "Previous image", lambda: session.step(-1), ("A", "PgUp"), "chevron-left", section="go"),
        Command("next", "Images", "Next image", lambda: session.step(1), ("D", "PgDown"), "chevron-right", section="go"),
        Command("search", "Images", "Search images", bench.images.search.setFocus, ("Ctrl+L",), section="go"),
        Command("label_all", "Images", "Label all", partial(_label_all, bench), ("Ctrl+R",), "play-outline",
                "Bring every image's prediction up to date.", section="all"),
        Command("rescan", "Images", "Look for new files", session.scan, ("F5",), section="all"),
        Command("outline", "View", "Outline the labels", lambda on: session.set_look(outline=on), ("T",),
                "vector-square", checked=False),
        Command("segments", "View", "Segments", lambda on: session.set_look(segments=on), ("S",), "grid",
                "The over-segmentation that the engine works on.", checked=False),
        Command("probability", "View", "Probability", partial(heat, "probability"), ("P",), "gradient-horizontal",
                "How likely the chosen class is at each place.", checked=False),
        Command("uncertainty", "View", "Uncertainty", partial(heat, "uncertainty"), ("U",), "fire",
                "Where the engine is in doubt, and a stroke would teach most.", checked=False),
        Command("fit", "View", "Fit the image", canvas.fit, ("Ctrl+F", "Ctrl+0"), "fit-to-screen-outline", section="zoom"),
        Command("closer", "View", "Zoom in", lambda: canvas.zoom_by(1.5), ("+", "="), section="zoom"),
        Command("farther", "View", "Zoom out", lambda: canvas.zoom_by(1 / 1.5), ("-",), section="zoom"),
        Command("actual", "View", "Actual pixels", lambda: canvas.zoom_by(1 / (canvas.camera.zoom * canvas.devicePixelRatioF())),
                ("Ctrl+1",), section="zoom"),
        Command("layout", "View", "Reset the layout", bench.reset_layout, section="window"),
        Command("weights", "Engine", "Folder of DINOv2 weights…", partial(choose_weights, bench)),
        always("keys", "Help", "Keys", window.show_keys, ("F1",), "keyboard-outline"),
        always("log", "Help", "Show the log", bench.banners.show_log),
    ):
        add(command)
    # fmt: on
    bench.commands["accept"].setAutoRepeat(False)
    window.addAction("", "Esc", escape)
    appearances = QActionGroup(window)
    for name in APPEARANCES:
        choose = partial(lambda name, _: window.set_appearance(name), name)
        command = always(f"appearance.{name}", "View/Appearance", name.capitalize(), choose, section="window")
        appearances.addAction(add(Command(**{**vars(command), "checked": name == window.appearance})))
    for signal in (session.status_changed, session.look_changed, session.project_changed):
        signal.connect(lambda: _show_state(bench))


def scale_menu(bench: Workbench) -> QMenu:
    menu, session = bench.commands.menu("Engine/Working scale"), bench.session
    group = QActionGroup(menu)
    notes = {SCALES[0]: ": for tiny objects", SCALES[-1]: ": for huge objects"}
    for scale in (None, *SCALES):
        action = menu.addAction(f"{scale:.2g}×{notes.get(scale, '')}" if scale else "Choose it from the labels")
        action.setCheckable(True)
        action.triggered.connect(lambda _=False, scale=scale: session.configure(scale=scale))
        menu.aboutToShow.connect(
            lambda action=action, scale=scale: action.setChecked(scale == session.status.settings.scale)
        )
        group.addAction(action)
    return menu


def choose_weights(bench: Workbench) -> None:
    if folder := QFileDialog.getExistingDirectory(bench, "The folder with DINOv2-S's model.safetensors"):
        bench.preferences.setValue("weights", folder)
        bench.labelling.use_weights(Path(folder))


def top_bar(bench: Workbench) -> QToolBar:
    bar, commands, canvas, session = (
        QToolBar("Commands", objectName="top", movable=False),
        bench.commands,
        bench.canvas,
        bench.session,
    )
    bar.setIconSize(QSize(19, 19))
    bar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
    place, width = label(role="muted"), label(role="muted")
    place.setAlignment(Qt.AlignmentFlag.AlignCenter)
    place.setMinimumWidth(64)
    width.setMinimumWidth(52)
    size = slider(0, 100, 0, lambda value: size.signalsBlocked() or canvas.set_brush(MOST_BRUSH ** (value / 100)))
    size.setFixedWidth(110)
    size.setToolTip("Brush size  ([ and ], or Shift+wheel)")

    def show_brush() -> None:
        width.setText(f" {canvas.brush} px")
        if not size.isSliderDown():
            size.blockSignals(True)
            size.setValue(round(100 * math.log(canvas.brush, MOST_BRUSH)))
            size.blockSignals(False)

    def show_place() -> None:
        number = session.order.index(session.image_id) + 1 if session.image_id in session.order else 0
        place.setText(f"{number:,} / {len(session.order):,}" if number else "–")

    def with_text(name: str) -> QToolButton:
        widget = action_button(commands[name])
        widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.addWidget(widget)
        return widget

    bar.addAction(commands["open"])
    bar.addSeparator()
    bar.addAction(commands["previous"])
    bar.addWidget(place)
    bar.addAction(commands["next"])
    bar.addSeparator()
    bar.addActions([commands["undo"], commands["redo"]])
    bar.addSeparator()
    for widget in (label("Brush  "), size, width):
        bar.addWidget(widget)
    bar.addSeparator()
    bar.addActions([commands["fit"], commands["outline"]])
    for name in ("segments", "probability", "uncertainty"):
        with_text(name)
    gap = QWidget()
    gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    bar.addWidget(gap)
    with_text("label_all")
    if "export" in commands:
        with_text("export")
    bar.addWidget(label(" "))
    accept = with_text("accept")
    accept.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    accept.setProperty("role", "primary")
    accept.style().polish(accept)
    canvas.brush_changed.connect(show_brush)
    session.order_changed.connect(show_place)
    session.image_chosen.connect(show_place)
    show_brush()
    return bar


def _label_all(bench: Workbench) -> None:
    if not bench.session.status.can_label:
        bench.say("Paint strokes of two classes first.")
        return

    def work(context: Context) -> object:
        from ..core.batch import label_all

        return label_all(context.project, context.labeler, context.progress)

    bench.labelling.batch("Labelling all images", work)


def _list_recent(window: Window, menu: QMenu) -> None:
    menu.clear()
    for folder in window.opener.recent:
        menu.addAction(menu_text(str(folder)), partial(window.opener.open, folder))
    if menu.isEmpty():
        menu.addAction("Nothing yet").setEnabled(False)


def _show_state(bench: Workbench) -> None:
    commands, status, look = bench.commands, bench.session.status, bench.session.look
    for name, text in (("undo", status.undo_text), ("redo", status.redo_text)):
        commands[name].setText(menu_text(f"{name.capitalize()}: {text}" if text else name.capitalize()))
        commands[name].setEnabled(text is not None)
    commands["no_model"].setEnabled(bool(status.settings.model))
    commands["outline"].setChecked(look.outline)
    commands["segments"].setChecked(look.segments)
    for kind in ("probability", "uncertainty"):
        commands[kind].setChecked(look.heat == kind)
