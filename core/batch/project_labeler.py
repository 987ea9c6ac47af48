"""Keeps a `Labeler` in step with a project, and the project's predictions up to date."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays import UNLABELLED, Box, Progress, no_progress
from ..errors import BackboneUnavailable, ExampleError, FileError, LikewiseError, blaming
from ..project import Project, Provenance, Settings
from .predictor import LocalPredictor

if TYPE_CHECKING:
    from ..labeling.labeler import Labeler
    from ..labeling.result import Result


class _Recipe(NamedTuple):
    """All that a `Labeler` is made from."""

    classes: list[str]
    groups: dict[str, tuple[int, ...]]
    settings: Settings
    model_checksum: str | None
    renamed: dict[str, str | None]  # the present names of the model's classes


@dataclass
class Outcome:
    done: list[int] = field(default_factory=list)  # image ids
    conflicts: list[int] = field(default_factory=list)  # images whose own labels differ from imported ones
    failed: dict[int, str] = field(default_factory=dict)  # a line for each image that was left out, with the cause


class ProjectLabeler:
    """Use it from one thread at a time. Others may edit the project meanwhile. The labeler's keys are image ids.

    `overrides` stand in for fields of the project's `Settings`; with another engine, its options don't apply.
    `fallback` is the engine to use if the backbone can't be had.
    """

    def __init__(
        self,
        project: Project,
        *,
        weights: Path | None = None,
        fallback: str | None = None,
        progress: Progress = no_progress,
        **overrides: Any,
    ) -> None:
        self.project, self.progress, self._fallback = project, progress, fallback
        self.weights = project.predictions.weights = weights or project.predictions.weights
        self._overrides = {name: value for name, value in overrides.items() if value or name != "engine"}
        self.unreadable: dict[Any, str] = {}
        """The labelled images that teach nothing because they can't be read, each with the cause."""
        self._unavailable: dict[str, str] = {}
        self._labeler: Labeler | None = None
        self._made_from: _Recipe | None = None
        self._stamps: dict[Any, str] = {}

    @classmethod
    def of(cls, project: Project, labeler: ProjectLabeler | Labeler | None, progress: Progress) -> ProjectLabeler:
        """`labeler` if it is one already. A plain `Labeler` is taught the project for as long as the classes match."""
        if isinstance(labeler, ProjectLabeler):
            return labeler
        self = cls(project, engine=labeler and labeler.engine, progress=progress)
        if labeler and list(labeler.classes) == project.class_names:
            self._labeler, self._made_from = labeler, self._recipe()
            self._stamps = {key: "" for key in labeler.keys if isinstance(key, int)}
        return self

    def snapshot(self, progress: Progress = no_progress) -> ProjectLabeler:
        """One for `project.snapshot()` with the model as it is now. Another thread may use it. Close its project."""
        twin = copy.copy(self)
        twin.project, twin.progress, twin.unreadable = self.project.snapshot(), progress, dict(self.unreadable)
        if self._labeler:
            twin._labeler = self._labeler.copy()
            twin._labeler.progress = progress
        return twin

    @property
    def unavailable(self) -> str | None:
        """Why the fallback is standing in for the project's engine, if it is."""
        return self._unavailable.get(self.project.settings.engine)

    @property
    def settings(self) -> Settings:
        own, overrides = self.project.settings, {"engine": self._fallback} if self.unavailable else self._overrides
        options = own.options_for(overrides.get("engine", own.engine))
        return replace(own, **{"options": options, **overrides})

    def new_labeler(self, recipe: _Recipe | None = None) -> Labeler:
        """One with the project's classes, groups, settings and model, that has been taught none of its images."""
        from ..labeling.labeler import Labeler
        from ..labeling.model_file import load_model

        names, groups, settings, _, renamed = recipe or self._recipe()
        options = {name: tuple(value) if isinstance(value, list) else value for name, value in settings.options.items()}
        shared: dict[str, Any] = {"weights": self.weights, "progress": self.progress}
        labeler = Labeler(names, settings.engine, settings=options, groups=groups, scale=settings.scale, **shared)
        if settings.model:
            labeler.seed(load_model(self.project.folder / settings.model, weights=self.weights)[0], renamed)
        return labeler

    def sync(self) -> tuple[Labeler, Provenance]:
        """Teach what has changed, and forget what is gone, missing or changed on disk. No pixels are read.

        Returns the labeler, a new one if the classes or settings have changed, and what to save its predictions under.
        """
        project = self.project
        project.catalogue.check_files(
            [*project.catalogue.missing(), *project.predictions.training_stamps().keys() - self._stamps.keys()]
        )
        while True:
            with project.steady():
                if (recipe := self._recipe()) == self._made_from and (labeler := self._labeler):
                    source, stamps = project.predictions.source(labeler.engine), project.predictions.training_stamps()
                    changed = {
                        image: project.layers.taught(image) for image, _ in stamps.items() - self._stamps.items()
                    }
                    break
            self._renew(recipe)
        for image in self._stamps.keys() - stamps.keys():
            labeler.forget(image)
        for image, labels in changed.items():
            labeler.teach(image, project.open(image), labels, stamp=stamps[image])
        self.unreadable = {image: why for image, why in self.unreadable.items() if image in stamps.keys() - changed}
        self._stamps = stamps
        return labeler, source

    def fit(self) -> tuple[Labeler, Provenance]:
        """`sync`, and learn from it all. Raises unless two classes have labels."""
        self.project.catalogue.check_files(self.project.catalogue.missing())
        if not self.project.predictions.training_stamps() and not self.settings.model:
            raise LikewiseError(f"{self.project.folder}: nothing is labelled yet. Paint or import some labels first.")
        labeler, source = self.sync()
        self.unreadable |= fit_readable(labeler)
        require_contrast(labeler, self.project.folder)
        return labeler, source

    def is_stale(self, image: int) -> bool:
        return self.project.info(image, engine=self.settings.engine).stale

    def steps(self, image: int, box: Box, step: int = 1) -> Iterator[Result]:
        """`Labeler.steps` for a part of an image. It stops early if the project's labels or settings change.

        A settled result of the whole image is saved.
        """
        project, (labeler, source) = self.project, self.fit()
        for result in labeler.steps(project.open(image), box, project.layers.fixed(image), step=step):
            yield result
            if project.predictions.source(labeler.engine) != source:
                return
            if result.settled and result.labels.shape == project.catalogue.shape(image) and self.is_stale(image):
                project.predictions.save(image, result.labels, source, confidence=confidence_of(result))

    def predict(self, image: int, progress: Progress = no_progress, then: int | None = None) -> None:
        """Predict one image and save it, a region at a time. The features of `then` are computed meanwhile."""
        project, (labeler, source) = self.project, self.fit()
        file, total, pixels = project.open(image), 0.0, 0
        with blaming(file.path), LocalPredictor(labeler) as predictor:
            fixed, held, regions = project.layers.fixed(image), project.layers.held(image), predictor.regions(file)
            for done, region in enumerate(regions):
                if len(regions) > 1:
                    progress("Labelling tiles", done, len(regions))
                if (held[region.slices] == UNLABELLED).any():
                    result = predictor.label(file, region, fixed, None if then is None else project.open(then))
                    confidence, present = confidence_of(result), int(np.count_nonzero(result.labels >= 0))
                    project.predictions.save(image, result.labels, source, box=region, confidence=confidence)
                    total, pixels = total + present * confidence, pixels + present
        if len(regions) > 1:
            project.predictions.finish(image, source, total / max(pixels, 1))

    def _recipe(self) -> _Recipe:
        with (project := self.project).steady():
            renamed = project.predictions.model_classes() if self.settings.model else {}
            return _Recipe(
                project.class_names, project.groups, self.settings, project.predictions.model_checksum, renamed
            )

    def _renew(self, recipe: _Recipe) -> None:
        labeler = self.new_labeler(recipe)
        try:
            labeler.prepare()
        except BackboneUnavailable as error:
            if self._fallback in (None, labeler.engine) or self.settings.model:
                raise
            self._unavailable[labeler.engine] = str(error)
        else:
            self._labeler, self._made_from, self._stamps = labeler, recipe, {}


