import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from skimage.measure import marching_cubes, mesh_surface_area, regionprops

from likewise.core import arrays
from likewise.core.annotations import from_numbers
from likewise.core.classes import make_classes
from likewise.core.images import ImageSource, PixelSize
from likewise.core.measure import measure_image, write_csv
from likewise.core.measure_stacks import StackMeasurements

CLASSES = [replace(entry, counted=entry.name == "cell") for entry in make_classes(["background", "cell"])]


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


def test_the_background_has_no_objects():
    found = measure_image("x", np.array([[0, 1, 0]]), ["background", "cell"])
    assert [row.name for row in found.objects] == ["cell"] and [row.objects for row in found.areas] == [None, 1]


@pytest.mark.parametrize("band", [1, 2**24])
def test_the_very_objects_are_measured_as_scikit_image_measures_them(band, monkeypatch):
    monkeypatch.setattr(arrays, "BAND_PIXELS", band)
    y, x = np.indices((600, 60))
    numbers = np.where(np.hypot((y - 300) / 290, (x - y / 20 - 15) / 9) < 1, 4, 0)
    numbers[100:140, 18:40], numbers[5:9, 50:55], numbers[300, 30] = 9, 9, 0
    pixels = np.random.default_rng(0).integers(0, 60_000, (600, 60, 2), np.uint16)
    size, objects = PixelSize(0.5, 0.5, "µm"), from_numbers(numbers, 1)
    found = measure_image("x", np.int16(numbers > 0), CLASSES, pixel_size=size, objects=objects, pixels=pixels)
    for row, true in zip(found.objects, regionprops(numbers, pixels, spacing=0.5), strict=True):
        assert (row.object, row.area, row.perimeter) == pytest.approx((true.label, true.area, true.perimeter))
        assert (row.major_axis, row.minor_axis) == pytest.approx((true.axis_major_length, true.axis_minor_length))
        assert (row.position_y, row.position_x) == pytest.approx(np.add(true.centroid, 0.25))
        mean, std = true.intensity_mean[1], true.intensity_std[1]
        assert [row.intensity[f"{name}_2"] for name in ("mean", "sum", "std")] == pytest.approx(
            [mean, mean * row.pixels, std]
        )


def test_a_disc_is_round_with_oblong_pixels_too():
    y, x = np.indices((60, 120))
    labels = np.int16(np.hypot(y - 30, (x - 60) / 2) < 25)
    (row,) = measure_image("x", labels, CLASSES, pixel_size=PixelSize(1, 2, "nm")).objects
    assert (row.major_axis, row.minor_axis, row.roundness) == pytest.approx((100, 100, 1), rel=0.02)
    assert row.perimeter == pytest.approx(np.pi * 100, rel=0.06)


def measured_stack(path, numbers, classes=CLASSES, **metadata):
    tifffile.imwrite(path, np.uint8(numbers * 10), imagej=True, resolution=(2, 2), metadata={"unit": "um"} | metadata)
    stacks = StackMeasurements(classes)
    for plane, ids in enumerate(numbers.reshape(-1, *numbers.shape[-2:])):
        image = ImageSource(path, plane)
        objects = from_numbers(ids, 1) if classes[1].counted else None
        assert stacks.incomplete == (["a"] if image.position.get("Z") else [])
        stacks.add("a", image, measure_image("a", np.int16(ids > 0), classes, objects=objects, pixels=image))
    return stacks


def test_volumes_and_surfaces_are_in_the_files_units(tmp_path):
    z, y, x = np.indices((12, 30, 30))
    numbers = np.where(np.sqrt((2 * z - 12) ** 2 + (y - 15) ** 2 + (x - 12) ** 2) < 9, 5, 0)
    numbers[[0, 1, 4], :3, 25:] = 2
    rows = measured_stack(tmp_path / "a.tif", numbers, axes="ZYX", spacing=1.0).volumes()
    for row in rows:
        mask = numbers == row.object
        surface = mesh_surface_area(*marching_cubes(np.pad(mask, 1), 0.5, spacing=(1, 0.5, 0.5))[:2])
        assert (row.volume, row.surface, row.intensity["mean"]) == pytest.approx(
            (mask.sum() / 4, surface, 10 * row.object)
        )
    assert [(row.object, row.unit, row.touches_edge) for row in rows] == [(2, "µm", True), (5, "µm", False)]
    assert (rows[1].position_x, rows[1].position_z) == pytest.approx((6.25, 6.5))
    (whole,) = measured_stack(
        tmp_path / "b.tif", numbers, make_classes(["background", "cell"]), axes="ZYX", spacing=1
    ).volumes()
    assert (whole.object, whole.volume) == (None, sum(row.volume for row in rows))


def test_a_track_has_its_path_and_size_over_time(tmp_path):
    numbers = np.zeros((4, 30, 30), int)
    numbers[0, :2, :2] = numbers[1, 8:10, 6:8] = numbers[3, 7:11, 18:20] = 3
    stacks = measured_stack(tmp_path / "a.tif", numbers, axes="TYX", finterval=2.0)
    assert not stacks.volumes()
    assert [(row.frame, row.time, row.size, row.step, row.speed, row.path) for row in stacks.tracks()] == [
        (1, 0, 1, None, None, 0),
        (2, 2, 1, 5, 2.5, 5),
        (4, 6, 2, 6, 1.5, 11),
    ]
