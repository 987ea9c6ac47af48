"""Microscopes' files, volumes, films and numbered files, against what their own libraries write and read."""

import pickle
import struct
import sys
import uuid
from fractions import Fraction

import av
import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from likewise.core import Labeler
from likewise.core.errors import FileError, LikewiseError
from likewise.core.images import absent, find_images, make_stack, open_image, source, video
from likewise.core.lru import LRUCache

RANDOM = np.random.default_rng(0)
VOLUME = RANDOM.integers(0, 4000, (2, 3, 5, 24, 32), np.uint16)  # TCZYX


def planes_of(image):
    return np.array([image.at(plane)[:, :] for plane in range(image.planes)])


def as_planes(tczyx):
    return tczyx.transpose(0, 2, 3, 4, 1).reshape(-1, *tczyx.shape[3:], tczyx.shape[1])


def test_nd2(shared):
    import nd2

    image = open_image(shared / "formats/microscopes/cluster.nd2")
    assert np.array_equal(planes_of(image), as_planes(nd2.imread(image.path).swapaxes(1, 2)))
    assert (image.header.stack, image.header.plane_spacing) == ((("T", 3), ("Z", 10)), 0.5)
    assert image.pixel_size == (pytest.approx(0.16781, abs=1e-5),) * 2 + ("µm",)
    assert image.header.channel_names == ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS")


def test_czi_and_lif_scenes(shared):
    import czifile
    import liffile

    folder = shared / "formats/microscopes"
    first, second = open_image(folder / "multiple-images.czi").scenes
    assert second.path.name == "multiple-images#2.czi" and second.path.name in find_images(folder)
    assert np.array_equal([planes_of(first), planes_of(second)], czifile.imread(str(first.path)).squeeze())
    assert first.content_key != second.content_key and first.pixel_size.unit == "µm"
    sweep = open_image(folder / "wavelength-sweep#3.lif")
    assert np.array_equal(planes_of(sweep), as_planes(liffile.imread(sweep.file, image=2)))
    assert (sweep.header.scene, sweep.header.channel_names[1]) == ("x_y_z_t_lambdaEmi", "555 nm")
    assert sweep.header.plane_spacing == pytest.approx(0.5, abs=1e-3)
    across = open_image(folder / "xz-example#2.lif")
    assert np.array_equal(planes_of(across), liffile.imread(across.file, image=1).transpose(0, 2, 3, 1))
    with pytest.raises(FileError, match="no scene 4"):
        open_image(folder / "xz-example#4.lif")


def test_a_slide_is_its_one_picture(shared):
    image = open_image(shared / "formats/microscopes/small.svs")
    assert (image.planes, image.pixel_size) == (1, (0.499, 0.499, "µm"))
    assert np.array_equal(image.read(), tifffile.imread(image.path))


def write_czi(path, blocks):
    """`blocks` are (top, left, shrink, compression, uint16 pixels), laid out as Zeiss's specification has it."""

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    body, entries = b"", []
    for number, (top, left, shrink, compression, pixels) in enumerate(blocks):
        sides = [(b"X", left, pixels.shape[1], shrink), (b"Y", top, pixels.shape[0], shrink), (b"M", number, 1, 1)]
        entry = struct.pack("<2siqiiBB4si", b"DV", 1, 544 + len(body), 0, compression, shrink > 1, 0, b"", 4)
        entry += b"".join(struct.pack("<4siifi", a, at, n * k, 0, n) for a, at, n, k in [*sides, (b"C", 0, 1, 1)])
        data = pixels.tobytes()
        if compression:
            split = pixels.view(np.uint8).reshape(-1, 2).T.tobytes()
            data = imagecodecs.zstd_encode(data) if compression == 5 else b"\3\1\1" + imagecodecs.zstd_encode(split)
        body += segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(data)) + entry.ljust(240, b"\0") + data)
        entries.append(entry)
    guid = uuid.UUID(int=1).bytes
    start = struct.pack("<iiii16s16siqqiq", 1, 0, 0, 0, guid, guid, 0, 544 + len(body), 0, 0, 0).ljust(512, b"\0")
    directory = struct.pack("<i124x", len(entries)) + b"".join(entries)
    path.write_bytes(segment(b"ZISRAWFILE", start) + body + segment(b"ZISRAWDIRECTORY", directory))


@pytest.mark.filterwarnings("ignore:Metadata segment not found")
def test_a_czi_mosaic_with_a_gap_and_a_pyramid(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "SMALL_PLANE", 0)
    a, b, c = VOLUME[0, :, 0]
    small = np.full((12, 16), 7, np.uint16)
    write_czi(tmp_path / "a.czi", [(-24, 8, 1, 0, a), (-24, 40, 1, 5, b), (0, 8, 1, 6, c), (-24, 8, 4, 0, small)])
    image, expected = open_image(tmp_path / "a.czi"), np.block([[a, b], [c, 0 * c]])
    assert np.array_equal(image[5:40:3, 9:].data, expected[5:40:3, 9:]) and (image[::4, ::4] == 7).all()
    assert image.header.may_lack_pixels and absent(image.read()).sum() == c.size


