"""Class tables as people have them, given by the user or found beside the labels."""

import numpy as np
import pytest

from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import export
from likewise.core.metrics import evaluate

IDS = np.array([[0, 1]], np.uint8)
COLOURS = np.array([[[9, 0, 0], [0, 200, 7]]], np.uint8)
CLASSES = make_classes(["background", "cell", "dust"])


@pytest.fixture
def read(tmp_path, save, read_all):
    def read(mask, name, text, **options):
        save(tmp_path / "images/x.jpg", np.zeros((1, 2), np.uint8))
        save(tmp_path / "masks/x.png", mask)
        (tmp_path / name).write_bytes(text.encode())
        options = {"classes": tmp_path / name} | options
        found, labels = read_all(tmp_path / "masks", tmp_path / "images", **options)
        return found, labels["x.jpg"].tolist()

    return read


@pytest.mark.parametrize(
    ("mask", "name", "text"),
    [
        (IDS, "names.txt", "\ufeffsky\r\n\r\n old tree \r\n"),
        (IDS, "labels.txt", "__ignore__\nsky\nold tree\n"),
        (IDS, "set.yaml", "nc: 2\nnames: [sky, old tree]"),
        (IDS, "names.csv", "sky\nold tree\n"),
        (COLOURS, "colours.txt", "0 200 7\told tree\n9 0 0  sky"),
        (COLOURS, "map.txt", "# label:color_rgb:parts:actions\nsky:9,0,0::\nold tree:0,200,7::"),
        (COLOURS, "map.json", '{"colors": {"sky": [9, 0, 0], "old tree": [0, 200, 7]}}'),
        (COLOURS, "colours.txt", "sky 9 0 0\nold tree\t0,200,7"),
        (COLOURS, "a.csv", "sky,9.0,0.0,0.0\nold tree,0.0,200.0,7.0"),
        (COLOURS, "a.csv", "name, r, g, b\nsky, 9, 0, 0\nold tree, 0, 200, 7"),
        (COLOURS, "a.csv", 'My classes;;;;\nID;Blue;Green;Red;Name\n1;"0";0;9;"sky"\n;;;;\n2;7;200;0;old tree'),
    ],
)
def test_any_kind_of_table_can_be_the_classes_file(mask, name, text, read):
    assert read(mask, name, text)[1] == [["sky", "old tree"]]


def test_a_bad_line_is_named(read):
    with pytest.raises(LikewiseError, match=r"class_dict\.csv: line 3"):
        read(COLOURS, "class_dict.csv", "name,r,g,b\nsky,9,0,0\ntree,0,200")


def test_the_summary_says_where_the_names_came_from_and_that_white_is_a_class(read, tmp_path):
    found, labels = read(IDS * 255, "classes.txt", "sky\ntree", classes=None)
    summary = " ".join(found.summary())
    assert labels == [["sky", "tree"]] and str(tmp_path / "classes.txt") in summary and "white is tree" in summary


def test_a_tables_background_is_unlabelled_if_the_users_classes_have_none(read):
    text = "background:9,0,0::\ntree:0,200,7::"
    assert read(COLOURS, "labelmap.txt", text, classes=make_classes(["bush", "tree"]))[1] == [["", "tree"]]


def test_yolo_ids_follow_data_yaml_when_the_users_classes_have_its_names(tmp_path, items_for, read_all):
    export("yolo", CLASSES, items_for({"a.png": np.array([[0, 1, 2]])}), tmp_path / "out")
    for source, classes in (("out", CLASSES), ("out/data.yaml", None)):
        _, labels = read_all(tmp_path / source, tmp_path / "images", classes=classes)
        assert labels["a.png"].tolist() == [["background", "cell", "dust"]]


@pytest.mark.parametrize("format", ["colour", "voc", "coco", "labelme", "yolo", "cityscapes", "npy"])
def test_truth_is_scored_in_any_format(format, tmp_path, items_for):
    export(format, CLASSES, items_for({"a.png": np.array([[0, 1, 2, 2]])}), tmp_path / "truth")
    export("masks", CLASSES, items_for({"a.png": np.array([[0, 1, 1, -1]])}), tmp_path / "guess")
    scores = evaluate(tmp_path / "truth", tmp_path / "guess", [entry.name for entry in CLASSES])
    assert scores.confusion.tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 1, 0, 1]]
