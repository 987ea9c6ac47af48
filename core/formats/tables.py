"""Class tables: the files that give names, colours and ids, and the rules for those in an export."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..classes import MAX_CLASSES, Colour, LabelClass, check_names, default_colours, make_classes, read_classes
from ..errors import LikewiseError
from ..images.header import reading

IGNORE = "__ignore__"  # labelme's name for unlabelled
VOC_VOID: Colour = (224, 224, 192)

MAX_JSON_BYTES, MAX_TEXT_BYTES = 2**30, 2**27

_VOID_NAMES = ("void", "ignored", "ignore", "unlabelled", "unlabeled", IGNORE)
_BACKGROUND_NAMES = ("background", "_background_", "__background__")
_NAME_FILES = ("classes.txt", "class_names.txt", "labels.txt", "obj.names")
_COLOUR_FILES = ("labelmap.txt", "label_colors.txt", "label_colours.txt", "class_dict.csv", "mask_color_map.json")
_HEADINGS = {"r": "r", "red": "r", "g": "g", "green": "g", "b": "b", "blue": "b"} | dict.fromkeys(
    ("name", "class", "class_name", "class_names", "label"), "name"
)
_RGB = r"(?P<r>\d+)[\s,;]+(?P<g>\d+)[\s,;]+(?P<b>\d+)"
_TABLE_LINES = (
    re.compile(rf"(?P<name>.+):\s*(?:{_RGB})?\s*:[^:]*:[^:]*"),  # CVAT
    re.compile(rf"(?P<name>.+):\s*{_RGB}:?"),
    re.compile(rf"{_RGB}[\s,;]+(?P<name>.+)"),  # CamVid
    re.compile(rf"(?P<name>.+?)[\s,;]+{_RGB}"),
)


@dataclass(frozen=True)
class LabelMap:
    classes: list[LabelClass]
    coloured: bool = False  # the colours are those of the masks
    void: tuple[Colour, ...] = ()  # colours that mean unlabelled
    ids: tuple[int, ...] | None = None  # each class's value in a mask of ids, unless that is its place
    void_ids: tuple[int, ...] = ()
    origin: str = ""  # where it was found, for the user to read


def is_void(name: str) -> bool:
    return name.lower() in _VOID_NAMES


def _read_bytes(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise LikewiseError(f"{path}: it is past the limit of {limit >> 20:,} MB for a file of its kind")
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        with reading(path):
            return _read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except LikewiseError as error:
        if isinstance(error.__cause__, UnicodeDecodeError):
            raise LikewiseError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
        raise


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(_read_bytes(path, MAX_JSON_BYTES))


def nearby(folder: Path, names: Sequence[str], *, levels: int = 2) -> Path | None:
    """The first of these files in the folder, or else just above it."""
    places = [folder, *folder.resolve().parents][:levels]
    return next((place / name for place in places for name in names if (place / name).is_file()), None)


def given_table(classes: Sequence[LabelClass] | Path) -> LabelMap:
    """The user's classes. A file may be a list of names, a data.yaml or any kind of colour table."""
    if not isinstance(classes, Path):
        return LabelMap(list(classes))
    if classes.suffix.lower() in (".yaml", ".yml"):
        return LabelMap(make_classes(read_yaml_names(classes)))
    with reading(classes):
        coloured = classes.suffix.lower() == ".json" or classes.name in _COLOUR_FILES or _has_colours(classes)
    return replace(read_colour_table(classes) if coloured else _read_names(classes), origin="")


def _has_colours(path: Path) -> bool:
    """Whether a file has a colour on each line, and so is not a list of names."""
    try:
        return any(colour for _, colour in _text_rows(path))
    except LikewiseError:
        return False


def read_yaml_names(path: Path) -> list[str]:
    import yaml

    with reading(path):
        names = (yaml.load(read_text(path), yaml.BaseLoader) or {})["names"]  # as text: a class may be called "no"
        if isinstance(names, dict):
            numbered = {int(number): name for number, name in names.items()}
            names = [numbered.get(n, f"class {n}") for n in range(min(max(numbered), MAX_CLASSES) + 1)]
        if not isinstance(names, list):
            raise ValueError("its names are not a list")
        return check_names(names)


