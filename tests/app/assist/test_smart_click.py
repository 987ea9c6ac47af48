import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image
from PySide6.QtCore import QEvent, Qt

from likewise.core.assist.sam import REPOSITORY, load_sam

RIGHT, SHIFT = Qt.MouseButton.RightButton, Qt.KeyboardModifier.ShiftModifier
SQUARE = np.zeros((96, 128), bool)
SQUARE[60:84, 70:94] = True
SKY = np.indices((96, 128))[0] < 48


@pytest.fixture
def clicker(user):
    user.add_classes("sky", "grass", "box")
    user.key("3", "C")
    return user


def overlap(user, class_id, wanted):
    painted = user.project.layers.painted(user.session.image_id)[:, :] == class_id
    return (painted & wanted).sum() / (painted | wanted).sum()


def test_pointing_previews_and_a_click_and_enter_fill_in_one_step(clicker):
    plain, before = clicker.colour_at((65, 75)), clicker.project.history.undo_text
    clicker.point((72, 82))
    previewed = clicker.colour_at((65, 75))
    assert np.abs(previewed - plain).max() > 10
    clicker.point((20, 20))
    assert (clicker.colour_at((65, 75)) == plain).all()
    clicker.click((72, 82))
    assert np.abs(clicker.colour_at((65, 75)) - previewed).max() > 10
    assert clicker.project.history.undo_text == before
    clicker.key("Return")
    assert overlap(clicker, 2, SQUARE) > 0.9 and clicker.session.image_id == 1
    clicker.key("Ctrl+Z")
    assert overlap(clicker, 2, SQUARE) == 0


@pytest.mark.parametrize("removal", [{"button": RIGHT}, {"modifiers": SHIFT}])
def test_further_clicks_add_and_remove(clicker, removal):
    clicker.click((72, 82))
    clicker.click((20, 60))
    clicker.click((72, 82), **removal)
    clicker.key("Return")
    assert overlap(clicker, 2, SKY) > 0.9


def test_backspace_takes_a_click_back_and_escape_all(clicker):
    clicker.click((20, 60))
    clicker.key("Esc")
    clicker.click((72, 82))
    clicker.click((20, 60))
    clicker.key("Backspace", "Return")
    assert overlap(clicker, 2, SQUARE) > 0.9


def test_a_box_selects_and_another_class_fills_it(clicker):
    clicker.drag((87, 97), (70, 80), (57, 67))
    clicker.key("1")
    assert overlap(clicker, 2, SQUARE) > 0.9


def test_a_double_click_before_the_selector_is_ready_is_not_lost(clicker):
    clicker.click((72, 82), settle=False)
    clicker.mouse(QEvent.Type.MouseButtonDblClick, (72, 82))
    clicker.mouse(QEvent.Type.MouseButtonRelease, (72, 82))
    clicker.key("D")
    assert ((clicker.project.layers.painted(1)[:, :] == 2) == SQUARE).mean() > 0.99
    assert not clicker.project.layers.image_class_pixels(2)


def test_on_a_large_image_it_works_on_what_is_in_view(user, images):
    pixels = np.full((1500, 1800), 60, np.uint8)
    pixels[700:760, 900:980] = 200
    Image.fromarray(pixels).save(images / "large.png")
    user.key("F5")
    user.session.open_image(user.project.find("large.png"))
    user.add_classes("thing")
    user.canvas.zoom_by(8)
    user.key("C")
    user.click((730, 940))
    assert max(user.canvas.tool.prompt.sight.region.shape) < 600
    user.key("Return")
    assert overlap(user, 0, pixels == 200) > 0.9


def test_without_the_sam_extra_it_says_so_and_goes_back_to_the_default(clicker, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    load_sam.cache_clear()
    clicker.command("smart.sam")
    clicker.click((72, 82))
    assert ".[sam]" in clicker.window.banners.texts["error"]
    assert not clicker.bench.commands["smart.sam"].isChecked()
    clicker.click((72, 82))
    clicker.key("Return")
    assert overlap(clicker, 2, SQUARE) > 0.9


def test_with_sam(clicker):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    try:
        hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError:
        pytest.skip("SAM 2.1's weights can't be downloaded")
    clicker.command("smart.sam")
    clicker.click((72, 82))
    clicker.key("Return")
    assert overlap(clicker, 2, SQUARE) > 0.85 and clicker.bench.commands["smart.sam"].isChecked()


def test_all_boxes_are_outlined_by_one_command(user):
    from likewise.core.annotations import Instance, Runs
    from likewise.core.arrays import Box

    image = user.session.image_id

    def add_box(project):
        box = Instance(0, project.add_class("thing", counted=True), Runs.from_box(Box(10, 10, 40, 50)), box_only=True)
        return project.object_editor.edit(image, "Add a box", [box])

    user.session.edit(add_box)
    user.settle()
    user.bench.commands["boxes"].trigger()
    user.settle()
    [found] = user.session.project.objects.fixed(image)
    assert not found.box_only and found.box.clipped(Box(10, 10, 40, 50)) == found.box
