import os
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
import tifffile

from likewise.core.errors import LikewiseError
from likewise.core.project import Project, catalogue, checksums


def paths(project):
    return {info.id: info.path for info in project.images()}


def test_the_first_image_comes_before_the_rest_are_looked_for(folder, monkeypatch):
    found = []

    def find_images(folder, skipped):
        for number in range(5000):
            found.append(number)
            yield f"{number}.png"

    monkeypatch.setattr(catalogue, "find_images", find_images)
    with Project(folder) as project:
        scan = project.catalogue.scan()
        assert next(scan) == [1] and len(found) == 1
        assert sum(map(len, scan)) == 4999


def test_files_added_appear_and_unlabelled_ones_that_vanish_leave(project, folder, noise):
    noise(folder / "sub" / "日本 é.PNG")
    (folder / "b.png").unlink()
    project.refresh()
    assert paths(project) == {1: "a.png", 3: "c.png", 4: "sub/日本 é.PNG"}


def test_planes_are_separate_images(project, folder):
    tifffile.imwrite(folder / "z.tif", np.zeros((2, 8, 9), np.uint8), imagej=True, metadata={"axes": "ZYX"})
    project.refresh()
    project.paint(project.find("z.tif", 1), None, None, 2)
    assert [project.labels(project.find("z.tif", plane))[0, 0] for plane in (0, 1)] == [-1, 2]


def test_a_moved_project_opens_with_its_labels_and_history(project, folder, tmp_path):
    project.paint(1, None, None, 2)
    project.close()
    moved = shutil.copytree(folder, tmp_path / "50% #2?", copy_function=shutil.copy)
    shutil.rmtree(folder)
    with Project(moved) as again:
        again.refresh()
        assert again.info(1).problem is None and again.labels(1)[0, 0] == 2
        assert again.undo().text == "Paint car"


def test_renamed_images_keep_their_labels_even_when_names_are_swapped(project, folder):
    for image in (1, 2, 3):
        project.paint(image, None, None, image - 1)
    (folder / "sub").mkdir()
    for old, new in (("a", "x"), ("b", "a"), ("x", "b"), ("c", "sub/d")):
        (folder / f"{old}.png").rename(folder / f"{new}.png")
    project.refresh()
    assert paths(project) == {1: "b.png", 2: "a.png", 3: "sub/d.png"}
    assert not any(info.problem for info in project.images())


def test_a_new_file_under_a_renamed_ones_name_is_a_new_image(project, folder, noise):
    project.paint(1, None, None, 2)
    (folder / "a.png").rename(folder / "old.png")
    noise(folder / "a.png", seed=9)
    project.refresh()
    assert project.find("old.png") == 1 and project.labels(project.find("a.png"))[0, 0] == -1


def test_a_missing_image_is_flagged_and_teaches_again_when_it_returns(project, folder, tmp_path):
    project.paint(1, None, None, 2)
    (folder / "a.png").rename(tmp_path / "a.png")
    project.refresh()
    assert (
        project.info(1).problem == "missing"
        and project.labels(1)[0, 0] == 2
        and not project.predictions.training_stamps()
    )
    (tmp_path / "a.png").rename(folder / "a.png")
    project.refresh()
    assert project.info(1).problem is None and list(project.predictions.training_stamps()) == [1]


def test_a_changed_image_is_flagged_until_the_user_decides(project, folder, noise):
    for image in (1, 2, 3):
        project.paint(image, None, None, 2)
    noise(folder / "a.png", seed=9)
    noise(folder / "b.png", (8, 8))
    os.utime(folder / "c.png", (1, 1))
    project.refresh()
    assert [info.problem for info in project.images()] == ["changed", "changed", None]
    project.catalogue.keep_labels(1)
    with pytest.raises(LikewiseError, match="now 8×8"):
        project.catalogue.keep_labels(2)
    new = project.start_again(2)
    project.refresh()
    assert set(project.predictions.training_stamps()) == {1, 3}
    assert project.find("b.png") == new and project.catalogue.shape(new) == (8, 8) and project.labels(2)[39, 59] == 2


def test_a_changed_image_loses_its_prediction(project, folder, noise):
    project.predictions.save(1, np.zeros((40, 60), int), project.predictions.source())
    noise(folder / "a.png", (8, 8))
    project.refresh()
    info = project.info(1)
    assert info.stale and info.problem is None and np.array_equal(project.labels(1), np.full((8, 8), -1))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_file_name_in_an_old_encoding_is_kept(project, folder, noise):
    name = os.fsdecode("café.png".encode("latin-1"))
    noise(folder / name)
    project.refresh()
    project.paint(project.find(name), None, None, 1)
    project.close()
    with Project(folder) as again:
        assert again.labels(again.find(name))[0, 0] == 1


