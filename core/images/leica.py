"""Leica's LIF files. Each image in one is a scene, and so is each tile of a tile scan."""

from __future__ import annotations

import threading
import weakref
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from ..errors import FileError
from .header import slices
from .layout import Layout, hex_colours, joined
from .reader import Reader
from .units import converted, voxel_size

_LOOKUP_TABLES = {"Red": "ff0000", "Green": "00ff00", "Blue": "0000ff", "Gray": "ffffff"}
_LOOKUP_TABLES |= {"Cyan": "00ffff", "Magenta": "ff00ff", "Yellow": "ffff00"}


class LifReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file, self._lock = liffile.LifFile(path), threading.Lock()
        weakref.finalize(self, self._file.close)
        self._parts: list[tuple[Any, Layout, dict[str, int]]] = []
        self.scenes = []
        for image in self._file.images:
            if image.is_flim or len(frame := [axis for axis in image.dims if axis != "S"][-2:]) < 2:
                continue  # photon counts and line scans are no pictures
            if image.memory_block.offset + image.memory_block.size > path.stat().st_size:
                raise FileError(path, f"it is truncated within the image {image.name}")
            layout = Layout({axis: size for axis, size in image.sizes.items() if axis != "M"}, (frame[0], frame[1]))
            headers = layout.headers(path, image.dtype, **_described(image, *frame))
            tiles = [{"M": tile} for tile in range(image.sizes["M"])] if "M" in image.sizes else [{}]
            self._parts += [(image, layout, tile) for tile in tiles]
            self.scenes += [headers] * len(tiles)
        if not self.scenes:
            raise FileError(path, "it holds no image")

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        image, layout, tile = self._parts[scene]
        with self._lock:
            frames = [image.frame(out=None, **place, **tile) for place in layout.frames(plane)]
        return joined([frame[: layout.shape[0], : layout.shape[1]][slices(rows, columns)] for frame in frames])


def _described(image: liffile.LifImageABC, rows: str, columns: str) -> dict[str, Any]:
    """An XZ scan's rows run along Z, and then its planes along Y."""
    steps = {axis: float(places[1] - places[0]) for axis in "XYZT" if len(places := image.coords.get(axis, ())) > 1}
    depth = "Z" if rows == "Y" else "Y"
    lengths = ((converted(steps.get(axis), "m", "µm"), "µm") for axis in (columns, rows, depth))
    size, spacing = voxel_size(*lengths) if rows in "YZ" else (None, None)
    channels = image.xml_element.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
    tables = [channel.get("LUTName", "") for channel in channels]
    sweep = next((image.coords[axis] for axis in "λΛ" if axis in image.coords), ())
    dyes = [name for name in image.coords.get("C", ()) if isinstance(name, str)]  # which later liffiles give
    return {
        "scene": image.name,
        "pixel_size": size,
        "plane_spacing": spacing,
        "frame_interval": converted(steps.get("T"), "s", "s"),
        "channel_names": tuple(f"{1e9 * wavelength:.0f} nm" for wavelength in sweep) or tuple(map(str, dyes or tables)),
        "channel_colours": hex_colours([_LOOKUP_TABLES.get(name) for name in tables]),
    }
