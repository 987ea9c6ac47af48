"""Training the decoder in JAX. `process` runs this module as a program, so no other process ever imports JAX."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ...cache import Arrays
from .network import Tensor, forward
from .samples import Sample, batches, statistics

RATE, DECAY = 4e-3, 0.05  # the peak learning rate, and the weight decay
WARM_UP = 0.05  # of the steps; after it the rate falls linearly to 0
HELD_BACK = 0.7  # of the steps are taken without the validation labels
MOMENTUM, EPSILON = 0.95, 1e-4  # of batch norm

Layers = list[dict[str, Any]]


class JaxOps:
    """On N×H×W×C, in training mode. Layers that `layers` lacks are initialised. It notes the batch's `moments`."""

    relu, add = staticmethod(jax.nn.relu), staticmethod(jnp.add)

    def __init__(self, layers: Layers) -> None:
        self.layers, self.moments = layers, []
        self.sizes: list[int] = []

    def conv(self, x: Tensor, width: int, size: int, *, padded: bool = True, norm: bool = True) -> Tensor:
        (count, rows, columns, depth), number = x.shape, len(self.sizes)
        self.sizes.append(size)
        if number == len(self.layers):  # a kernel is a matrix, which the optimiser orthogonalises
            kernel = np.random.default_rng(number).standard_normal((size * size * depth, width), np.float32)
            kernel *= (1 if norm else 0.1) / len(kernel) ** 0.5
            gain = {"gain": np.ones(width, np.float32)} if norm else {}
            self.layers.append({"kernel": kernel, "bias": np.zeros(width, np.float32)} | gain)
        layer = self.layers[number]
        if size == 2:  # as a product, whose gradient is far quicker than a strided convolution's
            x = x.reshape(count, rows // 2, 2, columns // 2, -1).swapaxes(2, 3)
            x = x.reshape(count, rows // 2, columns // 2, -1)
        if size < 3:
            y = x @ layer["kernel"]
        else:
            kernel, padding = layer["kernel"].reshape(size, size, depth, width), "SAME" if padded else "VALID"
            y = jax.lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))
        if not norm:
            self.moments.append(None)
            return y + layer["bias"]
        flat = y.reshape(-1, width)
        mean = flat.mean(0)
        self.moments.append(jnp.stack([mean, jnp.maximum((flat * flat).mean(0) - mean * mean, 0)]))
        gain, bias = _folded(layer, self.moments[-1])
        return y * gain + bias

    def concat(self, x: Tensor, y: Tensor) -> Tensor:
        return jnp.concatenate([x, y], -1)

    def trim(self, x: Tensor) -> Tensor:
        return x[:, 1:-1, 1:-1]

    def enlarge(self, x: Tensor, times: int) -> Tensor:
        return jax.image.resize(x, (len(x), x.shape[1] * times, x.shape[2] * times, x.shape[3]), "linear")

    def unfold(self, x: Tensor) -> Tensor:
        count, rows, columns, _ = x.shape
        return x.reshape(count, rows, columns, 2, -1).swapaxes(2, 3).reshape(count, 2 * rows, 2 * columns, -1)


def _folded(layer: dict[str, Any], moments: Any) -> tuple[Any, Any]:
    """Batch norm as a gain and a bias."""
    if moments is None:
        return 1, layer["bias"]
    gain = layer["gain"] * (moments[1] + EPSILON) ** -0.5
    return gain, layer["bias"] - moments[0] * gain


def _loss(layers: Layers, batch: Sequence[Any], classes: int) -> tuple[Any, list[Any]]:
    """Cross-entropy plus Dice over the classes, and binary cross-entropy for each map."""
    pixels, tokens, labels, maps = batch
    logits = forward(ops := JaxOps(layers), pixels, tokens, classes + maps.shape[3])
    logs, targets = jax.nn.log_softmax(logits[..., :classes]), jax.nn.one_hot(labels, classes)
    probabilities, areas = jnp.exp(logs) * (labels >= 0)[..., None], targets.sum((0, 1, 2))
    dice = (2 * (probabilities * targets).sum((0, 1, 2)) + 1) / (probabilities.sum((0, 1, 2)) + areas + 1)
    loss = -(targets * logs).sum() / (areas.sum() + 1) + ((1 - dice) * (areas > 0)).sum() / (areas > 0).sum().clip(1)
    errors = optax.sigmoid_binary_cross_entropy(logits[..., classes:], maps) * (maps >= 0)
    return loss + (errors.sum((0, 1, 2)) / ((maps >= 0).sum((0, 1, 2)) + 1)).sum(), ops.moments


def train(
    samples: Sequence[Sample], classes: np.ndarray, steps: int, report: Callable[[int], None]
) -> Iterator[Arrays]:
    """The weights before the held-back labels join the training, and then the final ones."""
    units, first = statistics(samples), max(round(HELD_BACK * steps), 1)
    crops = chain(
        batches(samples, classes, units, first, hold_back=True, seed=0),
        batches(samples, classes, units, steps - first, hold_back=False, seed=1),
    )
    batch, ops = next(crops), JaxOps([])
    jax.eval_shape(partial(forward, ops, outputs=len(classes) + batch[3].shape[3]), *batch[:2])
    # Muon reaches in a few hundred steps what Adam does in thousands.
    optimiser = optax.contrib.muon(
        lambda n: RATE * jnp.minimum((n + 1) / (WARM_UP * steps + 1), (1 - n / steps) / (1 - WARM_UP)),
        beta=0.9,
        weight_decay=DECAY,
        consistent_rms=0.2,
    )

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, batch: Any, rate: float) -> Any:
        layers, moments, history = state
        gradient, seen = jax.grad(_loss, has_aux=True)(layers, batch, len(classes))
        change, history = optimiser.update(gradient, history, layers)
        return optax.apply_updates(layers, change), optax.incremental_update(seen, moments, rate), history

    moments = [np.zeros((2, len(layer["gain"])), np.float32) if "gain" in layer else None for layer in ops.layers]
    state = ops.layers, moments, jax.jit(optimiser.init)(ops.layers)
    for step, crop in enumerate(chain([batch], crops), 1):
        # The next batch is cut while this one is computed.
        state = update(jax.block_until_ready(state), crop, max(1 - MOMENTUM, 1 / step))
        report(step)
        for _ in range((step == first) + (step == steps)):
            yield (
                units
                | {"maps": np.array(batch[3].shape[3:])}
                | _exported(jax.device_get(state[0]), jax.device_get(state[1]), ops.sizes)
            )


def _exported(layers: Layers, moments: list[Any], sizes: list[int]) -> Arrays:
    """Each layer's outputs×inputs×size×size kernel and its bias, with batch norm folded in."""
    weights = {}
    for number, (layer, seen, size) in enumerate(zip(layers, moments, sizes, strict=True)):
        gain, bias = _folded(layer, seen)
        kernel = (layer["kernel"] * gain).reshape(size, size, -1, len(bias)).transpose(3, 2, 0, 1)
        weights |= {f"kernel{number}": np.array(kernel, np.float32, order="C"), f"bias{number}": np.array(bias)}
    return weights


def main() -> None:
    """Read a job from the parent on standard input, and write back steps and weights. It ends if the parent does."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies

    def send(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    count, classes, steps = pickle.load(sys.stdin.buffer)
    for weights in train([pickle.load(sys.stdin.buffer) for _ in range(count)], classes, steps, send):
        send(weights)


if __name__ == "__main__":
    main()
