import numpy as np
import pytest
from PIL import Image, ImageFilter

from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import survey
from likewise.core.formats.names import pair

HALVES = np.repeat([[0, 1]], 20, axis=1).repeat(24, axis=0).astype(np.uint8)
TABLE = "255 0 0\ta\n0 255 0\tb\n128 128 0\tmix\n"
COLOURS = np.array([[255, 0, 0], [0, 255, 0]], np.uint8)[HALVES]


@pytest.fixture
def read(tmp_path, save):
    def read(mask, count=2, name="x.png", table=None, **options):
        save(tmp_path / "images/x.jpg", np.zeros((24, 40, 3), np.uint8))
        save(tmp_path / "labels" / name, mask)
        if table:
            (tmp_path / "labels/label_colors.txt").write_bytes(table.encode())
        classes = make_classes("abcdef"[:count]) if count and not table else None
        return survey(tmp_path / "labels", tmp_path / "images", classes=classes, **options).entries[-1].read()

    return read


def blurred(mask):
    return np.asarray(Image.fromarray(mask).filter(ImageFilter.BoxBlur(1)))


@pytest.mark.parametrize(
    ("mask", "options"),
    [
        (HALVES * 255, {}),
        (HALVES * 255, {"count": 0}),
        (HALVES.astype(bool), {"name": "x_mask.png"}),
        (np.dstack([HALVES] * 3), {"name": "x_L.png", "count": 3}),
        (HALVES + 1, {"unlabelled": 0}),
        (HALVES.astype(np.float32), {"name": "x.tif"}),
        (HALVES * 255, {"name": "x.jpg"}),
        (blurred(HALVES * 255), {}),
        (COLOURS, {"table": "\ufeff" + TABLE.replace("\n", " \r\n\r\n").replace("\t", "  ")}),
        (COLOURS, {"table": TABLE, "name": "x.jpg"}),
        (blurred(COLOURS), {"table": TABLE}),
    ],
)
def test_masks_are_read_as_meant(mask, options, read):
    assert np.array_equal(read(mask, **options), HALVES)


def test_a_blend_with_the_very_colour_of_a_third_class_is_not_that_class(read):
    mask = blurred(COLOURS).copy()
    mask[:, 20] = 128, 128, 0
    assert read(mask, table=TABLE).max() == 1


@pytest.mark.parametrize(
    ("options", "expected"), [({"unlabelled": 255}, [0, -1]), ({"unlabelled": 0}, [-1, 1]), ({"count": 3}, [0, -1])]
)
def test_when_white_is_unlabelled(options, expected, read):
    assert read(HALVES * 255, **options)[0, [0, -1]].tolist() == expected


def test_white_is_unlabelled_when_another_mask_has_ids(read, save, tmp_path):
    save(tmp_path / "labels/y.png", HALVES)
    assert read(HALVES * 255)[0, -1] == -1


@pytest.mark.parametrize(
    ("mask", "options", "cause"),
    [
        (HALVES * 2, {}, "value 2, which is none of the 2 classes"),
        (HALVES * 128, {}, "value 128"),
        (HALVES * 2, {"count": 3, "name": "x.jpg"}, "lossy"),
        (HALVES, {"name": "x.jpg"}, "lossy"),
        (HALVES[:12], {}, "40×12, but the image is 40×24"),
        (COLOURS // 3, {"table": TABLE}, "not in the colour table"),
        (COLOURS | np.random.default_rng(0).integers(0, 64, COLOURS.shape, np.uint8), {"table": TABLE}, "blended"),
        (COLOURS, {}, "needs a colour table"),
        (HALVES * np.float32(0.5), {"name": "x.tif"}, "0.5, which is not a class id"),
    ],
)
def test_doubtful_masks_are_refused_with_the_cause(mask, options, cause, read):
    with pytest.raises(LikewiseError, match=cause):
        read(mask, **options)


def test_labels_never_go_to_an_image_of_another_folder_or_split_or_to_one_of_two():
    images = ["b/1.png", "2.jpg", "2.png", "val/images/3.png", "train/images/4.png", "val/images/4.png"]
    assert pair(["a/1", "2", "train/labels/3", "val/labels/4"], images) == [
        None,
        None,
        None,
        ("val/images/4.png", None),
    ]
