"""The one way in which Likewise writes results: whole files or none, and never over anything that isn't its own."""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self

from ..errors import LikewiseError
from ..images.manifest import MANIFEST, Written, read_manifest

Writer = Callable[[Path], object]
"""Makes a file, or a folder such as a Zarr, at the path that it is given. It may return a `WriteResult`."""

_SCRATCH = ".likewise-partial"


class WriteResult(NamedTuple):
    """What only the writing of a file could show."""

    suffix: str = ""  # the one that it needs, if that is not the planned one
    sidecar: str = ""  # the text of the small file that goes beside it
    note: str = ""  # for the user to read


class Staged(NamedTuple):
    """A finished file that does not have its name yet."""

    path: Path
    size: int
    modified: int
    digest: str
    result: WriteResult = WriteResult()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LikewiseError(f"{path}: can't be written ({error.strerror or error})") from error


def write_file(path: Path | str, write: Writer) -> None:
    """Makes or replaces one file that the user named. A failure leaves what was there."""
    path = Path(path)
    partial = path.with_name(f"{_SCRATCH}-{uuid.uuid4().hex}")
    with _writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write(partial)
            partial.replace(path)
        finally:
            with suppress(OSError):
                partial.unlink()


def stage(scratch: Path, write: Writer) -> Staged:
    """Writes a file in an `Output`'s scratch folder. Any process that sees the folder may do this."""
    path = scratch / os.urandom(12).hex()
    try:
        result = write(path)
        return Staged(path, *_status(path), _digest(path), result if isinstance(result, WriteResult) else WriteResult())
    except BaseException:
        _delete(path)
        raise


def _parts(path: Path) -> list[Path]:
    return sorted(p for p in path.rglob("*") if p.is_file() and p.name != ".DS_Store") if path.is_dir() else [path]


def _status(path: Path) -> tuple[int, int]:
    """The size, and the time of the last change in nanoseconds."""
    parts = [part.stat() for part in _parts(path)]
    return sum(part.st_size for part in parts), max((part.st_mtime_ns for part in parts), default=0)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for part in _parts(path):
        digest.update(b"" if part is path else os.fsencode(part.relative_to(path).as_posix()))
        with part.open("rb", buffering=0) as file:
            while piece := file.read(2**16):
                digest.update(piece)
    return digest.hexdigest()[:32]


