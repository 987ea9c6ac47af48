import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from likewise.core.arrays import Box
from likewise.core.project import Project

FORMATS = ["masks", "colour", "tiff", "voc", "coco", "labelme", "yolo", "cityscapes", "npy"]


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("count", [4, 300])
def test_every_format_is_recognised_and_returns_every_pixel_and_name(desk, format, count):
    names = ["<b>x</b>", "=1+1", "a:b", "../x", *(f"class {n}" for n in range(4, count))]
    Path("classes.txt").write_text("\ufeff" + "\r\n\r\n".join(names), encoding="utf-8")
    for name, number in (("a", 0), ("b", 8)):
        desk.save(f"masks/{name}.png", np.array([0, 2, count - 1], np.uint16)[desk.scene(number)[1]])
    shutil.copytree("ex", "copy")
    desk.ok("import", "ex", "masks", "--classes", "classes.txt")
    before = desk.files(".").keys()
    assert "Engine" not in desk.ok("export", "ex", "--format", format, "--out", "deep/out").err
    assert all(name.startswith("deep/out/") for name in desk.files(".").keys() - before)
    assert f"Found {format} labels for 2 images" in desk.ok("import", "copy", "deep/out").out
    with Project("copy") as project:
        for name in ("a.png", "b.png"):
            found = np.array(project.class_names)[project.labels(project.find(name))[:, :]]
            assert np.array_equal(found, np.array(names)[desk.mask(f"masks/{name}")])


def test_an_export_is_never_older_than_the_last_correction(desk):
    desk.project()
    assert "Engine classic" in desk.ok("export", "ex", "--out", "out").err and desk.right("out/c.png", 5)
    again = desk.ok("export", "ex", "--out", "out")
    assert "Engine" not in again.err and "Up to date already: 3" in again.out
    with Project("ex") as project:
        project.add_class("cloud")
        for name in ("a.png", "b.png"):
            project.paint(project.find(name), Box(0, 0, 28, 98), None, 3)
    desk.ok("export", "ex", "--out", "out")
    assert (desk.mask("out/c.png")[:20] == 3).all()


def test_only_reviewed_images_go_into_a_training_set_when_asked(desk):
    desk.project()
    desk.ok("export", "ex", "--out", "out", "--reviewed", "--images", "--grey", "--validation", 0.5)
    pictures = {f"{folder}/{name}.png" for folder in ("images", "masks") for name in "ab"}
    assert desk.files("out").keys() == {*pictures, "classes.txt", "train.txt", "val.txt"}
    desk.ok("export", "ex", "--out", "all")
    assert "would be mixed" in desk.run("export", "ex", "--out", "all", "--reviewed").error


def test_an_import_is_one_step_and_masks_in_the_folder_are_not_images(desk):
    for name in "ab":
        Path(f"masks/{name}.png").rename(f"ex/{name}_mask.png")
    assert "2 images and 3 classes" in desk.ok("import", "ex", "ex", "--dry-run").out and not Project.exists("ex")
    desk.ok("import", "ex", "ex", "--classes", "classes.txt")
    with Project("ex") as project:
        project.refresh()
        assert [info.path for info in project.images()] == ["a.png", "b.png"]
        assert project.undo() and not project.undo() and not project.classes


def test_imported_strokes_stay_alone_until_they_are_completed(desk):
    strokes = np.full((70, 98), 255, np.uint8)
    strokes[:, 15:20] = desk.scene(0)[1][:, 15:20]
    desk.save("masks/a.png", strokes)
    assert "--complete" in desk.ok("import", "ex", "masks", "--classes", "classes.txt").err
    desk.ok("export", "ex", "--out", "out")
    assert np.array_equal(desk.mask("out/a.png"), strokes)
    desk.ok("import", "ex", "masks", "--complete")
    desk.ok("export", "ex", "--out", "out", "--engine", "classic")
    assert desk.right("out/a.png", 0)


def test_a_bad_mask_is_named_and_the_rest_are_imported(desk):
    desk.save("masks/b.png", desk.scene(8)[1][::2, ::2])
    ran = desk.run("import", "ex", "masks", "--classes", "classes.txt")
    assert "b.png: its labels are 49×35" in ran.error and "Imported 1 mask" in ran.out


