"""Tables 1 and 2 of McAuley et al. for the `hierarchy` engine, with its learning and inference times.

    python -m benchmarks DATA hierarchy [--sets msrc21 camvid] [--features dinov2 classic] [--background] [--images N]

DATA/SET holds classes.txt and train/, test/ and perhaps val/, each with images/ and labels/. Without val/, every fourth
training image validates. The score is 1 − Hamming loss, averaged over the levels. Times are CPU time on one core,
and leave out the features; learning includes the first-order classifiers and the choice of regularisation.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from likewise.core import Labeler, read_image
from likewise.core.classes import read_classes
from likewise.core.engine.base import EncodedExample
from likewise.core.engine.hierarchy.classifiers import Outputs
from likewise.core.engine.hierarchy.encoding import encode_labels
from likewise.core.engine.hierarchy.labels import LabelHierarchy
from likewise.core.engine.hierarchy.model import Effort, RegionModel
from likewise.core.engine.hierarchy.quadtree import QuadTree
from likewise.core.engine.hierarchy.settings import VARIANTS, HierarchySettings
from likewise.core.engine.hierarchy.truth import level_scores
from likewise.core.features.backbone import BACKBONES

SPLITS = ("Training", "Validation", "Testing")
NO_TREE = "no tree"  # not in the paper: equal weights on all the node features, and each region alone


def split_paths(folder: Path, limit: int | None) -> list[list[Path]]:
    train, validation, test = (sorted((folder / name).glob("images/*")) for name in ("train", "val", "test"))
    if not validation:
        train, validation = [path for index, path in enumerate(train) if index % 4 != 3], train[3::4]
    return [paths[:: -(-len(paths) // limit)] if limit else paths for paths in (train, validation, test)]


def encode_all(labeler: Labeler, tree: QuadTree, paths: Sequence[Path]) -> Iterator[EncodedExample]:
    for path in paths:
        labels = np.array(Image.open(path.parent.parent / "labels" / f"{path.stem}.png"), np.int16)
        labels[labels == 255] = -1
        if labels.max() >= 0:
            [(_, _, tokens)] = labeler.features(read_image(path))
            yield encode_labels(tree, tokens, labels, len(labeler.classes))


def labels_of(model: RegionModel, outputs: Outputs, variant: str) -> np.ndarray:
    if variant == NO_TREE:
        return (model.features(outputs).sum(2) + model.structure.barred).argmax(1)
    return model.label(outputs, variant)


def scores_of(
    model: RegionModel, training_set: Sequence[EncodedExample], outputs: Sequence[Outputs], variant: str
) -> np.ndarray:
    """images×levels, without the images in which no region's truth is certain."""
    pairs = zip(training_set, outputs, strict=True)
    scores = np.array(
        [level_scores(model.tree, model.truth(encoded), labels_of(model, o, variant)) for encoded, o in pairs]
    )
    return scores[~np.isnan(scores).all(1)]


def with_error(values: np.ndarray) -> str:
    values = values[~np.isnan(values)]
    return f"{values.mean():.3f} ({values.std(ddof=1) / len(values) ** 0.5:.3f})"


def print_table(columns: Sequence[str], rows: dict[str, list[str]]) -> None:
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name, cells in rows.items():
        print(f"| {name.capitalize()} | {' | '.join(cells)} |")
    print()


def inference_ms(model: RegionModel, training_set: Sequence[EncodedExample]) -> tuple[float, float]:
    """Medians of the time in the first-order classifiers, and in node features and max-sum."""
    times = []
    for encoded in training_set:
        tokens = encoded["tokens"].astype(np.float32)
        start = time.process_time()
        outputs = model.outputs(tokens)
        middle = time.process_time()
        model.label(outputs, "learning")
        times.append((middle - start, time.process_time() - middle))
    return tuple(1000 * np.median(times, axis=0))


def print_tags(model: RegionModel, training_set: Sequence[EncodedExample], outputs: Sequence[Outputs]) -> None:
    true = np.array([model.truth(encoded).present[0] for encoded in training_set])
    tagged = np.array([model.regions(image, "learning").contained() for image in outputs])
    hits = (true & tagged).sum()
    print(
        f"Tags on the test set: precision {hits / max(tagged.sum(), 1):.3f}, recall {hits / true.sum():.3f}. "
        f"Tagging every class would have precision {true.mean():.3f}."
    )


def run(folder: Path, settings: HierarchySettings, limit: int | None) -> None:
    labeler = Labeler(read_classes(folder / "classes.txt"), "hierarchy", settings={"features": settings.features})
    hierarchy, tree = LabelHierarchy(len(labeler.classes)), QuadTree(settings.depth)
    splits = [list(encode_all(labeler, tree, paths)) for paths in split_paths(folder, limit)]
    training, validation, test = splits
    _ = RegionModel(
        hierarchy, settings, training[:3], effort=Effort(regularisations=(1.0,))
    ).solution  # compiles the kernels

    with threadpool_limits(1):
        start = time.process_time()
        model = RegionModel(hierarchy, settings, training, validation=validation)
        solution = model.solution
        learning = time.process_time() - start
        if solution is None:
            raise SystemExit(f"{folder}: too few training images to learn from.")
        first_order, structured = inference_ms(model, test)

    unseen = [[model.outputs(encoded["tokens"].astype(np.float32)) for encoded in split] for split in splits[1:]]
    outputs = [model.out_of_fold, *unseen]
    variants = (*VARIANTS[::-1], NO_TREE)
    scores = {v: [scores_of(model, *split, v) for split in zip(splits, outputs, strict=True)] for v in variants}
    print(f"## {folder.name}, {settings.features} ({' / '.join(str(len(split)) for split in splits)} images)\n")
    print_table(SPLITS, {name: [with_error(np.nanmean(s, 1)) for s in found] for name, found in scores.items()})
    levels = [f"Level {level}" for level in range(tree.depth)]
    print_table(levels, {name: [with_error(level) for level in found[-1].T] for name, found in scores.items()})

    before, after = (1 - np.nanmean(scores[name][-1], 1) for name in ("baseline", "learning"))
    removed = with_error((before - after) / before.mean())
    print(f"Share of the baseline's test error that learning removes: {removed}.")
    print_tags(model, test, outputs[-1])
    print(
        f"Learning: {learning:.1f} CPU s, regularisation {solution.regularisation:g}, objective {solution.primal:.4f}, "
        f"duality gap {solution.gap:.4f} after {solution.passes} passes."
    )
    print(f"An image: {first_order:.2f} CPU ms in the classifiers, {structured:.2f} CPU ms in inference.\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["msrc21", "camvid"])
    parser.add_argument("--features", nargs="+", choices=BACKBONES, default=BACKBONES)
    parser.add_argument("--background", action="store_true", help="take unlabelled pixels to hold no class, as in VOC")
    parser.add_argument("--images", type=int, help="use at most this many images of each split")
    args = parser.parse_args()
    for name in args.sets:
        for features in args.features:
            run(args.data / name, HierarchySettings(features=features, background=args.background), args.images)


if __name__ == "__main__":
    main()
