"""How the image and its labels are shown."""

from dataclasses import dataclass, field
from typing import Literal

from likewise.core.images.channels import ChannelSettings, settings_from_json
from likewise.core.project import Project

Heat = Literal["", "probability", "uncertainty", "influence"]


@dataclass(frozen=True)
class DisplaySettings:
    outline: bool = False  # else filled
    opacity: float = 0.4
    mark_painted: bool = True
    by_object: bool = True  # with one counted class, each object has a colour of its own
    segments: bool = False
    coarseness: float = 1.0
    heat: Heat = ""
    brightness: float = 0.0  # -1 to 1
    contrast: float = 0.0  # -1 to 1
    channels: ChannelSettings = field(default_factory=dict)


def saved_channels(project: Project) -> ChannelSettings:
    return settings_from_json(project.store.recall("channels"))
