import numpy as np
import pytest

from likewise.core import Box, Labeler
from likewise.core.assist import doubtful_regions, rank_images
from likewise.core.errors import Cancelled

PALETTES = np.array(
    [
        [(70, 120, 220), (60, 160, 70), (215, 50, 40)],
        [(20, 20, 30), (90, 70, 60), (240, 230, 60)],
        [(250, 240, 240), (200, 120, 200), (30, 200, 220)],
    ]
)


@pytest.fixture
def mixed(make_project, scene):
    """Twelve images of three kinds, shuffled. Gives the project and each id's kind."""
    kinds = [0, 0, 1, 0, 2, 0, 1, 2, 0, 1, 0, 2]
    return make_project([scene(n, PALETTES[kind])[0] for n, kind in enumerate(kinds)]), dict(enumerate(kinds, 1))


def test_a_new_project_starts_with_one_of_each_kind(mixed):
    project, kinds = mixed
    ranked = rank_images(project)
    assert sorted(ranked) == project.image_ids()
    assert {kinds[image] for image in ranked[:3]} == {0, 1, 2}


def test_the_kinds_that_are_not_taught_come_first(mixed, scene):
    project, kinds = mixed
    project.import_labels(project.classes, [(1, scene(0)[1])])
    ranked = rank_images(project)
    assert 1 not in ranked
    assert {kinds[image] for image in ranked[:2]} == {1, 2}


def test_near_duplicates_count_once(make_project, scene):
    pictures = [scene(kind, PALETTES[kind])[0] for kind in (0, 0, 0, 1, 0, 0, 0, 0, 2, 0)]
    project = make_project([picture ^ np.uint8(number % 2) for number, picture in enumerate(pictures)])
    assert set(rank_images(project)[:3]) == {1, 4, 9}


def test_the_pool_is_bounded_and_steady_and_passes_by_a_damaged_file(mixed, scene):
    project, _ = mixed
    before = rank_images(project, pool=5)
    project.import_labels(project.classes, [(before[0], scene(0)[1])])
    after = rank_images(project, pool=5)
    assert len(before) == len(after) == 5 and set(before[1:]) < set(after)
    (project.folder / project.info(after[0]).path).write_bytes(b"not a picture")
    assert set(rank_images(project, pool=5)) == set(after[1:])


def test_ranking_can_be_cancelled(mixed):
    def stop(what, done, total):
        if done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        rank_images(mixed[0], progress=stop)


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
