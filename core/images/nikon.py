"""Nikon's ND2 files. Each stage position is a scene."""

from __future__ import annotations

import threading
import weakref
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from ..errors import FileError
from .header import slices
from .layout import Layout, joined
from .reader import Reader
from .units import converted, voxel_size


class Nd2Reader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if not nd2.is_supported_file(path):
            raise FileError(path, "not an ND2 file, or its start is damaged")
        self._file, self._lock = nd2.ND2File(path), threading.Lock()
        weakref.finalize(self, self._file.close)
        try:
            sizes = dict(self._file.sizes)
        except ValueError as error:
            raise FileError(path, "it is truncated or damaged: the index at its end can't be read") from error
        self._loops = {axis: size for axis, size in sizes.items() if axis not in "CYXS"}
        self._layout = Layout({axis: size for axis, size in sizes.items() if axis != "P"})
        self.scenes = [self._layout.headers(path, self._file.dtype, **self._described())] * sizes.get("P", 1)

    def _described(self) -> dict[str, Any]:
        channels = self._file.metadata.channels or []
        calibrated = channels and channels[0].volume.axesCalibrated[0]
        size, spacing = voxel_size(*((side, "µm") for side in self._file.voxel_size())) if calibrated else (None, None)
        periods = (getattr(loop.parameters, "periodMs", None) for loop in self._file.experiment)
        return {
            "pixel_size": size,
            "plane_spacing": spacing if "Z" in self._loops else None,
            "frame_interval": converted(next(filter(None, periods), None), "ms", "s"),
            "channel_names": tuple(entry.channel.name for entry in channels),
            "channel_colours": tuple(tuple(entry.channel.color[:3]) for entry in channels),
        }

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        place = next(self._layout.frames(plane)) | {"P": scene}
        number = int(np.ravel_multi_index([place[axis] for axis in self._loops], tuple(self._loops.values())))
        if number >= self._file.attributes.sequenceCount:
            raise FileError(self.path, f"its acquisition stopped before plane {plane + 1}")
        with self._lock:
            frames = self._file.read_frame(number).reshape(-1, *self._layout.shape, self._layout.samples)
            return joined([frame[*slices(rows, columns), ::-1] for frame in frames])  # colours are stored blue first
