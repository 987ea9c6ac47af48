import shutil
import threading

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from likewise.app.dialogs.exporting import ExportDialog
from likewise.app.dialogs.importing import ImportDialog
from likewise.core import Box
from likewise.core.batch import PROJECT_FORMATS, export_project


def dialog_for(user, key, kind):
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)
    user.key(key)
    return next(dialog for dialog in user.window.findChildren(kind) if dialog.isVisible())


def type_into(user, field, text):
    field.window().activateWindow()
    field.setFocus()
    user.wait(field.hasFocus)
    field.selectAll()
    QTest.keyClicks(field, str(text))
    QTest.keyClick(field, Qt.Key.Key_Tab)
    user.settle()


def test_every_format_is_offered(taught):
    box = dialog_for(taught, "Ctrl+E", ExportDialog).format
    assert tuple(box.itemData(row) for row in range(box.count())) == PROJECT_FORMATS


def test_the_exported_mask_is_the_one_on_screen_and_is_not_listed_as_an_image(taught, images):
    taught.press(dialog_for(taught, "Ctrl+E", ExportDialog).go)
    assert np.array_equal(Image.open(images / "exports/masks/0.png"), taught.frame.shown)
    assert np.asarray(Image.open(images / "exports/masks/3.png"))[[10, 90], 20].tolist() == [0, 1]
    taught.session.scan()
    taught.settle()
    assert "Exported" in taught.window.banners.texts["files"] and len(taught.session.infos) == 4


def test_strokes_during_an_export_neither_restart_it_nor_reach_it(taught, images, monkeypatch):
    begun, painted, calls = threading.Event(), threading.Event(), []

    def waiting(*arguments, **options):
        calls.append(begun.set())
        painted.wait()
        return export_project(*arguments, **options)

    monkeypatch.setattr("likewise.core.batch.export_project", waiting)
    shown = taught.frame.shown.copy()
    dialog_for(taught, "Ctrl+E", ExportDialog).go.click()
    taught.wait(begun.is_set)
    taught.session.edit(lambda project: project.paint(taught.session.image_id, Box(0, 0, 30, 60), None, 1))
    taught.wait(lambda: taught.frame.shown[10, 10] == 1 and not taught.bench.labelling.worker.jobs)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    closed = taught.window.close()
    painted.set()
    taught.settle()
    assert not closed and len(calls) == 1 and np.array_equal(Image.open(images / "exports/masks/0.png"), shown)


def test_reviewed_images_go_out_as_a_training_set(taught, tmp_path):
    taught.key("Return")
    dialog = dialog_for(taught, "Ctrl+E", ExportDialog)
    QTest.keyClicks(dialog.format, "YOLO")
    for group in ("bulk", "predicted"):
        dialog.groups[group].click()
    assert dialog.out.text().endswith("yolo-reviewed")
    type_into(taught, dialog.out, tmp_path / "set")
    assert not dialog.switches["grey"].isVisible() and dialog.validation.value() == 20
    taught.press(dialog.go)
    assert sorted(path.name for path in (tmp_path / "set").glob("*/train/*")) == ["0.png", "0.txt"]


def test_an_export_over_the_images_is_refused_in_words(taught, images):
    dialog = dialog_for(taught, "Ctrl+E", ExportDialog)
    type_into(taught, dialog.out, images)
    taught.press(dialog.go)
    assert "Nothing was written" in taught.window.banners.texts["error"]


def test_an_import_shows_what_it_found_and_is_one_undoable_step(user, tmp_path):
    (tmp_path / "masks").mkdir()
    mask = np.repeat([[1, 2]], 64, axis=1).repeat(96, axis=0).astype(np.uint8)
    for name, values in (("0", mask), ("1", mask), ("2", mask[:9]), ("other", mask)):
        Image.fromarray(values).save(tmp_path / f"masks/{name}.png")
    (tmp_path / "masks/classes.txt").write_text("<b>left</b>\nright\n")
    dialog = dialog_for(user, "Ctrl+I", ImportDialog)
    type_into(user, dialog.source, tmp_path / "nowhere")
    assert "no such" in dialog.preview.text.toPlainText() and not dialog.go.isEnabled()
    type_into(user, dialog.source, tmp_path / "masks")
    assert "holds the value 2" in dialog.preview.text.toPlainText() and not dialog.preview.picture.isVisible()
    QTest.keyClick(dialog.unlabelled, Qt.Key.Key_Up)
    user.settle()
    assert "holds the value" not in dialog.preview.text.toPlainText() and dialog.preview.picture.isVisible()
    assert all(part in dialog.preview.text.toPlainText() for part in ("3 images", "other", "<b>left</b>"))
    user.press(dialog.go)
    assert np.array_equal(user.frame.shown, mask - 1) and "2.png" in user.window.banners.texts["files"]
    user.command("undo")
    assert not user.session.status.classes and (user.frame.shown < 0).all()


