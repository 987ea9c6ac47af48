import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLabel, QPlainTextEdit

from likewise.app.dialogs.exporting import ExportDialog
from likewise.app.shell.hint import hint
from likewise.app.shell.panel_areas import DRAWER_HEIGHT
from likewise.app.ui.theme import DARK, LIGHT, colours
from likewise.core.project import Project, State

SKY, GRASS, BOX = range(3)


def test_a_folder_is_labelled_from_strokes_to_export(user, new_user, images):
    arrived = []
    user.session.result_arrived.connect(arrived.append)
    user.add_classes("sky", "grass", "box")
    user.key("1")
    user.drag((20, 10), (24, 115))
    user.key("2")
    user.drag((56, 8), (88, 50))
    assert len(arrived) > 2 and [result.settled for result in arrived] == [False] * (len(arrived) - 1) + [True]
    assert user.frame.shown[[5, 90], [60, 10]].tolist() == [SKY, GRASS]

    user.click((35, 60), button=Qt.MouseButton.RightButton)
    heaviest = user.bench.panels["Exemplars"].exemplars[0]
    assert (heaviest.image, heaviest.class_id) == (user.session.image_id, SKY)
    assert (user.frame.painted[heaviest.box.slices] == SKY).any()

    user.key("D")
    assert user.frame.shown[[5, 90], [60, 10]].tolist() == [SKY, GRASS] and BOX not in user.frame.shown
    user.key("3")
    user.drag((66, 82), (78, 94))
    assert user.frame.shown[78, 82] == BOX and user.frame.painted[78, 82] == -1
    user.key("D")
    assert user.frame.shown[72, 94] == BOX, "the correction reaches an image that was never painted"

    before = user.frame.shown, user.session.image_id, user.session.status.classes
    user.close()
    user = new_user()
    user.open(images)
    user.key("D", "D")
    assert np.array_equal(user.frame.shown, before[0])
    assert (user.session.image_id, user.session.status.classes) == before[1:]
    user.key("Ctrl+E")
    user.press(user.window.findChild(ExportDialog).go)
    assert np.array_equal(Image.open(images / "exports/masks/2.png"), user.frame.shown)


def test_wrong_paint_stays_whatever_the_engine_thinks(taught):
    taught.click((8, 64))
    assert taught.frame.shown[8, 64] == taught.project.labels(taught.session.image_id)[8, 64] == GRASS


def test_enter_accepts_what_is_shown_teaches_it_and_goes_on(taught):
    first, shown = taught.session.image_id, taught.frame.shown
    taught.key("Return")
    assert taught.session.image_id == taught.session.order[1]
    assert (
        np.array_equal(taught.project.layers.taught(first), shown)
        and taught.session.infos[first].state is State.ACCEPTED
    )
    assert taught.session.status.undo_text == "Accept image"
    taught.key("Ctrl+Z")
    assert taught.session.image_id == first and taught.session.infos[first].state is State.PAINTED
    taught.key("Ctrl+Shift+Z")
    taught.command("withdraw")
    assert np.array_equal(taught.frame.held, taught.frame.painted)


def test_there_is_nothing_to_accept_before_a_prediction(user):
    assert user.canvas.hasFocus() and not user.bench.commands["accept"].isEnabled()
    user.add_classes("sky")
    user.key("Return")
    assert "no prediction" in user.remark and user.session.image_id == user.session.order[0]


def test_undo_reaches_across_images_and_a_restart(user, new_user, images):
    user.add_classes("sky")
    user.drag((20, 10), (20, 60))
    user.key("PgDown")
    user.drag((30, 10), (30, 60))
    user.close()
    user = new_user()
    user.open(images)
    user.key("Ctrl+Z")
    assert (user.frame.painted == -1).all()
    user.key("Ctrl+Z")
    assert user.session.image_id == user.session.order[0] and (user.frame.painted == -1).all()
    user.key("Ctrl+Shift+Z")
    assert user.frame.painted[20, 30] == SKY


