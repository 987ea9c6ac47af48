"""Images that are read, labelled and accepted by parts. The limits are lowered, so that a small one counts as such."""

import numpy as np
import pytest
import tifffile

from likewise.app.state import camera
from likewise.core.arrays import Box

SIDE = 2048


@pytest.fixture
def surveyor(new_user, images, monkeypatch):
    for old in images.glob("*.png"):
        old.unlink()
    pixels = np.full((SIDE, SIDE), 60, np.uint8)
    pixels[:, SIDE // 2 :] = 200
    tifffile.imwrite(images / "map.tif", pixels, tile=(256, 256))
    user = new_user()
    user.open(images)
    user.session.configure(scale=1 / 8)
    user.add_classes("land", "ice")
    user.canvas.set_brush(40)
    user.drag((300, 1500), (1700, 1700))
    user.key("1")
    user.drag((300, 300), (1700, 500))
    return user


def test_zoomed_out_work_lands_on_every_pixel(surveyor):
    image = surveyor.session.image_id
    assert surveyor.frame.area.step > 1 and surveyor.session.result.step == surveyor.frame.area.step
    assert surveyor.frame.shown[500, [100, -100]].tolist() == [0, 1]
    assert (surveyor.project.layers.painted(image)[1000, 385:416] == 0).all()
    step, shown = surveyor.frame.area.step, surveyor.frame.shown
    surveyor.key("Return")
    labels = np.asarray(surveyor.project.layers.fixed(image))
    assert labels.min() == 0 and (labels[::step, ::step] == shown).mean() > 0.99


def test_a_huge_image_that_label_all_has_done_is_shown_and_not_labelled_again(surveyor, monkeypatch):
    monkeypatch.setattr(camera, "HUGE_PIXELS", camera.WHOLE_PIXELS)
    surveyor.drag((1900, 100), (1900, 600))
    surveyor.key("Ctrl+R")
    surveyor.session.reopen()
    surveyor.settle()
    assert surveyor.session.result is None and surveyor.frame.shown[500, [100, -100]].tolist() == [0, 1]


def test_of_a_huge_image_only_what_is_in_view_is_labelled_and_accepted(surveyor, monkeypatch):
    monkeypatch.setattr(camera, "HUGE_PIXELS", camera.WHOLE_PIXELS)
    image = surveyor.session.image_id
    surveyor.key("Return")
    assert "Zoom in" in surveyor.remark and surveyor.project.layers.accepted(image)[::8, ::8].max() == -1
    surveyor.wheel((1000, 1024), 8)
    surveyor.wait(lambda: surveyor.session.result.step == 1)
    surveyor.settle()
    seen = surveyor.canvas.camera.visible()
    assert seen.clipped(surveyor.session.result.region) == seen and max(surveyor.session.result.region.shape) < 1000
    surveyor.key("Return")
    rows, columns = np.nonzero(np.asarray(surveyor.project.layers.accepted(image)) >= 0)
    assert Box(rows.min(), columns.min(), rows.max() + 1, columns.max() + 1) == seen
