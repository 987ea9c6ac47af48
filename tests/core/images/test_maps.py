import math
from itertools import pairwise

import numpy as np
import pyproj
import pytest
import rasterio
import tifffile
from affine import Affine
from PIL import Image

from likewise.core.errors import LikewiseError
from likewise.core.images import absent, intensity_range, open_image, read_image
from likewise.core.measure import measure_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
BANDS = np.random.default_rng(0).integers(1, 200, (3, 64, 96)).astype(np.uint8)


def create(path, bands, **options):
    count, height, width = bands.shape
    return rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **options)


def write(path, bands, **options):
    with create(path, bands, **options) as dataset:
        dataset.write(bands)
    return open_image(path)


def geodesic_area(crs, transform, top, left, bottom, right):
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    ring = np.concatenate([np.linspace(a, b, 50) for a, b in pairwise(corners)])
    places = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*transform @ ring.T)
    return abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*places)[0])


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:3857", Affine(1, 0, 1e6, 0, -1, 8.4e6)),
        ("EPSG:3857", Affine(9e4, 0, 0, 0, -9e4, 1.2e7)),
        ("EPSG:4326", Affine(1e-6, 0, 10, 0, -1e-6, 60)),
        ("EPSG:4326", Affine(1, 0, 100, 0, -1, 90)),
        ("EPSG:4807", Affine(1e-3, 0, 1, 0, -1e-3, 52)),  # in grads
        ("EPSG:32633", Affine(0.5, 0.2, 3e5, 0.1, -0.5, 5e6)),
        ("EPSG:2263", Affine(2, 0, 1e6, 0, -2, 2e5)),  # in feet
        ("EPSG:3413", Affine(2e4, 0, -1e6, 0, -2e4, 2e5)),  # round the pole
        ("EPSG:27700+5701", Affine(5, 0, 4e5, 0, -5, 3e5)),
        ("+proj=merc +lat_ts=20 +ellps=intl +towgs84=1,2,3", Affine(5, 0, 0, 0, -5, 7e6)),
    ],
)
def test_areas_are_those_on_the_ground(crs, transform, tmp_path):
    labels = np.zeros((64, 96), np.int16)
    boxes = (2, 5, 12, 30), (40, 50, 60, 90)
    for top, left, bottom, right in boxes:
        labels[top:bottom, left:right] = 1
    size = write(tmp_path / "a.tif", BANDS, crs=crs, transform=transform).pixel_size
    found, expected = (
        measure_image("a", labels, "ab", pixel_size=size),
        [geodesic_area(crs, transform, *b) for b in boxes],
    )
    assert (found.areas[1].area, found.areas[1].unit) == (pytest.approx(sum(expected), rel=2e-3), "m²")
    assert [row.area for row in found.objects if row.name == "b"] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("name", "world"), [("a.tif", "a.tfw"), ("a.JPG", "a.JGW"), ("a.png", "a.wld")])
