"""Zeiss's CZI files: sub-blocks that are pasted into planes, with a pyramid if the file has one."""

from __future__ import annotations

import threading
import weakref
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import czifile
import imagecodecs
import numpy as np

from ..arrays import Box
from ..errors import FileError
from .header import Header, with_absent
from .layout import Layout, hex_colours
from .reader import Reader
from .tiff_page import decoded_segments
from .units import converted, voxel_size

_ZSTD, _ZSTD_WITH_HEADER = 5, 6  # compressions that are newer than czifile
_DECODED_BY_CZIFILE = (0, 1, 4)  # none, JPEG and JPEG XR


class SubBlock(NamedTuple):
    box: Box  # in the file's own coordinates, at full size
    shrink: float  # of the stored pixels, rounded; 1 at full size
    entry: Any  # czifile's


class CziScene(NamedTuple):
    box: Box
    layout: Layout
    origin: dict[str, int]  # the first index on each axis
    blocks: dict[tuple[int, ...], list[SubBlock]]  # by their place on those axes


class CziReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file: Any = czifile.CziFile(str(path), multifile=False)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        if max(self._file.header.directory_position, self._file.header.metadata_position) >= path.stat().st_size:
            raise FileError(path, "it is truncated")
        entries = defaultdict(list)
        for entry in sorted(self._file.subblock_directory, key=lambda entry: entry.mosaic_index or 0):
            if entry.file_part:
                raise FileError(path, "it is saved in several parts; save it as one file in ZEN")
            if entry.compression not in (*_DECODED_BY_CZIFILE, _ZSTD, _ZSTD_WITH_HEADER):
                raise FileError(path, f"its compression, number {entry.compression}, is not supported")
            entries[dict(zip(entry.axes, entry.start, strict=True)).get("S", 0)].append(entry)
        if not entries:
            raise FileError(path, "it is truncated or holds no image")
        about = ElementTree.fromstring(self._file.metadata() or "<none/>")
        names = {int(s.get("Index", -1)): s.get("Name", "") for s in about.iterfind(".//Dimensions/S/Scenes/Scene")}
        self._scenes = {number: _scene(entries[number]) for number in sorted(entries)}
        described = _described(about)
        self.scenes = [self._headers(scene, described, names.get(n, "")) for n, scene in self._scenes.items()]

    def _headers(self, scene: CziScene, described: dict[str, Any], name: str) -> list[Header]:
        dtype = np.result_type(*{np.dtype(blocks[0].entry.dtype).base for blocks in scene.blocks.values()})
        gaps = any(all(block.box != scene.box or block.shrink > 1 for block in each) for each in scene.blocks.values())
        described = described | {
            "levels": tuple({block.shrink for each in scene.blocks.values() for block in each} - {1})
        }
        headers = scene.layout.headers(self.path, dtype, tiled=True, may_lack_pixels=True, scene=name, **described)
        whole = not gaps and len(scene.blocks) * scene.layout.samples >= len(headers) * np.prod(headers[0].shape[2:])
        return scene.layout.headers(self.path, dtype, tiled=True, scene=name, **described) if whole else headers

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        box, layout, origin, blocks = list(self._scenes.values())[scene]
        frames = list(layout.frames(plane))
        ys, xs = (
            np.arange(span.start, span.stop, span.step) + first
            for span, first in ((rows, box.top), (columns, box.left))
        )
        wanted, step = Box(ys[0], xs[0], ys[-1] + 1, xs[-1] + 1), min(rows.step, columns.step)
        pixels = np.zeros((len(ys), len(xs), len(frames), layout.samples), self.scenes[scene][plane].dtype)
        covered = np.zeros((len(ys), len(xs)), bool)
        for channel, place in enumerate(frames):
            here = blocks.get(tuple(place[axis] + first for axis, first in origin.items()), [])
            shrinks = {block.shrink for block in here}
            shrink = max((s for s in shrinks if s <= step), default=min(shrinks, default=1))
            for block in here:
                if block.shrink == shrink and not block.box.clipped(wanted).empty:
                    (top, left, bottom, right), (height, width) = block.box, block.box.shape
                    down, across = slice(*ys.searchsorted((top, bottom))), slice(*xs.searchsorted((left, right)))
                    if covered[down, across].size:
                        stored = decoded_segments.get(
                            (self.key, block.entry.file_position), partial(self._decode, block.entry)
                        )
                        part = stored[(ys[down] - top) * len(stored) // height]
                        pixels[down, across, channel] = part[:, (xs[across] - left) * stored.shape[1] // width]
                        covered[down, across] = True
        return with_absent(pixels.reshape(len(ys), len(xs), -1), ~covered)

    def _decode(self, entry: Any) -> np.ndarray:
        """H×W×S, as grey or RGB."""
        sizes = dict(zip(entry.axes, entry.stored_shape, strict=True))
        shape = sizes["Y"], sizes["X"], sizes["0"]
        with self._lock:
            data = entry.data_segment().data(raw=entry.compression not in _DECODED_BY_CZIFILE, resize=False)
        if entry.compression in _DECODED_BY_CZIFILE:
            pixels = data.reshape(shape)[..., :3]
            return pixels[..., ::-1] if entry.compression == 1 else pixels  # czifile swaps what JPEG gives as RGB
        header = data[: data[0]] if entry.compression == _ZSTD_WITH_HEADER else b""
        raw = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
        if header[1:2] == b"\1" and header[2] & 1:  # all the low bytes come first, and then the high ones
            raw = raw.reshape(2, -1).T.ravel()
        return raw.view(np.dtype(entry.dtype).base).reshape(shape)[..., :3][..., ::-1]


def _scene(entries: list[Any]) -> CziScene:
    axes = [axis for axis in entries[0].axes if axis not in "SYX0"]
    blocks: dict[tuple[int, ...], list[SubBlock]] = defaultdict(list)
    for entry in entries:
        start, size, stored = (
            dict(zip(entry.axes, v, strict=True)) for v in (entry.start, entry.shape, entry.stored_shape)
        )
        box = Box(start["Y"], start["X"], start["Y"] + size["Y"], start["X"] + size["X"])
        shrink = max(round(max(box.shape) / max(stored["Y"], stored["X"])), 1)
        blocks[tuple(start.get(axis, 0) for axis in axes)].append(SubBlock(box, shrink, entry))
    finest = min(block.shrink for each in blocks.values() for block in each)
    boxes = np.array([block.box for each in blocks.values() for block in each if block.shrink == finest])
    whole = Box(*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist())
    places = np.array(list(blocks))
    sizes = dict(zip(axes, (np.ptp(places, axis=0) + 1).tolist(), strict=True))
    sizes |= {"Y": whole.shape[0], "X": whole.shape[1], "S": min(max(entry.shape[-1] for entry in entries), 3)}
    return CziScene(whole, Layout(sizes), dict(zip(axes, places.min(0).tolist(), strict=True)), dict(blocks))


def _described(about: ElementTree.Element) -> dict[str, Any]:
    metres = (about.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XYZ")
    size, spacing = voxel_size(*((converted(length, "m", "µm"), "µm") for length in metres))
    channels = about.findall(".//Information/Image/Dimensions/Channels/Channel")
    shown = about.findall("./Metadata/DisplaySetting/Channels/Channel") or channels
    return {
        "pixel_size": size,
        "plane_spacing": spacing,
        "frame_interval": converted(about.findtext(".//Dimensions/T/Positions/Interval/Increment"), "s", "s"),
        "channel_names": tuple(channel.get("Name", "") for channel in channels),
        "channel_colours": hex_colours([channel.findtext("Color") for channel in shown]),
    }
