import colorsys

import numpy as np
import pytest

from likewise.core.classes import MAX_CLASSES, appearance, classes_text, default_colours, make_classes, read_classes
from likewise.core.errors import LikewiseError


@pytest.mark.parametrize(
    "content",
    [
        "sky\npotted plant\ncafé\n",
        "\ufeffsky\r\npotted plant\r\ncafé",
        "\n sky \n\n \t\npotted plant\t\ncafe\u0301\n\n",
        "sky\rpotted plant\rcafé\r",
    ],
)
def test_a_classes_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "classes.txt").write_bytes(content.encode())
    assert read_classes(tmp_path / "classes.txt") == ["sky", "potted plant", "café"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n \n", "no classes"),
        (b"sky\nroad\nsky\n", "Two classes are named 'sky'"),
        ("sky\n".encode("utf-16"), "UTF-8"),
        (b"0\tsky\n", "tab"),
        (classes_text(map(str, range(MAX_CLASSES + 1))).encode(), "limit"),
    ],
    ids=["empty", "repeat", "utf-16", "table", "too many"],
)
def test_a_bad_classes_file_is_refused_by_name_and_cause(tmp_path, content, cause):
    (tmp_path / "classes.txt").write_bytes(content)
    with pytest.raises(LikewiseError, match=rf"classes\.txt: .*{cause}"):
        read_classes(tmp_path / "classes.txt")


def test_awkward_names_stay_text(tmp_path):
    names = ["<b>x</b>", "=1+1", "a:b", "../x", "#1", "道路"]
    (tmp_path / "classes.txt").write_text(classes_text(names), encoding="utf-8")
    assert [entry.name for entry in make_classes(read_classes(tmp_path / "classes.txt"))] == names


def test_colours_are_distinct_and_stable_up_to_the_limit():
    colours = default_colours(MAX_CLASSES)
    assert len(set(colours)) == MAX_CLASSES
    assert default_colours(300) == colours[:300]
    assert default_colours(1, taken=colours[:20]) == [colours[20]]


def test_twenty_colours_stay_apart_for_colour_blind_eyes():
    looks = appearance(np.array(default_colours(20)))
    gaps = np.linalg.norm(looks[:, :, None] - looks[:, None], axis=-1)
    assert gaps[:, ~np.eye(20, dtype=bool)].min() > 12


def test_one_of_the_first_nine_colours_is_blue():
    hues = [360 * colorsys.rgb_to_hsv(*colour)[0] for colour in default_colours(9)]
    assert sum(185 < hue < 255 for hue in hues) == 1