def test_a_refused_import_leaves_no_project(desk):
    assert "named after an image" in desk.run("import", "ex", "truth").error
    assert "--format takes one of" in desk.run("import", "ex", "masks", "--format", "psd").error
    assert "no project here" in desk.run("export", "ex", "--out", "out").error
    assert desk.files("ex").keys() == {"a.png", "b.png"}


def test_a_truncated_image_with_an_imported_mask_does_not_stop_the_others(desk):
    Path("ex/b.png").write_bytes(Path("ex/b.png").read_bytes()[:2000])
    desk.project()
    assert "b.png: can't be read" in desk.run("export", "ex", "--out", "out").error and desk.right("out/c.png", 5)


def test_a_model_seeds_a_project_that_can_then_move_without_it(desk):
    desk.project()
    desk.ok("export", "ex", "--format", "model", "--out", "model")
    assert "3 classes" in desk.ok("import", "new", "model").out
    shutil.rmtree("model"), shutil.rmtree("ex"), Path("new").rename("moved")
    desk.ok("export", "moved", "--out", "out")
    assert desk.right("out/sub/4.png", 4)
    assert "its model sets" in desk.run("settings", "moved", "--engine", "paper").error
    desk.ok("settings", "moved", "--no-model")
    assert "nothing is labelled" in desk.run("export", "moved", "--out", "out").error


def test_areas_objects_and_tags_are_written_as_csv(desk):
    desk.project()
    desk.ok("measure", "ex", "--out", "out", "--least-size", 50)
    areas = {(row["image"], row["name"]): row for row in table("out/areas.csv")}
    assert areas["a.png", "box"]["pixels"] == "1225" and areas["c.png", "box"]["objects"] == "1"
    assert [row["left"] for row in table("out/objects.csv") if row["name"] == "box"][:2] == ["0", "56"]
    desk.ok("tags", "ex", "--out", "out")
    rows = table("out/tags.csv")
    assert [row["source"] for row in rows] == ["reviewed", "reviewed", "predicted"] and rows[0]["contains box"] == "1"
    Path("out/areas.csv").write_text("my own sums")
    assert "changed since" in desk.run("measure", "ex", "--out", "out").error


def test_settings_are_kept_only_when_the_engine_takes_them(desk):
    desk.project()
    desk.ok("settings", "ex", "--engine", "paper", "--set", "evolve=off", "--set", "strides=6,4", "--scale", 0)
    assert "too small" in desk.run("settings", "ex", "--set", "trees=0", "--set", "convex=no").error
    lines = desk.ok("settings", "ex").out.splitlines()
    assert lines[0] == "Engine paper. Working scale: from the labels."
    assert {"evolve=false", "convex=true", "strides=6,4", "trees=6"} < set(lines)


