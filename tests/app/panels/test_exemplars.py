import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu

SKY, GRASS, BOX = range(3)
RIGHT = Qt.MouseButton.RightButton


def test_pointing_shows_exemplars_with_their_labels_and_weights(taught):
    panel = taught.panel("Exemplars")
    for place, expected in (((8, 30), SKY), ((90, 10), GRASS)):
        taught.point(place)
        taught.wait(lambda expected=expected: panel.exemplars and panel.exemplars[0].class_id == expected)
        weights = [exemplar.weight for exemplar in panel.exemplars]
        assert weights[1:] == sorted(weights[1:], reverse=True) and min(weights) >= 0.005 and sum(weights) <= 1.001
        assert panel.cards[0].isVisible() and panel.cards[0].exemplar.picture.width() > 1


def test_a_click_goes_to_the_source_and_backspace_comes_back(taught):
    source, panel = taught.session.image_id, taught.panel("Exemplars")
    taught.key("D", "X")
    taught.wheel((10, 30), 2)
    here, camera = taught.session.image_id, taught.canvas.camera
    taught.click((10, 30))
    box = panel.exemplars[0].box
    taught.press(panel.cards[0])
    assert taught.session.image_id == source and box.clipped(taught.canvas.camera.visible()) == box
    marked = taught.canvas.rect_of(box)
    assert taught.canvas.grab().toImage().pixelColor(int(marked.center().x()), round(marked.top())).blue() < 90
    taught.key("Backspace")
    assert taught.session.image_id == here and taught.canvas.camera.zoom == camera.zoom and panel.held


@pytest.mark.parametrize("remedy", ["Mend", "Drop"])
def test_a_wrong_exemplar_is_mended_or_dropped_at_its_source(taught, remedy):
    source, panel = taught.session.image_id, taught.panel("Exemplars")
    taught.key("3")
    taught.click((70, 80))
    taught.key("D", "2")
    place = np.unravel_index(taught.session.result.probability(BOX).argmax(), (96, 128))
    chance = taught.session.result.probabilities_at(*place)[BOX]
    taught.click((72, 88), button=RIGHT)
    card = next(card for card in panel.cards if card.exemplar.class_id == BOX)
    box = card.exemplar.box
    taught.press(card)
    assert taught.session.image_id == source
    taught.press_named(remedy)
    assert taught.session.image_id != source and taught.session.result.probabilities_at(*place)[BOX] != chance
    assert (box, BOX) not in [(exemplar.box, exemplar.class_id) for exemplar in panel.exemplars]
    assert BOX not in taught.project.layers.taught(source)[box.slices]
    assert (GRASS if remedy == "Mend" else BOX) in taught.project.layers.painted(source)[box.slices]


def test_a_wrong_place_leads_with_its_cause_whose_whole_stroke_is_mended_at_once(taught):
    source, panel = taught.session.image_id, taught.panel("Exemplars")
    taught.key("1")
    taught.drag((64, 74), (80, 90))  # sky, on the red box
    taught.key("D")
    assert taught.frame.shown[72, 88] == SKY
    taught.click((72, 88), button=RIGHT)
    assert panel.exemplars[0].box.top > 48
    assert panel.cause.text() == "The likeliest cause of “sky” here is this patch of 0.png."
    taught.press(panel.fix)
    menu = next(menu for menu in panel.findChildren(QMenu) if "whole stroke" in menu.title())
    next(action for action in menu.actions() if action.text() == "box").trigger()
    menu.parent().close()
    taught.settle()
    assert taught.project.layers.painted(source)[:, :][[64, 80, 22], [74, 90, 60]].tolist() == [BOX, BOX, SKY]
    assert taught.frame.shown[72, 88] == BOX
