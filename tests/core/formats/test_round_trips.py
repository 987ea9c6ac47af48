import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image

from likewise.core.classes import make_classes
from likewise.core.formats import IMPORT_FORMATS, Item, Options, export
from likewise.core.images import ImageSource, find_images, open_image, read_image

CLASSES = make_classes(["sky", "road", "car"])
AWKWARD = ["<b>x</b>", "=1+1", "a:b", "../x", "# no", "Void", "no", "1 2 3", "é 猫"]


def named(classes, labels, format=None):
    """YOLO has no way to say unlabelled, so there it comes back as background."""
    return np.array([*(entry.name for entry in classes), "background" if format == "yolo" else ""])[labels]


@pytest.mark.parametrize("options", [Options(), Options(grey=True, images=True, validation=0.5)], ids=["plain", "all"])
@pytest.mark.parametrize("format", IMPORT_FORMATS)
def test_every_pixel_returns_and_the_layout_is_recognised(format, options, tmp_path, items_for, ragged, read_all):
    names = ["a/1.png", "b/1.png", "1.jpg", "1.png", "1.jpg.png", "é 猫.JPG", "x_mask.png", "train/2.png", "val/2.png"]
    names += ["raw/3.png", "labelled/4.png", "unlabelled/4.png"]
    truth = {name: ragged(seed) for seed, name in enumerate(names)}
    report = export(format, CLASSES, items_for(truth), tmp_path / "out", replace(options, exact=True))
    found, back = read_all(tmp_path / "out", tmp_path / "images")
    assert not report.failed and not found.unmatched
    assert found.format == format
    assert back.keys() == truth.keys()
    for name, labels in truth.items():
        assert np.array_equal(back[name], named(CLASSES, labels, format)), name


@pytest.mark.parametrize("format", IMPORT_FORMATS)
def test_an_export_with_copies_is_a_data_set_on_its_own(format, tmp_path, items_for, ragged, read_all):
    truth = {f"{n}.jpg": ragged(n) for n in range(4)}
    export(format, CLASSES, items_for(truth), tmp_path / "out", Options(images=True, validation=0.5, exact=True))
    _, back = read_all(tmp_path / "out", tmp_path / "out")
    by_number = {name.rpartition("/")[2][0]: labels for name, labels in back.items()}
    assert len(back) == 4
    assert all(np.array_equal(by_number[name[0]], named(CLASSES, labels, format)) for name, labels in truth.items())


@pytest.mark.parametrize("names", [AWKWARD, [f"c{n}" for n in range(300)]], ids=["awkward", "300"])
@pytest.mark.parametrize("format", IMPORT_FORMATS)
def test_class_names_and_many_classes_survive(format, names, tmp_path, items_for, read_all):
    classes = make_classes(names)
    labels = (np.arange(21 * 15).reshape(21, 15) % (len(names) + 1) - 1).astype(np.int16)
    export(format, classes, items_for({"a.png": labels}), tmp_path / "deep" / "out")
    found, back = read_all(tmp_path / "deep" / "out", tmp_path / "images")
    assert [entry.name for entry in found.classes if not entry.background] == names
    assert np.array_equal(back["a.png"], named(classes, labels, format))
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]


@pytest.mark.parametrize("format", IMPORT_FORMATS)
def test_planes_of_a_stack_return(format, tmp_path, ragged, read_all):
    path = tmp_path / "images" / "cells.tif"
    path.parent.mkdir()
    tifffile.imwrite(path, np.ones((3, 2, 23, 31), np.uint16), imagej=True, metadata={"axes": "ZCYX"})
    items = [Item("cells.tif", ImageSource(path, plane), ragged(plane)) for plane in (0, 2)]
    export(format, CLASSES, items, tmp_path / "out", Options(images=True, exact=True))
    _, back = read_all(tmp_path / "out", tmp_path / "images")
    for plane in (0, 2):
        assert np.array_equal(back["cells.tif", plane], named(CLASSES, ragged(plane), format))
    assert ("cells.tif", 1) not in back or (back["cells.tif", 1] == "").all()


@pytest.mark.parametrize("format", ["yolo", "labelme", "coco"])
@pytest.mark.parametrize("seed", range(6))
def test_polygons_keep_holes_and_islands_and_leave_out_the_background(
    format, seed, tmp_path, items_for, ragged, read_all
):
    classes = make_classes(["background", "cell", "dust"])
    labels = ragged(seed, unlabelled=format != "yolo")
    export(format, classes, items_for({"a.png": labels}), tmp_path / "out", Options(coco="polygons", exact=True))
    _, back = read_all(tmp_path / "out", tmp_path / "images")
    assert np.array_equal(back["a.png"], named(classes, labels))
    if format == "yolo":
        assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"] == {0: "cell", 1: "dust"}
    elif format == "labelme":
        assert "background" not in (tmp_path / "out/a.json").read_text()
    else:
        assert [c["name"] for c in json.loads((tmp_path / "out/annotations.json").read_text())["categories"]] == [
            "cell",
            "dust",
        ]


