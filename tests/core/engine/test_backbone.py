import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from likewise.core import Labeler
from likewise.core.arrays import no_progress
from likewise.core.engine.backbone import Backbone, find_weights
from likewise.core.errors import BackboneUnavailable

HERE = Path(__file__).parent
REFERENCE = runpy.run_path(str(HERE / "reference.py"))


@pytest.fixture(scope="module")
def weights():
    try:
        return find_weights(None, no_progress).parent
    except Exception as error:
        pytest.skip(f"DINOv2's weights can't be had: {error}")


@pytest.mark.parametrize("exact", [True, False])
def test_tokens_match_those_of_transformers(weights, exact):
    backbone = Backbone(weights, exact=exact)
    for grid, expected in zip(REFERENCE["GRIDS"], json.loads((HERE / "reference.json").read_text()), strict=True):
        ours = REFERENCE["sample"](backbone.tokens(REFERENCE["picture"](grid), grid))
        assert np.linalg.norm(ours - expected) / np.linalg.norm(expected) < (0.002 if exact else 0.25)


def test_the_default_engine_tells_textures_apart_from_two_strokes(weights):
    y, x = np.indices((140, 196))
    stripes, checks = np.sin(x / 1.5) > 0, (np.sin(x / 2) > 0) ^ (np.sin(y / 2) > 0)
    strokes = np.full(y.shape, -1)
    strokes[30:110, 40:43], strokes[30:110, 150:153] = 0, 1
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
