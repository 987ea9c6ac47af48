import shutil
import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest
import tifffile
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from likewise.core import Labeler
from likewise.core.arrays import Box
from likewise.core.batch import ProjectLabeler, export_project, from_project, label_all, label_folder, measure_project
from likewise.core.batch.overlap import ahead
from likewise.core.errors import Cancelled, LikewiseError
from likewise.core.project import IGNORED, Project, seed_from


def at(what, count, action):
    """A progress callback that does `action` once, when `count` of `what` are done."""
    waiting = [action]
    return lambda doing, done, _: waiting and (doing, done) == (what, count) and waiting.pop()()


def cancel():
    raise Cancelled


def mask(path):
    with Image.open(path) as picture:
        return np.array(picture)


def test_labelling_all_images_never_alters_painted_or_accepted_pixels(project):
    wrong = np.random.default_rng(0).integers(0, 2, (6, 6))
    project.paint(2, Box(0, 0, 6, 6), None, 1)
    project.paint(2, Box(60, 0, 66, 6), None, IGNORED)
    project.accept(3, Box(0, 0, 6, 6), wrong)
    project.predictions.save(4, np.ones((70, 84), np.int16), project.predictions.source())
    project.editor.accept_unseen([4])
    before, step = [project.layers.held(image)[:, :] for image in range(1, 6)], project.history.undo_text
    assert label_all(project).done == [1, 2, 3, 5] and project.history.undo_text == step
    for image, held in enumerate(before, 1):
        labels = project.labels(image)[:, :]
        assert np.array_equal(project.layers.held(image), held) and (labels[held == -1] >= 0).all()
        assert np.array_equal(labels[held != -1], np.maximum(held, -1)[held != -1])


def test_a_cancelled_run_keeps_what_it_did_and_the_next_does_the_rest(project):
    with pytest.raises(Cancelled):
        label_all(project, progress=at("Labelling", 2, cancel))
    assert label_all(project).done == [3, 4, 5] and label_all(project).done == []


def test_an_interrupted_folder_resumes_to_the_same_files_and_leaves_no_thread(project, tmp_path):
    supervision, threads = from_project(project), set(threading.enumerate())
    with pytest.raises(Cancelled):
        label_folder(supervision, project.folder, tmp_path / "out", progress=at("Labelling", 3, cancel))
    assert set(threading.enumerate()) <= threads
    report = label_folder(supervision, project.folder, tmp_path / "out")
    assert (report.kept, report.written) == (["1.png", "2.png"], ["classes.txt", "3.png", "4.png", "5.png"])
    export_project(project, "masks", tmp_path / "whole")
    assert all(
        (tmp_path / "out" / path.name).read_bytes() == path.read_bytes() for path in tmp_path.glob("whole/*.png")
    )


def test_an_export_is_of_the_moment_it_began_and_its_predictions_are_kept_until_an_edit(project, tmp_path):
    def swap():
        assert [info.stale for info in project.images()] == [False] * 3 + [True] * 2
        project.paint(1, Box(4, 4, 22, 80), None, 1)
        project.paint(1, Box(36, 4, 66, 80), None, 0)
        project.move_class(project.add_class("another"), 0)
        label_all(project)

    export_project(project, "masks", tmp_path / "out", progress=at("Labelling", 3, swap))
    assert [mask(tmp_path / "out" / f"{image}.png")[10, 40] for image in range(1, 6)] == [0] * 5
    assert (tmp_path / "out" / "classes.txt").read_text().split() == ["dark", "light"]
    assert [(project.labels(info.id)[10, 40], info.stale) for info in project.images()] == [(2, False)] * 5


