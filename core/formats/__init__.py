"""Labels in other tools' formats: `survey` reads them and `export` writes them. Nothing here knows of projects."""

from .exporting import EXPORT_FORMATS, Report, export
from .found import Entry
from .importing import IMPORT_FORMATS, Survey, survey
from .lazy import Lazy, Pieces
from .output import Output, write_file
from .plan import Item, Options

__all__ = [
    "EXPORT_FORMATS",
    "IMPORT_FORMATS",
    "Entry",
    "Item",
    "Lazy",
    "Options",
    "Output",
    "Pieces",
    "Report",
    "Survey",
    "export",
    "survey",
    "write_file",
]
