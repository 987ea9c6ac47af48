"""COCO, YOLO and labelme, against what their usual readers and writers do."""

import json
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from likewise.core.annotations import Instance, Instances, Runs
from likewise.core.arrays import Box
from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import Item, Options, export, labelme, survey
from likewise.core.images import ImageSource

SHAPE = HEIGHT, WIDTH = 90, 130
CLASSES = make_classes(["background", "cell"])
BLOCK = [10, 8, 30, 8, 30, 20, 10, 20]


def disc(radius):
    rows, columns = np.indices(SHAPE)
    return np.hypot(rows - 44, columns - 61.3) <= radius


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture
def load(tmp_path, save):
    """Surveys one label file, given as text or JSON, for the image a.png."""
    save(tmp_path / "images/a.png", np.zeros(SHAPE, np.uint8))

    def load(name, content, **options):
        (tmp_path / "labels").mkdir(exist_ok=True)
        (tmp_path / "labels" / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return survey(tmp_path / "labels", tmp_path / "images", **options)

    return load


@pytest.fixture
def send(tmp_path):
    """Exports what a survey found, after `edit` of its objects, and gives the text of one file."""

    def send(found, format, name, edit=lambda objects: objects, **options):
        entry = found.entries[0]
        objects, labels = edit(entry.objects()), entry.read()
        background = next(k for k, each in enumerate(found.classes) if each.background)
        labels = objects.labels(Box.whole(SHAPE), under=np.where(labels < 0, labels, background))
        item = Item(entry.name, entry.image, labels, objects=lambda: objects, attributes=entry.attributes)
        report = export(
            format, found.classes, [item], tmp_path / format, Options(**options), attributes=found.attributes
        )
        assert not report.failed
        return (tmp_path / format / name).read_text()

    return send


def coco(*annotations, **changes):
    document = {
        "images": [{"id": 7, "file_name": "a.png", "height": HEIGHT, "width": WIDTH}],
        "annotations": [{"id": 1, "image_id": 7, "category_id": 1} | each for each in annotations],
        "categories": [{"id": 1, "name": "leaf"}],
    }
    return document | changes


def drawn_by_consumer(format, folder, loader=False):
    """The first object's corners, and its mask."""
    if format == "yolo":  # ultralytics cuts the corners down to whole pixels, and has OpenCV fill them
        words = (folder / "labels/train/a.txt").read_text().split()[1:]
        points = np.array(words, np.float32).reshape(-1, 2) * (WIDTH, HEIGHT)
        closed, along = np.vstack([points, points[:1]]), np.linspace(0, len(points), 1000 - len(points))
        along = np.union1d(along, np.arange(len(points)))  # its loader adds points along the sides
        dense = np.column_stack([np.interp(along, np.arange(len(closed)), each) for each in closed.T])
        return points, cv2.fillPoly(np.zeros(SHAPE, np.uint8), [(dense if loader else points).astype(np.int32)], 1) > 0
    if format == "labelme":
        points, mask = json.loads((folder / "a.json").read_text())["shapes"][0]["points"], Image.new("L", SHAPE[::-1])
        ImageDraw.Draw(mask).polygon([tuple(point) for point in points], outline=1, fill=1)
        return points, np.asarray(mask) > 0
    polygons = json.loads((folder / "annotations.json").read_text())["annotations"][0]["segmentation"]
    return polygons[0][::2], coco_mask.decode(coco_mask.frPyObjects(polygons, *SHAPE))[..., 0] > 0


@pytest.mark.filterwarnings("ignore:__array__ implementation")
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("format", ["yolo", "labelme", "coco"])
def test_polygons_are_lean_and_true_as_their_consumer_draws_them(format, exact, tmp_path, items_for):
    line = np.eye(*SHAPE, dtype=bool)
    for number, mask in enumerate([disc(30), disc(6), disc(0.5), disc(40) & ~disc(12), line]):
        out = tmp_path / str(number)
        export(format, CLASSES, items_for({"a.png": mask}), out, Options(coco="polygons", exact=exact))
        corners, drawn = drawn_by_consumer(format, out)
        assert iou(drawn, mask) == 1 if exact else iou(drawn, mask) > 0.97
        assert iou(drawn_by_consumer(format, out, loader=True)[1], mask) > 0.97
        assert exact or number or len(corners) <= 60


@pytest.mark.parametrize("digits", ["{:.6f}", "{:g}"])
def test_the_polygons_that_ultralytics_writes_give_back_its_mask(digits, load):
    contour = cv2.findContours(disc(6).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    found = load("a.txt", "0 " + " ".join(map(digits.format, (contour / (WIDTH, HEIGHT)).ravel())))
    assert np.array_equal(found.entries[0].read() == 0, disc(6))


def test_yolo_predictions_with_confidences_tracks_and_specks(load):
    found = load("a.txt", "0 .1 .1 .5 .1 .5 .5 0.91\n0 0.27\n")
    assert [each.confidence for each in found.entries[0].objects()] == [0.91] and "1 line" in found.notes[0]
    found = load("a.txt", "0 .1 .1 .5 .1 .5 .5 0.91 1\n0 .6 .6 .9 .6 .9 .9 0.5 2")
    assert [(each.confidence, len(each.polygons[0])) for each in found.entries[0].objects()] == [(0.91, 3), (0.5, 3)]


def test_yolo_lines_return_as_they_came_and_as_coco_start_at_category_one(load, send, tmp_path):
    text = "0 0.1 0.1 0.5 0.1 0.5 0.5\n1 0.2 0.1 0.6 0.1 0.6 0.55\n0 0.5 0.1 0.9 0.1 0.5 0.5\n"
    found = load("a.txt", text)
    assert send(found, "yolo", "labels/train/a.txt") == text
    config = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())
    assert (tmp_path / "yolo" / config["train"] / "a.png").is_file()
    document = json.loads(send(found, "coco", "annotations.json"))
    assert [each["category_id"] for each in document["annotations"]] == [1, 2, 1]
    assert [(each["id"], each["name"]) for each in document["categories"]] == [(1, "class 0"), (2, "class 1")]


def test_boxes_are_carried_and_never_mixed_with_yolo_polygons(load, send):
    found = load("a.txt", "0 0.5 0.5 0.2 0.4\n")
    (box,) = found.entries[0].objects()
    assert box.box_only and box.box == Box(27, 52, 63, 78) and (found.entries[0].read() < 0).sum() == box.area
    assert send(found, "yolo", "labels/train/a.txt") == "0 0.5 0.5 0.2 0.4\n"
    more = partial(Instances.updated, put=[Instance(2, 0, Runs.from_box(Box(0, 0, 9, 13)))])
    assert [len(line.split()) for line in send(found, "yolo", "labels/train/a.txt", more).splitlines()] == [9, 9]
    assert send(found, "yolo", "labels/train/a.txt", more, boxes=True).endswith(
        "0 0.050000 0.050000 0.100000 0.100000\n"
    )
    document = json.loads(send(found, "coco", "annotations.json", more, boxes=True))
    assert [(each["bbox"], each["segmentation"]) for each in document["annotations"]] == [
        ([52, 27, 26, 36], []),
        ([0, 0, 13, 9], []),
    ]


RLE = coco_mask.frPyObjects([BLOCK], *SHAPE)[0]


@pytest.mark.parametrize(
    "annotation",
    [
        {"segmentation": BLOCK},
        {"segmentation": np.reshape(BLOCK, (-1, 2)).tolist()},
        {"segmentation": [np.reshape(BLOCK, (-1, 2)).tolist()]},
        {"segmentation": [list(map(str, BLOCK)), []]},
        {"segmentation": [RLE | {"counts": RLE["counts"].decode()}]},
        {"segmentation": RLE | {"counts": str(RLE["counts"])}},
        {"segmentation": [BLOCK], "image_id": "7", "category_id": "1"},
        {"segmentation": [BLOCK], "image_id": 7.0, "category_id": 1.0},
    ],
)
def test_coco_as_people_write_it(annotation, load):
    found = load("x.json", coco(annotation))
    assert Runs.from_mask(found.entries[0].read() == 0) == Runs.from_box(Box(8, 10, 20, 30)) and not found.notes


def test_nothing_in_coco_is_dropped_without_a_word(load):
    load("person_keypoints.json", coco({"segmentation": [BLOCK]}))
    found = load(
        "x.json", coco({"segmentation": [BLOCK], "image_id": 8}, {}, {"segmentation": [[]], "bbox": BLOCK[:4]})
    )
    for words in ("person_keypoints.json", "1 annotation with an image_id", "1 annotation with neither", "1 box"):
        assert words in " ".join(found.notes)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (coco(images=[{"id": 7, "file_name": name} for name in ("a.png", "b.png")]), "both have the image id 7"),
        (coco(categories=[{"id": 1, "name": name} for name in "ab"]), "both have the category id 1"),
        (coco(categories=None), "no list of categories"),
        (coco({"segmentation": [BLOCK[:-1]]}), "odd number"),
        (coco({"segmentation": [BLOCK], "category_id": 5}), "category 5"),
    ],
)
def test_ambiguous_coco_is_refused(document, cause, load):
    with pytest.raises(LikewiseError, match=cause):
        load("x.json", document).entries[0].read()


