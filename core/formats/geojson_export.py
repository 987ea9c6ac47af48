"""Writes GeoJSON: in longitude and latitude for maps, and in pixels with QuPath's classes for other images."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..annotations import Instance, Instances
from ..annotations.masks import pixel_values
from ..annotations.simplify import rings_of
from ..classes import LabelClass
from ..errors import LikewiseError
from ..images import ImageSource
from ..morphometry import area_of
from .plan import Item, OutputFile, Plan, labels_of, objects_of
from .tables import background_of
from .vector import Json, PlaneIndex, came_as

LONGITUDE_LATITUDE = "OGC:CRS84"
LONGEST_SIDE = 256  # pixels: a straight line on one map is curved on another, so longer sides get more corners
_DECIMALS = 9  # of a degree, which is a tenth of a millimetre

Projection = Callable[[np.ndarray], np.ndarray]  # of N×2 points


def projection(image: ImageSource, crs: Any = LONGITUDE_LATITUDE, *, inverse: bool = False) -> Projection:
    """From a georeferenced image's pixels to `crs`, or back. To the map's own units if either system is unknown."""
    import pyproj

    assert image.georeference
    affine, own = image.georeference.transform, image.georeference.crs
    known = crs is not None and own is not None and own.geodetic_crs is not None
    ends = (crs, own) if inverse else (own, crs)
    across = pyproj.Transformer.from_crs(*ends, always_xy=True).transform if known else lambda x, y: (x, y)
    if inverse:
        return lambda points: np.column_stack(~affine @ across(*points.T))
    return lambda points: np.column_stack(across(*affine @ tuple(points.T))).round(_DECIMALS)


def plan_geojson(plan: Plan) -> list[OutputFile]:
    units, write = plan.units(stacks=True), partial(_write, plan.classes, plan.options.exact)
    files = [OutputFile(f"{unit.stem}.geojson", partial(write, unit.items), unit.items) for unit in units]
    return [plan.class_list(), *plan.split_lists(units), *files, *plan.copies(units, lambda unit: unit.stem)]


def _write(classes: Sequence[LabelClass], exact: bool, items: Sequence[Item], path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, feature in enumerate(each for item in items for each in _features(item, classes, exact)):
            file.write((",\n" if number else "\n") + json.dumps(feature))
        file.write("\n]}\n")


def _features(item: Item, classes: Sequence[LabelClass], exact: bool) -> Iterator[Json]:
    image, size = item.image, item.image.pixel_size
    objects = objects_of(item, labels_of(item, len(classes)), background_of(classes))
    to_map = projection(image) if image.georeference else None
    objects = objects.where(~objects.box_only)
    for each, confidence in zip(objects, _confidences(objects, item, classes), strict=True):
        entry, given = classes[each.label], came_as(each.attributes, "geojson") or {}
        geometry = came_as(each.geometry, "geojson")
        if geometry is None:
            geometry = _geometry(each, to_map, exact, image)
        area = area_of(each.runs, size)
        ours: Json = {"class": entry.name, "area": float(f"{area:.8g}"), "unit": f"{size.unit if size else 'px'}²"}
        ours |= {"confidence": confidence} | ({"object": each.id} if entry.counted else {})
        properties = given.get("properties") or {}
        if to_map is None:
            properties = {"objectType": "detection" if entry.counted else "annotation"} | properties
            if given.get("class") != entry.name or "classification" not in properties:
                ours["classification"] = {"name": entry.name, "color": entry.colour}
        if image.planes > 1:
            z, t = PlaneIndex.place(image)
            geometry, ours["plane"] = geometry | {"plane": {"c": -1, "z": z, "t": t}}, image.plane
        yield {"type": "Feature"} | given.get("members", {}) | {"geometry": geometry, "properties": properties | ours}


def _confidences(objects: Instances, item: Item, classes: Sequence[LabelClass]) -> list[float | None]:
    """An object's own. For a region, the mean probability of its class over its pixels, if the item has those."""
    known = {each.id: each.confidence for each in objects}
    regions = objects.where(~np.array([entry.counted for entry in classes])[objects.classes])
    if item.probabilities is not None and regions:
        totals = np.zeros(len(regions))
        for owners, values in pixel_values(regions, item.probabilities):
            totals += np.bincount(owners, values[np.arange(len(owners)), regions.classes[owners]], len(regions))
        known.update(zip(regions.ids.tolist(), (totals / regions.areas).tolist(), strict=True))
    return [None if value is None else round(value, 4) for value in known.values()]


def _geometry(instance: Instance, to_map: Projection | None, exact: bool, image: ImageSource) -> Json:
    """Valid by the OGC's rules, with outer rings anticlockwise as RFC 7946 asks."""
    parts = (rings_of(part, exact=exact) for part in instance.runs.parts(corners=False))
    polygons = [shapely.Polygon(outer, holes) for outer, *holes in parts]
    shape = _valid(polygons[0] if len(polygons) == 1 else shapely.MultiPolygon(polygons))
    if to_map:
        shape = shapely.transform(shapely.segmentize(shape, LONGEST_SIDE), to_map)
        if not np.isfinite(shape.bounds).all():
            raise LikewiseError(f"{image.path}: its georeference puts a part of it off the globe")
        shape = _valid(shape)
    return json.loads(shapely.to_geojson(shapely.orient_polygons(shape)))


def _valid(shape: shapely.Geometry) -> Any:
    return shape if shapely.is_valid(shape) else shapely.make_valid(shape, method="structure", keep_collapsed=False)
