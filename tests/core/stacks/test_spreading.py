import shutil

import numpy as np
import pytest
import tifffile

from likewise.core import Box, Labeler
from likewise.core.batch import ProjectLabeler, export_project, import_into, label_all, label_folder, survey_for
from likewise.core.classes import make_classes
from likewise.core.errors import Cancelled
from likewise.core.project import Project


def twins(stacks, frames=9):
    """Two discs that look the same drift side by side. Only the upper one is wanted."""
    numbers = np.stack([stacks.discs([(18, 20 + 5 * t, 11), (54, 76 - 5 * t, 11)]) for t in range(frames)])
    return stacks.noisy((numbers > 0) * 120), (numbers == 1).astype(np.uint8)


def as_project(stacks):
    project = Project(stacks.images)
    project.refresh()
    import_into(project, survey_for(project, stacks.masks, classes=make_classes(["rest", "thing"])))
    project.configure(engine="classic", scale=2)
    return project


def test_one_of_two_like_things_is_followed_through_a_film_in_both_directions(stacks):
    pixels, truth = twins(stacks)
    stacks.write(pixels, truth, [4], "T")
    labels = stacks.label()
    assert np.array_equal(labels[4], truth[4])
    alone = stacks.taught().labeler
    by_appearance = np.stack([alone.label(frame).labels for frame in pixels])
    assert stacks.iou(labels == 1, truth == 1) > 0.85 and stacks.iou(by_appearance == 1, truth == 1) < 0.6


def test_a_shape_that_cannot_be_seen_is_interpolated_between_its_planes(stacks):
    truth = np.stack([stacks.discs([(36, 44 + z, 16 + 2 * z)]) for z in range(7)]).astype(np.uint8)
    stacks.write(stacks.noisy(truth * 0), truth, [0, 6])
    labels = stacks.label()
    assert stacks.iou(labels[3] == 1, truth[3] == 1) > 0.85 > stacks.iou(truth[0] == 1, truth[3] == 1) + 0.3


def test_things_that_begin_and_end_between_labelled_planes_are_found_by_appearance(stacks):
    centres = [(0, 20, 20), (0, 50, 74), (7, 52, 24), (9, 18, 70)]

    def plane(z):
        return stacks.discs([(y, x, max(121 - 9 * (z - middle) ** 2, 0) ** 0.5) for middle, y, x in centres])

    truth = (np.stack([plane(z) for z in range(14)]) > 0).astype(np.uint8)
    stacks.write(stacks.noisy(truth * 120), truth, [0])
    assert stacks.iou(stacks.label()[1:] == 1, truth[1:] == 1) > 0.9


def test_a_correction_mends_the_planes_on_both_sides_of_it(stacks):
    numbers = np.stack([stacks.discs([(18, 24 + z, 11), (54, 70, 11)]) for z in range(9)])
    stacks.write(stacks.noisy((numbers > 0) * 120), (numbers == 1).astype(np.uint8), [0])
    with as_project(stacks) as project:
        ids = project.catalogue.ids()

        def found():
            label_all(project)
            return [(project.labels(ids[z])[:, :][numbers[z] == 2] == 1).mean() for z in (4, 6)]

        assert max(found()) < 0.1
        project.paint(ids[5], None, numbers[5] == 2, 1)
        assert min(found()) > 0.8


def test_a_class_that_no_key_plane_has_goes_by_appearance(stacks):
    numbers = np.stack([stacks.discs([(18, 24, 11), (54, 70, 11 * (z > 1))]) for z in range(14)])
    stacks.write(stacks.noisy(np.array([0, 70, 170])[numbers]), (numbers == 1).astype(np.uint8), [0])
    with as_project(stacks) as project:
        ids = project.catalogue.ids()
        project.paint(ids[13], Box(48, 64, 60, 76), None, project.add_class("new"))
        label_all(project, images=[ids[3]])
        assert stacks.iou(project.labels(ids[3])[:, :] == 2, numbers[3] == 2) > 0.7


def test_a_project_a_folder_and_a_copy_of_the_stack_get_the_same_labels(stacks):
    stacks.write(*twins(stacks, 6), [1, 5], "T")
    labels = stacks.label()
    shutil.copytree(stacks.images, stacks.folder / "copy")
    label_folder(stacks.taught(), stacks.folder / "copy", stacks.folder / "of copy")
    with as_project(stacks) as project:
        export_project(project, "masks", stacks.folder / "of project")
        export_project(project, "probabilities", stacks.folder / "probabilities")
    for name in ("of copy", "of project"):
        assert np.array_equal(tifffile.imread(stacks.folder / name / "s.tif"), labels)
    probabilities = tifffile.imread(stacks.folder / "probabilities/s.tif")
    assert (probabilities.argmax(probabilities.shape.index(2)) == labels).mean() > 0.995


def test_an_interrupted_stack_resumes_at_the_next_plane_and_leaves_nothing_behind(stacks, monkeypatch):
    stacks.write(*twins(stacks, 6), [2], "T")
    whole, predicted, label = stacks.label(), [], Labeler.label
    shutil.rmtree(stacks.out)
    monkeypatch.setattr(
        Labeler, "label", lambda s, image, *a, **k: predicted.append(image.plane) or label(s, image, *a, **k)
    )

    def stop(what, done, _):
        if (what, done) == ("Labelling planes", 4):
            raise Cancelled

    with pytest.raises(Cancelled):
        label_folder(stacks.taught(), stacks.images, stacks.out, progress=stop)
    assert predicted == [1, 0, 3]
    assert np.array_equal(stacks.label(), whole) and predicted == [1, 0, 3, 4, 5]
    assert "most needs a label" in stacks.report.notes[-1] and not list(stacks.out.glob(".likewise-planes"))


def test_a_plane_is_shown_at_once_but_is_up_to_date_only_after_those_that_it_leans_on(stacks):
    stacks.write(*twins(stacks, 5), [0], "T")
    with as_project(stacks) as project:
        ids, labeler = project.catalogue.ids(), ProjectLabeler(project)
        assert list(labeler.steps(ids[3], Box(0, 0, 72, 96)))[-1].settled
        assert labeler.needed(ids[3]) == ids[1:4]
        labeler.predict(ids[3])
        assert [info.stale for info in project.images()] == [False] * 4 + [True]
        stored = project.labels(ids[3])[:, :]
        assert np.array_equal(list(labeler.steps(ids[3], Box(0, 0, 72, 96)))[-1].labels, stored)


@pytest.mark.parametrize("speed", [2, 11])
def test_objects_keep_their_numbers_through_a_film(stacks, speed):
    numbers = np.stack([stacks.discs([(16, 12 + speed * t, 8), (54, 84 - speed * t, 8)]) for t in range(6)])
    numbers = np.array([0, 40, 7], np.uint16)[numbers]
    stacks.write(stacks.noisy((numbers > 0) * 120), numbers, [2], "T")
    found = stacks.label("objects", objects=True)
    assert np.unique(found).tolist() == [0, 7, 40] and min(stacks.iou(found == n, numbers == n) for n in (7, 40)) > 0.8
    with Project(stacks.images) as project:
        project.refresh()
        import_into(project, survey_for(project, stacks.masks, format="objects"))
        project.configure(engine="classic", scale=2)
        export_project(project, "objects", stacks.folder / "of project")
    assert np.array_equal(tifffile.imread(stacks.folder / "of project/s.tif"), found)
