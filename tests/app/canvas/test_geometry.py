import numpy as np
import pytest

from likewise.app.canvas.objects import ObjectView
from likewise.app.canvas.shapes import LazyMask, Polygon, Raster, Stroke, resampled
from likewise.app.state.camera import Area, Camera
from likewise.core.annotations import Instance, Instances, Runs
from likewise.core.arrays import Box
from likewise.core.classes import make_classes


@pytest.mark.parametrize("seed", range(20))
def test_a_shape_is_the_same_in_pieces_and_stays_in_its_box(seed):
    random = np.random.default_rng(seed)
    places = tuple(map(tuple, random.uniform(-20, 120, (6, 2))))
    coarse = Raster(Area(Box(8, 16, 96, 90), 4), random.random((22, 19)) < 0.1)
    for shape in (Stroke(places, random.integers(1, 30)), Polygon(places), coarse):
        around = shape.box.grown(5)
        whole, lazy = shape.mask(Area(around)), LazyMask(shape, around)
        assert whole.sum() == whole[5:-5, 5:-5].sum() > 0
        for part in Box.whole(around.shape).tiles(37):
            assert np.array_equal(lazy[part.slices], whole[part.slices])


def test_resampling_keeps_each_value_in_its_place():
    image = np.arange(100 * 100).reshape(100, 100)
    source, target = Area(Box(8, 8, 80, 60), 2), Area(Box(0, 0, 100, 100), 4)
    expected = np.full_like(image, -1)
    expected[source.box.slices] = image[source.box.slices]
    assert np.array_equal(resampled(image[source.slices], source, target, -1), expected[target.slices])


@pytest.mark.parametrize("seed", range(10))
def test_a_view_of_a_huge_image_reads_about_a_screenful(seed):
    random = np.random.default_rng(seed)
    camera = Camera((20_000, 20_000), (700, 900)).fitted()
    for _ in range(20):
        camera = camera.zoomed(random.uniform(0.6, 2.2), *random.uniform(0, 700, 2)).panned(*random.normal(0, 300, 2))
        area = camera.area()
        assert area.covers(Area(camera.visible(), area.step)) and np.prod(area.shape) < 5 * 700 * 900


def test_redrawing_only_the_changed_objects_gives_the_same_numbers():
    random, classes, area = np.random.default_rng(0), make_classes(["cell"]), Area(Box(8, 0, 90, 101), 2)

    def square(id):
        top, left, side = random.integers(1, 100, 3).tolist()
        return Instance(id, 0, Runs.from_box(Box(top, left, top + side // 4 + 1, left + side // 4 + 1)))

    view = ObjectView.of(Instances(map(square, range(1, 30))), classes, area)
    for _ in range(40):
        put, remove = random.integers(1, 40, 2).tolist()
        objects = view.all.updated([square(put)], [remove])
        view = ObjectView.of(objects, classes, area, view)
        assert np.array_equal(view.numbers, objects.numbers(area.box, area.step))