def test_editing_one_coco_object_leaves_the_others_as_they_came(load, send):
    came = coco(
        {"id": 90, "segmentation": [BLOCK], "area": 240.5, "bbox": [10, 8, 20, 12], "iscrowd": 0, "note": "é"},
        {"id": 4, "segmentation": [[20.25, 9, 40, 9, 40, 30.5], [60, 60, 70, 60, 70, 70]], "attributes": {"a": [1]}},
        {"id": 5, "segmentation": {"size": list(SHAPE), "counts": [0, 50, HEIGHT * WIDTH - 50]}, "iscrowd": 1},
        {"id": 6, "bbox": [80, 10, 9.5, 9]},
        info={"year": 2020},
        licenses=[{"id": 3}],
        categories=[{"id": 1, "name": "leaf", "supercategory": "plant"}],
    )
    came["images"][0]["license"] = 3
    found = load("x.json", came)
    back = json.loads(send(found, "coco", "annotations.json"))
    assert back["info"].pop("likewise") and back == came

    def edit(objects):
        return objects.updated(
            [objects[1].reshaped(objects[1].runs.moved(1, 0)), Instance(9, 0, Runs.from_mask(disc(9)))]
        )

    first, *others, new = json.loads(send(found, "coco", "annotations.json", edit))["annotations"]
    assert others == came["annotations"][1:] and new["id"] == 91 and isinstance(new["segmentation"], list)
    assert (first["id"], first["note"], first["bbox"], first["area"]) == (90, "é", [10, 9, 20, 12], 240)


