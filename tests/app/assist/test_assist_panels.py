import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint

from likewise.core.project import State


def mask(number):
    labels = np.zeros((96, 128), np.int16)
    labels[48:] = 1
    labels[60:84, 70 + 6 * number : 94 + 6 * number] = 2
    return labels


def give(user, masks):
    user.session.edit(lambda project: project.editor.import_labels(project.classes, masks.items()))
    user.settle()


def test_a_new_project_is_offered_a_varied_first_few(new_user, images):
    random = np.random.default_rng(0)
    for number in range(16):
        Image.fromarray(random.integers(0, 90, (40, 40, 3), np.uint8)).save(images / f"dark {number}.png")
    user = new_user()
    user.open(images)
    assert "varied" in user.window.banners.texts["suggest"]
    user.key("Shift+J")
    first = [user.session.infos[image].name.startswith("dark") for image in user.session.order[:4]]
    assert set(first) == {True, False} and user.session.image_id == user.session.order[0]
    assert user.bench.images.sort.currentText() == "Evenly spaced" and "suggest" not in user.window.banners.texts


def test_the_key_goes_from_one_doubtful_region_to_the_next_until_a_stroke(taught):
    doubts, confidence = taught.bench.panels["Assist"].doubts, taught.session.result.confidence
    taught.canvas.zoom_by(20, taught.canvas.point_of((22, 60)))
    taught.key("J")
    first = doubts.marked
    assert confidence[first.slices].mean() < confidence.mean()
    assert first.clipped(taught.canvas.camera.visible()) == first
    middle = (first.top + first.bottom) // 2, (first.left + first.right) // 2
    taught.key("3")
    taught.click(middle)
    assert doubts.marked is None


@pytest.fixture
def mistaken(user):
    """In the third image the red square is called sky."""
    user.add_classes("sky", "grass", "<b>box")
    give(user, {number + 1: mask(number) % (2 if number == 2 else 3) for number in range(4)})
    user.key("M")
    return user, user.bench.panels["Mistakes"]


def test_a_mistake_is_listed_shown_and_fixed_with_one_click(mistaken):
    user, panel = mistaken
    [entry] = panel.entries.values()
    assert entry.verdict.text() == "sky → <b>box" and not entry.picture.pixmap().isNull()
    user.press(entry, QPoint(10, 10))
    assert user.session.image_id == 3
    user.press(entry.fix)
    assert (user.project.layers.painted(3)[:, :] == mask(2)).all() and not panel.entries
    user.key("Ctrl+Z", "M")
    [entry] = panel.entries.values()
    user.press(entry.dismiss)
    user.key("M")
    assert not panel.entries and "Nothing" in panel.note.text()


def test_the_list_of_mistakes_goes_when_its_classes_do(mistaken):
    user, panel = mistaken
    user.session.edit(lambda project: project.class_editor.delete(2))
    user.settle()
    assert not panel.entries and "classes have changed" in panel.note.text()


def test_the_estimate_follows_the_work_and_accepting_does_not_move_it(taught):
    taught.command("accuracy")
    panel = taught.bench.panels["When to stop"]
    assert "full mask" in panel.note.text()
    panel.pause.setInterval(0)
    for number in (0, 1, 2):
        give(taught, {number + 1: mask(number)})
        taught.wait(lambda: not panel.pause.isActive())
        taught.settle()
    counts, values = panel.plot.curve.getData()
    assert counts.tolist() == [2, 3] and values[-1] > 70
    assert panel.figure.text() == f"{values[-1]:.0f}% mIoU"
    assert sorted(row[0] for row in panel.table.contents.rows) == ["box", "grass", "sky"]
    before = panel.history
    taught.key("D", "D", "D", "Return")
    taught.wait(lambda: not panel.pause.isActive())
    taught.settle()
    assert taught.session.infos[4].state is State.ACCEPTED and panel.history == before


def test_review_goes_by_key_from_the_least_confident(taught):
    session = taught.session
    taught.key("Shift+R")
    order = list(session.order)
    confidences = [session.infos[image].confidence for image in order]
    assert len(order) == 4 and confidences == sorted(confidences) and session.image_id == order[0]
    taught.canvas.zoom_by(4)
    taught.key("Return", "Del")
    assert taught.canvas.camera == taught.canvas.camera.fitted()
    assert [session.infos[image].state for image in order[:2]] == [State.ACCEPTED, State.REJECTED]
    assert session.image_id == order[2] and "review" in taught.window.banners.texts
    taught.key("Shift+R")
    assert session.order == [1, 2, 3, 4] and "review" not in taught.window.banners.texts


def test_accepting_above_a_confidence_is_one_step_that_teaches_nothing(taught):
    taught.key("D", "Del")
    panel, lessons = taught.panel("Assist"), taught.session.status.fingerprint
    panel.threshold.setValue(50)
    taught.press(panel.accept)
    states = [info.state for info in taught.session.infos.values()]
    assert states == [State.UNREVIEWED, State.REJECTED, State.UNREVIEWED, State.UNREVIEWED]
    assert taught.session.status.fingerprint == lessons
    taught.key("Ctrl+Z")
    assert State.UNREVIEWED not in [info.state for info in taught.session.infos.values()]


def test_the_first_labels_of_a_late_class_offer_a_search_of_the_finished_images(user):
    user.add_classes("sky", "grass")
    give(user, {image: np.minimum(mask(image - 1), 1) for image in (2, 3)})
    user.add_classes("box")
    assert "later class" not in user.banners
    user.drag((66, 74), (66, 90), (78, 90), (78, 74))
    assert "2 finished images" in user.banners["later class"]
    user.press_named("Look for it")
    assert {(each.image, each.likely) for each in user.bench.panels["Mistakes"].suspects[:2]} == {(2, 2), (3, 2)}
