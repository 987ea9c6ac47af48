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
    """`read` and `write` name the modules with its `find_<name>` and `plan_<name>`, which are imported on first use."""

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
        "A class id for each pixel. 255 is unlabelled.",
        "raster_import",
        "raster_export",
        ("grey", *_MASKS),
    ),
    "colour": Format(
        "Colour masks", "With colour tables, and a zip for CVAT.", "raster_import", "raster_export", _MASKS
    ),
    "tiff": Format(
        "TIFF masks", "Stacks and maps, for Fiji and QGIS.", "raster_import", "raster_export", ("grey", *_MASKS)
    ),
    "objects": Format(
        "Object masks", "A number for each object, as Cellpose has.", "object_import", "object_export", _MASKS
    ),
    "voc": Format("PASCAL VOC", "Class and object masks, for CVAT and torchvision.", "voc", "voc", ("grey", *_DATASET)),
    "coco": Format(
        "COCO",
        "One JSON file, with an annotation for each object.",
        "coco",
        "coco_export",
        ("coco", "exact", "boxes", *_DATASET),
        vector=True,
    ),
    "labelme": Format(
        "labelme", "A JSON file of polygons for each image.", "labelme", "labelme", ("exact", *_DATASET), vector=True
    ),
    "yolo": Format(
        "YOLO",
        "Polygons, data.yaml and the images. Unlabelled pixels become background.",
        "yolo",
        "yolo",
        ("exact", "boxes", "validation"),
        validation=0.2,
        vector=True,
    ),
    "geojson": Format(
        "GeoJSON",
        "Polygons for QGIS in longitude and latitude, or for QuPath in pixels.",
        "geojson",
        "geojson_export",
        ("exact",),
        vector=True,
    ),
    "rois": Format(
        "ImageJ ROIs",
        "A zip of outlines for each image, for Fiji's ROI Manager.",
        "rois",
        "rois",
        ("exact",),
        vector=True,
    ),
    "cityscapes": Format("Cityscapes", "Id, instance and colour masks under gtFine.", "cityscapes", "cityscapes"),
    "npy": Format("NumPy arrays", "int16, with -1 for unlabelled.", "raster_import", "raster_export", _MASKS),
    "ome-zarr": Format("OME-Zarr", "A label image with the source's axes and spacing.", "raster_import", "volumes"),
    "nifti": Format("NIfTI", "A volume with the source's orientation.", "raster_import", "volumes"),
    "probabilities": Format("Probabilities (TIFF)", "A float band for each class.", write="raster_export"),
    "overlay": Format("Overlay pictures", "Each image tinted with its labels.", write="raster_export", options=()),
    "model": Format("Model file", "What was taught, to label other folders without these images.", options=()),
}
"""A model is no set of labels, so projects read and write it themselves."""

IMPORT_FORMATS = tuple(name for name, format in FORMATS.items() if format.read)
EXPORT_FORMATS = tuple(name for name, format in FORMATS.items() if format.write)


def function_of(name: str, *, importing: bool) -> Callable[..., Any]:
    """The function that reads or plans the format."""
    way, names = ("import", IMPORT_FORMATS) if importing else ("export", EXPORT_FORMATS)
    if name not in names:
        raise LikewiseError(f"There is no {way} format {name!r}. Choose from {', '.join(names)}.")
    start = f"{FORMATS[name].read}:find" if importing else f"{FORMATS[name].write}:plan"
    return resolve_name(f"{__package__}.{start}_{name.replace('-', '_')}")
