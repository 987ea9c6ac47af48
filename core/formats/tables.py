"""Class tables: the files that give names, colours and ids, and the rules for those in an export."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..classes import Colour, LabelClass, check_names, default_colours, make_classes, read_classes
from ..errors import LikewiseError
from ..images.header import reading

IGNORE = "__ignore__"  # labelme's name for unlabelled
VOC_VOID: Colour = (224, 224, 192)

_VOID_NAMES = ("void", "ignored", "ignore", "unlabelled", "unlabeled", IGNORE)
_BACKGROUND_NAMES = ("background", "_background_", "__background__")
_NAME_FILES = ("classes.txt", "class_names.txt", "labels.txt", "obj.names")
_COLOUR_FILES = ("labelmap.txt", "label_colors.txt", "label_colours.txt", "class_dict.csv", "mask_color_map.json")
_RGB = r"(?P<r>\d+)[\s,;]+(?P<g>\d+)[\s,;]+(?P<b>\d+)"
_LABELMAP_LINE = re.compile(rf"(?P<name>.+):\s*(?:{_RGB})?\s*:[^:]*:[^:]*|(?P<short>.+):\s*(\d+),\s*(\d+),\s*(\d+):?")
_CAMVID_LINE = re.compile(rf"{_RGB}[\s,;]+(?P<name>.+)")
_CSV_LINE = re.compile(rf"\"?(?P<name>.+?)\"?\s*[,;\t]\s*{_RGB}")


@dataclass(frozen=True)
class Table:
    classes: list[LabelClass]
    coloured: bool = False  # the colours are those of the masks
    void: tuple[Colour, ...] = ()  # colours that mean unlabelled
    ids: tuple[int, ...] | None = None  # each class's value in a mask of ids, unless that is its place
    void_ids: tuple[int, ...] = ()


def is_void(name: str) -> bool:
    return name.lower() in _VOID_NAMES


def read_text(path: Path) -> str:
    try:
        with reading(path):
            return path.read_text(encoding="utf-8-sig")
    except LikewiseError as error:
        if isinstance(error.__cause__, UnicodeDecodeError):
            raise LikewiseError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
        raise


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def nearby(folder: Path, names: Sequence[str], *, levels: int = 2) -> Path | None:
    """The first of these files in the folder, or else just above it."""
    places = [folder, *folder.resolve().parents][:levels]
    return next((place / name for place in places for name in names if (place / name).is_file()), None)


def find_names(folder: Path) -> list[str] | None:
    path = nearby(folder, _NAME_FILES)
    return path and [name for name in read_classes(path) if name != IGNORE]


def find_colour_table(folder: Path) -> Table | None:
    path = nearby(folder, _COLOUR_FILES, levels=1 if nearby(folder, _NAME_FILES, levels=1) else 2)
    return path and read_colour_table(path)


def read_colour_table(path: Path) -> Table:
    """CVAT's labelmap.txt, CamVid's label_colors.txt or class_dict.csv, or X-AnyLabeling's mask_color_map.json."""
    with reading(path):
        rows = _json_rows(path) if path.suffix == ".json" else _text_rows(path)
    listed = read_classes(names) if (names := nearby(path.parent, ["classes.txt"], levels=1)) else []
    voids = [is_void(name) and name not in listed for name, _ in rows]
    kept = [(place, *row) for place, row in enumerate(rows) if not voids[place]]
    try:
        names = check_names(name for _, name, _ in kept)
    except LikewiseError as error:
        raise LikewiseError(f"{path}: {error}") from error
    given = [colour for _, colour in rows if colour]
    if not kept:
        raise LikewiseError(f"{path}: no classes in it")
    if len(set(given)) < len(given):
        twice = next(colour for colour in given if given.count(colour) > 1)
        raise LikewiseError(f"{path}: two classes have the colour {twice}, so masks can't tell them apart")
    spare = iter(default_colours(len(rows) - len(given), given))
    classes = [LabelClass(name, row[2] or next(spare)) for name, row in zip(names, kept, strict=True)]
    void = tuple(colour for (_, colour), flag in zip(rows, voids, strict=True) if flag and colour)
    void_ids = tuple(place for place, flag in enumerate(voids) if flag)
    return Table(mark_background(classes), bool(given), void, tuple(row[0] for row in kept), void_ids)