def test_labels_set_aside_stay_so_until_their_picture_returns(project, folder, noise):
    project.paint(1, None, None, 2)
    noise(folder / "a.png", seed=9)
    new = project.start_again(1)
    project.close()
    with Project(folder) as again:
        with pytest.raises(LikewiseError, match="started again"):
            again.catalogue.keep_labels(1)
        again.refresh()
        assert again.catalogue.ids() == [2, 3, new] and not any(again.class_pixels()) and not again.layers.true_masks()
        noise(folder / "a.png", seed=0)
        again.refresh()
        assert again.catalogue.ids() == [1, 2, 3] and again.class_pixels() == [0, 0, 2400]


def write_alike(path, value, shape=(8, 9)):
    """Files of one size and time, as out of an archive."""
    tifffile.imwrite(path, np.full(shape, value, np.uint8))
    os.utime(path, (1e9, 1e9))


def test_files_of_one_size_and_time_are_told_apart(project, folder):
    for value, name in enumerate("wxyz"):
        write_alike(folder / f"{name}.tif", value)
    w, x, y, z = project.add_images(f"{name}.tif" for name in "wxyz")
    for image in (w, x, y):
        project.paint(image, None, None, 0)
    project.predictions.save(z, np.zeros((8, 9), int), project.predictions.source())
    for old, new in ("wv", "xw", "vx"):
        (folder / f"{old}.tif").rename(folder / f"{new}.tif")
    write_alike(folder / "y.tif", 7), write_alike(folder / "z.tif", 8)
    project.refresh()
    assert (project.find("x.tif"), project.find("w.tif")) == (w, x)
    assert project.info(y).problem == "changed" and project.info(z).state == "untouched"


def test_a_copied_project_keeps_its_predictions(project, folder, tmp_path):
    project.predictions.save(1, np.zeros((40, 60), int), project.predictions.source())
    project.close()
    with Project(shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)) as copy:
        copy.refresh()
        assert not copy.info(1).stale


@pytest.mark.parametrize("read_at_once", [0, 1 << 30])
def test_one_changed_byte_of_a_big_file_is_noticed(project, folder, monkeypatch, read_at_once):
    monkeypatch.setattr(checksums, "_SAMPLES", 2)
    monkeypatch.setattr(checksums, "READ_AT_ONCE", read_at_once)
    write_alike(folder / "big.tif", 0, (600, 600))
    [image] = project.add_images(["big.tif"])
    project.paint(image, None, None, 0)
    project.refresh()
    with (folder / "big.tif").open("r+b") as file:
        file.seek(100_000)
        file.write(b"1")
    project.refresh()
    assert project.info(image).problem == "changed"


@pytest.mark.parametrize("absolute", [False, True])
def test_a_stored_path_never_leads_out_of_the_folder(project, folder, tmp_path, absolute):
    project.paint(1, None, None, 2)
    with pytest.raises(LikewiseError, match="not a path inside"):
        project.add_images(["../private.png"])
    project.close()
    private = (folder / "a.png").rename(tmp_path / "private.png")
    with closing(sqlite3.connect(project.store.file)) as connection, connection:
        connection.execute("UPDATE images SET path = ? WHERE key = 1", [str(private) if absolute else "../private.png"])
    with Project(folder) as again:
        assert again.open(1).path.resolve().is_relative_to(folder)
        again.refresh()
        assert again.info(1).problem == "missing"
        private.rename(folder / "mine.png")
        again.refresh()
        assert again.find("mine.png") == 1


def test_files_that_an_import_excluded_return_with_undo_or_when_added(project):
    project.editor.import_labels(project.classes, [(1, np.zeros((40, 60), int))], not_images=["b.png", "c.png"])
    project.refresh()
    assert list(paths(project).values()) == ["a.png"]
    assert project.add_images(["b.png"]) and project.undo()
    project.refresh()
    assert list(paths(project).values()) == ["a.png", "b.png", "c.png"]


@pytest.mark.parametrize("recounted", [0, 100])
def test_a_stack_that_gains_or_loses_planes_is_listed_as_it_is_now(recounted, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "_RECOUNTED", recounted)
    for count in (5, 7, 2):
        tifffile.imwrite(tmp_path / "a.tif", np.zeros((count, 8, 9), np.uint8))
        with Project(tmp_path) as project:
            project.refresh()
            assert [(info.plane, info.planes) for info in project.images()] == [(n, count) for n in range(count)]
