"""A project's measurements as CSV files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..arrays import Progress, no_progress
from ..errors import LikewiseError, blaming, plural
from ..formats import Output, Report
from ..measure import AreaRow, ObjectRow, flattened, intensity_columns, measure_item, write_csv
from ..measure_stacks import StackMeasurements, TrackRow, VolumeRow
from ..project import Project
from ..project.records import image_name
from .exporting import chosen_images, fresh_items, frozen, unfamiliar_among
from .project_labeler import ProjectLabeler


def measure_project(
    project: Project,
    out: Path | str,
    *,
    least_size: int = 1,
    split: bool = False,
    reviewed_only: bool = False,
    rejected: bool = False,
    labeler: ProjectLabeler | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Write `areas.csv` and `objects.csv` in `out`, first redoing the predictions that are missing or stale.

    If there are stacks, `volumes.csv` is written for those along Z and `tracks.csv` for those along T.
    """
    Output(out, ["areas.csv", "objects.csv"])  # refuses before any time is spent
    notes: list[str] = []
    with frozen(project, labeler, progress) as labeler:
        project, chosen = labeler.project, chosen_images(labeler.project, reviewed_only, rejected, notes)
        items, failed = fresh_items(labeler, chosen, progress, reviewed_only)
        classes, options = project.classes, {"groups": project.groups, "least_size": least_size, "split": split}
        areas, stacks, columns, axes = list[AreaRow](), StackMeasurements(classes), dict[str, None](), set[str]()
        for item in items:
            with suppress(LikewiseError):  # measuring it will say why
                columns.update(dict.fromkeys(intensity_columns(item.image)))
                axes.update(item.image.position)

        def objects() -> Iterator[ObjectRow]:
            """They can be millions, so they go to the file as they are found."""
            for done, item in enumerate(items):
                progress("Measuring", done, len(items))
                try:
                    with blaming(item.name):
                        name = image_name(item.name, item.image.plane, item.image.planes)
                        found = measure_item(name, item, classes, **options)
                        stacks.add(item.name, item.image, found)
                except LikewiseError as error:
                    failed.append(str(error))
                    continue
                areas.extend(found.areas)
                yield from found.objects

        tables = {"objects.csv": flattened(ObjectRow._fields, objects(), list(columns))}
        tables["areas.csv"] = AreaRow._fields, areas
        if "Z" in axes:
            tables["volumes.csv"] = flattened(VolumeRow._fields, stacks.volumes(), list(columns))
        if "T" in axes:
            tables["tracks.csv"] = TrackRow._fields, stacks.tracks()
        with Output(out, list(tables)) as output:
            for name, (header, rows) in tables.items():  # the later ones fill as the objects are written
                output.write(name, partial(write_csv, header=header, rows=rows))
        if stacks.incomplete:
            notes.append(f"No volumes for {plural(len(stacks.incomplete), 'stack')} with planes left out.")
        return Report(sorted(tables), failed=failed, notes=notes, unfamiliar=unfamiliar_among(project, chosen))