def shape(label, points, kind="polygon", **fields):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}} | fields


def test_labelme_groups_are_objects_and_return_as_they_came(load, send, tmp_path):
    shapes = [
        shape("sofa", [[5, 5], [40.5, 5], [40, 40]], group_id=2),
        shape("ball", [[30, 20], [36, 20]], "circle", description="red", score=1),
        shape("sofa", [[60, 5], [90, 30]], "rectangle", group_id=2),
        shape("__ignore__", [[0, 0], [12, 0], [12, 12]]),
        shape("sofa", [[60, 25], [90, 50]], "rectangle"),
    ]
    found = load("a.json", {"shapes": shapes, "flags": {"blurred": True}, "imageHeight": HEIGHT, "imageWidth": WIDTH})
    assert [len(each.runs.parts()) for each in found.entries[0].objects()] == [2, 1, 1]
    back = json.loads(send(found, "labelme", "a.json"))
    assert back["shapes"] == shapes and back["flags"] == {"blurred": True}
    assert (tmp_path / "labelme/labels.txt").read_text() == "__ignore__\n_background_\nball\nsofa\n"
    assert len(send(found, "yolo", "labels/train/a.txt").splitlines()) == 3

    def edit(objects):
        return objects.updated([replace(objects[2], label=1), objects[1].reshaped(objects[1].runs.moved(1, 0))])

    back = json.loads(send(found, "labelme", "a.json", edit))["shapes"]
    assert shapes[1] | {"label": "sofa"} in back and [each["group_id"] for each in back].count(2) == 2


