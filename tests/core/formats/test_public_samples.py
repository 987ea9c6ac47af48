"""Files that other tools wrote, against the readings that come with them."""

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def read(shared, read_all):
    def read(source, images=None, **options):
        found, labels = read_all(shared / "formats" / source, shared / "formats" / (images or source), **options)
        return found, {name.rpartition("/")[2].partition(".")[0]: names for name, names in labels.items()}

    return read


def counts(names, found=None):
    """Pixels by class name, or by category id when the survey is given."""
    ids = {entry.name: entry.category for entry in found.classes} | {"": 0} if found else {}
    return {ids.get(name, name): count for name, count in zip(*np.unique(names, return_counts=True), strict=True)}


def test_camvid(read):
    found, labels = read("camvid/camseq01")
    assert (found.format, len(found.classes), found.not_images) == (
        "colour",
        31,
        ["CamSeq01_Labeled/0016E5_07959_L.png"],
    )
    assert counts(labels["0016E5_07959"]).items() >= {"Building": 205037, "Sky": 60229, "Car": 23145, "": 1681}.items()
    assert {name: " ".join(row[0]) for name, row in read("camvid/datumaro")[1].items()} == {
        "0001TP_008550": "Animal Animal Road Sky Sky",
        "0001TP_008580": "Archway Archway Bridge Tree Tree",
        "0001TP_006690": "Bicyclist Bicyclist Road Bicyclist Bicyclist",
        "0016E5_07959": "Animal Animal Animal Child Child",
    }


def test_cityscapes(read):
    found, labels = read("cityscapes/mmseg")
    expected = {1: 1890, 2: 987, 3: 764, 4: 233, 7: 9740, 8: 2628, 11: 12744, 13: 44, 17: 396, 20: 188, 21: 664}
    assert counts(*labels.values(), found) == expected | {23: 581, 24: 107, 26: 1802}
    assert len(found.not_images) == 3 and {found.classes[each.label].name for each in found.entries[0].objects()} == {
        "person",
        "car",
    }
    for kind, present in (("labelTrainIds", 11), ("instanceIds", 14)):
        _, labels = read(f"cityscapes/mmseg/gtFine/frankfurt_000000_000294_gtFine_{kind}.png", "cityscapes/mmseg")
        pixels = counts(*labels.values())
        assert len(pixels) == present and pixels["road"] == pytest.approx(9740, abs=30)


def test_small_coco_files(read):
    found, labels = read("coco/datumaro_instances")
    assert [entry.category for entry in found.classes] == [1, 2, 4, None] and "1 box" in found.notes[0]
    assert counts(labels["b"]) == {"a": 2, "b": 18, "background": 30} and set(labels["a"].flat) == {"", "background"}
    _, labels = read("coco/datumaro_stuff")
    assert np.flatnonzero((labels["a"] != "").all(0)).tolist() == [2, 3, 5, 6]
    assert np.flatnonzero((labels["b"] != "").all(0)).tolist() == [0, 1]


@pytest.mark.parametrize("source", ["", "panoptic_examples.json", "panoptic_coco_detection_format.json"])
def test_coco_panoptic(source, read):
    found, labels = read(f"coco/panopticapi/{source}", "coco/panopticapi/input_images" if source else None)
    assert counts(labels["000000142238"], found) == {0: 2712, 1: 56327, 37: 175, 184: 130762, 187: 8204, 193: 75100}
    assert counts(labels["000000439180"], found).items() >= {0: 7189, 8: 7471, 19: 31728, 184: 91045}.items()


def test_cvat(read):
    found, labels = read("cvat_mask/export")
    assert (found.format, found.unmatched, counts(labels["SSI1"])["tool"]) == ("voc", ["SSI10"], 26450)
    assert counts(read("cvat_mask/datumaro_voc")[1]["2007_000001"]) == {"bicycle": 200}


@pytest.mark.parametrize("kind", ["semantic", "instance"])
def test_labelme_equals_its_own_masks(kind, read, shared):
    folder = f"labelme/{kind}_segmentation"
    found, drawn = read(f"{folder}/data_annotated")
    _, masks = read(f"{folder}/data_dataset_voc")
    names = np.array([*(entry.name for entry in found.classes), *[""] * 235])
    assert len(drawn) == 3 and names[16] == "potted plant"
    for name, labels in drawn.items():
        expected = names[Image.open(shared / "formats" / folder / f"data_dataset_voc/SegmentationClass/{name}.png")]
        assert np.array_equal(masks[name], expected) and (labels != expected).sum() <= 1


def test_labelme_npy_coco_and_primitives(read):
    voc = "labelme/semantic_segmentation/data_dataset_voc"
    assert np.array_equal(
        read(f"{voc}/SegmentationClassNpy", f"{voc}/JPEGImages")[1]["2011_000003"], read(voc)[1]["2011_000003"]
    )
    _, labels = read("labelme/instance_segmentation/data_dataset_coco")
    assert (
        labels["2011_000025"] == read("labelme/instance_segmentation/data_annotated")[1]["2011_000025"]
    ).mean() > 0.98
    pixels = counts(read("labelme/primitives")[1]["primitives"])
    assert len(pixels) == 8 and pixels["rectangle"] == 101 * 101 + 152 * 103


def test_yolo(read):
    found, labels = read("yolo_seg/datumaro")
    assert len(found.classes) == 11 and (labels["1"][1, 2], labels["1"][6, 5]) == ("label_2", "label_4")
    folder = "yolo_seg/xanylabeling"
    found, outlined = read(folder)
    _, masks = read(f"{folder}/masks", f"{folder}/sources")
    assert found.not_images == ["masks/cat_dog.png"]
    assert found.format == "yolo" and counts(masks["cat_dog"]).items() >= {"dog": 265472, "cat": 139911}.items()
    assert (outlined["cat_dog"] == read(f"{folder}/sources")[1]["cat_dog"]).mean() > 0.995
