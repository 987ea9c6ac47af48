"""Parses the rows of a class table: a name, with a colour or a mask value where the table has them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import ImageColor

from ..classes import Colour
from ..errors import LikewiseError

_RGB = r"(?P<r>\d+)[\s,;]+(?P<g>\d+)[\s,;]+(?P<b>\d+)"
_LINES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<name>.+):\s*(?:{_RGB})?\s*:[^:]*:[^:]*",  # CVAT, Datumaro
        rf"(?P<name>.+):\s*{_RGB}:?",
        rf'(?P<id>\d+)\s+{_RGB}\s+[\d.]+\s+[01]\s+[01]\s+"(?P<name>.+)"',  # ITK-SNAP
        rf"(?P<id>\d+)\s+(?P<name>\S*[^\d\s]\S*)\s+{_RGB}(?:\s+\d+)?",  # 3D Slicer, FreeSurfer
        rf"{_RGB}[\s,;]+(?P<name>.+)",  # CamVid
        rf"(?P<name>.+?)[\s,;]+{_RGB}",
        r"(?P<id>-?\d+)\s*[:=]\s*(?P<name>.*[^\d\s].*)",
        r"(?P<name>.*[^\d\s].*?)\s*[:=]\s*(?P<id>-?\d+)",
    )
]
_NUMBERED = re.compile(r"(\d+)\.?\s+(.+)")
_HEADINGS = {
    role: re.compile(pattern)
    for role, pattern in {  # where several columns fit a role, the first is taken
        "name": r"(class|label|category|object)?names?|(class|label|category)titles?",
        "class": r"(object)?(class(es)?|category|categories)(labels?|types?)?|labels?|description",  # names or ids
        "value": r"(pixel|mask|gr[ae]y|label|class)?(value|level)s?",
        "id": r"(class|label|category)?(id|index|idx|code|number)",
        "r": r"r|red",
        "g": r"g|green",
        "b": r"b|blue",
        "colour": r"(colou?r|rgb|hex)+(code|value)?",
    }.items()
}
_ALSO_CLASS = re.compile(r"name|label|description|.*\(.*", re.IGNORECASE)  # in a plain list these are no headings
_WHOLE = re.compile(r"[+-]?\d+([.,]0*)?|\d([.,]\d+)?E\+\d+")
_COLOUR = re.compile(rf"#[0-9a-fA-F]{{6}}|(?:rgb)?[(\[]?\s*{_RGB}\s*[)\]]?")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum:?", re.IGNORECASE)


class TableRow(NamedTuple):
    name: str
    colour: Colour | None = None
    value: int | None = None  # in a mask of class ids
    counted: bool = False


def text_rows(text: str, *, is_spreadsheet: bool) -> list[TableRow]:
    """The rows of a colour table, of delimited columns, or of a plain list of names."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    sample = [line for _, line in lines if not line.startswith("#")][:50]
    cells = _cells(text)
    if is_spreadsheet or any(len(row) > 1 and len(_roles(row)) > 1 for _, row in cells[:20]):
        return _column_rows(cells)
    pattern = max(_LINES, key=lambda pattern: sum(bool(pattern.fullmatch(line)) for line in sample))
    if 2 * sum(bool(pattern.fullmatch(line)) for line in sample) > len(sample):
        return _matched_rows(lines, pattern)
    if 2 * sum(len(row) > 1 and any(map(_kind, row)) for _, row in cells) > len(cells):
        return _column_rows(cells)
    names = [line for _, line in lines]
    if names and not _ALSO_CLASS.fullmatch(names[0]) and _roles(names[:1]).keys() & {"name", "class"}:
        del names[0]
    return _numbered_rows(names) or [TableRow(name) for name in names]


def _numbered_rows(lines: Sequence[str]) -> list[TableRow] | None:
    """Lines such as "0 sky". A name may start with a number too, so they must count up from 0 or 1."""
    rows = [TableRow(match[2], value=int(match[1])) for line in lines if (match := _NUMBERED.fullmatch(line))]
    values = sorted(row.value or 0 for row in rows)
    counts_up = values in (list(range(len(lines))), list(range(1, len(lines) + 1)))
    return rows if counts_up and len({row.name for row in rows}) == len(lines) > 1 else None


def _matched_rows(lines: Sequence[tuple[int, str]], pattern: re.Pattern[str]) -> list[TableRow]:
    rows = []
    for number, line in lines:
        if line.startswith("# label:") or (line.startswith("#") and not pattern.fullmatch(line)):
            continue
        if match := pattern.fullmatch(line):
            parts = match.groupdict()
            colour = _colour(match.group("r", "g", "b")) if parts.get("r") else None
            rows.append(TableRow(parts["name"].strip(), colour, int(parts["id"]) if "id" in parts else None))
        elif rows or re.search(r"\d", line):  # else it is a heading
            raise _bad_line(number, line)
    return rows


