import dataclasses
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from likewise.core import Box, Labeler, read_image
from likewise.core.assist import review_queue
from likewise.core.classes import Cleanup
from likewise.core.project import Project


def test_a_folder_is_labelled_from_examples_and_scored(desk):
    ran = desk.label()
    assert ran.status == 0 and "Engine classic on CPU, at working scale 1." in ran.err and "3 files" in ran.out
    assert desk.files("out").keys() == {"2.png", "sub/4.png", "classes.txt"}
    with Image.open("out/2.png") as mask:
        assert mask.mode == "P" and any(mask.getpalette()[:3])
    scores = json.loads(desk.ok("evaluate", "truth", "out", "--classes", "out/classes.txt", "--json").out)
    assert scores["miou"] > 85
    assert "mIoU 100" in desk.ok("evaluate", "truth", "truth", "--classes", "classes.txt").out


def test_the_result_is_the_apis_with_a_cold_cache_or_a_warm_one(desk, monkeypatch):
    monkeypatch.setenv("LIKEWISE_CACHE", "cache")
    desk.label(), desk.label(out="again")
    assert desk.files("out") == desk.files("again")
    labeler = Labeler(["sky", "grass", "box"], "classic", scale=1)
    for name in "ba":
        labeler.teach(name, read_image(f"ex/{name}.png"), desk.mask(f"masks/{name}.png"))
    assert np.array_equal(labeler.label(read_image("new/2.png")).labels, desk.mask("out/2.png"))


def test_strokes_teach_and_are_kept_in_their_own_image(desk):
    strokes = np.zeros((70, 98), np.uint8)
    strokes[8:14, 5:90], strokes[50:56, 45:90], strokes[50:56, 5:28], strokes[0, 0] = 1, 2, 3, 3
    desk.save("masks/a.png", strokes)
    Path("masks/b.png").unlink()
    assert desk.label("--unlabelled", 0, images="ex").status == 0
    assert desk.mask("out/a.png")[0, 0] == 2 and desk.right("out/a.png", 0) and desk.right("out/b.png", 8)


def test_examples_a_project_and_its_model_agree(desk):
    desk.label()
    desk.project()
    with Project("ex") as project:  # as a window would hold it
        desk.ok("label", "new", "--project", "ex", "--quick", "--out", "from project")
        desk.ok("export", "ex", "--format", "model", "--out", "model")
        for index in range(3):  # labels from examples are not cleaned
            project.class_editor.set_cleanup(index, Cleanup(0, 0, 0))
        desk.ok("label", "new", "--project", "ex", "--quick", "--out", "not cleaned")
    shutil.rmtree("ex")
    desk.ok("label", "new", "--model", "model/model.likewise", "--out", "from model")
    assert desk.files("out") == desk.files("not cleaned")
    assert desk.files("from project") == desk.files("from model")
    assert "its own engine" in desk.run("label", "new", "--model", "model", "--out", "x", "--engine", "paper").error


def test_a_second_run_redoes_only_what_is_missing_or_outdated(desk):
    def rewritten(*more):
        before = {path: path.stat().st_ino for path in Path("out").rglob("*.png")}
        assert desk.label(*more).status == 0
        return {path.name for path in Path("out").rglob("*.png") if before.get(path) != path.stat().st_ino}

    desk.label()
    assert rewritten() == set()
    Path("out/2.png").unlink()
    assert rewritten() == {"2.png"}
    desk.save("new/sub/4.png", desk.scene(6)[0])
    assert rewritten() == {"4.png"} and desk.right("out/sub/4.png", 6)
    Path("masks/b.png").unlink()
    assert rewritten() == {"2.png", "4.png"}
    assert rewritten("--scale", 1.2) == {"2.png", "4.png"}


@pytest.mark.parametrize("out", ["new", "truth", "edited", "classes.txt"])
def test_output_never_replaces_images_true_masks_or_edited_results(desk, out):
    if out == "edited":
        desk.label(out=out)
        desk.save("edited/sub/4.png", desk.scene(4)[1])
        Path("edited/2.png").unlink()
    before = desk.files(".")
    assert "Nothing was written" in desk.label(out=out).error
    assert desk.files(".") == before


