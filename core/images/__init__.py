"""Finding, reading and displaying image files."""

from ..arrays import absent
from .display import intensity_range, overlay, thumbnail, to_rgb8
from .find import find_images, skipped_note
from .geo import Georeference
from .numbered import make_stack
from .paths import IMAGE_SUFFIXES, SOURCE_SUFFIXES, is_image
from .source import ImageSource, open_image, read_image
from .units import PixelSize

__all__ = [
    "IMAGE_SUFFIXES",
    "SOURCE_SUFFIXES",
    "Georeference",
    "ImageSource",
    "PixelSize",
    "absent",
    "find_images",
    "intensity_range",
    "is_image",
    "make_stack",
    "open_image",
    "overlay",
    "read_image",
    "skipped_note",
    "thumbnail",
    "to_rgb8",
]
