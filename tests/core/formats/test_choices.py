"""Which classes go in and out, and which images are for validation."""

from dataclasses import replace

import numpy as np
import pytest
import yaml

from likewise.core.annotations import from_numbers
from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import Options, export, survey
from likewise.core.formats.splits import assign_splits
from likewise.core.images import read_image

CLASSES = make_classes(["sky", "road", "car"])
LABELS = np.array([[0, 1, 2, 2, -1]])


@pytest.mark.parametrize("count", [5, 6, 9, 40])
def test_by_default_yolo_validates_on_other_images_than_it_trains_on(count, tmp_path, items_for):
    report = export("yolo", CLASSES, items_for({f"{n}.png": LABELS for n in range(count)}), tmp_path / "out")
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    train, val = ({path.name for path in (tmp_path / "out" / config[side]).iterdir()} for side in ("train", "val"))
    assert train and val and not train & val and not any("too small" in note for note in report.notes)


def test_a_set_too_small_to_split_is_all_training_and_the_export_says_so(tmp_path, items_for):
    report = export("yolo", CLASSES, items_for({f"{n}.png": LABELS for n in range(4)}), tmp_path / "out")
    assert not (tmp_path / "out/labels/val").exists() and "too small to split" in report.notes[0]


@pytest.mark.parametrize("pattern", ["{}/frame_{:04}.png", "clip{}_frame{}.jpg", "well{}_t{:03}.tif"])
def test_the_frames_of_a_film_stay_on_one_side(pattern):
    sides = assign_splits([pattern.format(film, n) for film in range(6) for n in range(9)], 0.2, chosen=False)
    assert {*sides.values()} == {"train", "val"}
    assert all(len({sides[pattern.format(film, n)] for n in range(9)}) == 1 for film in range(6))


def test_a_set_keeps_its_own_split_by_default():
    sides = {"images/train/a.png": "train", "images/valid/b.png": "val", "images/valid/c.png": "val"}
    assert assign_splits(sides, 0.2, chosen=False) == sides


@pytest.mark.parametrize("format", ["masks", "coco", "objects"])
def test_classes_that_are_not_chosen_become_background(format, tmp_path, items_for, read_all):
    classes = [replace(entry, counted=entry.name != "sky") for entry in CLASSES]
    objects = from_numbers(np.array([[0, 1, 2, 3, 0]]), LABELS)
    item = replace(items_for({"a.png": LABELS})[0], objects=lambda: objects)
    export(format, classes, [item], tmp_path / "out", Options(classes=("car",)))
    found, back = read_all(tmp_path / "out", tmp_path / "images")
    assert back["a.png"].tolist() == [["background", "background", "car", "car", ""]] and len(found.classes) == 2
    assert format == "masks" or len(found.entries[0].objects()) == 2


def test_their_probabilities_go_to_the_background_too(tmp_path, items_for):
    item = replace(items_for({"a.png": LABELS})[0], probabilities=np.full((1, 5, 3), [0.5, 0.25, 0.25], np.float32))
    export("probabilities", CLASSES, [item], tmp_path / "out", Options(classes=("car",)))
    assert read_image(tmp_path / "out/a.tif")[0, 0].tolist() == [0.75, 0.25]
    with pytest.raises(LikewiseError, match="no class 'bus' in the export"):
        export("masks", CLASSES, [item], tmp_path / "other", Options(classes=("bus",)))


def test_imported_classes_are_matched_ignoring_case_merged_and_left_out(tmp_path, items_for):
    export(
        "objects",
        make_classes(["background", "Cat", "dog", "pup", "toy"]),
        items_for({"a.png": np.array([[0, 1, 2, 3, 4]])}),
        tmp_path / "out",
    )
    known = [replace(entry, background=entry.name == "floor") for entry in make_classes(["floor", "cat", "Dog"])]
    found = survey(tmp_path / "out", tmp_path / "images").mapped(known, {"pup": "Dog", "toy": None})
    assert [entry.name for entry in found.classes] == ["floor", "cat", "Dog"]
    assert found.entries[0].read()[:, :].tolist() == [[0, 1, 2, 2, -1]]
    assert found.entries[0].objects().classes.tolist() == [1, 2, 2] and "toy as unlabelled" in found.notes[-1]
