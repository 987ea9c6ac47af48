import numpy as np
import pytest

from likewise.core import Labeler, read_image


def test_confidence_falls_where_an_image_is_unlike_all_that_was_taught(scenes):
    labeler, mosaic = scenes.taught(range(3)), np.random.default_rng(0).integers(40, 220, (24, 32, 3), np.uint8)
    usual, odd = labeler.label(scenes.make(5)[0]), labeler.label(mosaic.repeat(4, 0).repeat(4, 1))
    assert not usual.unfamiliar and odd.unfamiliar
    assert odd.confidence.mean() < 0.5 < 0.9 < usual.confidence.mean()
    assert np.allclose(odd.probabilities.sum(2), 1, atol=1e-4)


def images(shared, name, pattern="*"):
    return sorted((shared / "data" / name / "train" / "images").glob(pattern))


def truth(path):
    labels = read_image(path.parents[1] / "labels" / f"{path.stem}.png")
    return np.where(labels == 255, -1, labels.astype(np.int16))


@pytest.mark.usefixtures("backbone")
def test_an_unseen_class_and_another_set_are_unfamiliar_and_more_of_the_same_is_not(shared):
    names = (shared / "data" / "msrc21" / "classes.txt").read_text().splitlines()
    cows, sheep = (
        [path for path in images(shared, "msrc21") if (truth(path) == names.index(name)).mean() > 0.1]
        for name in ("cow", "sheep")
    )
    labeler = Labeler(names)
    for path in cows[::4][:5]:
        labeler.teach(path, read_image(path), truth(path))
    same, unseen, other = (labeler.label(read_image(path)) for path in (cows[1], sheep[0], images(shared, "blood")[0]))
    assert not same.unfamiliar and unseen.unfamiliar and other.unfamiliar
    assert unseen.confidence[truth(sheep[0]) == names.index("sheep")].mean() < 0.7 < 0.9 < same.confidence.mean()