def test_label_all_shows_progress_and_can_be_cancelled(taught, images, picture_of):
    for number in range(12):
        Image.fromarray(picture_of(number % 5)[:, ::-1]).save(images / f"more {number}.png")
    (images / "torn.png").write_bytes((images / "0.png").read_bytes()[:2000])
    taught.key("F5")
    status, cancelled = taught.window.status, threading.Event()
    taught.bench.labelling.submit(lambda _: cancelled.wait())
    taught.bench.commands["label_all"].trigger()
    assert status.work.isVisible() and status.work.text().startswith("Labelling")
    QTest.mouseClick(status.cancel, Qt.MouseButton.LeftButton)
    cancelled.set()
    taught.settle()
    assert not status.work.isVisible() and sum(info.stale for info in taught.project.images()) > 2
    taught.key("Ctrl+R")
    assert [info.name for info in taught.session.infos.values() if info.stale] == ["torn.png"]
    assert "torn.png" in taught.banners["files"]


def test_closing_during_work_keeps_the_last_stroke(taught, images):
    image = taught.session.image_id
    taught.bench.commands["label_all"].trigger()
    taught.drag((90, 100), (90, 120), settle=False)
    taught.close()
    with Project(images) as project:
        assert project.layers.painted(image)[90, 110] == GRASS


def test_the_empty_window_offers_a_folder_the_demo_and_recent_projects(new_user, images, tmp_path, monkeypatch):
    user = new_user()
    assert not user.bench.commands["accept"].isEnabled()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(images))
    user.press(user.window.welcome.folder_button)
    assert user.canvas.isVisible() and user.window.windowTitle() == "0.png – images – Likewise"
    user.close()
    user = new_user()
    user.press(user.window.welcome.recent_buttons[0])
    assert user.project.folder == images

    user = new_user()
    monkeypatch.setattr("likewise.core.demo.demo_folder", lambda sample: tmp_path / sample)
    monkeypatch.setattr(user.bench.labelling.worker, "submit", lambda job: job)  # its engine would need a download
    user.press(user.window.welcome.sample_buttons["regions"])
    assert [line[:2] for line in user.banners["steps"].splitlines()] == ["1.", "2.", "3."]
    assert len(user.session.order) > 1 and user.session.status.can_label


def test_the_hint_leads_to_a_background_stroke(user):
    assert "naming a class" in hint(user.session)
    hinted = user.canvas.grab().toImage()
    user.add_classes("cell")
    assert hint(user.session) == "Paint a stroke on some cell." and user.canvas.grab().toImage() != hinted
    user.drag((20, 10), (24, 115))
    assert "background" in hint(user.session) and (user.frame.predicted == -1).all()
    user.add_classes("the rest")
    assert hint(user.session) == "Now paint a stroke on some the rest."
    user.drag((56, 8), (88, 50))
    assert hint(user.session) == ""


@pytest.mark.parametrize(("dropped", "count"), [(["."], 4), (["1.png", "3.png"], 2)])
@pytest.mark.filterwarnings("ignore:.*QDragEnterEvent:DeprecationWarning")
def test_a_folder_or_images_can_be_dropped(new_user, images, dropped, count):
    (images / "likewise.db").unlink()
    user, data = new_user(), QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(images / name)) for name in dropped])
    rest = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent(QPoint(99, 99), *rest), QDropEvent(QPointF(99, 99), *rest)):
        QApplication.sendEvent(user.window, event)
    user.settle()
    assert len(user.session.order) == count and user.frame


def test_settings_and_layout_are_remembered(user, new_user, images):
    user.key("T", "]", "]")
    user.panel("View")
    user.command("appearance.dark")
    assert colours() is DARK
    brush = user.canvas.brush
    user.close()
    user = new_user()
    user.open(images)
    assert user.session.display.outline and user.canvas.brush == brush and colours() is DARK
    assert user.bench.panels["View"].isVisible()
    user.command("appearance.system")
    assert colours() is LIGHT


def test_every_panel_fits_a_small_screen(taught):
    for title in taught.bench.panels:
        taught.panel(title)
        least = taught.window.minimumSizeHint()
        assert least.width() <= 1366 and least.height() <= 700, title
        assert taught.canvas.width() > 700 and taught.canvas.height() > 300, title


