import numpy as np
import pytest
from scipy import ndimage

from likewise.core import Box, Labeler, LikewiseError, load_model, save_model
from likewise.core.engine.objects.depth import DEEP, depth_targets
from likewise.core.engine.objects.watershed import basins
from likewise.core.labeling import tiling
from likewise.core.labeling.objects import ObjectJoiner


def cells(seed, shape=(120, 160), pitch=40):
    """Bright discs on a grid, every other one with a partner that touches it. Gives the image and the numbers."""
    random, (rows, columns) = np.random.default_rng(seed), np.indices(shape)
    centres = []
    for index, place in enumerate(np.mgrid[20 : shape[0] - 16 : pitch, 20 : shape[1] - 16 : pitch].reshape(2, -1).T):
        angle, place = random.uniform(0, np.pi), place + random.uniform(-2, 2, 2)
        arm = 6.5 * np.array([np.sin(angle), np.cos(angle)])
        centres += [place - arm, place + arm] if index % 2 else [place]
    distances = np.array([np.hypot(rows - y, columns - x) for y, x in centres])
    numbers = np.where(distances.min(0) < 8, distances.argmin(0) + 1, 0)
    image = np.where(numbers > 0, 200 - 6 * distances.min(0), 30) + random.normal(0, 5, shape)
    return image.clip(0, 255).astype(np.uint8), numbers


def make(**options):
    return Labeler(["background", "cell"], "classic", **{"counted": ["cell"], "scale": 1.0, **options})


@pytest.fixture
def labeler():
    labeler, (image, numbers) = make(), cells(0)
    labeler.teach("a", image, (numbers > 0).astype(int), objects=numbers)
    return labeler


def assert_same_objects(found, true, iou=0.7):
    assert found.max() == len(np.unique(found)) - 1 == true.max()
    for number in range(1, true.max() + 1):
        ours, theirs = true == number, found == np.bincount(found[true == number]).argmax()
        assert (ours & theirs).sum() > iou * (ours | theirs).sum()


def test_touching_objects_are_parted_and_the_labels_agree(labeler):
    image, numbers = cells(1)
    image[38:41, 38:41] = 190  # a speck
    result = labeler.label(image)
    assert result.objects.dtype == np.int32
    assert_same_objects(result.objects, numbers)
    assert np.array_equal(result.labels == 1, result.objects > 0)
    assert all(each.label == 1 and 0.7 < each.confidence <= 1 for each in result.instances)
    steps = list(labeler.steps(image))
    assert np.array_equal(steps[-1].objects, result.objects) and steps[0].objects.max() >= numbers.max()


def test_objects_with_a_waist_stay_whole_if_the_taught_ones_have_it():
    labeler, (image, numbers) = make(), cells(0)
    labeler.teach("a", image, (numbers > 0).astype(int), objects=ndimage.label(numbers)[0])
    image, numbers = cells(1)
    assert_same_objects(labeler.label(image).objects, ndimage.label(numbers)[0])


def test_a_few_outlines_are_enough_and_the_rest_is_not_background():
    labeler, (image, numbers) = make(), cells(0)
    labeler.teach("a", image, np.full(image.shape, -1), objects=np.where(numbers <= 3, numbers, 0))
    assert_same_objects(labeler.label(image).objects, numbers, 0.6)
    image, numbers = cells(1)
    assert_same_objects(labeler.label(image).objects, numbers, 0.6)
    assert not labeler.label(np.random.default_rng(0).normal(30, 5, (90, 90)).astype(np.uint8)).objects.any()


def test_outlines_imply_the_background_beside_another_area_too():
    labeler, (image, numbers) = Labeler(["background", "cell", "dish"], "classic", counted=["cell"], scale=1), cells(0)
    image = np.pad(image, [(0, 40), (0, 0)], constant_values=90)
    numbers, labels = np.pad(numbers, [(0, 40), (0, 0)]), np.full(image.shape, -1)
    labels[140:143, 20:140] = 2
    labeler.teach("a", image, labels, objects=np.where(numbers <= 3, numbers, 0))
    result = labeler.label(image)
    assert_same_objects(result.objects, numbers, 0.6)
    assert (result.labels[130:] == 2).mean() > 0.9 and (result.labels[:110][numbers[:110] == 0] == 0).mean() > 0.8


def test_strokes_alone_give_objects():
    labeler, (image, numbers) = make(), cells(0)
    strokes = np.where(ndimage.binary_erosion(numbers, iterations=2) & (numbers < 6), 1, -1)
    strokes[38:42, :] = 0
    labeler.teach("a", image, strokes)
    image, numbers = cells(1)
    assert ndimage.label(numbers)[1] <= labeler.label(image).objects.max() <= numbers.max()


