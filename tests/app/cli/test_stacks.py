"""Stacks, films and scenes through the commands."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
import zarr

from likewise.core.images import open_image
from likewise.core.project import Project, checksums


def test_numbered_files_are_labelled_as_one_stack_from_masks_named_after_them(desk):
    for number in range(4):
        desk.save(f"volume/z{number + 8}.png", desk.scene(number)[0])
    desk.save("strokes/z9.png", desk.scene(1)[1])
    Path("volume/photo.heic").touch()
    assert "4 planes" in desk.ok("stack", "volume", "--spacing", 2, "--pixel-size", 0.5).out
    ran = desk.label("--examples", "volume", "strokes", images="volume")
    assert ran.status == 0 and "Left out 1 file" in ran.err and "photo.heic" in ran.err
    labels = tifffile.imread("out/z.tif")
    assert np.array_equal(labels[1], desk.scene(1)[1]) and (labels[3] == desk.scene(3)[1]).mean() > 0.9
    assert open_image("out/z.tif").header.plane_spacing == 2


def test_a_film_that_was_still_being_copied_gets_its_frames_later(desk):
    Path("ex/film.mp4").touch()
    desk.ok("import", "ex", "masks", "--classes", "classes.txt")
    with av.open("ex/film.mp4", "w") as film:
        stream = film.add_stream("mpeg4", 25, width=98, height=70)
        for frame in (*(av.VideoFrame.from_ndarray(desk.scene(n)[0]) for n in range(3)), None):
            film.mux(stream.encode(frame))
    with Project("ex") as project:
        project.refresh()
        assert [(info.plane, info.planes) for info in project.images() if info.path == "film.mp4"] == [
            (n, 3) for n in range(3)
        ]


def test_labels_follow_a_renamed_zarr_and_notice_a_changed_chunk(desk):
    group = zarr.open_group("maps/a.zarr", mode="w")
    group.create_array("0", data=np.stack([desk.scene(n)[0][..., 0] for n in range(2)]), chunks=(1, 32, 32))
    group.attrs["ome"] = {"multiscales": [{"axes": [{"name": a} for a in "zyx"], "datasets": [{"path": "0"}]}]}
    Path("drawn").mkdir()
    tifffile.imwrite("drawn/a.tif", np.stack([desk.scene(n)[1] for n in range(2)]))
    desk.ok("import", "maps", "drawn", "--classes", "classes.txt")
    Path("maps/a.zarr").rename("maps/b.zarr")
    desk.ok("export", "maps", "--format", "tiff", "--out", "out")
    assert np.array_equal(tifffile.imread("out/b.tif"), tifffile.imread("drawn/a.tif"))
    zarr.open_array("maps/b.zarr/0")[1, 40, 40] = 0
    assert "has changed" in desk.ok("status", "maps").out


def test_each_scene_is_imported_and_exported_by_its_name(desk, shared):
    Path("scope").mkdir()
    shutil.copyfile(shared / "formats/microscopes/multiple-images.czi", "scope/a.czi")
    Path("drawn").mkdir()
    for name, value in (("a", 1), ("a#2", 2)):
        tifffile.imwrite(f"drawn/{name}.tif", np.full((2, 251, 251), value, np.uint8))
    desk.ok("import", "scope", "drawn", "--classes", "classes.txt")
    desk.ok("export", "scope", "--format", "tiff", "--images", "--out", "out")
    assert [tifffile.imread(f"out/masks/{name}.tif").mean() for name in ("a", "a#2")] == [1, 2]
    copy, scene = open_image("out/images/a#2.tif", 1), open_image("scope/a#2.czi", 1)
    assert np.array_equal(copy.read(), scene.read())
    assert copy.header.plane_spacing == pytest.approx(scene.header.plane_spacing)


def test_a_stack_is_read_for_its_checksum_once_and_not_for_each_plane(desk, monkeypatch):
    calls, checksum = [], checksums.checksum
    monkeypatch.setattr(checksums, "checksum", lambda *a, **k: calls.append(a) or checksum(*a, **k))
    for folder in ("deep", "drawn"):
        Path(folder).mkdir()
        tifffile.imwrite(f"{folder}/a.tif", np.stack([desk.scene(n % 5)[1] for n in range(30)]))
    desk.ok("import", "deep", "drawn", "--classes", "classes.txt")
    desk.ok("status", "deep")
    assert len(calls) == 1
