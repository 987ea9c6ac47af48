import csv

import numpy as np
import pytest

from likewise.core.images import PixelSize
from likewise.core.measure import measure_image, write_csv


def test_areas_and_objects_of_classes_and_groups():
    labels = np.array([[1, 1, 0, 0, 1], [2, 0, 0, -1, 0]])
    size = PixelSize(0.5, 4, "µm")
    found = measure_image("x", labels, "abc", groups={"bc": [1, 2]}, pixel_size=size, least_size=2)
    assert [(row.name, row.area, row.objects) for row in found.areas] == [
        ("a", 10, 1),
        ("b", 6, 1),
        ("c", 2, 0),
        ("bc", 8, 1),
    ]
    assert found.areas[1].percent == pytest.approx(100 / 3) and found.areas[1].unit == "µm²"
    assert next((row.name, row.pixels, row.x, row.y, row.width) for row in found.objects) == ("b", 2, 1, 0.5, 2)


@pytest.mark.parametrize(("split", "count"), [(False, 2), (True, 3)])
def test_a_watershed_parts_touching_discs_but_not_an_ellipse(split, count):
    y, x = np.indices((90, 90))
    discs = (np.hypot(y - 20, x - 25) < 15) | (np.hypot(y - 20, x - 51) < 15)
    labels = (discs | (np.hypot((y - 65) / 10, (x - 45) / 35) < 1)).astype(np.int16) - 1
    found = measure_image("x", labels, ["cell"], split=split)
    assert found.areas[0].objects == count and sum(row.pixels for row in found.objects) == found.areas[0].pixels


def test_csv_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["=h"], [["=1+1", "-x", -2, 0.5, None, 'a,"猫"']])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=h"], ["'=1+1", "'-x", "-2", "0.5", "", 'a,"猫"']]
