"""Which images a project has, and whether their files are still the ones that were labelled."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, filterfalse, islice
from pathlib import Path, PurePath

from ..arrays import Progress, no_progress
from ..errors import FileError, LikewiseError
from ..images import ImageSource, find_images, open_image
from ..images.paths import PICTURE_SUFFIXES, STACK_SUFFIX, files_of, is_image, locate
from .checksums import UNREAD, FileState
from .history import History
from .layers import objects_place, place_name
from .records import ImageRow, meta_rows
from .store import Store
from .tiles import TILE

MISSING, CHANGED = "missing", "changed"
_RECOUNTED = 100  # files, up to which each session counts their planes anew and the project notes nothing
_OUTSIDE = "(outside the folder)"  # where an image is looked for whose stored path leads out of the images folder


class Catalogue:
    def __init__(self, store: Store, history: History) -> None:
        self._store, self._history, self._mutex = store, history, history.mutex
        for row in [row for row in self._rows() if not _is_inside(row.path)]:
            store.images[row.id] = row._replace(
                path=f"{_OUTSIDE}/{row.id}/{PurePath(row.path).name}".removesuffix("..")
            )
        self.folder = self._images_folder()
        """Where the images are."""
        self.problems: dict[int, str] = {}
        """The labelled images whose files are MISSING or CHANGED."""
        self.aside: set[int] = set()
        """The images whose place another has taken."""
        self.skipped: list[FileError] = []
        """What the last scan could not read, though it may be or hold images."""
        self.on_joined: Callable[[int], object] = lambda image: None
        """Called with a plane of each stack that listed images have just become."""
        self._files: dict[str, FileState] = {}
        self._counted: dict[str, int] = {}  # when each file had last changed, as its planes were counted
        self._index_paths()

    @property
    def excluded(self) -> set[str]:
        """Picture files in the folder that are not images to label."""
        return set(self._store.meta("excluded", ()))

    def ids(self) -> list[int]:
        """The listed images, in the order in which they were added."""
        with self._mutex:
            gone = (set(self.missing()) - self._store.labels.keys()) | self.aside
            return [image for image in self._store.images if image not in gone]

    def usable(self) -> list[int]:
        """The images that have labels, and still fit them."""
        return [image for image in list(self._store.labels) if image not in self.problems and image not in self.aside]

    def find(self, path: str, plane: int = 0) -> int | None:
        """The id of the image at a relative path."""
        return self._ids.get((path, plane))

    def open(self, image: int) -> ImageSource:
        """The image as a lazy array. Its file is not touched until it is used."""
        row = self._store.image(image)
        return ImageSource(self.folder / row.path, row.plane)

    def shape(self, image: int) -> tuple[int, int]:
        """The height and width of an image's labels."""
        row = self._store.image(image)
        height, width = (row.height, row.width) if row.height else self.open(image).shape[:2]
        return height, width

    def planes(self, image: int) -> list[int]:
        """The images of the same file, this one among them, in order."""
        row = self._store.image(image)
        found = (image if plane == row.plane else self.find(row.path, plane) for plane in range(row.planes))
        return list(filter(None, found))

    def neighbours(self, image: int) -> list[int]:
        """The images one step away along each axis of a stack, the earlier first."""
        row, file, planes = self._store.image(image), self.open(image), []
        with suppress(LikewiseError):  # a missing file's labels can still be edited
            for along in (file.along(axis) for axis, _ in file.header.stack) if row.planes > 1 else ():
                planes += [plane for plane in (row.plane - along.step, row.plane + along.step) if plane in along]
        return list(filter(None, (self.find(row.path, plane) for plane in sorted(planes))))

    def earlier_neighbours(self, image: int) -> dict[int, list[int]]:
        """For each of `planes`, those of its `neighbours` that come before it."""
        places = {plane: place for place, plane in enumerate(self.planes(image))}
        return {one: [other for other in self.neighbours(one) if places[other] < places[one]] for one in places}

    def add_images(self, paths: Iterable[str]) -> list[int]:
        """Add files by relative path, each plane of a stack as an image. Returns the ids of those that are new.

        A file that was excluded is an image again.
        """
        paths = list(paths)
        for path in paths:
            if not _is_inside(path):
                raise LikewiseError(f"{path}: not a path inside {self.folder}.")
        planes = {path: self._count_planes(path) for path in paths if (path, 0) not in self._ids}
        with self._mutex:
            if not self.excluded.isdisjoint(planes):
                self._store.commit({"meta": meta_rows(excluded=sorted(self.excluded.difference(planes)))})
            joined = [self._join(path, count) for path, count in planes.items() if path.lower().endswith(STACK_SUFFIX)]
            added = self._add_planes({path: count or 1 for path, count in planes.items()})
            for images in filter(None, joined):
                self.on_joined(images[0])
            return [*chain(*joined), *added]

    def exclude(self, paths: Iterable[str]) -> None:
        """Say that these files, such as imported masks, are not images to label. Any with labels stay listed."""
        with self._mutex:
            if new := set(paths) - self.excluded:
                self._store.commit({"meta": meta_rows(excluded=sorted(self.excluded | new))})
            self._drop_spare_rows()

    def scan(self, *, add: bool = True, progress: Progress = no_progress) -> Iterator[list[int]]:
        """Bring the list of images up to date with the folder. Any thread may run it, and may stop at any batch.

        Yields the ids of new images in batches, the first at once. At the end, renamed files get their labels back,
        missing and changed ones are flagged, and those that vanished unlabelled leave the list. Without `add`, no
        file is added.
        """
        if not self.folder.is_dir():
            return
        found: set[str] = set()
        skipped: list[FileError] = []
        paths, size = find_images(self.folder, skipped), 1
        while batch := list(islice(paths, size)):
            found.update(batch)
            size = min(size * 16, 2048)
            if add and (new := self.add_images(filterfalse(self.excluded.__contains__, batch))):
                yield new
        self.skipped = skipped
        self.check_files(list(self._store.images), progress)
        self._follow_renames(found)
        if new := self._count_again(found, progress):
            yield new
        self._complete_digests(progress)
        with self._mutex:
            self._drop_spare_rows()
            unseen = [row for row in self._rows() if not row.checksum and row.path not in found]
            if self.folder.is_dir():
                self._replace_rows([row for row in unseen if not is_image(self.folder / row.path)], [])

    def refresh(self) -> None:
        """Run `scan` to its end."""
        for _ in self.scan():
            pass

    def check_files(self, images: Iterable[int], progress: Progress = no_progress) -> None:
        """Flag labelled images whose files are missing or changed, and drop the predictions of other changed ones."""
        touched, outdated, problems = [], [], {}
        ever_labelled, file_of = cache(self._history.images), cache(self.file_state)
        for row in map(self._store.images.get, images):
            if row is None or not row.height:
                continue
            problems[row.id] = None
            try:
                file = file_of(row.path)
                if file.holds(row, progress):
                    if not file.same_status(row) or row.checksum == UNREAD:
                        touched.append((row, file.recorded(row, labelled=bool(row.checksum))))
                elif row.id in self._store.labels or (row.checksum and row.id in ever_labelled()):
                    problems[row.id] = CHANGED
                else:
                    outdated.append(row)
            except OSError:
                problems[row.id] = MISSING
        with self._mutex:
            outdated = [row for row in outdated if self._store.images.get(row.id) == row]
            current = [new for old, new in touched if self._store.images.get(old.id) == old]
            self._replace_rows(outdated, current + [row.bare for row in outdated])
            if any(self.problems.get(image) != problem for image, problem in problems.items()):
                self.problems = {image: problem for image, problem in (self.problems | problems).items() if problem}
                self._index_paths()
                self._store.revision += 1

    def missing(self) -> list[int]:
        return [image for image, problem in self.problems.copy().items() if problem == MISSING]

    def keep_labels(self, image: int) -> None:
        """Say that a changed file still fits its labels, so that they teach again."""
        with self._mutex:
            row = self._store.image(image)
            if image in self.aside:
                raise LikewiseError(f"{row.path}: it was started again, so its earlier labels stay set aside.")
            now = self.described(row.bare, labelled=True)
            if row.height and (now.height, now.width) != (row.height, row.width):
                raise LikewiseError(
                    f"{row.path}: now {now.width}×{now.height}, but its labels are {row.width}×{row.height}."
                )
            self._replace_rows([row], [now])

    def start_again(self, image: int) -> int:
        """List a changed file as a new, unlabelled image, and return its id.

        The old entry leaves the list. It keeps its labels, and returns if its picture does.
        """
        self.check_files([image])
        with self._mutex:
            row = self._store.image(image)
            if self.problems.get(image) != CHANGED or image in self.aside:
                raise LikewiseError(f"{row.path}: the file has not changed. To start again, clear its labels.")
            [new] = self._add_rows([(*row.place, row.planes)])
            self._index_paths()
            self._store.revision += 1
            return new

    def _rows(self) -> list[ImageRow]:
        return list(self._store.images.values())

    def _images_folder(self) -> Path:
        """The file's own folder, unless the project was saved away from its images."""
        home, away = self._store.file.parent, self._store.meta("images_folder")
        paths = (row.path for row in self._rows()[:20])
        return home if away is None or any(is_image(home / path) for path in paths) else Path(away)

    def _index_paths(self) -> None:
        """Of several entries for one place, the newest that fits the file is listed, and the others are set aside."""
        rows = sorted(self._rows(), key=lambda row: (row.id not in self.problems, row.id))
        self._ids = {row.place: row.id for row in rows}
        self.aside = self._store.images.keys() - self._ids.values()

    def file_state(self, path: str) -> FileState:
        if (known := self._files.get(path)) and time.monotonic() < known.expires:
            return known
        file = FileState(self.folder / path)
        self._files[path] = known if known and known.same_status(file) else file
        return self._files[path]

    def _complete_digests(self, progress: Progress) -> None:
        """Read whole the big labelled files that are known only by samples so far."""
        for row in self._rows():
            if row.checksum and not row.digest and row.id not in self.problems:
                with suppress(OSError):
                    digest = (file := self.file_state(row.path)).checksum(whole=True, progress=progress)
                    with self._mutex:
                        if file.same_status(row) and self._store.images.get(row.id) == row:
                            self._store.commit({"images": {row.id: row._replace(digest=digest)}})
                            self._store.revision += 1

    def _drop_spare_rows(self) -> None:
        """Unlist the unlabelled entries of excluded files, and of those whose labelled picture has come back."""
        rows, excluded = self._rows(), self.excluded
        back = {row.place for row in rows if row.id in self.aside and row.checksum and row.id not in self.problems}
        self._replace_rows(
            [row for row in rows if not row.checksum and (row.path in excluded or row.place in back)], []
        )

    def _join(self, stack: str, planes: int) -> list[int]:
        """Make the entries of numbered files the planes of their new stack, with their labels."""
        names = [file.relative_to(self.folder).as_posix() for file in files_of(self.folder / stack)]
        each = planes // len(names)
        places = {n * each + p: self._ids.get((name, p)) for n, name in enumerate(names) for p in range(each)}
        self.check_files(filter(None, places.values()))
        rows = []
        for plane, image in places.items():
            if image and image not in self.problems:
                row = self._store.image(image)._replace(path=stack, plane=plane, planes=planes)
                with suppress(OSError):
                    rows.append(
                        self.file_state(stack).recorded(row, labelled=bool(row.checksum)) if row.height else row
                    )
        self._replace_rows(rows, rows)
        return [row.id for row in rows]

    def _count_planes(self, path: str) -> int:
        """0 for a file that can't be read. It is listed all the same, and named when it is labelled."""
        if path.lower().endswith(PICTURE_SUFFIXES):
            return 1
        try:
            self._counted[path] = _last_changed(self.folder / path)
            return open_image(self.folder / path).planes
        except (LikewiseError, OSError):
            return 0

    def _count_again(self, paths: set[str], progress: Progress) -> list[int]:
        """Follow stacks that have gained or lost planes, as one does while it is being copied or acquired."""
        counts, before = {}, self._store.meta("counted_until", 0)
        flagged = {self._store.image(image).path for image in self.problems.keys() - self.aside}
        for path in paths - flagged:
            if not path.lower().endswith(PICTURE_SUFFIXES) and (first := self.find(path)):
                with suppress(OSError):
                    changed = _last_changed(self.folder / path)
                    if changed != self._counted.get(path, changed if changed <= before else None):
                        progress("Finding images", 0, 0)
                        if (count := self._count_planes(path)) not in (0, self._store.image(first).planes):
                            counts[path] = count
        with self._mutex:
            if sum(changed > before for changed in self._counted.values()) > _RECOUNTED:
                self._store.commit({"meta": meta_rows(counted_until=max(self._counted.values()))})
            rows = [row for row in self._rows() if row.path in counts and row.id not in self.problems]
            gone = [row for row in rows if row.plane >= counts[row.path] and not row.checksum]
            self._replace_rows(gone, [r._replace(planes=counts[r.path]) for r in rows if r.plane < counts[r.path]])
            return self._add_planes(counts)

    def _add_planes(self, planes: dict[str, int]) -> list[int]:
        places = [(path, plane, count) for path, count in planes.items() for plane in range(count)]
        return self._add_rows([place for place in places if place[:2] not in self._ids])

    def _add_rows(self, places: list[tuple[str, int, int]]) -> list[int]:
        if not places:
            return []
        first = self._store.meta("next_image", 1)
        rows = {image: ImageRow(image, *place) for image, place in enumerate(places, first)}
        self._store.commit({"images": rows, "meta": meta_rows(next_image=first + len(rows))})
        self._ids.update((row.place, row.id) for row in rows.values())
        return list(rows)

    def described(self, row: ImageRow, *, labelled: bool, shape: tuple[int, ...] | None = None) -> ImageRow:
        """The row with its file's size filled in, and with a checksum if it is about to be `labelled`."""
        try:
            if not row.height:
                file = self.file_state(row.path)
                height, width = (shape or open_image(file.path, row.plane).shape)[:2]
                row = file.recorded(row, labelled=labelled)._replace(height=height, width=width)
            elif labelled and not row.checksum:
                row = self.file_state(row.path).recorded(row, labelled=True)
        except OSError as error:
            if not row.height:
                raise LikewiseError(f"{self.folder / row.path}: {error.strerror}.") from error
            row = row._replace(checksum=UNREAD)  # the folder has vanished, and painting goes on
        return row

    def _replace_rows(self, old: list[ImageRow], new: list[ImageRow]) -> None:
        """Remove `old` rows with their predictions, then write `new` ones."""
        if not old and not new:
            return
        places = [place_name(row.id, box) for row in old for box in row.box.tiles(TILE)]
        places += [objects_place(row.id) for row in old]
        gone = dict.fromkeys(row.id for row in old)
        rows = gone | {row.id: row for row in new}
        self._store.commit({"images": rows, "predictions": gone, "predicted_tiles": dict.fromkeys(places)})
        for image in rows:
            self.problems.pop(image, None)
        self._index_paths()
        self._store.revision += 1

    def _follow_renames(self, paths: set[str]) -> None:
        """Give each lost image the file that has its content, unless another labelled image is at home there."""
        lost = [row for row in map(self._store.image, list(self.problems)) if row.checksum]
        if not lost:
            return
        taken = {row.path for row in self._rows() if row.checksum and row.id not in self.problems}
        sizes = {row.size for row in lost}
        matches: dict[str, list[str]] = defaultdict(list)
        for path in sorted(paths - taken):
            with suppress(OSError):
                if (file := self.file_state(path)).size in sizes:
                    matches[file.checksum(whole=False)].append(path)
        homes: dict[tuple[str, str], str] = {}
        moved = []
        for row in lost:
            with suppress(OSError):
                key, name = (row.path, row.checksum), PurePath(row.path).name
                files = {} if key in homes else {path: self._files[path] for path in matches[row.checksum]}
                # Among identical files, a renamed one has kept its time and a moved one its name.
                likeness = {
                    p: (f.modified == row.modified, f.path.name == name) for p, f in files.items() if f.holds(row)
                }
                if likeness:
                    homes[key] = max(likeness, key=likeness.__getitem__)
                    matches[row.checksum].remove(homes[key])
                if key in homes:
                    moved.append(self._files[homes[key]].recorded(row._replace(path=homes[key]), labelled=True))
        with self._mutex:
            places = {row.place for row in moved}
            self._replace_rows([row for row in self._rows() if not row.checksum and row.place in places], moved)
            self._add_planes({row.path: row.planes for row in lost if row.path in paths})


def _is_inside(path: str) -> bool:
    pure = PurePath(path)
    return not pure.anchor and ".." not in pure.parts


def _last_changed(path: Path) -> int:
    status = locate(path)[0].stat()
    return status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns  # which is the time of creation on Windows
