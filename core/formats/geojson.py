"""Reads GeoJSON: QuPath's, in pixels, and that of maps, in any coordinate system."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..annotations import Instance, Instances, Runs, fill_polygons
from ..classes import LabelClass, clean_name
from ..errors import LikewiseError, plural
from ..images import ImageSource
from ..images.header import reading
from .dataset import Dataset, ImageLabels, LabelSource
from .geojson_export import LONGEST_SIDE, LONGITUDE_LATITUDE, projection
from .names import stem
from .tables import read_json
from .vector import (
    Json,
    PlaneIndex,
    Shape,
    classes_for,
    image_labels,
    object_ids,
    paired_images,
    plane_fills,
    refused,
    sole_class,
)

_CLASS_KEYS = ("classification", "class", "class_name", "classname", "label", "category")
_PIXELS = "pixels"


class _Collection(NamedTuple):
    """A file's features that have polygons."""

    features: list[Json]
    bounds: np.ndarray  # N×4: the least x and y, and the greatest
    crs: Any  # as the file names it; `_PIXELS` for QuPath's, and None if it names none
    others: int  # features with no polygon


class _Placed(NamedTuple):
    """The features of one file that lie on one plane."""

    path: Path
    crs: Any  # of its coordinates: `_PIXELS`, or None for the image's own map
    default: str  # the class of features that name none
    numbers: list[int]
    ids: list[int]


def _polygons(geometry: Json | None) -> Iterator[list[np.ndarray]]:
    """Each polygon's N×2 rings. Heights are dropped."""
    kind = geometry and geometry["type"]
    if geometry and kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)
    elif geometry and kind in ("Polygon", "MultiPolygon"):
        for rings in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            if rings and len(rings[0]) > 2:
                yield [np.array(ring, float)[:, :2] for ring in rings if len(ring) > 2]


def _load(path: Path) -> _Collection:
    """QuPath also writes a bare list of features, or one alone."""
    document = read_json(path)
    listed = document if isinstance(document, list) else document.get("features", [document])
    features, bounds = [], []
    for feature in listed:
        feature = feature if "geometry" in feature else {"geometry": feature}
        if outer := [rings[0] for rings in _polygons(feature["geometry"])]:
            points = np.concatenate(outer)
            features.append(feature | {"properties": feature.get("properties") or {}})
            bounds.append([*points.min(0), *points.max(0)])
    if not np.isfinite(bounds).all():
        raise ValueError("a polygon's coordinates are not all numbers")
    named = (document.get("crs") or {}).get("properties", {}) if isinstance(document, dict) else {}
    crs = named.get("name") or (f"EPSG:{named['code']}" if "code" in named else None)
    qupath = any(key in each["properties"] for each in features[:1] for key in ("objectType", "object_type"))
    return _Collection(features, np.reshape(bounds, (-1, 4)), _PIXELS if qupath else crs, len(listed) - len(features))


def _class_name(feature: Json, default: str) -> str:
    properties = {key.lower(): value for key, value in feature["properties"].items()}
    for value in map(properties.get, _CLASS_KEYS):
        if isinstance(value, dict):
            value = value.get("name") or ": ".join(value.get("names", ()))
        if value is not None and str(value).strip():
            return clean_name(str(value))
    return default


def _system(layer: _Collection, image: ImageSource) -> Any:
    """What the file's coordinates are in. With no `crs` they are degrees, unless they are too big for that."""
    if not image.georeference:
        if layer.crs not in (None, _PIXELS):
            raise ValueError(f"it is in {layer.crs}, but {image.path.name} has no georeference")
        return _PIXELS
    return layer.crs or (LONGITUDE_LATITUDE if (np.abs(layer.bounds) <= [360, 90, 360, 90]).all() else None)


def _meeting(layer: _Collection, crs: Any, image: ImageSource) -> np.ndarray:
    """The numbers of the features whose boxes meet the image's."""
    height, width = image.shape[:2]
    border = shapely.get_coordinates(shapely.segmentize(shapely.box(0, 0, width, height), LONGEST_SIDE))
    border = border if crs == _PIXELS else projection(image, crs)(border)
    return np.flatnonzero(((layer.bounds[:, :2] < border.max(0)) & (layer.bounds[:, 2:] > border.min(0))).all(1))


