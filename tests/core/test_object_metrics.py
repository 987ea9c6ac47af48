import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from likewise.app.cli import main
from likewise.core.annotations import Instance, Instances, Runs, from_numbers, shared_pixels
from likewise.core.object_metrics import evaluate_objects, match_objects

TRUE = np.repeat([[1, 2, 3, 4, 0]], 10, axis=1).astype(np.uint16)


@pytest.fixture
def folders(tmp_path):
    def folders(true, predicted, suffix="png"):
        for name, mask in (("truth", true), ("guess", predicted)):
            (tmp_path / name).mkdir(exist_ok=True)
            path = tmp_path / name / f"a.{suffix}"
            Image.fromarray(mask).save(path) if suffix == "png" else tifffile.imwrite(path, mask)
        return tmp_path / "truth", tmp_path / "guess"

    return folders


@pytest.mark.parametrize("seed", range(5))
def test_shared_pixels_of_objects_that_overlap(seed):
    masks = np.random.default_rng(seed).random((2, 4, 6, 9)) < 0.3
    first, second = (Instances(Instance(n, 0, Runs.from_mask(m)) for n, m in enumerate(side, 1)) for side in masks)
    table, (rows, columns, pixels) = np.zeros((4, 4), int), shared_pixels(first, second)
    table[rows, columns] = pixels
    assert np.array_equal(table, (masks[0][:, None] & masks[1][None]).sum((2, 3)))


def test_the_command_gives_f1_accuracy_and_count_error(folders, capsys):
    predicted = np.repeat([[7, 5, 6, 6, 0]], 10, axis=1).astype(np.uint16)
    predicted[0, 10] = predicted[0, 11] = predicted[0, 12] = 0
    predicted[0, 20] = 5  # IoU 7/11; objects 3 and 4 are merged, with IoU 10/19 for the last
    assert main(["evaluate", *map(str, folders(TRUE, predicted)), "--objects", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["matches"]["a"] == {"true": 4, "predicted": 3, "matched": [3, 2, 2, 1, 1, 1, 1, 1, 1, 1]}
    assert (scores["f1"], scores["msa"], scores["count"]) == (85.7, 27.2, 25.0)


def test_objects_where_the_truth_is_unlabelled_are_not_counted(folders):
    scores = evaluate_objects(*folders(np.where(TRUE > 2, 65535, TRUE).astype(np.uint16), TRUE))
    assert scores.summary() == {"f1": 100, "msa": 100, "count": 0}


def test_an_object_in_a_stack_is_scored_whole(folders):
    true = np.tile(TRUE, (5, 8, 1))
    predicted = np.where(true == 1, true + 10 * np.arange(5, dtype=np.uint16)[:, None, None], true)
    assert evaluate_objects(*folders(true, predicted, "tif")).images["a"][:2] == (4, 8)


def test_classes_must_agree_and_empty_images_are_right():
    assert match_objects([(from_numbers(TRUE, 0), from_numbers(TRUE, {1: 0, 2: 1, 3: 0, 4: 1}), None)]).f1 == 0.5
    assert match_objects([(Instances(), Instances(), None)]).f1 == 1
