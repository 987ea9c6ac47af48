"""Stacks' labels, read back with each format's own library."""

import nibabel
import numpy as np
import pytest
import tifffile
import zarr

from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import Item, Options, export, survey, volumes
from likewise.core.images import find_images, open_image
from likewise.core.metrics import evaluate

CLASSES = make_classes(["background", "cell", "dust"])
LABELS = np.random.default_rng(0).integers(-1, 3, (6, 20, 30)).astype(np.int16)
STORED = LABELS.astype(np.uint8)
AFFINE = np.array([[0, 0, 2.5, -40], [-0.5, 0, 0, 12], [0, 0.8, 0, 7], [0, 0, 0, 1]])


def items_of(path):
    image = open_image(path)
    return [Item(path.name, image.at(plane), LABELS[plane], stamp="1") for plane in range(image.planes)]


def imported(source, folder, **options):
    found = survey(source, folder, **options)
    return found, np.array([np.asarray(entry.read()) for entry in found.entries])


@pytest.fixture
def stack(tmp_path):
    def stack(axes="TZYX"):
        sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5, "TimeIncrement": 30}
        (tmp_path / "images").mkdir()
        tifffile.imwrite(
            tmp_path / "images/a.tif",
            STORED.reshape(2, 3, 20, 30),
            ome=True,
            metadata={"axes": axes, **sizes},
            photometric="minisblack",
        )
        return items_of(tmp_path / "images/a.tif")

    return stack


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "images").mkdir()
    nibabel.save(nibabel.Nifti1Image(LABELS.T * np.float32(9.5), AFFINE), tmp_path / "images/a.nii.gz")
    return tmp_path / "images/a.nii.gz"


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
@pytest.mark.parametrize("format", ["ome-zarr", "nifti"])
def test_a_stack_keeps_its_axes_and_spacing(format, axes, stack, tmp_path):
    export(format, CLASSES, stack(axes), tmp_path / "out")
    expected = STORED.reshape(2, 3, 20, 30).swapaxes(0, axes.index("T"))
    if format == "nifti":
        volume = nibabel.load(tmp_path / "out/a.nii.gz")
        assert np.array_equal(np.asarray(volume.dataobj).T, expected)
        assert volume.header.get_zooms() == (0.25, 0.5, 1.5, 30) and volume.header.get_xyzt_units() == ("micron", "sec")
    else:
        group = zarr.open_group(tmp_path / "out/a.ome.zarr", mode="r")
        [about] = group.attrs["multiscales"]
        assert np.array_equal(group["0"][:], expected)
        assert [axis["unit"] for axis in about["axes"]] == ["second", *["micrometer"] * 3]
        assert about["datasets"][0]["coordinateTransformations"] == [{"type": "scale", "scale": [30, 1.5, 0.5, 0.25]}]
    assert np.array_equal(imported(tmp_path / "out", tmp_path / "images")[1], LABELS)


def test_nifti_keeps_the_orientation(scan, tmp_path):
    export("nifti", CLASSES, items_of(scan), tmp_path / "out")
    volume = nibabel.load(tmp_path / "out/a.nii.gz")
    assert np.array_equal(volume.dataobj, STORED.T) and np.array_equal(volume.affine, nibabel.load(scan).affine)


def test_a_nifti_mask_is_turned_to_its_image_and_refused_on_another_grid(scan, tmp_path):
    (tmp_path / "labelsTr").mkdir()
    (tmp_path / "dataset.json").write_text('{"labels": {"background": 0, "liver": 1, "tumour": 2}}')
    mask = nibabel.as_closest_canonical(nibabel.Nifti1Image(STORED.T, AFFINE))
    nibabel.save(mask, tmp_path / "labelsTr/a.nii.gz")
    found, labels = imported(tmp_path / "labelsTr", tmp_path / "images")
    assert (found.format, found.classes[1].name) == ("nifti", "liver") and np.array_equal(labels, LABELS)
    nibabel.save(nibabel.Nifti1Image(STORED.T, AFFINE + np.eye(4, k=3)), tmp_path / "labelsTr/a.nii.gz")
    with pytest.raises(LikewiseError, match="don't line up"):
        imported(tmp_path / "labelsTr", tmp_path / "images")


