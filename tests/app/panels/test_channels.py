import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from likewise.core.project import Project

LEFT, RIGHT = (20, 10), (20, 50)


@pytest.fixture
def stained(tmp_path):
    """DAPI is bright on the left and GFP on the right."""
    pixels = np.full((2, 48, 64), 100, np.uint16)
    pixels[0, :, :32], pixels[1, :, 32:] = 1100, 3100
    about = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"], "Color": [0x0000FFFF, 0x00FF00FF]}}
    (folder := tmp_path / "stained").mkdir()
    tifffile.imwrite(folder / "a.ome.tif", pixels, metadata=about)
    with Project(folder) as project:
        project.configure(engine="classic")
    return folder


def test_channels_are_shown_as_set_and_kept_with_the_project(new_user, stained):
    user = new_user()
    user.open(stained)
    editor = user.panel("View").channels
    assert (user.colour_at(LEFT).tolist(), user.colour_at(RIGHT).tolist()) == ([0, 0, 255], [0, 255, 0])
    user.point(RIGHT)
    assert user.window.status.values.text() == "DAPI: 100  ·  GFP: 3100"
    editor.table.item(0, 0).setCheckState(Qt.CheckState.Unchecked)
    editor.table.item(1, 0).setText("actin")
    editor.table.setCurrentCell(1, 0)
    user.settle()
    user.press(editor.plot, QPoint(round(editor.plot.x_of(1000)), 20))
    assert editor.channels[1].limits == pytest.approx((1000, 3100), abs=20)
    for field, text in ((editor.low, "100"), (editor.high, "6100")):
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
    user.settle()
    thumbnail = user.bench.images.thumbnails.get(user.session.infos[1])
    assert thumbnail.pixelColor(60, 5).getRgb()[:3] == (0, 128, 0)
    user.close()
    again = new_user()
    again.open(stained)
    again.point(RIGHT)
    assert (again.colour_at(LEFT).tolist(), again.colour_at(RIGHT).tolist()) == ([0, 0, 0], [0, 128, 0])
    assert again.window.status.values.text() == "actin: 3100"


def test_the_engine_keeps_at_least_one_channel_whatever_the_engine(new_user, stained):
    user = new_user()
    user.open(stained)
    table = user.panel("View").channels.table
    for number in range(2):
        table.item(number, 1).setCheckState(Qt.CheckState.Unchecked)
        user.settle()
    assert "needs a channel" in user.remark and table.item(1, 1).checkState() == Qt.CheckState.Checked
    user.project.configure(engine="greedy")
    assert user.project.settings.options == {"channels": [2]}
