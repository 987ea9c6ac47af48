import numpy as np
import pytest

from likewise.core import Box, LikewiseError
from likewise.core.assist import dismiss_mistake, find_mistakes, fix_mistake
from likewise.core.batch import label_all


@pytest.fixture
def spoilt(make_project, scene):
    """Six full masks. In image 3 the box is called sky. Gives the project and that image's true labels."""
    pictures, masks = zip(*map(scene, range(6)), strict=True)
    project = make_project(pictures)
    given = [np.where(mask == 2, 0, mask) if number == 2 else mask for number, mask in enumerate(masks)]
    project.editor.import_labels(project.classes, enumerate(given, 1))
    return project, masks[2]


def test_the_wrong_region_comes_first_and_its_fix_is_one_step(spoilt):
    project, truth = spoilt
    first, *rest = find_mistakes(project)
    assert (first.image, first.given, first.likely) == (3, 0, 2)
    assert len(rest) == 17 and all(suspect.likely == suspect.given for suspect in rest)
    assert first.mask.sum() == (truth[first.box.slices] == 2).sum() == (truth == 2).sum()
    before = project.layers.painted(3)[:, :]
    fix_mistake(project, first)
    assert (project.layers.painted(3)[:, :] == truth).all()
    assert all(suspect.likely == suspect.given for suspect in find_mistakes(project))
    project.undo()
    assert (project.layers.painted(3)[:, :] == before).all()


def test_a_fix_spares_what_was_repainted_and_follows_the_classes(spoilt):
    project, truth = spoilt
    first = find_mistakes(project)[0]
    project.paint(3, Box(42, 0, 50, 96), None, 1)
    project.move_class(2, 0)
    fix_mistake(project, first)
    truth[42:50] = 1
    assert (project.layers.painted(3)[:, :] == (truth + 1) % 3).all()
    project.class_editor.delete(0)
    with pytest.raises(LikewiseError, match="classes have changed"):
        fix_mistake(project, first)


def test_a_dismissed_region_is_not_listed_again(spoilt):
    project, _ = spoilt
    dismiss_mistake(project, find_mistakes(project)[0])
    assert [suspect.likely == suspect.given for suspect in find_mistakes(project)] == [True] * 17


def test_accepted_regions_are_checked_and_those_accepted_unseen_are_not(spoilt):
    project, _ = spoilt
    wrong = project.layers.painted(3)[:, :]
    project.editor.clear(3)
    project.predictions.save(3, wrong, project.predictions.source(), confidence=1)
    project.editor.accept_unseen([3])
    assert 3 not in {suspect.image for suspect in find_mistakes(project)}
    project.accept(3)
    first = find_mistakes(project)[0]
    assert (first.image, first.given, first.likely) == (3, 0, 2)


def test_a_fix_at_a_coarse_working_scale_follows_the_labels_own_edge(make_project, scene):
    pairs = [[np.repeat(array, 11, 0).repeat(11, 1) for array in scene(number)] for number in range(4)]
    project = make_project([pixels for pixels, _ in pairs], "bmp")
    project.configure(scale=0.25)
    masks = [mask for _, mask in pairs]
    project.editor.import_labels(project.classes, enumerate([np.where(masks[0] == 2, 0, masks[0]), *masks[1:]], 1))
    fix_mistake(project, find_mistakes(project)[0])
    assert (project.layers.painted(1)[:, :] == masks[0]).all()


def test_one_image_is_not_enough(make_project, scene):
    pixels, labels = scene(0)
    project = make_project([pixels])
    project.editor.import_labels(project.classes, [(1, labels)])
    with pytest.raises(LikewiseError, match="two images"):
        find_mistakes(project)


def test_a_mistake_in_a_later_tile_of_a_large_image_is_found_in_its_place(make_project, scene):
    pairs = [scene(number) for number in range(3)]
    pixels, truth = np.zeros((72, 1500, 3), np.uint8), np.full((72, 1500), -1, np.int16)
    pixels[:, -96:], truth[:, -96:] = scene(3)
    wide = [np.tile(picture, (1, 16, 1))[:, :1500] for picture, _ in pairs]
    project = make_project([*wide, pixels])
    project.configure(scale=1)
    masks = [np.pad(mask, [(0, 0), (0, 1404)], constant_values=-1) for _, mask in pairs]
    project.editor.import_labels(project.classes, enumerate([*masks, np.where(truth == 2, 0, truth)], 1))
    fix_mistake(project, find_mistakes(project)[0])
    assert (project.layers.fixed(4)[:, :] == truth).all()


def test_a_class_that_is_added_late_is_learnt_and_offered_in_the_finished_images(make_project, scene):
    pictures, masks = zip(*map(scene, range(5)), strict=True)
    project = make_project(pictures)
    project.class_editor.delete(2)
    project.editor.import_labels(project.classes, enumerate((np.minimum(mask, 1) for mask in masks[:3]), 1))
    box = project.add_class("box")
    project.paint(4, None, (masks[3] == 2) & (np.indices((72, 96))[0] % 8 < 3), box)
    label_all(project)
    assert (project.labels(5)[:, :][masks[4] == 2] == box).mean() > 0.8
    offered = find_mistakes(project)[:3]
    assert {(each.image, each.given, each.likely) for each in offered} == {(image, 1, box) for image in (1, 2, 3)}
    assert project.class_pixels()[box] < 300
    fix_mistake(project, offered[0])
    dismiss_mistake(project, offered[1])
    assert (project.labels(offered[0].image)[:, :] == masks[offered[0].image - 1]).mean() > 0.98
    assert [each.image for each in find_mistakes(project) if (each.given, each.likely) == (1, box)] == [
        offered[2].image
    ]
