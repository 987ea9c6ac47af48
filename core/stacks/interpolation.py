"""Shape interpolation between labelled planes, each first registered to the wanted plane by optical flow."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import UNLABELLED

FLOW_SIDES = (96, 384)  # pixels: smaller planes are enlarged for finer flow, and bigger ones are not worth the time
LEAST_CORRELATION = 0.6  # flow that leaves two planes less alike than this has only followed noise
LASTING = 0.65  # past half, since IoU gains from keeping whatever is there one time in three
EDGE = 4  # pixels on each side of an outline within which two planes are compared


class Registration(NamedTuple):
    """How another plane lies over this one."""

    flow: np.ndarray  # float32 h×w×2: where each pixel is in the other plane, less its own place, as (x, y) in pixels
    moved: np.ndarray  # float32 h×w×3: the other plane's colours, brought here
    own: np.ndarray  # this plane's, at the same size

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def carry(self, one_hot: np.ndarray) -> np.ndarray:
        """The other plane's K×H×W labels, brought here as float32 with soft edges."""
        size = one_hot.shape[:0:-1]
        flow = cv2.resize(self.flow, size) * np.divide(size, self.flow.shape[1::-1], dtype=np.float32)
        return np.stack([cv2.GaussianBlur(plane, (0, 0), 1) for plane in _warped(one_hot.astype(np.float32), flow)])

    def correlation(self, *labels: np.ndarray) -> float:
        """0 to 1: how alike the planes are along the outlines of these int16 H×W labels, or without any, in all."""
        kernel, size = np.ones((2 * EDGE + 1,) * 2, np.uint8), self.own.shape[1::-1]
        near = np.zeros(self.own.shape[:2], bool)
        for each in labels:
            near |= (
                cv2.morphologyEx(cv2.resize(each, size, interpolation=cv2.INTER_NEAREST), cv2.MORPH_GRADIENT, kernel)
                > 0
            )
        a, b = (picture[near] if near.any() else picture.reshape(-1, 3) for picture in (self.own, self.moved))
        a, b = a - a.mean(0), b - b.mean(0)
        return max(float((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1e-12)), 0)


def register(colours: np.ndarray, other: np.ndarray) -> Registration:
    """Both are float32 H×W×3."""
    shape = np.array(colours.shape[:2]) * min(FLOW_SIDES[1] / max(colours.shape[:2]), 1)
    size = np.maximum(shape.round(), FLOW_SIDES[0]).astype(int)[::-1].tolist()
    pair = np.stack([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (colours, other)])
    low, high = np.percentile(grey := pair.mean(3), (0.1, 99.9))
    first, second = ((grey - low) * (255 / max(high - low, 1e-6))).clip(0, 255).astype(np.uint8)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setVariationalRefinementAlpha(5)
    flow = search.calc(first, second, np.zeros(0, np.float32))
    own, other = (cv2.GaussianBlur(each, (0, 0), 1) for each in pair)
    found = Registration(flow, _warped(other.transpose(2, 0, 1), flow).transpose(1, 2, 0), own)
    return found if found.correlation() >= LEAST_CORRELATION else Registration(flow * 0, other, own)


def interpolate_shapes(near: np.ndarray, far: np.ndarray, share: float) -> np.ndarray:
    """The labels that lie `share` of the way from `near` to `far`. All are float32 K×H×W with soft edges.

    Outlines that are close are averaged, and those that are far apart meet by their signed distances. A region that
    overlaps none of its class in the other plane has no shape to turn into: it gives way to another class halfway, and
    to the commonest class when `LASTING` of the way is gone.
    """
    mixed, first, second = (1 - share) * near + share * far, hardened(near), hardened(far)
    changing = (first != second) & (first >= 0) & (second >= 0)
    wide = cv2.morphologyEx(changing.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2 * EDGE - 1,) * 2, np.uint8)) > 0
    labels, deepest = first.copy(), np.full(first.shape, -np.inf, np.float32)
    for label in np.union1d(first[wide], second[wide]):
        masks = first == label, second == label
        for mask, opposite in (masks, masks[::-1]):
            wide &= ~_apart(mask, opposite)
        depth = (1 - share) * _signed_distance(masks[0]) + share * _signed_distance(masks[1])
        labels[depth > deepest] = label
        np.maximum(deepest, depth, out=deepest)
    mixed[:, wide] = labels[wide] == np.arange(len(mixed))[:, None]
    commonest = (near + far).sum((1, 2)).argmax()
    things = [(each >= 0) & (each != commonest) for each in (first, second)]
    for planes, mask, opposite, gone in ((far, *things[::-1], 1 - share), (near, *things, share)):
        if gone <= LASTING:
            alone = cv2.dilate(_apart(mask, opposite).astype(np.uint8), np.ones((EDGE + 1,) * 2, np.uint8)) > 0
            mixed[:, alone] = planes[:, alone]
    return mixed


def _apart(mask: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The connected regions of `mask` that don't overlap `other`."""
    count, regions = cv2.connectedComponents(mask.astype(np.uint8))
    return mask & (np.bincount(regions[other], minlength=count) == 0)[regions]


def hardened(planes: np.ndarray) -> np.ndarray:
    """K×H×W soft labels to int16 H×W, with -1 where they are mostly unlabelled."""
    return np.where(planes.sum(0) > 0.5, planes.argmax(0), UNLABELLED).astype(np.int16)


def _signed_distance(mask: np.ndarray) -> np.ndarray:
    inside, outside = (cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 5) for part in (mask, ~mask))
    return (inside - outside).clip(-sum(mask.shape), sum(mask.shape))


def _warped(planes: np.ndarray, flow: np.ndarray) -> np.ndarray:
    rows, columns = np.indices(flow.shape[:2], np.float32)
    places = columns + flow[..., 0], rows + flow[..., 1]
    return np.stack([cv2.remap(plane, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for plane in planes])
