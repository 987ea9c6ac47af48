"""OME-Zarr, versions 0.1 to 0.5. Each image of a plate, or of a collection made by bioformats2raw, is a scene."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
import zarr.errors

from ..errors import FileError
from .header import Header, level_factors, slices
from .layout import Layout, hex_colours
from .reader import Reader
from .tiff_page import decoded_segments
from .units import converted, voxel_size

_MOST_KEPT = 96 * 2**20  # bytes of the planes that share their chunks with the one that is asked for


class Multiscale(NamedTuple):
    axes: list[str]
    levels: list[zarr.Array]  # full size first; only those that have every plane
    layout: Layout


class ZarrReader(Reader):
    weight = 8

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            groups = list(_images(zarr.open_group(path, mode="r")))
        except (zarr.errors.GroupNotFoundError, zarr.errors.ContainsArrayError):
            groups = []
        if not groups:
            raise FileError(path, "not an OME-Zarr image: it has no multiscales metadata")
        self._images = [_multiscale(group) for group in groups]
        self.scenes = [self._headers(*pair) for pair in zip(groups, self._images, strict=True)]

    def _headers(self, group: zarr.Group, image: Multiscale) -> list[Header]:
        about = _metadata(group)["multiscales"][0]
        steps = [
            *about["datasets"][0].get("coordinateTransformations", ()),
            *about.get("coordinateTransformations", ()),
        ]
        scale = np.prod([np.ones(len(image.axes)), *(step["scale"] for step in steps if "scale" in step)], axis=0)
        units = {axis["name"].upper(): axis.get("unit") for axis in about.get("axes", ()) if isinstance(axis, dict)}
        sizes = {axis: (float(step), units.get(axis)) for axis, step in zip(image.axes, scale, strict=True)}
        size, spacing = voxel_size(*(sizes.get(axis, (None, None)) for axis in "XYZ"))
        shift = np.sum(
            [np.zeros(len(image.axes)), *(step["translation"] for step in steps if "translation" in step)], 0
        )
        offsets = dict(zip(image.axes, shift / scale, strict=True))  # in voxels
        sides = zip("XYZ", (*(size[:2] if size else (1, 1)), spacing or 1), strict=True)
        channels = _metadata(group).get("omero", {}).get("channels", [])
        colours = hex_colours([channel.get("color") for channel in channels])
        return image.layout.headers(
            self.path,
            image.levels[0].dtype,
            tiled=True,
            scene=group.path,
            levels=level_factors(image.layout.shape[1], (level.shape[image.axes.index("X")] for level in image.levels)),
            pixel_size=size,
            plane_spacing=spacing,
            origin=tuple(float(offsets.get(axis, 0) * side) for axis, side in sides) if shift.any() else None,
            frame_interval=converted(*sizes["T"], "s") if units.get("T") else None,
            channel_names=tuple(str(channel.get("label") or "") for channel in channels),
            channel_colours=colours,
            is_colour=colours == ((255, 0, 0), (0, 255, 0), (0, 0, 255)) and image.levels[0].dtype == np.uint8,
        )

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        axes, levels, layout = self._images[scene]
        (height, width), step = layout.shape, min(rows.step, columns.step)
        array = [level for level in levels if level.shape[axes.index("X")] >= width // step][-1]
        place: dict[str, Any] = next(layout.frames(plane)) | {"C": slice(None)}
        if array is levels[0]:
            place["Y"], place["X"] = slices(rows, columns)
        else:
            place["Y"] = np.array(rows) * array.shape[axes.index("Y")] // height
            place["X"] = np.array(columns) * array.shape[axes.index("X")] // width
        if (len(rows), len(columns)) == layout.shape:
            pixels = self._whole_plane(scene, place)
        else:
            pixels = np.asarray(array.oindex[tuple(place[axis] for axis in axes)])
        left = [axis for axis in axes if axis in ("Y", "X", "C")]
        pixels = pixels.transpose([left.index(axis) for axis in "YXC" if axis in left])
        return pixels.reshape(len(rows), len(columns), *self.scenes[scene][plane].shape[2:]).astype(
            pixels.dtype.newbyteorder("=")
        )

    def _whole_plane(self, scene: int, place: dict[str, Any]) -> np.ndarray:
        """Chunks are often cubes. Their other planes are kept, or each step through a volume would decode them anew."""
        axes, (array, *_), _ = self._images[scene]
        index = [place[axis] for axis in axes]
        if "Z" not in axes or (depth := array.chunks[z := axes.index("Z")]) == 1:
            return np.asarray(array[tuple(index)])
        depth = max(min(depth, _MOST_KEPT // (math.prod(self.scenes[scene][0].shape) * array.dtype.itemsize)), 1)
        first = place["Z"] // depth * depth
        index[z] = slice(first, first + depth)
        slab = decoded_segments.get((self.key, scene, repr(index)), lambda: np.asarray(array[tuple(index)]))
        return slab.take(place["Z"] - first, axis=sum(isinstance(part, slice) for part in index[:z]))


def _metadata(group: zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _images(group: zarr.Group) -> Iterator[zarr.Group]:
    about = _metadata(group)
    if "multiscales" in about:
        yield group
        return
    parts = [part["path"] for part in about.get("plate", {}).get("wells") or about.get("well", {}).get("images", ())]
    for name in parts or sorted(filter(str.isdigit, group.group_keys()), key=int):
        if isinstance(child := group.get(name), zarr.Group):
            yield from _images(child)


def _multiscale(group: zarr.Group) -> Multiscale:
    about = _metadata(group)["multiscales"][0]
    arrays: list[Any] = [group[dataset["path"]] for dataset in about["datasets"]]
    axes = [(axis if isinstance(axis, str) else axis["name"]).upper() for axis in about.get("axes", "tczyx")]
    axes = ["C" if axis.startswith("C") else axis for axis in axes]
    if len(axes) != arrays[0].ndim or not {"Y", "X"} <= set(axes):
        raise ValueError(f"its axes, {', '.join(axes)}, don't fit an image of shape {arrays[0].shape}")
    others = [number for number, axis in enumerate(axes) if axis not in ("Y", "X")]
    levels = [array for array in arrays if all(array.shape[n] == arrays[0].shape[n] for n in others)]
    return Multiscale(axes, levels, Layout(dict(zip(axes, arrays[0].shape, strict=True))))