def test_an_object_has_one_class():
    def two_kinds(seed):
        image, numbers = cells(seed)
        labels = np.where(numbers > 0, 1 + numbers % 2, 0)
        return np.dstack([image * (labels != 1), image, image // 2]), labels, numbers

    labeler, (image, labels, numbers) = Labeler(["-", "a", "b"], "classic", counted=["a", "b"]), two_kinds(0)
    labeler.teach(0, image, labels, objects=numbers)
    image, labels, numbers = two_kinds(1)
    result = labeler.label(image)
    assert_same_objects(result.objects, numbers)
    for each in result.instances:
        own = result.objects == each.id
        assert set(result.labels[own]) == {each.label} == {np.bincount(labels[own]).argmax()}
    with pytest.raises(LikewiseError, match="classes, and number 1 has none"):
        labeler.teach(1, image, np.full_like(labels, -1), objects=numbers)


def test_given_objects_and_cuts_are_kept(labeler):
    image, numbers = cells(1)
    given = np.where(ndimage.binary_erosion(numbers == 1), 77, 0)
    row = int(ndimage.center_of_mass(numbers == 4)[0])
    fixed = np.where((numbers == 4) & (abs(np.arange(120) - row) < 2)[:, None], 0, -1)
    fixed[(numbers == 4) & (fixed < 0)] = 1
    result = labeler.label(image, fixed=fixed, objects=given)
    [own] = [each for each in result.instances if each.confidence is None]
    assert np.array_equal(result.objects == own.id, given > 0)
    assert set(result.objects[numbers == 1]) == {0, own.id}
    assert not result.objects[fixed == 0].any() and len(set(result.objects[numbers == 4])) == 3


@pytest.mark.parametrize("zoom", [1, 2])
def test_an_object_that_crosses_tiles_is_one(monkeypatch, zoom):
    monkeypatch.setattr(tiling, "WHOLE", 170)
    monkeypatch.setattr(tiling, "TILE", 10)
    labeler = make(scale=1 / zoom)
    image, numbers = (each.repeat(zoom, 0).repeat(zoom, 1) for each in cells(0))
    labeler.teach("a", image, (numbers > 0).astype(int), objects=numbers)
    image, numbers = (each.repeat(zoom, 0).repeat(zoom, 1) for each in cells(2, (200, 200)))
    regions, whole, joiner = labeler.regions(image.shape), labeler.label(image), ObjectJoiner()
    assert any(each.box.left < regions[0].right < each.box.right for each in whole.instances)
    assert_same_objects(whole.objects, numbers)
    for region in regions:
        joiner.add(labeler.label(image, region))
    assert np.array_equal(joiner.instances().numbers(Box.whole(image.shape)), whole.objects)
    thinned = labeler.label(image, (5, 7, 190, 190), step=3)
    pairs = np.unique(np.stack([thinned.objects, whole.objects[5:190:3, 7:190:3]])[:, thinned.objects > 0], axis=1)
    assert len(set(pairs[0])) == len(set(pairs[1]) - {0})


def test_a_model_file_finds_the_same_objects(labeler, tmp_path):
    save_model(labeler, tmp_path / "m", [(0, 0, 0), (255, 0, 0)])
    loaded, image = load_model(tmp_path / "m")[0], cells(1)[0]
    assert loaded.counted == ("cell",)
    assert loaded.label(image).instances == labeler.label(image).instances


def test_the_decoder_learns_where_objects_part(labeler):
    labeler.train(300)
    image, numbers = cells(1)
    [(_, view, tokens)] = labeler.features(image)
    [depth] = labeler.decoders_in_use[-1].predict_maps(view, tokens)
    assert np.corrcoef(depth[numbers > 0], depth_targets(numbers)[numbers > 0, DEEP])[0, 1] > 0.8
    assert_same_objects(labeler.label(image).objects, numbers)


def test_other_outlines_of_the_same_pixels_are_another_model(labeler):
    before, (image, numbers) = labeler.fingerprint, cells(0)
    labeler.teach("a", image, (numbers > 0).astype(int), objects=ndimage.label(numbers)[0])
    assert labeler.fingerprint != before


def test_impossible_objects_are_refused():
    image, numbers = cells(0)
    labels = (numbers > 0).astype(int)
    for labeler, arguments, message in (
        (make(), (labels, numbers[1:]), "shape"),
        (make(), (labels, numbers / 2), "integers"),
        (make(), (0 * labels, numbers), "not counted"),
        (make(counted=[]), (labels, numbers), "counted class"),
    ):
        with pytest.raises(LikewiseError, match=message):
            labeler.teach("a", image, arguments[0], objects=arguments[1])
    for counted, message in ((["cat"], "not among"), (["background", "cell"], "not counted")):
        with pytest.raises(LikewiseError, match=message):
            make(counted=counted)


@pytest.mark.parametrize("seed", range(5))
def test_basins_cover_the_mask_and_a_split_of_zero_gives_its_components(seed):
    height = ndimage.gaussian_filter(np.random.default_rng(seed).random((30, 40)), 1.5)
    mask = height > np.median(height)
    whole, parted = basins(height - height[mask].min(), mask, [0, 0.9])
    assert np.array_equal(whole, ndimage.label(mask, np.ones((3, 3)))[0])
    assert np.array_equal(parted > 0, mask) and parted.max() > whole.max()


def test_whole_objects_are_classed_from_a_few_of_each_class(tmp_path):
    """Pairs and single discs have the same pixels. Only their outlines tell them apart."""

    def classed(seed):
        image, numbers = cells(seed, (160, 200))
        numbers = ndimage.label(numbers)[0]
        return image, numbers, np.where(numbers > 0, 1 + (np.bincount(numbers.ravel()) > 280)[numbers], 0)

    labeler = Labeler(["background", "single", "pair"], "classic", counted=["single", "pair"], scale=1.0)
    image, numbers, labels = classed(0)
    few = np.isin(numbers, [k for kind in (1, 2) for k in np.unique(numbers[labels == kind])[:3]])
    labeler.teach("a", image, np.where(few, labels, -1), objects=numbers * few)
    save_model(labeler, tmp_path / "m", [(0, 0, k) for k in range(3)])
    image, numbers, labels = classed(1)
    for each in (labeler, load_model(tmp_path / "m")[0]):
        result = each.label(image)
        assert_same_objects(result.objects, numbers)
        assert (result.labels == labels)[(numbers > 0) & (result.objects > 0)].all()
