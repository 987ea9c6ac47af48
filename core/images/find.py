"""Walks a folder for the files that matter."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from .header import reading
from .manifest import MANIFEST, read_manifest

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
IMAGE_SUFFIXES = (".png", *JPEG_SUFFIXES, *TIFF_SUFFIXES, ".webp", ".bmp")
_JUNK_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def find_images(folder: str | os.PathLike[str]) -> Iterator[str]:
    """Relative POSIX paths, each folder's files in order of name before its subfolders.

    Hidden files and what Likewise exported are left out, except that an export's own image copies are found when
    `folder` is that export.
    """
    return find_files(folder, IMAGE_SUFFIXES, skip_exports=True)


def find_files(
    folder: str | os.PathLike[str], suffixes: tuple[str, ...], *, skip_exports: bool = False
) -> Iterator[str]:
    """The visible files with these lower-case suffixes. Links to folders are followed, but never in a circle."""
    root = Path(folder)
    ours: set[str] = set()
    pending: list[tuple[str, tuple[str, ...]]] = [("", ())]
    while pending:
        prefix, ancestors = pending.pop()
        here = root / prefix
        if (real := os.path.realpath(here)) in ancestors:
            continue
        files, folders = [], []
        with reading(here), os.scandir(here) as entries:
            for entry in entries:
                name = entry.name
                if name.startswith("."):
                    if name == MANIFEST and skip_exports:
                        ours.update(prefix + file.name for file in read_manifest(here) if prefix or not file.is_image)
                elif entry.is_dir():
                    if name not in _JUNK_FOLDERS and os.access(entry, os.R_OK):
                        folders.append(f"{prefix}{name}/")
                elif name.lower().endswith(suffixes) and entry.is_file():
                    files.append(prefix + name)
        yield from (name for name in sorted(files) if name not in ours)
        pending += [(name, (*ancestors, real)) for name in sorted(folders, reverse=True)]
