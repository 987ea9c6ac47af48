"""NIfTI volumes. A plane is the slice [:, :, k], with i across and j down, as ITK has it."""

from __future__ import annotations

import math
import threading
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from numpy.lib.recfunctions import structured_to_unstructured

from ..errors import FileError
from .header import slices
from .layout import Layout, joined
from .reader import Reader
from .units import converted, voxel_size


class NiftiReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        packed = path.suffix.lower() == ".gz"
        try:  # while it stays open, indexed_gzip remembers where the planes are
            volume: Any = nibabel.load(path, mmap=False, keep_file_open=packed)
        except ImageFileError:
            raise FileError(path, "not a NIfTI file, or its start is damaged") from None
        self._data, self._lock, stored = volume.dataobj, threading.Lock(), volume.get_data_dtype()
        if not 2 <= len(volume.shape) <= 5:
            raise FileError(path, f"it has {len(volume.shape)} axes, but an image has 2 to 5")
        if not packed and self._data.offset + math.prod(volume.shape) * stored.itemsize > path.stat().st_size:
            raise FileError(path, "it is truncated")
        self._axes = "XYZTC"[: len(volume.shape)]
        self._layout = Layout(dict(zip(self._axes, volume.shape, strict=True)) | {"S": 3 if stored.names else 1})
        scaled = (self._data.slope, self._data.inter) != (1, 0)
        length, time = volume.header.get_xyzt_units()
        zooms = [float(str(zoom)) for zoom in volume.header.get_zooms()]  # 0.1 as it was typed, not as float32 has it
        size, spacing = voxel_size(*((zoom, "mm" if length == "unknown" else length) for zoom in zooms[:3]))
        headers = self._layout.headers(
            path,
            np.uint8 if stored.names else np.float32 if scaled else stored,
            pixel_size=size,
            plane_spacing=spacing,
            frame_interval=converted(zooms[3], time, "s") if len(zooms) > 3 else None,
            affine=tuple(map(tuple, volume.affine.tolist())),
        )
        self.scenes = [headers]

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        places = self._layout.frames(plane)
        try:
            with self._lock:
                frames = [self._data[:, :, *(place[axis] for axis in self._axes[2:])].T for place in places]
        except (OSError, ValueError, EOFError) as error:
            raise FileError(self.path, f"it is truncated or damaged at plane {plane + 1}") from error
        frames = [structured_to_unstructured(frame)[..., :3] if frame.dtype.names else frame for frame in frames]
        return joined([frame[slices(rows, columns)] for frame in frames]).astype(self.scenes[0][0].dtype, copy=False)
