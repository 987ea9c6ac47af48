"""A folder of images and everything said about them, kept in one SQLite file. docs/project.md gives the format."""

from .backups import Backup, backup_to_restore, list_backups, restore_backup
from .class_edits import ClassEditor
from .errors import ProjectDamaged, ProjectLocked, ProjectTooNew
from .imports import ImportedLabels
from .label_edits import LabelEditor
from .layers import BLANK, IGNORED, LayerView, over
from .project import Project
from .records import Change, ImageInfo, Provenance, Settings, State
from .schema import FILE_NAME
from .seed import seed_from

__all__ = [
    "BLANK",
    "FILE_NAME",
    "IGNORED",
    "Backup",
    "Change",
    "ClassEditor",
    "ImageInfo",
    "ImportedLabels",
    "LabelEditor",
    "LayerView",
    "Project",
    "ProjectDamaged",
    "ProjectLocked",
    "ProjectTooNew",
    "Provenance",
    "Settings",
    "State",
    "backup_to_restore",
    "list_backups",
    "over",
    "restore_backup",
    "seed_from",
]
