import pickle

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from likewise.core.arrays import UNLABELLED, Box
from likewise.core.classes import make_classes
from likewise.core.errors import Cancelled, LikewiseError
from likewise.core.project import BLANK, IGNORED, Project, State, history
from likewise.core.project.store import Store

TOP, BOTTOM = Box(0, 0, 10, 60), Box(30, 0, 40, 60)


def predict(project, image, value, confidence=0.5):
    project.predictions.save(
        image, np.full(project.catalogue.shape(image), value), project.predictions.source(), confidence=confidence
    )


def column(view):
    """The values at the top, in the middle and at the bottom."""
    return view[::19, 0].tolist()


def test_paint_lies_over_accepted_over_predicted(project):
    predict(project, 1, 1)
    project.accept(1, Box(0, 0, 25, 60))
    project.paint(1, TOP, None, 0)
    predict(project, 1, 2)
    assert column(project.labels(1)) == [0, 1, 2]
    assert column(project.layers.taught(1)) == [0, 1, -1]
    project.paint(1, TOP, None, UNLABELLED)
    assert column(project.labels(1)) == [1, 1, 2]
    project.editor.withdraw(1)
    assert column(project.labels(1)) == [2, 2, 2]


def test_ignored_pixels_are_neither_taught_nor_exported(project):
    predict(project, 1, 1)
    project.paint(1, TOP, None, IGNORED)
    project.accept(1)
    assert column(project.layers.held(1)) == [IGNORED, 1, 1]
    assert column(project.labels(1)) == column(project.layers.taught(1)) == [-1, 1, 1]


def test_a_locked_class_is_not_painted_over_or_erased(project):
    project.paint(1, TOP, None, 0)
    project.lock_class(0)
    assert project.paint(1, TOP, None, UNLABELLED) is None
    project.paint(1, None, None, 1)
    assert column(project.labels(1)) == [0, 1, 1]


def test_a_dropped_exemplar_is_kept_but_teaches_again_only_when_mended(project):
    project.paint(1, None, None, 0)
    stamp = project.predictions.training_stamps()[1]
    project.editor.drop_exemplar(1, TOP)
    assert (column(project.labels(1)), column(project.layers.taught(1))) == ([0, 0, 0], [-1, 0, 0])
    assert project.predictions.training_stamps()[1] != stamp
    project.paint(1, TOP, None, 2)
    assert column(project.layers.taught(1)) == [2, 0, 0]


def test_bulk_acceptance_is_one_step_that_teaches_nothing(project):
    project.reject(3)
    for image, confidence in ((1, 0.9), (2, 0.4), (3, 0.95)):
        predict(project, image, 1, confidence)
    assert project.accept_above(0.8).images == (1,)
    assert [info.state for info in project.images()] == [State.UNREVIEWED, State.PREDICTED, State.REJECTED]
    assert (
        not project.info(1).reviewed
        and not project.predictions.training_stamps()
        and project.class_pixels() == [0, 0, 0]
    )
    predict(project, 1, 2)
    assert column(project.labels(1)) == [1, 1, 1]
    project.accept(1)
    assert project.info(1).reviewed and column(project.layers.taught(1)) == [1, 1, 1]
    project.undo(), project.undo()
    assert project.info(1).state == State.PREDICTED


def test_only_masks_that_a_person_made_or_corrected_are_truth(project):
    project.paint(1, None, None, 0)
    project.paint(2, TOP, None, 0)
    for image in (2, 3):
        predict(project, image, 1)
        project.accept(image)
    assert project.layers.true_masks() == {1: "made", 2: "corrected"}
    project.paint(3, TOP, None, 2)
    assert project.layers.true_masks() == {1: "made", 2: "corrected", 3: "corrected"}


def test_a_prediction_is_stale_exactly_while_its_labels_or_settings_differ(project):
    project.paint(1, TOP, None, 0)
    predict(project, 2, 1)
    project.class_editor.recolour(0, (1, 2, 3)), project.rename_class(0, "air"), project.class_editor.hide(1)
    assert not project.info(2).stale and project.info(2, engine="classic").stale
    project.paint(1, BOTTOM, None, 1)
    assert project.info(2).stale
    project.undo()
    assert not project.info(2).stale
    project.configure(scale=0.5)
    assert project.info(2).stale


