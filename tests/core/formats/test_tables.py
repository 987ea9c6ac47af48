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
        (IDS, "a.csv", "Pixel Value, Class\n0, sky\n1, old tree"),
        (IDS, "a.txt", "id,name\r\n1,old tree\r\n0,sky\r\n"),
        (IDS, "a.csv", "name\nsky\nold tree\nTotal"),
        (IDS, "a.csv", "Label;Pixels\nsky;70\nold tree;30\nTotal;100"),
        (IDS, "a.csv", "Klassen\n\nNr;Bezeichnung\n1;old tree\n0;sky\n;Total"),
        (IDS, "a.csv", "id,name,r,g,b\n1,old tree,1,1,1\n0,sky,1,1,1"),
        (IDS, "a.tsv", "old tree\t1\nsky\t0"),
        (IDS, "a.txt", "0 sky\n1 old tree"),
        (IDS, "a.txt", "1: old tree\n0: sky"),
        (IDS, "a.json", '{"old tree": 1, "sky": 0}'),
        (IDS, "dataset_meta.json", '{"labels": ["sky", "old tree"]}'),
        (IDS * 40 + 10, "a.csv", "ID,Class Name,Hex colour\n50,old tree,#00c807\n10,sky,#090000\n255,void,#000000"),
        (IDS + 1, "snap.txt", '# IDX -R- -G- -B-\n 1 9 0 0 1 1 1 "sky"\n 2 0 200 7 1 1 1 "old tree"'),
        (COLOURS, "a.csv", 'Class,RGB\nold tree,"(0, 200, 7)"\nsky,"(9, 0, 0)"'),
        (
            COLOURS,
            "a.json",
            '[{"name": "sky", "id": 812, "color": "#090000", "attributes": []}, '
            '{"name": "old tree", "id": 813, "color": "#00c807", "attributes": []}]',
        ),
        (np.uint8([[[0, 0, 0], [128, 0, 0]]]), "labelmap.txt", "# label:color_rgb:parts:actions\nsky:::\nold tree:::"),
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


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize("heading", ["Category", "label name", "category_name", "Class Labels:", "object class"])
def test_the_heading_of_a_single_column_is_no_class(heading, name, read):
    assert read(IDS, name, f"{heading}\r\nsky\r\nold tree\r\n")[1] == [["sky", "old tree"]]


@pytest.mark.parametrize(
    "names",
    [["1 euro", "2 euro"], ["label", "bottle"], ["cat, small", "total"], ["4x4", "2"], ["class (a)", "class (b)"]],
)
def test_a_plain_list_is_not_taken_for_a_table(names, read):
    assert read(IDS, "names.txt", "\n".join(names))[1] == [names]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "id,name\n1,sky\n2,tree", "value 0, which is none of the 2 classes. Add a class"),
        ("a.csv", "id,name\n1,sky\n1,tree", "two classes have the value 1"),
        ("a.csv", "sky,70\ntree,30", "may or may not be mask values"),
        ("a.xlsx", "PK", "Save its table of classes as CSV"),
    ],
)
def test_an_ambiguous_table_is_refused(name, text, cause, read):
    with pytest.raises(LikewiseError, match=cause):
        read(IDS, name, text)


def test_roboflows_table_is_found_in_each_split(tmp_path, save, read_all):
    for split in ("train", "valid"):
        save(tmp_path / split / "x.jpg", np.zeros((1, 2), np.uint8))
        save(tmp_path / split / "x_mask.png", IDS * 2)
        (tmp_path / split / "_classes.csv").write_text("Pixel Value, Class\n0, background\n1, crop\n2, weed")
    assert read_all(tmp_path, tmp_path)[1]["valid/x.jpg"].tolist() == [["background", "weed"]]


def test_a_cityscapes_layout_has_the_classes_of_its_own_table(tmp_path, save, read_all):
    save(tmp_path / "leftImg8bit/default/x_leftImg8bit.png", np.zeros((1, 2), np.uint8))
    save(tmp_path / "gtFine/default/x_gtFine_labelIds.png", IDS)
    (tmp_path / "label_colors.txt").write_text("0 0 0 background\n40 160 60 crop\n")
    assert [names.tolist() for names in read_all(tmp_path, tmp_path)[1].values()] == [[["background", "crop"]]]


def test_a_colour_table_whose_first_name_has_a_space_is_not_yolo(tmp_path, save, read_all):
    save(tmp_path / "images/x.jpg", np.zeros((1, 2), np.uint8))
    save(tmp_path / "set/x.png", COLOURS)
    (tmp_path / "set/label_colors.txt").write_text("0 200 7 old tree\n9 0 0 sky")
    assert read_all(tmp_path / "set", tmp_path / "images")[1]["x.jpg"].tolist() == [["sky", "old tree"]]


def test_masks_made_from_a_table_of_values_are_scored_with_it(tmp_path, save, items_for):
    (tmp_path / "a.csv").write_text("id,name\n10,background\n30,cell\n20,dust")
    save(tmp_path / "truth/a.png", np.uint8([[10, 30, 20]]))
    export("masks", CLASSES, items_for({"a.png": np.array([[0, 1, 2]])}), tmp_path / "guess")
    assert evaluate(tmp_path / "truth", tmp_path / "guess", tmp_path / "a.csv").summary()["miou"] == 100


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
