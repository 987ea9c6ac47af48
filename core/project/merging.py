"""Takes in the work of another copy of a project, as one undoable step.

Each side's history says which states an image has been through. If only one side has moved on from a state that both
know, that side's labels are taken. If both have, theirs are kept beside ours as a `Version`, for a person to compare.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from ..annotations.matching import match
from ..arrays import UNLABELLED, Progress, no_progress
from ..classes import LabelClass, clean_name
from ..errors import LikewiseError, plural
from ..formats.relabel import matching_names
from .annotation import Annotation, Version
from .classtable import encoder
from .draft import Draft
from .layers import Layer
from .object_pages import decode_objects, encode_objects, pages_in, paginated, parse_name
from .object_sync import count_new_classes, number_regions
from .objects import SAME_IOU
from .project import Project
from .records import Change, ImageRow, image_name, meta_rows
from .schema import FILE_NAME
from .tiles import TileRuns

_COMPARED_PIXELS = 2**26  # up to which a file that was saved again is known by its pixels


@dataclass
class MergeReport:
    """Images are our ids."""

    taken: list[int] = field(default_factory=list)  # only they had changed these
    conflicts: list[int] = field(default_factory=list)  # both had, so their version lies beside ours
    unchanged: list[int] = field(default_factory=list)  # they had nothing that we lacked
    unmatched: list[str] = field(default_factory=list)  # a line for each labelled image of theirs that we don't have
    new_classes: list[LabelClass] = field(default_factory=list)
    change: Change | None = None

    def summary(self) -> list[str]:
        lines = [
            f"Changed only in the other copy: {plural(len(self.taken), 'image')}.",
            f"Changed in both: {plural(len(self.conflicts), 'image')}.",
            f"Nothing new: {plural(len(self.unchanged), 'image')}.",
        ]
        names = ", ".join(entry.name for entry in self.new_classes)
        return [*lines, f"New classes: {names}."] if names else lines


def open_other(path: Path | str) -> Project:
    """A project to merge from, by its folder or its file, whatever that is called. It needs no images."""
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise LikewiseError(f"{path}: no project here.")
    return Project(file.parent, read_only=True, file_name=file.name)


def merge_projects(
    project: Project,
    other: Project,
    names: Mapping[str, str | None] | None = None,
    *,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> MergeReport:
    """Bring the labels, objects and review states of `other` into `project`, whose list of images must be up to date.

    Classes match by name, ignoring case. `names` gives others of theirs our name, or None to leave them unlabelled;
    the rest are added. Predictions and settings are not taken. With `dry_run`, nothing changes.
    """
    if other.store.file == project.store.file:
        raise LikewiseError(f"{other.store.file.parent}: this is the project itself, not another copy.")
    if dry_run and not project.store.read_only:
        with project.snapshot() as twin:
            return merge_projects(twin, other, names, dry_run=True, progress=progress)
    report = MergeReport()
    pairs = _paired(project, other, report, progress)
    with project.steady():
        draft, start = Draft(project.objects), project.history.table
        transfer = _Transfer(project, other, draft, names or {}, pairs)
        report.new_classes = [entry for entry in draft.table.classes if entry.name not in start.names]
        our_past, their_past = project.history.past_states(), other.history.past_states()
        for done, (theirs, image) in enumerate(pairs.items()):
            progress("Merging", done, len(pairs))
            ours, given = draft[image], other.history.annotation(theirs)
            if given.names() & our_past.get(image, set()) or (ours.tiles and not _by_a_person(given)):
                report.unchanged.append(image)
                continue
            new = transfer.converted(theirs, image, given)
            versions = [replace(v, annotation=transfer.converted(theirs, image, v.annotation)) for v in given.versions]
            if (new.tiles, new.verdict) == (ours.tiles, ours.verdict):
                report.unchanged.append(image)
            elif not _by_a_person(ours) or ours.names() & their_past[theirs]:
                report.taken.append(image)
                draft.replace_labels(image, new)
                if draft.is_covered(image):
                    number_regions(draft, image)
            else:
                report.conflicts.append(image)
                versions.append(Version(_name_of(other), new, True, given.state))
            known = {version.annotation.state for version in ours.versions} | {draft[image].state}
            merged = dict.fromkeys(given.merged, "") | dict(ours.merged)
            merged[given.state] = "" if report.conflicts[-1:] == [image] else draft[image].state
            added = (version for version in versions if version.annotation.state not in known)
            draft.update(image, merged=merged, versions=(*ours.versions, *added))
        if not dry_run:
            count_new_classes(draft, start)
            draft.meta = meta_rows(attributes=other.objects.dataset_attributes | project.objects.dataset_attributes)
            report.change = draft.commit(f"Merge {_name_of(other)}")
            project.objects.forget_predicted(image for image in report.taken if pages_in(draft[image].tiles))
    return report


class _Transfer:
    """Rewrites their annotations in our class codes and object ids, and copies the tiles into the draft."""

    def __init__(
        self, project: Project, other: Project, draft: Draft, names: Mapping[str, str | None], pairs: Mapping[int, int]
    ) -> None:
        self._project, self._other, self._draft, self._pairs = project, other, draft, pairs
        ours = _our_names(project, other.classes, names)
        classes = {name: replace(entry, name=name) for entry, name in zip(other.classes, ours, strict=True) if name}
        table = draft.table = project.class_editor.table_with(list(classes.values()))
        self._own_codes = tuple(table.own_codes[table.ids[name]] if name else UNLABELLED for name in ours)
        self._codes = encoder(self._own_codes)[other.history.table.lookup]  # from their codes to ours
        self._ids: dict[str, dict[int, int]] = {}

    def converted(self, theirs: int, image: int, given: Annotation) -> Annotation:
        draft, read, pages = self._draft, self._other.store.tile, pages_in(given.tiles)
        runs = {name: TileRuns.decode(read(given.tiles[name])) for name in given.tiles.keys() - pages.keys()}
        tiles = {name: draft.keep(new.encode()) for name in runs if not (new := runs[name].mapped(self._codes)).empty}
        counts: Counter[tuple[int, ...]] = Counter()
        for values, count in given.counts.items():
            counts[tuple(self._codes[list(values)].tolist())] += count
        del counts[(UNLABELLED,) * (Layer.DROPPED + 1)]
        lookup, plane = draft.table.lookup[self._codes], draft.row(image).plane
        objects = [
            o for name, key in pages.items() for o in decode_objects(read(key), lookup, plane, parse_name(name)[0])
        ]
        ids = self._object_ids(theirs, image) if objects else {}
        objects = [replace(each, id=ids.get(each.id, each.id)) for each in objects]
        if objects:
            draft.new_ids(image, 0, max(each.id for each in objects))
        tiles |= {
            name: draft.keep(encode_objects(page, draft.table.own_codes)) for name, page in paginated(objects).items()
        }
        later = self._other.history.later_classes(theirs)
        limit = max((code for index, code in enumerate(self._own_codes) if index not in later), default=0) + 1
        return Annotation(tiles, dict(counts), given.verdict, given.attributes, limit)

    def _object_ids(self, theirs: int, image: int) -> dict[int, int]:
        """In a stack an id joins planes, and both sides may have given the same one to different objects."""
        path, planes = self._draft.row(image).path, self._project.catalogue.planes(image)
        if len(planes) > 1 and path not in self._ids:
            own, other = self._project.objects, self._other.objects
            same: dict[int, int] = {}
            taken, wanted = {id for plane in planes for id in own.held(plane).ids.tolist()}, set[int]()
            for plane in self._other.catalogue.planes(theirs):
                wanted.update(other.held(plane).ids.tolist())
                if plane in self._pairs:
                    pairs = match(other.held(plane), own.held(self._pairs[plane]), SAME_IOU)
                    used = set(same.values())
                    same = {one: two for one, two in pairs.items() if two not in used} | same
            clashing = sorted((wanted & taken) - same.keys())
            fresh = self._draft.new_ids(image, len(clashing), max(wanted | taken, default=0))
            self._ids[path] = same | dict(zip(clashing, fresh, strict=True))
        return self._ids.get(path, {})


def _our_names(project: Project, theirs: Sequence[LabelClass], names: Mapping[str, str | None]) -> list[str | None]:
    """For each of their classes. One that we have since renamed or merged goes by its present name."""
    if unknown := [name for name in names if name not in {entry.name for entry in theirs}]:
        raise LikewiseError(f"The other copy has no class {unknown[0]!r}.")
    table, folded = project.history.table, {name.casefold(): name for name in project.class_names}
    former = {name: table.lookup[code] for name, code in project.history.former_codes().items()}
    matches = {name: table.names[index] for name, index in former.items() if index >= 0}
    matches |= matching_names(theirs, project.classes)
    for name, ours in names.items():
        matches[name] = ours if not ours or ours in table.names else folded.get(ours.casefold(), clean_name(ours))
    return [matches.get(entry.name, entry.name) for entry in theirs]


def _paired(project: Project, other: Project, report: MergeReport, progress: Progress) -> dict[int, int]:
    """Our image with the content of each of their labelled ones. Among identical files, that of the same name."""
    ours = {
        image: project.store.image(image)
        for image in project.catalogue.ids()
        if image not in project.catalogue.problems
    }
    sizes = {other.store.image(image).size for image in other.store.labels}

    @cache
    def by_checksum() -> dict[tuple[str, int], list[ImageRow]]:
        found = defaultdict(list)
        for done, row in enumerate(ours.values()):
            progress("Reading images", done, len(ours))
            with suppress(OSError):
                if (file := project.catalogue.file_state(row.path)).size in sizes:
                    found[file.checksum(whole=False), row.plane].append(row)
        return found

    pairs, taken, rows = {}, set(), [other.store.image(image) for image in other.store.labels]
    rows.sort(key=lambda row: project.find(*row.place) is None)
    for done, row in enumerate(rows):
        progress("Matching images", done, len(rows))
        image = project.find(*row.place)
        if image not in ours or not _holds(project, ours[image], row):
            alike = sorted(by_checksum()[row.checksum, row.plane], key=lambda each: each.id in taken)
            image = next((each.id for each in alike if _holds(project, each, row)), None)
        if image := image or _saved_again(project, other, row):
            pairs[row.id] = image
            taken.add(image)
        elif row.id not in other.catalogue.aside:
            cause = "our file of that name is another picture" if project.find(*row.place) else "we have no such image"
            report.unmatched.append(f"{image_name(*row.place, row.planes)}: {cause}, so its labels were not taken.")
    return pairs


def _holds(project: Project, ours: ImageRow, theirs: ImageRow) -> bool:
    try:
        return project.catalogue.file_state(ours.path).holds(theirs._replace(stamp="elsewhere"))
    except OSError:
        return False


def _saved_again(project: Project, other: Project, row: ImageRow) -> int | None:
    """Our image of the same name, if its file has other bytes than theirs but the same pixels."""
    other.catalogue.check_files([row.id])
    if (image := project.find(*row.place)) is None or row.height * row.width > _COMPARED_PIXELS:
        return None
    with suppress(LikewiseError):
        sound = row.id not in other.catalogue.problems and image not in project.catalogue.problems
        if sound and project.open(image).shape == other.open(row.id).shape:
            return image if np.array_equal(project.open(image), other.open(row.id), equal_nan=True) else None
    return None


def _by_a_person(annotation: Annotation) -> bool:
    return bool(annotation.verdict) or any(not name.startswith(f"{Layer.UNREVIEWED:d}/") for name in annotation.tiles)


def _name_of(other: Project) -> str:
    file = other.store.file
    return file.parent.name if file.name == FILE_NAME else file.name
