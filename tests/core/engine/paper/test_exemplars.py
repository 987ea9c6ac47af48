"""Patches, label descriptors and mean-shift segments."""

import numpy as np
import pytest
from scipy import ndimage

from likewise.core.engine.paper.descriptors import Windows, label_descriptor
from likewise.core.engine.paper.meanshift import luv, mean_shift_segments
from likewise.core.engine.paper.patches import extract, working_shape
from likewise.core.engine.paper.settings import PaperSettings
from likewise.core.errors import LikewiseError


@pytest.mark.parametrize("cell", [1, 3, 8])
def test_a_label_descriptor_is_the_histogram_of_each_cell(cell):
    labels = np.random.default_rng(cell).integers(0, 4, (30, 40)).astype(np.int16)
    windows = Windows(labels.ravel(), np.array([2 * 40 + 5]), np.array([40], np.int32), 13, cell)
    expected = [
        [np.bincount(labels[2 + row :, 5 + column :][:cell, :cell].ravel(), minlength=5) for column in range(13)]
        for row in range(13)
    ]
    assert np.allclose(label_descriptor(windows, 0, 5), np.array(expected) / cell**2, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((360, 480), (240, 320)), ((480, 360), (320, 240)), ((500, 500), (240, 240)), ((50, 60), (50, 60))],
)
def test_images_are_shrunk_into_the_box(shape, expected):
    assert working_shape(shape, PaperSettings()) == expected


def test_the_pyramid_has_the_papers_levels_and_strides():
    example = extract(np.zeros((360, 480, 3), np.float32), np.zeros((360, 480), np.int16), PaperSettings())
    assert example["map_shapes"].tolist() == [[240, 320], [192, 256], [154, 205]]
    for level, stride in enumerate([6, 5, 4]):
        lefts = np.unique(example["places"][example["places"][:, 0] == level, 2])
        assert set(np.diff(lefts)) == {stride}
    assert len(example["places"]) * 367 == pytest.approx(1_804_172, rel=0.02)


@pytest.mark.parametrize("place", [(0, 0), (301, 450), (599, 899)])
def test_one_labelled_pixel_teaches_one_patch_at_each_level(place):
    labels = np.full((600, 900), -1, np.int16)
    labels[place] = 2
    example = extract(np.zeros((600, 900, 3), np.float32), labels, PaperSettings())
    assert example["places"][:, 0].tolist() == [0, 1, 2]
    assert set(example["labels"]) == {2}


@pytest.mark.parametrize("seed", range(3))
def test_segments_are_connected_large_enough_and_keep_to_colour_edges(scene, seed):
    rgb, labels = scene(seed)
    segments = mean_shift_segments(luv(rgb), 2, 2.0, 12)
    assert np.bincount(segments.ravel()).min() >= 12
    assert all(ndimage.label(segments == number)[1] == 1 for number in range(segments.max() + 1))
    votes = np.zeros((segments.max() + 1, 3))
    np.add.at(votes, (segments, labels), 1)
    assert votes.max(1).sum() / labels.size > 0.99


def test_mean_shift_smooths_faint_noise_into_one_segment():
    colours = np.random.default_rng(0).normal(50, 0.4, (30, 30, 3)).astype(np.float32)
    colours[:, 15:] += 20
    assert mean_shift_segments(colours, 2, 2.0, 12).max() == 1


@pytest.mark.parametrize(
    "bad",
    [
        {"trees": 0},
        {"smoothness": -1},
        {"strides": ()},
        {"strides": (20,)},
        {"label_cells": 30},
        {"pyramid_factor": 2},
        {"evolve": "no"},
        {"trees": 2.5},
        {"trees": "six"},
        {"strides": 6},
        {"strides": [6, 0]},
        {"sparsity": np.inf},
    ],
)
def test_impossible_settings_are_refused_by_name(bad):
    with pytest.raises(LikewiseError, match=next(iter(bad))):
        PaperSettings(**bad)
