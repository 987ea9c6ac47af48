"""Objects through a project: `import`, an edit, `export` and `measure`."""

import csv
import json
from pathlib import Path

import pytest
import roifile

from likewise.core.project import Project

PEOPLE = [[[10 + 12 * n, 10, 24 + 12 * n, 10.5, 24 + 12 * n, 40, 10 + 12 * n, 40]] for n in range(3)]
SOFA = [[5, 50, 30, 50, 30, 65], [40, 50, 60, 50, 60, 65]]


@pytest.fixture
def came(desk):
    """Three people who overlap and a sofa in two parts on one image, and a mere box on another."""
    shapes = [*({"segmentation": each, "category_id": 1} for each in PEOPLE), {"segmentation": SOFA, "category_id": 63}]
    annotations = [{"id": 500 - n, "image_id": 42, "iscrowd": 0, "area": 9.5} | each for n, each in enumerate(shapes)]
    document = {
        "info": {"year": 2017},
        "licenses": [{"id": 2, "name": "CC"}],
        "images": [
            {"id": id, "file_name": name, "height": 70, "width": 98} for id, name in ((42, "a.png"), (9, "b.png"))
        ],
        "annotations": [*annotations, {"id": 3, "image_id": 9, "category_id": 1, "bbox": [56, 35, 35, 30]}],
        "categories": [{"id": 1, "name": "person", "supercategory": "person"}, {"id": 63, "name": "sofa"}],
    }
    Path("set.json").write_text(json.dumps(document))
    desk.ok("import", "ex", "set.json")
    desk.ok("settings", "ex", "--engine", "classic", "--scale", "1")
    return document


def exported(desk):
    desk.ok("export", "ex", "--format", "coco", "--out", "out")
    document = json.loads(Path("out/annotations.json").read_text())
    del document["info"]["likewise"]
    return document


def test_a_coco_set_returns_as_it_came_but_for_the_object_that_was_edited(desk, came):
    assert exported(desk) == came
    with Project("ex") as project:
        image = project.find("a.png")
        second = project.objects.shown(image).at(20, 28)
        project.object_editor.reshape(image, second.id, add=second.runs.moved(5, 0))
    back = exported(desk)["annotations"]
    edited = back.pop(1)
    assert back == came["annotations"][:1] + came["annotations"][2:]
    assert (edited["id"], edited["image_id"], edited["bbox"]) == (499, 42, [22, 10, 14, 35])


def test_objects_keep_their_identity_in_every_vector_format_and_are_measured_whole(desk, came):
    for format in ("yolo", "labelme", "geojson", "rois"):
        desk.ok("export", "ex", "--format", format, "--out", format)
    shapes = json.loads(Path("labelme/a.json").read_text())["shapes"]
    assert len(shapes) == 5 and len({each["group_id"] for each in shapes if each["label"] == "sofa"} - {None}) == 1
    assert len(Path("yolo/labels/train/a.txt").read_text().splitlines()) == len(roifile.roiread("rois/a.zip")) == 4
    assert len(json.loads(Path("geojson/a.geojson").read_text())["features"]) == 4
    assert not json.loads(Path("geojson/b.geojson").read_text())["features"] and not roifile.roiread("rois/b.zip")
    desk.ok("measure", "ex", "--out", "tables")
    with Path("tables/objects.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["name"], row["width"]) for row in rows[:3]] == [("person", "14")] * 3 and len(rows) == 4
    assert float(rows[0]["mean_blue"]) > float(rows[3]["mean_blue"])