def test_a_zarr_has_a_pyramid_and_is_replaced_only_while_it_is_unchanged(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(volumes, "_CHUNK", 4)
    items, out = stack(), tmp_path / "images/out"
    export("ome-zarr", CLASSES, items, out)
    assert export("ome-zarr", CLASSES, items, out).kept == ["a.ome.zarr"]
    assert "a.ome.zarr" in export("ome-zarr", make_classes("xyz"), items, out).written
    assert list(find_images(tmp_path / "images")) == ["a.tif"]
    group = zarr.open_group(out / "a.ome.zarr")
    assert np.array_equal(group["3"][0], STORED[:3, ::8, ::8])
    group["0"][0, 0] = 1
    with pytest.raises(LikewiseError, match="was changed since"):
        export("ome-zarr", CLASSES, items, out)


@pytest.mark.parametrize("source", ["set", "set/b.ome.zarr", "set/b.ome.zarr/labels/cells"])
def test_the_labels_inside_a_zarr_go_to_that_image_with_its_origin(source, stack, tmp_path):
    export("ome-zarr", CLASSES, stack(), tmp_path / "out")
    image = zarr.open_group(tmp_path / "set/b.ome.zarr", zarr_format=2)
    image.create_array("0", data=STORED.reshape(2, 3, 20, 30))
    attributes = zarr.open_group(tmp_path / "out/a.ome.zarr").attrs["multiscales"]
    steps = attributes[0]["datasets"][0]["coordinateTransformations"]
    steps.append({"type": "translation", "translation": [0, 3, -2, 8]})
    image.attrs["multiscales"] = attributes
    image.create_group("labels")
    (tmp_path / "out/a.ome.zarr").rename(tmp_path / "set/b.ome.zarr/labels/cells")
    found, labels = imported(tmp_path / source, tmp_path / "set")
    assert found.classes[2].name == "dust" and not found.not_images and np.array_equal(labels, LABELS)
    export("ome-zarr", CLASSES, items_of(tmp_path / "set/b.ome.zarr"), tmp_path / "again")
    [about] = zarr.open_group(tmp_path / "again/b.ome.zarr").attrs["multiscales"]
    assert about["datasets"][0]["coordinateTransformations"] == steps


@pytest.mark.parametrize("format", ["masks", "npy", "objects"])
def test_a_file_for_each_frame(format, stack, tmp_path):
    report = export(format, CLASSES, stack(), tmp_path / "out", Options(frames=True))
    assert sum(name.startswith("a_plane") and not name.endswith(".csv") for name in report.written) == 6
    assert np.array_equal(imported(tmp_path / "out", tmp_path / "images")[1], LABELS)
    export("masks", CLASSES, items_of(tmp_path / "images/a.tif"), tmp_path / "stack")
    for folders in (("out", "stack"), ("stack", "out")):
        scores = evaluate(*(tmp_path / name for name in folders), [entry.name for entry in CLASSES])
        assert (scores.images, scores.summary()["miou"]) == (6, 100)


def test_true_labels_in_another_orientation_are_scored_as_they_lie(scan, tmp_path):
    export("nifti", CLASSES, items_of(scan), tmp_path / "guess")
    (tmp_path / "truth").mkdir()
    nibabel.save(nibabel.as_closest_canonical(nibabel.Nifti1Image(STORED.T, AFFINE)), tmp_path / "truth/a.nii.gz")
    assert evaluate(tmp_path / "truth", tmp_path / "guess", [entry.name for entry in CLASSES]).summary()["miou"] == 100
