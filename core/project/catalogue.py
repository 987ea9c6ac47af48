"""Which images a project has, and whether their files are still the ones that were labelled."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ..arrays import Box
from ..errors import LikewiseError
from ..images import ImageSource, find_images, open_image
from ..images.find import TIFF_SUFFIXES
from .layers import Layer, LayerView, place_name
from .ledger import Ledger, meta_rows
from .records import ImageRow
from .store import Store
from .tiles import TILE

MISSING, CHANGED = "missing", "changed"
_UNREAD = "unread"  # stands for the checksum of a file that was labelled while it could not be read
_SAMPLES, _SAMPLE_BYTES = 512, 1 << 16  # part of the file format


class Catalogue(Ledger):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.folder = self._images_folder()
        """Where the images are."""
        self._problems: dict[int, str] = {}
        self.excluded: set[str] = set(self._meta("excluded", ()))
        """Picture files in the folder that are not images to label."""
        self._index_paths()

    def find(self, path: str, plane: int = 0) -> int | None:
        """The id of the image at a relative path."""
        return self._ids.get((path, plane))

    def open(self, image: int) -> ImageSource:
        """The image as a lazy array. Its file is not touched until it is used."""
        row = self._row(image)
        return ImageSource(self.folder / row.path, row.plane)

    def shape(self, image: int) -> tuple[int, int]:
        """The height and width of an image's labels."""
        row = self._row(image)
        height, width = (row.height, row.width) if row.height else self.open(image).shape[:2]
        return height, width

    def add_images(self, paths: Iterable[str]) -> list[int]:
        """Add files by relative path, each plane of a stack as an image. Returns the ids of those that are new."""
        new = (path for path in paths if (path, 0) not in self._ids and path not in self.excluded)
        planes = {path: _count_planes(self.folder, path) for path in new}
        with self._mutex:
            return self._add_planes(planes)

    def exclude(self, paths: Iterable[str]) -> None:
        """Say that these files, such as imported masks, are not images to label. Any with labels stay listed."""
        with self._mutex:
            if new := set(paths) - self.excluded:
                self.excluded |= new
                self._store.commit({"meta": meta_rows(excluded=sorted(self.excluded))})
                rows = map(ImageRow._make, self._store.rows["images"].values())
                self._replace_rows([row for row in rows if row.path in new and not row.checksum], [])

    def scan(self, *, add: bool = True) -> Iterator[list[int]]:
        """Bring the list of images up to date with the folder. Any thread may run it, and may stop at any batch.

        Yields the ids of new images in batches, the first at once. At the end, renamed files get their labels back,
        missing and changed ones are flagged, and those that vanished unlabelled leave the list. Without `add`, no
        file is added.
        """
        if not self.folder.is_dir():
            return
        found: set[str] = set()
        paths, size = find_images(self.folder), 1
        while batch := list(islice(paths, size)):
            found.update(batch)
            size = min(size * 16, 2048)
            if add and (new := self.add_images(batch)):
                yield new
        self.check_files(list(self._store.rows["images"]))
        self._follow_renames(found)
        with self._mutex:
            rows = map(ImageRow._make, self._store.rows["images"].values())
            unseen = [row for row in rows if not row.checksum and row.path not in found]
            if self.folder.is_dir():
                self._replace_rows([row for row in unseen if not (self.folder / row.path).exists()], [])

    def refresh(self) -> None:
        """Run `scan` to its end."""
        for _ in self.scan():
            pass

    def check_files(self, images: Iterable[int]) -> None:
        """Flag labelled images whose files are missing or changed, and drop the predictions of other changed ones."""
        touched, outdated, problems = [], [], {}
        for stored in map(self._store.rows["images"].get, images):
            if stored is None or not (row := ImageRow._make(stored)).height:
                continue
            problems[row.id] = None
            try:
                status = (self.folder / row.path).stat()
                if (status.st_size, status.st_mtime_ns) == (row.size, row.modified):
                    if row.checksum == _UNREAD:
                        touched.append(row._replace(checksum=checksum(self.folder / row.path)))
                elif row.checksum and checksum(self.folder / row.path) == row.checksum:
                    touched.append(row._replace(size=status.st_size, modified=status.st_mtime_ns))
                elif row.id in self._store.rows["labels"] or self._in_history(row):
                    problems[row.id] = CHANGED
                else:
                    outdated.append(row)
            except OSError:
                problems[row.id] = MISSING
        with self._mutex:
            outdated = [row for row in outdated if self._store.rows["images"].get(row.id) == row]
            self._replace_rows(outdated, touched + [ImageRow(*row[:4]) for row in outdated])
            if any(self._problems.get(image) != problem for image, problem in problems.items()):
                self._problems = {image: problem for image, problem in (self._problems | problems).items() if problem}
                self.revision += 1

    def missing(self) -> list[int]:
        return [image for image, problem in self._problems.copy().items() if problem == MISSING]

    def keep_labels(self, image: int) -> None:
        """Say that a changed file still fits its labels, so that they teach again."""
        with self._mutex:
            row = self._row(image)
            now = self._described(ImageRow(*row[:4]), labelled=True)
            if row.height and (now.height, now.width) != (row.height, row.width):
                raise LikewiseError(
                    f"{row.path}: now {now.width}×{now.height}, but its labels are {row.width}×{row.height}."
                )
            self._replace_rows([row], [now])

    def start_again(self, image: int) -> int:
        """List a changed file as a new, unlabelled image, and return its id. The old entry keeps its labels."""
        with self._mutex:
            row = self._row(image)
            del self._ids[row.path, row.plane]
            [new] = self._add_rows([row[1:4]])
            return new

    def _view(self, image: int, layers: list[Layer], *, plain: bool) -> LayerView:
        shape, store = self.shape(image), self._store
        with self._mutex:
            predicted = store.predicted_tile if Layer.PREDICTED in layers else None
            keys = self._marks(image).tiles
            return LayerView(shape, layers, self._table.lookup, keys, store.tile, image, predicted, plain)

    def _in_history(self, row: ImageRow) -> bool:
        """Whether undo or redo could bring back labels of this image."""
        mention = f'"{row.id}":[{{'
        return bool(row.checksum) and any(mention in step[2] for step in list(self._store.rows["history"].values()))

    def _images_folder(self) -> Path:
        """The file's own folder, unless the project was saved away from its images."""
        home, away = self._store.file.parent, self._meta("images_folder")
        paths = (row[1] for row in islice(self._store.rows["images"].values(), 20))
        return home if away is None or any((home / path).exists() for path in paths) else Path(away)

    def _index_paths(self) -> None:
        self._ids: dict[tuple[str, int], int] = {
            (row[1], row[2]): image for image, row in self._store.rows["images"].items()
        }

    def _add_planes(self, planes: dict[str, int]) -> list[int]:
        places = [(path, plane, count) for path, count in planes.items() for plane in range(count)]
        return self._add_rows([place for place in places if place[:2] not in self._ids])

    def _add_rows(self, places: list[tuple[str, int, int]]) -> list[int]:
        if not places:
            return []
        first = self._meta("next_image", 1)
        rows = {image: ImageRow(image, *place) for image, place in enumerate(places, first)}
        self._store.commit({"images": rows, "meta": meta_rows(next_image=first + len(rows))})
        self._ids.update(((row.path, row.plane), row.id) for row in rows.values())
        return list(rows)

    def _described(self, row: ImageRow, *, labelled: bool, shape: tuple[int, ...] | None = None) -> ImageRow:
        """The row with its file's size filled in, and with a checksum if it is about to be `labelled`."""
        try:
            if not row.height:
                status = (self.folder / row.path).stat()
                height, width = (shape or open_image(self.folder / row.path, row.plane).shape)[:2]
                row = row._replace(height=height, width=width, size=status.st_size, modified=status.st_mtime_ns)
            if labelled and not row.checksum:
                row = row._replace(checksum=checksum(self.folder / row.path))
        except OSError as error:
            if not row.height:
                raise LikewiseError(f"{self.folder / row.path}: {error.strerror}.") from error
            row = row._replace(checksum=_UNREAD)  # the folder has vanished, and painting goes on
        return row

    def _replace_rows(self, old: list[ImageRow], new: list[ImageRow]) -> None:
        """Remove `old` rows with their predictions, then write `new` ones."""
        if not old and not new:
            return
        places = [
            place_name(row.id, box.top // TILE, box.left // TILE)
            for row in old
            for box in Box(0, 0, row.height, row.width).tiles(TILE)
        ]
        gone = dict.fromkeys(row.id for row in old)
        rows = gone | {row.id: row for row in new}
        self._store.commit({"images": rows, "predictions": gone, "predicted_tiles": dict.fromkeys(places)})
        self._index_paths()
        for image in rows:
            self._problems.pop(image, None)
            self._summaries.pop(image, None)
        self.revision += 1

    def _follow_renames(self, paths: set[str]) -> None:
        """Give each lost image the file that has its content, unless another labelled image is at home there."""
        lost = [row for row in map(self._row, list(self._problems)) if row.checksum]
        if not lost:
            return
        rows = [ImageRow._make(row) for row in list(self._store.rows["images"].values())]
        taken = {row.path for row in rows if row.checksum and row.id not in self._problems}
        sizes = {row.size for row in lost}
        matches: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for path in sorted(paths - taken):
            try:
                if (status := (self.folder / path).stat()).st_size in sizes:
                    matches[checksum(self.folder / path)].append((path, status.st_mtime_ns))
            except OSError:
                continue
        homes: dict[tuple[str, str], tuple[str, int]] = {}
        for row in lost:
            if (row.path, row.checksum) not in homes and (copies := matches[row.checksum]):
                # Among identical files, a renamed one has kept its time and a moved one its name.
                name = row.path.rpartition("/")[2]
                likeness = [(modified == row.modified, path.rpartition("/")[2] == name) for path, modified in copies]
                homes[row.path, row.checksum] = copies.pop(likeness.index(max(likeness)))
        with self._mutex:
            moved = [
                row._replace(path=home[0], modified=home[1])
                for row in lost
                if (home := homes.get((row.path, row.checksum)))
            ]
            places = {(row.path, row.plane) for row in moved}
            rows = map(ImageRow._make, self._store.rows["images"].values())
            self._replace_rows([row for row in rows if not row.checksum and (row.path, row.plane) in places], moved)
            self._add_planes({row.path: row.planes for row in lost if row.path in paths})


def checksum(path: Path) -> str:
    """Names a file's content: all of it up to 32 MB, and evenly spread samples of a bigger one."""
    with path.open("rb") as file:
        size = file.seek(0, 2)
        total = 0
        for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
            file.seek(start)
            total = zlib.crc32(file.read(_SAMPLE_BYTES), total)
    return f"{size}-{total:08x}"


def _count_planes(folder: Path, path: str) -> int:
    """A file that can't be read is listed all the same, and named when it is labelled."""
    if not path.lower().endswith(TIFF_SUFFIXES):
        return 1
    try:
        return open_image(folder / path).planes
    except LikewiseError:
        return 1
