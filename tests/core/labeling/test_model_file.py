from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from likewise.core import Labeler, LikewiseError, load_model, save_model

COLOURS = [(1, 2, 3)] * 4


def test_a_saved_model_gives_the_same_result_without_the_images(scenes, tmp_path):
    labeler, (image, truth) = scenes.taught(convert=lambda image: image.astype(np.uint16) * 9), scenes.make(5)
    image = image.astype(np.uint16) * 9
    labeler.teach("strokes", image, scenes.strokes(truth))
    save_model(labeler, tmp_path / "m", COLOURS)
    loaded, colours = load_model(tmp_path / "m")
    assert (loaded.classes, colours) == (scenes.classes, COLOURS)
    assert np.array_equal(loaded.label(image).probabilities, labeler.label(image).probabilities)


def test_a_seed_is_matched_to_other_classes_by_name(scenes):
    source, (image, truth) = scenes.taught(), scenes.make(5)
    source.teach("strokes", scenes.make(3)[0], scenes.strokes(scenes.make(3)[1]))
    labeler = Labeler(["new", "red", "grass", "sky"], "classic")
    labeler.seed(source)
    assert (labeler.label(image).labels == 3 - truth)[truth < 3].mean() > 0.97


def test_a_model_stored_in_format_1_still_labels(scenes):
    labeler, _ = load_model(Path(__file__).with_name("format-1.model"))
    image, truth = scenes.make(5)
    assert (labeler.label(image).labels == truth).mean() > 0.8
    assert [next(each.features(image))[1].version for each in (labeler, scenes.taught())] == [1, 2]


def test_what_is_not_a_whole_model_is_refused_by_name(scenes, tmp_path):
    with pytest.raises(LikewiseError, match="Nothing is labelled"):
        save_model(scenes.taught(()), tmp_path / "m", COLOURS)
    save_model(scenes.taught(), tmp_path / "m", COLOURS)
    whole = (tmp_path / "m").read_bytes()
    newer = whole.replace(b'format\\": 2', b'format\\": 9')
    for content, cause in ((whole[:-100], "damaged"), (b"\x80\x04pickle", "not a Likewise"), (newer, "newer")):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(LikewiseError, match=f"bad: .*{cause}"):
            load_model(tmp_path / "bad")


def test_a_flipped_bit_anywhere_is_refused(scenes, tmp_path):
    save_model(scenes.taught((0,)), tmp_path / "m", COLOURS)
    whole = (tmp_path / "m").read_bytes()
    for place in [*np.random.default_rng(0).integers(len(whole), size=20), whole.index(b"grass")]:
        (tmp_path / "bad").write_bytes(whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :])
        with pytest.raises(LikewiseError, match=r"bad: .*damaged"):
            load_model(tmp_path / "bad")


@pytest.mark.parametrize(("name", "value"), [("labels_dots", 99), ("patches", 10**6), ("tokens", 0), ("steps", np.nan)])
def test_format_1_has_no_checksum_but_impossible_arrays_are_refused(tmp_path, name, value):
    path = Path(__file__).with_name("format-1.model")
    arrays = {key: np.full_like(a, value) if key.endswith(f"/{name}") else a for key, a in load_file(path).items()}
    with safe_open(path, "numpy") as file:
        save_file(arrays, tmp_path / "bad", file.metadata())
    with pytest.raises(LikewiseError, match=r"bad: .*damaged"):
        load_model(tmp_path / "bad")


def test_a_seeds_classes_follow_renaming_and_merging(scenes):
    labeler, (image, truth) = Labeler(["sky", "lawn", "disc"], "classic"), scenes.make(5)
    labeler.seed(scenes.taught(), {"grass": "lawn", "red": "disc", "yellow": "disc"})
    assert (labeler.label(image).labels == np.minimum(truth, 2)).mean() > 0.97
