"""The classes of the public data sets whose layouts are read, for sources that come without a table."""

from __future__ import annotations

from ..classes import Colour, LabelClass, make_classes
from .tables import VOC_VOID, LabelMap, mark_background, voc_colour

_VOC = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
)
# CamVid (Brostow, Fauqueur and Cipolla, 2009): names and hexadecimal colours. Black is void.
_CAMVID = (
    "Animal:408040 Archway:c00080 Bicyclist:0080c0 Bridge:008040 Building:800000 Car:400080 CartLuggagePram:4000c0 "
    "Child:c08040 Column_Pole:c0c080 Fence:404080 LaneMkgsDriv:8000c0 LaneMkgsNonDriv:c00040 Misc_Text:808040 "
    "MotorcycleScooter:c000c0 OtherMoving:804040 ParkingBlock:40c080 Pedestrian:404000 Road:804080 "
    "RoadShoulder:8080c0 Sidewalk:0000c0 SignSymbol:c08080 Sky:808080 SUVPickupTruck:4080c0 TrafficCone:000040 "
    "TrafficLight:004040 Train:c04080 Tree:808000 Truck_Bus:c080c0 Tunnel:400040 VegetationMisc:c0c000 Wall:40c000"
)
# Cityscapes (Cordts et al., 2016), in order of id from 1. A star marks those that have a training id.
_CITYSCAPES = (
    "ego vehicle:000000,rectification border:000000,out of roi:000000,static:000000,dynamic:6f4a00,ground:510051,"
    "*road:804080,*sidewalk:f423e8,parking:faaaa0,rail track:e6968c,*building:464646,*wall:66669c,*fence:be9999,"
    "guard rail:b4a5b4,bridge:966464,tunnel:96785a,*pole:999999,polegroup:999999,*traffic light:faaa1e,"
    "*traffic sign:dcdc00,*vegetation:6b8e23,*terrain:98fb98,*sky:4682b4,*person:dc143c,*rider:ff0000,*car:00008e,"
    "*truck:000046,*bus:003c64,caravan:00005a,trailer:00006e,*train:005064,*motorcycle:0000e6,*bicycle:770b20"
)
_FIRST_COUNTED = 24  # from this id on they are people and vehicles


def _named(entry: str) -> tuple[str, Colour]:
    name, code = entry.split(":")
    red, green, blue = bytes.fromhex(code)
    return name.lstrip("*"), (red, green, blue)


def voc_table() -> LabelMap:
    """PASCAL VOC (Everingham et al., 2010)."""
    classes = [LabelClass(entry.name, voc_colour(index)) for index, entry in enumerate(make_classes(_VOC.split()))]
    return LabelMap(mark_background(classes), True, (VOC_VOID,), origin="PASCAL VOC")


def camvid_table() -> LabelMap:
    return LabelMap([LabelClass(*_named(entry)) for entry in _CAMVID.split()], True, ((0, 0, 0),), origin="CamVid")


def cityscapes_classes(*, training_only: bool = False) -> list[LabelClass]:
    """A training id is a class's place among those for training."""
    entries = enumerate(_CITYSCAPES.split(","), 1)
    return [
        LabelClass(*_named(e), category=number, counted=number >= _FIRST_COUNTED)
        for number, e in entries
        if e[0] == "*" or not training_only
    ]
