import csv

import numpy as np
import tifffile
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from likewise.core.annotations import Runs
from likewise.core.batch import import_into, measure_project, survey_for
from likewise.core.project import Project


def test_all_images_are_measured_afresh_and_saved(taught, tmp_path, monkeypatch):
    taught.key("3")
    taught.drag((66, 76), (78, 88))
    panel = taught.panel("Results")
    panel.scope.setFocus()
    QTest.keyClick(panel.scope, Qt.Key.Key_Down)
    panel.least.setValue(50)
    taught.press(panel.go)
    boxes = [row for row in panel.areas.contents.rows if row.name == "box"]
    assert [(row.image, row.objects) for row in boxes] == [(f"{number}.png", 1) for number in range(4)]
    assert boxes[0].pixels == (taught.frame.shown == 2).sum()

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "objects.csv"), ""))
    taught.press(panel.tabs, panel.tabs.tabRect(1).center())
    taught.press(panel.save)
    with (tmp_path / "objects.csv").open(encoding="utf-8-sig") as file:
        places = [float(row["x"]) for row in csv.DictReader(file) if row["name"] == "box"]
    assert np.allclose(places, [82, 88, 94, 100], atol=3)

    QTest.keyClick(panel.objects, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    QTest.keyClick(panel.objects, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    copied = csv.DictReader(QApplication.clipboard().text().splitlines(), delimiter="\t")
    assert [float(row["x"]) for row in copied if row["name"] == "box"] == places

    panel.objects.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    taught.press(panel.objects.viewport(), panel.objects.visualRect(panel.objects.contents.index(0, 0)).center())
    assert taught.session.infos[taught.session.image_id].path == "3.png" and not panel.stale.text()
    taught.drag((5, 5), (5, 20))
    assert "changed" in panel.stale.text()


def test_scores_match_classes_by_name_and_errors_show_on_the_image(taught, tmp_path, monkeypatch):
    truth = np.zeros((96, 128), np.uint8)
    truth[:48], truth[:12, :30] = 1, 2
    (tmp_path / "truth").mkdir()
    Image.fromarray(truth).save(tmp_path / "truth/0.png")
    (tmp_path / "truth/classes.txt").write_text("grass\nsky\ncloud\n")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "truth"))
    panel = taught.panel("Scores")
    taught.press(panel.choose)
    scores = {row.name: row for row in panel.classes.contents.rows}
    assert scores["sky"].recall == 100 * (taught.frame.shown[truth == 1] == 0).sum() / (truth == 1).sum() > 50
    assert scores["cloud"].iou == 0 and scores["box"].pixels == 0
    assert panel.confusion.contents.rows[3] == ("cloud", 360, 0, 0, 0, 0)

    before = [taught.colour_at(place) for place in ((5, 10), (35, 60))]
    QTest.keyClick(panel.errors, Qt.Key.Key_Space)
    taught.settle()
    assert taught.colour_at((5, 10))[0] > 200 > before[0][0] and np.array_equal(taught.colour_at((35, 60)), before[1])


def test_painted_images_can_be_left_out_of_the_scores_and_the_worst_comes_first(taught, tmp_path, monkeypatch):
    (tmp_path / "truth").mkdir()
    for number, horizon in ((0, 48), (1, 48), (2, 20)):
        truth = np.repeat(np.arange(96)[:, None] >= horizon, 128, axis=1).astype(np.uint8)
        Image.fromarray(truth).save(tmp_path / f"truth/{number}.png")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "truth"))
    panel = taught.panel("Scores")
    taught.press(panel.choose)
    assert "3 images, 1 of them painted" in panel.note.text()
    panel.scope.setFocus()
    QTest.keyClick(panel.scope, Qt.Key.Key_Down)
    taught.press(panel.go)
    assert [row[0] for row in panel.images.contents.rows] == ["2.png", "1.png"]
    taught.press(panel.tabs, panel.tabs.tabRect(2).center())
    taught.press(panel.images.viewport(), panel.images.visualRect(panel.images.contents.index(0, 0)).center())
    assert taught.session.infos[taught.session.image_id].path == "2.png"