def test_every_key_is_unique_and_in_a_menu_a_tooltip_and_the_sheet(user):
    actions = user.window.findChildren(QAction)
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys))
    assert {*"BEFADSPU[]123456789", "PgUp", "PgDown", "Return", "Ctrl+F", "Ctrl+Z", "Ctrl+Shift+Z", "F1"} <= set(keys)
    assert "(B)" in user.bench.commands["tool.brush"].toolTip()
    user.key("F1")
    sheet = next(each for each in user.window.findChildren(QDialog) if each.windowTitle() == "Keys")
    texts = {each.text() for each in sheet.findChildren(QLabel)}
    assert {"Brush", "B", "Hold H", "Shift + wheel", "Accept and go on"} <= texts
    assert sheet.height() <= 700 and sheet.width() <= 1366
    sheet.close()


def test_typing_in_a_field_triggers_no_shortcut(taught):
    image = taught.session.image_id
    taught.add_classes("bed 1")
    assert taught.session.status.classes[-1].name == "bed 1"
    assert taught.session.image_id == image and taught.canvas.tool.name == "brush"
    assert not taught.session.infos[image].reviewed


def test_an_error_appears_in_words_with_a_log_to_copy(user):
    user.session.edit(lambda project: {}["<b>gone</b>"])
    user.settle()
    assert user.banners["error"] == "Something went wrong: '<b>gone</b>'"
    user.press_named("Show log")
    log = user.window.findChild(QPlainTextEdit).window()
    user.press_named("Copy", log)
    assert "Traceback" in QApplication.clipboard().text()
    log.close()
    user.window.banners.remove("error")
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)
    user.add_classes("sky")
    assert len(user.session.status.classes) == 1


def test_without_weights_a_banner_says_why_and_classic_stands_in(user, tmp_path):
    user.bench.labelling.use_weights(tmp_path / "no weights")
    user.session.configure(engine="default")
    user.add_classes("sky", "grass")
    user.drag((56, 8), (88, 50))
    user.key("1")
    user.drag((20, 10), (24, 115))
    assert "classic" in user.banners["fallback"] and "no weights" in user.banners["fallback"]
    assert user.frame.shown[5, 5] == SKY and user.window.status.engine.text() == "classic on CPU"
    assert user.project.settings.engine == "default" and user.project.info(user.session.image_id).stale


def test_the_working_scale_is_shown_and_can_be_chosen(taught):
    button = taught.window.status.scale
    assert button.isVisible() and button.text() == f"Scale {taught.bench.labelling.scale:.2g}× auto"
    menu = button.menu()
    menu.popup(QPoint())
    half = next(action for action in menu.actions() if action.text() == "0.5×")
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(half).center())
    taught.settle()
    assert button.text() == "Scale 0.5×" and taught.bench.labelling.scale == taught.project.settings.scale == 0.5


def test_a_folder_opens_on_its_first_unfinished_image_or_the_one_left_half_painted(taught, new_user, images):
    taught.key("Return", "Return", "D")
    taught.close()
    user = new_user()
    user.open(images)
    assert user.window.windowTitle().startswith("2.png")
    user.key("D")
    user.click((9, 9))
    user.close()
    user = new_user()
    user.open(images)
    assert user.window.windowTitle().startswith("3.png")


def test_a_drawer_keeps_its_height_and_can_float_beside_another(user):
    drawers = user.bench.drawers
    results, scores = user.panel("Results"), user.bench.panels["Scores"]
    assert drawers.docks[results].height() == DRAWER_HEIGHT
    drawers.resizeDocks([drawers.docks[results]], [333], Qt.Orientation.Vertical)
    user.settle()
    user.press_named("Scores")
    assert not results.isVisible() and drawers.docks[scores].height() == 333
    drawers.docks[scores].setFloating(True)
    user.press(drawers.buttons[results])
    assert results.isVisible() and scores.isVisible() and drawers.buttons[scores].isChecked()
    drawers.docks[scores].setFloating(False)
    user.settle()
    assert scores.isVisible() and not results.isVisible() and not drawers.buttons[results].isChecked()
