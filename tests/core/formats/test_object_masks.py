from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

from likewise.core.annotations import Instance, Instances, Runs, from_numbers
from likewise.core.arrays import Box
from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import Item, Options, export, survey
from likewise.core.images import ImageSource

CLASSES = [
    replace(c, background=c.name == "rest", counted=c.name in ("cell", "=dust"))
    for c in make_classes(["rest", "cell", "=dust", "sky"])
]
SHAPE = 24, 40


def squares(count, dtype=np.uint16, shape=SHAPE):
    """Touching 4×4 objects."""
    numbers = np.arange(1, shape[0] * shape[1] // 16 + 1).reshape(shape[0] // 4, -1)
    return np.where(numbers <= count, numbers, 0).repeat(4, 0).repeat(4, 1).astype(dtype)


def pixels(objects):
    return sorted((each.runs.array.tolist(), each.label) for each in objects)


@pytest.fixture
def item_of(items_for):
    def item_of(objects, shape=SHAPE, under=0):
        labels = objects.labels(Box.whole(shape), under=under)
        return replace(items_for({"a.png": labels})[0], objects=lambda: objects)

    return item_of


@pytest.fixture
def look(tmp_path, save):
    def look(mask, name="a.png", table=None, **options):
        save(tmp_path / "images/a.jpg", np.zeros(SHAPE, np.uint8))
        save(tmp_path / "masks" / name, mask)
        if table:
            (tmp_path / "masks/a.csv").write_text(table)
        return survey(tmp_path / "masks", tmp_path / "images", **options)

    return look


@pytest.mark.parametrize("format", ["objects", "voc", "cityscapes"])
@pytest.mark.parametrize("count", [7, 300])
def test_touching_objects_of_several_classes_return(format, count, tmp_path, item_of):
    numbers = squares(count, shape=(80, 80))
    numbers[-1, -1] = 2  # a second part
    objects = from_numbers(numbers, {number: 1 + number % 2 for number in range(count + 1)})
    under = np.zeros((80, 80), np.int16)
    under[-8:-4], under[-4:, :9] = 3, -1
    assert not export(format, CLASSES, [item_of(objects, (80, 80), under)], tmp_path / "out").failed
    found = survey(tmp_path / "out", tmp_path / "images")
    assert found.format == format and [entry.name for entry in found.classes if entry.counted] == ["cell", "=dust"]
    assert pixels(found.entries[0].objects()) == pixels(objects)
    assert found.entries[0].read()[-1, 0] == -1 and found.entries[0].read()[-6, 0] == (0 if format == "objects" else 3)


def test_a_mask_is_16_bit_with_the_smaller_on_top_and_says_so(tmp_path, item_of):
    objects = Instances(
        [Instance(3, 1, Runs.from_box(Box(2, 2, 4, 4))), Instance(9, 2, Runs.from_box(Box(0, 0, 9, 9)))]
    )
    report = export("objects", CLASSES, [item_of(objects)], tmp_path / "out")
    with Image.open(tmp_path / "out/a.png") as mask:
        assert mask.mode == "I;16" and np.asarray(mask).diagonal()[[0, 2, 9]].tolist() == [9, 3, 0]
    assert (tmp_path / "out/a.csv").read_text() == "number,class\n3,cell\n9, =dust\n"
    assert "smaller on top (1 image, such as a.png)" in report.notes[0]


def test_one_counted_class_needs_no_table_and_big_ids_are_renumbered(tmp_path, item_of):
    objects = from_numbers(squares(2, np.int32) * 70_000, 1)
    assert export("objects", CLASSES[:2], [item_of(objects)], tmp_path / "out").written == ["classes.txt", "a.png"]
    assert np.array_equal(Image.open(tmp_path / "out/a.png"), squares(2))


def test_over_65534_objects_go_in_a_tiff(tmp_path, item_of):
    numbers = np.arange(1, 256 * 257 + 1).reshape(256, 257)
    export("objects", CLASSES[:2], [item_of(Instances(), numbers.shape)], tmp_path / "out")
    export("objects", CLASSES[:2], [item_of(from_numbers(numbers, 1), numbers.shape)], tmp_path / "out")
    assert np.array_equal(tifffile.imread(tmp_path / "out/a.tif"), numbers) and not (tmp_path / "out/a.png").exists()
    assert len(survey(tmp_path / "out", tmp_path / "images").entries[0].objects()) == numbers.size


def test_in_a_stack_regions_that_touch_across_planes_are_one_object(tmp_path):
    labels = np.zeros((4, *SHAPE), np.int16)
    labels[:3, :4, :4] = labels[:2, :4, 6:9] = labels[2, 0, :9] = labels[1, 9:, 9:] = labels[3, 9:, 9:] = 1
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "images/a.tif", labels, imagej=True, metadata={"axes": "ZYX"})
    items = [Item("a.tif", ImageSource(tmp_path / "images/a.tif", z), plane) for z, plane in enumerate(labels)]
    export("objects", make_classes(["background", "cell"]), items, tmp_path / "out")
    numbers = tifffile.imread(tmp_path / "out/a.tif")
    assert numbers.dtype == np.uint16 and np.array_equal(numbers > 0, labels) and numbers.max() == 3
    entries = survey(tmp_path / "out", tmp_path / "images").entries
    assert [entry.objects().ids.tolist() for entry in entries] == [[1], [1, 2], [1], [3]]


