import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from likewise.core import Box, Labeler, LikewiseError
from likewise.core.assist import Click, SamSelector, SmartSelector
from likewise.core.assist.sam import REPOSITORY, load_sam


@pytest.fixture(scope="module")
def labeler():
    return Labeler(["thing"], "classic")


@pytest.fixture
def discs():
    """A picture of two red discs on green, and their masks."""
    rows, columns = np.indices((120, 200))
    masks = [np.hypot(rows - 60, columns - middle) < 28 for middle in (50, 150)]
    pixels = np.where((masks[0] | masks[1])[..., None], (215, 50, 40), (60, 160, 70))
    return (pixels + np.random.default_rng(0).normal(0, 4, pixels.shape)).astype(np.uint8), *masks


def iou(selection, wanted):
    mask = np.zeros_like(wanted)
    mask[selection.box.slices] = selection.mask
    return (mask & wanted).sum() / (mask | wanted).sum()


def test_clicks_add_and_remove_and_a_box_bounds(labeler, discs):
    pixels, left, right = discs
    selector = SmartSelector(labeler, pixels)
    assert iou(selector.select([Click(60, 50)]), left) > 0.9
    assert iou(selector.select([(60, 50), (60, 150)]), left | right) > 0.9
    assert iou(selector.select([(60, 50), (60, 150), (60, 50, False)]), right) > 0.9
    assert iou(selector.select(box=(30, 120, 90, 180)), right) > 0.9
    half = left & (np.arange(200) < 50)
    assert iou(selector.select([(60, 40)], Box(0, 0, 120, 50)), half) > 0.9


@pytest.mark.parametrize("brightness", [25, 200])
def test_a_click_or_a_box_takes_one_small_thing_of_a_crowd(labeler, brightness):
    rows, columns = np.indices((140, 140))
    distances = np.array([np.hypot(rows - y, columns - x) for y in range(15, 130, 22) for x in (20, 33, 70, 90, 120)])
    numbers = np.where(distances.min(0) < 7.5, distances.argmin(0), -1)
    pixels = np.random.default_rng(0).normal(10 + (numbers >= 0) * brightness * (1 - distances.min(0) / 25), 2)
    selector = SmartSelector(labeler, pixels.clip(0, 255).astype(np.uint8))
    assert iou(selector.select([(59, 70)]), numbers == 12) > 0.8
    assert iou(selector.select([(59, 20)]), numbers == 10) > 0.7  # it touches its neighbour
    assert iou(selector.select([(59, 70), (81, 90)]), np.isin(numbers, [12, 18])) > 0.8
    assert iou(selector.select(box=(50, 111, 68, 130)), numbers == 14) > 0.8


def test_nothing_is_selected_without_an_adding_click_or_a_box_in_the_image(labeler, discs):
    selector = SmartSelector(labeler, discs[0])
    for prompt in ([], None), ([(60, 50, False)], None), ([], (500, 500, 600, 600)), ([(60, 50)], (10, 10, 10, 90)):
        assert not selector.select(*prompt).mask.any()
    with pytest.raises(LikewiseError, match="outside"):
        selector.select([(120, 0)])
    with pytest.raises(LikewiseError, match="no pixel"):
        SmartSelector(labeler, discs[0], (300, 0, 400, 10))


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (64, 48, 3), (40, 40, 5)])
def test_the_last_click_always_holds(labeler, shape):
    random = np.random.default_rng(1)
    for pixels in (random.integers(0, 4000, shape, np.uint16), np.zeros(shape, np.uint8)):
        selector, clicks = SmartSelector(labeler, pixels), []
        for number in range(6):
            clicks.append(Click(*random.integers(shape[:2]), number % 3 < 2))
            for box in (None, Box.whole(shape)):
                assert selector.select(clicks, box).mask[clicks[-1][:2]] == clicks[-1].add


def test_of_a_huge_image_only_a_thinned_region_is_read(labeler):
    class Huge:
        shape, dtype, read = (50_000, 50_000), np.dtype(np.uint8), 0

        def __getitem__(self, index):
            rows, columns = (np.arange(50_000)[part] for part in index)
            self.read += len(rows) * len(columns)
            return np.where(np.hypot(rows[:, None] - 30_500, columns - 21_000) < 300, 200, 40).astype(np.uint8)

    image, region = Huge(), Box(30_000, 20_000, 31_001, 22_700)
    selection = SmartSelector(labeler, image, region).select([(30_500, 21_000)])
    assert image.read < 400_000
    wanted = image[region.slices] == 200
    assert selection.box == region
    assert (selection.mask & wanted).sum() / (selection.mask | wanted).sum() > 0.9


def test_sam_with_its_real_weights(discs):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    try:
        hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError:
        pytest.skip("SAM 2.1's weights can't be downloaded")
    pixels, left, right = discs
    selector = SamSelector(pixels, (10, 5, 120, 200))
    assert iou(selector.select([(60, 50)]), left) > 0.9
    assert iou(selector.select([(60, 150, False), (60, 50)]), left) > 0.9
    assert iou(selector.select(box=(30, 120, 90, 180)), right) > 0.9


def test_sam_says_how_to_install_it(monkeypatch, discs):
    monkeypatch.setitem(sys.modules, "torch", None)
    load_sam.cache_clear()
    with pytest.raises(LikewiseError, match=r"\[sam\]"):
        SamSelector(discs[0])