def test_a_row_and_its_object_highlight_each_other_and_bars_choose_rows(taught):
    taught.key("3")
    taught.drag((66, 76), (78, 88))
    panel = taught.panel("Results")
    panel.least.setValue(50)
    taught.press(panel.go)
    taught.press(panel.tabs, panel.tabs.tabRect(1).center())
    table = panel.objects.contents
    number = next(n for n, row in enumerate(table.rows) if row[2] == "box")
    left, top = (table.rows[number][table.header.index(name)] for name in ("left", "top"))

    taught.session.point_at((72, 82))
    assert [table.tint(row, 0) is not None for row in table.rows] == [n == number for n in range(len(table.rows))]
    taught.session.point_at(None)
    before = taught.bench.canvas.grab().toImage()
    panel.objects.choose_rows([number])
    assert taught.bench.canvas.grab().toImage() != before
    assert panel._path.boundingRect().topLeft().toTuple() == (left, top)

    assert panel.column.currentText() == "area" and panel.histogram.counts.sum() == len(table.rows)
    panel.objects.clearSelection()
    taught.press(panel.histogram.viewport(), QPoint(2, 20))
    assert panel.objects.chosen_rows() == [number]


def test_true_object_masks_give_f1_and_the_count_error(user, tmp_path, monkeypatch):
    truth = np.zeros((96, 128), np.uint16)
    truth[10:20, 10:20], truth[10:20, 20:30], truth[50:60, 50:60] = 1, 2, 3
    (tmp_path / "truth").mkdir()
    Image.fromarray(truth).save(tmp_path / "truth/0.png")

    def outline(project):
        project.add_class("cell", counted=True)
        project.paint(user.session.image_id, None, None, 0)
        for number in (1, 2):
            project.object_editor.add(user.session.image_id, Runs.from_mask(truth == number), 1)

    user.session.edit(outline)
    user.settle()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "truth"))
    panel = user.panel("Scores")
    user.press(panel.choose)
    assert panel.tabs.isTabVisible(3) and panel.objects.contents.rows[0][:5] == ("0.png", 3, 2, 2, 80)
    assert panel.note.text().startswith("F1 80.0 %, mean accuracy over IoU 66.7 %, count error 33.3 %.")


def test_a_film_of_volumes_has_volumes_and_tracks_in_the_window_and_in_files(new_user, tmp_path):
    numbers = np.zeros((2, 3, 40, 60), np.uint16)
    numbers[0, :2, 5:15, 5:15] = numbers[1, :, 5:15, 35:45] = 7
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", numbers, imagej=True, metadata={"axes": "TZYX"})
    with Project(tmp_path / "images") as project:
        project.refresh()
        project.configure(engine="classic")
        import_into(project, survey_for(project, tmp_path / "masks", format="objects"))
        assert measure_project(project, tmp_path / "out").written[2:] == ["tracks.csv", "volumes.csv"]
    with (tmp_path / "out/tracks.csv").open(encoding="utf-8-sig") as file:
        assert [(row["object"], row["size"]) for row in csv.DictReader(file)] == [("7", "200"), ("7", "300")]

    user = new_user()
    user.open(tmp_path / "images")
    panel = user.panel("Results")
    panel.scope.setCurrentText("This stack")
    user.press(panel.go)
    assert [row[:5] for row in panel.volumes.contents.rows] == [
        ("a.tif", n, "object", 7, 100 + 100 * n) for n in (1, 2)
    ]
    panel.tabs.setCurrentIndex(3)
    user.press(panel.tracks.viewport(), panel.tracks.visualRect(panel.tracks.contents.index(1, 1)).center())
    assert user.session.infos[user.session.image_id].plane == 4 and user.session.selection == {7}