@pytest.mark.parametrize(
    ("mask", "options"),
    [
        (squares(40), {}),
        (squares(40, np.uint8), {}),
        (squares(40, np.float32), {"name": "a.tif"}),
        (squares(40), {"classes": make_classes(["medium", "cell"])}),
        (squares(40), {"known": make_classes(["background", "cell"])}),
        (squares(2, np.uint8), {"name": "a_cp_masks.png"}),
    ],
)
def test_a_cellpose_mask_is_objects_and_not_classes(mask, options, look):
    found = look(mask, **options)
    assert found.format == "objects" and [entry.counted for entry in found.classes] == [False, True]
    assert pixels(found.entries[0].objects()) == pixels(from_numbers(mask.astype(int), 1))
    assert np.array_equal(found.entries[0].read(), mask > 0)


def test_masks_of_many_classes_are_not_taken_for_objects(look):
    assert look(squares(60) % 12).format == "masks"
    assert look(squares(40), classes=make_classes(map("c{}".format, range(41)))).format == "masks"


def test_65535_is_unlabelled(look):
    entry = look(np.where(squares(2), squares(2), 65535), format="objects").entries[0]
    assert len(entry.objects()) == 2 and np.array_equal(entry.read(), np.where(squares(2), 1, -1))


def test_a_binary_mask_gives_its_regions(look):
    assert len(look(np.uint8(squares(5) % 2 * 255), format="objects").entries[0].objects()) == 3


@pytest.mark.parametrize("table", ["1,b\n2,a", "Class;Number\nb;1\na;2\nTotal;3", "label,area,class\n2,16,a\n1,16,b"])
def test_the_table_beside_a_mask_gives_the_classes(table, look):
    found = look(squares(2), table=table)
    assert [found.classes[each.label].name for each in found.entries[0].objects()] == ["b", "a"]


@pytest.mark.parametrize(
    ("mask", "options", "cause"),
    [
        (squares(9, np.float32) / 2, {"name": "a.tif"}, "value 0.5, but objects have whole numbers"),
        (-squares(9, np.int32), {"name": "a.tif"}, "value -2"),
        (np.dstack([squares(9, np.uint8), *[squares(1, np.uint8)] * 2]), {}, "colours or channels"),
        (squares(9, np.uint8), {"name": "a.jpg"}, "lossy"),
        (squares(9)[:12], {}, "40×12, but the image is 40×24"),
        (squares(2), {"classes": CLASSES}, r"a\.csv must give each number's class"),
        (squares(2), {"table": "number,class\n1,cell"}, "no class for object 2"),
        (squares(1), {"table": "number,class\n1,cat", "classes": CLASSES}, "'cat', which is none of the classes"),
        (squares(1), {"table": "number,class\n1,cat\n1,dog"}, "line 3 gives object 1 a second class"),
    ],
)
def test_an_impossible_mask_is_refused_with_the_cause(mask, options, cause, look):
    with pytest.raises(LikewiseError, match=cause):
        look(mask, format="objects", **options).entries[0].objects()


def test_cityscapes_instances_come_back_with_their_values(tmp_path, save):
    values = np.array([0, 26, 26003, 26001, 24000, 7], np.uint16)[squares(5)]
    save(tmp_path / "set/leftImg8bit/val/ulm/ulm_1_2_leftImg8bit.png", np.zeros(SHAPE, np.uint8))
    save(tmp_path / "set/gtFine/val/ulm/ulm_1_2_gtFine_instanceIds.png", values)
    found = survey(tmp_path / "set", tmp_path / "set")
    items = [Item(entry.name, entry.image, entry.read(), objects=entry.objects) for entry in found.entries]
    export("cityscapes", found.classes, items, tmp_path / "out", Options(images=True))
    [path] = (tmp_path / "out").glob("gtFine/*/ulm/ulm_1_2_gtFine_instanceIds.png")
    assert np.array_equal(Image.open(path), values)


def test_a_stack_with_objects_on_one_plane_is_recognised(tmp_path):
    numbers = np.full((9, *SHAPE), 65535, np.uint16)
    numbers[0] = squares(20)
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", numbers)
    assert survey(tmp_path / "masks", tmp_path / "images").format == "objects"


@pytest.mark.parametrize(("renumbered", "count"), [(False, 9), (True, 18)])
def test_masks_of_single_planes_share_ids_only_if_their_numbers_agree(renumbered, count, tmp_path, save):
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "images/a.tif", np.zeros((2, *SHAPE), np.uint8), imagej=True, metadata={"axes": "TYX"})
    save(tmp_path / "masks/a_plane0001.png", squares(9))
    save(tmp_path / "masks/a_plane0002.png", (10 - squares(9)) % 10 if renumbered else squares(9))
    entries = survey(tmp_path / "masks", tmp_path / "images").entries
    assert len({each.id for entry in entries for each in entry.objects()}) == count
