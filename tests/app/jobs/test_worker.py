import threading

import pytest

from likewise.app.jobs.worker import Job, Priority, Worker


@pytest.fixture
def worker(qapp):
    worker = Worker("test")
    yield worker
    worker.cancel()
    worker.close()
    assert worker.join(60)


def test_a_newer_job_with_the_same_key_replaces_the_running_one(worker, qtbot):
    running, replaced, answers = threading.Event(), threading.Event(), []
    worker.submit(Job(lambda: running.set() or replaced.wait(), answers.append, key="view"))
    running.wait()
    worker.submit(Job(lambda: "newer", answers.append, key="view"))
    replaced.set()
    qtbot.waitUntil(lambda: not worker.jobs)
    assert answers == ["newer"]


@pytest.mark.parametrize(("resumes", "expected"), [(True, "a!b"), (False, "a!ab")])
def test_a_batch_gives_way_and_then_finishes(worker, qtbot, resumes, expected):
    running, urgent, log = threading.Event(), threading.Event(), []

    def steps():
        log.append("a")
        running.set()
        urgent.wait()
        yield
        log.append("b")

    def reporting():
        for _ in steps():
            worker.progress("", 1, 2)

    worker.submit(Job(steps if resumes else reporting, priority=Priority.BATCH))
    running.wait()
    worker.submit(Job(lambda: log.append("!"), priority=Priority.VIEW))
    urgent.set()
    qtbot.waitUntil(lambda: not worker.jobs)
    assert "".join(log) == expected


def test_a_batch_that_gave_way_finishes_even_if_the_urgent_job_is_cancelled_meanwhile(worker, qtbot):
    running, submitted, urgent, answers = threading.Event(), threading.Event(), Job(lambda: None), []

    def batch():
        running.set()
        submitted.wait()
        try:
            worker.progress("", 1, 2)
        finally:
            urgent.cancel()
        return "exported"

    worker.submit(Job(batch, answers.append, priority=Priority.BATCH))
    running.wait()
    worker.submit(urgent)
    submitted.set()
    qtbot.waitUntil(lambda: not worker.jobs)
    assert answers == ["exported"]
