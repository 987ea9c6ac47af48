"""A folder of images and everything said about them, kept in one SQLite file. docs/project.md gives the format."""

from .backups import restore_backup
from .errors import ProjectDamaged, ProjectLocked, ProjectTooNew
from .layers import BLANK, IGNORED, LayerView, over
from .project import Project
from .records import Change, ImageInfo, Settings, Source, State
from .schema import FILE_NAME
from .teaching import LabelerOutdated, keep_up, labeler_for, seed_from, teach_from

__all__ = [
    "BLANK",
    "FILE_NAME",
    "IGNORED",
    "Change",
    "ImageInfo",
    "LabelerOutdated",
    "LayerView",
    "Project",
    "ProjectDamaged",
    "ProjectLocked",
    "ProjectTooNew",
    "Settings",
    "Source",
    "State",
    "keep_up",
    "labeler_for",
    "over",
    "restore_backup",
    "seed_from",
    "teach_from",
]