def test_a_world_file_places_an_image(name, world, tmp_path):
    Image.fromarray(BANDS[0]).save(tmp_path / name)
    north = 6378137 * math.log(math.tan(math.radians(75)))
    (tmp_path / world).write_text(f"\ufeff2,0\r\n0\r\n0\r\n-2\r\n101\r\n{north - 1}\r\n\r\n", encoding="utf-8")
    assert open_image(tmp_path / name).pixel_size == (2, 2, "map unit")
    (tmp_path / "a.prj").write_text(pyproj.CRS(3857).to_wkt("WKT1_ESRI"))
    image = open_image(tmp_path / name)
    assert image.georeference.transform.almost_equals(Affine(2, 0, 100, 0, -2, north))
    assert image.pixel_size == (pytest.approx(1, abs=0.01), pytest.approx(1, abs=0.01), "m")
    (tmp_path / world).write_text("2 0 0")
    with pytest.raises(LikewiseError, match=f"{world}: a world file has six"):
        open_image(tmp_path / name)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_image_keeps_its_place(orientation, tmp_path):
    stored = np.zeros((6, 9), np.uint8)
    stored[1, 2] = 1
    tifffile.imwrite(tmp_path / "a.tif", stored, extratags=[(274, "H", 1, orientation)])
    (tmp_path / "a.tfw").write_text("2\n0\n0\n-2\n100\n50")
    image = open_image(tmp_path / "a.tif")
    [[row, column]] = np.argwhere(image.read())
    assert image.georeference.transform @ (column + 0.5, row + 0.5) == pytest.approx((104, 48))


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("float32", np.nan), ("float32", float(np.finfo("f4").min)), ("int16", 32767), ("uint8", None)],
)
def test_tiles_that_a_sparse_file_leaves_out_are_absent(dtype, nodata, tmp_path):
    tiles = {"tiled": True, "blockxsize": 32, "blockysize": 32, "sparse_ok": True}
    with create(tmp_path / "a.tif", BANDS.astype(dtype), nodata=nodata, **tiles) as dataset:
        dataset.write(BANDS[:, :32, :32].astype(dtype), window=((0, 32), (32, 64)))
    assert np.array_equal(np.argwhere(~absent(read_image(tmp_path / "a.tif")))[[0, -1]], [[0, 32], [31, 63]])


@pytest.mark.parametrize(("count", "ragged"), [(1, False), (3, False), (3, True)])
def test_lerc_keeps_nan(count, ragged, tmp_path):
    bands = BANDS[:count].astype(np.float32)
    bands[:, :5], bands[0, 40] = np.nan, np.nan if ragged else 1
    pixels = write(tmp_path / "a.tif", bands, compress="lerc_zstd").read()
    assert np.array_equal(np.atleast_3d(pixels.data), np.moveaxis(bands, 0, 2), equal_nan=True)
    assert absent(pixels).sum() == 96 * (5 + ragged)


@pytest.mark.parametrize("fill", [np.finfo("f4").min, 9.96921e36, -9999])
def test_an_undeclared_fill_value_is_absent(fill, tmp_path):
    bands = BANDS[:1] - np.float32(20_000)
    bands[:, :, :4] = fill
    assert np.array_equal(write(tmp_path / "a.tif", bands)[:, :].mask, bands[0] == np.float32(fill))


def test_jpeg_bands_that_are_stored_apart(tmp_path):
    image = write(tmp_path / "a.tif", BANDS, compress="jpeg", interleave="band")
    with rasterio.open(image.path) as dataset:
        assert np.abs(image.read().astype(int) - np.moveaxis(dataset.read(), 0, 2)).max() <= 1


def test_near_infrared_that_gdal_tags_as_alpha_is_kept_with_its_name(tmp_path):
    bands = np.concatenate([BANDS, BANDS[:1] // 100])
    with create(tmp_path / "a.tif", bands) as dataset:
        dataset.write(bands)
        dataset.descriptions = "red", "green", "blue", "R&D"
    image = open_image(tmp_path / "a.tif")
    assert absent(image.read()) is None and image.header.channel_names == ("red", "green", "blue", "R&D")


def test_an_undeclared_fill_of_integers_does_not_flatten_the_rest(tmp_path):
    bands = BANDS[:1].astype(np.int16)
    bands[:, :, :4] = -32768
    assert np.ravel(intensity_range(write(tmp_path / "a.tif", bands))) == pytest.approx([1, 199])


@pytest.mark.parametrize(("keys", "size"), [((3076, 0, 1, 9002), (0.3048, 0.3048, "m")), ((), (1, 1, "map unit"))])
def test_a_local_grid_has_the_unit_that_its_keys_give(keys, size, tmp_path):
    keys = (1, 1, 0, 1 + len(keys) // 4, 1024, 0, 1, 1, *keys)
    tags = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 5, 9, 0)), (34735, "H", len(keys), keys)]
    tifffile.imwrite(tmp_path / "a.tif", BANDS[0], extratags=tags)
    assert open_image(tmp_path / "a.tif").pixel_size == size
