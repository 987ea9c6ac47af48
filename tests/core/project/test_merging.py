"""Two copies of a project, worked on apart and merged."""

import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

from likewise.core.annotations import Runs
from likewise.core.arrays import Box
from likewise.core.errors import LikewiseError
from likewise.core.project import Project
from likewise.core.project.merging import merge_projects, open_other
from likewise.core.project.versions import images_with_versions, resolve, sides

TOP, BOTTOM = Box(0, 0, 10, 60), Box(30, 0, 40, 60)


@pytest.fixture
def other(project, folder, tmp_path):
    """A copy, made when image 1 had sky at its top."""
    project.paint(1, TOP, None, 0)
    with Project(shutil.copytree(folder, tmp_path / "theirs")) as other:
        yield other


def column(project, image, view=None):
    """The class names at the top, in the middle and at the bottom."""
    return [[*project.class_names, "-"][k] for k in (view or project.labels(image))[::19, 0]]


def test_what_only_one_side_changed_is_taken_from_that_side_in_one_step(project, other):
    other.paint(1, TOP, None, 1)
    other.paint(2, BOTTOM, None, other.add_class("bus"))
    project.paint(3, BOTTOM, None, project.add_class("tree"))
    assert merge_projects(project, other, dry_run=True).taken == [1, 2] and column(project, 2) == ["-"] * 3
    report = merge_projects(project, other)
    assert (report.taken, report.conflicts, [entry.name for entry in report.new_classes]) == ([1, 2], [], ["bus"])
    assert [column(project, image) for image in (1, 2, 3)] == [
        ["road", "-", "-"],
        ["-", "-", "bus"],
        ["-", "-", "tree"],
    ]
    assert merge_projects(project, other).change is None
    project.undo()
    assert column(project, 1)[0] == "sky" and "bus" not in project.class_names


def test_merging_again_and_back_brings_only_what_is_new(project, other):
    project.add_class("tree")
    other.paint(2, TOP, None, bus := other.add_class("bus"))
    merge_projects(project, other)
    other.paint(2, BOTTOM, None, bus)
    project.paint(1, BOTTOM, None, 2)
    report = merge_projects(project, other)
    assert (report.taken, report.conflicts) == ([2], []) and column(project, 1) == ["sky", "-", "car"]
    project.paint(2, TOP, None, 3)
    assert merge_projects(project, other).change is None
    assert not merge_projects(other, project).conflicts and column(other, 2) == ["tree", "-", "bus"]


def test_images_match_by_content_and_classes_by_name_or_as_told(project, folder, tmp_path, noise):
    theirs = tmp_path / "theirs"
    noise(theirs / "renamed.png", seed=1), noise(theirs / "a.png", seed=9), noise(theirs / "extra.png", seed=8)
    Image.open(folder / "c.png").save(theirs / "c.png", compress_level=0)
    with Project(theirs) as other:
        other.refresh()
        for name, rows in (("Cloud", TOP), ("CAR", BOTTOM), ("junk", Box(15, 0, 25, 60))):
            value = other.add_class(name)
            for image in other.catalogue.ids():
                other.paint(image, rows, None, value)
    with open_other(theirs) as other:
        with pytest.raises(LikewiseError, match="no class 'clod'"):
            merge_projects(project, other, {"clod": "sky"})
        report = merge_projects(project, other, {"Cloud": "Sky", "junk": None})
    assert column(project, 2) == column(project, 3) == ["sky", "-", "car"] and column(project, 1) == ["-"] * 3
    assert len(project.classes) == 3 and project.class_pixels() == [1200, 0, 1200]
    assert "a.png: our file of that name is another picture" in report.unmatched[0] and len(report.unmatched) == 2


def test_review_states_are_kept_and_unchecked_predictions_stay_unchecked(project, other, folder, noise):
    for each in (project, other):
        noise(each.folder / "d.png", seed=5)
        each.refresh()
    for image in (1, 2, 3, 4):
        other.predictions.save(image, np.ones((40, 60), int), other.predictions.source())
    other.accept(1), other.editor.accept_unseen([2]), other.reject(3)
    other.close()
    with open_other(shutil.copy(other.store.file, folder / "from a colleague.db")) as file_alone:
        merge_projects(project, file_alone)
    assert [info.state for info in project.images()] == ["accepted", "unreviewed", "rejected", "untouched"]
    assert (
        list(project.predictions.training_stamps()) == [1] and column(project, 1, project.layers.painted(1))[1] == "-"
    )


@pytest.mark.parametrize(
    ("choice", "shown", "kept"),
    [("mine", "car - -", "road - road"), ("theirs", "road - road", "car - -"), ("both", "car - road", "car - -")],
)
def test_where_both_changed_an_image_neither_version_is_lost(project, other, folder, tmp_path, choice, shown, kept):
    project.paint(1, TOP, None, 2)
    other.paint(1, TOP, None, 1), other.paint(1, BOTTOM, None, 1)
    assert merge_projects(project, other).conflicts == [1] and column(project, 1) == ["car", "-", "-"]
    project.save_as(tmp_path / "elsewhere")  # which copies only the tiles that are in use
    project.close()
    shutil.rmtree(tmp_path / "backups")
    with Project(tmp_path / "elsewhere") as again:
        assert images_with_versions(again) == [1] and column(again, 1, sides(again, 1)[1].labels)[2] == "road"
        resolve(again, [1], choice)
        assert column(again, 1) == shown.split() and column(again, 1, sides(again, 1)[1].labels) == kept.split()
        assert not merge_projects(again, other).conflicts and not images_with_versions(again)


def test_objects_keep_their_outlines_and_two_peoples_ids_do_not_join_them_across_planes(project, folder, tmp_path):
    tifffile.imwrite(folder / "z.tif", np.zeros((3, 40, 60), np.uint8), imagej=True, metadata={"axes": "ZYX"})
    project.refresh()
    cell = project.add_class("cell", counted=True)
    with Project(shutil.copytree(folder, tmp_path / "theirs")) as other:
        project.object_editor.add(4, Runs.from_box(Box(0, 0, 5, 5)), cell)
        project.object_editor.add(1, Runs.from_box(Box(0, 0, 5, 5)), cell)
        for image in (5, 6, 1):
            other.object_editor.add(image, None, cell, polygons=[[(20, 20), (30.5, 20), (20, 30)]])
        merge_projects(project, other)
        assert project.objects.shown(5)[2].polygons == other.objects.shown(5)[1].polygons
    assert [project.objects.shown(image).ids.tolist() for image in (4, 5, 6)] == [[1], [2], [2]]
    resolve(project, [1], "both")
    assert len(project.objects.shown(1)) == 2 and project.labels(1)[21, 21] == cell
