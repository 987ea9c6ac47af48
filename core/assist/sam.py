"""Smart click with SAM 2.1, which needs the `sam` extra."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..arrays import Box, Sliceable
from ..errors import LikewiseError
from ..features.dinov2 import MEAN, STD
from ..images import to_rgb8
from .selection import Click, Selector, checked_region, thinned

REPOSITORY = "facebook/sam2.1-hiera-tiny"
SIDE = 1024  # of the square that SAM sees


class SamSelector(Selector):
    """`weights` is a folder with SAM 2.1's `config.json` and `model.safetensors`. Without it they are downloaded."""

    def __init__(
        self, image: Sliceable, region: Sequence[int] | None = None, *, weights: Path | str | None = None
    ) -> None:
        self.region = checked_region(image, region)
        self._model = load_sam(weights)
        pixels, self.step = thinned(image, self.region, 2 * SIDE)
        self._shape = pixels.shape[:2]
        self._embeddings = self._model.get_image_embeddings(sam_input(pixels, self._model))
        self._turn = threading.Lock()
        self._answers: dict[tuple[tuple[Click, ...], Box | None], Any] = {}

    def _choose(self, clicks: list[Click], box: Box | None) -> np.ndarray:
        """SAM refines its answer to the clicks before, so it is asked one click at a time."""
        first = 0 if box else next(index for index, click in enumerate(clicks) if click.add) + 1
        prompts = [(tuple(clicks[:count]), box) for count in range(first, len(clicks) + 1)]
        with self._turn:
            known, self._answers, logits = self._answers, {}, None
            for prompt in prompts:
                logits = self._answers[prompt] = known[prompt] if prompt in known else self._ask(*prompt, logits)
        assert logits is not None
        return cv2.resize(logits[0, 0].cpu().numpy(), self._shape[::-1]) > 0

    def _ask(self, clicks: Sequence[Click], box: Box | None, before: Any) -> Any:
        """1×1×256×256 logits. A lone click is ambiguous, so SAM offers three masks and its favourite is taken."""
        import torch  # pyright: ignore[reportMissingImports]

        down, across = (SIDE / side for side in self._shape)
        prompt: dict[str, Any] = {}
        if clicks:
            prompt["input_points"] = [[[[click.column * across, click.row * down] for click in clicks]]]
            prompt["input_labels"] = [[[int(click.add) for click in clicks]]]
        if box:
            prompt["input_boxes"] = [[[box.left * across, box.top * down, box.right * across, box.bottom * down]]]
        with torch.no_grad():
            answer = self._model(
                image_embeddings=self._embeddings,
                input_masks=before,
                multimask_output=len(clicks) == 1 and box is None,
                **{name: torch.as_tensor(value, device=self._model.device) for name, value in prompt.items()},
            )
        return answer.pred_masks[:, :, answer.iou_scores.argmax()].clamp(-32, 32)


def sam_input(pixels: np.ndarray, model: Any) -> Any:
    """A 1×3×SIDE×SIDE tensor on the model's device."""
    import torch  # pyright: ignore[reportMissingImports]

    method = cv2.INTER_AREA if min(pixels.shape[:2]) > SIDE else cv2.INTER_LINEAR
    square = (cv2.resize(to_rgb8(pixels), (SIDE, SIDE), interpolation=method) / np.float32(255) - MEAN) / STD
    return torch.as_tensor(square.transpose(2, 0, 1)[None], device=model.device)


@lru_cache(1)
def load_sam(weights: Path | str | None = None, *, video: bool = False) -> Any:
    try:
        import torch  # pyright: ignore[reportMissingImports]
        from transformers import Sam2Model, Sam2VideoModel  # pyright: ignore[reportMissingImports]
    except ImportError as error:
        raise LikewiseError(
            'SAM 2.1 needs torch and transformers: in Likewise’s folder, pip install ".[sam]"'
        ) from error
    if weights is not None and not Path(weights).is_dir():
        raise LikewiseError(f"{weights}: no such folder.")
    try:
        model: Any = (Sam2VideoModel if video else Sam2Model).from_pretrained(
            weights or REPOSITORY, use_safetensors=True, use_kernels=False
        )
    except Exception as error:  # the hub, safetensors and transformers each have errors of their own
        cause = str(error).partition("\n")[0]
        raise LikewiseError(f"SAM 2.1 can't be loaded from {weights or REPOSITORY}: {cause}") from error
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
