import json
import os
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from likewise.core.errors import LikewiseError
from likewise.core.images import (
    absent,
    find_images,
    open_image,
    read_image,
    skipped_note,
    source,
    thumbnail,
    tiff_page,
    tiff_streams,
    to_rgb8,
)

PIXELS = np.random.default_rng(0).integers(0, 40, (150, 170, 3)).cumsum(1).astype(np.uint16)
LAYOUTS = [
    {},
    {"rowsperstrip": 7, "byteorder": ">"},
    {"tile": (32, 48), "compression": "lzw", "bigtiff": True},
    {"tile": (16, 16)},
    {"rowsperstrip": 9, "compression": "zstd"},
    {"rowsperstrip": 150, "compression": "zlib", "predictor": True, "byteorder": ">"},
    {"rowsperstrip": 150, "compression": "lzw", "predictor": True},
    {"rowsperstrip": 100, "compression": "lzw", "planarconfig": "separate"},
    {"rowsperstrip": 150, "compression": "packbits"},
]


@pytest.fixture
def everything_is_huge(monkeypatch):
    monkeypatch.setattr(source, "SMALL_PLANE", 0)
    monkeypatch.setattr(tiff_page, "HUGE_SEGMENT", 20_000)
    monkeypatch.setattr(tiff_streams, "PIECE", 9000)


@pytest.mark.parametrize(("layout", "orientation"), list(zip(LAYOUTS, [*range(1, 9), 1], strict=True)))
def test_any_slice_of_a_lazy_tiff_equals_the_upright_array(layout, orientation, tmp_path, everything_is_huge):
    stored = PIXELS.transpose(2, 0, 1) if "planarconfig" in layout else PIXELS
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extratags=[(274, "H", 1, orientation)], **layout)
    channels = [Image.fromarray(PIXELS[..., c]) for c in range(3)]
    for channel in channels:
        channel.getexif()[274] = orientation
    expected = np.dstack([ImageOps.exif_transpose(channel) for channel in channels])
    image, rng = open_image(tmp_path / "a.tif"), np.random.default_rng(1)
    assert np.array_equal(read_image(tmp_path / "a.tif"), expected)
    for _ in range(20):
        index = tuple(slice(*sorted(rng.integers(0, 180, 2)), rng.integers(1, 20)) for _ in range(2))
        assert np.array_equal(image[index], expected[index])


def test_overviews_serve_steps_and_are_not_planes(tmp_path, everything_is_huge):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(np.full((256, 256), 1, np.uint8), tile=(64, 64), metadata=None)
        writer.write(np.full((128, 128), 2, np.uint8), tile=(64, 64), subfiletype=1, metadata=None)
    image = open_image(tmp_path / "a.tif")
    assert (image.planes, image[:9, :9].max(), image[::3, ::3].min(), image[::3, ::3].shape) == (1, 1, 2, (86, 86))


def test_a_twelve_bit_image_is_visible(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[..., 0])
    assert 90 < to_rgb8(read_image(tmp_path / "a.tif")).mean() < 160


@pytest.mark.parametrize(("extra", "channels", "missing"), [("unspecified", 4, False), ("unassalpha", 3, True)])
def test_a_fourth_band_is_data_unless_it_is_alpha(extra, channels, missing, tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.arange(24, dtype="u1").reshape(2, 3, 4) // 4, photometric="rgb", extrasamples=[extra]
    )
    pixels = read_image(tmp_path / "a.tif")
    assert pixels.shape == (2, 3, channels)
    assert absent(pixels).tolist() == [[True, False, False], [False] * 3] if missing else absent(pixels) is None


