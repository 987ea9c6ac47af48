"""Image tags such as "contains car", from the top levels of the region hierarchy, and their CSV."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .arrays import Progress, no_progress
from .batch.on_demand import naming
from .batch.predictions import chosen_images
from .batch.teachers import study_readable
from .errors import BackboneUnavailable, LikewiseError
from .formats import Output, Report
from .measure import write_csv
from .project import ImageInfo, LabelerOutdated, Project, labeler_for, teach_from

if TYPE_CHECKING:
    from .engine.hierarchy.regions import Regions
    from .labeling.labeler import Labeler

FILE_NAME = "tags.csv"


class Tagged(NamedTuple):
    image: ImageInfo
    tags: frozenset[str]  # names of classes and groups


class Tagger:
    """Finds the regions and tags of a project's images, whichever engine labels its pixels. It stores nothing.

    `own` gives the project's present labeler. If that has another engine, a `hierarchy` one is taught beside it.
    """

    def __init__(self, project: Project, own: Callable[[], Labeler], weights: Path | None = None) -> None:
        self.project, self.weights, self._own = project, weights, own
        self._pair: tuple[Labeler, Labeler] | None = None

    def regions(self, image: int) -> tuple[Regions, Sequence[str]]:
        """An image's regions, which allow what is painted in them, and the name of each label."""
        return self._regions(self._taught(), image)

    def tag_all(self, failed: list[str], progress: Progress = no_progress) -> Iterator[Tagged]:
        """Each image's tags. Those of a reviewed image are its labels' classes. `failed` gets why any is left out."""
        project = self.project
        project.check_files(project.image_ids())
        images = [info.id for info in chosen_images(project, reviewed_only=False)]
        for done, image in enumerate(images):
            progress("Tagging", done, len(images))
            with project.steady():
                info, names, groups = project.info(image), project.class_names, project.groups
                labelled = project.image_class_pixels(image).keys() if info.reviewed else set[int]()
            if info.problem:
                failed.append(info.trouble)
            elif info.reviewed:
                held = [name for name, members in groups.items() if not labelled.isdisjoint(members)]
                yield Tagged(info, frozenset([*(names[index] for index in labelled), *held]))
            else:
                labeler = self._taught()
                try:
                    regions, names = self._regions(labeler, image)
                except BackboneUnavailable:
                    raise
                except LikewiseError as error:
                    failed.append(naming(info.path, error))
                else:
                    yield Tagged(info, frozenset(names[label] for label in regions.tags()))

    def _regions(self, labeler: Labeler, image: int) -> tuple[Regions, Sequence[str]]:
        file = self.project.open(image)
        extras = labeler.label(file, fixed=self.project.fixed(image), step=max(file.shape)).extras
        if "regions" not in extras:
            raise LikewiseError("the labels teach nothing, since they lie on absent pixels alone.")
        return extras["regions"], extras["regions"].hierarchy.names(labeler.classes)

    def _taught(self) -> Labeler:
        while True:
            own = self._own()
            if self._pair is None or self._pair[0] is not own:
                self._pair = own, own if own.engine == "hierarchy" else self._beside(own)
            labeler = self._pair[1]
            try:
                teach_from(self.project, labeler)
            except LabelerOutdated:
                continue
            if not labeler.keys and not (labeler is own and self.project.settings.model):
                raise LikewiseError(
                    f"{self.project.folder}: regions and tags are learnt from labels. Paint or import some first."
                )
            study_readable(labeler, self.project.open)
            return labeler

    def _beside(self, own: Labeler) -> Labeler:
        from .labeling.labeler import Labeler

        return Labeler(
            own.classes,
            "hierarchy",
            settings={"features": own.settings.get("features", "classic")},
            groups=own.groups,
            weights=self.weights,
            scale=self.project.settings.scale,
            progress=own.progress,
        )


def tag_names(project: Project) -> list[str]:
    """Every tag that an image could have: the classes, then the groups."""
    with project.steady():
        return list(dict.fromkeys([*project.class_names, *project.groups]))


def write_tags(path: Path | str, names: Sequence[str], tagged: Sequence[Tagged]) -> None:
    """A row for each image, with 1 or 0 for each of `names`."""
    rows = (
        [image.name, "reviewed" if image.reviewed else "predicted", *(int(name in tags) for name in names)]
        for image, tags in sorted(tagged, key=lambda entry: (entry.image.path, entry.image.plane))
    )
    write_csv(path, ["image", "source", *(f"contains {name}" for name in names)], rows)


def tag_project(
    project: Project, out: Path | str, *, weights: Path | None = None, progress: Progress = no_progress
) -> Report:
    """Write `tags.csv` in `out`. The project must not be edited meanwhile."""
    output, failed = Output(out, [FILE_NAME]), []
    tagger = Tagger(project, cache(partial(labeler_for, project, weights=weights, progress=progress)), weights)
    tagged = list(tagger.tag_all(failed, progress))
    with output:
        output.write(FILE_NAME, partial(write_tags, names=tag_names(project), tagged=tagged))
    return Report([FILE_NAME], failed=failed)
