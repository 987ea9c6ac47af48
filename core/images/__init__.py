"""Finding, reading and displaying image files."""

from .display import absent, intensity_range, overlay, thumbnail, to_rgb8
from .find import IMAGE_SUFFIXES, find_images
from .header import PixelSize
from .source import ImageSource, open_image, read_image

__all__ = [
    "IMAGE_SUFFIXES",
    "ImageSource",
    "PixelSize",
    "absent",
    "find_images",
    "intensity_range",
    "open_image",
    "overlay",
    "read_image",
    "thumbnail",
    "to_rgb8",
]
