import csv

import pytest
from PIL import Image
from PySide6.QtWidgets import QFileDialog, QInputDialog


@pytest.fixture
def panel(taught):
    """Sky, grass and box are painted on 0.png, and 3.png has lost its box."""
    path = taught.project.folder / "3.png"
    with Image.open(path) as picture:
        picture.paste(picture.crop((0, 56, 40, 90)), (84, 56))
        picture.save(path)
    taught.drag((54, 70), (54, 120), (92, 120), (92, 70))
    taught.key("3")
    taught.drag((65, 75), (65, 89), (79, 89), (79, 75))
    return taught.panel("Regions")


def names_at(panel, level):
    _, regions, names = panel.found
    return [names[label] for label in regions.labels[regions.tree.level(level)]]


def listed(user):
    return [user.session.infos[image].path for image in user.session.order]


def click_tag(user, panel, text):
    [item] = [panel.tags.item(n) for n in range(panel.tags.count()) if panel.tags.item(n).text().startswith(text)]
    panel.tags.scrollToItem(item)
    user.press(panel.tags.viewport(), panel.tags.visualItemRect(item).center())


def test_the_panel_says_what_it_needs(user):
    panel = user.panel("Regions")
    assert "Paint two classes" in panel.note.text()
    assert not panel.level.isEnabled()
    user.press(panel.tag_button)
    assert any("Paint or import" in text for text in user.window.banners.texts.values())


def test_the_slider_chooses_the_level_that_is_drawn(taught, panel):
    assert names_at(panel, 0) == ["multiple"]
    assert names_at(panel, 2)[:4] == ["sky"] * 4
    assert panel.note.text() == "Contains sky, grass, box."
    taught.point((5, 5))
    assert panel.trail.text() == "multiple › sky"

    pictures = []
    for level in range(4):
        panel.level.setValue(level)
        pictures.append(taught.canvas.grab().toImage())
    assert panel.level_name.text() == "3: 8 × 8"
    assert all(pictures.count(picture) == 1 for picture in pictures)
    middle_of_a_leaf = (5.5, 7.5)
    marked = taught.colour_at(middle_of_a_leaf)
    taught.press_named("Regions")
    assert (taught.colour_at(middle_of_a_leaf) != marked).any()


def test_the_regions_follow_the_open_image(taught, panel):
    taught.session.open_image(taught.project.find("3.png"))
    taught.settle()
    assert panel.found.image is taught.session.image
    assert panel.note.text() == "Contains sky, grass."


def test_groups_from_the_class_panel_reach_the_model(taught, panel, monkeypatch):
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("ground", True))
    menu = taught.bench.classes.groups_menu
    for key, text in (("2", "New group…"), ("3", "ground")):
        taught.key(key)
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text() == text).trigger()
        taught.settle()
    assert taught.project.groups == {"ground": (1, 2)}
    assert "ground" in names_at(panel, 2)
    assert panel.note.text() == "Contains sky, grass, box, ground."


def test_tags_filter_the_list_and_say_when_they_are_out_of_date(taught, panel, tmp_path):
    taught.press(panel.tag_button)
    click_tag(taught, panel, "Contains box  (3)")
    assert listed(taught) == ["0.png", "1.png", "2.png"]
    assert taught.bench.images.filter.currentText() == "Contains box"
    click_tag(taught, panel, "Contains box")
    assert len(listed(taught)) == 4

    taught.drag((70, 80), (72, 82))
    assert "have changed" in panel.tags_note.text()
    (tmp_path / "other").mkdir()
    taught.open(tmp_path / "other")
    assert not panel.tags.count()
    assert "Contains box" not in taught.bench.listing.filters


def test_tags_are_exported_from_the_menu(taught, panel, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "tags.csv"), ""))
    taught.command("tags.export")
    with (tmp_path / "tags.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["contains box"] for row in csv.DictReader(file)] == ["1", "1", "1", "0"]


def test_the_hierarchy_engine_labels_in_the_window_and_has_settings(taught, panel):
    assert panel.options.isHidden()
    taught.session.configure(engine="hierarchy", options={"features": "classic"})
    taught.settle()
    panel.options.levels.setValue(3)
    taught.settle()
    assert panel.options.isVisible()
    assert taught.project.settings.options == {"features": "classic", "depth": 3}
    assert panel.level.maximum() == 2
    assert taught.session.result.extras["regions"].tree.depth == 3
    assert taught.session.result.labels[[10, 70, 72], [60, 20, 82]].tolist() == [0, 1, 2]
