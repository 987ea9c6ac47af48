"""Reads a project's labels: as lazy maps of one image, and as totals."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..errors import LikewiseError
from .catalogue import Catalogue
from .history import History
from .layers import HELD, Layer, LayerView
from .records import digest
from .store import Store


class LabelMaps:
    """Each map is int16 H×W class ids, and -1 where it has none."""

    def __init__(self, store: Store, history: History, catalogue: Catalogue) -> None:
        self._store, self._history, self._catalogue = store, history, catalogue

    def shown(self, image: int) -> LayerView:
        """What is exported: painted over accepted over predicted. Ignored pixels are unlabelled."""
        return self._view(image, *HELD, *[Layer.PREDICTED] * self.needs_prediction(image))

    def final(self, image: int) -> LayerView:
        """`shown`, for results: reading raises where a part of the prediction is lost, and never leaves a hole."""
        view, name = self.shown(image), self._store.image(image).path

        def read(place: str) -> bytes:
            if (data := self._store.predicted_tile(place)) is None and image not in self._store.predictions:
                raise LikewiseError(f"{name}: its prediction can't be read from the project. Try again.")
            return data or b""

        return replace(view, read_predicted=view.read_predicted and read)

    def held(self, image: int) -> LayerView:
        """Painted over accepted, with IGNORED and BLANK. A prediction shows only where this is UNLABELLED."""
        return self._view(image, *HELD, plain=False)

    def painted(self, image: int) -> LayerView:
        """With IGNORED and BLANK."""
        return self._view(image, Layer.PAINTED, plain=False)

    def accepted(self, image: int) -> LayerView:
        """Accepted in bulk or not."""
        return self._view(image, Layer.ACCEPTED, Layer.UNREVIEWED)

    def predicted(self, image: int) -> LayerView:
        return self._view(image, Layer.PREDICTED)

    def fixed(self, image: int) -> LayerView:
        """What a person painted or accepted by eye: the `fixed` of `Labeler.label`."""
        return self._view(image, Layer.PAINTED, Layer.ACCEPTED)

    def taught(self, image: int) -> LayerView:
        """`fixed` without the dropped exemplars."""
        return self._view(image, Layer.DROPPED, Layer.PAINTED, Layer.ACCEPTED)

    def strokes(self, image: int) -> LayerView | None:
        """The paint that teaches, unless it is a full mask."""
        return None if self._history.summary(image).truth == "made" else self._view(image, Layer.DROPPED, Layer.PAINTED)

    def needs_prediction(self, image: int) -> bool:
        """Whether any pixel is left for the engine."""
        return image not in self._store.labels or not self._history.summary(image).covered

    def stamp(self, image: int, *, predicted: bool = True) -> str:
        """Changes whenever `shown(image)` could; without `predicted`, whenever `held(image)` could."""
        with self._history.mutex:
            store = self._store
            row = store.predictions.get(image) if predicted and self.needs_prediction(image) else None
            source = row and [row.source, row.confidence]  # `unfamiliar` is a bool when new, and an int when loaded
            return digest(
                [store.image(image).content, store.labels.get(image), source, self._history.table.fingerprint]
            )

    def true_masks(self) -> dict[int, str]:
        """The images that an estimate of accuracy may be scored against, each "made" or "corrected".

        Made: painted or imported over at least half of the image, or a tenth if all the rest is marked as no class.
        Corrected: painted on and accepted, in either order. Strokes alone, and output that was only accepted, are
        neither.
        """
        with self._history.mutex:
            return {image: truth for image in self._catalogue.usable() if (truth := self._history.summary(image).truth)}

    def class_pixels(self) -> list[int]:
        """How many painted or accepted pixels each class has. Those accepted in bulk don't count."""
        with self._history.mutex:
            totals: Counter[int] = Counter()
            for image in self._store.labels.keys() - self._catalogue.aside:
                totals.update(self._history.summary(image).labelled)
            return [totals[index] for index in range(len(self._history.table.classes))]

    def image_class_pixels(self, image: int) -> dict[int, int]:
        """How many painted or accepted pixels each class has in one image."""
        return dict(self._history.summary(image).labelled)

    def _view(self, image: int, *layers: Layer, plain: bool = True) -> LayerView:
        shape, store = self._catalogue.shape(image), self._store
        predicted = store.predicted_tile if Layer.PREDICTED in layers else None
        with self._history.mutex:
            keys = self._history.annotation(image).tiles
            return LayerView(shape, layers, self._history.table.lookup, keys, store.tile, image, predicted, plain)
