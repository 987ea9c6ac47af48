import numpy as np

from likewise.core import Labeler
from likewise.core.engine.default.outlines import refine


def discs(seed):
    """Bright discs with soft edges on black, and strokes far from any edge."""
    random, (rows, columns) = np.random.default_rng(seed), np.indices((192, 192))
    centres = np.array([(40, 40), (40, 110), (110, 50), (150, 140), (100, 120)]) + random.integers(-8, 9, (5, 2))
    distance = np.min([np.hypot(rows - y, columns - x) for y, x in centres], 0)
    image = 15 + 150 / (1 + np.exp(distance - 10)) + random.normal(0, 3, distance.shape)
    strokes = np.where(distance < 2.5, 1, -1)
    strokes[175:178, 15:60] = 0
    return image.clip(0, 255).astype(np.uint8), distance - 10, strokes


def test_strokes_in_the_middles_of_things_give_their_outlines_to_a_pixel_or_so():
    labeler = Labeler(["background", "disc"], "classic", scale=1)
    for seed in (0, 1):
        image, _, strokes = discs(seed)
        labeler.teach(seed, image, strokes)
    image, outside, _ = discs(2)
    found = labeler.label(image).labels
    assert found[outside < -1].all() and found[(outside > 1.5) & (outside < 5)].mean() < 0.05


def test_a_filled_thing_grows_no_halo(scenes):
    labeler, (image, truth) = scenes.taught(), scenes.make(5)
    filled = np.where(truth == 2, 2, -1)
    labeler.teach("filled", image, filled)
    for result in labeler.steps(image, fixed=filled):
        assert (result.labels == 2).sum() < 1.03 * (truth == 2).sum()


def test_a_tiny_image_keeps_things_two_pixels_wide():
    def picture(phase):
        truth = np.broadcast_to((np.arange(32) + phase) % 9 < 2, (32, 32)).astype(np.int16)
        return (60 + 100 * truth + np.random.default_rng(phase).normal(0, 10, truth.shape)).astype(np.uint8), truth

    labeler, (image, truth) = Labeler(["gap", "line"], "classic"), picture(4)
    labeler.teach("a", *picture(0))
    assert (labeler.label(image).labels == truth).mean() > 0.98


def haloed(contrast):
    random = np.random.default_rng(0)
    places = random.uniform(0, 16, (3000, 2))
    distance = np.hypot(*(places - 8).T)
    colours = (contrast * (distance < 2) + random.normal(0, 0.03, 3000))[:, None].astype(np.float32)
    first, drawn = np.eye(2, dtype=np.float32)[(distance < 3.2).astype(int)], (distance < 0.7) | (distance > 9)
    labels = refine(first, colours, places, np.ones(3000), colours[drawn], (distance[drawn] < 2).astype(int)).argmax(1)
    return labels, distance


def test_a_halo_of_the_surrounding_colour_is_taken_off():
    labels, distance = haloed(0.5)
    assert np.array_equal(labels, distance < 2)


def test_an_outline_between_classes_of_one_colour_stays():
    labels, distance = haloed(0)
    assert (labels == (distance < 3.2)).mean() > 0.99
