import numpy as np
import pytest
from skimage.measure import label

from likewise.core import arrays
from likewise.core.annotations import (
    Instance,
    Instances,
    Runs,
    connected_regions,
    fill_polygons,
    from_numbers,
    number_mask,
    outline,
    rings,
)
from likewise.core.arrays import Box

SHAPE = (23, 31)
WHOLE = Box.whole(SHAPE)


def noise(seed, share=0.55):
    return np.random.default_rng(seed).random(SHAPE) < share


def square(id, top, left, side, label=0, **fields):
    return Instance(id, label, Runs.from_box(Box(top, left, top + side, left + side)), **fields)


@pytest.mark.parametrize("seed", range(5))
def test_run_lengths_behave_as_the_masks_do(seed):
    a, b = noise(seed), noise(seed + 10, seed / 4)
    first, second = Runs.from_mask(a), Runs.from_mask(b)
    for runs, mask in ((first | second, a | b), (first & second, a & b), (first - second, a & ~b), (second, b)):
        assert runs == Runs.from_mask(mask)
        assert np.array_equal(runs.to_mask(WHOLE), mask) and runs.area == mask.sum()
    box = Box(3, 5, 17, 20)
    assert first.clipped(box) == Runs.from_mask(a[box.slices], 3, 5)
    assert np.array_equal(first.to_mask(box), a[box.slices])
    assert (first.moved(-9, -7) | Runs()).moved(9, 7) == first
    assert [first.contains(4, column) for column in range(31)] == a[4].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_polygons_give_back_every_pixel(seed):
    runs = Runs.from_mask(noise(seed, 0.4 + seed / 10))
    assert fill_polygons(rings(runs), SHAPE) == runs
    assert all(fill_polygons([outline(part)], SHAPE) == part for part in runs.parts())


def test_regions_that_cross_bands_are_whole(monkeypatch):
    monkeypatch.setattr(arrays, "BAND_PIXELS", 1)
    labels = np.random.default_rng(0).integers(-1, 2, (700, 9))
    regions = connected_regions(labels)
    numbers = label(labels, background=-1, connectivity=2)
    assert np.array_equal(number_mask(regions, labels.shape), numbers)
    assert np.array_equal(regions.labels(Box.whole(labels.shape)), labels)
    assert from_numbers(numbers, labels) == regions
    assert np.array_equal(number_mask(regions, labels.shape)[3:500:4, 1::2], numbers[3:500:4, 1::2])


def test_numbers_keep_their_parts_and_take_the_class_of_most_of_their_pixels():
    numbers, labels = np.array([[7, 0, 7, 7, 900_000, 3]]), np.array([[1, 0, 2, 2, 1, -1]])
    assert [(each.id, each.label, each.area) for each in from_numbers(numbers, labels)] == [(7, 2, 3), (900_000, 1, 1)]
    assert from_numbers(numbers, 4).classes.tolist() == [4, 4, 4]
    assert from_numbers(numbers, {3: 1}).ids.tolist() == [3]
    assert not from_numbers(numbers * 0, labels) and not connected_regions(labels * 0 - 1)


def test_the_smaller_is_on_top_and_a_mere_box_labels_nothing():
    objects = Instances([square(1, 4, 4, 2, 1), square(5, 0, 0, 10), square(9, 12, 12, 3, box_only=True)])
    assert objects.numbers(WHOLE)[[4, 3, 12], [4, 3, 12]].tolist() == [1, 5, 0]
    assert objects.labels(WHOLE, under=7)[[4, 3, 12], [4, 3, 12]].tolist() == [1, 0, 7]
    assert [objects.at(n, n) for n in (4, 3, 12, 11)] == [objects[1], objects[5], objects[9], None]
    assert [each.id for each in objects.in_box(Box(3, 3, 13, 13))] == [1, 5, 9]
    assert objects.in_box(Box(3, 3, 13, 13), wholly=True) == [objects[1]]
    assert objects.overlap() and not objects.updated(remove=[1]).overlap()


def test_an_update_leaves_the_original_alone():
    objects = Instances([square(2, 0, 0, 2), square(4, 5, 5, 2), square(6, 9, 9, 2)])
    changed = objects.updated([square(3, 0, 9, 3), square(4, 5, 5, 1), objects[6].reshaped(Runs())], [2])
    assert (changed.ids.tolist(), changed.areas.tolist(), changed.next_id) == ([3, 4], [9, 1], 5)
    assert changed[3].box == Box(*changed.boxes[0]) and objects.areas.tolist() == [4, 4, 4]
    with pytest.raises(ValueError, match="distinct"):
        Instances([square(1, 0, 0, 2)] * 2)


def test_an_edit_drops_the_old_shape_and_keeps_outside_ids():
    came = square(1, 0, 0, 1, attributes={"coco": {"id": 8}}).with_polygons([[[0, 0], [4, 0], [4, 2], [0, 2]]], SHAPE)
    assert came.area == 8
    edited = came.reshaped(came.runs.moved(1, 0))
    assert not edited.polygons and edited.attributes == came.attributes and came.reshaped(came.runs).polygons
