import numpy as np
import pytest

from likewise.core.features.hog import Hog

CORNER = np.array([4])


def ramp(angle, slope=0.01):
    rows, columns = np.mgrid[:32, :32]
    return (slope * (rows * np.sin(angle) + columns * np.cos(angle)))[..., None].astype(np.float32)


@pytest.mark.parametrize("orientation", range(9))
def test_a_ramp_votes_for_its_own_orientation(orientation):
    cells = Hog(bins=9, signed=False).describe(ramp(orientation * np.pi / 9), CORNER, CORNER).reshape(25, 9)
    assert (cells.argmax(1) == orientation).all()


@pytest.mark.parametrize("signed", [False, True])
def test_only_signed_histograms_tell_an_image_from_its_negative(signed):
    hog = Hog(signed=signed)
    rising, falling = (hog.describe(ramp(0.3, slope), CORNER, CORNER) for slope in (0.01, -0.01))
    assert np.allclose(rising, falling, atol=1e-3) != signed


def test_a_patch_sees_only_its_own_pixels_and_their_neighbours():
    pixels = np.random.default_rng(0).random((40, 40, 3), np.float32)
    masked = np.zeros_like(pixels)
    masked[3:29, 3:29] = pixels[3:29, 3:29]
    assert np.allclose(Hog().describe(pixels, CORNER, CORNER), Hog().describe(masked, CORNER, CORNER), atol=1e-4)


def test_flat_patches_stay_short_and_textured_ones_reach_unit_length():
    noise = np.random.default_rng(0).random((32, 32, 1), np.float32)
    faint, strong = (np.linalg.norm(Hog().describe(noise * gain, CORNER, CORNER)) for gain in (1e-4, 1))
    assert faint < 0.2 and 0.9 < strong <= 1