@pytest.mark.parametrize("how", ["erased", "dropped", "deleted"])
@pytest.mark.parametrize("format", ["masks", "model", "probabilities"])
def test_one_class_alone_predicts_nothing(project, tmp_path, how, format):
    label_all(project)
    light = Box(36, 4, 66, 80)
    if how == "deleted":
        project.class_editor.delete(1)
    elif how == "dropped":
        project.editor.drop_exemplar(1, light)
    else:
        project.paint(1, light, None, -1)
    with pytest.raises(LikewiseError, match="only 'dark' has labels"):
        export_project(project, format, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_rejected_images_are_left_out_and_counted_unless_they_are_asked_for(project, tmp_path):
    out = tmp_path / "out"
    export_project(project, "masks", out)
    project.reject(2), project.reject(4)
    report = export_project(project, "masks", out)
    assert report.notes[0] == "Left out 2 rejected images." and not report.failed
    assert sorted(path.stem for path in out.glob("*.png")) == ["1", "3", "5"]
    assert measure_project(project, out).notes == report.notes[:1] and "2.png" not in (out / "areas.csv").read_text()
    assert export_project(project, "masks", out, rejected=True).written[-2:] == ["2.png", "4.png"]


@pytest.mark.parametrize("recorded", [True, False])
def test_a_models_classes_are_followed_through_renaming_and_merging(project, tmp_path, recorded):
    export_project(project, "model", tmp_path / "model")
    shutil.copytree(project.folder, tmp_path / "next", ignore=shutil.ignore_patterns("*likewise*"))
    with Project(tmp_path / "next") as seeded:
        seeded.refresh()
        seed_from(seeded, tmp_path / "model" / "model.likewise")
        if not recorded:  # as in format 1
            seeded.store.remember("model classes", None)

        def names():
            label_all(seeded, images=[2])
            return [seeded.class_names[label] for label in seeded.labels(2)[:, 40][[10, 50]]]

        seeded.rename_class(0, "night")
        assert names() == ["night", "light"]
        seeded.merge_classes(1, seeded.add_class("day"))
        assert names() == ["night", "day"]
        seeded.undo()
        assert names() == ["night", "light"]
        if recorded:
            seeded.rename_class(1, "dark")
            assert names() == ["night", "dark"]


def test_predictions_go_stale_with_another_revision_of_the_engine_or_other_weights(project, tmp_path, monkeypatch):
    label_all(project)
    with Project(project.folder, read_only=True) as same:
        assert not same.info(2).stale
    monkeypatch.setattr("likewise.core.engine.presets.REVISION", -1)
    with Project(project.folder, read_only=True) as upgraded:
        assert upgraded.info(2).stale
    project.configure(engine="default")
    project.predictions.save(2, np.zeros((70, 84), np.int16), project.predictions.source())
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    assert not ProjectLabeler(project).is_stale(2) and ProjectLabeler(project, weights=tmp_path).is_stale(2)


@pytest.mark.parametrize("error", [MemoryError, ZeroDivisionError])
def test_whatever_goes_wrong_with_one_image_is_named_and_the_rest_are_done(project, tmp_path, monkeypatch, error):
    label = Labeler.label

    def failing(self, image, *more, **options):
        if image.path.name == "3.png":
            raise error
        return label(self, image, *more, **options)

    monkeypatch.delenv("LIKEWISE_DEBUG", raising=False)
    monkeypatch.setattr(Labeler, "label", failing)
    folder = label_folder(from_project(project), project.folder, tmp_path / "a")
    for report in (folder, export_project(project, "masks", tmp_path / "b")):
        [line] = report.failed
        assert line.count("3.png") == 1 and {"2.png", "4.png", "5.png"} < set(report.written)


def test_a_lost_prediction_is_never_exported_as_a_hole_and_is_made_again(project, tmp_path):
    label_all(project)
    with closing(sqlite3.connect(project.store.file)) as connection, connection:
        connection.execute("UPDATE predicted_tiles SET data = x'00' WHERE key LIKE '3/%'")
    [line] = export_project(project, "masks", tmp_path / "out").failed
    assert "3.png: its prediction can't be read" in line and not (tmp_path / "out" / "3.png").exists()
    assert not export_project(project, "masks", tmp_path / "out").failed
    assert mask(tmp_path / "out" / "3.png").max() == 1


def test_a_tiled_image_gets_the_same_labels_by_either_road(project, tmp_path):
    tifffile.imwrite(project.folder / "wide.tif", np.tile(mask(project.folder / "2.png"), (1, 24)), tile=(64, 64))
    project.refresh()
    project.paint(6, Box(0, 1000, 3, 1003), None, 1)
    labeler, _ = ProjectLabeler(project).sync()
    assert len(labeler.regions(project.catalogue.shape(6))) == 3
    whole = labeler.label(project.open(6), fixed=project.layers.fixed(6)).labels
    label_all(project, images=[6])
    label_folder(from_project(project), project.folder / "wide.tif", tmp_path / "out")
    assert np.array_equal(project.labels(6), whole) and np.array_equal(mask(tmp_path / "out" / "wide.png"), whole)
    assert not project.info(6).stale and whole[0, 1000] == 1


def test_features_are_never_computed_while_blas_changes_its_threads(project, tmp_path, monkeypatch):
    """BLAS rounds differently with another number of threads, so masks would differ from run to run."""

    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    supervision, seen = from_project(project), set()
    monkeypatch.setattr(type(supervision.labeler), "prefetch", lambda *_: seen.update(threads()))
    with threadpool_limits(2):
        before = threads()
        label_folder(supervision, project.folder, tmp_path / "out"), label_all(project)
        assert seen == {1} and threads() == before


def test_work_runs_only_just_ahead_of_its_reader():
    begun = []
    for done, number in enumerate(ahead(lambda number: begun.append(number) or number, range(50), threads=3)):
        assert number == done and len(begun) <= done + 4
