"""Of the regions that were given a wrong class, how many come in the top tenth of the list."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy import ndimage

from likewise.core.annotations import connected_regions
from likewise.core.assist import find_mistakes

from ..common import Bench, Rows
from .data import give_masks, images, project_of, truth

IMAGES, LEAST, SHARE = 100, 30, 0.05


def trial(folder: Path, seed: int) -> tuple[int, list[tuple[bool, bool, bool]]]:
    """The number of regions, and for each spoilt one: whether it stayed apart, was found, and got its true class.

    It is found if most of one of the first entries lies in it. They are as many as a tenth of the regions.
    """
    masks, random = {path: truth(path) for path in images(folder, "train", IMAGES)}, np.random.default_rng(seed)
    regions = [(path, blob) for path in masks for blob in connected_regions(masks[path]) if blob.mask.sum() >= LEAST]
    spoilt = [regions[index] for index in random.permutation(len(regions))[: round(SHARE * len(regions))]]
    with project_of(folder, list(masks)) as project:
        count = len(project.classes)
        for path, blob in spoilt:
            masks[path][blob.box.slices][blob.mask] = (blob.label + random.integers(1, count)) % count
        give_masks(project, masks)
        top, outcomes = find_mistakes(project)[: len(regions) // 10], []
        for path, blob in spoilt:
            region = np.zeros(masks[path].shape, bool)
            region[blob.box.slices] = blob.mask
            rim = ndimage.binary_dilation(region, np.ones((3, 3))) & ~region
            apart = masks[path][region][0] not in masks[path][rim]
            here = (suspect for suspect in top if suspect.image == project.find(path.name))
            hits = [suspect for suspect in here if region[suspect.box.slices][suspect.mask].mean() >= 0.5]
            outcomes.append((apart, bool(hits), bool(hits) and hits[0].likely == blob.label))
    return len(regions), outcomes


def mistakes(bench: Bench) -> Rows:
    yield ("set", "regions", "spoilt", "found", "of those apart", "of those merged", "right class")
    for folder in (bench.data / name for name in bench.sets(["camvid", "msrc21"])):
        outcomes, trials = [], 0
        while len(outcomes) < 60:  # a set with few regions is spoilt several times
            regions, more = trial(folder, trials)
            outcomes, trials = outcomes + more, trials + 1
        apart, found, right = np.array(outcomes).T
        counts = [f"{found[kind].sum()} of {kind.sum()}" for kind in (apart, ~apart)]
        spoilt = f"{trials} × {len(more)}"
        yield (folder.name, regions, spoilt, f"{found.mean():.0%}", *counts, f"{right[found].mean():.0%}")
