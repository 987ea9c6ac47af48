import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from likewise.core.annotations import Instance, Instances, Runs
from likewise.core.arrays import Box
from likewise.core.project import ImportedLabels

SQUARES = [Box(5, left, 15, left + 10) for left in range(5, 100, 15)]
ODD = Box(60, 20, 64, 60)


@pytest.fixture
def gallery(user):
    """Seven squares in each of the four images, and in the third a bar too."""

    def bring(project):
        project.add_class("cell", counted=True), project.add_class("debris", counted=True)
        masks = []
        for image in range(1, 5):
            boxes = [*SQUARES, ODD] if image == 3 else SQUARES
            objects = Instances(Instance(id, 1, Runs.from_box(box)) for id, box in enumerate(boxes, 1))
            masks.append(ImportedLabels(image, objects.labels(Box(0, 0, 96, 128), under=0), objects))
        return project.editor.import_labels(project.classes, masks)

    user.session.edit(bring)
    panel = user.panel("Gallery")
    user.press(panel.go)
    return panel


def click(panel, row, modifier=Qt.KeyboardModifier.NoModifier):
    at = panel.view.visualRect(panel.tiles.index(row)).center()
    QTest.mouseClick(panel.view.viewport(), Qt.MouseButton.LeftButton, modifier, at)
    return at


def test_the_odd_object_comes_first_and_a_double_click_goes_to_it(user, gallery):
    assert gallery.note.text() == "29 objects" and not gallery.delete.isEnabled()
    QTest.mouseDClick(gallery.view.viewport(), Qt.MouseButton.LeftButton, pos=click(gallery, 0))
    user.settle()
    assert (user.session.image_id, user.session.selection) == (3, {8})
    user.wait(lambda: gallery.tiles.index(0).data(Qt.ItemDataRole.DecorationRole))


def test_tiles_of_several_images_are_changed_in_one_step(user, gallery):
    def counts():
        return [len(user.project.objects.shown(image)) for image in range(1, 5)]

    click(gallery, 0)
    gallery.set_class(2)
    user.settle()
    assert user.project.objects.shown(3)[8].label == 2
    gallery.only.setCurrentIndex(1)
    gallery.only.activated.emit(1)
    user.settle()
    gallery.view.selectAll()
    QTest.keyClick(gallery.view, Qt.Key.Key_Delete)
    user.settle()
    assert counts() == [0, 0, 1, 0] and gallery.note.text() == "0 objects"
    user.command("undo")
    assert counts() == [7, 7, 8, 7] and gallery.note.text() == "28 objects"
