import numpy as np
import pytest

from likewise.core.arrays import no_progress
from likewise.core.engine.paper.library import Library
from likewise.core.engine.paper.patches import extract
from likewise.core.engine.paper.settings import PaperSettings


@pytest.fixture(scope="session")
def scene():
    """Makes an image of three textures (upright stripes, level stripes, flat) side by side, and its labels."""

    def make(seed, shape=(60, 96)):
        rng = np.random.default_rng(seed)
        rows, columns = np.mgrid[: shape[0], : shape[1]]
        bands = np.clip((columns + 0.2 * (rows - shape[0] / 2) + rng.uniform(-4, 4)) * 3 // shape[1], 0, 2)
        labels = rng.permutation(3)[bands.astype(int)].astype(np.int16)
        waves = np.choose(labels, [np.sin(columns * 1.3), np.sin(rows * 1.3), 0 * rows])
        colours = np.array([[0.7, 0.3, 0.3], [0.3, 0.7, 0.3], [0.3, 0.3, 0.7]])[labels]
        return (colours + 0.2 * waves[..., None] + rng.normal(0, 0.005, (*shape, 3))).astype(np.float32), labels

    return make


@pytest.fixture(scope="session")
def library(scene):
    """Small leaves and short searches, so that a few images make trees that are really searched."""
    settings = PaperSettings(visits=200, leaf=8, per_tree=1)
    examples = {seed: extract(*scene(seed), settings) for seed in range(6)}
    return Library.empty(settings).updated(examples, no_progress)
