"""Remakes reference.json with transformers, which the `[bench]` extra installs."""

import json
from pathlib import Path

import numpy as np

GRIDS = ((5, 7), (16, 12))
CHANNELS = slice(0, 384, 8)


def picture(grid):
    """Waves and a disc, from 0 to 1, with 14 pixels to a token."""
    y, x = np.indices((grid[0] * 14, grid[1] * 14))
    waves = np.dstack([np.sin(x / 9), np.cos(y / 13), np.sin((x + y) / 21)])
    return np.where((np.hypot(y - 35, x - 50) < 22)[..., None], 0.9, 0.5 + 0.4 * waves).astype(np.float32)


def sample(tokens):
    return tokens.reshape(-1, tokens.shape[-1])[[0, 17, -1], CHANNELS]


if __name__ == "__main__":
    import torch
    from transformers import Dinov2Model

    model, vectors = Dinov2Model.from_pretrained("facebook/dinov2-small").eval(), []
    for grid in GRIDS:
        pixels = torch.tensor((picture(grid) - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
        tokens = model(pixels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:]
        vectors.append(sample(tokens.detach().double().numpy()).round(4).tolist())
    Path(__file__).with_suffix(".json").write_text(json.dumps(vectors) + "\n")
