from .dataset import Entry
from .exporting import Report, export
from .importing import Survey, survey
from .lazy import Lazy, TiledArray
from .output import Output, write_file
from .plan import Item, Options
from .registry import EXPORT_FORMATS, FORMATS, IMPORT_FORMATS

__all__ = [
    "EXPORT_FORMATS",
    "FORMATS",
    "IMPORT_FORMATS",
    "Entry",
    "Item",
    "Lazy",
    "Options",
    "Output",
    "Report",
    "Survey",
    "TiledArray",
    "export",
    "survey",
    "write_file",
]
