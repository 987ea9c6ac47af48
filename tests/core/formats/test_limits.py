"""Small files that stand for huge labels are refused before those are made."""

import json

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from likewise.core.errors import LikewiseError
from likewise.core.formats import survey, tables


@pytest.fixture
def read(tmp_path, save):
    save(tmp_path / "images/a.jpg", np.zeros((8, 8), np.uint8))
    (tmp_path / "labels").mkdir()
    return lambda: survey(tmp_path / "labels", tmp_path / "images").entries[0].read()


def test_a_mask_bigger_than_any_image_is_never_decoded(read, tmp_path, monkeypatch):
    Image.new("1", (5000, 5000)).save(tmp_path / "labels/a.png")
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load", lambda _: pytest.fail("it was decoded"))
    with pytest.raises(LikewiseError, match="5000×5000, but no image is that size"):
        read()


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ({"size": [10**5, 10**5], "counts": [0, 10**10]}, "not the image's size"),
        ({"size": [8, 8], "counts": [0, 10**10]}, "don't add up"),
        ([[0, 0, 1e9, 0, 1e9, 1e9]], "far outside"),
    ],
)
def test_huge_coco_shapes(segmentation, cause, read, tmp_path):
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "x"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": segmentation}],
    }
    (tmp_path / "labels/a.json").write_text(json.dumps(document))
    with pytest.raises(LikewiseError, match=cause):
        read()


def test_huge_labelme_sizes_and_files(read, tmp_path, monkeypatch):
    (tmp_path / "labels/a.json").write_text(json.dumps({"shapes": [], "imageHeight": 90_000, "imageWidth": 90_000}))
    with pytest.raises(LikewiseError, match="90000×90000, but the image is 8×8"):
        read()
    monkeypatch.setattr(tables, "MAX_JSON_BYTES", 10)
    with pytest.raises(LikewiseError, match="past the limit"):
        read()
