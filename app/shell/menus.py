"""The window's own commands."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QFileDialog, QMenu

from likewise.core.demo import samples
from likewise.core.project import LabelEditor

from ..dialogs.opening import Opener
from ..ui.actions import Command
from ..ui.theme import APPEARANCES, apply_theme
from ..ui.widgets import menu_text
from .workbench import Workbench

SCALES = (3.0, 2.0, 1.5, 1.0, 0.5, 0.25, 0.125, 0.0625, 0.03125)


def add_commands(bench: Workbench, opener: Opener) -> None:
    window = bench.window()
    for command in (*_file(bench, opener), *_edit(bench), *_images(bench), *_view(bench), *_others(bench)):
        bench.commands.add(command)
        if command.name == "open_images":
            bench.commands.menu("File/Open recent").aboutToShow.connect(partial(_list_recent, bench, opener))
    bench.commands["accept"].setAutoRepeat(False)
    window.addAction("", "Esc", partial(_escape, bench))
    appearances = QActionGroup(window)
    for name in APPEARANCES:
        appearances.addAction(bench.commands[f"appearance.{name}"])
    for signal in (bench.session.status_changed, bench.session.display_changed, bench.session.project_changed):
        signal.connect(lambda: _show_state(bench))


def _file(bench: Workbench, opener: Opener) -> Iterator[Command]:
    command = partial(Command, needs_project=False)
    yield command("open", "File", "Open a folder…", opener.choose_folder, ("Ctrl+O",), "folder-open-outline")
    yield command("open_images", "File", "Open images…", opener.choose_images, ("Ctrl+Shift+O",))
    yield command("open_stack", "File", "Open numbered files as a stack…", opener.choose_stack)
    for name, recipe in samples().items():
        yield command(f"sample.{name}", "File/Open a sample", recipe["title"], partial(opener.open_demo, name))
    yield command("quit", "File", "Quit", bench.window().close, ("Ctrl+Q",), section="quit")
    command = partial(Command, section="project")
    yield command("model", "File", "Use a model file…", opener.apply_model)
    yield command("no_model", "File", "Stop using the model file", lambda: bench.session.configure(model=None))
    yield command("elsewhere", "File", "Save the project elsewhere…", opener.save_elsewhere)


def _edit(bench: Workbench) -> Iterator[Command]:
    gestures, command = bench.gestures, partial(Command, section="image")
    yield Command("undo", "Edit", "Undo", gestures.undo, ("Ctrl+Z",), "undo")
    yield Command("redo", "Edit", "Redo", gestures.redo, ("Ctrl+Shift+Z", "Ctrl+Y"), "redo")
    tip = "Keep these labels, teach them, and open the next image."
    yield command("accept", "Edit", "Accept and go on", gestures.accept_and_go_on, ("Return", "Enter"), "check", tip)
    for name, text, change, otherwise in (
        ("withdraw", "Withdraw this image's acceptance", LabelEditor.withdraw, "Nothing is accepted here."),
        ("complete", "Complete the imported mask", LabelEditor.complete, "No imported mask left gaps here."),
        ("restore", "Restore this image's dropped exemplars", LabelEditor.restore_exemplars, "None was dropped here."),
        ("clear", "Clear this image's labels", LabelEditor.clear, "Nothing is painted or accepted here."),
    ):
        yield command(name, "Edit", text, partial(gestures.on_image, change, otherwise))


def _images(bench: Workbench) -> Iterator[Command]:
    session, command = bench.session, partial(Command, section="go")
    yield command(
        "previous", "Images", "Previous image", partial(session.step_entry, -1), ("A", "PgUp"), "chevron-left"
    )
    yield command("next", "Images", "Next image", partial(session.step_entry, 1), ("D", "PgDown"), "chevron-right")
    yield command("search", "Images", "Search images", bench.images.search.setFocus, ("Ctrl+L",))
    yield command("rescan", "Images", "Look for new files", session.scan, ("F5",), section="all")


def _view(bench: Workbench) -> Iterator[Command]:
    session, canvas, switch = bench.session, bench.canvas, partial(Command, checked=False)

    def show(name: str, on: bool) -> None:
        session.set_display(**{name: on} if hasattr(session.display, name) else {"heat": name if on else ""})

    def appear(name: str, _: bool) -> None:
        bench.preferences.setValue("appearance", name)
        apply_theme(name)

    def actual_pixels() -> None:
        canvas.zoom_by(1 / (canvas.camera.zoom * canvas.devicePixelRatioF()))

    for name, text, key, picture, tip in (
        ("outline", "Outline the labels", "T", "vector-square", ""),
        ("segments", "Segments", "S", "grid", "The over-segmentation that the engine works on."),
        ("probability", "Probability", "P", "gradient-horizontal", "How likely the chosen class is at each place."),
        ("uncertainty", "Uncertainty", "U", "fire", "Where the engine is in doubt, and a stroke would teach most."),
    ):
        yield switch(name, "View", text, partial(show, name), (key,), picture, tip)
    yield switch("hide", "View", "Hide the labels\tHold H", canvas.hide_labels)
    command = partial(Command, section="zoom")
    yield command("fit", "View", "Fit the image", canvas.fit, ("Ctrl+F", "Ctrl+0"), "fit-to-screen-outline")
    yield command("closer", "View", "Zoom in", partial(canvas.zoom_by, 1.5), ("+", "="))
    yield command("farther", "View", "Zoom out", partial(canvas.zoom_by, 1 / 1.5), ("-",))
    yield command("actual", "View", "Actual pixels", actual_pixels, ("Ctrl+1",))
    yield Command("layout", "View", "Reset the layout", bench.reset_layout, section="window")
    for name in APPEARANCES:
        choice = partial(
            Command,
            checked=name == bench.preferences.value("appearance", "system"),
            section="window",
            needs_project=False,
        )
        yield choice(f"appearance.{name}", "View/Appearance", name.capitalize(), partial(appear, name))


def _others(bench: Workbench) -> Iterator[Command]:
    yield Command("weights", "Engine", "Folder of DINOv2 weights…", partial(choose_weights, bench))
    yield Command(
        "keys", "Help", "Keys", bench.commands.show_sheet, ("F1", "Ctrl+/"), "keyboard-outline", needs_project=False
    )
    yield Command("log", "Help", "Show the log", bench.banners.show_log, needs_project=False)


def _escape(bench: Workbench) -> None:
    bench.canvas.drop_gesture()
    bench.canvas.setFocus()
    bench.session.select(())
    if bench.session.display.heat == "influence":
        bench.session.set_display(heat="")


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


def _list_recent(bench: Workbench, opener: Opener) -> None:
    menu = bench.commands.menu("File/Open recent")
    menu.clear()
    for folder in opener.recent:
        menu.addAction(menu_text(str(folder)), partial(opener.open, folder))
    if menu.isEmpty():
        menu.addAction("Nothing yet").setEnabled(False)


def _show_state(bench: Workbench) -> None:
    commands, status, display = bench.commands, bench.session.status, bench.session.display
    for name, text in (("undo", status.undo_text), ("redo", status.redo_text)):
        commands[name].setText(menu_text(f"{name.capitalize()}: {text}" if text else name.capitalize()))
        commands[name].setEnabled(text is not None)
    commands["accept"].setEnabled(bool(status.classes))
    commands["no_model"].setEnabled(bool(status.settings.model))
    commands["outline"].setChecked(display.outline)
    commands["segments"].setChecked(display.segments)
    for kind in ("probability", "uncertainty"):
        commands[kind].setChecked(display.heat == kind)
