import shutil

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from likewise.app.dialogs.comparing import CompareDialog
from likewise.app.dialogs.merging import MergeDialog
from likewise.core.arrays import Box
from likewise.core.project import Project


def shown(user, kind):
    return next(dialog for dialog in user.window.findChildren(kind) if dialog.isVisible())


def test_classes_are_mapped_and_conflicts_are_compared_side_by_side(user, images, tmp_path):
    with Project(shutil.copytree(images, tmp_path / "theirs")) as other:
        heaven = other.add_class("heaven")
        for name in ("0.png", "1.png"):
            other.paint(other.find(name), Box(30, 0, 40, 128), None, heaven)
    user.add_classes("sky")
    user.drag((10, 10), (10, 100))
    user.command("merge_copy")
    dialog = shown(user, MergeDialog)
    dialog.source.setText(str(tmp_path / "theirs"))
    dialog.source.editingFinished.emit()
    user.settle()
    assert "Changed in both: 1 image" in dialog.note.text()
    dialog.mapping.boxes["heaven"].setCurrentText("sky")
    user.press(dialog.go)
    assert [entry.name for entry in user.session.status.classes] == ["sky"] and user.frame.painted[35, 50] == -1
    QTest.keyClick(shown(user, CompareDialog), Qt.Key.Key_Escape)
    assert "1 image" in user.banners["conflicts"]
    user.press_named("Compare")
    dialog = shown(user, CompareDialog)
    assert dialog.pictures[0].image != dialog.pictures[1].image and dialog.captions[1].text() == "From theirs"
    user.press(dialog.choices["both"])
    assert user.frame.painted[[10, 35], 50].tolist() == [0, 0] and "conflicts" not in user.banners
