import numpy as np
import pytest
import tifffile
from huggingface_hub import hf_hub_download

from likewise.core.annotations import Runs
from likewise.core.arrays import Box
from likewise.core.assist import tracking
from likewise.core.assist.sam import REPOSITORY
from likewise.core.errors import Cancelled
from likewise.core.project import Project

WHOLE = Box(0, 0, 96, 160)


def disc(frame, row=30):
    rows, columns = np.indices(WHOLE.shape)
    return np.hypot(rows - row, columns - 25 - 12 * frame) < 14


@pytest.fixture
def film(tmp_path):
    """Two like discs move to the right. The upper one is object 1 of the first frame."""
    frames = np.stack([np.where((disc(n) | disc(n, 70))[..., None], (220, 60, 40), (40, 90, 60)) for n in range(8)])
    tifffile.imwrite(tmp_path / "a.tif", frames.astype(np.uint8), imagej=True, metadata={"axes": "TYXS"})
    with Project(tmp_path) as project:
        project.refresh()
        project.add_class("disc", counted=True)
        project.object_editor.add(1, Runs.from_mask(disc(0)), 1)
        yield project


@pytest.fixture
def follows_the_disc(monkeypatch):
    """Stands in for SAM, so that what is done with its answers is tested without it."""
    monkeypatch.setattr(
        tracking, "track", lambda frames, *_: ([Runs.from_mask(disc(f.plane))] for f in list(frames)[1:])
    )


def carried(project):
    return [image - 1 for image in range(1, 9) if project.objects.held(image).get(1)]


def test_an_object_keeps_its_id_spares_paint_and_stops_at_its_next_outline(film, follows_the_disc):
    film.paint(3, Box(28, 0, 32, 160), None, 0)
    film.object_editor.edit(6, "Outline", [film.objects.held(1)[1].reshaped(Runs.from_box(Box(0, 0, 5, 5)))])
    assert tracking.carry_objects(film, 1, [1]) == 4 and carried(film) == [0, 1, 2, 3, 4, 5]
    assert film.objects.held(6)[1].area == 25 and film.objects.held(2)[1].state == "accepted"
    assert np.array_equal(film.labels(3)[:, :] == 1, disc(2) & (np.abs(np.arange(96) - 29.5) > 2)[:, None])
    film.undo()
    assert carried(film) == [0, 5]


def test_cancelling_keeps_the_frames_that_are_done(film, follows_the_disc):
    def progress(what, done, total):
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        tracking.carry_objects(film, 1, [1], progress=progress)
    assert carried(film) == [0, 1, 2]


def test_sam_follows_the_one_disc_that_it_was_given(film, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    try:
        hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError:
        pytest.skip("SAM 2.1's weights can't be downloaded")
    monkeypatch.setattr(tracking, "MEMORY", 2)
    found = tracking.track(map(film.open, range(1, 5)), [Runs.from_mask(disc(0)), Runs.from_mask(disc(0, 70))])
    for frame, masks in enumerate(found, 1):
        for mask, true in zip((runs.to_mask(WHOLE) for runs in masks), (disc(frame), disc(frame, 70)), strict=True):
            assert (mask & true).sum() / (mask | true).sum() > 0.85
    assert frame == 3
