"""The project file, behind a memory that keeps working when the disk does not.

Every table but the tiles is held in memory. A commit changes that first and then the file; what the file would not
take waits for the next commit. Tiles written since the last backup stay in memory too, and older ones are in the
backup, so every label can still be read, and saved elsewhere, after the folder has vanished.
"""

from __future__ import annotations

import copy
import json
import sqlite3
import threading
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..errors import LikewiseError
from . import backups, schema
from .errors import ProjectDamaged, ProjectLocked, ProjectTooNew
from .lock import WriterLock
from .records import ImageRow, JsonRow, PredictionRow, StepRow, meta_rows
from .schema import TABLES, Row
from .tiles import tile_key

BACKUP_SECONDS = 300
BACKUP_BYTES = 64 << 20  # of new tiles, which are held in memory until a backup has them
CHECKED_BYTES = 64 << 20  # a bigger file is not checked whole on opening; its tiles are checked as they are read

_ROW_TYPES = {"meta": JsonRow, "images": ImageRow, "labels": JsonRow, "history": StepRow, "predictions": PredictionRow}

Writes = Mapping[str, Mapping[Any, Row | None]]
"""New rows by table and key. None deletes a row."""


class Store:
    def __init__(self, file: Path, *, read_only: bool) -> None:
        self.file = file
        self.read_only = read_only
        self.unsaved: str | None = None
        self.backup_failed: str | None = None
        self._version = schema.VERSION  # of the file
        self._sitting, self._steps = uuid.uuid4().hex, 0
        self.revision = 0
        """Rises with every change to labels, classes, settings or files. Cheap to poll."""
        self.has_orphans = False
        """Whether there may be tiles that nothing names. They are deleted on closing."""
        self.object_saves: Counter[str] = Counter()
        """How often the predicted objects at each place have been written."""
        self.next_object: dict[str, int] = {}
        """The counters of object ids, ahead of `meta`. Snapshots share them."""
        self._hold({table: {} for table in _ROW_TYPES})
        self._waiting: dict[str, dict[Any, Row | None]] = {table: {} for table in TABLES}
        self._recent: dict[str, bytes] = {}
        self._recent_bytes = 0
        self._mutex = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._lock: WriterLock | None = None
        self._tokens: list[str] = []  # what the file's token may be if nobody else has written to it
        self._closed = False
        self.origin: Store | None = None  # the store that this is a snapshot of
        self._share: Callable[[Writes], None] | None = None
        self._backup_thread: threading.Thread | None = None
        self._backup_time = time.monotonic()
        try:
            self._open()
        except BaseException:
            self._disconnect(tidy=True)
            raise
        self._backed_up_edition: str | None = None
        self._reconciled = False
        self._reconcile()
        self._start_backup()

    def _hold(self, rows: dict[str, dict[Any, Any]]) -> None:
        self.rows = rows
        self.images: dict[int, ImageRow] = rows["images"]
        self.labels: dict[int, JsonRow] = rows["labels"]
        self.steps: dict[int, StepRow] = rows["history"]
        self.predictions: dict[int, PredictionRow] = rows["predictions"]

    def image(self, image: int) -> ImageRow:
        if (row := self.images.get(image)) is None:
            raise LikewiseError(f"The project has no image number {image}.")
        return row

    def meta(self, key: str, default: Any = None) -> Any:
        row = self.rows["meta"].get(key)
        return json.loads(row.value) if row else default

    def remember(self, key: str, value: Any) -> None:
        """Keep a small JSON value with the project, such as the image that was open."""
        if self.recall(key) != value:
            self.commit({"meta": meta_rows(**{f"note/{key}": value})})

    def recall(self, key: str, default: Any = None) -> Any:
        return self.meta(f"note/{key}", default)

    def other_work(self) -> backups.Backup | None:
        """The newest backup with labels that this project lacks, unless `dismiss_backup` was called for it."""
        backup = next((backup for backup in backups.list_backups(self.file.parent) if backup.aside), None)
        return None if backup and backup.edition == self.recall("dismissed backup") else backup

    def dismiss_backup(self, backup: backups.Backup) -> None:
        """Stop offering a backup. It is kept all the same."""
        self.remember("dismissed backup", backup.edition)

    def commit(self, writes: Writes) -> None:
        """Apply `writes` as one transaction. If the file can't take them, `unsaved` says why."""
        with self._mutex:
            if self._closed:
                raise LikewiseError(f"{self.file.parent}: the project is closed.")
            if "history" in writes:
                writes = {**writes, "meta": {**writes.get("meta", {}), **self._next_edition()}}
            for table, rows in writes.items():
                self._waiting[table].update(rows)
                if table in self.rows:
                    self.rows[table].update((key, row) for key, row in rows.items() if row)
                    for key in (key for key, row in rows.items() if row is None):
                        self.rows[table].pop(key, None)
            for key, data in filter(None, writes.get("tiles", {}).values()):
                self._recent[key] = data
                self._recent_bytes += len(data)
            self.object_saves.update(place for place in writes.get("predicted_tiles", ()) if place.endswith("/objects"))
            self.flush()
            if self._share and any(any(writes.get(table, {}).values()) for table in ("predictions", "predicted_tiles")):
                self._share(writes)
            overdue = time.monotonic() - self._backup_time > BACKUP_SECONDS or self._recent_bytes > BACKUP_BYTES
            if overdue and "history" in writes:
                self._start_backup()

    def flush(self) -> bool:
        """Write all that is waiting. Returns whether the file is now up to date."""
        with self._mutex:
            if self.read_only or not (self.unsaved or any(self._waiting.values())):
                return not self.unsaved
            try:
                self._write()
            except (sqlite3.Error, OSError, ProjectLocked) as error:
                self._fail(error)
                return False
            for rows in self._waiting.values():
                rows.clear()
            self.unsaved = None
            return True

    def tile(self, key: str) -> bytes:
        data = self._recent.get(key)
        with suppress(sqlite3.Error):
            data = data or self._read("tiles", key)
        if data is None or tile_key(data) != key:
            data = backups.backed_up_tile(self.file, key)
        if data is None:
            raise ProjectDamaged(self.file, "some labels can't be read", backups.newest_backup(self.file))
        return data

    def predicted_tile(self, place: str) -> bytes | None:
        """None if there is none. If it can't be read, its prediction is forgotten, and so will be made again."""
        try:
            if data := self._read("predicted_tiles", place):
                zlib.decompress(data)
        except (sqlite3.Error, zlib.error):
            with self._mutex:
                self.predictions.pop(image := int(place.partition("/")[0]), None)
                if not self.unsaved:
                    self._waiting["predictions"][image] = None
            if self.origin:
                with suppress(LikewiseError):  # it may be closed by now
                    self.origin.predicted_tile(place)
            return None
        return data

    def snapshot(self, share: Callable[[Writes], None]) -> Store:
        """A read-only copy, in a temporary file. The predictions that are committed to it go to `share` as well."""
        with self._mutex:
            twin = copy.copy(self)
            twin._hold({table: dict(rows) for table, rows in self.rows.items()})
            twin._waiting = {table: dict(rows) for table, rows in self._waiting.items()}
            twin._recent, twin._mutex, twin.origin, twin._share = dict(self._recent), threading.RLock(), self, share
            twin.read_only, twin._lock, twin._backup_thread = True, None, None
            twin.object_saves = Counter()
            twin._connection = sqlite3.connect("", check_same_thread=False)
            with suppress(sqlite3.Error):  # then labels are read from memory and the backups, as they are here
                self._connect().backup(twin._connection)
            return twin

    def move_to(self, file: Path, meta: Mapping[str, Row]) -> None:
        """Write the labels and their history to a new file, with `meta` added, and carry on there."""
        self._finish_backup()
        with self._mutex:
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                lock = WriterLock(file)
                try:
                    if file.exists():
                        raise LikewiseError(f"{file.parent}: there is already a project here. Choose another folder.")
                    rows = self._snapshot()
                    token = self._copy(file, {**rows, "meta": {**rows["meta"], **meta}})
                except BaseException:
                    lock.release()
                    raise
            except (sqlite3.Error, OSError) as error:
                raise LikewiseError(f"{file.parent}: the project can't be saved here ({error}).") from error
            self._disconnect(tidy=not self.unsaved)
            self.file, self._lock, self._tokens = file, lock, [token]
            self.read_only, self.unsaved, self._version, self._reconciled = False, None, schema.VERSION, False
            self.rows["meta"].update(meta)
            self.predictions.clear()
            self.revision += 1
            for waiting in self._waiting.values():
                waiting.clear()
        self._start_backup()

    def close(self) -> None:
        if self._closed:
            return
        self._finish_backup()
        with self._mutex:
            if not self.read_only:
                saved = self.flush()
                self._back_up()
                if saved and self.has_orphans:
                    self._sweep()
            self._disconnect(tidy=not self.unsaved)
            self._closed = True

    def _open(self) -> None:
        if not self.read_only:
            try:
                self._lock = WriterLock(self.file)
            except sqlite3.Error as error:
                self._fail(error)
        if not self.file.exists():
            return
        try:
            connection = self._connect()
            self._check(connection)
            with connection:
                connection.execute("BEGIN")
                for name, kind in _ROW_TYPES.items():
                    self.rows[name] |= {row[0]: kind(*row) for row in connection.execute(f"SELECT * FROM {name}")}
            self._tokens = [self.rows["meta"].pop("token").value]
        except (sqlite3.Error, KeyError, TypeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR):
                raise LikewiseError(f"{self.file}: can't be opened ({error}).") from error
            raise ProjectDamaged(self.file, f"damaged ({error})", backups.newest_backup(self.file)) from error

    def _check(self, connection: sqlite3.Connection) -> None:
        application, version = connection.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if application != schema.APPLICATION_ID or version < 1:
            raise sqlite3.DatabaseError("not a Likewise project")
        if version > schema.VERSION:
            cause = f"written by a newer Likewise (format {version}; this one reads {schema.VERSION}), so upgrade"
            raise ProjectTooNew(self.file, cause, backups.newest_backup(self.file))
        schema.check_contents(connection, whole=self.file.stat().st_size < CHECKED_BYTES)
        self._version = version

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        with closing(sqlite3.connect(f"{self.file}.format-{self._version}")) as original:
            connection.backup(original)
        schema.migrate(connection, self._version)
        self._version = schema.VERSION

    def _next_edition(self) -> dict[str, JsonRow]:
        """Name the state after one more step. `lineage` lists the last edition of each earlier sitting."""
        self._steps += 1
        rows = meta_rows(edition=f"{self._sitting}-{self._steps}")
        return rows | meta_rows(lineage=self._editions()) if self._steps == 1 else rows

    def _editions(self) -> list[str]:
        return [*self.meta("lineage", ()), *filter(None, [self.meta("edition")])]

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = schema.connect(self.file)
        return self._connection

    def _disconnect(self, *, tidy: bool) -> None:
        if self._connection:
            self._connection.close()
        if self._lock:
            self._lock.release(tidy=tidy)
        self._connection = self._lock = None

    def _write(self) -> None:
        self._lock = self._lock or WriterLock(self.file)
        if not self._tokens and not self.file.exists():
            self._tokens = [schema.create(self.file, {})]
        connection = self._connect()
        if self._version < schema.VERSION:
            self._upgrade(connection)
        token = json.dumps(uuid.uuid4().hex)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Synced folders and some network drives ignore locks. The token catches another writer even there.
            [found] = connection.execute("SELECT value FROM meta WHERE key = 'token'").fetchone()
            if found not in self._tokens:
                raise ProjectLocked("another window or computer has changed the project since it was opened here")
            self._tokens = [found, token]
            schema.put(connection, "meta", [("token", token)])
            for table, rows in self._waiting.items():
                if rows:
                    schema.put(connection, table, filter(None, rows.values()))
                    gone = [(key,) for key, row in rows.items() if row is None]
                    connection.executemany(f"DELETE FROM {table} WHERE key = ?", gone)
        self._tokens = [token]

    def _fail(self, error: Exception) -> None:
        """Note why, and drop the handles that a folder which comes back will have spoilt."""
        code = getattr(error, "sqlite_errorcode", 0)
        vanished = not self.file.parent.is_dir() or code == sqlite3.SQLITE_READONLY_DBMOVED
        if vanished:
            cause = "the folder can't be reached"
        elif code & 0xFF in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            cause = "the folder or its project file can't be written to"
        elif code == sqlite3.SQLITE_FULL:
            cause = "the disk is full"
        else:
            cause = str(error).removeprefix(f"{self.file.parent}: ").rstrip(".")
        self.unsaved = f"{self.file.parent}: not saved, because {cause}."
        if vanished:
            self._disconnect(tidy=False)
        elif self._connection:
            self._connection.close()
            self._connection = None

    def _read(self, table: str, key: str) -> bytes | None:
        with self._mutex:
            if key in self._waiting[table]:
                row = self._waiting[table][key]
            elif self._closed:
                raise LikewiseError(f"{self.file.parent}: the project is closed.")
            else:
                try:
                    row = self._connect().execute(f"SELECT * FROM {table} WHERE key = ?", (key,)).fetchone()
                except sqlite3.Error as error:
                    if not self.read_only:
                        self._fail(error)
                    raise
        return row[1] if row else None

    def _snapshot(self) -> dict[str, dict[Any, Row]]:
        with self._mutex:
            return {table: dict(rows) for table, rows in self.rows.items() if table != "predictions"}

    def _copy(self, file: Path, rows: Mapping[str, Mapping[Any, Row]]) -> str:
        keys = schema.tiles_in_use(rows["labels"].values(), rows["history"].values())
        tiles = ((key, self.tile(key)) for key in sorted(keys))
        return schema.create(file, {**{table: found.values() for table, found in rows.items()}, "tiles": tiles})

    def _start_backup(self) -> None:
        if not self.read_only and not (self._backup_thread and self._backup_thread.is_alive()):
            self._backup_time, self._recent_bytes = time.monotonic(), 0
            self._backup_thread = threading.Thread(target=self._back_up, name="likewise-backup", daemon=True)
            self._backup_thread.start()

    def _finish_backup(self) -> None:
        if self._backup_thread:
            self._backup_thread.join()

    def _reconcile(self) -> bool:
        """Protect backups of other work before any of this project's are added. Returns whether that is done."""
        if not self._reconciled and not self.read_only:
            try:
                self._backed_up_edition = backups.reconcile(self.file, self._editions())
                self._reconciled = True
            except OSError as error:
                self._note_failed_backup(error)
        return self._reconciled

    def _back_up(self) -> None:
        """A failure is noted in `backup_failed`, and does not stop the work that the backup guards."""
        with self._mutex:
            if not self._reconcile() or (edition := self.meta("edition")) in (None, self._backed_up_edition):
                return
            rows, recent = self._snapshot(), list(self._recent)
        try:
            self._copy(backups.new_backup_path(self.file), rows)
            self._backed_up_edition, self.backup_failed = edition, None
            for key in recent:
                del self._recent[key]
            backups.prune_backups(self.file)
        except (sqlite3.Error, OSError, ValueError, LikewiseError) as error:
            self._note_failed_backup(error)

    def _note_failed_backup(self, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        self.backup_failed = f"No backup could be made in {backups.backup_folder(self.file).parent}: {cause}."

    def _sweep(self) -> None:
        used = schema.tiles_in_use(self.labels.values(), self.steps.values())
        with suppress(sqlite3.Error):
            stored = {key for [key] in self._connect().execute("SELECT key FROM tiles")}
            self.commit({"tiles": dict.fromkeys(stored - used)})