def _cells(text: str) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, with their line numbers. Columns that are empty throughout are left out."""
    lines = text.splitlines(keepends=True)
    delimiter = max("\t;|,", key=lambda mark: sum(mark in line for line in lines))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    used = sorted({place for _, row in rows for place, cell in enumerate(row) if cell})
    return [(number, [row[place] for place in used if place < len(row)]) for number, row in rows if any(row)]


def _roles(cells: Sequence[str]) -> dict[str, int]:
    """The column of each heading that is known."""
    words = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in cells]
    found = ((role, place) for place, word in enumerate(words) for role, p in _HEADINGS.items() if p.fullmatch(word))
    return dict(reversed(list(found)))


def _kind(cell: str) -> str:
    return "number" if _WHOLE.fullmatch(cell) else "colour" if _COLOUR.fullmatch(cell) else ""


def _column_rows(table: list[tuple[int, list[str]]]) -> list[TableRow]:
    """Columns go by their headings, or else by what they hold. Titles, comments and a total row are left out."""
    if not table:
        return []
    candidates = [place for place, (_, row) in enumerate(table[:20]) if _roles(row) and not any(map(_kind, row))]
    top = max(candidates, key=lambda place: (sum(map(bool, table[place][1])), -place), default=None)
    if top and len(table[top][1]) == 1 and "name" not in _roles(table[top][1]):
        top = None  # a class that is called "label"
    headings = [] if top is None else table[top][1]
    body = [(n, row) for n, row in table[0 if top is None else top + 1 :] if row != headings]
    body = [(n, row) for n, row in body if not re.match(r"# |```", row[0])]
    if not body:
        return []
    layouts = Counter(tuple(map(_kind, row)) if len(row) > 1 else ("",) for _, row in reversed(body))
    kinds = max(layouts, key=lambda kinds: (any(kinds), layouts[kinds]))
    while any(kinds) and not any(map(_kind, body[0][1])) and (top is None or len(headings) != len(kinds)):
        del body[0]  # a title, or headings in other words
    if len(body) > 1 and _is_total(body[-1][1], [row for _, row in body[:-1]]):
        del body[-1]
    name, value, colour = _columns(_roles(headings), kinds, [row for _, row in body])
    rows = []
    for number, cells in body:
        cells = [*cells, *[""] * len(kinds)]
        shade = [cells[place] for place in colour]
        numbers = [*(shade if len(shade) == 3 and any(shade) else ()), *([] if value is None else [cells[value]])]
        if not cells[name] or not all(map(_WHOLE.fullmatch, numbers)):
            raise _bad_line(number, ",".join(cells).rstrip(","))
        rows.append(
            TableRow(
                cells[name],
                _colour(shade if len(shade) == 3 else shade[0]) if any(shade) else None,
                None if value is None else _whole(cells[value]),
            )
        )
    return rows


def _is_total(last: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """A row called "Total" is a class only if it goes on with the count in some column."""
    if not any(map(_TOTAL.fullmatch, last)):
        return False
    columns = zip(last, *rows, strict=False)
    numbers = [[_whole(cell) for cell in column] for column in columns if all(map(_WHOLE.fullmatch, column))]
    return not any(own == max(rest) + 1 != sum(rest) for own, *rest in numbers)


def _columns(
    roles: dict[str, int], kinds: Sequence[str], rows: Sequence[Sequence[str]]
) -> tuple[int, int | None, list[int]]:
    """The column of names, that of mask values if there is one, and those of the colour (none, one or three)."""
    texts, numbers, colours = ([p for p, k in enumerate(kinds) if k == kind] for kind in ("", "number", "colour"))
    texts = [place for place in texts if any(place < len(row) and row[place] for row in rows)]
    named = [roles[role] for role in ("name", "class") if roles.get(role) in texts]
    name = next(iter([*named, *texts]), roles.get("name", 0 if len(kinds) == 1 else None))
    if name is None:
        raise LikewiseError("it has no column of class names")
    numbers = [place for place in numbers if place != name]
    if {"r", "g", "b"} <= roles.keys():
        colour = [roles[role] for role in "rgb"]
    elif "colour" in roles and roles["colour"] not in numbers:
        colour = [roles["colour"]]
    else:
        colour = colours[:1]
    if not colour and not roles.keys() - {"name", "class"} and len(numbers) in (3, 4):
        is_opaque = len(numbers) == 4 and all(row[numbers[3] :][:1] == ["255"] for row in rows)
        colour = numbers[:3] if is_opaque else numbers[-3:]
        numbers = [] if is_opaque else numbers
    numbers = [place for place in numbers if place not in colour]
    value = next((roles[role] for role in ("value", "id", "class") if roles.get(role) in numbers), None)
    for place in numbers if value is None else ():  # with no known heading, only its values show it to hold ids
        values = sorted(_whole(row[place]) for row in rows if place < len(row) and _WHOLE.fullmatch(row[place]))
        if values and values[0] in (0, 1) and values[-1] < 65536 and len(set(values)) == len(values):
            return name, place, colour
    if value is None and numbers and not named:
        raise LikewiseError("its numbers may or may not be mask values. Give the columns headings, such as id,name")
    return name, value, colour


def object_rows(text: str) -> dict[int, str] | None:
    """Each object's class, from columns of numbers and of class names. None if the table has no such columns."""
    table = _cells(text)
    headed = [place for place, (_, row) in enumerate(table[:20]) if {"name", "class"} & _roles(row).keys()]
    number, name, body = 0, 1, table
    if headed and not _kind(table[headed[0]][1][0]):
        words, body = [cell.lower() for cell in table[headed[0]][1]], table[headed[0] + 1 :]
        roles = _roles([word if word != "label" else "" for word in words])  # scikit-image's word for the number
        name = roles.get("class", roles.get("name", len(words) - 1 if words[-1] == "label" else None))
        numbers = [place for place, word in enumerate(words) if word in ("number", "object", "id", "label", "value")]
        if not numbers and len(words) > 2:
            return None
        number = next(place for place in (*numbers, 0, 1) if place != name)
    elif not table or any(len(row) != 2 or _kind(row[1]) for _, row in table):
        return None
    if name is None:
        return None
    rows: dict[int, str] = {}
    for line, cells in body:
        if len(cells) > max(number, name) and _WHOLE.fullmatch(cells[number]):
            if rows.setdefault(_whole(cells[number]), cells[name]) != cells[name]:
                raise LikewiseError(f"line {line} gives object {cells[number]} a second class")
        elif line > table[0][0] and not any(map(_TOTAL.fullmatch, cells)):
            raise LikewiseError(f"line {line} is not an object's number and its class: {','.join(cells)[:40]!r}")
    return rows


