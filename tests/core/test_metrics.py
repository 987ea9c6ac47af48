import runpy

import numpy as np
import pytest
from PIL import Image

from likewise.core.metrics import Scores, calibration_error, evaluate


def test_scores_by_hand():
    scores = Scores(["a", "b", "never"])
    scores.add(np.array([[0, 0, 0, 1, -1]]), np.array([[0, 1, -1, 1, 2]]))
    assert scores.confusion.tolist() == [[1, 1, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert scores.summary() == {"global": 50.0, "class": 66.7, "miou": 41.7}
    assert scores.per_class()[1:] == [("b", 1, 50, 100, 50, pytest.approx(66.67, abs=0.01)), ("never", 0, *[None] * 4)]


def test_scores_agree_with_the_benchmarks_own(shared):
    truth, guess = np.random.default_rng(0).choice([0, 1, 2, 4, -1], (2, 40, 40))
    scores = Scores("abcde")
    scores.add(truth, guess)
    reference = runpy.run_path(str(shared / "bench/tasks.py"))["scores"]
    assert scores.summary() == reference([(truth.astype(np.uint8), guess.astype(np.uint8))], 5)


def test_unlabelled_applies_to_the_truth_alone_and_missing_predictions_are_listed(tmp_path):
    for name, values in {"true/a_mask": [0, 1, 2, 3], "true/b_mask": [1] * 4, "guess/a": [2, 0, 1, 1]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.array([values], np.uint8)).save(tmp_path / f"{name}.png")
    scores = evaluate(tmp_path / "true", tmp_path / "guess", "abc", unlabelled=0)
    assert (scores.summary()["global"], scores.missing) == (66.7, ["b_mask"])


def test_calibration_error():
    assert calibration_error(np.array([0.75] * 4 + [1.0] * 4), np.array([1, 1, 1, 0, 1, 1, 0, 0])) == pytest.approx(
        0.25
    )
