import numpy as np
import pytest

from likewise.core.engine.hierarchy.labels import LabelHierarchy


@pytest.fixture
def random_hierarchy():
    """Makes hierarchies whose groups may nest, overlap, repeat, or hold one class or all."""

    def make(random, classes, groups):
        sets = {f"group {i}": np.flatnonzero(random.random(classes) < 0.6).tolist() for i in range(groups)}
        return LabelHierarchy(classes, sets)

    return make
