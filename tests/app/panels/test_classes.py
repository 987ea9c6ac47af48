import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor, QTextDocumentFragment
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QColorDialog, QFileDialog, QInputDialog, QLineEdit

from likewise.app.panels.class_list import share_text

LEFT = Qt.MouseButton.LeftButton


def names(user):
    return [entry.name for entry in user.session.status.classes]


def spot(user, row, part):
    return user.bench.classes.view.part_rect(row, part).center()


def click(user, row, part):
    user.press(user.bench.classes.view.viewport(), spot(user, row, part))


def double_click(user, row, part):
    click(user, row, part)
    QTest.mouseDClick(user.bench.classes.view.viewport(), LEFT, pos=spot(user, row, part))
    user.settle()


def choose_in(user, menu, text):
    menu.popup(QPoint())
    action = next(action for action in menu.actions() if action.text() == text)
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)
    user.settle()


def test_classes_are_renamed_recoloured_and_reordered_and_each_is_undone(taught, monkeypatch):
    before, painted = taught.session.status.classes, taught.frame.painted
    double_click(taught, 0, "name")
    editor = taught.bench.classes.view.findChild(QLineEdit)
    QTest.keyClicks(editor, "air")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    taught.settle()
    assert names(taught) == ["air", "grass", "box"] and taught.session.image_id == taught.session.order[0]
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor(250, 0, 250))
    double_click(taught, 1, "colour")
    assert taught.session.status.classes[1].colour == (250, 0, 250) and taught.colour_at((90, 12))[2] > 120
    rows = taught.bench.classes.view.viewport()
    QTest.mousePress(rows, LEFT, pos=spot(taught, 0, "name"))
    QTest.mouseMove(rows, spot(taught, 2, "name"))
    QTest.mouseRelease(rows, LEFT, pos=spot(taught, 2, "name"))
    taught.settle()
    assert names(taught) == ["grass", "box", "air"] and taught.frame.shown[5, 5] == taught.session.current_class == 2
    taught.key(*["Ctrl+Z"] * 3)
    assert taught.session.status.classes == before and np.array_equal(taught.frame.painted, painted)


def test_merging_and_deleting_take_the_labels_along_until_undone(taught):
    painted = taught.frame.painted
    choose_in(taught, taught.bench.classes.merge_menu, "sky")
    assert names(taught) == ["sky", "box"] and np.array_equal(taught.frame.painted == 0, painted >= 0)
    taught.key("Ctrl+Z", "1")
    taught.command("classes.delete")
    assert names(taught) == ["grass", "box"] and np.array_equal(taught.frame.painted == 0, painted == 1)
    taught.key("Ctrl+Z")
    assert np.array_equal(taught.frame.painted, painted) and taught.frame.shown[5, 5] == 0


def test_a_hidden_class_is_not_drawn_and_a_locked_one_is_not_painted_over(taught):
    click(taught, 1, "eye")
    assert np.abs(taught.colour_at((90, 12)) - taught.frame.rgb[90, 12]).max() < 10
    taught.click((90, 12))
    assert "hidden" in taught.remark and taught.frame.painted[90, 12] == -1
    taught.key("Ctrl+Z")
    click(taught, 0, "lock")
    taught.drag((2, 60), (60, 60))
    assert taught.frame.painted[[5, 22, 58], 60].tolist() == [-1, 0, 1]


def test_the_field_searches_and_never_adds_a_name_twice(user):
    panel = user.bench.classes
    user.add_classes("road", "sidewalk", "side car", "ROAD")
    assert names(user) == ["road", "sidewalk", "side car"] and user.session.current_class == 0
    user.key("Ctrl+N")
    QTest.keyClicks(panel.field, "side")
    assert panel.model.ids == [1, 2]
    QTest.keyClick(panel.field, Qt.Key.Key_Down)
    assert user.session.current_class == 1 and user.canvas.hasFocus() and panel.model.ids == [0, 1, 2]


def test_the_panel_grows_until_eleven_classes_are_in_sight(user):
    user.add_classes(*"abcdefghijk")
    assert user.bench.classes.view.verticalScrollBar().maximum() == 0


def test_shares_are_of_the_labelled_pixels(taught):
    assert list(taught.session.status.class_pixels) == [(taught.frame.painted == each).sum() for each in range(3)]
    assert [share_text(pixels, 1000) for pixels in (0, 3, 250)] == ["–", "<1%", "25%"]


def test_classes_join_and_leave_groups(user, monkeypatch):
    user.add_classes("car", "bus")
    menu = user.bench.classes.groups_menu
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("vehicle", True))
    choose_in(user, menu, "New group…")
    user.key("1")
    choose_in(user, menu, "vehicle")
    assert user.project.groups == {"vehicle": (0, 1)}
    choose_in(user, menu, "vehicle")
    assert user.project.groups == {"vehicle": (1,)}


def test_a_name_like_markup_stays_text(user):
    name = "<b>R&D</b>"
    user.add_classes(name)
    user.click((20, 20))
    model, pointer = user.bench.classes.model, user.window.status.pointer
    tip = model.data(model.index(0), Qt.ItemDataRole.ToolTipRole)
    assert QTextDocumentFragment.fromHtml(tip).toPlainText().startswith(name)
    user.point((20, 20))
    assert name in pointer.text() and pointer.textFormat() == Qt.TextFormat.PlainText
    assert user.bench.commands["undo"].text() == "Undo: Paint <b>R&&D</b>"


def test_a_hundred_and_fifty_classes_from_a_file(user, tmp_path, monkeypatch):
    (tmp_path / "names.txt").write_text("".join(f"kind {number}\r\n" for number in range(150)), "utf-8-sig")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_, **__: (str(tmp_path / "names.txt"), ""))
    user.command("classes.load")
    user.drag((20, 10), (24, 115))
    user.add_classes("kind 149")
    user.drag((56, 8), (88, 50))
    view = user.bench.classes.view
    assert user.frame.shown[[5, 90], [60, 10]].tolist() == [0, 149]
    assert view.viewport().rect().contains(spot(user, 149, "name"))
    assert len({entry.colour for entry in user.session.status.classes}) == 150
