"""Objects: lasting ids, gestures that change one object alone, and agreement with the class layers."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from likewise.core.annotations import Instance, Instances, Runs
from likewise.core.arrays import UNLABELLED, Box
from likewise.core.classes import LabelClass
from likewise.core.errors import LikewiseError
from likewise.core.images import make_stack
from likewise.core.project import ImportedLabels, Project

SHAPE = (40, 560)  # two tiles
CELL, DIVIDING = 1, 2
A, B, C = Box(2, 2, 12, 12), Box(2, 12, 12, 22), Box(20, 500, 30, 530)
FAR = Box(2, 200, 12, 210)
CLASSES = [LabelClass("background", (0, 0, 0), background=True), LabelClass("cell", (9, 9, 9), counted=True)]


@pytest.fixture
def cells(tmp_path, noise):
    """Image 1, a stack of five planes as images 2 to 6, and two counted classes."""
    noise(tmp_path / "cells/a.png", SHAPE)
    tifffile.imwrite(tmp_path / "cells/z.tif", np.zeros((5, *SHAPE), np.uint8), imagej=True, metadata={"axes": "ZYX"})
    with Project(tmp_path / "cells") as project:
        project.refresh()
        project.add_class("cell", counted=True), project.add_class("dividing", counted=True)
        yield project


def boxed(*boxes, **fields):
    return Instances(Instance(id, CELL, Runs.from_box(box), **fields) for id, box in enumerate(boxes, 1))


def predict(project, image, *boxes):
    objects, source = boxed(*boxes, confidence=0.5), project.predictions.source()
    project.objects.save_predicted(image, objects, source)
    project.predictions.save(image, objects.labels(Box.whole(SHAPE), under=0), source, confidence=0.5)


def bring(project, objects, image=1, **options):
    mask = ImportedLabels(image, objects.labels(Box.whole(SHAPE), under=0), objects, {"coco": {"id": 77}})
    return project.editor.import_labels(CLASSES, [mask], **options)


def boxes(project, image=1):
    return {each.id: each.box for each in project.objects.shown(image)}


def states(project, image=1):
    return [each.state for each in project.objects.shown(image)]


def test_one_counted_class_gets_a_background_and_one_outline_teaches(cells):
    assert cells.class_names == ["background", "cell", "dividing"] and not cells.objects.any_taught()
    assert cells.object_editor.add(1, Runs.from_box(C), CELL).objects == (1,)
    assert cells.objects.any_taught() and cells.class_pixels() == [0, 300, 0] and cells.labels(1)[0, 0] == UNLABELLED
    with pytest.raises(LikewiseError, match="need one class that is an area"):
        cells.class_editor.delete(0)
    with pytest.raises(LikewiseError, match="is an area"):
        cells.object_editor.add(1, Runs.from_box(A), 0)


def test_predicted_objects_keep_their_ids_and_none_is_given_out_twice(cells):
    predict(cells, 1, A, B, C)
    predict(cells, 1, C.grown(1), Box(30, 0, 35, 5), A)
    assert boxes(cells) == {1: A, 3: C.grown(1), 4: Box(30, 0, 35, 5)}
    assert cells.object_editor.add(1, Runs.from_box(A.grown(1)), CELL).objects == (1,)
    assert cells.object_editor.add(1, Runs.from_box(Box(30, 50, 35, 55)), CELL).objects == (5,)
    cells.undo()
    cells.close()
    with Project(cells.folder) as again:
        assert again.object_editor.add(1, None, CELL, polygons=[[(60, 5), (70, 5), (60, 15)]]).objects == (6,)
        assert states(again) == ["painted", "predicted", "predicted", "painted"]


def test_a_deleted_object_becomes_the_area_around_it_and_comes_back_with_undo(cells):
    tissue = cells.add_class("tissue")
    predict(cells, 1, A, B, C)
    cells.paint(1, Box(15, 490, 35, 540), ~Runs.from_box(C).to_mask(Box(15, 490, 35, 540)), tissue)
    cells.object_editor.delete({1: [1, 3]})
    taught = cells.layers.taught(1)
    assert boxes(cells) == {2: B} and (taught[A.slices] == 0).all() and (taught[C.slices] == tissue).all()
    cells.undo()
    assert boxes(cells) == {1: A, 2: B, 3: C}


def test_a_cut_loses_no_pixel_and_a_merge_takes_it_back(cells):
    predict(cells, 1, A, C)
    assert cells.object_editor.cut(1, [(510, 15), (510, 25)]) is None
    assert cells.object_editor.cut(1, [(505, 15), (515, 35)]).objects == (2, 3)
    shown = cells.objects.shown(1)
    assert shown[2].area > shown[3].area and not shown.overlap() and shown[2].runs | shown[3].runs == Runs.from_box(C)
    cells.object_editor.merge(1, [2, 3])
    assert boxes(cells) == {1: A, 2: C} and states(cells) == ["predicted", "painted"]
    cells.object_editor.merge(1, [2, 1])
    assert cells.objects.shown(1)[2].area == 400
    cells.object_editor.cut(1, [(100, 0), (100, 39)])
    assert boxes(cells) == {2: C, 4: A}


def test_an_edit_leaves_the_other_imported_objects_as_they_came(cells):
    came = boxed(A, Box(5, 5, 25, 25), C, attributes={"coco": {"iscrowd": 0}}, polygons=[[[0.5, 1], [2, 3], [4, 1]]])
    came = came.updated([Instance(900, CELL, Runs.from_box(Box(30, 100, 38, 120)), box_only=True)])
    bring(cells, came, attributes={"coco": {"info": 1}})
    cells.object_editor.set_class({1: [3]}, DIVIDING)
    cells.object_editor.delete({1: [1]})
    cells.close()
    with Project(cells.folder) as again:
        assert again.objects.shown(1) == came.updated([replace(came[3], label=DIVIDING)], [1])
        assert again.labels(1)[3, 3] == 0 and again.labels(1)[6, 6] == CELL and again.info(1).reviewed
        assert again.objects.attributes(1) == {"coco": {"id": 77}} and again.objects.dataset_attributes["coco"]
        assert again.objects.taught(1).ids.tolist() == [2, 3]
        again.object_editor.outline_boxes({1: {900: Runs.from_box(Box(32, 102, 36, 110))}})
        assert again.objects.taught(1)[900].area == 32 and again.labels(1)[33, 103] == CELL


def test_an_import_keeps_a_persons_objects_and_adds_the_others(cells):
    cells.object_editor.add(1, Runs.from_box(C), CELL)
    came = boxed(A, C.grown(1))
    assert cells.editor.would_replace(1, CLASSES, came.labels(Box.whole(SHAPE)), came)
    bring(cells, came)
    assert sorted(boxes(cells).values()) == [A, C] and boxes(cells)[1] == C
    assert bring(cells, came) is None
    bring(cells, came, replace=True)
    assert cells.objects.shown(1) == came


def test_the_brush_reshapes_what_it_touches(cells):
    bring(cells, boxed(A, B))
    cells.paint(1, Box(0, 0, 5, 8), None, CELL)
    cells.paint(1, Box(10, 0, 14, 30), None, 0)
    cells.paint(1, C, None, CELL)
    assert boxes(cells) == {1: Box(0, 0, 10, 12), 2: Box(2, 12, 10, 22), 3: C}
    cells.object_editor.reshape(
        1, 3, add=Runs.from_box(Box(20, 530, 30, 600)), remove=Runs.from_box(Box(0, 0, 40, 520))
    )
    assert boxes(cells)[3] == Box(20, 520, 30, 560) and cells.labels(1)[25, 510] == 0


def test_acceptance_takes_objects_whole(cells):
    predict(cells, 1, A, B, C)
    cells.accept(1, Box(0, 4, 40, 14))
    assert states(cells) == ["accepted", "predicted", "predicted"] and cells.class_pixels()[CELL] == 100
    cells.editor.accept_unseen([1])
    assert states(cells) == ["accepted", "unreviewed", "unreviewed"] and len(cells.objects.fixed(1)) == 1
    cells.object_editor.accept({1: [3]})
    assert cells.objects.taught(1).ids.tolist() == [1, 3]
    cells.accept(1)
    predict(cells, 1)
    assert boxes(cells) == {1: A, 2: B, 3: C} and set(states(cells)) == {"accepted"}
    cells.editor.withdraw(1, Box(0, 0, 40, 14))
    assert boxes(cells) == {2: B, 3: C}


def test_what_is_left_of_a_displaced_prediction_is_accepted_as_no_object(cells):
    predict(cells, 1, C.grown(1))
    cells.object_editor.add(1, Runs.from_box(C), CELL)
    cells.accept(1)
    assert boxes(cells) == {1: C} and cells.class_pixels()[CELL] == 300


def test_regions_become_objects_when_their_class_is_counted_and_outlast_its_being_an_area(cells):
    cells.class_editor.set_counted(CELL, False)
    cells.editor.import_labels(cells.classes, [(1, boxed(A, B, C).labels(Box.whole(SHAPE), under=0))])
    cells.class_editor.set_counted(CELL)
    assert boxes(cells) == {1: Box(2, 2, 12, 22), 2: C}
    cells.object_editor.cut(1, [(12, 0), (12, 20)])
    cells.class_editor.set_counted(CELL, False)
    assert not boxes(cells)
    cells.class_editor.set_counted(CELL)
    assert len(boxes(cells)) == 3


def test_a_locked_classes_objects_stay(cells):
    cells.object_editor.add(1, Runs.from_box(A), CELL)
    cells.lock_class(CELL)
    with pytest.raises(LikewiseError, match="locked"):
        cells.object_editor.delete({1: [1]})
    cells.object_editor.add(1, Runs.from_box(Box(2, 8, 12, 22)), DIVIDING)
    assert boxes(cells) == {1: A, 2: B}


def test_a_prediction_of_a_part_replaces_only_the_objects_inside_it(cells):
    predict(cells, 1, A, C)
    part = boxed(B, Box(20, 500, 30, 510))
    cells.objects.save_predicted(1, part, cells.predictions.source(), Box(0, 0, 40, 510))
    assert boxes(cells) == {2: C, 3: B}


def test_gestures_act_on_every_plane_of_an_object(cells):
    for image in (2, 6, 3, 5, 4):
        predict(cells, image, A, Box(20, 500 + image, 30, 530 + image))
    assert boxes(cells, 2).keys() != boxes(cells, 6).keys()
    cells.objects.link_planes(2)
    assert all(boxes(cells, image).keys() == {1, 2} for image in range(2, 7))
    _, new = cells.object_editor.cut(4, [(514, 0), (514, 39)]).objects
    assert all(boxes(cells, image)[new].left == 500 + image for image in range(2, 7))
    cells.object_editor.set_class({6: [new]}, DIVIDING)
    assert cells.labels(2)[25, 505] == DIVIDING
    cells.object_editor.merge(3, [2, new])
    cells.object_editor.delete({5: [1]})
    assert all(cells.objects.shown(image).areas.tolist() == [300] for image in range(2, 7))
    cells.undo()
    assert all(len(boxes(cells, image)) == 2 for image in range(2, 7))


def test_predictions_take_the_id_of_the_outline_that_they_continue(cells):
    for image in (2, 3):
        predict(cells, image, A, C)
    [id] = cells.object_editor.add(5, Runs.from_box(C), CELL).objects
    assert cells.object_editor.add(6, Runs.from_box(C.grown(1)), CELL).objects == (id,)
    predict(cells, 4, C)
    cells.objects.link_planes(4)
    assert sorted(cells.objects.pieces(2, [id])) == [2, 3, 4, 5, 6]


@pytest.mark.parametrize("seed", range(4))
def test_objects_and_layers_agree_after_any_gestures(cells, seed):
    random, edit, whole = np.random.default_rng(seed), cells.object_editor, Box.whole(SHAPE)

    def box():
        top, left = random.integers(0, 30), random.integers(490, 530)
        return Box(*map(int, (top, left, top + random.integers(2, 11), left + random.integers(2, 20))))

    def ids():
        return random.permutation(cells.objects.shown(1).ids)[:2].tolist()

    predict(cells, 1, *(Box(top, left, top + 9, left + 9) for top in (0, 10, 20) for left in range(485, 545, 10)))
    start = cells.objects.shown(1)
    gestures = [
        lambda: edit.add(1, Runs.from_box(box()), int(random.integers(1, 3))),
        lambda: edit.delete({1: ids()[:1]}),
        lambda: edit.merge(1, ids()),
        lambda: edit.cut(1, [(random.integers(490, 540), -1), (random.integers(490, 540), 41)]),
        lambda: edit.set_class({1: ids()}, int(random.integers(1, 3))),
        lambda: edit.accept({1: ids()}),
        lambda: cells.paint(1, box(), None, int(random.integers(-1, 3))),
        lambda: cells.accept(1, box() if random.random() < 0.7 else None),
        lambda: cells.editor.withdraw(1, box()),
        lambda: cells.editor.accept_unseen([1]),
    ]
    for number in random.integers(0, len(gestures), 40):
        gestures[number]()
        shown, held, labels = cells.objects.shown(1), cells.objects.held(1), cells.layers.held(1)[:, :]
        explained = np.zeros(SHAPE, bool)
        for each in held:
            explained |= each.runs.to_mask(whole) & (labels == each.label)
        assert np.array_equal(explained, held.numbers(whole) > 0), number
        assert cells.layers.needs_prediction(1) or np.array_equal(explained, labels > 0), number
        with cells.snapshot() as afresh:
            assert afresh.objects.shown(1) == shown, number
    while cells.history.undo_text != "Add class dividing":
        cells.undo()
    assert cells.objects.shown(1) == start


@pytest.mark.parametrize(
    ("second", "pieces"), [((C, FAR), [[A], [C, C]]), ((FAR, C), [[A, FAR], [C, C]]), ((FAR,), [[A], [C]])]
)
def test_images_that_become_a_stack_share_ids_only_where_their_objects_continue(cells, noise, second, pieces):
    """In the second case the ids follow the objects that overlap, so they are taken for tracks."""
    for number, drawn in enumerate([(A, C), second]):
        noise(cells.folder / f"f{number}.png", SHAPE, number + 1)
        cells.refresh()
        bring(cells, boxed(*drawn), cells.find(f"f{number}.png"))
    stack = make_stack(sorted(cells.folder.glob("f*.png")))
    cells.refresh()
    found = (cells.objects.pieces(cells.find(stack.name), [id]) for id in (1, 2))
    assert [[each.box for [each] in planes.values()] for planes in found] == pieces
