"""ImageJ's regions of interest: a zip of them for each image, as the ROI Manager saves and opens it."""

from __future__ import annotations

import base64
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from ..annotations import Instance, Instances, fill_polygons
from ..annotations.simplify import rings_of
from ..classes import LabelClass, clean_name
from ..errors import LikewiseError, plural
from ..images import ImageSource
from ..images.header import reading
from .dataset import Dataset, LabelSource
from .names import stem
from .plan import Item, OutputFile, Plan, labels_of, objects_of
from .tables import MAX_JSON_BYTES, background_of
from .vector import (
    PlaneIndex,
    Shape,
    came_as,
    classes_for,
    image_labels,
    object_ids,
    paired_images,
    plane_fills,
    refused,
    sole_class,
)

_ENDING = re.compile(r"[_\-. ]?(roi_?set|rois?)$", re.IGNORECASE)  # as Cellpose and most macros name them
_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)
_MOVE, _LINE, _CLOSE = 0, 1, 4  # the steps of a composite shape's path


def plan_rois(plan: Plan) -> list[OutputFile]:
    units, write = plan.units(stacks=True), partial(_write, plan.classes, plan.options.exact)
    files = [OutputFile(f"{unit.stem}.zip", partial(write, unit.items), unit.items) for unit in units]
    return [plan.class_list(), *plan.split_lists(units), *files, *plan.copies(units, lambda unit: unit.stem)]


def _write(classes: Sequence[LabelClass], exact: bool, items: Sequence[Item], path: Path) -> None:
    uses = Counter[str]()
    with zipfile.ZipFile(path, "w") as archive:
        for item in items:
            for each in objects_of(item, labels_of(item, len(classes)), background_of(classes)):
                if each.box_only:
                    continue
                name, data = _encoded(each, item.image, classes[each.label], exact)
                name = re.sub(r"[/\\:]", "_", name)
                uses[name.lower()] += 1
                entry = f"{name}.roi" if uses[name.lower()] == 1 else f"{name} ({uses[name.lower()]}).roi"
                archive.writestr(zipfile.ZipInfo(entry), data, zipfile.ZIP_DEFLATED)


def _encoded(instance: Instance, image: ImageSource, entry: LabelClass, exact: bool) -> tuple[str, bytes]:
    """A ROI's name and bytes. The class and the object's id are among its properties."""
    given = came_as(instance.attributes, "rois") or {}
    if theirs := came_as(instance.geometry, "rois"):
        data = base64.b64decode(theirs)
        if given.get("class") == entry.name:
            return given["name"], data
        roi = ImagejRoi.frombytes(data)
    else:
        roi = _outlined(instance, exact)
        roi.stroke_color, roi.group = bytes([255, *entry.colour]), given.get("group", 0)
        if image.planes > 1:
            z, t = PlaneIndex.place(image)
            if len(image.position) == 1 and len(image.shape) == 2:
                roi.position = z + t + 1
            else:
                roi.z_position, roi.t_position = z + 1, t + 1
    ours = {"class": entry.name, "object": instance.id if entry.counted else None}
    ours |= {"plane": image.plane if image.planes > 1 else None, "confidence": instance.confidence}
    properties = given.get("properties", {}) | ours
    roi.props = "".join(f"{key}: {value}\n" for key, value in properties.items() if value is not None)
    on_plane = f"{image.plane + 1:04d}-" if image.planes > 1 else ""
    roi.name = given.get("name") or f"{on_plane}{entry.name}-{instance.id}"
    return roi.name, roi.tobytes()


def _outlined(instance: Instance, exact: bool) -> ImagejRoi:
    """A polygon, or for holes and several parts a composite shape, which ImageJ fills by the even-odd rule."""
    rings = [ring for part in instance.runs.parts(corners=False) for ring in rings_of(part, exact=exact)]
    roi = ImagejRoi.frompoints(rings[0], name="")
    roi.roitype, roi.options = ROI_TYPE.POLYGON, roi.options & ROI_OPTIONS.SUB_PIXEL_RESOLUTION
    if len(rings) > 1:
        paths = [np.column_stack([[_MOVE] + [_LINE] * (len(ring) - 1), ring]).ravel() for ring in rings]
        path = np.concatenate([np.append(steps, _CLOSE) for steps in paths]).astype(np.float32)
        roi = ImagejRoi(roitype=ROI_TYPE.RECT, shape_roi_size=len(path), multi_coordinates=path)
        roi.top, roi.left, roi.bottom, roi.right = instance.box
    return roi


