"""Objects in the window, on images of bright discs."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import Qt

from likewise.core.annotations import Runs
from likewise.core.project import Project

SHIFT = Qt.KeyboardModifier.ShiftModifier
DISCS = [(20, 20, 10), (20, 60, 10), (24, 100, 11), (66, 24, 9), (70, 64, 10), (70, 104, 10)]
CELL = 1


def disc(row, column, radius):
    return np.hypot(*(np.indices((96, 128)) - np.array([row, column])[:, None, None])) <= radius


def ring(row, column, radius):
    return [(row + radius * np.sin(turn), column + radius * np.cos(turn)) for turn in np.linspace(0, 6.1, 20)]


@pytest.fixture
def images(tmp_path):
    folder = tmp_path / "images"
    folder.mkdir()
    for number in range(2):
        pixels = 30 + 170 * sum(disc(row + 3 * number, column, radius) for row, column, radius in DISCS[number:])
        noise = np.random.default_rng(number).normal(0, 4, pixels.shape)
        Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
    with Project(folder) as project:
        project.configure(engine="classic")
    return folder


@pytest.fixture
def counting(user):
    user.press(user.bench.classes.counted, at=user.bench.classes.counted.rect().adjusted(8, 8, 0, 0).topLeft())
    user.add_classes("cell")
    return user


@pytest.fixture
def outlined(counting, monkeypatch):
    """With the six discs as the user's own objects, and no engine to add others."""
    monkeypatch.setattr(counting.bench.labelling.worker, "submit", lambda job: job)
    for each in DISCS:
        runs = Runs.from_mask(disc(*each))
        counting.session.edit(lambda project, runs=runs: project.object_editor.add(1, runs, CELL))
    counting.settle()
    return counting


def areas(user):
    return {each.id: each.area for each in user.project.objects.shown(user.session.image_id)}