def test_missing_and_changed_images_are_flagged_and_keep_their_labels(desk):
    desk.project()
    Path("ex/a.png").rename("ex/renamed.png")
    desk.save("ex/b.png", desk.scene(8)[0] // 2)
    assert "b.png: the file has changed" in desk.ok("status", "ex").out
    assert "b.png: the file has changed" in desk.run("export", "ex", "--out", "out").error
    assert np.array_equal(desk.mask("out/renamed.png"), desk.scene(0)[1]) and not Path("out/b.png").exists()
    assert "has changed" not in desk.ok("status", "ex", "--keep-changed").out
    Path("ex/renamed.png").unlink()
    assert "renamed.png: the file is missing" in desk.ok("status", "ex").out
    desk.ok("status", "ex", "--forget-missing")
    desk.ok("export", "ex", "--out", "out")
    assert np.array_equal(desk.mask("out/b.png"), desk.scene(8)[1])


def test_a_damaged_project_is_left_alone_until_it_is_restored(desk):
    desk.project()
    Path("ex/likewise.db").write_bytes(b"")
    for command in (("import", "ex", "masks"), ("export", "ex", "--out", "out"), ("status", "ex")):
        assert "likewise restore" in desk.run(*command).error and not Path("ex/likewise.db").read_bytes()
    desk.ok("restore", "ex")
    desk.ok("export", "ex", "--out", "out", "--reviewed")
    assert np.array_equal(desk.mask("out/a.png"), desk.scene(0)[1])


def test_an_open_window_blocks_an_import_but_not_an_export(desk):
    desk.project()
    with Project("ex") as window:
        before = window.store.file.read_bytes()
        assert "another Likewise window" in desk.run("import", "ex", "masks").error
        desk.ok("export", "ex", "--out", "out")
        assert desk.right("out/c.png", 5) and window.store.file.read_bytes() == before


def test_an_import_keeps_differing_labels_until_told_to_replace_them_and_can_be_undone(desk):
    def exported():
        desk.ok("export", "ex", "--out", "out", "--reviewed")
        return desk.mask("out/a.png")

    desk.project()
    desk.ok("import", "ex", "masks")
    desk.save("masks/a.png", desk.scene(3)[1])
    assert "differ in 1 image" in desk.ok("import", "ex", "masks", "--dry-run").out
    ran = desk.run("import", "ex", "masks")
    assert ran.status == 1 and "1 image" in ran.error and "--replace" in ran.error
    assert np.array_equal(exported(), desk.scene(0)[1])
    desk.ok("import", "ex", "masks", "--replace")
    assert np.array_equal(exported(), desk.scene(3)[1])
    assert "Undone: Import" in desk.ok("undo", "ex").out and np.array_equal(exported(), desk.scene(0)[1])
    desk.ok("undo", "ex", "--redo")
    assert "nothing to redo" in desk.run("undo", "ex", "--redo").error


def test_commands_speak_of_backups_that_fail_or_have_other_work(desk, monkeypatch):
    desk.project()
    Path("ex/likewise.db").unlink()
    assert "likewise restore" in desk.ok("import", "ex", "masks", "--classes", "classes.txt").err
    desk.ok("restore", "ex", "--dismiss")
    assert "likewise restore" not in desk.ok("status", "ex").err
    assert "2: backup of" in desk.ok("restore", "ex", "--list").out
    desk.ok("restore", "ex", "--backup", 2)
    monkeypatch.setenv("LIKEWISE_BACKUPS", "classes.txt")
    assert "No backup could be made" in desk.ok("undo", "ex").err


def test_images_and_classes_are_chosen_for_an_export_and_mapped_on_import(desk):
    desk.project()
    desk.ok("export", "ex", "--out", "out", "--only", "predicted", "--class", "box")
    assert sorted(desk.files("out")) == ["c.png", "classes.txt"] and desk.mask("out/c.png")[[5, 60], 50].tolist() == [
        0,
        1,
    ]
    assert "none of its images" in desk.run("export", "ex", "--out", "other", "--only", "bulk").error
    assert "not as 'good'" in desk.run("export", "ex", "--out", "other", "--only", "good").error
    Path("theirs.txt").write_text("SKY\nlawn\ncrate\n")
    desk.save("more/c.png", desk.scene(5)[1])
    desk.ok("import", "ex", "more", "--classes", "theirs.txt", "--map", "lawn=grass", "--map", "crate=")
    with Project("ex") as project:
        assert list(project.class_names) == ["sky", "grass", "box"]
        assert project.labels(project.find("c.png"))[:, :][[5, 30, 60], 50].tolist() == [0, 1, -1]


def test_a_merge_takes_the_other_copys_work_and_names_what_both_changed(desk):
    desk.project()
    shutil.copytree("ex", "copy")
    for folder, names, value in (("ex", "a", 1), ("copy", "ab", 2)):
        with Project(folder) as project:
            for name in names:
                project.paint(project.find(f"{name}.png"), Box(0, 0, 5, 5), None, value)
    assert "Changed in both: 1 image" in desk.ok("merge", "ex", "copy", "--dry-run").out
    assert "a.png" in desk.run("merge", "ex", "copy").error
    desk.ok("export", "ex", "--out", "out", "--reviewed")
    assert [desk.mask(f"out/{name}.png")[0, 0] for name in "ab"] == [1, 2]
    desk.ok("merge", "ex", "copy/likewise.db", "--conflicts", "theirs")
    desk.ok("export", "ex", "--out", "out", "--reviewed")
    assert desk.mask("out/a.png")[0, 0] == 2
    assert "no project here" in desk.run("merge", "ex", "new").error
    assert "the project itself" in desk.run("merge", "ex", "ex").error