def label_all(
    project: Project,
    labeler: ProjectLabeler | None = None,
    progress: Progress = no_progress,
    images: Iterable[int] | None = None,
) -> Outcome:
    """Predict every image, or those of `images`, whose prediction is missing or stale. Each is saved when it is done.

    Painted and accepted pixels never change. The project may be edited meanwhile: each image is predicted from the
    labels of its moment.
    """
    labeler = ProjectLabeler.of(project, labeler, progress)
    images = project.catalogue.ids() if images is None else list(images)
    project.catalogue.check_files([*images, *project.predictions.training_stamps()])
    infos = [project.info(image) for image in images]
    due = [info.id for info in infos if not info.problem and labeler.is_stale(info.id)]
    outcome = Outcome(failed={info.id: info.trouble for info in infos if info.problem})
    for done, (image, after) in enumerate(zip_longest(due, due[1:])):
        progress("Labelling", done, len(due))
        labeler.fit()
        outcome.failed |= labeler.unreadable
        try:
            if labeler.is_stale(image):
                labeler.predict(image, progress, after)
            outcome.done.append(image)
        except FileError as error:
            outcome.failed[image] = str(error)
    return outcome


def fit_readable(labeler: Labeler) -> dict[Hashable, str]:
    """`Labeler.study`, without the images that turn out to be damaged. Returns their keys, each with the cause."""
    failed = {}
    while True:
        try:
            labeler.study()
            return failed
        except ExampleError as error:
            if labeler.keys == [error.key]:
                raise
            labeler.forget(error.key)
            failed[error.key] = str(error)


def require_contrast(labeler: Labeler, where: Path | str) -> None:
    """Raises unless two classes teach. One alone would be predicted everywhere, with full confidence."""
    if len(taught := labeler.taught_classes) < 2:
        cause = f"only {labeler.classes[min(taught)]!r} has labels" if taught else "no label lies on a pixel with data"
        raise LikewiseError(
            f"{where}: {cause}, so there is nothing to tell apart. Label some of what is around it too."
        )


def confidence_of(result: Result) -> float:
    """The mean probability of the likeliest class, over the pixels that are present."""
    return float(result.confidence.sum(dtype=np.float64) / max(np.count_nonzero(result.labels >= 0), 1))
