import numpy as np


def taught(scenes, **options):
    """Two masks in which yellow discs count as red, and then one stroke of yellow."""
    labeler = scenes.taught(())
    for seed in (0, 1):
        image, truth = scenes.make(seed)
        given = {name: option(truth) for name, option in options.items()}
        labeler.teach(seed, image, np.minimum(truth, 2), **given)
    image, truth = scenes.make(5)
    labeler.teach("new", image, np.where(scenes.strokes(truth) == 3, 3, -1))
    return labeler


def test_masks_from_before_a_class_existed_stop_teaching_against_it(scenes):
    image, truth = scenes.make(6)
    assert (taught(scenes).label(image).labels[truth == 3] == 3).mean() < 0.5
    labels = taught(scenes, later=lambda _: [3]).label(image).labels
    assert (labels[truth == 3] == 3).mean() > 0.8 and (labels[truth == 2] == 2).mean() > 0.9


def test_the_places_show_in_the_finished_image_too_unless_they_are_fixed(scenes):
    labeler, (image, truth) = taught(scenes, later=lambda _: [3]), scenes.make(0)
    assert (labeler.label(image).labels[truth == 3] == 3).mean() > 0.7
    assert np.array_equal(labeler.label(image, fixed=np.minimum(truth, 2)).labels, np.minimum(truth, 2))


def test_strokes_count_whenever_they_were_made(scenes):
    image, truth = scenes.make(6)
    labeler = taught(scenes, later=lambda _: [3], strokes=lambda truth: np.where(truth == 3, 2, -1))
    assert (labeler.label(image).labels[truth == 3] == 3).mean() < 0.5