def test_with_nothing_reviewed_there_is_no_reviewed_export(taught):
    dialog = dialog_for(taught, "Ctrl+E", ExportDialog)
    for group in ("bulk", "predicted"):
        dialog.groups[group].click()
    assert not dialog.go.isEnabled()
    QTest.keyClicks(dialog.format, "Model")
    assert dialog.go.isEnabled()


def test_an_exported_model_labels_another_folder_without_the_images_that_taught_it(taught, images, tmp_path):
    dialog = dialog_for(taught, "Ctrl+E", ExportDialog)
    QTest.keyClicks(dialog.format, "Model")
    type_into(taught, dialog.out, tmp_path / "model")
    taught.press(dialog.go)
    (tmp_path / "next").mkdir()
    shutil.copy(images / "2.png", tmp_path / "next")
    taught.open(tmp_path / "next")
    shutil.rmtree(images)
    dialog = dialog_for(taught, "Ctrl+I", ImportDialog)
    type_into(taught, dialog.source, tmp_path / "model")
    assert all(part in dialog.preview.text.toPlainText() for part in ("model", "classic", "grass"))
    taught.press(dialog.go)
    assert [entry.name for entry in taught.session.status.classes] == ["sky", "grass", "box"]
    assert taught.frame.shown[[10, 90], 20].tolist() == [0, 1]


def test_an_import_asks_which_labels_stay_where_they_differ(user, tmp_path):
    user.add_classes("sky", "grass")
    user.session.edit(lambda project: project.paint(user.session.image_id, None, None, 0))
    (tmp_path / "masks").mkdir()
    Image.fromarray(np.ones((96, 128), np.uint8)).save(tmp_path / "masks/0.png")
    for choice in (0, 1):
        dialog = dialog_for(user, "Ctrl+I", ImportDialog)
        assert not dialog.replace.isVisible()
        type_into(user, dialog.source, tmp_path / "masks")
        assert dialog.replace.isVisible() and "yours: 1" in dialog.question.text()
        dialog.replace.setCurrentIndex(choice)
        user.press(dialog.go)
        assert (user.frame.painted == choice).all()


def test_only_the_ticked_classes_are_exported(taught, images):
    dialog = dialog_for(taught, "Ctrl+E", ExportDialog)
    for place in (0, 2):
        dialog.classes.item(place).setCheckState(Qt.CheckState.Unchecked)
    taught.press(dialog.go)
    assert (images / "exports/masks/classes.txt").read_text().split() == ["background", "grass"]
    assert np.array_equal(Image.open(images / "exports/masks/0.png"), taught.frame.shown == 1)


def test_imported_classes_match_ignoring_case_and_the_rest_can_be_mapped(user, tmp_path):
    user.add_classes("sky", "grass")
    (tmp_path / "masks").mkdir()
    Image.fromarray(np.tile(np.arange(4, dtype=np.uint8), (96, 32))).save(tmp_path / "masks/0.png")
    (tmp_path / "masks/classes.txt").write_text("Sky\nlawn\nsmudge\ntree")
    dialog = dialog_for(user, "Ctrl+I", ImportDialog)
    type_into(user, dialog.source, tmp_path / "masks")
    assert dialog.mapping.isVisible() and list(dialog.mapping.boxes) == ["lawn", "smudge", "tree"]
    dialog.mapping.boxes["lawn"].setCurrentText("grass")
    dialog.mapping.boxes["smudge"].setCurrentText("Unlabelled")
    user.settle()
    user.press(dialog.go)
    assert [entry.name for entry in user.session.status.classes] == ["sky", "grass", "tree"]
    assert user.frame.painted[0, :4].clip(-1).tolist() == [0, 1, -1, 2]
