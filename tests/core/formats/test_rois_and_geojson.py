"""ImageJ's ROIs and GeoJSON, read back with those formats' own libraries."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.features
import rasterio.warp
import roifile
import shapely
import tifffile

from likewise.core.annotations import Instances, from_numbers
from likewise.core.arrays import Box
from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import Item, Options, export, survey
from likewise.core.images import ImageSource

SHAPE = (90, 130)
BACKGROUND, ROOF = make_classes(["background", "roof"])
COUNTED = [BACKGROUND, replace(ROOF, counted=True)]
GRID = rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_800_000)


def disc(radius, row=44, column=61.3):
    rows, columns = np.indices(SHAPE)
    return np.hypot(rows - row, columns - column) <= radius


def write_map(path, grid=GRID, crs="EPSG:32633"):
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", *SHAPE[::-1], 1, crs, grid, "uint8") as file:
        file.write(np.ones((1, *SHAPE), np.uint8))
    return ImageSource(path)


def write_features(path, *features, **members):
    path.parent.mkdir(exist_ok=True)
    listed = [{"type": "Feature", "geometry": shape.__geo_interface__, "properties": p} for shape, p in features]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": listed} | members))


def features_in(path):
    return json.loads(path.read_text())["features"]


def send(found, format, out):
    items = [Item(each.name, each.image, each.read(), objects=each.objects) for each in found.entries]
    assert not export(format, found.classes, items, out).failed


def test_gdal_finds_buildings_in_place_with_their_holes_areas_and_confidence(tmp_path):
    labels = (disc(30) & ~disc(9)).astype(np.int16)
    probabilities = np.broadcast_to(np.float32([0.25, 0.75]), (*SHAPE, 2))
    item = Item("a.tif", write_map(tmp_path / "a.tif"), labels, probabilities)
    export("geojson", [BACKGROUND, ROOF], [item], tmp_path / "out")
    (feature,) = features_in(tmp_path / "out/a.geojson")
    polygon = shapely.geometry.shape(feature["geometry"])
    assert polygon.is_valid and polygon.exterior.is_ccw and len(polygon.interiors) == 1
    assert len(polygon.exterior.coords) <= 60 and polygon.centroid.x == pytest.approx(15, abs=0.01)
    on_map = rasterio.warp.transform_geom("EPSG:4326", "EPSG:32633", feature["geometry"])
    drawn = rasterio.features.rasterize([on_map], SHAPE, transform=GRID)
    assert (drawn & labels).sum() / (drawn | labels).sum() > 0.97
    area = pytest.approx(labels.sum() / 4, rel=0.002)
    assert feature["properties"] == {"class": "roof", "area": area, "unit": "m²", "confidence": 0.75}


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_ragged_polygons_are_valid(seed, exact, tmp_path):
    labels = (np.random.default_rng(seed).random(SHAPE) < 0.35 + 0.25 * seed).astype(np.int16)
    labels[30:] = labels[:, 40:] = 0
    export(
        "geojson", COUNTED, [Item("a.tif", write_map(tmp_path / "a.tif"), labels)], tmp_path / "o", Options(exact=exact)
    )
    assert all(shapely.geometry.shape(each["geometry"]).is_valid for each in features_in(tmp_path / "o/a.geojson"))
    back = survey(tmp_path / "o", tmp_path, ["a.tif"]).entries[0].read()
    assert (back != labels).sum() <= (0 if exact else 0.03 * labels.sum())


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326", "unnamed"])
def test_one_file_in_another_system_labels_all_the_tiles_that_it_meets(crs, tmp_path):
    for number in range(3):
        write_map(tmp_path / f"tiles/{number}.tif", GRID @ rasterio.Affine.translation(130 * number, 0))
    there = pyproj.Transformer.from_crs(32633, 32633 if crs == "unnamed" else crs, always_xy=True).transform
    roof, far = (shapely.box(x, 5_799_990, x + 10, 5_799_995) for x in (500_060, 510_000))
    shapes = [
        (shapely.transform(each, there, interleaved=False), {"name": "Hall"}) for each in (roof, far, roof.centroid)
    ]
    named = {} if crs == "unnamed" else {"crs": {"type": "name", "properties": {"name": crs}}}
    write_features(tmp_path / "buildings.geojson", *shapes, **named)
    found = survey(tmp_path / "buildings.geojson", tmp_path / "tiles")
    assert [entry.objects()[1].box for entry in found.entries] == [Box(10, 120, 20, 130), Box(10, 0, 20, 10)]
    assert found.classes[0].name == "buildings"
    assert "1 feature outside" in " ".join(found.notes) and "1 feature with no polygon" in " ".join(found.notes)
    send(found, "geojson", tmp_path / "out")
    (back,) = features_in(tmp_path / "out/0.geojson")
    assert back["properties"]["name"] == "Hall" and back["geometry"]["coordinates"][0][0][0] == pytest.approx(
        15, abs=0.01
    )


def test_qupath_keeps_its_classes_and_shapes(tmp_path, save):
    save(tmp_path / "images/a.png", np.zeros(SHAPE, np.uint8))
    properties = {
        "objectType": "annotation",
        "classification": {"name": "Tumor", "color": [200, 0, 0]},
        "isLocked": True,
    }
    write_features(
        tmp_path / "in/a.geojson", (shapely.box(10, 8.25, 30, 20), properties), (shapely.box(0, 0, 5, 5), {})
    )
    found = survey(tmp_path / "in", tmp_path / "images")
    assert [(found.classes[each.label].name, each.area) for each in found.entries[0].objects()] == [
        ("Tumor", 240),
        ("object", 25),
    ]
    send(found, "geojson", tmp_path / "out")
    came, back = (features_in(tmp_path / folder / "a.geojson") for folder in ("in", "out"))
    assert back[0]["geometry"] == came[0]["geometry"] and back[0]["properties"].items() >= properties.items()
    assert back[1]["properties"]["classification"]["name"] == "object"


def test_degrees_are_not_taken_for_pixels(tmp_path, save):
    save(tmp_path / "images/a.png", np.zeros(SHAPE, np.uint8))
    write_features(tmp_path / "a.geojson", (shapely.box(15.001, 52.001, 15.002, 52.002), {}))
    with pytest.raises(LikewiseError, match="degrees"):
        survey(tmp_path / "a.geojson", tmp_path / "images").entries[0].read()


@pytest.mark.parametrize("format", ["rois", "geojson"])
def test_touching_and_split_objects_keep_their_ids_on_the_planes_of_a_stack(format, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 3, 2, *SHAPE), np.uint8), imagej=True, metadata={"axes": "TZCYX"})
    numbers = 7 * (disc(30) & ~disc(20) | disc(3, 5, 5)) + 3 * disc(20)
    objects = from_numbers(numbers, 1)
    items = [
        Item("a.tif", ImageSource(tmp_path / "a.tif", n), np.int16(numbers > 0), objects=lambda: objects)
        for n in (1, 5)
    ]
    export(format, COUNTED, items, tmp_path / "out", Options(exact=True))
    found = survey(tmp_path / "out", tmp_path, ["a.tif"])
    assert [each.objects().ids.tolist() for each in found.entries] == [[], [3, 7], [], [], [], [3, 7]]
    assert np.array_equal(found.entries[5].objects().numbers(Box.whole(SHAPE)), numbers)
    assert (found.entries[0].read() < 0).all()
    if format == "rois":
        places = [(roi.t_position, roi.z_position, roi.composite) for roi in roifile.roiread(tmp_path / "out/a.zip")]
        assert places == [(1, 2, False), (1, 2, True), (2, 3, False), (2, 3, True)]


def test_imagej_shapes_are_filled_by_pixel_centres_and_return_as_they_came(tmp_path, save):
    for name in ("a.png", "b.png"):
        save(tmp_path / "images" / name, np.zeros(SHAPE, np.uint8))
    kinds = roifile.ROI_TYPE
    rois = [
        roifile.ImagejRoi(roitype=kinds.RECT, name="box", top=8, left=10, bottom=20, right=30),
        roifile.ImagejRoi(roitype=kinds.OVAL, name="round", top=24, left=41, bottom=65, right=82, group=2),
        roifile.ImagejRoi(roitype=kinds.LINE, name="ruler", x2=9.0),
    ]
    roifile.roiwrite(tmp_path / "a_rois.zip", rois)
    found = survey(tmp_path / "a_rois.zip", tmp_path / "images")
    box, oval = found.entries[0].objects()
    assert box.box == Box(8, 10, 20, 30) and (oval.runs.to_mask(Box.whole(SHAPE)) != disc(20.5, 44, 61)).sum() <= 8
    assert found.classes[oval.label].name == "group 2" and "1 ROI" in found.notes[0]
    send(found, "rois", tmp_path / "out")
    with zipfile.ZipFile(tmp_path / "out/a.zip") as back:
        assert {name: back.read(name) for name in back.namelist()} == {
            f"{roi.name}.roi": roi.tobytes() for roi in rois[:2]
        }


def test_rois_that_imagej_saved(shared, tmp_path, save):
    save(tmp_path / "a.png", np.zeros((50, 60), np.uint8))
    path = shared / "formats/microscopes/imagej-rois.zip"
    objects = survey(path, tmp_path).entries[0].objects()
    assert isinstance(objects, Instances) and objects.overlap()
    y, x = np.indices((50, 60)) + 0.5
    for each, roi in zip(objects, roifile.roiread(path), strict=True):
        inside = shapely.contains_xy(shapely.Polygon(roi.coordinates()), x + 1e-6, y + 1e-9)
        assert np.array_equal(each.runs.to_mask(Box(0, 0, 50, 60)), inside)


def test_a_stray_zip_beside_masks_is_not_taken_for_rois(tmp_path, save):
    for folder in ("images", "truth"):
        save(tmp_path / folder / "a.png", np.uint8(disc(9)))
    (tmp_path / "truth/download.zip").write_bytes(b"PK cut short")
    assert survey(tmp_path / "truth", tmp_path / "images").format == "masks"