def find_geojson(source: LabelSource) -> Dataset:
    """A file is for the image that it is named after. Any other is for all the georeferenced images that it meets."""
    files, load = source.files(".geojson") or source.files(".json"), lru_cache(8)(_load)
    maps, unread = lru_cache(partial(_maps, source)), list[ImageLabels]()
    placed: dict[str, dict[int, list[_Placed]]] = defaultdict(lambda: defaultdict(list))
    used, with_ids, others, outside, assumed = set[str](), set[str](), 0, 0, False
    for done, (name, own) in enumerate(zip(files, paired_images(source, list(map(stem, files))), strict=True)):
        source.progress("Looking at the labels", done, len(files))
        path, own_stem = source.folder / name, stem(name).rpartition("/")[2]
        lent = own is None or stem(own).rpartition("/")[2] not in own_stem  # so the file's name says what it holds
        default, met = (
            own_stem if lent and len(files) > 1 else sole_class(source, own_stem if lent else "object"),
            set(),
        )
        try:
            with reading(path):
                layer = load(path)
                for image_name in [own] if own else maps() if layer.crs != _PIXELS else ():
                    image = ImageSource(source.image_folder / image_name)
                    numbers = _meeting(layer, crs := _system(layer, image), image).tolist()
                    if own and layer.features and not numbers:
                        raise ValueError(f"none of its polygons lies on {own}")
                    if own or numbers:
                        _place(placed[image_name], _Placed(path, crs, default, numbers, []), layer, image)
                    met.update(numbers)
                    assumed = assumed or bool(numbers and crs is None)
                names = {number: _class_name(layer.features[number], default) for number in met}
        except LikewiseError as error:
            placed.pop(own or "", None)
            if not own:
                raise
            unread.append(refused(own, path, error))
            continue
        if not own and not met:
            unread.append(refused(stem(name), path, "it is for no image"))
        used.update(names.values())
        with_ids.update(name for number, name in names.items() if "object" in layer.features[number]["properties"])
        others, outside = others + layer.others, outside + len(layer.features) - len(met)
    found = Dataset(classes := classes_for(source, used, with_ids), unread)
    for name, planes in placed.items():
        image, path = ImageSource(source.image_folder / name), next(iter(planes.values()))[0].path
        readers = [partial(_read, load, image, classes, planes.get(plane, [])) for plane in range(image.planes)]
        fills = plane_fills(classes, image.planes, [plane for plane, parts in planes.items() if parts[0].numbers])
        found.labels.append(image_labels(name, path, readers, classes, fills))
    if assumed:
        found.notes.append("Coordinates that are no degrees and name no system are taken to be in the image's own.")
    for number, why in ((others, "with no polygon"), (outside, "outside the images")):
        if number:
            found.notes.append(f"{plural(number, 'feature')} {why} can't be kept.")
    return found


def _maps(source: LabelSource) -> list[str]:
    """The georeferenced images."""
    names = []
    for name in sorted(source.images):
        try:
            names += [name] if ImageSource(source.image_folder / name).georeference else []
        except LikewiseError:
            continue
    return names


def _place(planes: dict[int, list[_Placed]], whole: _Placed, layer: _Collection, image: ImageSource) -> None:
    """Adds a file's features to the planes that they are on, with ids past those of earlier files."""
    index, wanted = PlaneIndex(image), []
    for feature in (layer.features[number] for number in whole.numbers):
        place, properties = feature["geometry"].get("plane") or {}, feature["properties"]
        plane = index.find(int(place.get("z", 0)), int(place.get("t", 0)), properties.get("plane"))
        wanted.append((plane, properties.get("object")))
    taken = max((id for parts in planes.values() for part in parts for id in part.ids), default=0)
    parts = {plane: whole._replace(numbers=[], ids=[]) for plane in {plane for plane, _ in wanted} or {0}}
    for number, (plane, _), id in zip(whole.numbers, wanted, object_ids(wanted), strict=True):
        parts[plane].numbers.append(number)
        parts[plane].ids.append(taken + id)
    for plane, part in parts.items():
        planes[plane].append(part)


def _read(
    load: Callable[[Path], _Collection],
    image: ImageSource,
    classes: Sequence[LabelClass],
    parts: list[_Placed],
    shape: Shape,
) -> Instances:
    labels, objects = {entry.name: place for place, entry in enumerate(classes)}, []
    for path, crs, default, numbers, ids in parts:
        with reading(path):
            features = load(path).features
            to_pixels = np.asarray if crs == _PIXELS else projection(image, crs, inverse=True)
            as_exported = crs == (LONGITUDE_LATITUDE if image.georeference else _PIXELS)
            to_map = projection(image) if image.georeference and not as_exported else np.asarray
            for number, id in zip(numbers, ids, strict=True):
                feature = features[number]
                if (name := _class_name(feature, default)) not in labels:
                    raise ValueError(f"it has a feature of the class {name!r}, which is none of the classes")
                polygons = [list(map(to_pixels, rings)) for rings in _polygons(feature["geometry"])]
                runs = Runs.union(fill_polygons(rings, shape) for rings in polygons)
                geometry = feature["geometry"] if as_exported else _multipolygon(polygons, to_map)
                members = {
                    key: value for key, value in feature.items() if key not in ("geometry", "properties", "bbox")
                }
                fields = {"class": name, "properties": feature["properties"], "members": members}
                plain = [rings[0].tolist() for rings in polygons] if max(map(len, polygons)) == 1 else ()
                objects.append(
                    Instance(id, labels[name], runs, 0, None, plain, {"geojson": geometry}, {"geojson": fields})
                )
            if numbers and crs == _PIXELS and not any(each.runs for each in objects):
                raise ValueError(f"its polygons cover no pixel. Are they in degrees? {image.path.name} is no map")
    return Instances(objects)


def _multipolygon(polygons: list[list[np.ndarray]], project: Callable[[np.ndarray], np.ndarray]) -> Json:
    parts = [shapely.Polygon(outer, holes) for outer, *holes in polygons]
    shape = parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
    return json.loads(shapely.to_geojson(shapely.orient_polygons(shapely.transform(shape, project))))