@pytest.mark.filterwarnings("ignore:__array__ implementation")
@pytest.mark.parametrize("style", ["rle", "counts", "polygons"])
def test_pycocotools_reads_the_same_pixels_under_the_imported_ids(style, tmp_path, items_for, ragged):
    from pycocotools.coco import COCO

    classes = [replace(entry, category=number) for entry, number in zip(CLASSES, (7, None, 2), strict=True)]
    truth = {f"{seed}.png": ragged(seed) for seed in range(5)} | {"full.png": np.zeros((4, 5))}
    export("coco", classes, items_for(truth), tmp_path / "out", Options(coco=style, exact=True))
    coco = COCO(tmp_path / "out/annotations.json")
    for image in coco.dataset["images"]:
        ids = np.zeros((image["height"], image["width"]), int)
        for annotation in coco.imgToAnns[image["id"]]:
            mask = coco.annToMask(annotation)
            assert mask.sum() == annotation["area"]
            ids += mask * annotation["category_id"]
        assert np.array_equal(ids, np.array([7, 8, 2, 0])[truth[image["file_name"]].astype(int)])


def test_a_mask_is_a_palette_png_of_ids(tmp_path, items_for, ragged):
    export("masks", CLASSES, items_for({"a/x.jpg": ragged(0), "1.jpg": ragged(1), "1.png": ragged(2)}), tmp_path / "o")
    with Image.open(tmp_path / "o/a/x.png") as mask:
        assert mask.mode == "P" and tuple(mask.getpalette()[3:6]) == CLASSES[1].colour
        assert np.array_equal(mask, ragged(0).astype(np.uint8))
    assert (tmp_path / "o/1.jpg.png").exists() and (tmp_path / "o/1.png.png").exists()
    assert (tmp_path / "o/classes.txt").read_text() == "sky\nroad\ncar\n"


@pytest.mark.parametrize(("count", "grey", "mode", "void"), [(3, True, "L", 255), (300, False, "I;16", 65535)])
def test_grey_masks(count, grey, mode, void, tmp_path, items_for):
    classes = make_classes(f"c{n}" for n in range(count))
    export("masks", classes, items_for({"a.png": np.array([[count - 1, -1]])}), tmp_path / "o", Options(grey=grey))
    with Image.open(tmp_path / "o/a.png") as mask:
        assert mask.mode == mode and np.asarray(mask).tolist() == [[count - 1, void]]


def test_our_grey_mask_of_one_class_of_two_is_not_taken_for_black_and_white(tmp_path, items_for, read_all):
    export("masks", CLASSES[:2], items_for({"a.png": np.array([[0, -1]])}), tmp_path / "o", Options(grey=True))
    assert read_all(tmp_path / "o", tmp_path / "images")[1]["a.png"].tolist() == [["sky", ""]]


def test_names_do_not_depend_on_which_images_are_exported(tmp_path, items_for, ragged):
    report = export("masks", CLASSES, items_for({"1.jpg": ragged(0)}), tmp_path / "o", all_names=["1.jpg", "1.png"])
    assert "1.jpg.png" in report.written


def test_classes_of_one_colour_stay_apart_in_colour_masks(tmp_path, items_for, ragged, read_all):
    classes = [replace(entry, colour=(0, 0, 0)) for entry in CLASSES]
    export("colour", classes, items_for({"a.png": ragged(0)}), tmp_path / "o")
    assert np.array_equal(read_all(tmp_path / "o", tmp_path / "images")[1]["a.png"], named(classes, ragged(0)))


def test_the_split_is_stable_as_images_are_added(tmp_path, items_for):
    items = items_for({f"{n}.png": np.zeros((2, 2)) for n in range(100)})
    export("masks", CLASSES, items[:50], tmp_path / "few", Options(validation=0.3))
    export("masks", CLASSES, items, tmp_path / "all", Options(validation=0.3))
    few, every = (set((tmp_path / name / "val.txt").read_text().split()) for name in ("few", "all"))
    assert few == {name for name in every if int(name) < 50}
    assert 20 <= len(every) <= 40


def test_copies_and_masks_are_upright(tmp_path, save):
    stored = np.zeros((16, 32, 3), np.uint8)
    stored[:, :16] = 250
    exif = Image.Exif()
    exif[274] = 6
    image = open_image(save(tmp_path / "images/a.jpg", stored, exif=exif))
    labels = (read_image(image.path)[..., 0] > 128).astype(np.int16)
    export("masks", CLASSES, [Item("a.jpg", image, labels)], tmp_path / "o", Options(images=True))
    with Image.open(tmp_path / "o/images/a.jpg") as copy, Image.open(tmp_path / "o/masks/a.png") as mask:
        assert copy.size == (16, 32) and 274 not in copy.getexif()
        assert np.array_equal(np.asarray(copy)[..., 0] > 128, mask)
    assert list(find_images(tmp_path)) == ["images/a.jpg"]