def test_a_late_prediction_keeps_its_meaning_after_the_classes_move(project):
    source = project.predictions.source()
    project.move_class(0, 2)
    project.predictions.save(1, np.zeros((40, 60), int), source)
    assert project.class_names[project.labels(1)[0, 0]] == "sky"


def test_a_prediction_in_parts_is_stale_until_finished(project):
    source = project.predictions.source()
    project.predictions.save(1, np.full(TOP.shape, 1), source, box=TOP)
    project.predictions.save(1, np.full(BOTTOM.shape, 2), source, box=BOTTOM)
    assert column(project.layers.predicted(1)) == [1, -1, 2] and project.info(1).stale
    project.predictions.finish(1, source, 0.7)
    assert not project.info(1).stale


def test_groups_follow_their_classes(project):
    project.class_editor.set_groups({"ground": [1, 2]})
    project.move_class(2, 0)
    assert project.groups == {"ground": (0, 2)}
    project.class_editor.delete(0)
    assert project.groups == {"ground": (1,)}
    project.undo()
    with pytest.raises(LikewiseError, match="overlap"):
        project.class_editor.set_groups({"one": [0, 1], "two": [1, 2]})


def test_an_import_is_one_step_and_its_gaps_stay_until_completed(project):
    mask = np.full((40, 60), UNLABELLED)
    mask[TOP.slices], mask[BOTTOM.slices] = 0, 1
    project.editor.import_labels(make_classes(["tree", "sky"]), [(1, mask), (2, mask)])
    assert len({entry.colour for entry in project.classes}) == 4
    predict(project, 1, 2)
    assert (column(project.layers.held(1)), column(project.labels(1))) == ([3, BLANK, 0], [3, -1, 0])
    project.editor.complete(1)
    assert column(project.labels(1)) == [3, 2, 0]
    project.undo(), project.undo()
    assert project.class_names == ["sky", "road", "car"] and not project.predictions.training_stamps()


@pytest.mark.parametrize("bad", [np.zeros((4, 6), int), np.full((40, 60), 7), Cancelled])
def test_a_failed_import_changes_nothing(project, bad):
    def masks():
        yield 1, np.zeros((40, 60), int)
        if bad is Cancelled:
            raise Cancelled
        yield 2, bad

    with pytest.raises((LikewiseError, Cancelled)):
        project.editor.import_labels(make_classes(["tree"]), masks())
    assert project.history.undo_text == "Add class car" and project.class_pixels() == [0, 0, 0]


def test_three_hundred_classes_and_awkward_names_survive_reopening(project, folder):
    names = ["'); DROP TABLE meta; --", "<b>x</b>", *map(str, range(298))]
    mask = np.arange(2400).reshape(40, 60) % 300
    project.editor.import_labels(make_classes(names), [(1, mask)])
    project.close()
    with Project(folder) as again:
        assert again.class_names[3:] == names
        assert np.array_equal(again.labels(1), mask + 3)


def test_a_view_keeps_its_moment_and_can_be_sent_to_another_process(project):
    predict(project, 1, 1)
    project.paint(1, TOP, None, 0)
    view = project.labels(1)
    project.paint(1, None, None, 2)
    sent = pickle.dumps(view)
    project.close()
    assert column(pickle.loads(sent)) == [0, 1, 1]


def test_slices_across_tiles_equal_numpy(project, folder, noise):
    noise(folder / "big.png", (700, 1100))
    [image] = project.add_images(["big.png"])
    truth = np.random.default_rng(0).integers(-1, 3, (100, 100)).repeat(7, 0).repeat(11, 1)
    project.editor.import_labels(project.classes, [(image, truth)], complete=True)
    bound = st.none() | st.integers(-1200, 1200)
    slices = st.builds(slice, bound, bound, st.sampled_from([None, 2, 7, 40, 600]))

    @settings(max_examples=80, deadline=None, derandomize=True, database=None)
    @given(slices | st.integers(0, 699), slices)
    def check(rows, columns):
        assert np.array_equal(project.labels(image)[rows, columns], truth[rows, columns])

    check()