def test_one_class_and_a_few_outlines_count_the_folder(counting):
    assert counting.canvas.tool.name == "lasso" and counting.session.current_class == CELL
    for row, column, radius in DISCS[:2]:
        counting.drag(*ring(row, column, radius + 0.5))
    assert counting.bench.object_bar.count.text() == "6 objects"
    assert np.abs(counting.colour_at((45, 45)) - counting.frame.rgb[45, 45]).max() < 20, "the background is clear"
    assert len({tuple(counting.colour_at(each[:2]) // 24) for each in DISCS}) >= 5
    counting.key("D")
    assert counting.bench.object_bar.count.text() == "5 objects"
    shown = counting.frame.objects.all
    counting.key("Return")
    assert [each.runs for each in counting.project.objects.fixed(2)] == [each.runs for each in shown]


def test_outlines_of_a_lone_class_become_objects_with_one_click(user):
    user.add_classes("cell")
    user.key("L")
    for row, column, radius in DISCS[:3]:
        user.drag(*ring(row, column, radius + 0.5))
    user.key("Ctrl+Z")
    user.press_named("Count them", user.window.banners)
    assert len(user.project.objects.fixed(1)) == 2 and user.bench.object_bar.count.text() == "6 objects"
    assert user.session.current_class == CELL and not user.banners


def test_an_edit_leaves_the_other_objects_of_its_image_alone_and_teaches_the_other_images(counting):
    for row, column, radius in DISCS[:2]:
        counting.drag(*ring(row, column, radius + 0.5))
    before, elsewhere = counting.frame.objects.all, counting.project.objects.shown(2)
    gone = counting.frame.objects.at(DISCS[4][:2])
    counting.key("Z")
    counting.click(DISCS[4][:2])
    counting.key("Ctrl+R")
    assert counting.project.objects.shown(1) == before.updated(remove=[gone.id]) == counting.frame.objects.all
    assert np.array_equal(counting.frame.shown, counting.project.labels(1)[:, :])
    assert counting.project.objects.shown(2) != elsewhere
    counting.press(counting.bench.object_bar.again)
    assert counting.frame.objects.all != before.updated(remove=[gone.id]) and not counting.frame.pinned
    assert not counting.frame.objects.at(DISCS[4][:2]), "what was deleted is not predicted again"


def test_a_cut_and_a_merge_change_only_their_objects(outlined):
    before = areas(outlined)
    outlined.key("K")
    outlined.drag((4, 20), (36, 20))
    after = areas(outlined)
    assert len(after) == 7 and after[1] + after[7] == before[1] and all(after[id] == before[id] for id in range(2, 7))
    outlined.key("Y")
    outlined.drag((20, 14), (20, 26))
    assert sorted(areas(outlined).values()) == sorted(before.values())
    outlined.key("Ctrl+Z", "Ctrl+Z")
    assert areas(outlined) == before


def test_the_brush_extends_an_object_a_loop_adds_one_and_the_eraser_trims(outlined):
    before = areas(outlined)
    outlined.key("B")
    outlined.drag((20, 20), (20, 38))
    assert outlined.frame.objects.numbers[20, 38] == 1 and len(areas(outlined)) == 6
    outlined.key("E")
    outlined.drag((10, 36), (30, 36))
    outlined.drag((10, 40), (30, 40))
    assert not outlined.frame.objects.numbers[20, 34:].clip(0, 1)[:10].any() and areas(outlined)[2] == before[2]
    outlined.key("B")
    outlined.canvas.set_brush(2)
    outlined.drag(*ring(45, 44, 7))
    assert outlined.frame.objects.numbers[45, 44] == 7


def test_objects_are_selected_by_click_box_and_size_and_deleted_together(outlined):
    bar = outlined.bench.object_bar
    outlined.key("Q")
    plain = outlined.colour_at((20, 60))
    outlined.click((20, 60))
    outlined.click((70, 64), modifiers=SHIFT)
    assert outlined.session.selection == {2, 5} and (outlined.colour_at((20, 60)) != plain).any()
    outlined.drag((45, 2), (94, 85))
    assert outlined.session.selection == {4, 5} and bar.count.text() == "6 objects, 2 selected"
    outlined.key("Del", "Del")
    assert set(areas(outlined)) == {1, 2, 3, 6} and outlined.session.image_id == 1, "the second Del rejects nothing"
    bar.measure.setCurrentText("Size")
    bar.measure.activated.emit(1)
    bar.high.setValue(10_000)
    bar.low.setValue(areas(outlined)[1] + 1)
    assert outlined.session.selection == {3}
    outlined.command("objects.delete")
    assert set(areas(outlined)) == {1, 2, 6} and not outlined.session.selection


def test_a_key_or_a_fill_changes_the_class_of_an_object(outlined):
    outlined.add_classes("dividing")
    outlined.key("F")
    outlined.click((20, 20))
    outlined.key("Q")
    outlined.click((70, 104))
    outlined.key("3")
    assert outlined.project.objects.shown(1).classes.tolist() == [2, 1, 1, 1, 1, 2]


def test_a_polygon_keeps_its_corners_which_can_be_dragged_added_and_removed(outlined):
    def corners():
        return outlined.project.objects.shown(1)[7].polygons[0]

    outlined.key("O")
    for place in ((36, 34), (36, 54), (56, 54), (56, 34)):
        outlined.click(place)
    outlined.key("Return", "Q")
    outlined.click((46, 44))
    outlined.drag((36, 54), (34, 58))
    assert np.allclose(corners(), [[34.5, 36.5], [58.5, 34.5], [54.5, 56.5], [34.5, 56.5]])
    outlined.drag((46, 34), (46, 28))
    assert len(corners()) == 5 and outlined.frame.objects.numbers[46, 30] == 7
    outlined.click((46, 28), button=Qt.MouseButton.RightButton)
    assert len(corners()) == 4


def test_object_tools_wait_for_a_counted_class(taught):
    taught.key("K")
    assert taught.canvas.tool.name == "brush" and "counted" in taught.remark
    assert not taught.bench.object_bar.isVisible()
    taught.command("classes.counted")
    taught.key("K")
    assert taught.canvas.tool.name == "cut" and taught.bench.object_bar.isVisible()


def test_one_smart_click_adds_an_object_and_spares_the_users_labels(counting):
    counting.key("C")
    counting.click(DISCS[0][:2])
    [added] = counting.project.objects.fixed(1)
    assert (added.runs & Runs.from_mask(disc(*DISCS[0]))).area > 0.8 * max(added.area, disc(*DISCS[0]).sum())
    counting.click(DISCS[0][:2])
    assert list(counting.project.objects.fixed(1)) == [added]
    counting.key("B", "1")
    counting.canvas.set_brush(2)
    counting.drag((12, 66), (28, 66))
    counting.key("C", "2")
    counting.click(DISCS[1][:2])
    assert len(counting.project.objects.fixed(1)) == 2 and counting.frame.held[20, [58, 66]].tolist() == [CELL, 0]


def test_an_object_stays_selected_through_the_planes_of_its_stack(new_user, tmp_path, monkeypatch):
    (folder := tmp_path / "stack").mkdir()
    planes = np.repeat(disc(*DISCS[0])[None] * np.uint8(200), 5, axis=0)
    tifffile.imwrite(folder / "a.tif", planes, imagej=True, metadata={"axes": "ZYX"})
    with Project(folder) as project:
        project.refresh()
        project.add_class("cell", counted=True)
        for image in (1, 2):
            project.object_editor.add(image, Runs.from_mask(planes[0]), CELL)
    user = new_user()
    monkeypatch.setattr(user.bench.labelling.worker, "submit", lambda job: job)
    user.open(folder)
    user.key("Q")
    user.click(DISCS[0][:2])
    user.key("Right")
    assert (user.session.image_id, user.session.selection) == (2, {1})
    user.key("Right")
    assert not user.session.selection
