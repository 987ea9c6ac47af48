"""Exports, found as their usual loaders look for them."""

import json
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from likewise.core.classes import make_classes
from likewise.core.formats import Item, Options, export
from likewise.core.images import ImageSource

CLASSES = make_classes(["background", "a:b", "# old road"])
LABELS = np.array([[0, 1, 2, -1]])
NAMES = ["a.png", "x/y/b.jpg", "z/y/b.bmp"]


@pytest.fixture
def written(tmp_path, items_for):
    def written(format, **options):
        export(format, CLASSES, items_for(dict.fromkeys(NAMES, LABELS)), tmp_path / "out", Options(**options))
        return tmp_path / "out"

    return written


def test_torchvision_finds_cityscapes_one_city_down(written):
    out = written("cityscapes", images=True)
    images = [path for city in (out / "leftImg8bit/train").iterdir() for path in city.iterdir()]
    assert len(images) == 3
    for path in images:
        start = out / "gtFine/train" / path.parent.name / path.name.removesuffix("_leftImg8bit.png")
        assert Image.open(path).format == "PNG"
        for kind in ("labelIds", "instanceIds"):
            assert np.asarray(Image.open(f"{start}_gtFine_{kind}.png")).tolist() == [[1, 2, 3, 0]]


def test_torchvision_finds_vocs_images_as_jpeg(written):
    out = written("voc", images=True)
    stems = (out / "ImageSets/Segmentation/train.txt").read_text().splitlines()
    assert [Image.open(out / f"JPEGImages/{stem}.jpg").format for stem in stems] == ["JPEG"] * 3


def test_a_deep_image_becomes_a_jpeg_as_it_is_shown_and_the_export_says_so(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.repeat([[100, 4000]], 16, axis=1).astype(np.uint16))
    item = Item("a.tif", ImageSource(tmp_path / "a.tif"), np.zeros((1, 32), np.int16))
    report = export("voc", CLASSES, [item], tmp_path / "out", Options(images=True))
    assert np.ptp(Image.open(tmp_path / "out/JPEGImages/a.jpg")) > 200 and "8-bit RGB" in report.notes[0]


def test_cvat_finds_a_row_of_its_table_for_every_grey_value(written):
    out = written("voc", grey=True)
    rows = [line.split(":") for line in (out / "labelmap.txt").read_text("utf-8").splitlines() if line[0] != "#"]
    names = json.loads((out / "dataset_meta.json").read_text())["labels"]
    assert {len(row) for row in rows} == {4} and len({row[1] for row in rows}) == len(rows) == len(names)
    values = np.asarray(Image.open(out / "SegmentationClass/a.png"))[0]
    assert [names[value] for value in values] == ["background", "a:b", "# old road", "ignored"]


def test_colour_masks_come_with_the_archive_that_cvat_takes(written):
    out = written("colour", images=True)
    with zipfile.ZipFile(out / "cvat.zip") as archive:
        stems = archive.read("ImageSets/Segmentation/default.txt").decode().splitlines()
        assert stems == ["a", "x/y/b", "z/y/b"] and "labelmap.txt" in archive.namelist()
        assert all(archive.read(f"SegmentationClass/{s}.png") == (out / f"masks/{s}.png").read_bytes() for s in stems)


def test_labelme_gets_pictures_of_planes_that_it_could_not_open(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 1, 4), np.uint8), imagej=True, metadata={"axes": "ZYX"})
    export("labelme", CLASSES, [Item("a.tif", ImageSource(tmp_path / "a.tif", 1), LABELS)], tmp_path / "out")
    picture = json.loads((tmp_path / "out/a_plane0002.json").read_text())["imagePath"]
    assert Image.open(tmp_path / "out" / picture).size == (4, 1)
