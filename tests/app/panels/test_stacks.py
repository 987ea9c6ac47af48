import sys

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from likewise.app.dialogs.stacking import StackDialog
from likewise.core.annotations import Runs
from likewise.core.arrays import Box

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


@pytest.fixture
def viewer(user, images):
    """On 1b.tif, between 1.png and 2.png: 3 times of 8 planes, 4 pixels apart, each of one grey but for a dark bar."""
    volume = np.broadcast_to(np.arange(20, 260, 10, dtype=np.uint8).reshape(3, 8, 1, 1), (3, 8, 48, 64)).copy()
    volume[..., 40:, :20] = 0
    about = {"axes": "TZYX", "spacing": 2, "unit": "um", "finterval": 0.01}
    tifffile.imwrite(images / "1b.tif", volume, imagej=True, resolution=(2, 2), metadata=about)
    user.key("F5", "D", "D")
    user.add_classes("cell")
    return user.bench.viewer


def plane(user):
    return user.frame.request.image.file.plane


def spot(view, depth, along):
    return view.transform.map(QPointF(along, depth)).toPoint()


def test_a_stack_is_one_entry_with_sliders_keys_and_marks(user, viewer):
    bar = viewer.bar
    assert user.bench.images.model.rowCount() == 5 and bar.isVisible()
    user.key("Right", "Right", "Shift+Right", "Left")
    assert plane(user) == 9 and user.colour_at((9, 9))[0] == 110
    user.drag((9, 9), (9, 30))
    user.press(bar.sliders[1], QPoint(bar.sliders[1].width() - 2, 12))
    user.wait(lambda: bar.sliders[1].marks.any())
    assert plane(user) == 15 and [np.flatnonzero(slider.marks).tolist() for slider in bar.sliders] == [[1], [1]]
    user.key("Right", "Ctrl+Left")
    assert plane(user) == 9
    user.key("D")
    assert user.session.image.file.path.name == "2.png" and not bar.isVisible()
    user.key("A")
    assert plane(user) == 9


def test_playback_shows_every_time_point_until_another_image_is_opened(user, viewer):
    seen = []
    user.canvas.frame_changed.connect(lambda: seen[-1:] == [plane(user)] or seen.append(plane(user)))
    user.key("Shift+Space", settle=False)
    user.wait(lambda: len(seen) > 4)
    user.key("D")
    assert seen[seen.index(8) :][:4] == [8, 16, 0, 8] and not viewer.bar.play.isChecked()


def test_side_views_are_in_proportion_and_follow_the_crosshair(user, viewer):
    user.key("Ctrl+Shift+H")
    xz, yz = viewer.views

    def grey(view, depth, along):
        return view.grab().toImage().pixelColor(spot(view, depth, along)).red()

    assert spot(xz, 32, 0).y() - spot(xz, 0, 0).y() == pytest.approx(32 * user.canvas.camera.zoom, abs=1)
    assert (grey(xz, 10, 10), grey(xz, 30, 10), grey(yz, 10, 44)) == (40, 90, 40)
    user.click((44, 5), button=RIGHT)
    assert (grey(xz, 10, 10), grey(xz, 10, 50), grey(yz, 10, 42)) == (0, 40, 0)
    QTest.mouseClick(yz, RIGHT, pos=spot(yz, 22, 7.5))
    user.settle()
    assert (plane(user), viewer.cross) == (5, (7, 5))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_stroke_in_a_side_view_paints_the_planes_that_it_crosses_in_one_step(axis, user, viewer):
    user.key("Shift+Right", "Ctrl+Shift+H")
    user.canvas.set_brush(3)
    view = viewer.views[axis]
    QTest.mousePress(view, LEFT, pos=spot(view, 6, 10.5))
    QTest.mouseMove(view, spot(view, 15, 10.5))
    QTest.mouseRelease(view, LEFT, pos=spot(view, 15, 10.5))
    user.settle()

    def painted():
        return np.argwhere([user.project.layers.painted(user.project.find("1b.tif", n))[:, :] >= 0 for n in range(24)])

    expected = [[n, *((along, 32) if axis else (24, along))] for n in (9, 10, 11) for along in (9, 10, 11)]
    assert painted().tolist() == expected and view.section.colours.pixelColor(10, 2).alpha() > 0
    user.key("Ctrl+Z")
    assert not len(painted()) and view.section.colours.pixelColor(10, 2).alpha() == 0


def test_numbered_files_become_a_stack_and_keep_their_labels(taught, images, monkeypatch):
    files = [str(images / f"{number}.png") for number in (2, 0, 1)]
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (files, ""))
    before = taught.frame.painted
    taught.command("open_stack")
    dialog = taught.window.findChild(StackDialog)
    dialog.spacing.setValue(2)
    dialog.pixel_size.setValue(0.5)
    dialog.accept()
    taught.window.activateWindow()
    taught.wait(taught.window.isActiveWindow)
    taught.settle()
    taught.key("F5")
    assert list(taught.session.entries) == ["3.png", "images.stack"] and not taught.banners.get("file")
    assert taught.session.image.file.header.plane_spacing == 2 and np.array_equal(taught.frame.painted, before)
    taught.key("Right", "Right")
    assert plane(taught) == 2 and (taught.frame.predicted[:40] == 0).mean() > 0.9


def test_files_that_cannot_be_read_are_named(user, images):
    (images / "phone.heic").touch()
    user.key("F5")
    assert "Left out 1 file" in user.banners["skipped"] and "phone.heic" in user.banners["skipped"]


def test_the_plane_to_label_is_far_from_the_labelled_one(user, viewer):
    user.drag((9, 9), (9, 30))
    user.press_named("Plane to label")
    assert plane(user) % 8 > 2 or plane(user) >= 8
    assert "helps most" in user.remark


def test_carrying_objects_says_what_it_needs(user, viewer, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    user.command("carry.onwards")
    assert "Select objects" in user.remark
    user.project.add_class("nucleus", counted=True)
    label = user.project.class_names.index("nucleus")
    [id] = user.project.object_editor.add(user.session.image_id, Runs.from_box(Box(5, 5, 15, 15)), label).objects
    user.session.select([id])
    user.command("carry.onwards")
    assert ".[sam]" in user.banners["error"]


def test_the_images_of_one_tiff_have_a_slider_of_their_own(user, images):
    with tifffile.TiffWriter(images / "0b.ome.tif") as writer:
        for grey in (50, 150):
            writer.write(np.full((5, 48, 64), grey, np.uint8), metadata={"axes": "ZYX"})
    user.key("F5", "D", "Right")
    user.bench.viewer.bar.sliders[0].setValue(1)
    user.settle()
    assert (user.bench.viewer.bar.place.axes, plane(user), user.colour_at((9, 9))[0]) == (("Scene", "Z"), 6, 150)
