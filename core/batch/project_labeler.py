"""Keeps a `Labeler` in step with a project, and the project's predictions up to date."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..annotations import Instances
from ..arrays import Box, Progress, no_progress
from ..errors import BackboneUnavailable, ExampleError, FileError, LikewiseError, blaming
from ..formats.tables import background_of
from ..project import Project, Provenance, Settings
from ..stacks.order import Coverage, Neighbour, Role, StackOrder
from .predictor import ImageQuery, KnownLabels, Predictor, Totals

if TYPE_CHECKING:
    from ..engine.decoder.model import Decoder
    from ..labeling.labeler import Labeler
    from ..labeling.result import Result


class _Recipe(NamedTuple):
    """All that a `Labeler` is made from."""

    classes: list[str]
    counted: list[str]
    groups: dict[str, tuple[int, ...]]
    settings: Settings
    model_checksum: str | None
    renamed: dict[str, str | None]  # the present names of the model's classes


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
        self._orders: tuple[str, dict[str, StackOrder]] = "", {}  # by path, for one `Provenance.fingerprint`
        self._failed: set[tuple[int, Provenance]] = set()  # planes that others have stopped waiting for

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
        twin._orders, twin._failed = ("", {}), set()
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
        options = own.options_for(overrides.get("engine") or own.engine)
        return replace(own, **{"options": options, **overrides})

    def new_labeler(self, recipe: _Recipe | None = None) -> Labeler:
        """One with the project's classes, groups, settings and model, that has been taught none of its images."""
        from ..labeling.labeler import Labeler
        from ..labeling.model_file import load_model

        names, counted, groups, settings, _, renamed = recipe or self._recipe()
        options = {name: tuple(value) if isinstance(value, list) else value for name, value in settings.options.items()}
        shared: dict[str, Any] = {"counted": counted, "weights": self.weights, "progress": self.progress}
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
                    self._load_decoder(labeler)
                    source, stamps = project.predictions.source(labeler.engine), project.predictions.training_stamps()
                    labeler.clean(
                        [entry.cleanup for entry in project.classes], background=background_of(project.classes)
                    )
                    changed = {image: self._example(image) for image, _ in stamps.items() - self._stamps.items()}
                    break
            self._renew(recipe)
        for image in self._stamps.keys() - stamps.keys():
            labeler.forget(image)
        for image, example in changed.items():
            labeler.teach(image, project.open(image), **example, stamp=stamps[image])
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

    def train(self) -> None:
        """Train the decoder on the project's labels, unless it is trained on just these, and keep it."""
        labeler = self.fit()[0]
        labeler.train()
        self.keep_decoder(labeler.decoder)

    def keep_decoder(self, decoder: Decoder | None) -> None:
        """Store a decoder with the project, or with None drop it. It counts from the next `sync`."""
        self.project.predictions.set_decoder(decoder and decoder.id, decoder.to_bytes() if decoder else b"")

    def is_stale(self, image: int) -> bool:
        return self.project.info(image, engine=self.settings.engine).stale

    def steps(self, image: int, box: Box, step: int = 1) -> Iterator[Result]:
        """`Labeler.steps` for a part of an image. It stops early if the project's labels or settings change.

        A settled result of the whole image is saved before it is yielded, and of a part its objects. A plane leans on
        its neighbours' predictions as they are, and stays stale if they are.
        """
        project, (labeler, source) = self.project, self.fit()
        query, is_final = self.query(image), self._is_ready(image)
        for result in labeler.steps(query.image, box, step=step, **query.options(labeler)):
            if project.predictions.source(labeler.engine) != source:
                return
            if result.settled and self.is_stale(image):
                if labeler.counted:
                    project.objects.save_predicted(image, result.instances, source, result.region)
                if result.labels.shape == project.catalogue.shape(image):
                    saved = source if is_final else replace(source, fingerprint="")
                    project.predictions.save(
                        image, result.labels, saved, confidence=confidence_of(result), unfamiliar=result.unfamiliar
                    )
            yield result
            if project.predictions.source(labeler.engine) != source:
                return

    def predict(self, image: int, progress: Progress = no_progress, then: int | None = None) -> None:
        """Predict one image and save it, after any planes that it needs. `then`'s features are computed meanwhile."""
        while earlier := self.needed(image, progress)[:-1]:
            for done, (plane, after) in enumerate(zip(earlier, [*earlier[1:], image], strict=True)):
                progress("Labelling planes", done, len(earlier))
                with suppress(FileError):  # it is named when its own turn comes
                    if self.is_stale(plane) and self._is_ready(plane):  # unless an edit has come between
                        self._predict(plane, progress, after)
        self._predict(image, progress, then)

    def needed(self, image: int, progress: Progress = no_progress) -> list[int]:
        """The stale images to predict, in this order, for `image` to be up to date: more than itself in a stack."""
        if (order := self.order(image)) is None or not self.is_stale(image):
            return [image] if self.is_stale(image) else []
        row = self.project.store.image(image)

        def is_done(plane: int) -> bool:
            progress("Labelling planes", 0, 0)  # there may be thousands, and a stroke should not wait for them
            return plane != row.plane and self._is_done(row.path, plane)

        return [self.project.find(row.path, plane) or image for plane in order.needed(row.plane, is_done)]

    def order(self, image: int) -> StackOrder | None:
        """How labels spread in the image's stack. None if it is no plane of a stack, or its file can't be read."""
        with (project := self.project).steady():
            if (row := project.store.image(image)).planes == 1:
                return None
            if self._orders[0] != (fingerprint := project.predictions.source().fingerprint):
                self._orders = fingerprint, {}
            if row.path not in (orders := self._orders[1]):
                taught = map(project.store.image, project.predictions.training_stamps())
                labelled = {each.plane: coverage_of(project, each.id) for each in taught if each.path == row.path}
                with suppress(LikewiseError):
                    if (file := project.open(image)).planes == row.planes:
                        orders[row.path] = StackOrder(file, labelled)
            return orders.get(row.path)

    def query(self, image: int) -> ImageQuery:
        """The image with its own labels and, in a stack, those of the planes that it leans on, as they are stored."""
        with (project := self.project).steady():
            query, row = ImageQuery(project.open(image), known_labels(project, image)), project.store.image(image)
            if (order := self.order(image)) is None:
                return query
            neighbours = [
                Neighbour(offset, role, project.open(other), read(other))
                for plane, offset, role in order.references(row.plane)
                if (other := project.find(row.path, plane))
                for read in [project.layers.taught if role == Role.STROKES else project.labels]
            ]
            return replace(query, neighbours=neighbours, key_classes=order.key_classes)

    def neediest(self, image: int) -> int | None:
        """The plane of the image's stack that most needs a label, by the stored predictions."""
        project, order = self.project, self.order(image)
        infos = {info.plane: info for info in map(project.info, project.catalogue.planes(image)) if not info.reviewed}
        plane = order.neediest({plane: info.confidence for plane, info in infos.items()}) if order else None
        return None if plane is None else infos[plane].id

    def _is_ready(self, image: int) -> bool:
        """Whether the planes that it leans on are up to date."""
        row, order = self.project.store.image(image), self.order(image)
        return not order or all(self._is_done(row.path, plane) for plane in order.sources(row.plane))

    def _is_done(self, path: str, plane: int) -> bool:
        image, source = self.project.find(path, plane), self.project.predictions.source(self.settings.engine)
        return image is None or not self.is_stale(image) or (image, source) in self._failed

    def _predict(self, image: int, progress: Progress, then: int | None) -> None:
        project, (labeler, source) = self.project, self.fit()
        file, whole = project.open(image), None
        try:
            with blaming(file.path), Predictor(labeler) as predictor:
                totals = Totals(file.shape)
                for box, result in predictor.results(
                    self.query(image), progress, None if then is None else project.open(then)
                ):
                    if result is None:
                        continue
                    totals.add(result)
                    if box == Box.whole(file.shape):
                        whole = result.labels
                    else:
                        project.predictions.save(image, result.labels, source, box=box)
        except FileError:
            self._failed.add((image, source))
            raise
        if labeler.counted:
            project.objects.save_predicted(image, totals.objects(), source)
        if whole is None:
            project.predictions.finish(image, source, totals.confidence, totals.novelty.unfamiliar)
        else:
            project.predictions.save(
                image, whole, source, confidence=totals.confidence, unfamiliar=totals.novelty.unfamiliar
            )

    def _load_decoder(self, labeler: Labeler) -> None:
        from ..engine.decoder.model import Decoder

        predictions = self.project.predictions
        if (labeler.decoder and labeler.decoder.id) != predictions.decoder_id:
            if data := predictions.decoder():
                labeler.decoder = Decoder.from_bytes(data)
            else:
                labeler.decoder = None
                predictions.set_decoder(None)

    def _example(self, image: int) -> dict[str, Any]:
        """What `Labeler.teach` takes for an image."""
        project, later = self.project, self.project.history.later_classes(image)
        objects = project.objects.taught(image) if project.history.table.counted.any() else None
        strokes = project.layers.strokes(image) if later else None
        return {"labels": project.layers.taught(image), "objects": objects, "later": later, "strokes": strokes}

    def _recipe(self) -> _Recipe:
        with (project := self.project).steady():
            renamed = project.predictions.model_classes() if self.settings.model else {}
            counted = [entry.name for entry in project.classes if entry.counted]
            return _Recipe(
                project.class_names, counted, project.groups, self.settings, project.predictions.model_checksum, renamed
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


def known_labels(project: Project, image: int) -> KnownLabels | None:
    """What a person has said about an image, as it is now. It can be pickled."""
    with project.steady():
        if image not in project.store.labels:
            return None
        layers, objects = project.layers, partial(Instances, project.objects.fixed(image))
        coverage = coverage_of(project, image) if image in project.predictions.training_stamps() else None
        return KnownLabels(
            layers.fixed(image), layers.held(image), objects, layers.stamp(image, predicted=False), coverage
        )


def coverage_of(project: Project, image: int) -> Coverage:
    summary, row = project.history.summary(image), project.store.image(image)
    share = 1.0 if summary.reviewed else sum(summary.labelled.values()) / (row.height * row.width)
    return Coverage(share, frozenset(label for label, pixels in summary.labelled.items() if pixels))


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
    return float(result.confidence.sum(dtype="float64") / max((result.labels >= 0).sum(), 1))
