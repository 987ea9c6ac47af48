"""Objects and their masks: run lengths, polygons, and conversion to and from arrays of object numbers."""

from .instances import Instance, Instances
from .masks import connected_regions, from_numbers, number_mask, uncovered_regions
from .matching import link_planes
from .overlaps import shared_pixels
from .polygons import fill_polygons, outline, rings
from .runs import Runs

__all__ = [
    "Instance",
    "Instances",
    "Runs",
    "connected_regions",
    "fill_polygons",
    "from_numbers",
    "link_planes",
    "number_mask",
    "outline",
    "rings",
    "shared_pixels",
    "uncovered_regions",
]
