"""Walks a folder for the files that matter."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import FileError
from .header import reading
from .manifest import MANIFEST, read_manifest
from .paths import SCENE_SUFFIXES, SOURCE_SUFFIXES, STACK_SUFFIX, ZARR_SUFFIX, scene_name, stack_members
from .reader import open_reader

_OTHER_IMAGE_SUFFIXES = (
    *(".gif", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".j2k", ".psd", ".xcf", ".tga", ".pgm", ".ppm", ".pbm"),
    *(".exr", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".fits", ".ecw", ".sid", ".img"),
    *(".dcm", ".mha", ".mhd", ".nrrd", ".mrc", ".dm3", ".dm4", ".ims", ".oib", ".oir", ".vsi", ".zvi", ".dv", ".mrxs"),
    *(".wmv", ".mpg", ".mpeg", ".mts", ".flv"),
)
_JUNK_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")
_MOST_NAMED = 10


def find_images(folder: str | os.PathLike[str], skipped: list[FileError] | None = None) -> Iterator[str]:
    """Relative POSIX paths, each folder's files in order of name before its subfolders.

    Hidden files and what Likewise exported are left out, except that an export's own image copies are found when
    `folder` is that export. `skipped` is given what may be or hold images, but can't be read.
    """
    skipped = [] if skipped is None else skipped
    for name in find_files(folder, SOURCE_SUFFIXES + _OTHER_IMAGE_SUFFIXES, skip_exports=True, skipped=skipped):
        if name.lower().endswith(SOURCE_SUFFIXES):
            yield from scene_names(Path(folder), name)
        else:
            skipped.append(FileError(name, f"{Path(name).suffix.lower()} files are not supported"))


def scene_names(folder: Path, name: str) -> list[str]:
    """A name for each of a file's scenes. One that can't be read has its own alone, and fails when it is opened."""
    with suppress(FileError):
        if name.lower().endswith(SCENE_SUFFIXES) and (folder / name).exists():
            return [scene_name(name, scene) for scene in range(len(open_reader(folder / name).scenes))]
    return [name]


def skipped_note(skipped: Sequence[FileError]) -> str:
    """One line that counts and names them, or "" if there are none."""
    names: dict[str, list[str]] = defaultdict(list)
    for error in skipped:
        names[error.cause].append(str(error.path))
    kinds = []
    for cause, paths in names.items():
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        kinds.append(f"{', '.join(paths[:_MOST_NAMED])}{more} ({cause})")
    things = "file or folder" if len(skipped) == 1 else "files or folders"
    return f"Left out {len(skipped):,} {things} that can't be read: {'; '.join(kinds)}." if skipped else ""


def find_files(
    folder: str | os.PathLike[str],
    suffixes: tuple[str, ...],
    *,
    skip_exports: bool = False,
    skipped: list[FileError] | None = None,
) -> Iterator[str]:
    """The visible files with these lower-case suffixes. Links to folders are followed, but never in a circle."""
    root, skipped = Path(folder), [] if skipped is None else skipped
    ours: set[str] = set()  # exported, or listed in a stack
    pending: list[tuple[str, tuple[str, ...]]] = [("", ())]
    while pending:
        prefix, ancestors = pending.pop()
        here = root / prefix
        if (real := os.path.realpath(here)) in ancestors:
            continue
        try:
            with reading(here), os.scandir(here) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
                if skip_exports and any(entry.name == MANIFEST for entry in entries):
                    ours.update(prefix + file.name for file in read_manifest(here) if prefix or not file.is_image)
        except FileError as error:
            if not prefix:
                raise
            skipped.append(FileError(prefix, getattr(error.__cause__, "strerror", error.cause)))
            continue
        folders = []
        for entry in entries if STACK_SUFFIX in suffixes else ():
            if entry.name.lower().endswith(STACK_SUFFIX) and not entry.name.startswith("."):
                with suppress(FileError):
                    ours.update(prefix + name for name in stack_members(Path(entry)))
        for entry in entries:
            name = prefix + entry.name
            if entry.name.startswith(".") or entry.name in _JUNK_FOLDERS or name in ours:
                continue
            try:
                if name.lower().endswith(ZARR_SUFFIX) and entry.is_dir():
                    if ZARR_SUFFIX in suffixes and not {f"{name}/zarr.json", f"{name}/.zattrs"} & ours:
                        yield name
                elif entry.is_dir():
                    folders.append(f"{name}/")
                elif name.lower().endswith(suffixes):
                    if entry.is_file():
                        yield name
                    elif entry.is_symlink():
                        skipped.append(FileError(name, "a link to nothing"))
            except OSError as error:  # a link into a folder that is closed to this user
                skipped.append(FileError(name, error.strerror or "can't be read"))
        pending += [(name, (*ancestors, real)) for name in sorted(folders, reverse=True)]
