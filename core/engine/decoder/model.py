"""A trained decoder: predicting with it, mixing it with other scores, and storing it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ...cache import Arrays, checksum
from ...errors import LikewiseError
from ...features.runtime import open_session
from ...features.view import View
from ...jit import kernel
from ...lru import LRUCache
from .network import MARGIN, STRIDE
from .samples import channels, enlargement, interpolated

UNIT = 256  # logits are kept as int16, in steps of 1/UNIT
FLOOR = (
    -6
)  # the most that it holds against a class, as a log: about what the instant learner can, and a stroke overturns
BAND = 1 << 23  # logits computed at a time, which bounds the memory
OVERLAP = 5 * STRIDE  # rows beyond a band that affect it

_logits = LRUCache[np.ndarray](megabytes=48)
_sessions = LRUCache[Any](items=3)


@dataclass(frozen=True, eq=False)
class Decoder:
    """It has an output for each of `classes`, and then one for each of its `maps`."""

    weights: Arrays
    classes: np.ndarray  # the class id of each output; -1 for one that the class list no longer has
    share: float = 0.0  # its weight in the mix, from 0 to 1
    basis: dict[str, Any] = field(default_factory=dict)  # JSON: what it was trained on, for whoever trained it

    @property
    def maps(self) -> int:
        return int(self.weights["maps"][0])

    @cached_property
    def id(self) -> str:
        return checksum((self._network, self.classes.tolist(), self.share), {})

    @cached_property
    def _network(self) -> str:
        return checksum(None, self.weights)

    def renumbered(self, ids: np.ndarray) -> Decoder:
        """With each class id looked up in `ids`, whose last entry is -1."""
        return replace(self, classes=ids[self.classes])

    def logits(self, view: View, tokens: np.ndarray) -> np.ndarray:
        """int16 outputs×H×W in steps of 1/`UNIT`, from a view and its rows×columns×D tokens."""
        return _logits.get((self._network, view.key), partial(self._run, view, tokens))

    def predict_maps(self, view: View, tokens: np.ndarray) -> np.ndarray:
        """float32 `maps`×H×W from 0 to 1."""
        return 1 / (1 + np.exp(self.logits(view, tokens)[len(self.classes) :].clip(-20 * UNIT) / np.float32(-UNIT)))

    def mixed(
        self, scores: np.ndarray, classes: np.ndarray, logits: np.ndarray, shares: np.ndarray, gain: float = 1.0
    ) -> np.ndarray:
        """int16 K×H×W log probabilities of `classes` times `UNIT`, with its `logits` mixed in by H×W `shares`.

        It only moves probability among the classes that it knows, so it never takes from one that it has not met.
        The logits are multiplied by `gain`. Each pixel's best class gets 0.
        """
        planes = np.where(np.isin(self.classes, classes), np.searchsorted(classes, self.classes), -1)
        return _mixed(scores, logits, planes, shares.astype(np.float32), gain)

    def _session(self) -> Any:
        from .graph import build_graph  # onnx takes a while to import

        outputs = len(self.classes) + self.maps
        return _sessions.get(self._network, lambda: open_session(build_graph(self.weights, outputs)))

    def _run(self, view: View, tokens: np.ndarray) -> np.ndarray:
        scale, (pixel_mean, pixel_std), (mean, std) = (
            enlargement(view.shape[1], tokens.shape[1]),
            self.weights["pixels"],
            self.weights["tokens"],
        )
        height, width = (round(side * scale) for side in view.shape)
        pixels = (channels(view) - pixel_mean) / pixel_std
        if scale > 1:
            places = (np.indices((height, width)) + 0.5) / scale
            pixels = interpolated(pixels, *places)
        pixels = np.pad(pixels, [(0, -height % STRIDE), (0, -width % STRIDE), (0, 0)], "edge")
        tokens, logits = (tokens - mean) / std, np.empty((len(self.classes) + self.maps, height, width), np.int16)
        rows = max(BAND // (max(len(logits), 16) * width) // STRIDE * STRIDE, 2 * OVERLAP)
        for top in range(0, height, rows):
            start = max(top - OVERLAP, 0)
            band = pixels[start : top + rows + OVERLAP]
            cells = (np.indices([n // STRIDE + 2 * MARGIN for n in band.shape[:2]]) + 0.5 - MARGIN) * STRIDE
            sampled = interpolated(
                tokens, (cells[0] + start) * len(tokens) / height, cells[1] * tokens.shape[1] / width
            )
            answer = self._session().run(None, {"pixels": band[None], "tokens": sampled[None]})[0][0]
            answer = answer[:, top - start : min(top + rows, height) - start, :width]
            logits[:, top : top + rows] = np.clip(answer, -60, 60) * UNIT
        return logits if scale == 1 else np.stack([cv2.resize(plane, view.shape[::-1]) for plane in logits])

    def to_bytes(self) -> bytes:
        """Safetensors, with a checksum."""
        header = {"classes": self.classes.tolist(), "share": self.share, "basis": self.basis}
        arrays = self.weights | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        return save(arrays | {"checksum": np.frombuffer(checksum(None, arrays).encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Decoder:
        try:
            arrays = load(content)
            if arrays.pop("checksum").tobytes() != checksum(None, arrays).encode():
                raise ValueError("wrong checksum")
            header = json.loads(arrays.pop("header").tobytes())
            return cls(arrays, np.array(header.pop("classes"), np.intp), **header)
        except (SafetensorError, KeyError, ValueError, TypeError) as error:
            raise LikewiseError("The stored decoder is damaged.") from error


@kernel(fastmath=True)
def _mixed(scores: np.ndarray, logits: np.ndarray, planes: np.ndarray, shares: np.ndarray, gain: float) -> np.ndarray:
    count, height, width = scores.shape
    result, known = np.empty_like(scores), np.zeros(count, np.bool_)
    known[planes[planes >= 0]] = True
    own, (theirs, ours, best) = np.empty((count, width), np.float32), np.empty((3, width), np.float32)
    for y in range(height):
        own[:], theirs[:], ours[:], best[:] = -1e9, -1e9, -1e9, -1e9
        for output in np.flatnonzero(planes >= 0):
            row, logit, score = own[planes[output]], logits[output, y], scores[planes[output], y]
            for x in range(width):
                row[x] = max(row[x], np.float32(gain) * np.float32(logit[x]))
                ours[x], theirs[x] = max(ours[x], row[x]), max(theirs[x], np.float32(score[x]))
        for k in range(count):
            row, score, share = own[k], scores[k, y], shares[y]
            for x in range(width):
                value = np.float32(score[x])
                row[x] = (
                    value + share[x] * (max(row[x] - ours[x], np.float32(FLOOR * UNIT)) + theirs[x] - value)
                    if known[k]
                    else value
                )
                best[x] = max(best[x], row[x])
        for k in range(count):
            row, out = own[k], result[k, y]
            for x in range(width):
                out[x] = np.int32(max(row[x] - best[x], np.float32(-30 * UNIT)))
    return result
