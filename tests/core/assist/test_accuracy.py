import numpy as np
import pytest

from likewise.core import Box, Labeler, LikewiseError
from likewise.core.assist import accuracy_history, estimate_accuracy, review_queue
from likewise.core.batch import label_all
from likewise.core.metrics import Scores
from likewise.core.project import State


@pytest.fixture
def scenes(scene):
    """The boxes of images 2, 5 and 8 look like grass, so that the engine can't be perfect."""
    hidden = np.array([(70, 120, 220), (60, 160, 70), (60, 160, 70)])
    return [scene(number, hidden) if number % 3 == 1 else scene(number) for number in range(9)]


@pytest.fixture
def project(make_project, scenes):
    project = make_project([pixels for pixels, _ in scenes])
    project.editor.import_labels(project.classes, [(image, scenes[image - 1][1]) for image in (1, 2)])
    return project


def test_each_mask_is_scored_by_an_engine_that_was_not_taught_it(project, scenes):
    scores = Scores(project.class_names)
    for taught, scored in (scenes[:2], scenes[1::-1]):
        labeler = Labeler(project.class_names, "classic")
        labeler.teach("other", *taught)
        scores.add(scored[1], labeler.label(scored[0]).labels)
    accuracy = estimate_accuracy(project)
    assert accuracy.iou == pytest.approx({score.name: score.iou for score in scores.per_class()})
    assert accuracy.miou == pytest.approx(scores.summary()["miou"], abs=0.06) and accuracy.miou < 90
    assert (accuracy.labelled, accuracy.scored) == (2, 2) and accuracy.error > 0


def test_accepting_many_images_does_not_raise_it(project):
    before = estimate_accuracy(project)
    label_all(project)
    for image in range(3, 8):
        project.accept(image)
    project.editor.accept_unseen([8, 9])
    assert len(project.predictions.training_stamps()) == 7
    assert estimate_accuracy(project) == before


def test_strokes_teach_but_are_not_scored_and_a_corrected_image_is(project, scenes):
    first = estimate_accuracy(project)
    project.paint(3, Box(2, 2, 6, 90), None, 0)
    second = estimate_accuracy(project)
    assert (second.labelled, second.scored) == (3, 2)
    project.accept(4, labels=np.minimum(scenes[3][1], 1))
    project.paint(4, None, scenes[3][1] == 2, 2)
    third = estimate_accuracy(project)
    assert (third.labelled, third.scored) == (4, 3)
    assert accuracy_history(project) == [first, second, third]
    project.editor.clear(3, 4)
    assert [estimate_accuracy(project)] == accuracy_history(project) == [first]


def test_without_a_full_mask_it_says_what_is_needed(project):
    project.editor.clear(1, 2)
    for image in (1, 2):
        project.paint(image, Box(2, 2, 6, 90), None, 0)
        project.paint(image, Box(66, 2, 70, 90), None, 1)
    with pytest.raises(LikewiseError, match="full mask"):
        estimate_accuracy(project)


def test_review_goes_from_the_least_confident_and_bulk_acceptance_teaches_nothing(project, scenes):
    confidences = {3: 0.95, 4: 0.6, 5: 0.99, 6: 0.7, 7: 0.97, 8: 0.5}
    for image, confidence in confidences.items():
        project.predictions.save(image, scenes[image - 1][1], project.predictions.source(), confidence=confidence)
    project.reject(7)
    assert [info.id for info in review_queue(project)] == [8, 4, 6, 3, 5]
    lessons = project.predictions.source()
    project.accept_above(0.9)
    assert [info.id for info in project.images() if info.state is State.UNREVIEWED] == [3, 5]
    assert [info.id for info in review_queue(project)] == [8, 4, 6] and project.predictions.source() == lessons
    project.undo()
    assert len(review_queue(project)) == 5


def test_an_imported_mask_with_a_void_background_is_scored_and_imported_strokes_are_not(project, scenes):
    strokes, partial = np.full((2, 72, 96), -1)
    strokes[2:5], partial[40:60] = 0, scenes[3][1][40:60]
    project.editor.import_labels(project.classes, [(3, strokes), (4, partial)])
    assert list(project.layers.true_masks()) == [1, 2, 4]


def test_images_that_were_corrected_and_then_accepted_give_an_estimate(project):
    project.editor.clear(1, 2)
    for image in (1, 3, 4):
        project.paint(image, Box(2, 2, 4, 20), None, 0)
        project.paint(image, Box(68, 2, 70, 20), None, 1)
        if image == 4:  # sky that looks like grass, so that the engine can't be perfect
            project.paint(image, Box(66, 88, 70, 92), None, 0)
        label_all(project, images=[image])
        project.accept(image)
        if image == 1:
            with pytest.raises(LikewiseError, match="one more image"):
                estimate_accuracy(project)
    accuracy = estimate_accuracy(project)
    assert (accuracy.scored, accuracy.corrected) == (3, 3) and 50 < accuracy.miou < 100
