import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QNativeGestureEvent, QPointingDevice
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

IN_SKY, IN_GRASS, ON_STROKE = (6, 40), (90, 12), (22, 60)


def near(colour, expected):
    return np.abs(colour - np.array(expected)).max() <= 12


def tinted(user, place, opacity):
    tint = user.session.status.classes[user.frame.shown[place]].colour
    return (1 - opacity) * user.frame.rgb[place] + opacity * np.array(tint)


def press_key(user, widget, *keys):
    widget.setFocus()
    for key in keys:
        QTest.keyClick(widget, key)
    user.settle()


def test_the_wheel_zooms_at_the_pointer_and_ctrl_f_fits(user):
    fitted, point = user.canvas.camera, user.canvas.point_of((30, 100))
    user.wheel((30, 100), 3)
    assert user.canvas.camera.zoom > 1.9 * fitted.zoom
    assert (user.canvas.point_of((30, 100)) - point).manhattanLength() < 0.01
    user.key("Ctrl+F")
    assert user.canvas.camera == fitted


def test_space_the_middle_button_and_two_fingers_pan_and_paint_nothing(user):
    user.add_classes("sky")
    user.drag((40, 40), (40, 50), button=Qt.MouseButton.MiddleButton)
    assert user.canvas.camera.centre == pytest.approx((48, 54))
    QTest.keyPress(user.canvas, Qt.Key.Key_Space)
    user.drag((40, 40), (50, 40))
    QTest.keyRelease(user.canvas, Qt.Key.Key_Space)
    assert user.canvas.camera.centre == pytest.approx((38, 54)) and (user.frame.painted == -1).all()
    camera = user.canvas.camera
    user.wheel((40, 40), -0.5, pixels=(0, -30))
    assert user.canvas.camera == camera.panned(0, -30)


def test_a_pinch_zooms(user):
    zoom, at = user.canvas.camera.zoom, QPointF(200, 200)
    kind, device = Qt.NativeGestureType.ZoomNativeGesture, QPointingDevice.primaryPointingDevice()
    QApplication.sendEvent(user.canvas, QNativeGestureEvent(kind, device, 2, at, at, at, 0.5, QPointF()))
    assert user.canvas.camera.zoom == pytest.approx(1.5 * zoom)


def test_labels_are_filled_outlined_or_hidden_and_paint_stands_out(taught):
    bare, panel = taught.frame.rgb[IN_GRASS], taught.panel("View")
    assert near(taught.colour_at(IN_GRASS), tinted(taught, IN_GRASS, 0.4))
    assert near(taught.colour_at((72, 29)), tinted(taught, (72, 29), 0.64))
    QTest.keyPress(taught.canvas, Qt.Key.Key_H)
    assert near(taught.colour_at(IN_GRASS), bare)
    QTest.keyRelease(taught.canvas, Qt.Key.Key_H)
    press_key(taught, panel.opacity, Qt.Key.Key_End)
    assert near(taught.colour_at(IN_GRASS), tinted(taught, IN_GRASS, 1))
    taught.key("T")
    assert near(taught.colour_at(IN_GRASS), bare) and panel.style_box.currentText() == "Outlined"
    lines = taught.frame.lines
    assert any(lines.pixelColor(40, y).alpha() for y in range(lines.height() * 42 // 96, lines.height() * 54 // 96))


def test_segments_show_at_the_chosen_granularity(taught):
    plain = taught.canvas.grab().toImage()
    taught.key("S")
    assert np.array_equal(taught.frame.segments, taught.session.result.segments)
    assert taught.canvas.grab().toImage() != plain
    fine = len(np.unique(taught.frame.segments))
    press_key(taught, taught.panel("View").coarseness, Qt.Key.Key_End)
    assert len(np.unique(taught.frame.segments)) < fine / 2


def test_probability_is_that_of_the_chosen_class_and_follows_the_iterations(taught):
    taught.key("P")
    assert taught.colour_at(IN_GRASS)[0] > 150 > taught.colour_at(IN_SKY)[0]
    taught.key("1")
    assert taught.colour_at(IN_SKY)[0] > 150 > taught.colour_at(IN_GRASS)[0]
    first = taught.session.results[0]
    taught.session.show_result(first)
    taught.settle()
    assert taught.frame.request.result is first and not first.settled
    corner = taught.canvas.width() - 45, taught.canvas.height() - 27
    assert taught.canvas.grab().toImage().pixelColor(*corner).blue() < 80, "the yellow end of the colour bar"


def test_uncertainty_is_lowest_on_paint(taught):
    taught.key("U")
    doubtful = np.unravel_index(taught.session.result.confidence.argmin(), (96, 128))
    heat = taught.frame.colours
    assert heat.pixelColor(*doubtful[::-1]).alpha() > heat.pixelColor(*ON_STROKE[::-1]).alpha() + 30
    taught.key("P")
    assert not taught.bench.commands["uncertainty"].isChecked()


def test_the_class_and_probabilities_under_the_pointer_are_named(taught):
    taught.point(IN_SKY)
    chance = taught.session.result.probabilities_at(*IN_SKY)[0]
    assert taught.window.status.pointer.text().startswith(f"x 40, y 6     sky {chance:.0%}")
    taught.point(ON_STROKE)
    assert taught.window.status.pointer.text().endswith("sky, painted")
    taught.key("D")
    assert taught.window.status.pointer.text().startswith("x 60, y 22     sky "), "though the pointer has not moved"


def test_brightness_contrast_and_channels_change_the_screen_alone(user):
    panel, bare, revision = user.panel("View"), user.colour_at(IN_GRASS), user.project.store.revision
    press_key(user, panel.brightness, Qt.Key.Key_End)
    assert (user.colour_at(IN_GRASS) > bare + 30).all()
    user.press(panel.reset)
    press_key(user, panel.contrast, Qt.Key.Key_End)
    assert np.ptp(user.colour_at(IN_GRASS)) > np.ptp(bare) + 50
    user.press(panel.reset)
    for number in (0, 2):
        panel.channels.table.item(number, 0).setCheckState(Qt.CheckState.Unchecked)
    user.settle()
    assert near(user.colour_at(IN_GRASS), [0, bare[1], 0]) and user.project.store.revision == revision


def test_twelve_bits_in_a_sixteen_bit_file_are_visible(user, images, picture_of):
    tifffile.imwrite(images / "camera.tif", picture_of(0)[..., 2].astype(np.uint16) * 16)
    user.key("F5", *"DDDD")
    assert user.colour_at(IN_SKY)[0] > 200 and user.colour_at(IN_GRASS)[0] < 80


def test_the_background_is_transparent_and_outlines_are_thick(taught):
    taught.key("1")
    taught.command("classes.background")
    assert near(taught.colour_at(IN_SKY), taught.frame.rgb[IN_SKY])
    assert near(taught.colour_at(IN_GRASS), tinted(taught, IN_GRASS, 0.4))
    taught.key("T")
    lines, grass = taught.frame.lines, taught.session.status.classes[1].colour
    crossing = [lines.pixelColor(40, y).getRgb() for y in range(lines.height() * 42 // 96, lines.height() * 53 // 96)]
    assert crossing.count((*grass, 255)) >= 2 and (0, 0, 0, 153) in crossing
