import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from likewise.core import Labeler, read_image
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
    with Project("ex"):  # as a window would hold it
        desk.ok("label", "new", "--project", "ex", "--quick", "--out", "from project")
        desk.ok("export", "ex", "--format", "model", "--out", "model")
    shutil.rmtree("ex")
    desk.ok("label", "new", "--model", "model/model.likewise", "--out", "from model")
    assert desk.files("out") == desk.files("from project") == desk.files("from model")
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
        (("--classes", "nothing.txt"), "nothing.txt: No such file"),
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