def test_awkward_names_each_get_their_own_mask_and_junk_gets_none(desk):
    names = {"1.jpg": 1, "1.png": 3, "a/1.png": 5, "é 道/Photo 1.JPG": 7}
    for name, number in names.items():
        desk.save(f"odd/{name}", desk.scene(number)[0], format="PNG")
    for junk in ("._1.jpg", "Thumbs.db"):
        Path("odd", junk).write_bytes(b"junk")
    masks = ["1.jpg.png", "1.png.png", "a/1.png", "é 道/Photo 1.png"]
    for _ in range(2):  # the second time, the first run's masks lie among the images
        assert desk.label(images="odd", out="odd/out").status == 0
        assert desk.files("odd/out").keys() == {*masks, "classes.txt"}
    assert all(desk.right(f"odd/out/{mask}", number) for mask, number in zip(masks, names.values(), strict=True))


@pytest.mark.parametrize("size", [0, 2000])
@pytest.mark.parametrize("damaged", ["new/1.png", "ex/b.png"])
def test_a_truncated_image_is_named_and_the_rest_are_done(desk, damaged, size):
    Path(damaged).write_bytes(Path("ex/b.png").read_bytes()[:size])
    ran = desk.label()
    assert ran.status == 1 and str(Path(damaged)) in ran.error
    assert desk.files("out").keys() == {"2.png", "sub/4.png", "classes.txt"} and desk.right("out/2.png", 2)


def test_twelve_bit_four_band_tiffs_are_learnt_from_their_last_band(desk):
    for path, number in (("deep/a.tif", 0), ("deep/b.tif", 8), ("deep new/2.tif", 2)):
        bands = np.random.default_rng(number).integers(300, 340, (70, 98, 4), np.uint16)
        bands[..., 3] += desk.scene(number)[1] * np.uint16(1500)
        Path(path).parent.mkdir(exist_ok=True)
        tifffile.imwrite(path, bands, photometric="minisblack", planarconfig="contig")
    assert desk.label("--examples", "deep", "masks", images="deep new").status == 0
    assert desk.right("out/2.png", 2)
    assert "has 1 or 3 channels" in desk.label("--examples", "deep", "masks", images="new/2.png", out="x").error


def test_a_stack_gets_a_stack_of_masks(desk):
    Path("stacks").mkdir()
    tifffile.imwrite(
        "stacks/t.tif", np.stack([desk.scene(n)[0] for n in (1, 6)]), imagej=True, metadata={"axes": "TYXS"}
    )
    assert desk.label(images="stacks").status == 0
    assert (tifffile.imread("out/t.tif") == [desk.scene(n)[1] for n in (1, 6)]).mean() > 0.9


@pytest.mark.parametrize("more", [(), ("--unlabelled", 255)])
def test_black_and_white_masks_are_two_classes_unless_told_otherwise(desk, more):
    Path("classes.txt").write_text("rest\nbox\n")
    for name in "ab":
        desk.save(f"masks/{name}.png", (desk.mask(f"masks/{name}.png") == 2) * np.uint8(255))
    ran = desk.label(*more)
    if more:
        assert "only 'rest' has labels" in ran.error and not Path("out").exists()
    else:
        assert ran.status == 0 and (desk.mask("out/2.png")[[5, 55], 30] == [0, 1]).all()


def test_a_mask_that_does_not_fit_stops_the_run_with_the_cause(desk):
    desk.save("masks/b.png", desk.scene(8)[1][::2, ::2])
    assert "b.png: its labels are 49×35, but the image is 98×70" in desk.label().error
    desk.save("masks/b.png", desk.scene(8)[1] * np.uint8(9))
    assert "b.png" in desk.label().error and not Path("out").exists()


