"""From an image's path to the files that hold it.

Most images are one file. An OME-Zarr is a folder, a `.stack` file lists numbered files, and the later scenes of a
microscope's file `a.czi` go by the names `a#2.czi`, `a#3.czi` and so on.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path

from ..errors import FileError
from .header import reading

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
IMAGE_SUFFIXES = (".png", *JPEG_SUFFIXES, *TIFF_SUFFIXES, ".webp", ".bmp")  # masks come in these too
PICTURE_SUFFIXES = (".png", *JPEG_SUFFIXES, ".webp", ".bmp")  # never more than one plane
SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".qptiff", ".lsm")  # all of them TIFFs
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
ZARR_SUFFIX, STACK_SUFFIX = ".zarr", ".stack"
SCENE_SUFFIXES = (".nd2", ".czi", ".lif", ZARR_SUFFIX)
SOURCE_SUFFIXES = (*IMAGE_SUFFIXES, *SLIDE_SUFFIXES, *SCENE_SUFFIXES, *NIFTI_SUFFIXES, *VIDEO_SUFFIXES, STACK_SUFFIX)

_SUFFIX = re.compile(r"(\.ome\.zarr|\.nii\.gz|\.[^./]*)$", re.IGNORECASE)


def split_suffix(name: str) -> tuple[str, str]:
    """The stem and the suffix, of which `.nii.gz` and `.ome.zarr` are each one."""
    found = _SUFFIX.search(name)
    return (name[: found.start()], found[0]) if found else (name, "")


def scene_name(name: str, scene: int) -> str:
    stem, suffix = split_suffix(name)
    return f"{stem}#{scene + 1}{suffix}" if scene else name


def locate(path: Path) -> tuple[Path, int]:
    """What is on disk for an image's path, and which of its scenes is meant, from 0."""
    if "#" in path.name and path.name.lower().endswith(SCENE_SUFFIXES):
        stem, suffix = split_suffix(path.name)
        if (found := re.fullmatch(r"(.+)#([1-9]\d*)", stem)) and not path.exists():
            return path.with_name(found[1] + suffix), int(found[2]) - 1
    return path, 0


def is_image(path: Path) -> bool:
    """Whether a path stands for one image or stack, and not for a folder of them or for nothing."""
    held = locate(path)[0]
    return held.is_file() or (held.suffix.lower() == ZARR_SUFFIX and held.is_dir())


def stack_members(path: Path) -> list[str]:
    """The names of the files, beside it, that a `.stack` file lists."""
    with reading(path):
        names = json.loads(path.read_text(encoding="utf-8-sig"))["files"]
        if not names or any(
            Path(n).name != n or not n.lower().endswith(IMAGE_SUFFIXES + NIFTI_SUFFIXES) for n in names
        ):
            raise FileError(path, "a stack lists image files that lie beside it, by their names")
    return names


def files_of(path: Path) -> list[Path]:
    """Every file that the image's pixels are read from, in a fixed order."""
    held = locate(path)[0]
    if held.suffix.lower() == STACK_SUFFIX:
        with suppress(FileError):  # opening it will say why
            return [held.with_name(name) for name in stack_members(held)]
    if held.suffix.lower() == ZARR_SUFFIX and held.is_dir():
        parts = (file for file in held.rglob("*") if file.name != ".DS_Store" and file.is_file())
        return sorted(file for file in parts if "labels" not in file.relative_to(held).parts) or [held]
    return [held]