def json_rows(document: Any) -> list[TableRow]:
    """Of X-AnyLabeling's colour map, Datumaro's dataset_meta.json, CVAT's labels, or a plain list or mapping."""
    if isinstance(document, list):
        return [_json_row(entry) for entry in document]
    if "colors" in document:
        colours = document["colors"].items()
        rows = [TableRow(name, _colour([value] * 3 if isinstance(value, int) else value)) for name, value in colours]
        return rows if any(row.colour == (0, 0, 0) for row in rows) else [*rows, TableRow("background", (0, 0, 0))]
    if document.get("label_map") and document.get("segmentation_colors"):
        pairs = zip(document["label_map"].items(), document["segmentation_colors"], strict=True)
        counted = document.get("counted", ())  # which Likewise adds
        return [TableRow(name, _colour(colour), int(value), name in counted) for (value, name), colour in pairs]
    for key in ("labels", "classes", "names", "categories", "id2label", "label_map"):
        if isinstance(document.get(key), list | dict):
            return json_rows(document[key])
    return [
        TableRow(other, value=int(key))
        if _WHOLE.fullmatch(key)
        else TableRow(key, value=other)
        if isinstance(other, int)
        else TableRow(key, _colour(other))
        for key, other in document.items()
    ]


def _json_row(entry: Any) -> TableRow:
    if isinstance(entry, str):
        return TableRow(entry)
    value = None if "attributes" in entry else entry.get("id")  # CVAT's ids are those of its database
    colour = entry.get("color") or entry.get("colour")
    return TableRow(entry["name"], colour and _colour(colour), None if value is None else int(value))


def _whole(cell: str) -> int:
    return int(float(cell.replace(",", ".")))


def _colour(given: str | Sequence[Any]) -> Colour:
    """Of three numbers, or of text such as "#ff8000", "(255, 128, 0)" or "orange"."""
    if isinstance(given, str):
        match = _COLOUR.fullmatch(given)
        prefix = "#" if re.fullmatch(r"[0-9a-fA-F]{6}", given) else ""
        given = match.group("r", "g", "b") if match and match["r"] else ImageColor.getrgb(prefix + given)
    red, green, blue = (_whole(str(value)) for value in given[:3])
    if not 0 <= min(red, green, blue) <= max(red, green, blue) <= 255:
        raise LikewiseError(f"{red},{green},{blue} is not a colour")
    return red, green, blue


def _bad_line(number: int, line: str) -> LikewiseError:
    return LikewiseError(f"line {number} is not a class like those of the other lines: {line[:40]!r}")
