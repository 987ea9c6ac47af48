import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from likewise.core import arrays
from likewise.core.arrays import Box
from likewise.core.classes import make_classes
from likewise.core.errors import LikewiseError
from likewise.core.formats import Item, Options, Output, TiledArray, export, mask_reader, rasters, survey
from likewise.core.images import ImageSource, find_images
from likewise.core.images.find import find_files

CLASSES = make_classes("abc")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("case", ["images", "truth", "edited"])
def test_what_is_not_ours_and_unchanged_is_refused_before_anything_is_written(case, tmp_path, items_for, ragged, save):
    items = items_for({"a.jpg": ragged(0), "b.png": ragged(1)})
    if case == "edited":
        export("masks", CLASSES, items, tmp_path / case)
    save(tmp_path / case / "b.png", np.ones((23, 31), np.uint8))
    before = contents(tmp_path)
    with pytest.raises(LikewiseError, match=r"b\.png.*Nothing was written"):
        export("masks", CLASSES, items, tmp_path / case)
    assert contents(tmp_path) == before


def test_only_what_changed_is_written_again_and_exports_are_not_images(tmp_path, items_for, ragged):
    items = [replace(item, stamp="1") for item in items_for({"a.jpg": ragged(0), "b.jpg": ragged(1)})]
    export("masks", CLASSES, items, tmp_path / "images")
    os.utime(tmp_path / "images/a.png", (0, 0))
    report = export("masks", CLASSES, [items[0], replace(items[1], stamp="2")], tmp_path / "images")
    assert (report.kept, report.written) == (["a.png"], ["classes.txt", "b.png"])
    assert list(find_images(tmp_path)) == ["images/a.jpg", "images/b.jpg"]


@pytest.mark.parametrize("format", ["masks", "coco", "yolo"])
def test_a_damaged_image_is_named_and_the_rest_are_written(format, tmp_path, items_for, ragged):
    items = items_for({"a.png": ragged(0), "b.png": ragged(1)})
    items[0].image.path.write_bytes(b"x")
    report = export(format, CLASSES, items, tmp_path / "out")
    assert len(report.failed) == 1 and "a.png" in report.failed[0]
    assert [entry.name for entry in survey(tmp_path / "out", tmp_path / "images").entries] == ["b.png"]


