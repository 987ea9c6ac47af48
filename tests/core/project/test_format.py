"""A project that a release stored must open in every later one. Never remake `format-1.sql` or `format-2.sql`."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from likewise.core.classes import LabelClass
from likewise.core.project import Project, Settings, schema


def write_image(path, number):
    """A 4×520 grey BMP, written by hand so that its bytes, and so its checksum, depend on no library."""
    header = np.array([1078 + 2080, 0, 1078, 40, 520, 4, 0x80001, 0, 2080, 0, 0, 256, 0], "<u4").tobytes()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"BM" + header + np.arange(256, dtype=np.uint8).repeat(4).tobytes() + bytes([number]) * 2080)


@pytest.fixture
def old_folder(tmp_path):
    for number, name in enumerate(["painted.bmp", "día/imported.bmp", "accepted.bmp", "bulk.bmp", "predicted.bmp"]):
        write_image(tmp_path / name, number)
    with closing(sqlite3.connect(tmp_path / "likewise.db")) as connection:
        connection.executescript(Path(__file__).with_name("format-1.sql").read_text(encoding="utf-8"))
    return tmp_path


@pytest.fixture
def stored(old_folder):
    with Project(old_folder) as project:
        project.refresh()
    with Project(old_folder) as project:
        yield project


def version(file):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def row(view):
    """Columns 508 to 515 of the top row, which straddle two tiles."""
    return view[0, 508:516].tolist()


def test_format_1_gives_its_classes_settings_and_images(stored):
    assert stored.classes == (
        LabelClass("road", (0, 0, 2), locked=True, category=7),
        LabelClass("道 <b>", (0, 0, 1), hidden=True, background=True),
    )
    assert stored.groups == {"all": (0, 1)} and stored.settings == Settings("paper", {"evolve": False}, 0.5)
    assert [(info.path, info.state, info.problem) for info in stored.images()] == [
        ("painted.bmp", "painted", None),
        ("día/imported.bmp", "painted", None),
        ("accepted.bmp", "accepted", None),
        ("bulk.bmp", "unreviewed", None),
        ("predicted.bmp", "rejected", None),
    ]
    assert stored.info(5).confidence == 0.75 and stored.catalogue.excluded == {"mask.png"}


def test_format_1_gives_every_layer(stored):
    assert row(stored.layers.held(1)) == [-1, 1, 1, 0, 0, -2, -1, -1]
    assert row(stored.layers.taught(1)) == [-1, -1, 1, 0, 0, -1, -1, -1]
    assert row(stored.layers.held(2)) == [-3, -3, -3, -3, 0, 0, 0, 0]
    assert (
        row(stored.layers.accepted(3))
        == row(stored.layers.accepted(4))
        == row(stored.layers.predicted(5))
        == [1, 0] * 4
    )
    assert stored.class_pixels() == [2 + 4 * 8 + 1040, 2 + 1040]


def test_format_1_can_be_undone_redone_and_edited(stored):
    assert stored.redo().text == "Clear labels" and row(stored.layers.held(1)) == [-1] * 8
    while stored.undo():
        pass
    assert not stored.classes and row(stored.layers.held(2)) == [-1] * 8
    while stored.history.redo_text != "Clear labels":
        stored.redo()
    assert (
        stored.add_class("new") == 2
        and row(stored.layers.held(1)) == [-1, 1, 1, 0, 0, -2, -1, -1]
        and not stored.unsaved
    )


def test_format_1_is_read_without_being_changed(old_folder):
    before = (old_folder / "likewise.db").read_bytes()
    with Project(old_folder, read_only=True) as project:
        project.refresh()
        assert row(project.layers.held(1)) == [-1, 1, 1, 0, 0, -2, -1, -1] and not project.info(1).problem
    assert project.store.file.read_bytes() == before


def test_format_1_is_migrated_whole_or_not_at_all(old_folder, monkeypatch):
    step = schema.MIGRATIONS[1]
    monkeypatch.setitem(schema.MIGRATIONS, 1, lambda connection: (step(connection), connection.execute("NONSENSE")))
    with Project(old_folder) as project:
        project.add_class("new")
        assert project.unsaved and version(project.store.file) == 1
        monkeypatch.setitem(schema.MIGRATIONS, 1, step)
        assert project.store.flush()
    assert version(project.store.file) == 2 and version(f"{project.store.file}.format-1") == 1
    with Project(old_folder) as again:
        assert again.class_names[-1] == "new"


def test_format_1_tells_from_its_history_which_classes_came_after_an_image_was_finished(stored):
    new = stored.add_class("new")
    assert [new in stored.history.later_classes(image) for image in (1, 2, 3, 4)] == [False, True, True, False]


def test_format_2_gives_its_objects_and_their_history(tmp_path):
    for number, name in enumerate(["imported.bmp", "predicted.bmp"]):
        write_image(tmp_path / name, number)
    with closing(sqlite3.connect(tmp_path / "likewise.db")) as connection:
        connection.executescript(Path(__file__).with_name("format-2.sql").read_text(encoding="utf-8"))
    with Project(tmp_path) as project:
        project.refresh()
        assert [(entry.name, entry.counted) for entry in project.classes] == [
            ("background", False),
            ("cell", True),
            ("late", False),
        ]
        assert [(o.id, o.box, o.state, o.box_only) for image in (1, 2) for o in project.objects.shown(image)] == [
            (1, (0, 508, 4, 514), "painted", False),
            (2, (1, 512, 3, 518), "painted", False),
            (300, (0, 0, 2, 2), "painted", True),
            (1, (0, 0, 2, 5), "accepted", False),
            (2, (0, 10, 2, 15), "predicted", False),
        ]
        first = project.objects.shown(1)[1]
        assert first.attributes == {"coco": {"id": 71}} and first.polygons == [[[508, 0], [514, 0], [514, 4], [508, 4]]]
        assert project.objects.attributes(1) == {"coco": {"id": 9}} and project.objects.shown(2)[2].confidence == 0.75
        assert row(project.labels(1)) == [1] * 6 + [0] * 2 and project.history.later_classes(1) == [2]
        assert project.redo().text == "Delete object" and project.objects.shown(1).ids.tolist() == [2, 300]
        assert project.object_editor.add(1, first.runs, 1).objects == (301,)
        while project.undo():
            pass
        assert not project.classes and not project.objects.held(1)
