"""The one table of formats, from which the API, the command line and the dialogs all take theirs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from ..errors import LikewiseError

_DATASET = ("images", "validation")
_MASKS = ("frames", *_DATASET)


@dataclass(frozen=True)
class Format:
    """`read` and `write` name functions of this package as "module:function". They are imported on first use."""

    title: str
    about: str
    read: str = ""  # LabelSource → Dataset
    write: str = ""  # Plan → list[OutputFile]
    options: tuple[str, ...] = _DATASET  # the fields of `Options` that apply
    validation: float = 0.0  # the share that is set aside unless the user says otherwise
    vector: bool = False  # it holds outlines, and no value for each pixel


FORMATS = {
    "masks": Format(
        "Masks (PNG)",
        "A class id for each pixel, with a palette. 255 is unlabelled.",
        "raster_import:find_masks",
        "raster_export:plan_masks",
        ("grey", *_MASKS),
    ),
    "colour": Format(
        "Colour masks",
        "RGB pictures and colour tables, and an archive to upload to CVAT.",
        "raster_import:find_masks",
        "raster_export:plan_colour",
        _MASKS,
    ),
    "tiff": Format(
        "TIFF masks",
        "Keeps stacks, pixel size and georeferencing, for Fiji and QGIS.",
        "raster_import:find_tiffs",
        "raster_export:plan_tiffs",
        ("grey", *_MASKS),
    ),
    "objects": Format(
        "Object masks",
        "16-bit masks with a number for each object, as Cellpose and StarDist have.",
        "object_import:find_objects",
        "object_export:plan_objects",
        _MASKS,
    ),
    "voc": Format(
        "PASCAL VOC",
        "Masks of classes and of objects, with lists. CVAT's “Segmentation mask”.",
        "voc:find_voc",
        "voc:plan_voc",
        ("grey", *_DATASET),
    ),
    "coco": Format(
        "COCO",
        "One JSON file, with an annotation for each object.",
        "coco:find_coco",
        "coco_export:plan_coco",
        ("coco", "exact", "boxes", *_DATASET),
        vector=True,
    ),
    "labelme": Format(
        "labelme",
        "A JSON file of polygons for each image.",
        "labelme:find_labelme",
        "labelme:plan_labelme",
        ("exact", *_DATASET),
        vector=True,
    ),
    "yolo": Format(
        "YOLO",
        "Polygons, data.yaml and the images. Unlabelled pixels become background.",
        "yolo:find_yolo",
        "yolo:plan_yolo",
        ("exact", "boxes", "validation"),
        validation=0.2,
        vector=True,
    ),
    "geojson": Format(
        "GeoJSON",
        "Polygons for QGIS in longitude and latitude, or for QuPath in pixels.",
        "geojson:find_geojson",
        "geojson_export:plan_geojson",
        ("exact",),
        vector=True,
    ),
    "rois": Format(
        "ImageJ ROIs",
        "A zip of outlines for each image, for Fiji's ROI Manager.",
        "rois:find_rois",
        "rois:plan_rois",
        ("exact",),
        vector=True,
    ),
    "cityscapes": Format(
        "Cityscapes",
        "Id, training id, instance and colour masks under gtFine.",
        "cityscapes:find_cityscapes",
        "cityscapes:plan_cityscapes",
    ),
    "npy": Format(
        "NumPy arrays",
        "An int16 array for each image. -1 is unlabelled.",
        "raster_import:find_arrays",
        "raster_export:plan_npy",
        _MASKS,
    ),
    "ome-zarr": Format(
        "OME-Zarr",
        "A label image with the source's axes and spacing, for napari and Fiji.",
        "raster_import:find_zarrs",
        "volumes:plan_zarr",
    ),
    "nifti": Format(
        "NIfTI",
        "A volume with the source's spacing and orientation, for 3D Slicer and ITK-SNAP.",
        "raster_import:find_niftis",
        "volumes:plan_nifti",
    ),
    "probabilities": Format(
        "Probabilities (TIFF)", "A float band for each class.", write="raster_export:plan_probabilities"
    ),
    "overlay": Format(
        "Overlay pictures", "Each image tinted with its labels.", write="raster_export:plan_overlay", options=()
    ),
    "model": Format("Model file", "What was taught, to label other folders without these images.", options=()),
}
"""A model is no set of labels, so projects read and write it themselves."""

IMPORT_FORMATS = tuple(name for name, format in FORMATS.items() if format.read)
EXPORT_FORMATS = tuple(name for name, format in FORMATS.items() if format.write)


def reader(name: str) -> Callable[..., Any]:
    if name not in IMPORT_FORMATS:
        raise LikewiseError(f"There is no import format {name!r}. Choose from {', '.join(IMPORT_FORMATS)}.")
    return resolve_name(f"{__package__}.{FORMATS[name].read}")


def writer(name: str) -> Callable[..., Any]:
    if name not in EXPORT_FORMATS:
        raise LikewiseError(f"There is no export format {name!r}. Choose from {', '.join(EXPORT_FORMATS)}.")
    return resolve_name(f"{__package__}.{FORMATS[name].write}")