@pytest.mark.parametrize("name", ["../x.png", "/x.png", "link/x.png"])
def test_nothing_is_written_outside(name, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    with pytest.raises(LikewiseError, match="outside"):
        Output(tmp_path / "out", [name])


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_process_killed_in_mid_write_leaves_the_old_file_and_can_run_again(tmp_path):
    script = """if True:
        import os, sys
        from likewise.core.formats import Output
        with Output(sys.argv[1], ["a"]) as output:
            output.write("a", lambda path: path.write_text("whole"))
            output.write("a", lambda path: (path.write_text("ha"), os.kill(os.getpid(), 9)))"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -signal.SIGKILL
    assert (tmp_path / "a").read_text() == "whole"
    with Output(tmp_path, ["a"]) as output:
        output.write("a", lambda path: path.write_text("new"))
    assert sorted(path.name for path in tmp_path.iterdir()) == [".likewise-output", "a"]


@pytest.mark.parametrize("format", ["masks", "tiff", "npy", "colour"])
def test_a_huge_mask_goes_out_and_comes_back_in_pieces(format, tmp_path, items_for, ragged, monkeypatch):
    for module, limit in ((arrays, "BAND_PIXELS"), (rasters, "BAND_PIXELS"), (mask_reader, "LAZY_PIXELS")):
        monkeypatch.setattr(module, limit, 1000)
    labels, computed = ragged(0, shape=(700, 600)), []
    boxes = Box.whole(labels.shape).tiles(300)
    pieces = TiledArray(labels.shape, np.int16, boxes, lambda box: computed.append(box) or labels[box.slices])
    item = items_for({"a.bmp": labels})[0]
    export(format, CLASSES, [replace(item, image=ImageSource(item.image.path), labels=pieces)], tmp_path / "out")
    back = survey(tmp_path / "out", tmp_path / "images").entries[0].read()
    assert sorted(computed) == boxes and not isinstance(back, np.ndarray)
    assert np.array_equal(back[100:650, 7::3], labels[100:650, 7::3])


@pytest.mark.parametrize("format", ["yolo", "cityscapes", "coco", "voc", "masks"])
def test_exporting_again_with_another_split_leaves_no_image_in_both(format, tmp_path, items_for, ragged):
    items = items_for({f"{number}.png": ragged(number) for number in range(6)})
    export(format, CLASSES, items, tmp_path / "again", Options(images=True))
    for name in ("again", "fresh"):
        export(format, CLASSES, items, tmp_path / name, Options(images=True, validation=0.5))
    again, fresh = ({*find_files(tmp_path / name, ("",))} for name in ("again", "fresh"))
    assert again == fresh


def test_an_edited_file_is_not_removed_and_other_images_files_stay(tmp_path, items_for, ragged):
    items = items_for({"a.png": ragged(0), "b.png": ragged(1)})
    export("yolo", CLASSES, items, tmp_path / "out")
    export(
        "yolo", CLASSES, items_for({"a.png": ragged(0), "c.png": ragged(0)}), tmp_path / "out", Options(validation=0.5)
    )
    export("yolo", CLASSES, items_for({"c.png": ragged(0)}), tmp_path / "out")
    assert list(find_files(tmp_path / "out/labels", ("",))) == ["train/a.txt", "train/b.txt", "train/c.txt"]
    (tmp_path / "out/labels/train/c.txt").write_text("mended")
    items = items_for({"a.png": ragged(0), "c.png": ragged(0)})
    before = contents(tmp_path)
    with pytest.raises(LikewiseError, match="was changed since"):
        export("yolo", CLASSES, items, tmp_path / "out", Options(validation=0.5))
    assert contents(tmp_path) == before


def test_withheld_images_are_not_left_in_the_folder_unnoticed(tmp_path, items_for, ragged):
    items = items_for({"a.png": ragged(0), "b.png": ragged(1)})
    export("masks", CLASSES, items, tmp_path / "out")
    with pytest.raises(LikewiseError, match=r"b\.png is from an earlier export"):
        export("masks", CLASSES, items[:1], tmp_path / "out", withheld=["b.png"])


def test_a_second_export_leaves_nothing_of_images_that_are_gone(tmp_path, items_for, ragged):
    old, new = (items_for({name: ragged(0), "b.png": ragged(1)}) for name in ("a.png", "renamed.png"))
    export("yolo", CLASSES, old, tmp_path / "out", Options(images=True))
    report = export("yolo", CLASSES, new, tmp_path / "out", Options(images=True), current=["renamed.png", "b.png"])
    assert {path.stem for path in (tmp_path / "out").glob("*/*/*")} == {"renamed", "b"}
    assert "Removed 2 outdated files" in report.notes[-1]


def test_no_file_outlives_the_classes_that_its_ids_mean(tmp_path, items_for, ragged):
    items = items_for({"a.png": ragged(0), "b.png": ragged(1), "c.png": ragged(2)})
    export("masks", CLASSES, items, tmp_path / "out")
    export("masks", make_classes("abcd"), items[:1], tmp_path / "out")
    with pytest.raises(LikewiseError, match=r"b\.png is from an earlier export, and its classes differ"):
        export("masks", CLASSES[::-1], items[:1], tmp_path / "out")
    failing = replace(items[1], labels=items[1].labels + 9)
    export("masks", CLASSES[::-1], [items[0], failing], tmp_path / "out", current=["a.png", "b.png", "c.png"])
    assert list(find_files(tmp_path / "out", ("",))) == ["a.png", "classes.txt"]


def test_the_export_of_another_folder_is_never_removed(tmp_path, items_for, ragged, save):
    export("masks", CLASSES, items_for({"a.png": ragged(0)}), tmp_path / "out")
    other = ImageSource(save(tmp_path / "others/b.png", np.zeros((23, 31), np.uint8)))
    export("masks", CLASSES, [Item("b.png", other, ragged(1))], tmp_path / "out", current=["b.png"])
    assert list(find_files(tmp_path / "out", (".png",))) == ["a.png", "b.png"]
