"""A project's measurements as CSV files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..arrays import Progress, no_progress
from ..errors import LikewiseError, blaming
from ..formats import Output, Report
from ..formats.plan import labels_of
from ..measure import AreaRow, ObjectRow, measure_image, write_csv
from ..project import Project
from ..project.records import image_name
from .exporting import chosen_images, fresh_items, frozen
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
    """Write `areas.csv` and `objects.csv` in `out`, first redoing the predictions that are missing or stale."""
    output = Output(out, ["areas.csv", "objects.csv"])
    notes: list[str] = []
    with frozen(project, labeler, progress) as labeler:
        project, chosen = labeler.project, chosen_images(labeler.project, reviewed_only, rejected, notes)
        items, failed = fresh_items(labeler, chosen, progress, reviewed_only)
        names, groups = project.class_names, project.groups
        areas: list[AreaRow] = []

        def objects() -> Iterator[ObjectRow]:
            """They can be millions, so they go to the file as they are found."""
            for done, item in enumerate(items):
                progress("Measuring", done, len(items))
                try:
                    with blaming(item.name):
                        found = measure_image(
                            image_name(item.name, item.image.plane, item.image.planes),
                            labels_of(item, len(names)),
                            names,
                            groups=groups,
                            pixel_size=item.image.pixel_size,
                            least_size=least_size,
                            split=split,
                        )
                except LikewiseError as error:
                    failed.append(str(error))
                    continue
                areas.extend(found.areas)
                yield from found.objects

        with output:
            output.write("objects.csv", partial(write_csv, header=ObjectRow._fields, rows=objects()))
            output.write("areas.csv", partial(write_csv, header=AreaRow._fields, rows=areas))
        return Report(["areas.csv", "objects.csv"], failed=failed, notes=notes)