@pytest.mark.parametrize("format", ["masks", "tiff", "colour", "probabilities"])
def test_rasterio_finds_the_export_in_place_and_nodata_is_unlabelled(format, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    transform = rasterio.Affine(0.5, 0, 500_000, 0, -0.25, 4_100_000)
    pixels = np.full((4, 20, 30), 9, np.uint16)
    pixels[:, :5] = 0
    profile = {"width": 30, "height": 20, "count": 4, "dtype": "uint16", "crs": "EPSG:32633", "nodata": 0}
    with rasterio.open(tmp_path / "a.tif", "w", transform=transform, **profile) as file:
        file.write(pixels)
    probabilities = np.random.default_rng(0).random((20, 30, 3), np.float32)
    item = Item("a.tif", open_image(tmp_path / "a.tif"), np.ones((20, 30), np.int16), probabilities)
    assert item.image.pixel_size == (0.5, 0.25, "m")
    export(format, make_classes(["<b>&amp;", "é 猫", "car"]), [item], tmp_path / "o")
    with rasterio.open(tmp_path / "o/a.tif") as file:
        assert file.transform == transform and file.crs.to_epsg() == 32633
        values = file.read()
        if format == "probabilities":
            assert np.array_equal(values.transpose(1, 2, 0)[5:], probabilities[5:]) and np.isnan(values[:, :5]).all()
            assert file.descriptions == ("<b>&amp;", "é 猫", "car") and np.isnan(file.nodata)
        elif format == "colour":
            assert (values[:, :5] == 0).all() and tuple(values[:, 9, 9]) == CLASSES[1].colour
        else:
            assert file.nodata == 255 and (values[0, :5] == 255).all() and (values[0, 5:] == 1).all()
            assert file.colormap(1)[1][:3] == CLASSES[1].colour


def test_a_stack_keeps_its_axes_and_pixel_size(tmp_path):
    metadata = {"axes": "TZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((2, 5, 8, 9), np.uint8), metadata=metadata)
    items = [Item("a.ome.tif", ImageSource(tmp_path / "a.ome.tif", n), np.full((8, 9), n % 3)) for n in range(10)]
    export("masks", CLASSES, items, tmp_path / "o")
    assert open_image(tmp_path / "o/a.ome.tif").pixel_size == (0.25, 0.5, "µm")
    assert tifffile.imread(tmp_path / "o/a.ome.tif")[..., 0, 0].tolist() == [[0, 1, 2, 0, 1], [2, 0, 1, 2, 0]]


def test_an_overlay_tints_only_labelled_pixels(tmp_path, items_for):
    export("overlay", CLASSES, items_for({"a.png": np.array([[1, -1]])}), tmp_path / "o")
    assert read_image(tmp_path / "o/a.png").tolist() == [[[(90 + c) // 2 for c in CLASSES[1].colour], [90] * 3]]


def test_coco_files_of_several_batches_go_to_the_images_beside_them(tmp_path, items_for, ragged, read_all):
    for seed, batch in enumerate(("may", "june")):
        items = items_for({"1.png": ragged(seed)})
        export("coco", CLASSES, items, tmp_path / "all" / batch, Options(images=True))
    _, back = read_all(tmp_path / "all", tmp_path / "all", names=["may/images/1.png", "june/images/1.png"])
    assert np.array_equal(back["june/images/1.png"], named(CLASSES, ragged(1))) and len(back) == 2


def test_yolo_labels_of_an_image_named_like_a_list_are_read(tmp_path, items_for, read_all):
    export("yolo", CLASSES, items_for({"test.jpg": np.array([[0, 2]])}), tmp_path / "out")
    assert read_all(tmp_path / "out/labels/train", tmp_path / "images")[1]["test.jpg"].tolist() == [["sky", "car"]]


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
@pytest.mark.parametrize("format", ["masks", "colour", "probabilities"])
def test_a_stack_keeps_its_spacing_and_frame_interval(format, axes, tmp_path):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 1.5, "TimeIncrement": 30}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((2, 5, 8, 9), np.uint8), metadata={"axes": axes, **sizes})
    image = open_image(tmp_path / "a.ome.tif")
    items = [Item("a.tif", image.at(n), np.full((8, 9), n % 3), np.ones((8, 9, 3))) for n in range(10)]
    assert not export(format, CLASSES, items, tmp_path / "o").failed
    back = open_image(tmp_path / "o/a.tif").header
    assert (back.stack, back.plane_spacing, back.frame_interval) == (image.header.stack, 1.5, 30)
    assert back.pixel_size == (0.25, 0.25, "µm")


def test_each_scene_keeps_its_own_axes(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for shape, axes in (((2, 8, 9), "ZYX"), ((5, 8, 9), "TYX")):
            file.write(np.zeros(shape, np.uint8), metadata={"axes": axes})
    items = [Item("a.tif", ImageSource(tmp_path / "a.ome.tif", n), np.full((8, 9), n % 3)) for n in range(7)]
    export("masks", CLASSES, items, tmp_path / "o")
    with tifffile.TiffFile(tmp_path / "o/a.tif") as file:
        scenes = [(series.axes, series.asarray()[:, 0, 0].tolist()) for series in file.series]
    assert scenes == [("ZYX", [0, 1]), ("TYX", [2, 0, 1, 2, 0])]
