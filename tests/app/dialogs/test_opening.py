"""Work is never lost, whatever happens to the folder."""

import sqlite3
from contextlib import closing

import pytest
from PIL import Image
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

from likewise.core.project import Project


@pytest.fixture
def painter(user):
    user.add_classes("sky")
    user.drag((20, 10), (20, 100))
    return user


def painted_in(folder):
    with Project(folder, read_only=True) as project:
        return project.layers.painted(project.find("0.png"))[20:41:20, 50].tolist()


def is_visibly_unsaved(user):
    return user.window.status.saved.text() == "Not saved" and user.window.windowTitle().startswith("Not saved")


@pytest.mark.parametrize(("pragma", "cause"), [("max_page_count = 1", "disk is full"), ("query_only = 1", "written")])
def test_a_disk_that_takes_nothing_shows_and_another_place_is_offered(painter, tmp_path, monkeypatch, pragma, cause):
    store = painter.project.store
    write, home = store._write, store.file

    def refuse():
        if store.file == home:
            store._connect().execute(f"PRAGMA {pragma}")
            store._waiting["meta"]["ballast"] = ("ballast", "0" * 100_000)
        write()

    monkeypatch.setattr(store, "_write", refuse)
    painter.drag((40, 10), (40, 100))
    assert is_visibly_unsaved(painter) and cause in painter.banners["unsaved"] and painter.frame.painted[40, 50] == 0
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "elsewhere"))
    painter.press_named("Save elsewhere")
    assert not is_visibly_unsaved(painter) and "unsaved" not in painter.banners
    assert painted_in(tmp_path / "elsewhere") == [0, 0]


def test_work_done_while_the_folder_is_away_is_saved_when_it_returns(painter, images):
    away = images.rename(images.with_name("away"))
    painter.drag((40, 10), (40, 100))
    assert is_visibly_unsaved(painter) and painter.frame.painted[[20, 40], 50].tolist() == [0, 0]
    away.rename(images)
    painter.wait(lambda: not is_visibly_unsaved(painter))
    assert painted_in(images) == [0, 0]


def test_closing_with_unsaved_work_asks_first(painter, images, tmp_path, monkeypatch):
    def close_with(answer):
        def answer_it():
            next(each for each in QApplication.activeModalWidget().buttons() if answer in each.text()).click()

        QTimer.singleShot(0, answer_it)
        return painter.window.close()

    images.rename(images.with_name("away"))
    painter.drag((40, 10), (40, 100))
    assert not close_with("Cancel") and painter.window.isVisible()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "elsewhere"))
    assert close_with("elsewhere") and painted_in(tmp_path / "elsewhere") == [0, 0]
    assert painter.window.opener.recent[0] == tmp_path / "elsewhere"


def test_a_second_window_is_refused_until_the_first_closes(painter, new_user, images):
    second = new_user()
    second.open(images)
    assert second.project is None and "another Likewise window" in second.banners["open"]
    painter.close()
    second.press_named("Try again")
    assert second.frame.painted[20, 50] == 0 and not second.banners


@pytest.mark.parametrize("fault", ["damaged", "newer"])
def test_a_file_that_cannot_be_read_is_left_alone_and_its_backup_offered(painter, new_user, images, fault):
    painter.close()
    file = images / "likewise.db"
    if fault == "damaged":
        file.write_bytes(file.read_bytes()[:5000])
    else:
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA user_version = 99")
    content, user = file.read_bytes(), new_user()
    user.open(images)
    assert user.project is None and fault in user.banners["open"] and file.read_bytes() == content
    user.press_named("Restore the backup")
    assert user.frame.painted[20, 50] == 0
    assert [aside.read_bytes() for aside in images.glob("likewise.db.before-*")] == [content]


def test_a_missing_image_is_flagged_and_its_labels_follow_it_back(painter, images, tmp_path):
    (images / "0.png").rename(tmp_path / "0.png")
    painter.key("F5")
    assert "0.png is missing" in painter.banners["file"] and painter.frame.painted[20, 50] == 0
    (tmp_path / "0.png").rename(images / "renamed.png")
    painter.key("F5")
    assert "file" not in painter.banners and painter.window.windowTitle().startswith("renamed.png")
    assert painter.frame.painted[20, 50] == 0 and painter.frame.rgb[5, 5, 2] > 200


@pytest.mark.parametrize(("answer", "label"), [("Keep the labels", 0), ("Start again", -1)])
def test_a_changed_image_is_flagged_and_the_user_decides(painter, images, picture_of, answer, label):
    Image.fromarray(picture_of(0)[::-1]).save(images / "0.png")
    painter.key("F5")
    assert "0.png has changed" in painter.banners["file"] and painter.frame.rgb[5, 5, 2] < 100
    painter.press_named(answer)
    assert "file" not in painter.banners and painter.frame.painted[20, 50] == label


@pytest.mark.parametrize("size", [10, 2000])
def test_an_image_that_cannot_be_read_is_named_and_the_rest_go_on(taught, images, size):
    (images / "0a.png").write_bytes((images / "0.png").read_bytes()[:size])
    taught.key("F5", "D")
    assert "0a.png" in taught.canvas.message and taught.frame is None and not taught.banners
    taught.click((20, 20))
    taught.key("D")
    assert taught.frame.shown[5, 5] == 0 and not taught.banners


def test_a_second_project_starts_clean_and_frees_the_first(taught, images, tmp_path, picture_of):
    (tmp_path / "other").mkdir()
    Image.fromarray(picture_of(1, (120, 140))).save(tmp_path / "other/a.png")
    taught.open(tmp_path / "other")
    assert not taught.session.status.classes and taught.frame.shown.shape == (120, 140)
    assert (taught.frame.shown == -1).all() and taught.session.result is None
    Project(images).close()


def test_the_backup_of_a_deleted_project_is_offered(painter, new_user, images):
    painter.close()
    (images / "likewise.db").unlink()
    again = new_user()
    again.open(images)
    assert "1 labelled image" in again.banners["other work"]
    again.press_named("Restore it")
    assert again.frame.painted[20, 50] == 0 and not again.banners


def test_a_failed_backup_shows(new_user, images, monkeypatch):
    with Project(images) as project:
        project.add_class("sky")
    monkeypatch.setenv("LIKEWISE_BACKUPS", str(images / "0.png"))
    user = new_user()
    user.open(images)
    user.wait(lambda: "No backup could be made" in user.banners.get("backup", ""))
