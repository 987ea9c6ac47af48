import json
import os
import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import try_to_load_from_cache
from safetensors.numpy import load_file, save_file
from skimage import data

from likewise.core import Labeler, LikewiseError, load_model, save_model
from likewise.core.engine.presets import engine_id
from likewise.core.errors import BackboneUnavailable
from likewise.core.features import dinov2, runtime
from likewise.core.features.backbone import make_backbone
from likewise.core.features.onnx_graph import GraphBuilder
from likewise.core.features.view import View

HERE = Path(__file__).parent
REFERENCE = runpy.run_path(str(HERE / "reference.py"))


@pytest.fixture(scope="module")
def weights(backbone):
    return dinov2.download(dinov2.CHECKPOINTS["dinov2"]).parent


@pytest.mark.parametrize("exact", [True, False])
def test_tokens_match_those_of_transformers(weights, exact):
    model = dinov2.Dinov2(dinov2.CHECKPOINTS["dinov2"], weights, exact=exact)
    for grid, expected in zip(REFERENCE["GRIDS"], json.loads((HERE / "reference.json").read_text()), strict=True):
        ours = REFERENCE["sample"](model.embed(View(REFERENCE["picture"](grid), "", 14)))
        assert np.linalg.norm(ours - expected) / np.linalg.norm(expected) < (0.002 if exact else 0.25)


def test_the_default_engine_tells_textures_apart_from_two_strokes(weights):
    y, x = np.indices((140, 196))
    stripes, checks = np.sin(x / 1.5) > 0, (np.sin(x / 2) > 0) ^ (np.sin(y / 2) > 0)
    strokes = np.full(y.shape, -1)
    strokes[69:72, 10:90], strokes[69:72, 106:186] = (
        0,
        1,
    )  # across the stripes, since one along a stripe means that line
    labeler = Labeler(["stripes", "checks"], weights=weights, scale=1)
    labeler.teach("a", np.where(x < 98, stripes, checks).astype(np.uint8) * 200, strokes)
    labels = labeler.label(np.where(y < 70, checks, stripes).astype(np.uint8) * 200).labels
    assert (labels == (y < 70)).mean() > 0.9


@pytest.mark.parametrize("content", [None, b"<html>", {"other": np.zeros(1)}])
def test_weights_that_cannot_be_used_are_named(tmp_path, content):
    if isinstance(content, bytes):
        (tmp_path / "model.safetensors").write_bytes(content)
    elif content:
        save_file(content, tmp_path / "model.safetensors")
    with pytest.raises(BackboneUnavailable, match=r"model\.safetensors"):
        Labeler(["a"], weights=tmp_path).prepare()


def test_other_weights_make_another_model(weights, tmp_path):
    tensors = load_file(weights / "model.safetensors")
    save_file(tensors | {"layernorm.weight": -tensors["layernorm.weight"]}, tmp_path / "model.safetensors")
    image, labelers = np.eye(56, dtype=np.uint8) * 255, [Labeler("ab", weights=w, scale=1) for w in (None, tmp_path)]
    for labeler in labelers:
        labeler.teach("a", image, image // 255)
    first, second = (next(labeler.features(image))[2] for labeler in labelers)
    assert not np.allclose(first, second, atol=0.5) and labelers[0].fingerprint != labelers[1].fingerprint
    assert engine_id("default", weights=weights) == labelers[0].engine_id
    save_model(labelers[1], tmp_path / "m", [(0, 0, 0)] * 2)
    with pytest.raises(LikewiseError, match="other backbone weights"):
        load_model(tmp_path / "m")


def test_the_download_is_pinned_and_checked(tmp_path, monkeypatch):
    asked = {}
    (tmp_path / "file").write_bytes(b"not the weights")
    monkeypatch.setenv("LIKEWISE_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **given: asked.update(given) or tmp_path / "file")
    with pytest.raises(BackboneUnavailable, match="is damaged"):
        dinov2.Dinov2(dinov2.Checkpoint("a/b", "1" * 40, "2" * 64), None).load()
    assert asked["revision"] == "1" * 40


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.skipif(runtime.CUDA in onnxruntime.get_available_providers(), reason="CUDA may really start")
def test_when_cuda_fails_to_start_the_cpu_keeps_its_8_bits(monkeypatch):
    on_cpu = engine_id("default")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [runtime.CUDA, runtime.CPU])
    monkeypatch.setattr(runtime, "device", runtime.device.__wrapped__)
    assert "could not start CUDA" in runtime.device()[1] and engine_id("default") == on_cpu
    monkeypatch.setattr(runtime, "device", lambda: ([runtime.CUDA, runtime.CPU], "GPU"))
    assert engine_id("default") != on_cpu


def test_onnxruntime_gets_only_the_cores_that_the_process_may_use(monkeypatch):
    graph = GraphBuilder()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5}, raising=False)
    assert (
        runtime.open_session(graph.serialised({"x": [1]}, graph.op("Relu", "x")))
        .get_session_options()
        .intra_op_num_threads
        == 1
    )


@pytest.mark.parametrize("grid", [(1, 1), (24, 25), (37, 48), (3, 58)])
def test_each_patch_attends_to_its_surroundings_and_comes_back_in_its_place(grid):
    members, seen, places = dinov2.attention_windows(*grid, dinov2.WINDOW)
    numbers = np.arange(1, grid[0] * grid[1] + 1).reshape(grid)
    assert np.array_equal(members.ravel()[places], numbers.ravel())
    assert sorted(members.ravel()[seen["everywhere"][0]]) == [0, *numbers.ravel()]
    assert seen["near"].shape[1] <= (dinov2.WINDOW + 2 * dinov2.HALO) ** 2 + 1
    for (row, column), place in zip(np.ndindex(grid), places, strict=True):
        around = numbers[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
        assert np.isin([0, *around.ravel()], members.ravel()[seen["near"][place // members.shape[1]]]).all()


def test_version_1_keeps_attention_over_the_whole_image(backbone, monkeypatch):
    model, pixels = make_backbone("dinov2"), REFERENCE["picture"]((4, 30))
    old, new = (model.embed(View(pixels, "", 14, version=version)) for version in (1, 2))
    monkeypatch.setattr(dinov2, "WINDOW", 99)
    assert np.array_equal(old, model.embed(View(pixels, "", 14)))
    assert 0.7 < np.corrcoef(old.ravel(), new.ravel())[0, 1] < 0.999


def test_the_larger_backbone_survives_8_bits():
    checkpoint, view = dinov2.CHECKPOINTS["dinov2-base"], View(data.astronaut().astype(np.float32) / 255, "", 14, 0.5)
    if not try_to_load_from_cache(checkpoint.repository, dinov2.WEIGHTS_FILE, revision=checkpoint.revision):
        pytest.skip("DINOv2-B has not been downloaded")
    exact, quantised = (dinov2.Dinov2(checkpoint, None, exact=each).embed(view) for each in (True, False))
    assert np.linalg.norm(exact - quantised) / np.linalg.norm(exact) < 0.25
