import csv

import numpy as np
import pytest
from PIL import Image

from likewise.core.arrays import Box
from likewise.core.batch import ProjectLabeler
from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.project import Project
from likewise.core.tags import Tagger, tag_project

CLASSES = ["road", "car", "=bus"]
COLOURS = np.array([(90, 90, 90), (210, 40, 40), (230, 200, 40)])
THINGS = {"a.png": 1, "b.png": 2, "c.png": 0, "d.png": 1, "e.png": 2, "f.png": 0}


def truth(name):
    labels = np.zeros((64, 80), np.int16)
    labels[:32, :40] = THINGS[name]
    return labels


@pytest.fixture
def project(tmp_path):
    for seed, name in enumerate(THINGS):
        pixels = np.random.default_rng(seed).normal(COLOURS[truth(name)], 6)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / name)
    with Project(tmp_path) as project:
        project.refresh()
        project.configure(engine="classic")
        project.class_editor.add_all(make_classes(CLASSES))
        project.class_editor.set_groups({"vehicle": [1, 2]})
        yield project


def paint(project, name, labels):
    for class_id in np.unique(labels[labels >= 0]).tolist():
        project.paint(project.find(name), Box.whole(labels.shape), labels == class_id, class_id)


def teach(project):
    for name in ("a.png", "b.png", "c.png"):
        paint(project, name, truth(name))


def table(project):
    report = tag_project(project, project.folder / "out")
    with (project.folder / "out" / "tags.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return header, {image: " ".join(rest) for image, *rest in rows}, report.failed


@pytest.mark.parametrize("settings", [{}, {"engine": "hierarchy", "options": {"features": "classic", "depth": 3}}])
def test_images_are_tagged_with_classes_and_groups(project, settings):
    project.configure(**settings)
    teach(project)
    header, rows, failed = table(project)
    assert header == ["image", "source", "contains road", "contains car", "contains =bus", "contains vehicle"]
    assert rows == {
        "a.png": "reviewed 1 1 0 1",
        "b.png": "reviewed 1 0 1 1",
        "c.png": "reviewed 1 0 0 0",
        "d.png": "predicted 1 1 0 1",
        "e.png": "predicted 1 0 1 1",
        "f.png": "predicted 1 0 0 0",
    }
    assert not failed
    assert project.info(project.find("d.png")).state == "untouched"


def test_a_painted_class_is_always_a_tag(project):
    teach(project)
    dot = np.full((64, 80), -1)
    dot[50, 60] = 2
    paint(project, "f.png", dot)
    assert table(project)[1]["f.png"].split()[3:] == ["1", "1"]


def test_a_bad_image_is_named_and_left_out(project):
    teach(project)
    (project.folder / "e.png").write_bytes(b"no picture")
    _, rows, [failure] = table(project)
    assert "e.png" in failure
    assert rows.keys() == THINGS.keys() - {"e.png"}


def test_nothing_is_written_without_labels_or_over_a_users_file(project):
    with pytest.raises(LikewiseError, match="Paint or import"):
        tag_project(project, project.folder / "out")
    assert not (project.folder / "out").exists()
    teach(project)
    (project.folder / "tags.csv").write_text("mine")
    with pytest.raises(LikewiseError, match=r"tags\.csv"):
        tag_project(project, project.folder)
    assert (project.folder / "tags.csv").read_text() == "mine"


def test_a_tagger_follows_changes_to_the_groups(project):
    teach(project)
    tagger = Tagger(ProjectLabeler(project))
    for group in ("vehicle", "traffic"):
        project.class_editor.set_groups({group: [1, 2]})
        regions, names = tagger.regions(project.find("d.png"))
        assert [names[label] for label in regions.tags()] == ["road", "car", group]
