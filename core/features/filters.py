"""The per-pixel filter bank: colour, edges, ridges and texture at several scales."""

from __future__ import annotations

import cv2
import numpy as np

from ..jit import kernel
from ..lru import LRUCache
from .view import View

SIGMAS = (0.7, 1.5, 3.0, 6.0, 12.0)
PER_SCALE = 8
LEVEL_RADII = (8, 24)  # of the squares within which a pixel is placed between the darkest and the brightest
FAINT = 0.08  # contrast under this counts as little, so that flat places don't show their noise
COLOUR = slice(PER_SCALE, PER_SCALE + 3)  # the planes of brightness and colour, at a scale just above the noise
COLOURS = [scale * PER_SCALE + plane for scale in (1, 2) for plane in range(4)]  # with texture, at two scales
EDGES = PER_SCALE + 4  # the plane of the root of the gradient's size at that scale

_banks = LRUCache[np.ndarray](megabytes=60)


def filter_bank(view: View) -> np.ndarray:
    """float32 F×H×W: `PER_SCALE` planes for each of `SIGMAS`, two for each channel unless it is grey or RGB, and
    from version 2 of the features, one for each of `LEVEL_RADII`.
    """
    expected = 4 * PER_SCALE * len(SIGMAS) * view.shape[0] * view.shape[1]
    return _banks.get(view.key, lambda: _filtered(view), expected=expected)


def _filtered(view: View) -> np.ndarray:
    height, width, channels = view.pixels.shape
    extra = 0 if channels in (1, 3) else channels
    radii, common = LEVEL_RADII * (view.version > 1), PER_SCALE * len(SIGMAS)
    planes = np.empty((common + 2 * extra + len(radii), height, width), np.float32)
    red, green, blue = cv2.split(view.rgb)
    light = 0.3 * red + 0.55 * green + 0.15 * blue
    # Colour as a share of brightness, so that shade changes it little.
    sources = [light, (red - green) / (light + 0.15), (red + green - 2 * blue) / (2 * light + 0.3)]
    sources.append(np.abs(light - _blur(light, 1.5)))
    for index, sigma in enumerate(np.multiply(SIGMAS, view.fineness).tolist()):
        scale = planes[index * PER_SCALE : (index + 1) * PER_SCALE]
        for source, plane in zip(sources, scale, strict=False):
            _blur(source, sigma, plane)
        np.sqrt(np.maximum(scale[3], 0), out=scale[3])
        _derivatives(scale[0], sigma, scale[4:])
    for channel in range(extra):
        for index, sigma in enumerate(SIGMAS[:3:2]):
            _blur(
                np.ascontiguousarray(view.pixels[..., channel]),
                sigma,
                planes[common + 2 * (extra - channel) - 1 - index],
            )
    for index, radius in enumerate(radii):
        square, side = np.ones((2 * radius + 1,) * 2, np.uint8), (radius + 1,) * 2
        low, high = (cv2.blur(extreme(planes[PER_SCALE], square), side) for extreme in (cv2.erode, cv2.dilate))
        planes[-1 - index] = (planes[0] - (low + high) / 2) / (high - low + FAINT)
    return planes


def with_gain(samples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """N×F samples as they would nearly be if each one's surroundings were brighter by its one of N `gains`."""
    result, common = samples.copy(), PER_SCALE * len(SIGMAS)
    powers = np.array([1, 0, 0, 0.5, 0.5, 1, 1, 0.5], np.float32)  # colours are shares, and some planes are roots
    result[:, :common] *= np.tile(gains.astype(np.float32)[:, None] ** powers, len(SIGMAS))
    return result


def filter_units(samples: np.ndarray) -> np.ndarray:
    """For N×F samples, each filter's spread. Texture's is never tiny, since noise differs between acquisitions."""
    units, texture = samples.std(0), np.s_[3 : PER_SCALE * len(SIGMAS) : PER_SCALE]
    units[texture] = np.maximum(units[texture], 0.4 * samples[:, texture].mean(0))
    return units + np.float32(1e-3)


def _blur(plane: np.ndarray, sigma: float, out: np.ndarray | None = None) -> np.ndarray:
    side = 2 * int(2.5 * sigma + 0.5) + 1
    return cv2.GaussianBlur(plane, (side, side), sigma, dst=out)


@kernel(fastmath=True)
def _derivatives(smooth: np.ndarray, sigma: float, out: np.ndarray) -> None:
    """The gradient's size, the Hessian's two eigenvalues, and whether the curvature runs across or down."""
    height, width = smooth.shape
    first, second, half = np.float32(sigma / 2), np.float32(sigma**2), np.float32(0.5)
    for y in range(height):
        above, row, below = smooth[max(y - 1, 0)], smooth[y], smooth[min(y + 1, height - 1)]
        edge, upper, lower, upright = out[0, y], out[1, y], out[2, y], out[3, y]
        for x in range(width - 2):
            centre = row[x + 1] + row[x + 1]
            xx, yy = (row[x] + row[x + 2] - centre) * second, (above[x + 1] + below[x + 1] - centre) * second
            xy = (above[x] + below[x + 2] - above[x + 2] - below[x]) * second * half
            dx, dy = (row[x + 2] - row[x]) * first, (below[x + 1] - above[x + 1]) * first
            gap = np.sqrt((xx - yy) * (xx - yy) + xy * xy)
            edge[x + 1] = np.sqrt(np.sqrt(dx * dx + dy * dy))
            upper[x + 1], lower[x + 1] = xx + yy + gap, xx + yy - gap
            upright[x + 1] = np.sqrt(abs(xx)) - np.sqrt(abs(yy))
    if width < 3:
        out[:] = 0
    else:
        out[:, :, 0], out[:, :, -1] = out[:, :, 1], out[:, :, -2]
