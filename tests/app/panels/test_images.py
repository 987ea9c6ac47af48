from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest


def listed(user):
    model = user.bench.images.model
    return [model.data(model.index(row)) for row in range(model.rowCount())]


def pick(user, box, text):
    box.setFocus()
    QTest.keyClick(box, Qt.Key.Key_Home)
    for _ in range(box.findText(text)):
        QTest.keyClick(box, Qt.Key.Key_Down)
    user.settle()


def test_keys_and_clicks_step_through_the_list(user):
    order, view = user.session.order, user.bench.images.view
    user.key("A", "D", "PgDown")
    assert user.frame.request.image.id == order[2]
    user.key("PgUp", "A", "A")
    assert user.frame.request.image.id == order[0]
    user.press(view.viewport(), view.visualRect(view.model().index(3)).center())
    assert user.frame.request.image.id == order[3] and user.frame.rgb[70, 110, 0] > 150


def test_states_confidence_filters_sorts_and_progress(taught):
    panel = taught.bench.images
    taught.key("D", "Return", "Ctrl+R")
    infos = [taught.session.infos[image] for image in taught.session.order]
    assert [info.state for info in infos] == ["painted", "accepted", "predicted", "predicted"]
    taught.wait(lambda: panel.done.text() == "1 of 4 reviewed")
    pick(taught, panel.filter, "Reviewed")
    assert listed(taught) == ["1.png"]
    pick(taught, panel.filter, "To do")
    assert listed(taught) == ["0.png", "2.png", "3.png"] and panel.count.text() == "3 of 4"
    pick(taught, panel.sort, "Least confident")
    confidences = [taught.session.infos[image].confidence for image in taught.session.order]
    assert confidences == sorted(confidences) and 0.5 < confidences[0] < confidences[-1] <= 1


def test_a_thumbnail_shows_the_labels(user):
    def grass():
        user.bench.images.grab()
        user.settle()
        return user.bench.images.thumbnails.get(user.session.infos[user.session.image_id]).pixel(20, 80)

    bare = grass()
    user.add_classes("grass")
    user.drag((80, 5), (80, 50))
    assert grass() != bare


def test_files_added_on_disk_appear_in_natural_order_and_can_be_searched_for(user, images, picture_of):
    (images / "Café 10").mkdir()
    for name in ("10.png", "Café 10/R&D.JPG"):
        Image.fromarray(picture_of(0)).save(images / name, "PNG")
    user.wait(lambda: len(user.session.order) == 6)
    assert listed(user) == ["0.png", "1.png", "2.png", "3.png", "10.png", "Café 10/R&D.JPG"]
    user.key("Ctrl+L")
    QTest.keyClicks(user.bench.images.search, "r&d caf")
    user.settle()
    assert listed(user) == ["Café 10/R&D.JPG"]
    QTest.keyClick(user.bench.images.search, Qt.Key.Key_Return)
    user.settle()
    assert user.window.windowTitle().startswith("Café 10/R&D.JPG") and user.frame.request.image.file
