import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt
from skimage.measure import label

from likewise.core.project import IGNORED

SKY, GRASS, BOX = range(3)
SHIFT = Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def painter(user):
    """With one class, so that nothing is predicted."""
    user.add_classes("sky")
    return user


def region_at(user, place):
    regions = label(user.frame.shown, background=-9, connectivity=1)
    return regions == regions[place]


def test_the_brush_joins_its_points_at_its_width_and_the_eraser_takes_it_off(painter):
    painter.canvas.set_brush(5)
    painter.drag((20, 10), (20, 100))
    assert (painter.frame.painted[18:23, 10:101] == SKY).all() and (painter.frame.painted[:, 50] == SKY).sum() == 5
    painter.key("E")
    painter.drag((5, 50), (40, 50))
    assert (painter.frame.painted[:, 48:53] == -1).all() and painter.frame.painted[20, 47] == SKY
    assert np.array_equal(painter.project.layers.painted(painter.session.image_id), painter.frame.painted)


def test_a_stroke_shows_as_it_is_drawn_and_escape_drops_it(painter):
    bare = painter.colour_at((70, 30))
    painter.mouse(QEvent.Type.MouseButtonPress, (70, 10))
    painter.mouse(QEvent.Type.MouseMove, (70, 60), Qt.MouseButton.NoButton)
    assert np.abs(painter.colour_at((70, 30)) - bare).sum() > 40
    painter.key("Esc")
    painter.mouse(QEvent.Type.MouseButtonRelease, (70, 60), held=Qt.MouseButton.NoButton)
    painter.settle()
    assert (painter.frame.painted == -1).all() and np.array_equal(painter.colour_at((70, 30)), bare)


def test_a_stroke_may_leave_the_image(painter):
    painter.drag((-9, -9), (-9, 200))
    assert painter.session.status.undo_text == "Add class sky"
    painter.drag((-9, 64), (200, 64))
    assert (painter.frame.painted[:, 64] == SKY).all()


def test_keys_and_the_wheel_size_the_brush_and_its_cursor_follows(painter):
    painter.point((30, 30))
    small = painter.canvas.grab().toImage()
    painter.key("]", "]", "[")
    assert painter.canvas.brush == 8 and painter.canvas.grab().toImage() != small
    zoom = painter.canvas.camera.zoom
    painter.wheel((30, 30), 1, SHIFT)
    assert painter.canvas.brush == 10 and painter.canvas.camera.zoom == zoom


def test_painting_with_no_class_asks_for_one(user):
    user.click((20, 20))
    assert "Add a class" in user.remark and user.bench.classes.field.hasFocus()


def test_the_segment_brush_paints_whole_segments(painter):
    painter.key("G")
    painter.canvas.set_brush(1)
    segments = painter.frame.segments
    painter.drag((72, 76), (72, 88))
    assert np.array_equal(painter.frame.painted == SKY, np.isin(segments, segments[72, 76:89]))


def test_fill_takes_the_connected_region_of_one_label(taught):
    taught.key("3", "F")
    sky = region_at(taught, (5, 5))
    taught.click((5, 5))
    assert np.array_equal(taught.frame.painted == BOX, sky) and sky.sum() > 4000


def test_with_shift_fill_is_bounded_by_paint_alone(taught):
    taught.key("3")
    taught.drag((30, 60), (30, 100), (54, 100), (54, 60), (30, 60))
    taught.key("F")
    taught.click((42, 80), modifiers=SHIFT)
    assert (taught.frame.painted[31:54, 61:100] == BOX).all() and taught.frame.painted[42, 110] == -1


def test_a_lasso_fills_what_it_encloses(painter):
    painter.key("L")
    painter.drag((10, 10), (10, 50), (40, 50), (40, 10))
    rows, columns = np.nonzero(painter.frame.painted == SKY)
    assert abs(len(rows) - 30 * 40) <= 71 and rows.min() >= 10 and columns.max() <= 50


@pytest.mark.parametrize("closing", ["enter", "first corner", "double click"])
def test_a_polygon_is_clicked_mended_and_closed(painter, closing):
    painter.key("O")
    for corner in ((10, 10), (10, 70), (90, 120)):
        painter.click(corner)
    painter.key("Backspace")
    painter.click((70, 10))
    assert (painter.frame.painted == -1).all()
    if closing == "enter":
        painter.key("Return")
    elif closing == "first corner":
        painter.click((10, 10))
    else:
        painter.mouse(QEvent.Type.MouseButtonDblClick, (70, 10))
        painter.settle()
    assert (painter.frame.painted == SKY).sum() == pytest.approx(1800, abs=70)
    assert painter.frame.painted[20, 20] == SKY and painter.session.image_id == painter.session.order[0]


def test_the_picker_chooses_the_class_and_hands_back_the_tool(taught):
    taught.key("L", "I")
    taught.click((5, 60))
    assert taught.session.current_class == SKY and taught.canvas.tool.name == "lasso"


def test_a_region_is_accepted_and_withdrawn_by_a_click_or_a_lasso(taught):
    image = taught.session.image_id
    taught.key("R")
    sky = region_at(taught, (5, 5))
    taught.click((5, 5))
    assert np.array_equal(taught.project.layers.taught(image)[:, :] == SKY, sky) and taught.frame.held[92, 5] == -1
    taught.drag((86, 0), (86, 20), (95, 20), (95, 0))
    assert taught.frame.held[92, 5] == GRASS and taught.frame.painted[92, 5] == -1
    taught.key("W")
    taught.click((5, 5))
    assert taught.frame.held[5, 5] == -1 and taught.frame.held[92, 5] == GRASS
    taught.drag((80, -2), (80, 30), (99, 30), (99, -2))
    assert np.array_equal(taught.frame.held, taught.frame.painted)


def test_what_is_ignored_is_neither_taught_nor_exported(taught):
    image = taught.session.image_id
    taught.key("N")
    taught.drag((5, 60), (40, 60))
    assert (taught.frame.shown[5:40, 60] == IGNORED).all()
    taught.key("Return")
    assert (taught.project.layers.taught(image)[5:40, 60] == -1).all() and (
        taught.project.labels(image)[5:40, 60] == -1
    ).all()


def test_the_influence_of_a_stroke_follows_to_other_images(taught):
    taught.key("V")
    taught.click((22, 60))
    taught.key("D")
    assert taught.session.display.heat == "influence"
    assert taught.colour_at((10, 30)).sum() > taught.colour_at((90, 30)).sum() + 150
    taught.key("Esc")
    assert taught.session.display.heat == ""