def test_odd_names_open_and_junk_is_not_listed(tmp_path):
    for name in ("a b/é 猫.jpg", "B.JPG", "._B.JPG", "Thumbs.db", "__MACOSX/x.png", ".git/x.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (3, 2), (1, 2, 3)).save(tmp_path / name, "PNG")
    (tmp_path / "a b/loop").symlink_to(tmp_path)
    assert list(find_images(tmp_path)) == ["B.JPG", "a b/é 猫.jpg"]
    assert read_image(tmp_path / "a b/é 猫.jpg")[0, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_truncated_image_is_named(suffix, kept, tmp_path):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(PIXELS.astype(np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(LikewiseError, match=f"cut.{suffix}"):
        read_image(path)


@pytest.mark.parametrize("side", [60_000, 2_000_000])
def test_a_small_file_that_declares_a_huge_image_is_refused_on_opening(side, tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "a.png")
    data = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8), np.uint8), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(side)
    for name in ("a.png", "a.tif"):
        with pytest.raises(LikewiseError, match=r"limit|truncated"):
            open_image(tmp_path / name)


def test_public_pngs(shared):
    folder = shared / "formats/pngsuite"
    for path in folder.glob("*.png"):
        pixels, image = read_image(path), open_image(path)
        assert (pixels.shape, pixels.dtype) == (image.shape, np.uint16 if path.stem.endswith("16") else np.uint8)
    for path in (folder / "expected_rgba").iterdir():
        expected, pixels = (
            np.reshape(json.loads(path.read_text()), (32, 32, 4)),
            read_image(folder / f"{path.stem}.png"),
        )
        assert (np.atleast_3d(np.ma.getdata(pixels)) == expected[..., :3]).all()
        assert np.array_equal(np.atleast_3d(np.ma.getmaskarray(pixels))[..., 0], expected[..., 3] == 0)


@pytest.mark.parametrize(
    ("first", "others", "tolerance"),
    [
        ("exif/Landscape_1.jpg", "Landscape_[2-8].jpg", 5),
        ("tiff_misc/pillow/16bit.cropped.tif", "16bit.[Md]*", 0),
        ("tiff_misc/pillow/hopper.tif", "hopper_*.tif", 0),
        ("tiff_misc/pillow/hopper.webp", "hopper_orientation_6.webp", 3),
        ("tiff_misc/pillow/tiff_16bit_RGB.tiff", "tiff_strip_planar*", 0),
        ("tiff_misc/pillow/g4_orientation_1.tif", "g4_orientation_6.tif", 1),
        ("tiff_misc/pillow/pil_sample_cmyk.jpg", "tiff_strip_cmyk_jpeg.tif", 1),
    ],
)
def test_public_files_of_one_picture_agree(first, others, tolerance, shared):
    path = shared / "formats" / first
    expected = read_image(path).astype(np.float32)
    assert max(np.abs(read_image(other) - expected).mean() for other in path.parent.glob(others)) <= tolerance


def test_public_tiffs(shared):
    folder = shared / "formats/tiff_misc"
    for name, (planes, shape, dtype, low) in {
        "pillow/16bit.cropped.tif": (1, (64, 64), "uint16", 291),
        "pillow/16bit.s.tif": (1, (10, 10), "int16", 0),
        "pillow/10ct_32bit_128.tiff": (1, (128, 128), "float32", -3.14094),
        "pillow/tiff_16bit_RGB.tiff": (1, (40, 100, 3), "uint16", 0),
        "pillow/tiff_adobe_deflate.tif": (1, (374, 278, 3), "uint8", 0),
        "skimage/multipage.tif": (2, (15, 10), "uint8", 0),
        "skimage/multipage_rgb.tif": (2, (10, 10, 3), "float64", 0.00265),
        "ome/multi-channel.ome.tif": (1, (167, 439, 3), "int8", -1),
        "ome/z-series.ome.tif": (5, (167, 439), "int8", -1),
    }.items():
        image = open_image(folder / name)
        assert (image.planes, image.shape, image.dtype) == (planes, shape, dtype)
        assert image[:, :].min() == pytest.approx(low, abs=1e-4)
    pages = [read_image(folder / "pillow/multipage.tiff", plane) for plane in range(3)]
    assert [(len(page), *page[0, 0]) for page in pages] == [(10, 0, 128, 0), (10, 255, 0, 0), (20, 0, 0, 255)]
    assert read_image(folder / "pillow/pil_sample_cmyk.jpg").mean((0, 1)) == pytest.approx((30, 5, 7), abs=1)
    assert 0 < absent(read_image(folder / "pillow/transparent.webp")).mean() < 1


@pytest.mark.parametrize(
    ("shape", "options", "planes"),
    [
        ((48, 64, 2), {}, 1),
        ((48, 64, 5), {"compression": "zlib"}, 1),
        ((48, 64, 40), {"metadata": {"axes": "YXC"}}, 1),
        ((5, 48, 64), {}, 5),
        ((48, 30, 30), {}, 48),
    ],
)
def test_an_array_saved_with_its_channels_last_is_one_image(shape, options, planes, tmp_path):
    array = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", array, **options)
    image = open_image(tmp_path / "a.tif")
    assert image.planes == planes and np.array_equal(image.read(), array if planes == 1 else array[0])


def test_a_jpeg_too_small_for_the_size_it_declares_is_refused_but_a_blank_one_is_not(tmp_path):
    Image.new("L", (4000, 4000)).save(tmp_path / "a.jpg", progressive=True, optimize=True)
    assert open_image(tmp_path / "a.jpg").shape == (4000, 4000)
    declared = (tmp_path / "a.jpg").read_bytes().replace(b"\x0f\xa0\x0f\xa0", b"\x4f\xa0\x4f\xa0", 1)
    (tmp_path / "b.jpg").write_bytes(declared)
    with pytest.raises(LikewiseError, match="too little data"):
        open_image(tmp_path / "b.jpg")


def test_the_thumbnail_of_a_big_jpeg_is_upright(tmp_path):
    pixels, exif = np.zeros((1200, 2000, 3), np.uint8), Image.Exif()
    pixels[:600], exif[0x0112] = 255, 6
    Image.fromarray(pixels).save(tmp_path / "turned.jpg", exif=exif)
    small, whole = thumbnail(open_image(tmp_path / "turned.jpg"), 100), read_image(tmp_path / "turned.jpg")
    assert small.shape == (100, 60, 3) and np.abs(small.astype(int) - whole[10::20, 10::20]).mean() < 3


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_fourth_channel_that_tifffile_tags_as_alpha_is_told_by_its_values(dtype, tmp_path):
    array = np.random.default_rng(0).integers(1, 200, (40, 56, 4)).astype(dtype)
    array[:20, :, 3] = 0
    for name, saved in (("last.tif", array), ("first.tif", array.transpose(2, 0, 1))):
        tifffile.imwrite(tmp_path / name, saved)
        pixels = read_image(tmp_path / name)
        assert absent(pixels) is None and np.array_equal(pixels, array)
    array[20:, :, 3] = 1 if dtype == "float32" else np.iinfo(dtype).max
    tifffile.imwrite(tmp_path / "clear.tif", array)
    assert read_image(tmp_path / "clear.tif").mask.mean((0, 1)).tolist() == [0.5] * 3


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("shape", "axes"), [((3,), "Z"), ((4,), "T"), ((2, 3), "TZ")])
def test_three_or_four_named_planes_are_not_colours(shape, axes, tmp_path):
    array = np.random.default_rng(0).integers(0, 9, (*shape, 8, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", array, metadata={"axes": f"{axes}YX"})
    image = open_image(tmp_path / "a.tif")
    assert image.header.stack == tuple(zip(axes, shape, strict=True))
    assert np.array_equal([image.at(n).read() for n in range(image.planes)], array.reshape(-1, 8, 9))


def test_spacing_comes_in_one_unit(tmp_path):
    array = np.zeros((2, 5, 2, 8, 9), np.uint8)
    ome = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm", "PhysicalSizeZ": 0.002}
    ome |= {"PhysicalSizeZUnit": "mm", "TimeIncrement": 2, "TimeIncrementUnit": "min", "Channel": {"Name": ["a", "b"]}}
    fiji = {"unit": "um", "yunit": "nm", "spacing": 2, "finterval": 120, "Labels": ["a", "b"] * 10}
    tifffile.imwrite(tmp_path / "a.ome.tif", array, metadata={"axes": "TZCYX"} | ome)
    tifffile.imwrite(tmp_path / "b.tif", array, imagej=True, resolution=(2, 1 / 250), metadata={"axes": "TZCYX"} | fiji)
    for name in ("a.ome.tif", "b.tif"):
        image = open_image(tmp_path / name, 7)
        assert (image.pixel_size, image.header.plane_spacing) == ((0.5, 0.25, "µm"), 2)
        assert (image.header.frame_interval, image.header.channel_names) == (120, ("a", "b"))
        assert (image.position, image.along(), image.along("T")) == ({"T": 1, "Z": 2}, range(5, 10), range(2, 12, 5))


def test_what_cannot_be_read_is_counted_and_named(tmp_path, monkeypatch):
    for name in ("a.png", "b.HEIC", "notes.txt", "closed/c.png", "open/d.png", "open/e.dcm"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "f.png").symlink_to(tmp_path / "gone.png")
    scandir, skipped = os.scandir, []

    def guarded(path):
        if path.name == "closed":
            raise PermissionError(13, "Access is denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert list(find_images(tmp_path, skipped)) == ["a.png", "open/d.png"]
    assert all(part in skipped_note(skipped) for part in ("4 files", "b.HEIC", "e.dcm", "f.png", "closed/ (Access"))
