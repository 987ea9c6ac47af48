import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest

from likewise.core import Labeler, LikewiseError, load_model, save_model
from likewise.core.engine.decoder import model
from likewise.core.engine.decoder.model import Decoder
from likewise.core.errors import Cancelled
from likewise.core.labeling import decoding

CLASSES, STEPS = ("ground", "upper", "lower"), 120


def bars(seed):
    """Bars of one colour, whose upper and lower halves are different classes."""
    random, labels = np.random.default_rng(seed), np.zeros((96, 128), np.int16)
    for top in range(4, 90, 16):
        for left in random.integers(0, 14, 4) + np.arange(4) * 32:
            labels[top : top + 9, left : left + 4], labels[top : top + 9, left + 4 : left + 8] = 1, 2
    labels = np.roll(labels, random.integers(16), 0).T.copy()
    return (60 + 120 * (labels > 0) + random.normal(0, 6, labels.shape)).astype(np.uint8), labels


def taught(classes=CLASSES):
    labeler = Labeler(classes, "classic", scale=1)
    for seed in range(5):
        labeler.teach(seed, *bars(seed))
    return labeler


def accuracy(labeler):
    image, truth = bars(9)
    return (labeler.label(image).labels == truth)[truth > 0].mean()


@pytest.fixture
def trained():
    """Only the first test waits for it: the others find it in the cache."""
    labeler = taught()
    labeler.train(STEPS)
    return labeler


def test_it_learns_what_the_instant_learner_cannot_and_the_exemplars_still_explain(trained):
    instant = taught()
    assert accuracy(trained) > max(0.95, accuracy(instant) + 0.03)
    assert trained.trained and not instant.trained and trained.fingerprint != instant.fingerprint
    result = trained.label(bars(9)[0])
    assert result.candidates(40, 40)[1] and np.allclose(result.probabilities.sum(2), 1, atol=1e-4)
    assert "jax" not in sys.modules


def test_it_counts_while_labels_are_added_and_not_once_any_is_undone(trained):
    (image, labels), part = bars(0), np.arange(96) < 48
    trained.teach("more", *bars(7))
    assert trained.decoders_in_use and not trained.trained
    for changed in (np.where(part, labels, -1), np.where(part, labels, 0)):
        trained.teach(0, image, changed)
        assert not trained.decoders_in_use
    trained.teach(0, image, labels)
    assert trained.decoders_in_use
    trained.forget(1)
    trained.decoder, with_decoder = None, trained.label(image).probabilities
    assert np.array_equal(with_decoder, trained.label(image).probabilities)


def test_a_new_stroke_wins_over_it_at_once(trained):
    image, truth = bars(9)
    trained.label(image)
    stroke = np.full_like(truth, -1)
    stroke[22:27, 30:60] = np.where(truth[22:27, 30:60] == 0, 1, -1)
    trained.teach("new", image, stroke)
    first, *_, settled = trained.steps(image, fixed=stroke)
    around = (stroke < 0) & (truth == 0)
    assert trained.decoders_in_use and all(
        (r.labels == 1)[20:29, 28:62][around[20:29, 28:62]].mean() > 0.2 for r in (first, settled)
    )


def test_a_decoder_that_does_not_help_gets_no_share(trained, monkeypatch):
    reversed_classes = trained.decoder.weights | {
        name: -trained.decoder.weights[name] for name in ("kernel10", "kernel15")
    }
    monkeypatch.setattr(decoding.process, "train", lambda *_, **__: [reversed_classes] * 2)
    trained.train(1)
    assert trained.trained and not trained.decoders_in_use and accuracy(trained) == accuracy(taught())


def test_a_model_file_keeps_it_and_more_teaching_keeps_the_old_classes(trained, tmp_path):
    save_model(trained, tmp_path / "m", [(0, 0, 0)] * 3)
    loaded, image = load_model(tmp_path / "m")[0], bars(0)[0]
    assert loaded.trained and np.array_equal(loaded.label(image).probabilities, trained.label(image).probabilities)
    seeded = Labeler((*CLASSES, "bright"), "classic")
    seeded.seed(loaded)
    spots = (np.indices((128, 96)) // 16 % 2).prod(0)
    seeded.teach("new", (60 + 195 * spots).astype(np.uint8), 3 * spots)
    seeded.train(20)
    assert accuracy(seeded) > 0.9
    assert (seeded.label((60 + 195 * spots.T).astype(np.uint8)).labels == 3 * spots.T).mean() > 0.9


def test_a_stored_decoder_serves_another_labeler_and_damage_is_noticed(trained):
    content, other = trained.decoder.to_bytes(), taught((*CLASSES, "added"))
    other.decoder = Decoder.from_bytes(content)
    assert accuracy(other) == accuracy(trained)
    with pytest.raises(LikewiseError, match="damaged"):
        Decoder.from_bytes(content[:50_000] + bytes(100) + content[50_100:])


def test_bands_of_a_big_view_agree_with_the_whole(trained, monkeypatch):
    [(_, view, tokens)] = trained.features(np.tile(bars(9)[0], (3, 1))[:-3, :-5])
    whole = trained.decoder.logits(view, tokens)
    monkeypatch.setattr(model, "BAND", 1)
    assert np.abs(trained.decoder.logits(replace(view, key="again"), tokens) - whole).max() < 0.1 * model.UNIT


def test_cancelling_ends_the_child_process():
    def progress(what, done, total):
        if what == "Training the decoder":
            raise Cancelled

    labeler, before = taught(), psutil.Process().children()
    labeler.progress = progress
    with pytest.raises(Cancelled):
        labeler.train()
    assert psutil.Process().children() == before and labeler.decoder is None


def test_strokes_alone_train_no_decoder_since_they_cannot_show_that_it_helps(scenes):
    labeler, (image, truth) = scenes.taught(()), scenes.make(0)
    labeler.teach("strokes", image, scenes.strokes(truth))
    labeler.train()
    assert labeler.trained and labeler.decoder is None
    labeler.teach("mask", *scenes.make(1))
    assert not labeler.trained
