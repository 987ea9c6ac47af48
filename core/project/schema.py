"""The project file's tables, its version, and the way from older versions to this one."""

from __future__ import annotations

import json
import os
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

FILE_NAME = "likewise.db"
APPLICATION_ID = int.from_bytes(b"LkWs")
VERSION = 2

TABLES = {
    "meta": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
    "images": "key INTEGER PRIMARY KEY, path TEXT, plane INTEGER, planes INTEGER, height INTEGER, width INTEGER,"
    " size INTEGER, modified INTEGER, checksum TEXT, stamp TEXT, digest TEXT",
    "labels": "key INTEGER PRIMARY KEY, value TEXT NOT NULL",
    "history": "key INTEGER PRIMARY KEY, text TEXT NOT NULL, value TEXT NOT NULL",
    "predictions": "key INTEGER PRIMARY KEY, source TEXT NOT NULL, confidence REAL, unfamiliar INTEGER",
    "tiles": "key TEXT PRIMARY KEY, data BLOB NOT NULL",
    "predicted_tiles": "key TEXT PRIMARY KEY, data BLOB NOT NULL",
}

Row = tuple[Any, ...]
"""A table's row. Its first column is its key."""


def connect(file: Path) -> sqlite3.Connection:
    """Open a file that exists. Transactions are begun by hand, and the caller keeps threads apart."""
    address = "file:///" + quote(os.fsencode(file.absolute().as_posix().removeprefix("/")))
    connection = sqlite3.connect(f"{address}?mode=rw", uri=True, isolation_level=None, check_same_thread=False)
    connection.text_factory = os.fsdecode
    return connection


def put(connection: sqlite3.Connection, table: str, rows: Iterable[Row]) -> None:
    marks = ",".join("?" * (TABLES[table].count(",") + 1))
    if table == "images":  # a file's name need not be valid Unicode
        marks = marks.replace("?,?", "?,CAST(? AS TEXT)", 1)
        rows = ((key, os.fsencode(path), *rest) for key, path, *rest in rows)
    connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)


def create(file: Path, tables: Mapping[str, Iterable[Row]]) -> str:
    """Write a whole project file, which appears under its name only when complete. Returns its token."""
    token = uuid.uuid4().hex
    partial = file.with_name(f".{file.name}.{token}.part")
    try:
        with closing(sqlite3.connect(partial, isolation_level=None)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN")
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {VERSION}")
            for table, columns in TABLES.items():
                connection.execute(f"CREATE TABLE {table} ({columns})")
                put(connection, table, tables.get(table, ()))
            put(connection, "meta", [("token", json.dumps(token))])
            connection.execute("COMMIT")
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    return json.dumps(token)


def check_contents(connection: sqlite3.Connection, *, whole: bool) -> None:
    """Raises `sqlite3.DatabaseError` for a damaged file. Only `whole` reads all of its pages."""
    if whole and connection.execute("PRAGMA quick_check").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("its pages don't add up")
    for table in ("meta", "labels", "history"):
        if connection.execute(f"SELECT 1 FROM {table} WHERE NOT json_valid(value)").fetchone():
            raise sqlite3.DatabaseError(f"its table {table} is garbled")


def _to_format_2(connection: sqlite3.Connection) -> None:
    for column in ("stamp", "digest"):
        connection.execute(f"ALTER TABLE images ADD COLUMN {column} TEXT DEFAULT ''")
    connection.execute("ALTER TABLE predictions ADD COLUMN unfamiliar INTEGER DEFAULT 0")


MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _to_format_2}
"""`MIGRATIONS[n]` turns version n into n + 1, inside a transaction that is already open.

A step may only add, since an older file is read as it is until something is written to it.
"""


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Bring an older file up to `VERSION`, all of the way or not at all."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for step in range(version, VERSION):
            MIGRATIONS[step](connection)
        connection.execute(f"PRAGMA user_version = {VERSION}")


def tiles_in_use(labels: Iterable[Row], history: Iterable[Row]) -> set[str]:
    """The keys of the tiles that an image holds, or that undo or redo could bring back."""
    patches = [json.loads(value) for _, value in labels]
    patches += [patch for *_, value in history for pair in json.loads(value)["images"].values() for patch in pair]
    patches += [version["annotation"] for patch in patches for version in patch.get("versions", ())]
    return {key for patch in patches for key in patch["tiles"].values() if key}