def test_one_stack_is_filled_in_from_a_stack_of_labels_of_any_name(desk):
    pixels, truth = (np.stack(part) for part in zip(*map(desk.scene, (2, 3, 4)), strict=True))
    tifffile.imwrite("film.tif", pixels, imagej=True, metadata={"axes": "TYXS", "finterval": 2.5})
    given = np.where(np.arange(3)[:, None, None] == 1, truth, np.uint8(255))
    tifffile.imwrite("drawn.tif", given, imagej=True, metadata={"axes": "TYX"})
    ran = desk.label("--examples", "film.tif", "drawn.tif", images="film.tif")
    assert ran.status == 0 and "film.tif: plane " in ran.err, ran.err
    with tifffile.TiffFile("out/film.tif") as file:
        labels = file.asarray()
        assert (file.series[0].axes, file.imagej_metadata["finterval"]) == ("TYX", 2.5)
    assert np.array_equal(labels[1], truth[1]) and (labels == truth).mean() > 0.97


def discs(seed):
    """Six on a grid, of which two touch, and their numbers."""
    random, numbers = np.random.default_rng(seed), np.zeros((70, 98), np.uint16)
    centres = np.array([(16, 16), (16, 50), (16, 80), (52, 20), (52, 37), (52, 76)]) + random.integers(-3, 4, 2)
    for number, centre in enumerate(centres, 1):
        numbers[np.hypot(*(np.indices(numbers.shape) - centre[:, None, None])) < 9] = 10 * number
    return (random.normal(40, 5, numbers.shape) + 150 * (numbers > 0)).astype(np.uint8), numbers


@pytest.mark.parametrize("outlined", ["all", "some"])
def test_object_masks_teach_and_come_out_and_their_model_does_the_same(desk, outlined):
    for seed in range(3):
        desk.save(f"cells/{seed}.png", discs(seed)[0])
    numbers = discs(0)[1]
    Path("classes.txt").unlink()
    desk.save("drawn/0.png", numbers if outlined == "all" else np.where(numbers > 20, numbers, np.uint16(65535)))
    options = "--objects", "--quick", "--engine", "classic", "--scale", 2
    desk.ok("label", "cells", "--out", "out", "--examples", "cells", "drawn", *options)
    assert np.array_equal(desk.mask("out/0.png")[numbers > 20], numbers[numbers > 20])
    desk.ok("import", "cells", "drawn", "--format", "objects", "--complete")
    desk.ok("settings", "cells", *options[2:])
    desk.ok("export", "cells", "--format", "objects", "--out", "exported")
    desk.ok("export", "cells", "--format", "model", "--out", "model")
    desk.ok("label", "cells", "--model", "model", "--objects", "--out", "modelled")
    for folder, seed in itertools.product(("out", "exported", "modelled"), range(3)):
        found, true = desk.mask(f"{folder}/{seed}.png"), discs(seed)[1]
        commonest = {np.bincount(found[true == number]).argmax() for number in range(10, 70, 10)}
        assert found.dtype == np.uint16 and commonest == set(np.unique(found)) - {0} and len(commonest) == 6
        assert ((found > 0) == (true > 0)).mean() > 0.96


def test_the_decoder_is_trained_once_and_kept_with_the_output_and_the_project(desk, monkeypatch):
    train, trainings = Labeler.train, []

    def briefly(labeler):
        if not labeler.trained:
            trainings.append(train(labeler, 60))
            labeler.decoder = dataclasses.replace(labeler.decoder, share=0.5)

    monkeypatch.setattr(Labeler, "train", briefly)
    assert "instant learner alone" in desk.label(out="quick").err and not trainings
    first, again = (desk.ok("label", "new", "--out", "out", *desk.examples) for _ in range(2))
    assert "trained decoder" in first.err and "Up to date already: 2" in again.out and len(trainings) == 1
    assert desk.right("out/2.png", 2)

    desk.project()
    assert "instant learner alone" in desk.ok("export", "ex", "--out", "exported").err
    first, again = (desk.ok("export", "ex", "--out", "exported", *more) for more in (["--train"], []))
    [note] = {line for ran in (first, again) for line in ran.err.splitlines() if line.startswith("Model ")}
    assert "trained decoder" in note and "Up to date already: 2." in first.out and "already: 3." in again.out
    assert note in desk.ok("label", "new", "--project", "ex", "--out", "of project").err and len(trainings) == 2
    with Project("ex") as project:
        project.paint(project.find("a.png"), Box(0, 0, 9, 9), None, 1)
    assert "instant learner alone" in desk.ok("export", "ex", "--out", "exported").err