def _colour(values: Sequence[Any]) -> Colour:
    red, green, blue = (int(value) for value in values)
    if not 0 <= min(red, green, blue) <= max(red, green, blue) <= 255:
        raise ValueError(f"{red},{green},{blue} is not a colour")
    return red, green, blue


def _json_rows(path: Path) -> list[tuple[str, Colour | None]]:
    colours = read_json(path)["colors"]
    rows = [(name, _colour([value] * 3 if isinstance(value, int) else value)) for name, value in colours.items()]
    return [*rows] if any(colour == (0, 0, 0) for _, colour in rows) else [*rows, ("background", (0, 0, 0))]


def _text_rows(path: Path) -> list[tuple[str, Colour | None]]:
    pattern = _LABELMAP_LINE if path.name == "labelmap.txt" else _CSV_LINE if path.suffix == ".csv" else _CAMVID_LINE
    rows: list[tuple[str, Colour | None]] = []
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if match := pattern.fullmatch(line):
            name, values = (
                (match["name"], match.group("r", "g", "b")) if match["name"] else (match["short"], match.groups()[-3:])
            )
            rows.append((name.strip(), _colour(values) if values[0] else None))
        elif line and not line.startswith("#") and not (pattern is _CSV_LINE and number == 1):
            raise LikewiseError(
                f"{path}: line {number} is not a class name with its red, green and blue: {line[:40]!r}"
            )
    return rows


def background_of(classes: Sequence[LabelClass]) -> int | None:
    """The class that stands for what no object covers."""
    flagged = (place for place, entry in enumerate(classes) if entry.background)
    named = (place for place, entry in enumerate(classes) if entry.name.lower() in _BACKGROUND_NAMES)
    return next(flagged, next(named, None))


def mark_background(classes: Sequence[LabelClass]) -> list[LabelClass]:
    background = background_of(classes)
    return [replace(entry, background=place == background) for place, entry in enumerate(classes)]


def with_background(classes: Sequence[LabelClass]) -> list[LabelClass]:
    """These classes, followed by a background class if they have none."""
    if background_of(classes) is not None:
        return mark_background(classes)
    colour = default_colours(1, [entry.colour for entry in classes])[0]
    return [*classes, LabelClass("background", colour, background=True)]


def numbered_classes(names: Sequence[str], ids: Sequence[int]) -> list[LabelClass]:
    return [replace(entry, category=number) for entry, number in zip(make_classes(names), ids, strict=True)]


def category_ids(classes: Sequence[LabelClass]) -> list[int]:
    """Each class's imported id. One that has none, or the same as an earlier class, gets the next free id from 1."""
    free = max((entry.category or 0 for entry in classes), default=0) + 1
    ids: dict[int, None] = {}
    for entry in classes:
        if entry.category is None or entry.category in ids:
            ids[free], free = None, free + 1
        else:
            ids[entry.category] = None
    return list(ids)


def distinct_colours(classes: Sequence[LabelClass], void: Colour) -> list[Colour]:
    """The classes' colours and then one for unlabelled, with repeats replaced so that colour alone tells them apart."""
    wanted = [*(entry.colour for entry in classes), void]
    spare = iter(default_colours(len(wanted) - len(set(wanted)), wanted))
    colours: dict[Colour, None] = {}
    for colour in wanted:
        colours[next(spare) if colour in colours else colour] = None
    return list(colours)


def _named_colours(classes: Sequence[LabelClass], colours: Sequence[Colour], void: str) -> list[tuple[str, Colour]]:
    names = [entry.name for entry in classes]
    void = next((name for name in (void, *_VOID_NAMES) if name not in names), void.upper())
    return list(zip([*names, void], colours, strict=True))


def camvid_text(classes: Sequence[LabelClass], colours: Sequence[Colour]) -> str:
    return "".join(f"{r} {g} {b}\t{name}\n" for name, (r, g, b) in _named_colours(classes, colours, "Void"))


def labelmap_text(classes: Sequence[LabelClass], colours: Sequence[Colour]) -> str:
    lines = (f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in _named_colours(classes, colours, "ignored"))
    return "# label:color_rgb:parts:actions\n" + "".join(lines)
