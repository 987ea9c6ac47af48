"""Numbered files that the user says are one stack. A small `.stack` file beside them records that."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import FileError, LikewiseError
from .header import MAX_PLANES, Header, reading
from .paths import IMAGE_SUFFIXES, NIFTI_SUFFIXES, STACK_SUFFIX, split_suffix, stack_members
from .reader import Reader, open_reader
from .units import converted, voxel_size


class NumberedReader(Reader):
    weight = 8

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files = [path.with_name(name) for name in stack_members(path)]
        about = json.loads(path.read_text(encoding="utf-8-sig"))
        self._first = first = open_reader(self._files[0]).header(0, 0)
        axis, unit, planes = about.get("axis", "Z"), about.get("unit", "µm"), len(self._files) * first.planes
        inner = first.stack or ((("Z", first.planes),) if first.planes > 1 else ())
        if axis not in ("Z", "T") or axis in dict(inner):
            raise FileError(path, f"its files can't run along {axis}: choose Z or T, whichever each file lacks")
        if planes > MAX_PLANES:
            raise FileError(path, f"{planes:,} planes is past the limit of {MAX_PLANES:,}")
        size = voxel_size((about.get("pixel size"), unit), (None, None))[0] or first.pixel_size
        spacing = converted(about.get("spacing"), unit if size else None, size.unit if size else "pixel")
        steps = (
            {"plane_spacing": spacing} if axis == "Z" else {"frame_interval": converted(about.get("spacing"), "s", "s")}
        )
        stack = ((axis, len(self._files)), *inner)
        self.scenes = [[replace(first, planes=planes, stack=stack, pixel_size=size, **steps)] * planes]

    def _member(self, plane: int) -> tuple[Reader, int]:
        number, inner = divmod(plane, self._first.planes)
        reader = open_reader(self._files[number])
        _check_alike(reader.path, reader.header(0, inner), self._first)
        return reader, inner

    def read(self, scene: int, plane: int, rows: range, columns: range) -> np.ndarray:
        reader, inner = self._member(plane)
        with reading(reader.path):
            return reader.read(0, inner, rows, columns)

    def version(self, plane: int) -> tuple[object, ...]:
        return self._member(plane)[0].key

    def content_key(self, plane: int) -> str:
        reader, inner = self._member(plane)
        return reader.content_key(inner)


def _check_alike(path: Path, header: Header, first: Header) -> None:
    def told(about: Header) -> str:
        return (
            "×".join(map(str, (about.shape[1], about.shape[0], *about.shape[2:])))
            + f" {about.dtype}"
            + f" in {about.planes} planes" * (about.planes > 1)
        )

    if told(header) != told(first):
        raise FileError(path, f"it is {told(header)}, but the stack's first file is {told(first)}")


def in_number_order(names: Iterable[str]) -> list[str]:
    """Sorted so that `z2` comes before `z10`."""
    return sorted(
        names,
        key=lambda name: [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name.lower()))],
    )


def stacked_files(folder: Path, names: Iterable[str]) -> dict[str, tuple[str, int]]:
    """For each file in one of the `.stack` files among `names`: that stack, and the file's first plane in it."""
    places = {}
    for name in (name for name in names if name.lower().endswith(STACK_SUFFIX)):
        with suppress(FileError):
            members, planes = stack_members(folder / name), len(open_reader(folder / name).scenes[0])
            prefix, each = name.removesuffix(Path(name).name), planes // len(members)
            places |= {prefix + member: (name, number * each) for number, member in enumerate(members)}
    return places


def loose_files(folder: Path) -> list[Path]:
    """The files directly in a folder that could be planes of a stack, and are not yet."""
    taken = {name for stack in folder.glob(f"[!.]*{STACK_SUFFIX}") for name in stack_members(stack)}
    files = (file for file in folder.glob("[!.]*") if file.name.lower().endswith(IMAGE_SUFFIXES + NIFTI_SUFFIXES))
    return [file for file in files if file.name not in taken]


def make_stack(
    files: Iterable[str | os.PathLike[str]],
    axis: str = "Z",
    *,
    spacing: float | None = None,
    pixel_size: float | None = None,
    unit: str = "µm",
) -> Path:
    """Write the `.stack` file that makes `files` one stack, in the order of their numbers, and return its path.

    `spacing` is in `unit` along Z, or in pixels if their size is unknown, and in seconds along T.
    """
    paths = {Path(file).absolute() for file in files}
    if len(paths) < 2 or len({path.parent for path in paths}) > 1:
        raise LikewiseError("A stack is made of two or more files in one folder.")
    folder, names = next(iter(paths)).parent, in_number_order(path.name for path in paths)
    for other in folder.glob(f"[!.]*{STACK_SUFFIX}"):
        if shared := set(names).intersection(stack_members(other)):
            raise FileError(other, f"it already has {min(shared)}. Delete it to stack those files anew.")
    first = open_reader(folder / names[0]).header(0, 0)
    for name in names:
        _check_alike(folder / name, open_reader(folder / name).header(0, 0), first)
    shared_start = os.path.commonprefix([split_suffix(name)[0] for name in names])  # noqa: RUF071
    stem = shared_start.rstrip("0123456789").rstrip("_-. ")
    path = folder / f"{stem or folder.resolve().name}{STACK_SUFFIX}"
    path = path.with_stem(split_suffix(names[0])[0]) if path.exists() else path
    about = {"axis": axis.upper(), "spacing": spacing, "pixel size": pixel_size, "unit": unit, "files": names}
    with reading(path), path.open("x", encoding="utf-8") as file:
        json.dump(about, file, indent=1)
    try:
        open_reader(path)
    except FileError:
        path.unlink()
        raise
    return path
