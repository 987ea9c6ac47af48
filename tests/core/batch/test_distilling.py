import numpy as np
import pytest
from PIL import Image

from likewise.core import batch
from likewise.core.arrays import no_progress
from likewise.core.batch import training
from likewise.core.batch.cluster import Cluster
from likewise.core.engine.decoder.model import Decoder
from likewise.core.features.classic import ClassicBackbone
from likewise.core.labeling import distilling

COUNT, ODD = 90, 89


def discs(seed):
    random, (rows, columns) = np.random.default_rng(seed), np.indices((64, 80))
    mask = np.any([np.hypot(rows - y, columns - x) < 11 for y, x in random.uniform(8, 60, (3, 2))], 0)
    return (60 + 120 * mask + random.normal(0, 5, mask.shape)).astype(np.uint8), mask.astype(np.uint8)


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Labels a folder that counts as big, and gives the report and the masks' accuracy. Its last image is odd."""
    for name, value in (("BIG_JOB", 80), ("STUDENT_STEPS", (150, 150))):
        monkeypatch.setattr(training, name, value)
    monkeypatch.setattr(distilling, "TILES", 30)
    monkeypatch.setenv("LIKEWISE_CACHE", str(tmp_path / "cache"))
    for folder, part, seeds in (("in", 0, range(COUNT)), ("examples", 0, (100, 101)), ("masks", 1, (100, 101))):
        (tmp_path / folder).mkdir()
        for seed in seeds:
            Image.fromarray(discs(seed)[part]).save(tmp_path / folder / f"{seed}.png")
    stripes = np.indices((64, 80))[1] // 2 % 2 * 200
    Image.fromarray(stripes.astype(np.uint8)).save(tmp_path / "in" / f"{ODD}.png")

    def run():
        taught = batch.from_examples(tmp_path / "examples", tmp_path / "masks", ["ground", "disc"], "classic", scale=1)
        report = batch.label_folder(taught, tmp_path / "in", tmp_path / "out", distil=True)
        masks = [np.array(Image.open(tmp_path / "out" / f"{seed}.png")) for seed in range(ODD)]
        return report, np.mean([mask == discs(seed)[1] for seed, mask in enumerate(masks)])

    return run


@pytest.fixture
def embedded(monkeypatch):
    """The views that reach the backbone."""
    views, embed = [], ClassicBackbone.embed
    monkeypatch.setattr(ClassicBackbone, "embed", lambda self, view: views.append(view) or embed(self, view))
    return views


def test_a_big_job_is_mostly_labelled_without_the_backbone_but_an_odd_image_is_not(job, embedded):
    report, accuracy = job()
    assert accuracy > 0.99 and any("distilled" in note for note in report.notes)
    assert len(embedded) < 0.7 * COUNT and any(np.abs(np.diff(view.pixels, axis=1)).mean() > 0.3 for view in embedded)
    assert not any("distilled" in note for note in job()[0].notes)  # nothing is left to do


def test_a_student_that_disagrees_is_not_used(job, embedded, monkeypatch):
    train = distilling.process.train
    monkeypatch.setattr(
        distilling.process, "train", lambda samples, n, classes, _, *a, **k: train(samples, n, classes, 1, *a, **k)
    )
    report, accuracy = job()
    assert accuracy > 0.99 and len(embedded) == COUNT + 2 and not any("distilled" in note for note in report.notes)


def test_a_cluster_s_workers_get_the_student(job, tmp_path):
    distributed = pytest.importorskip("distributed")
    taught = batch.from_examples(tmp_path / "examples", tmp_path / "masks", ["ground", "disc"], "classic", scale=1)
    student = distilling.Student(Decoder({"maps": np.array([0])}, np.arange(2)), [1.0], [[0.5]], 0.1, 2.0, 0.004)
    place = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **place) as local,
        Cluster(local.scheduler_address) as cluster,
        cluster.working_for(taught, no_progress) as (predictor, _),
    ):
        cluster.share_student(student)
        assert cluster._client.submit(lambda: predictor().labeler.student.to_bytes()).result() == student.to_bytes()
