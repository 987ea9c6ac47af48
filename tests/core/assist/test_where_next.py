import numpy as np
import pytest

from likewise.core import Box, Labeler
from likewise.core.assist import doubtful_regions, rank_images
from likewise.core.errors import Cancelled


@pytest.fixture
def project(make_project, scene):
    return make_project([scene(0)[0]] * 27)


def test_every_start_of_the_ranking_is_spread_over_the_folder(project):
    ranked = rank_images(project)
    assert sorted(ranked) == project.catalogue.ids()
    assert ranked[:3] == [14, 5, 23]
    for count in range(1, 27):
        farthest = np.abs(np.arange(1, 28)[:, None] - ranked[:count]).min(1).max()
        assert farthest <= 27 / count


def test_the_ranking_goes_on_from_the_labelled_images(project, scene):
    before = rank_images(project, pool=5)
    project.editor.import_labels(project.classes, [(image, scene(0)[1]) for image in before[:2]])
    after = rank_images(project, pool=5)
    assert len(before) == len(after) == 5 and before[2:] == after[:3]


def test_an_empty_project_has_nothing_to_rank(make_project):
    assert rank_images(make_project([])) == []


def test_ranking_can_be_cancelled(project):
    def stop(what, done, total):
        if done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        rank_images(project, progress=stop)


def test_the_most_doubtful_region_is_the_one_between_two_classes():
    pixels = np.full((120, 160), 40.0)
    pixels[:, 80:] = 200
    noisy = (pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)).astype(np.uint8)
    labeler = Labeler(["dark", "light"], "classic")
    # The same grey is taught as both classes, so no engine can be sure of it.
    for name, label in (("a", 0), ("b", 1)):
        taught, labels = noisy.copy(), (pixels > 100).astype(int)
        taught[70:110, 10:50], labels[70:110, 10:50] = 120, label
        labeler.teach(name, taught, labels)
    grey = Box(70, 10, 110, 50)
    for region in (None, (40, 4, 120, 100)):
        result = labeler.label(taught, region, step=1 if region is None else 2)
        first = doubtful_regions(result)[0]
        assert grey.contains((first.top + first.bottom) / 2, (first.left + first.right) / 2)
    assert doubtful_regions(result, np.zeros(pixels.shape, int)) == []
