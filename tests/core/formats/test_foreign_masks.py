"""Masks as other tools save and name them."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import survey
from likewise.core.formats.names import pair
from likewise.core.metrics import evaluate

BLOCK = np.pad(np.ones((10, 14), np.uint8), [(4, 10), (6, 20)])
WHITE, BLACK = BLOCK * 255, BLOCK * 0
RAMP = np.arange(256).repeat(3).reshape(256, 3)


def noise(seed=0):
    return np.random.default_rng(seed).integers(0, 255, (*BLOCK.shape, 3), np.uint8)


def picture(values, palette=None, **options):
    def write(folder):
        image = Image.fromarray(values)
        if palette is not None:
            image.putpalette(np.uint8(palette).tobytes())
        image.save(folder / "x.png", **options)

    return write


def tiff(values, **options):
    return lambda folder: tifffile.imwrite(folder / "x.tif", values, **options)


def array(values, name="x.npy"):
    return lambda folder: np.save(folder / name, values)


@pytest.fixture
def read(tmp_path, save):
    def read(write, names=("background", "cell"), **options):
        if not (tmp_path / "images").exists():
            save(tmp_path / "images/x.jpg", noise())
        (tmp_path / "masks").mkdir()
        write(tmp_path / "masks")
        found = survey(tmp_path / "masks", tmp_path / "images", classes=names and make_classes(names), **options)
        return np.squeeze([np.asarray(entry.read()) for entry in found.entries])

    return read


@pytest.mark.parametrize("names", [("background", "cell"), ("cell",), None])
@pytest.mark.parametrize(
    "write",
    [
        picture(WHITE, RAMP[::-1]),
        picture(WHITE, RAMP * [1, 0, 0]),
        picture(1 - BLOCK, [[255] * 3, [0] * 3]),
        picture(np.dstack([BLACK, BLACK, BLACK, WHITE])),
        picture(np.dstack([WHITE, WHITE])),
        picture(np.dstack([WHITE, WHITE, WHITE, BLACK])),
        tiff(WHITE, photometric="palette", colormap=np.uint16(RAMP[::-1].T * 256)),
        lambda folder: Image.fromarray(WHITE).save(folder / "x_mask.gif"),
        lambda folder: imagecodecs.imwrite(folder / "x.png", np.dstack([BLOCK * np.uint16(65535)] * 4)),
        tiff(WHITE.astype(np.float32)),
        tiff(WHITE.astype(np.int16)),
        tiff(np.stack([255 - WHITE, WHITE]), imagej=True, metadata={"axes": "CYX"}),
        array(WHITE.astype(np.int64)),
        array(np.dstack([1 - BLOCK, BLOCK])),
    ],
)
def test_a_binary_mask_in_any_form(write, names, read):
    assert np.array_equal(read(write, names), BLOCK)


def test_ids_survive_an_optimiser_that_reorders_them_in_a_palette(read):
    assert np.array_equal(read(picture(1 - BLOCK, [[2] * 3, [0] * 3]), "abc"), BLOCK * 2)


def test_transparency_among_several_classes_is_unlabelled(read):
    ids = BLOCK.copy()
    ids[5] = 0
    assert np.array_equal(read(picture(np.dstack([ids, WHITE]))), np.where(BLOCK, ids, np.int16(-1)))


def test_a_transparent_palette_entry_that_is_no_class_is_unlabelled(read):
    assert np.array_equal(read(picture(7 - 6 * BLOCK, RAMP * [1, 0, 1], transparency=7)), 2 * BLOCK.astype(int) - 1)


def test_the_last_of_four_classes_channels_is_not_alpha(read):
    ids = (np.arange(BLOCK.size).reshape(BLOCK.shape) // 50 % 4).astype(np.uint8)
    assert np.array_equal(read(tiff(np.eye(4, dtype=np.uint8)[ids] * 255), "abcd"), ids)


@pytest.mark.parametrize(
    ("write", "names", "cause"),
    [
        (array(np.dstack([BLOCK, BLOCK])), "ab", "2 channels"),
        (array(np.dstack([BLOCK, BLACK])), "ab", "2 channels"),
        (picture(np.dstack([BLACK, 255 - WHITE])), "ab", "transparent holes"),
        (picture(np.dstack([BLACK, WHITE])), "abc", "transparency"),
        (lambda folder: (folder / "x_Simple Segmentation.h5").touch(), "ab", "in ilastik, choose TIFF"),
        (array({"masks": BLOCK}, "x_seg.npy"), "ab", "pickle, like Cellpose's"),
        (
            lambda f: (f / "a.json").write_text(json.dumps([{"data": {}, "annotations": [{"result": []}]}])),
            "ab",
            "Label Studio",
        ),
    ],
)
def test_refusals_name_the_cause(write, names, cause, read):
    with pytest.raises(LikewiseError, match=cause):
        read(write, names)


@pytest.mark.parametrize("count", [3, 4])
def test_planes_that_are_tagged_as_colour(count, read, tmp_path):
    stack = np.stack([np.roll(BLOCK, 3 * plane, axis=1) for plane in range(count)])
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "images/x.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    assert np.array_equal(read(tiff(stack, photometric="rgb", planarconfig="separate")), stack)


@pytest.mark.parametrize(
    ("mask", "image"),
    [
        ("a_Simple Segmentation", "a.png"),
        ("a_Simple Segmentation Stage 2", "a.png"),
        ("a_cp_masks", "a.tif"),
        ("a_masks", "a_img.tif"),
        ("a_img_cp_masks", "a_img.tif"),
        ("a-labels.ome", "a.ome.tif"),
        ("a.tif-labels", "a.tif"),
        ("a [x=0,y=0,w=9,h=9]-labelled", "a [x=0,y=0,w=9,h=9].png"),
        ("a - Labels [1]", "a.png"),
        ("a/Labels", "a.png"),
        ("Mask of a", "a.tif"),
        ("mask_07", "img_07.png"),
    ],
)
def test_other_tools_default_names(mask, image):
    assert pair([mask, "Labels"], [image, "b.png", "img_08.png"]) == [(image, None), None]


def test_ilastik_counts_classes_from_one(read, save):
    labels = read(lambda folder: save(folder / "x_Simple Segmentation.tiff", BLOCK + 1), "abc")
    assert np.array_equal(labels, BLOCK)


def test_a_mask_with_zeros_is_not_ilastiks_whatever_its_name(read, save):
    assert np.array_equal(read(lambda folder: save(folder / "x_Simple Segmentation.tiff", BLOCK)), BLOCK)


def test_cellposes_other_files_are_neither_masks_nor_images(tmp_path, save):
    for name, values in (
        ("a.tif", noise()),
        ("a_cp_masks.png", BLOCK),
        ("a_flows.tif", noise(1)),
        ("b_dp.tif", noise()),
    ):
        save(tmp_path / name, values)
    np.save(tmp_path / "a_seg.npy", {"masks": BLOCK})
    found = survey(tmp_path, tmp_path)
    assert found.not_images == ["a_cp_masks.png", "a_flows.tif"] and len(found.entries[0].objects()) == 1


def test_photos_that_are_named_like_masks_stay_images(tmp_path, save):
    for seed, name in enumerate(["eye1_L.png", "eye1_R.png", "eye2.png", "eye2_L.png", "eye3.png", "eye3_L.jpg"]):
        save(tmp_path / name, noise(seed))
    save(tmp_path / "flat_L.png", BLACK)
    save(tmp_path / "eye1_L_mask.png", BLOCK)
    save(tmp_path / "eye1_R_gt.png", BLOCK)
    found = survey(tmp_path, tmp_path)
    assert found.not_images == ["eye1_L_mask.png", "eye1_R_gt.png"]
    assert [entry.name for entry in found.entries] == ["eye1_L.png", "eye1_R.png"]


@pytest.mark.parametrize("grid", ["shifted", "finer", "degrees", "elsewhere"])
def test_a_georeferenced_mask_lands_where_the_map_puts_it(grid, read, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    from rasterio.warp import calculate_default_transform, reproject

    def write(path, values, transform, crs="EPSG:32633"):
        size = {"height": values.shape[0], "width": values.shape[1], "count": 1, "dtype": "uint8"}
        with rasterio.open(path, "w", transform=transform, crs=crs, **size) as file:
            file.write(values, 1)

    home, expected = rasterio.Affine(2, 0, 400_000, 0, -2, 5e6), BLOCK.astype(int)
    (tmp_path / "images").mkdir()
    write(tmp_path / "images/x.tif", BLOCK, home)
    if grid == "elsewhere":
        with pytest.raises(LikewiseError, match="outside the extent"):
            read(lambda folder: write(folder / "x.tif", BLOCK, home @ home.translation(500, 0)))
        return
    if grid == "shifted":
        mask, expected[:, :3] = (np.roll(BLOCK, -3, axis=1), home @ home.translation(3, 0)), -1
    elif grid == "finer":
        mask = BLOCK.repeat(3, 0).repeat(3, 1), home @ home.scale(1 / 3)
    else:
        bounds = rasterio.transform.array_bounds(*BLOCK.shape, home)
        transform, width, height = calculate_default_transform("EPSG:32633", "EPSG:4326", 400, 240, *bounds)
        grids = {"src_transform": home, "src_crs": "EPSG:32633", "dst_transform": transform, "dst_crs": "EPSG:4326"}
        mask = reproject(BLOCK, np.zeros((height, width), np.uint8), **grids)[0], transform, "EPSG:4326"
    assert np.array_equal(read(lambda folder: write(folder / "x.tif", *mask)), expected)
    assert evaluate(tmp_path / "masks", tmp_path / "images", ["background", "cell"]).summary()["miou"] == 100