def write_zarr(path, version, array=VOLUME):
    group = zarr.open_group(path, mode="w", zarr_format=version)
    group.create_array("0", data=array, chunks=(1, 1, 2, 16, 16))
    group.create_array("1", data=np.full_like(array[..., ::2, ::2], 9))
    units = "millisecond", None, "micrometer", "nanometer", "nanometer"
    scale = [{"type": "scale", "scale": [500, 1, 2, 100, 200]}]
    about = {
        "axes": [{"name": name, "unit": unit} for name, unit in zip("tczyx", units, strict=True)],
        "datasets": [{"path": "0", "coordinateTransformations": scale}, {"path": "1"}],
    }
    ome = {"multiscales": [about], "omero": {"channels": [{"label": name, "color": "00FF80"} for name in "abc"]}}
    group.attrs.update({"ome": ome} if version == 3 else ome)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(version, tmp_path, monkeypatch):
    write_zarr(tmp_path / "a.ome.zarr", version)
    image = pickle.loads(pickle.dumps(open_image(tmp_path / "a.ome.zarr")))
    assert list(find_images(tmp_path)) == ["a.ome.zarr"] and np.array_equal(planes_of(image), as_planes(VOLUME))
    assert (image.pixel_size, image.header.plane_spacing, image.header.frame_interval) == ((200, 100, "nm"), 2000, 0.5)
    assert (image.header.channel_names, image.header.channel_colours[0]) == (("a", "b", "c"), (0, 255, 128))
    monkeypatch.setattr(source, "SMALL_PLANE", 0)
    assert np.array_equal(image.at(7)[3:20, 5:9], as_planes(VOLUME)[7, 3:20, 5:9]) and (image[::3, ::3] == 9).all()


def test_the_images_of_a_plate_are_scenes_known_by_their_content(tmp_path):
    zarr.open_group(tmp_path / "p.zarr", mode="w").attrs["ome"] = {"plate": {"wells": [{"path": "A"}]}}
    zarr.open_group(tmp_path / "p.zarr/A", mode="w").attrs["ome"] = {"well": {"images": [{"path": n} for n in "01"]}}
    for folder, array in (
        ("p.zarr/A/0", VOLUME),
        ("p.zarr/A/1", VOLUME + 1),
        ("q.zarr", VOLUME),
        ("r.zarr", VOLUME + 1),
    ):
        write_zarr(tmp_path / folder, 3, array)
    names = list(find_images(tmp_path))
    assert names == ["p.zarr", "p#2.zarr", "q.zarr", "r.zarr"]
    assert np.array_equal(open_image(tmp_path / names[1]).read(), as_planes(VOLUME)[0] + 1)
    assert len({open_image(tmp_path / name).content_key for name in names}) == 4


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti(name, tmp_path):
    affine = np.array([[0, -0.5, 0, 9], [0.1, 0, 0, 8], [0, 0, 3, 7], [0, 0, 0, 1]])
    volume = nibabel.Nifti1Image(VOLUME[:, 0].T, affine)
    volume.header.set_slope_inter(2, -1000)
    volume.to_filename(tmp_path / name)
    image = open_image(tmp_path / name)
    assert np.array_equal(planes_of(image), 2.0 * VOLUME[:, 0].reshape(-1, 24, 32) - 1000)
    assert (image.pixel_size, image.header.plane_spacing, image.dtype) == ((0.1, 0.5, "mm"), 3, np.float32)
    assert np.allclose(image.header.affine, affine) and image.header.stack == (("T", 2), ("Z", 5))


