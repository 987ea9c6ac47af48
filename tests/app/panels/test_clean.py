import numpy as np
from PIL import Image

from likewise.core.batch import export_project


def test_cleaning_shows_live_is_what_is_exported_and_can_be_undone(taught, tmp_path):
    taught.key("3")
    taught.drag((66, 76), (78, 88))
    taught.session.open_image(taught.session.order[2])
    taught.settle()
    panel = taught.panel("Clean")
    assert panel.heading.text() == "box" and panel.automatic["least_size"].isChecked()
    assert 0 < panel.sizes["least_size"].value() <= 60 and (taught.frame.shown == 2).sum() > 400

    panel.sizes["least_size"].setValue(2000)
    taught.wait(lambda: taught.session.status.classes[2].cleanup.least_size == 2000)
    taught.settle()
    assert not (taught.frame.shown == 2).any()
    export_project(taught.project, "masks", tmp_path / "out")
    assert np.array_equal(Image.open(tmp_path / "out/2.png"), taught.frame.shown)
    assert (np.array(Image.open(tmp_path / "out/0.png")) == 2).sum() > 400

    taught.key("Ctrl+Z")
    assert (taught.frame.shown == 2).sum() > 400 and panel.automatic["least_size"].isChecked()
