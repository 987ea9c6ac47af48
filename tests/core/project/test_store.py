"""Work is never lost: failing disks, second writers, damaged and newer files."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from likewise.core.arrays import Box
from likewise.core.errors import LikewiseError
from likewise.core.project import (
    Project,
    ProjectDamaged,
    ProjectLocked,
    ProjectTooNew,
    list_backups,
    restore_backup,
    schema,
    store,
)

SPECKLE = np.random.default_rng(0).random((40, 60)) < 0.5


def execute(folder, statement):
    with closing(sqlite3.connect(folder / "likewise.db")) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def trouble(monkeypatch):
    """Makes SQLite itself refuse writes to a folder, as it does on a full disk or a read-only one."""
    pragmas = {"full": "max_page_count = 1", "read-only": "query_only = ON"}
    connect = schema.connect

    def start(project, kind):
        def limited(file):
            connection = connect(file)
            if file.parent == project.folder:
                connection.execute(f"PRAGMA {pragmas[kind]}")
            return connection

        project.store._connect().execute(f"PRAGMA {pragmas[kind]}")
        monkeypatch.setattr(schema, "connect", limited)
        return lambda: (monkeypatch.setattr(schema, "connect", connect), project.store._disconnect(tidy=True))

    return start


def paint_a_lot(project):
    for image in (1, 2, 3):
        for value in (0, 1, 2):
            project.paint(image, None, np.roll(SPECKLE, image + 3 * value), value)
    return [np.asarray(project.labels(image)) for image in (1, 2, 3)]


def assert_holds(folder, expected):
    with Project(folder, read_only=True) as reader:
        assert np.array_equal([reader.labels(image)[:, :] for image in (1, 2, 3)], expected)


@pytest.mark.parametrize(("kind", "cause"), [("full", "the disk is full"), ("read-only", "can't be written")])
@pytest.mark.parametrize("way_out", ["retry", "elsewhere"])
def test_work_stays_in_memory_while_the_disk_refuses_it(project, folder, tmp_path, trouble, kind, cause, way_out):
    mend = trouble(project, kind)
    expected = paint_a_lot(project)
    assert cause in project.unsaved and not project.store.flush()
    assert project.undo() and project.redo() and (expected[2] == 2).sum() == SPECKLE.sum()
    if way_out == "retry":
        mend()
        assert project.store.flush()
    else:
        project.save_as(tmp_path / "elsewhere")
    assert project.unsaved is None
    assert_holds(project.store.file.parent, expected)


def test_a_folder_that_vanishes_and_returns(project, folder, tmp_path):
    project.paint(1, None, None, 0)
    folder.rename(tmp_path / "away")
    project.paint(1, Box(0, 0, 5, 5), None, 1)
    project.refresh()
    assert "can't be reached" in project.unsaved and not folder.exists() and len(project.images()) == 3
    (tmp_path / "away").rename(folder)
    expected = paint_a_lot(project)
    assert project.unsaved is None
    assert_holds(folder, expected)
    with pytest.raises(ProjectLocked):
        Project(folder)


def test_an_image_first_painted_while_the_folder_was_away_is_known_after_a_rename(project, folder, tmp_path):
    project.predictions.save(1, np.zeros((40, 60), np.int16), project.predictions.source())
    folder.rename(tmp_path / "away")
    project.paint(1, None, None, 1)
    (tmp_path / "away").rename(folder)
    project.refresh()
    (folder / "a.png").rename(folder / "z.png")
    project.refresh()
    assert project.find("z.png") == 1 and not project.info(1).problem


def test_earlier_days_work_can_be_saved_elsewhere_after_the_folder_has_vanished(project, folder, tmp_path):
    expected = paint_a_lot(project)
    project.close()
    with Project(folder) as again:
        folder.rename(tmp_path / "away")
        again.paint(1, Box(0, 0, 5, 5), None, 1)
        again.paint(2, Box(0, 0, 5, 5), None, 1)
        again.save_as(tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "backups")
    (tmp_path / "away").rename(folder)
    with Project(tmp_path / "elsewhere") as rescued:
        assert rescued.folder == folder and (rescued.labels(2)[:5, :5] == 1).all()
        rescued.undo(), rescued.undo()
    assert_holds(tmp_path / "elsewhere", expected)


def test_a_folder_that_was_never_writable_opens_unsaved(folder, tmp_path, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **options: connect(str(path).replace("images", "nowhere"), **options)
    )
    with Project(folder) as project:
        project.refresh()
        project.paint(1, None, None, project.add_class("sky"))
        assert "can't be written" in project.unsaved
        project.save_as(tmp_path / "elsewhere")
    with Project(tmp_path / "elsewhere") as again:
        assert again.class_pixels() == [2400] and again.open(1).shape == (40, 60)


def test_saving_elsewhere_never_replaces_a_project(project, tmp_path):
    (tmp_path / "likewise.db").write_bytes(b"theirs")
    with pytest.raises(LikewiseError, match="already a project"):
        project.save_as(tmp_path)
    assert (tmp_path / "likewise.db").read_bytes() == b"theirs"


def test_a_second_window_is_refused_but_a_reader_is_not(project, folder):
    with pytest.raises(ProjectLocked):
        Project(folder)
    script = "import sys; from likewise.core.project import Project; Project(sys.argv[1])"
    assert (
        "ProjectLocked" in subprocess.run([sys.executable, "-c", script, folder], capture_output=True).stderr.decode()
    )
    with Project(folder, read_only=True) as reader, pytest.raises(LikewiseError, match="reading only"):
        reader.paint(1, None, None, 0)
    project.close()
    Project(folder).close()


def test_where_locks_do_not_work_the_second_writer_still_cannot_overwrite(project, folder, tmp_path):
    (folder / ".likewise.db.lock").unlink()
    with Project(folder) as second:
        expected = paint_a_lot(project)
        second.paint(1, None, None, 0)
        assert "another window or computer" in second.unsaved
        second.save_as(tmp_path / "mine")
        assert second.class_pixels() == [2400, 0, 0]
    assert_holds(folder, expected)


DAMAGE = {
    "empty": lambda data: b"",
    "text": lambda data: b"not a database" * 100,
    "garbled": lambda data: data.replace(b'"verdict":', b'"verdict"!'),
    "truncated": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: data[:8192] + b"\xff" * 16384 + data[24576:],
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_file_is_left_alone_and_its_backup_is_offered(project, folder, kind):
    expected = paint_a_lot(project)
    project.close()
    damaged = DAMAGE[kind](project.store.file.read_bytes())
    project.store.file.write_bytes(damaged)
    with pytest.raises(ProjectDamaged, match="likewise restore") as caught:
        Project(folder)
    assert project.store.file.read_bytes() == damaged and caught.value.backup.exists()
    assert restore_backup(folder).read_bytes() == damaged
    assert_holds(folder, expected)


def test_a_damaged_tile_is_read_from_the_backup_or_named_but_never_shown_empty(project, folder, tmp_path):
    expected = paint_a_lot(project)
    project.close()
    execute(folder, "UPDATE tiles SET data = x'00'")
    assert_holds(folder, expected)
    shutil.rmtree(tmp_path / "backups")
    with pytest.raises(ProjectDamaged, match="no backup"):
        assert_holds(folder, expected)


def test_backups_are_made_during_work_and_few_are_kept(project, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BACKUP_SECONDS", 0)
    for row in range(6):
        project.paint(1, Box(row, 0, row + 1, 9), None, 0)
        project.store._finish_backup()
    assert len(list((tmp_path / "backups").glob("*/*"))) == 3 and not project.store._recent


def test_a_newer_file_is_refused_untouched(project, folder):
    project.close()
    execute(folder, "PRAGMA user_version = 99")
    before = project.store.file.read_bytes()
    with pytest.raises(ProjectTooNew, match="format 99"):
        Project(folder)
    assert project.store.file.read_bytes() == before


def test_a_new_project_at_the_same_path_never_rotates_the_old_ones_backup_away(project, folder):
    expected = paint_a_lot(project)
    project.close()
    project.store.file.unlink()
    for name in "abcde":
        with Project(folder) as other:
            other.refresh()
            other.paint(1, None, None, other.add_class(name))
            assert other.store.other_work().labelled == 3
    for _ in range(2):
        restore_backup(folder)
        assert_holds(folder, expected)
    with Project(folder) as again:
        assert again.store.other_work() is None


def test_work_that_only_a_backup_has_is_offered_and_outlasts_later_sittings(project, folder, trouble):
    project.paint(1, None, None, 0)
    mend = trouble(project, "read-only")
    expected = paint_a_lot(project)
    project.close()
    mend()
    for name in "abcd":
        with Project(folder) as again:
            again.add_class(name)
            assert (again.store.other_work() is None) == (name == "d")
            if name == "c":
                again.store.dismiss_backup(again.store.other_work())
    restore_backup(folder)
    assert_holds(folder, expected)


def test_an_older_copy_put_back_keeps_the_newer_backup_but_ordinary_sittings_set_nothing_aside(project, folder):
    project.paint(1, None, None, 0)
    older = project.store.file.read_bytes()
    project.close()
    for value in (1, 2):
        with Project(folder) as again:
            again.paint(2, None, None, value)
    assert not any(backup.aside for backup in list_backups(folder))
    project.store.file.write_bytes(older)
    with Project(folder) as again:
        assert again.store.other_work().labelled == 2


def test_a_damaged_project_gets_its_newest_sound_backup(project, folder):
    expected = paint_a_lot(project)
    project.close()
    with Project(folder) as again:
        again.paint(1, None, None, 0)
    list_backups(folder)[0].path.write_bytes(b"junk" * 1000)
    project.store.file.write_bytes(b"")
    restore_backup(folder)
    assert_holds(folder, expected)


def test_a_failed_backup_says_why_and_work_goes_on(folder, tmp_path):
    (tmp_path / "backups").write_text("in the way")
    with Project(folder) as project:
        project.add_class("sky")
    assert str(tmp_path / "backups") in project.store.backup_failed and not project.unsaved