def test_a_stroke_on_a_huge_image_touches_only_its_tiles(project, folder, monkeypatch):
    tifffile.imwrite(folder / "huge.tif", shape=(20_000, 20_000), dtype="uint8")
    [image] = project.add_images(["huge.tif"])
    project.paint(image, Box(0, 0, 2000, 2000), None, 0)
    reads, read = [], Store.tile
    monkeypatch.setattr(Store, "tile", lambda self, key: reads.append(key) or read(self, key))
    project.paint(image, Box(500, 100, 520, 120), None, 1)
    assert len(reads) == 2
    assert project.undo().box == Box(500, 100, 520, 120) and len(reads) == 2
    assert len(project.layers.taught(image).boxes()) == 16
    assert (project.labels(image)[::100, ::100] == 0).sum() == 400


def test_old_steps_and_their_tiles_are_forgotten(project, folder, monkeypatch):
    monkeypatch.setattr(history, "UNDO_STEPS", 5)
    for row in range(20):
        project.paint(1, Box(row, 0, row + 1, 9), None, 0)
    project.close()
    with Project(folder) as again:
        assert len(list(iter(again.undo, None))) == 5
        assert again.class_pixels()[0] == (again.labels(1)[:, :] == 0).sum() == 15 * 9
        assert again.store._connect().execute("SELECT count(*) FROM tiles").fetchone() == (6,)


def test_an_import_keeps_a_persons_labels_unless_it_is_to_replace_them(project):
    project.paint(1, TOP, None, 0)
    project.accept(1, BOTTOM, np.full(BOTTOM.shape, 1))
    cars = np.full((40, 60), 2)
    assert project.editor.would_replace(1, project.classes, cars) and not project.editor.would_replace(
        2, project.classes, cars
    )
    project.editor.import_labels(project.classes, [(1, cars)])
    assert column(project.labels(1)) == [0, 2, 1] and project.info(1).reviewed
    assert not project.editor.would_replace(1, project.classes[::-1], 2 - project.labels(1)[:, :])
    project.editor.import_labels(project.classes, [(1, cars)], replace=True)
    assert column(project.labels(1)) == [2, 2, 2]


def test_a_stroke_made_during_an_import_is_kept(project):
    def masks():
        yield 1, np.full((40, 60), 2)
        project.paint(1, TOP, None, 0)

    project.editor.import_labels(project.classes, masks())
    assert column(project.labels(1)) == [0, 2, 2]


def test_a_change_to_one_of_many_classes_stores_only_that_one(project):
    project.class_editor.add_all(make_classes(map(str, range(500))))
    size = project.store.file.stat().st_size
    for index in range(40):
        project.class_editor.hide(index * 10)
    assert project.store.file.stat().st_size < 1.5 * size
    while project.history.undo_text != "Add classes":
        project.undo()
    assert len(project.classes) == 503 and not any(entry.hidden for entry in project.classes)


def test_a_finished_image_knows_which_classes_came_later_until_it_is_accepted_again(project, folder):
    project.paint(1, None, None, 0)
    project.paint(2, TOP, None, 0)
    stamps = project.predictions.training_stamps()
    bus = project.add_class("bus")
    assert [project.predictions.training_stamps()[image] == stamps[image] for image in (1, 2)] == [False, True]
    project.paint(1, TOP, None, bus)
    project.paint(2, None, None, 1)
    project.move_class(bus, 0)
    project.close()
    with Project(folder) as again:
        assert [again.history.later_classes(image) for image in (1, 2, 3)] == [[0], [], []]
        again.accept(1)
        assert again.history.later_classes(1) == []
        again.undo()
        again.merge_classes(1, 0)
        assert again.history.later_classes(1) == []


def test_a_pinned_prediction_outlasts_work_elsewhere_and_undo_but_not_its_own_new_labels(project):
    project.paint(2, TOP, None, 0)
    project.predictions.pin(2)
    assert project.info(2).stale, "there is nothing to pin"
    predict(project, 2, 1)
    for image, box in ((2, BOTTOM), (1, TOP)):
        project.paint(image, box, None, 2)
        project.predictions.pin(2)
    assert not project.info(2).stale
    project.paint(2, TOP, None, 1)
    assert project.info(2).stale
    project.undo()
    assert not project.info(2).stale
    project.configure(scale=0.5)
    assert project.info(2).stale
