import numpy as np
import pytest

from likewise.app.jobs import training
from likewise.core.labeling import decoding


@pytest.fixture
def mark(taught, monkeypatch):
    """The decoder's mark, switched on. A short training is given half of the say, whatever the labels show."""
    monkeypatch.setattr(training, "PAUSE_MILLISECONDS", 50)
    monkeypatch.setattr(decoding, "STEPS", 30)
    monkeypatch.setattr(decoding, "SHARES", (0.5,))
    monkeypatch.setattr(decoding, "REVISION", "short")
    monkeypatch.setattr("likewise.core.engine.decoder.process.NICENESS", 0)
    taught.key("Return")  # the decoder needs a mask
    taught.settle()
    mark = taught.window.status.decoder
    assert mark.isVisible() and mark.text() == "Decoder off"
    taught.press(mark)
    taught.wait(lambda: mark.training.percent is not None)
    return mark


def test_it_trains_in_a_pause_takes_over_and_is_kept_until_switched_off(taught, mark):
    before = taught.session.result
    taught.key("1")
    taught.drag((30, 10), (32, 60))
    assert mark.training.percent is not None and taught.session.result is not before  # painting goes on meanwhile
    taught.wait(lambda: mark.training.in_use)
    taught.settle()
    shown = taught.session.result
    assert taught.project.predictions.decoder_id and (shown.labels[:40] == 0).mean() > 0.95
    taught.press(mark)
    taught.wait(lambda: mark.text() == "Decoder off")
    assert taught.project.predictions.decoder_id is None and not taught.bench.commands["decoder"].isChecked()
    assert not np.array_equal(taught.session.result.probabilities, shown.probabilities)


def test_undoing_labels_stops_the_training(taught, mark):
    taught.key("Ctrl+Z")
    taught.wait(lambda: not mark.training.worker.jobs, 30)
    assert mark.training.percent is None and taught.project.predictions.decoder_id is None