def test_long_labelme_polygons_skip_pillow_and_keep_their_pixels(tmp_path, items_for, read_all, monkeypatch):
    speckled = np.random.default_rng(0).integers(0, 2, SHAPE)
    export("labelme", CLASSES, items_for({"a.png": speckled}), tmp_path / "out", Options(exact=True))
    lengths, polygon = [], ImageDraw.ImageDraw.polygon
    monkeypatch.setattr(ImageDraw.ImageDraw, "polygon", lambda *a, **k: (lengths.append(len(a[1])), polygon(*a, **k)))
    assert np.array_equal(read_all(tmp_path / "out", tmp_path / "images")[1]["a.png"] == "cell", speckled)
    assert max(lengths) <= 2 * labelme._MANY_CORNERS < speckled.sum()


@pytest.mark.parametrize("format", ["coco", "labelme", "yolo"])
def test_objects_on_different_planes_are_one_only_if_the_files_say_so(format, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, *SHAPE), np.uint8), imagej=True, metadata={"axes": "TYX"})
    items = []
    for plane, ids in enumerate([(4, 9), (9, 12)]):
        objects = Instances(Instance(id, 1, Runs.from_box(Box(0, 10 * id, 5, 10 * id + 5))) for id in ids)
        labels = objects.labels(Box.whole(SHAPE), under=0)
        items.append(Item("a.tif", ImageSource(tmp_path / "a.tif", plane), labels, objects=lambda own=objects: own))
    export(format, [CLASSES[0], replace(CLASSES[1], counted=True)], items, tmp_path / "out")
    first, second = (set(each.objects().ids.tolist()) for each in survey(tmp_path / "out", tmp_path, ["a.tif"]).entries)
    assert first & second == (set() if format == "yolo" else {9}) and len(first) == len(second) == 2


def test_labelme_classes_are_areas_if_they_cover_everything_or_were_exported_as_such(load, tmp_path, items_for):
    shapes = [shape("sky", [[0, 0], [WIDTH, 40]], "rectangle"), shape("road", [[0, 40], [WIDTH, HEIGHT]], "rectangle")]
    found = load("a.json", {"shapes": shapes, "imageHeight": HEIGHT, "imageWidth": WIDTH})
    assert [(each.name, each.counted) for each in found.classes] == [("road", False), ("sky", False)]
    export("labelme", CLASSES, items_for({"a.png": disc(9)}), tmp_path / "out")
    assert not any(each.counted for each in survey(tmp_path / "out", tmp_path / "images").classes)


def test_stuff_returns_as_it_came_until_its_pixels_change(load, tmp_path):
    came = coco({"id": 31, "segmentation": [BLOCK, [60, 60, 70, 60, 70, 70]], "iscrowd": 1})
    found = load("stuff.json", came)
    entry, labels, back = found.entries[0], found.entries[0].read(), []
    for out in ("same", "changed"):
        item = Item(entry.name, entry.image, labels, attributes=entry.attributes)
        export("coco", found.classes, [item], tmp_path / out, attributes=found.attributes)
        back.append(json.loads((tmp_path / out / "annotations.json").read_text())["annotations"])
        labels[8, 10] = -1
    assert back[0] == came["annotations"] and back[1][0]["area"] == 239 and len(back[1]) == 2