def _read_names(path: Path) -> LabelMap:
    return LabelMap(make_classes(name for name in read_classes(path) if name != IGNORE), origin=str(path))


def find_names(folder: Path) -> LabelMap | None:
    path = nearby(folder, _NAME_FILES)
    return path and _read_names(path)


def find_colour_table(folder: Path) -> LabelMap | None:
    path = nearby(folder, _COLOUR_FILES, levels=1 if nearby(folder, _NAME_FILES, levels=1) else 2)
    return path and read_colour_table(path)


def read_colour_table(path: Path) -> LabelMap:
    """CVAT's labelmap.txt, CamVid's label_colors.txt or class_dict.csv, or X-AnyLabeling's mask_color_map.json."""
    with reading(path):
        rows = _json_rows(path) if path.suffix.lower() == ".json" else _text_rows(path)
    listed = read_classes(names) if (names := nearby(path.parent, ["classes.txt"], levels=1)) else []
    voids = [is_void(name) and name not in listed for name, _ in rows]
    kept = [(place, *row) for place, row in enumerate(rows) if not voids[place]]
    with reading(path):
        names = check_names(name for _, name, _ in kept)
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
    return LabelMap(mark_background(classes), bool(given), void, tuple(row[0] for row in kept), void_ids, str(path))


def _colour(values: Sequence[Any]) -> Colour:
    red, green, blue = (int(float(value)) for value in values)
    if not 0 <= min(red, green, blue) <= max(red, green, blue) <= 255:
        raise ValueError(f"{red},{green},{blue} is not a colour")
    return red, green, blue


def _json_rows(path: Path) -> list[tuple[str, Colour | None]]:
    colours = read_json(path)["colors"]
    rows = [(name, _colour([value] * 3 if isinstance(value, int) else value)) for name, value in colours.items()]
    return [*rows] if any(colour == (0, 0, 0) for _, colour in rows) else [*rows, ("background", (0, 0, 0))]


def _text_rows(path: Path) -> list[tuple[str, Colour | None]]:
    if path.suffix.lower() == ".csv":
        return _csv_rows(path)
    lines = [(number, line.strip()) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]
    pattern = max(_TABLE_LINES, key=lambda pattern: sum(bool(pattern.fullmatch(line)) for _, line in lines[:50]))
    rows: list[tuple[str, Colour | None]] = []
    for number, line in lines:
        if match := pattern.fullmatch(line):
            rows.append((match["name"].strip(), _colour(match.group("r", "g", "b")) if match["r"] else None))
        elif not line.startswith("#"):
            raise _bad_line(path, number, line)
    return rows


def _csv_rows(path: Path) -> list[tuple[str, Colour | None]]:
    """Columns go by their headings, and what is above those is left out. With none, they are name, red, green, blue."""
    lines = read_text(path).splitlines(keepends=True)
    delimiter = max(",;\t|", key=lambda mark: sum(line.count(mark) >= 3 for line in lines))
    table = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    start, columns = 0, [0, 1, 2, 3]
    for number, cells in enumerate(table[:20], 1):
        headings = [_HEADINGS.get(cell.lower()) for cell in cells]
        if {"r", "g", "b"} <= set(headings):
            if (name := "name" if "name" in headings else None) not in headings:
                raise LikewiseError(f"{path}: it has no column of names")
            start, columns = number, [headings.index(heading) for heading in (name, *"rgb")]
            break
    rows: list[tuple[str, Colour | None]] = []
    for number, cells in enumerate(table[start:], start + 1):
        if len(cells) > max(columns) and all(re.fullmatch(r"\d+(\.0*)?", cells[place]) for place in columns[1:]):
            rows.append((cells[columns[0]], _colour([cells[place] for place in columns[1:]])))
        elif any(cells) and not cells[0].startswith("#") and number > 1:  # the first may have other headings
            raise _bad_line(path, number, delimiter.join(cells))
    return rows


def _bad_line(path: Path, number: int, line: str) -> LikewiseError:
    return LikewiseError(f"{path}: line {number} is not a class name with its red, green and blue: {line[:40]!r}")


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
