"""Image tags such as "contains car", from the top levels of the region hierarchy, and their CSV."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .arrays import Progress, no_progress
from .batch import ProjectLabeler
from .batch.exporting import chosen_images
from .errors import FileError, LikewiseError, blaming
from .formats import Output, Report
from .measure import write_csv
from .project import ImageInfo, Project

if TYPE_CHECKING:
    from .engine.hierarchy.regions import Regions
    from .labeling.labeler import Labeler

FILE_NAME = "tags.csv"


class Tagged(NamedTuple):
    image: ImageInfo
    tags: frozenset[str]  # names of classes and groups


class Tagger:
    """Finds the regions and tags of a project's images, whichever engine labels its pixels. It stores nothing.

    `own` is the project's labeler. If that has another engine, a `hierarchy` one is taught beside it.
    """

    def __init__(self, own: ProjectLabeler) -> None:
        self.project, self.own = own.project, own
        self._pair: tuple[Labeler, ProjectLabeler] | None = None

    def regions(self, image: int) -> tuple[Regions, Sequence[str]]:
        """An image's regions, which allow what is painted in them, and the name of each label."""
        return self._regions(self._taught(), image)

    def tag_all(self, failed: list[str], progress: Progress = no_progress) -> Iterator[Tagged]:
        """Each image's tags. Those of a reviewed image are its labels' classes. `failed` gets why any is left out."""
        project = self.project
        project.catalogue.check_files(project.catalogue.ids())
        images = [info.id for info in chosen_images(project, reviewed_only=False, rejected=True, notes=[])]
        for done, image in enumerate(images):
            progress("Tagging", done, len(images))
            with project.steady():
                info, names, groups = project.info(image), project.class_names, project.groups
                labelled = project.layers.image_class_pixels(image).keys() if info.reviewed else set[int]()
            if info.problem:
                failed.append(info.trouble)
            elif info.reviewed:
                held = [name for name, members in groups.items() if not labelled.isdisjoint(members)]
                yield Tagged(info, frozenset([*(names[index] for index in labelled), *held]))
            else:
                labeler = self._taught()
                try:
                    with blaming(info.path):
                        regions, names = self._regions(labeler, image)
                except FileError as error:
                    failed.append(str(error))
                else:
                    yield Tagged(info, frozenset(names[label] for label in regions.tags()))

    def _regions(self, labeler: Labeler, image: int) -> tuple[Regions, Sequence[str]]:
        file = self.project.open(image)
        extras = labeler.label(file, fixed=self.project.layers.fixed(image), step=max(file.shape)).extras
        if "regions" not in extras:
            raise LikewiseError("the labels teach nothing, since they lie on absent pixels alone.")
        return extras["regions"], extras["regions"].hierarchy.names(labeler.classes)

    def _taught(self) -> Labeler:
        own, labeler = self.own, self.own.sync()[0]
        if not labeler.keys and not (labeler.engine == "hierarchy" and own.settings.model):
            raise LikewiseError(
                f"{self.project.folder}: regions and tags are learnt from labels. Paint or import some first."
            )
        if self._pair is None or self._pair[0] is not labeler:
            options = {
                "features": labeler.settings.get("features", "classic"),
                "channels": labeler.settings.get("channels"),
            }
            beside = ProjectLabeler(
                own.project, weights=own.weights, progress=own.progress, engine="hierarchy", options=options, model=None
            )
            self._pair = labeler, own if labeler.engine == "hierarchy" else beside
        return self._pair[1].fit()[0]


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
    tagger = Tagger(ProjectLabeler(project, weights=weights, progress=progress))
    tagged = list(tagger.tag_all(failed, progress))
    with output:
        output.write(FILE_NAME, partial(write_tags, names=tag_names(project), tagged=tagged))
    return Report([FILE_NAME], failed=failed)