class _Roi(NamedTuple):
    roi: ImagejRoi
    data: bytes
    properties: dict[str, str]

    @property
    def is_area(self) -> bool:
        return self.roi.roitype in _AREAS and self.roi.subtype not in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE)

    def class_name(self, default: str) -> str:
        return clean_name(self.properties.get("class") or (f"group {self.roi.group}" if self.roi.group else default))


def _rois(path: Path) -> Iterator[_Roi]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            entries = _entries(archive)
            if sum(entry.file_size for entry in entries) > MAX_JSON_BYTES:
                raise ValueError(f"its ROIs are past the limit of {MAX_JSON_BYTES >> 20:,} MB")
            files = [(entry.filename, archive.read(entry)) for entry in entries]
    else:
        files = [(path.name, path.read_bytes())]
    for name, data in files:
        roi = ImagejRoi.frombytes(data)
        roi.name = roi.name or stem(name).rpartition("/")[2]
        yield _Roi(roi, data, dict(re.findall(r"^(.+?): ?(.*?)\r?$", roi.props, re.MULTILINE)))


def _entries(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [each for each in archive.infolist() if each.filename.endswith(".roi") and "__MACOSX" not in each.filename]


def _holds_rois(path: Path) -> bool | None:
    """None for a zip that is empty or damaged, and so may have been meant to."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return bool(_entries(archive)) if archive.filelist else None
    return None


def looks_like_rois(source: LabelSource) -> bool:
    zips = (source.folder / name for name in source.files(".zip"))
    return source.exported_format == "rois" or bool(source.files(".roi")) or any(map(_holds_rois, zips))


def find_rois(source: LabelSource) -> Dataset:
    files = source.files(".roi") + [
        name for name in source.files(".zip") if _holds_rois(source.folder / name) is not False
    ]
    default = sole_class(source, "object")
    images = paired_images(source, [_reference(source, name) for name in files])
    used, with_ids, kinds = set[str](), set[str](), Counter[str]()
    places: dict[str, list[int] | LikewiseError] = {}
    for done, (name, image) in enumerate(zip(files, images, strict=True)):
        source.progress("Looking at the labels", done, len(files))
        try:
            with reading(source.folder / name):
                rois = list(_rois(source.folder / name))
                areas = [each for each in rois if each.is_area]
                used.update(each.class_name(default) for each in areas)
                with_ids.update(each.class_name(default) for each in areas if "object" in each.properties)
                kinds["others"] += len(rois) - len(areas)
                places[name] = _planes(areas, ImageSource(source.image_folder / image)) if image else []
        except LikewiseError as error:
            places[name] = error
    found = Dataset(classes_for(source, used, with_ids), [])
    for name, image in zip(files, images, strict=True):
        path, planes = source.folder / name, places[name]
        if image is None or isinstance(planes, LikewiseError):
            found.labels.append(refused(image or stem(name), path, planes))
            continue
        count, chosen = ImageSource(source.image_folder / image).planes, defaultdict(list)
        for number, plane in enumerate(planes):
            chosen[plane].append(number)
        file = _File(path, planes, found.classes, default)
        readers = [partial(file.read, chosen.get(plane, [])) for plane in range(count)]
        found.labels.append(
            image_labels(image, path, readers, found.classes, plane_fills(found.classes, count, chosen))
        )
    if kinds["others"]:
        found.notes.append(f"{plural(kinds['others'], 'ROI')} of points, lines or text can't be kept.")
    return found


def _reference(source: LabelSource, name: str) -> str:
    """A file called just `RoiSet.zip` is for the only image beside it."""
    bare, own = _ENDING.sub("", stem(name)), stem(name)
    if not bare.rpartition("/")[2]:
        beside = [image for image in source.images if image.rpartition("/")[0] == bare.rstrip("/")]
        return beside[0] if len(beside) == 1 else own
    return own if source.exported else bare


def _planes(rois: Sequence[_Roi], image: ImageSource) -> list[int]:
    """A lone position counts channels too. With none, ImageJ takes the slice from the start of the name."""
    if image.planes == 1:
        return [0] * len(rois)
    index, channels, planes = PlaneIndex(image), 1 if image.header.is_colour else (*image.shape, 1)[2], []
    for roi, _, properties in rois:
        named = re.fullmatch(r"(\d{4,6})-\d{4,6}-\d{4,6}(-\d+)?", roi.name)
        if roi.z_position or roi.t_position:
            planes.append(index.find(max(roi.z_position - 1, 0), max(roi.t_position - 1, 0), properties.get("plane")))
        elif position := roi.position or (int(named[1]) if named else 0):
            place = PlaneIndex.place(image.at(min((position - 1) // channels, image.planes - 1)))
            if position > image.planes * channels:
                raise ValueError(f"the ROI {roi.name} is on slice {position}, which the image lacks")
            planes.append(index.find(*place, properties.get("plane")))
        else:
            raise ValueError(f"the ROI {roi.name} doesn't say which of the {image.planes} planes it is on")
    return planes


class _File:
    """A file's ROIs, kept from the first plane that is read until the last."""

    def __init__(self, path: Path, planes: Sequence[int], classes: Sequence[LabelClass], default: str) -> None:
        self._path, self._planes, self._default = path, planes, default
        self._labels = {entry.name: place for place, entry in enumerate(classes)}
        self._loaded: list[tuple[int, _Roi]] = []

    def read(self, chosen: Sequence[int], shape: Shape) -> Instances:
        if not chosen:
            return Instances()
        with reading(self._path):
            if not (loaded := self._loaded):
                rois = [each for each in _rois(self._path) if each.is_area]
                wanted = [
                    (plane, each.properties.get("object")) for plane, each in zip(self._planes, rois, strict=True)
                ]
                loaded = list(zip(object_ids(wanted), rois, strict=True))
            self._loaded = [] if self._planes[chosen[0]] == max(self._planes) else loaded
            return Instances(self._instance(*loaded[number], shape) for number in chosen)

    def _instance(self, id: int, each: _Roi, shape: Shape) -> Instance:
        if (name := each.class_name(self._default)) not in self._labels:
            raise ValueError(f"the ROI {each.roi.name} is of the class {name!r}, which is none of the classes")
        rings = _rings(each.roi)
        if not (runs := fill_polygons(rings, shape)) and min(rings[0].min(0) < shape[::-1]) == 0:
            raise ValueError(f"the ROI {each.roi.name} lies outside the image")
        fields = {"name": each.roi.name, "group": each.roi.group, "class": name, "properties": each.properties}
        return Instance(
            id,
            self._labels[name],
            runs,
            polygons=[rings[0].tolist()] if len(rings) == 1 else (),
            geometry={"rois": base64.b64encode(each.data).decode()},
            attributes={"rois": fields},
        )


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.composite or roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return [np.array(ring, float) for ring in roi.coordinates(multi=True)]
    whole = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    corner, size = np.array((roi.xd, roi.yd, roi.widthd, roi.heightd) if roi.subpixelrect else whole, float).reshape(
        2, 2
    )
    radii = size / 2 if roi.roitype == ROI_TYPE.OVAL else np.minimum(roi.rounded_rect_arc_size, size) / 2
    if not radii.any():
        return [corner + size * [[0, 0], [1, 0], [1, 1], [0, 1]]]
    steps = 4 * int(4 + 4 * np.sqrt(radii.max()))  # the sides then stray from the curve by a hundredth of a pixel
    angles = (np.arange(steps) + 0.5) * 2 * np.pi / steps
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return [corner + size / 2 + np.sign(directions) * (size / 2 - radii) + directions * radii]