def _delete(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


class Output:
    """A folder in which to write the files `names`. Use it in a `with` block.

    Making one refuses, with nothing written, if a name is taken by a file that Likewise did not write, that has been
    changed since, or that is one of the `inputs`.
    """

    def __init__(self, folder: Path | str, names: Iterable[str], inputs: Sequence[Path] = ()) -> None:
        self.folder = Path(folder)
        self.scratch = self.folder / _SCRATCH
        self._names = Counter(names)
        self._folders: set[str] = set()
        self._stamps: dict[str, str] = {}
        self._inputs = inputs
        with _writing(self.folder):
            self._check_names()
            self._history = _history(self.folder)
            if self.folder.exists():
                self._check_existing()

    def _check_names(self) -> None:
        for name, count in self._names.items():
            if count > 1:
                raise LikewiseError(f"{self.folder / name}: two different files would get this name")
            parts = name.replace(os.sep, "/").split("/")
            if ".." in parts or not parts[0] or os.path.splitdrive(name)[0]:
                raise LikewiseError(f"{name}: this name would lead outside {self.folder}")

    def _check_existing(self) -> None:
        root = self.folder.resolve()
        for folder in {parent for name in self._names for parent in PurePosixPath(name).parents}:
            path = self.folder / folder
            if path.exists() and not path.is_dir():
                raise LikewiseError(f"{path}: a file is in the way of this folder. Nothing was written.")
            if not path.resolve().is_relative_to(root):
                raise LikewiseError(f"{path}: this link leads outside {self.folder}. Nothing was written.")
        present = [name for name in self._names if os.path.lexists(self.folder / name)]
        self.claim(present)

    def earlier(self) -> list[Written]:
        """The files that exports left here, and that are not among the names."""
        root = self.folder.resolve()
        latest = (records[-1] for name, records in self._history.items() if name not in self._names)
        paths = ((record, self.folder / record.name) for record in latest if record.format)
        return [record for record, path in paths if path.exists() and path.resolve().is_relative_to(root)]

    def admit(self, name: str) -> None:
        """Adds a name that could not be known beforehand, or refuses as for the others."""
        self.claim([name] if os.path.lexists(self.folder / name) else [])
        self._names[name] = 1

    def remove(self, name: str) -> None:
        """Removes one of the names, or a file that was claimed, with the folders that this leaves empty."""
        with _writing(self.folder / name):
            _delete(self.folder / name)
        for parent in PurePosixPath(name).parents[:-1]:
            with suppress(OSError):
                (self.folder / parent).rmdir()
                self._folders.discard(parent.as_posix())

    def claim(self, present: Sequence[str]) -> None:
        """Refuses unless these files are Likewise's and unchanged, so that they may be replaced or removed."""
        read = {_identity(path) for path in self._inputs} if present else set()
        taken = []
        for name in present:
            path, history = self.folder / name, self._history.get(name, [])
            record = _matching(path, history)
            if record and _identity(path) not in read:
                self._stamps[name] = record.stamp
            elif record or _identity(path) in read:
                taken.append((path, "is one of the images"))
            else:
                taken.append((path, "was changed since Likewise wrote it" if history else "is not Likewise's"))
        if taken:
            more = f" (and {len(taken) - 1} more)" if len(taken) > 1 else ""
            raise LikewiseError(
                f"{taken[0][0]} {taken[0][1]}, and would be replaced{more}. Nothing was written: choose another folder."
            )

    def __enter__(self) -> Self:
        with _writing(self.folder):
            self.scratch.mkdir(parents=True, exist_ok=True)
            self._manifest = (self.folder / MANIFEST).open("ab", buffering=0)
        return self

    def __exit__(self, *_: object) -> None:
        self._manifest.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        if self._stamps:
            with suppress(LikewiseError, OSError):
                self._drop_old_records()

    def is_current(self, name: str, stamp: str) -> bool:
        """Whether the file is there already, made from what `stamp` names."""
        return bool(stamp) and self._stamps.get(name) == stamp

    def write(self, name: str, write: Writer, stamp: str = "", **about: Any) -> None:
        with _writing(self.folder / name):
            self.commit(name, stage(self.scratch, write), stamp, **about)

    def commit(self, name: str, staged: Staged, stamp: str = "", **about: Any) -> None:
        """The record comes before the file, so whenever the process dies, what lies there is known to be ours.

        `about` has further fields of `Written`.
        """
        assert name in self._names, f"{name} was not checked"
        path = self.folder / name
        with _writing(path):
            if (parent := name.rpartition("/")[0]) not in self._folders:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._folders.add(parent)
            record = Written(name, staged.size, staged.modified, staged.digest, stamp, False, "", "")._replace(**about)
            self._manifest.write(record.line())
            if path.is_dir():  # no rename replaces a folder
                path.rename(self.scratch / os.urandom(12).hex())
            staged.path.replace(path)

    def _drop_old_records(self) -> None:
        """Keeps the manifest from growing with each run. After a crash an older record may be the true one."""
        kept = (
            records[-1] if len(records) == 1 else _matching(self.folder / name, records) or records[-1]
            for name, records in _history(self.folder).items()
            if os.path.lexists(self.folder / name)
        )
        write_file(self.folder / MANIFEST, lambda path: path.write_bytes(b"".join(record.line() for record in kept)))


def _history(folder: Path) -> dict[str, list[Written]]:
    history: dict[str, list[Written]] = defaultdict(list)
    for record in read_manifest(folder):
        history[record.name].append(record)
    return history


def _identity(path: Path) -> tuple[int, int] | Path:
    try:
        status = path.stat()
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _matching(path: Path, records: list[Written]) -> Written | None:
    """The newest record of what the file holds. Small files are always compared by content, big ones if redated."""
    if not records or path.is_symlink() or not (path.is_file() or path.is_dir()):
        return None
    size, modified = _status(path)
    alike = [record for record in reversed(records) if record.size == size]
    if size > 2**20 and alike and alike[0].modified == modified:
        return alike[0]
    digest = _digest(path) if alike else None
    return next((record for record in alike if record.digest == digest), None)
