"""Class tables: the files that give names, colours and ids, and the rules for those in an export."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..classes import (
    MAX_CLASSES,
    Colour,
    LabelClass,
    check_names,
    clean_name,
    default_colours,
    make_classes,
    read_classes,
)
from ..errors import FileError, LikewiseError
from ..images.header import reading
from ..images.manifest import read_manifest
from .table_rows import TableRow, json_rows, text_rows

IGNORE = "__ignore__"  # labelme's name for unlabelled
VOC_VOID: Colour = (224, 224, 192)

MAX_JSON_BYTES, MAX_TEXT_BYTES = 2**30, 2**27

_VOID_NAMES = ("void", "ignored", "ignore", "unlabelled", "unlabeled", "nodata", "no data", IGNORE)
_BACKGROUND_NAMES = ("background", "_background_", "__background__")
_NAME_FILES = ("classes.txt", "class_names.txt", "labels.txt", "obj.names", "_classes.csv", "classes.csv", "data.yaml")
_COLOUR_FILES = (
    *("dataset_meta.json", "labelmap.txt", "label_colors.txt", "label_colours.txt", "class_dict.csv"),
    "mask_color_map.json",
)
TABLE_FILES = (*_COLOUR_FILES, *_NAME_FILES)


@dataclass(frozen=True)
class LabelMap:
    """Classes, and the values or colours that stand for them in masks."""

    classes: list[LabelClass]
    coloured: bool = False  # the colours are those of the masks
    void: tuple[Colour, ...] = ()  # colours that mean unlabelled
    ids: tuple[int, ...] | None = None  # each class's value in a mask of ids, unless that is its place
    void_ids: tuple[int, ...] = ()
    origin: str = ""  # where it was found, for the user to read


def is_void(name: str) -> bool:
    return name.lower() in _VOID_NAMES or bool(re.fullmatch(r"unused_\d+", name))


def _read_bytes(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise FileError(path, f"it is past the limit of {limit >> 20:,} MB for a file of its kind")
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        with reading(path):
            return _read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except LikewiseError as error:
        if isinstance(error.__cause__, UnicodeDecodeError):
            raise FileError(path, "not UTF-8 text. Save it as UTF-8.") from error
        raise


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(_read_bytes(path, MAX_JSON_BYTES))


def nearby(folder: Path, names: Sequence[str], *, levels: int = 2) -> Path | None:
    """The first of these files in the folder, or else just above it."""
    places = [folder, *folder.resolve().parents][:levels]
    return next((place / name for place in places for name in names if (place / name).is_file()), None)


def given_table(classes: Sequence[LabelClass] | Path) -> LabelMap:
    """The user's classes, or those of the user's file."""
    return replace(read_table(classes), origin="") if isinstance(classes, Path) else LabelMap(list(classes))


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


def find_names(folder: Path) -> LabelMap | None:
    path = nearby(folder, _NAME_FILES)
    return path and read_table(path)


def find_colour_table(folder: Path) -> LabelMap | None:
    path = nearby(folder, _COLOUR_FILES, levels=1 if nearby(folder, _NAME_FILES, levels=1) else 2)
    return path and read_table(path)


def read_table(path: Path) -> LabelMap:
    """A list of names, a data.yaml, or any table of names with colours or mask values."""
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in (".xlsx", ".xls", ".ods"):
            raise FileError(path, "a workbook can't be read. Save its table of classes as CSV UTF-8.")
        if suffix in (".yaml", ".yml"):
            rows = [TableRow(name) for name in read_yaml_names(path)]
        elif suffix == ".json":
            rows = json_rows(read_json(path))
        elif path.name == "classes.txt" and any(file.name == path.name for file in read_manifest(path.parent)):
            rows = [TableRow(name) for name in read_classes(path)]  # an export's, whatever its names look like
        else:
            rows = text_rows(read_text(path), is_spreadsheet=suffix in (".csv", ".tsv"))
        return label_map(path, rows)


def label_map(path: Path, rows: list[TableRow]) -> LabelMap:
    numbered = any(row.value is not None for row in rows)
    if not numbered and not any(row.colour for row in rows):
        if path.name not in _COLOUR_FILES:
            rows = [row for row in rows if row.name != IGNORE]
            if not rows:
                raise FileError(path, "no classes in it. Give one name a line.")
            return LabelMap(make_classes(row.name for row in rows), origin=str(path))
        rows = [row._replace(colour=voc_colour(place)) for place, row in enumerate(rows)]  # as Datumaro draws them
    values = [place if row.value is None else row.value for place, row in enumerate(rows)]
    if twice := [value for value, count in Counter(values).items() if count > 1]:
        raise FileError(path, f"two classes have the value {twice[0]}, so masks can't tell them apart")
    if max(values, default=0) > 65535:
        raise FileError(path, f"{max(values)} is too big for a value in a mask")
    beside = nearby(path.parent, ["classes.txt"], levels=1)
    listed = read_text(beside).splitlines() if beside and beside != path else []
    kept, void = {}, {}
    for value, row in sorted(zip(values, rows, strict=True), key=lambda pair: pair[0]):
        is_class = value >= 0 and (not is_void(row.name) or clean_name(row.name) in listed)
        (kept if is_class else void)[value] = row
    if not kept:
        raise FileError(path, "no classes in it")
    given = [row.colour for row in kept.values() if row.colour]
    spare = iter(default_colours(len(kept) - len(given), given))
    keeps_values = numbered and list(kept) != list(range(len(kept)))
    classes = [
        LabelClass(name, row.colour or next(spare), category=value if keeps_values else None, counted=row.counted)
        for name, (value, row) in zip(check_names(row.name for row in kept.values()), kept.items(), strict=True)
    ]
    return LabelMap(
        mark_background(classes),
        coloured=bool(given) and len(set(given)) == len(given),
        void=tuple(row.colour for row in void.values() if row.colour),
        ids=tuple(kept),
        void_ids=tuple(value for value in void if value >= 0),
        origin=str(path),
    )


def voc_colour(index: int) -> Colour:
    """PASCAL VOC's colour map, which deals an id's bits out to red, green and blue."""
    red, green, blue = (sum((index >> 3 * bit + c & 1) << 7 - bit for bit in range(8)) for c in range(3))
    return red, green, blue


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


def _named_colours(
    classes: Sequence[LabelClass], colours: Sequence[Colour], void: str, void_at: int = 0
) -> list[tuple[str, Colour]]:
    """A row for each class and then one for unlabelled. Unused rows before that bring it to the place `void_at`."""
    names = [entry.name for entry in classes]
    void = next((name for name in (void, *_VOID_NAMES) if name not in names), void.upper())
    unused = [f"unused_{place}" for place in range(len(names), void_at)]
    spare = default_colours(len(unused), colours)
    return list(zip([*names, *unused, void], [*colours[:-1], *spare, colours[-1]], strict=True))


def camvid_text(classes: Sequence[LabelClass], colours: Sequence[Colour]) -> str:
    return "".join(f"{r} {g} {b}\t{name}\n" for name, (r, g, b) in _named_colours(classes, colours, "Void"))


def labelmap_text(classes: Sequence[LabelClass], colours: Sequence[Colour], void_at: int = 0) -> str:
    """CVAT's table. It has no way to write a colon or a leading #, so these become look-alikes."""
    rows = _named_colours(classes, colours, "ignored", void_at)
    lines = (f"{re.sub('^#', '＃', name).replace(':', '：')}:{r},{g},{b}::\n" for name, (r, g, b) in rows)
    return "# label:color_rgb:parts:actions\n" + "".join(lines)


def metadata_text(classes: Sequence[LabelClass], colours: Sequence[Colour], void_at: int = 0) -> str:
    """Datumaro's dataset_meta.json, which holds any name. It and CVAT prefer it to labelmap.txt."""
    names, shades = zip(*_named_colours(classes, colours, "ignored", void_at), strict=True)
    document = {"labels": names, "label_map": dict(enumerate(names)), "segmentation_colors": shades}
    return json.dumps(document | {"counted": [entry.name for entry in classes if entry.counted]}) + "\n"