def write_film(path, codec, times=range(50), options=None, **more):
    with av.open(str(path), "w", options=more) as container:
        stream = container.add_stream(codec, 25, {"g": "12", "bf": "2"} | (options or {}), width=64, height=48)
        for number, time in enumerate(times):
            picture = np.roll(np.tile(VOLUME[0, :, 0].transpose(1, 2, 0) // 16, (2, 2, 1)), number, 1).astype(np.uint8)
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts, frame.time_base = time, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize(
    ("name", "codec", "times", "options"),
    [
        ("a.mp4", "libx264", range(50), {}),
        ("open groups.mp4", "libx264", range(50), {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}),
        ("uneven.mov", "libx264", [n * n // 9 + n for n in range(50)], {}),
        ("trimmed.mp4", "libx264", range(-5, 45), {}),
        ("a.avi", "mpeg4", range(50), {}),
        ("b.avi", "libx264", range(50), {}),
        ("c.avi", "mpeg4", range(50), {"bf": "0"}),
        ("a.mkv", "mpeg4", range(50), {}),
    ],
)
def test_frames_in_any_order_are_those_of_playing_from_the_start(name, codec, times, options, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "_passed", LRUCache(items=1))
    write_film(tmp_path / name, codec, times, options)
    with av.open(str(tmp_path / name)) as container:
        played = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    image = open_image(tmp_path / name)
    assert image.header.stack == (("T", len(played)),)
    for number in np.random.default_rng(0).permutation(len(played)).tolist():
        assert np.array_equal(image.at(number).read(), played[number])


def test_a_truncated_film_is_refused(tmp_path):
    write_film(tmp_path / "a.mp4", "libx264", movflags="faststart")
    data = (tmp_path / "a.mp4").read_bytes()
    (tmp_path / "a.mp4").write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(FileError, match=r"a\.mp4: it is truncated"):
        open_image(tmp_path / "a.mp4")


@pytest.mark.parametrize("suffix", ["nd2", "czi", "lif", "nii", "nii.gz", "mp4", "avi", "svs", "zarr", "stack"])
@pytest.mark.parametrize("content", [b"", b"not an image\n" * 99])
def test_a_damaged_file_is_listed_and_then_named(suffix, content, tmp_path):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    assert list(find_images(tmp_path)) == [f"a.{suffix}"]
    with pytest.raises(FileError, match=f"a.{suffix}: "):
        open_image(tmp_path / f"a.{suffix}")


def test_a_slide_may_be_wider_than_other_images(tmp_path):
    tile = imagecodecs.zlib_encode(bytes(256 * 256))
    tiles = (tile for _ in range(600))
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(256, 153_600), dtype="u1", tile=(256, 256), compression="zlib")
    assert open_image(tmp_path / "a.tif")[:5, -9:].shape == (5, 9)


def test_numbered_files_are_one_stack_once_the_user_says_so(tmp_path):
    files = [tmp_path / f"cell_z{number}.png" for number in range(8, 13)]
    for file, plane in zip(files, VOLUME[0, 0], strict=True):
        Image.fromarray(plane).save(file)
    Image.new("L", (3, 3)).save(tmp_path / "other.png")
    with pytest.raises(FileError, match=r"other\.png: it is 3×3"):
        make_stack([*files, tmp_path / "other.png"])
    image = open_image(make_stack(sorted(files), spacing=2, pixel_size=0.5))
    assert list(find_images(tmp_path)) == ["cell_z.stack", "other.png"]
    assert np.array_equal(planes_of(image), VOLUME[0, 0])
    assert (image.pixel_size, image.header.plane_spacing) == ((0.5, 0.5, "µm"), 2)
    Image.fromarray(VOLUME[1, 0, 0]).save(files[1])
    assert np.array_equal(image.at(1)[:, :], VOLUME[1, 0, 0])
    with pytest.raises(LikewiseError, match="already has"):
        make_stack(files)
    (tmp_path / "b.stack").write_text('{"files": ["../a.png"]}')
    with pytest.raises(FileError, match="lie beside it"):
        open_image(tmp_path / "b.stack")


def test_reading_a_film_leaves_the_interpreter_sound(tmp_path):
    write_film(tmp_path / "a.mp4", "mpeg4", range(300))
    before = sys.getrefcount(None)
    planes_of(open_image(tmp_path / "a.mp4"))
    assert sys.getrefcount(None) > before - 300


@pytest.mark.parametrize("name", ["cluster.nd2", "multiple-images.czi", "xz-example.lif"])
def test_a_microscopes_file_that_was_cut_short_says_so(name, shared, tmp_path):
    (tmp_path / name).write_bytes((shared / "formats/microscopes" / name).read_bytes()[:-50_000])
    with pytest.raises(FileError, match=f"{name}: it is truncated"):
        open_image(tmp_path / name)


def test_a_film_from_a_phone_is_upright(tmp_path):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    with av.open(str(tmp_path / "a.mov"), "w") as film:
        stream = film.add_stream("libx264", 25, width=64, height=32)
        stream.set_display_rotation(-90)  # clockwise
        film.mux([*stream.encode(av.VideoFrame.from_ndarray(stored)), *stream.encode()])
    assert np.array_equal(open_image(tmp_path / "a.mov").read() > 127, np.rot90(stored, -1) > 127)


def test_the_engine_reads_a_pyramids_level_at_a_small_working_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "SMALL_PLANE", 0)
    labels = (np.hypot(*(np.indices((1203, 1501)) - 600)) < 300).astype(np.int16)
    pixels = (60 + 120 * labels).astype(np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for step in (1, 4):
            writer.write(pixels[::step, ::step], tile=(128, 128), subfiletype=int(step > 1), metadata=None)
    image, labeler = open_image(tmp_path / "a.tif"), Labeler("ab", "classic", scale=1.4 / 8)
    labeler.teach("a", pixels, labels)
    steps, decode = set(), image._decode
    monkeypatch.setattr(image, "_decode", lambda rows, columns: steps.add(rows.step) or decode(rows, columns))
    assert (labeler.label(image).labels == labels).mean() > 0.99 and min(steps) == 4
