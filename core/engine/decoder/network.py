"""The decoder's architecture. It is written once, over operations that JAX supplies to train and ONNX to predict.

Model files and projects hold weights for it, so it is part of their formats.
"""

from __future__ import annotations

from typing import Any, Protocol

STRIDE = 8  # pixels for each cell of the coarsest level, where the tokens join
MARGIN = 2  # cells of tokens beyond each side of the pixels, which the unpadded convolutions use up
WIDTHS = (32, 48, 64)  # channels at 1/2, 1/4 and 1/8; a level at full size would double the cost
TOKEN_WIDTH = 96

Tensor = Any


class Ops(Protocol):
    """Operations on batches of feature maps. Each `conv` has weights of its own, numbered in the order of the calls."""

    def conv(self, x: Tensor, width: int, size: int, *, padded: bool = True, norm: bool = True) -> Tensor:
        """A convolution with batch norm, or else a bias. Size 2 has stride 2."""
        ...

    def relu(self, x: Tensor) -> Tensor: ...
    def add(self, x: Tensor, y: Tensor, /) -> Tensor: ...
    def concat(self, x: Tensor, y: Tensor) -> Tensor: ...
    def trim(self, x: Tensor) -> Tensor:
        """Without one cell on each side."""
        ...

    def enlarge(self, x: Tensor, times: int) -> Tensor:
        """Bilinear."""
        ...

    def unfold(self, x: Tensor) -> Tensor:
        """Pixel shuffle: 4·C channels, by row, column and then C, become C channels at twice the size."""
        ...


def forward(ops: Ops, pixels: Tensor, tokens: Tensor, outputs: int) -> Tensor:
    """`outputs` logits for each pixel. The sides are multiples of `STRIDE`, and `tokens` has `MARGIN` to spare."""

    def block(x: Tensor, width: int, size: int, padded: bool = True) -> Tensor:
        return ops.relu(ops.conv(x, width, size, padded=padded))

    x, skips = pixels, []
    for width in WIDTHS:
        x = block(block(x, width, 2), width, 3)
        skips.append(x)
    context = block(tokens, TOKEN_WIDTH, 1)
    for _ in range(MARGIN):
        context = ops.add(ops.trim(context), block(context, TOKEN_WIDTH, 3, padded=False))
    x = block(ops.concat(x, context), TOKEN_WIDTH, 1)
    coarse = ops.conv(x, outputs, 1, norm=False)  # a short path, so that many classes need not fit the narrow levels
    for width, skip in zip(WIDTHS[-2::-1], skips[-2::-1], strict=True):
        x = block(ops.relu(ops.add(ops.enlarge(ops.conv(x, width, 1), 2), skip)), width, 3)
    return ops.add(ops.unfold(ops.conv(x, 4 * outputs, 1, norm=False)), ops.enlarge(coarse, STRIDE))