def test_an_unfamiliar_image_is_named_reviewed_first_and_never_accepted_in_bulk(desk):
    def named(text):
        return [line.split()[1] for line in text.splitlines() if line.startswith("Unfamiliar: ")]

    desk.save("new/odd.png", desk.mosaic())
    for format in ("masks", "probabilities"):
        ran = desk.label("--format", format, out=f"as {format}")
        assert ran.status == 0 and named(ran.err) == ["odd.png"]
    desk.save("ex/odd.png", desk.mosaic())
    desk.project()
    for command in ("export", "measure"):
        assert named(desk.ok(command, "ex", "--out", command).err) == ["odd.png"]
    assert named(desk.ok("status", "ex").out) == ["odd.png"]
    with Project("ex") as project:
        odd, usual = project.find("odd.png"), project.find("c.png")
        project.predictions.finish(usual, project.predictions.source(), 0.01)
        assert [info.id for info in review_queue(project)] == [odd, usual]
        assert project.accept_above(0).images == (usual,)
        project.accept(odd)
        assert not project.info(odd).unfamiliar


def test_probabilities_sum_to_one_and_agree_with_the_masks(desk):
    desk.label(), desk.label("--format", "probabilities")
    chances = tifffile.imread("out/2.tif")
    assert np.allclose(chances.sum(2), 1, atol=0.01) and (chances.argmax(2) == desk.mask("out/2.png")).mean() > 0.99


def test_without_the_weights_it_stops_and_names_the_classic_engine(desk):
    line = desk.label("--engine", "default", "--weights", "masks").error
    assert str(Path("masks/model.safetensors")) in line and "--engine classic" in line
    assert not Path("out").exists()


def test_the_papers_switches_and_settings_reach_its_engine(desk, monkeypatch):
    seen = []
    monkeypatch.setattr("likewise.core.batch.label_folder", lambda taught, *_, **__: seen.append(taught) or 1 / 0)
    monkeypatch.setattr(Labeler, "study", lambda _: None)
    switches = ["segments", "convex", "histograms", "evolve"]
    for switch in switches:
        desk.label("--engine", "greedy", f"--{switch}")
        desk.label("--engine", "paper", f"--no-{switch}", "--set", "strides=6,4", "--set", "smoothness=2")
        greedy, paper = (taught.labeler.settings for taught in seen[-2:])
        assert [name for name in switches if greedy[name]] == [name for name in switches if not paper[name]] == [switch]
        assert (paper["strides"], paper["smoothness"]) == ((6, 4), 2.0)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (("--project", "ex"), "exactly one of"),
        (("--engine", "best"), "Choose from default"),
        (("--format", "model"), "--format takes one of"),
        (("--scale", "0"), "working scale must be"),
        (("--scale", "big"), "--scale"),
        (("--set", "speed=1"), "no setting 'speed'"),
        (("--set", "speed"), "NAME=VALUE"),
        (("--engine", "paper", "--set", "trees=many"), "trees takes a whole number"),
        (("--engine", "paper", "--set", "trees=0"), "too small"),
        (("--classes", "nothing.txt"), "nothing.txt: can't be read (No such file"),
        (("--examples", "ex", "nothing"), "nothing: no such"),
        (("--examples", "nothing", "masks"), "nothing: no such"),
        (("--examples", "ex", "truth"), "is named after an image"),
        (("--quickly",), "--quickly"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(desk, more, cause):
    assert cause in desk.label(*more).error and not Path("out").exists()


def test_a_small_file_that_declares_a_huge_image_is_refused_before_the_engine_loads(desk, monkeypatch):
    monkeypatch.setattr(Labeler, "__init__", None)
    desk.save("huge/a.bmp", desk.scene(0)[0])
    with Path("huge/a.bmp").open("r+b") as file:
        file.seek(18)
        file.write(np.array([90_000, 90_000], "<i4").tobytes())
    assert "a.bmp: 90000×90000 is past" in desk.label(images="huge").error


def test_a_file_that_is_no_model_and_a_folder_with_no_images_are_named(desk):
    assert "not a Likewise model" in desk.run("label", "new", "--model", "classes.txt", "--out", "out").error
    Path("empty").mkdir()
    assert "empty: no PNG" in desk.label(images="empty").error
