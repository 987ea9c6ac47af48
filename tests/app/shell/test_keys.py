import sys

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from likewise.app.ui.keys import hides_digit, shortcut_key

linux = pytest.mark.skipif(sys.platform != "linux", reason="the events carry X11's scan codes")


def key_event(character, scan_code=0, virtual_key=0, modifiers=Qt.KeyboardModifier.NoModifier):
    return QKeyEvent(QEvent.Type.KeyPress, ord(character.upper()), modifiers, scan_code, virtual_key, 0, character)


def test_keys_are_shortcuts_again_once_classes_are_added(user):
    user.key("Ctrl+N")
    QTest.keyClicks(user.bench.classes.field, "sky, grass,sky")
    QTest.keyClick(user.bench.classes.field, Qt.Key.Key_Return)
    user.settle()
    brush = user.canvas.brush
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_BracketRight)
    assert user.project.class_names == ["sky", "grass"] and user.session.current_class == 0
    assert user.canvas.brush > brush and not user.bench.classes.field.text()


@linux
def test_cyrillic_and_azerty_keys_act_by_their_place(user):
    user.add_classes("sky", "grass", "box")
    brush = user.canvas.brush
    for character, scan_code in (("у", 26), ("é", 11), ("$", 35)):
        QApplication.sendEvent(user.canvas, key_event(character, scan_code))
    assert (user.canvas.tool.name, user.session.current_class) == ("eraser", 1) and user.canvas.brush > brush
    QApplication.sendEvent(user.canvas, key_event("я", 52, modifiers=Qt.KeyboardModifier.ControlModifier))
    user.settle()
    assert user.project.class_names == ["sky", "grass"]
    assert hides_digit(key_event("-", 15)) and not hides_digit(key_event("-", 20))


@pytest.mark.parametrize(
    ("platform", "event", "expected"),
    [
        ("darwin", ("и", 0, 11), "B"),
        ("darwin", ("ф", 0, 0), "A"),
        ("darwin", ("$", 0, 30), "]"),
        ("darwin", ("&", 0, 18), "1"),
        ("darwin", (" ", 0, 49), " "),
        ("win32", ("р", 35), "H"),
        ("win32", ("a", 16), "A"),  # AZERTY's letters go by what they type
    ],
)
def test_each_system_names_the_place_of_a_key(monkeypatch, platform, event, expected):
    monkeypatch.setattr("likewise.app.ui.keys.sys.platform", platform)
    assert shortcut_key(key_event(*event)) == ord(expected)
