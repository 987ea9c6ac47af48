"""Writes a stack's labels as OME-Zarr or NIfTI, a plane at a time."""

from __future__ import annotations

import gzip
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Box, Sliceable
from ..classes import LabelClass
from ..errors import FileError
from ..images.paths import NIFTI_SUFFIXES
from ..images.units import converted
from .lazy import in_bands
from .plan import OutputFile, Plan, Unit
from .raster_export import beside_images, id_planes
from .rasters import SOFTWARE, stack_axes

_CHUNK = 1024  # pixels a side. Bigger planes get a pyramid, down to one chunk.
_NGFF_UNITS = {
    "Å": "angstrom",
    "nm": "nanometer",
    "µm": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
}
_NIFTI_UNITS = {"µm": "micron", "mm": "mm", "m": "meter"}


def _in_order(unit: Unit, count: int) -> tuple[dict[str, int], list[Sliceable]]:
    """The sizes of the stack's T and Z axes, and its planes of class ids with T outermost."""
    if len({(item.labels.shape, item.image.header.first_plane) for item in unit.items}) > 1:
        raise FileError(
            unit.items[0].name, "it holds several images or stacks, so no one array fits. Export it as tiff."
        )
    planes = id_planes(unit, count)
    axes = stack_axes(unit.image.header, len(planes))
    if "".join(axes) == "ZT":
        planes = [planes[place] for place in np.arange(len(planes)).reshape(*axes.values()).T.flat]
    return dict(sorted(axes.items())), planes


def _write_zarr(classes: Sequence[LabelClass], unit: Unit, path: Path) -> None:
    """A label image of OME-NGFF 0.4, the version that Fiji, QuPath and napari all read."""
    import numcodecs
    import zarr

    axes, planes = _in_order(unit, len(classes))
    (height, width), dtype = planes[0].shape, planes[0].dtype
    steps = [2**level for level in range(max(math.ceil(math.log2(max(height, width) / _CHUNK)), 0) + 1)]
    group = zarr.open_group(path, mode="w", zarr_format=2)
    levels = [
        group.create_array(
            str(level),
            shape=(*axes.values(), -(-height // step), -(-width // step)),
            chunks=(*[1] * len(axes), min(height, _CHUNK), min(width, _CHUNK)),
            dtype=dtype,
            compressors=numcodecs.Blosc("zstd", 3, numcodecs.Blosc.NOSHUFFLE),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            fill_value=0,
        )
        for level, step in enumerate(steps)
    ]
    for place, plane in zip(np.ndindex(*axes.values()), planes, strict=True):
        for box in Box.whole(plane.shape).tiles(4 * _CHUNK):
            block = np.asarray(plane[box.slices])
            for array, step in zip(levels, steps, strict=True):
                part, top, left = block[::step, ::step], box.top // step, box.left // step
                array[*place, top : top + part.shape[0], left : left + part.shape[1]] = part
    colours = [{"label-value": k, "rgba": [*c.colour, 0 if c.background else 255]} for k, c in enumerate(classes)]
    colours.append({"label-value": int(np.iinfo(dtype).max), "rgba": [0, 0, 0, 0]})
    names = [*(entry.name for entry in classes), "__ignore__"]
    properties = [{"label-value": row["label-value"], "name": name} for row, name in zip(colours, names, strict=True)]
    about = {"version": "0.4", "colors": colours, "properties": properties}
    group.attrs.update({"multiscales": [_multiscales(unit, "".join(axes), steps)], "image-label": about})


def _multiscales(unit: Unit, stack: str, steps: Sequence[int]) -> dict[str, Any]:
    header, size = unit.image.header, unit.image.pixel_size
    own = size.unit if size else ""
    to = own if own in _NGFF_UNITS else "µm" if size and converted(1, own, "µm") else ""
    factor = (to and converted(1, own, to)) or 1.0
    lengths = {"Z": header.plane_spacing, "Y": size and size.height, "X": size and size.width}
    scale = {axis: float(length) * factor if length else 1.0 for axis, length in lengths.items()}
    scale["T"] = header.frame_interval or 1.0
    origin = {axis: offset * factor for axis, offset in zip("XYZ", header.origin or (), strict=False)}
    units = {axis: _NGFF_UNITS.get(to) for axis, length in lengths.items() if length}
    units["T"] = "second" if header.frame_interval else None
    axes = [{"name": a.lower(), "type": "time" if a == "T" else "space", "unit": units.get(a)} for a in f"{stack}YX"]
    shift = [{"type": "translation", "translation": [origin.get(a, 0.0) for a in f"{stack}YX"]}] if origin else []
    return {
        "version": "0.4",
        "name": unit.stem.rpartition("/")[2],
        "axes": [{key: value for key, value in axis.items() if value} for axis in axes],
        "datasets": [
            {
                "path": str(level),
                "coordinateTransformations": [
                    {"type": "scale", "scale": [scale[a] * (step if a in "YX" else 1) for a in f"{stack}YX"]},
                    *shift,
                ],
            }
            for level, step in enumerate(steps)
        ],
    }


def _write_nifti(classes: Sequence[LabelClass], unit: Unit, path: Path) -> None:
    axes, planes = _in_order(unit, len(classes))
    shape = (*planes[0].shape[::-1], axes.get("Z", 1), *([axes["T"]] if "T" in axes else []))
    header = _nifti_header(unit, shape)
    header.set_data_dtype(planes[0].dtype)
    header.set_slope_inter(1, 0)
    header.set_intent("label")
    header["descrip"], header["cal_min"], header["cal_max"], header["vox_offset"] = SOFTWARE, 0, 0, 0
    header.extensions.clear()
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        for plane in planes:
            for band in in_bands(plane):
                file.write(np.ascontiguousarray(band, header.get_data_dtype()).data)


def _nifti_header(unit: Unit, shape: tuple[int, ...]) -> Any:
    """That of a NIfTI source, with both its orientations. Other sources get their spacing along the axes."""
    import nibabel

    image, size = unit.image, unit.image.pixel_size
    if image.path.name.lower().endswith(NIFTI_SUFFIXES):
        header: Any = nibabel.load(image.file).header.copy()
        header.set_data_shape(shape[: max(len(header.get_data_shape()), 2)])
        return header
    header = nibabel.Nifti2Header() if max(shape) > 32767 else nibabel.Nifti1Header()
    header.set_data_shape(shape)
    to = "" if not size else size.unit if size.unit in _NIFTI_UNITS else "µm" if size.unit in ("nm", "Å") else "mm"
    factor = size and converted(1, size.unit, to)
    affine = np.diag([*(size[:2] if size else (1, 1)), image.header.plane_spacing or (size.width if size else 1), 1.0])
    affine[:3, 3] = image.header.origin or 0
    affine[:3] *= factor or 1
    affine = np.array(image.header.affine or affine)
    header.set_qform(affine, "aligned")
    header.set_sform(affine, "aligned")
    header.set_zooms((*header.get_zooms()[:3], image.header.frame_interval or 1)[: len(shape)])
    header.set_xyzt_units(_NIFTI_UNITS[to] if factor else None, "sec" if image.header.frame_interval else None)
    return header


def _plan(suffix: str, write: Callable[[Sequence[LabelClass], Unit, Path], None], plan: Plan) -> list[OutputFile]:
    return beside_images(plan, "masks", lambda _: (suffix, partial(write, plan.classes)))


plan_ome_zarr = partial(_plan, ".ome.zarr", _write_zarr)
plan_nifti = partial(_plan, ".nii.gz", _write_nifti)
