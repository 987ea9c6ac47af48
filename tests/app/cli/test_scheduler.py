"""`label --scheduler` with a real scheduler and worker processes, all on loopback."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

distributed = pytest.importorskip("distributed")

from likewise.core.batch.cluster import Cluster  # noqa: E402
from likewise.core.formats.exporting import Staged, WriteTask  # noqa: E402

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """A client, and the processes: the scheduler's, then two workers'."""
    home, processes = tmp_path / "cluster", []
    home.mkdir()

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
        processes.append(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for name in "01":
            start("worker", "--no-nanny", "--nthreads", "2", "--name", f"worker {name}", "--local-directory", name)
        with distributed.Client(scheduler_file=str(home / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_masks_equal_the_local_ones_even_when_a_worker_is_killed(desk, cluster, monkeypatch):
    client, processes = cluster
    monkeypatch.setattr("likewise.core.batch.cluster.CONNECT_SECONDS", 60)
    remote = "--scheduler", client.scheduler.address
    for number in range(24):
        desk.save(f"new/more/{number}.png", desk.scene(number % 9)[0])
    Path("new/cut.png").write_bytes(Path("new/2.png").read_bytes()[:2000])
    desk.save("masks/a.png", desk.scene(0)[1] | (desk.scene(8)[1] == 2) * np.uint8(255))
    desk.label(out="local")

    assert "cut.png: can't be read" in desk.label(*remote).error
    assert desk.files("out") == desk.files("local")
    logs = client.get_worker_logs().values()
    assert [sum("Likewise labels on CPU" in line for _, line in log) for log in logs] == [1, 1]
    assert "Up to date already: 26" in desk.label(*remote).out

    run, victim = Cluster._run, processes[1]

    def with_a_death(self, tasks):
        for number, outcome in enumerate(run(self, tasks)):
            if number == 3:
                victim.kill()
            yield outcome

    monkeypatch.setattr(Cluster, "_run", with_a_death)
    assert "cut.png" in desk.label(*remote, out="after a death").error
    assert desk.files("after a death") == desk.files("local")
    assert victim.wait()

    desk.project()  # an image's own labels travel with it
    for out, more in (("own here", ()), ("own there", remote)):
        desk.ok("label", "ex", "--project", "ex", "--quick", "--out", out, *more)
        assert desk.label(*more, images="ex", out=f"{out}/examples").status == 0
    assert desk.files("own here") == desk.files("own there")

    Path("film").mkdir(), Path("drawn").mkdir()  # the runs of planes on each side of its key frame are shared out
    pixels, truth = (np.stack(part) for part in zip(*map(desk.scene, range(1, 6)), strict=True))
    truth[[0, 1, 3, 4]] = 255
    for folder, array, axes in (("film", pixels, "TYXS"), ("drawn", truth, "TYX")):
        tifffile.imwrite(f"{folder}/f.tif", array, imagej=True, metadata={"axes": axes})
    for out, more in (("film here", ()), ("film there", remote)):
        ran = desk.label(*more, "--examples", "film", "drawn", images="film", out=out)
        assert ran.status == 0 and "most needs a label" in ran.err
    assert np.array_equal(*(tifffile.imread(f"film {place}/f.tif") for place in ("here", "there")))

    victim = processes[0]
    monkeypatch.setattr("likewise.core.batch.cluster.CONNECT_SECONDS", 3)
    monkeypatch.setattr("likewise.core.batch.cluster.IN_FLIGHT", 4)
    assert "was lost. Run again" in desk.label(*remote, out="resumed").error
    assert "Up to date already" in desk.label(out="resumed").out and desk.files("resumed") == desk.files("local")


def test_images_that_shared_a_worker_with_a_deadly_one_are_done_and_it_is_named(tmp_path):
    def innocent(path):
        """The first time, it is still running when the deadly one strikes."""
        if not (tmp_path / "struck").exists():
            (tmp_path / "running").touch()
            time.sleep(100)
        path.touch()

    def deadly(_):
        while not (tmp_path / "running").exists():
            time.sleep(0.01)
        (tmp_path / "struck").touch()
        os._exit(1)

    tasks = [WriteTask(0, "good.png", innocent, tmp_path), WriteTask(1, "bad.png", deadly, tmp_path)]
    sizes = {"n_workers": 1, "threads_per_worker": 2, "scheduler_kwargs": {"allowed_failures": 0}}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **sizes) as local,
        Cluster(local.scheduler_address) as cluster,
    ):
        outcomes = dict(cluster._run(tasks))
    assert isinstance(outcomes[0], Staged) and outcomes[1].startswith("bad.png: it kills worker after worker")


def test_an_unreachable_scheduler_is_an_error_before_any_work(desk):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        ran = desk.label("--scheduler", address)
    assert f"No dask scheduler answers at {address}" in ran.error and len(ran.err.splitlines()) == 1
    assert not Path("out").exists()
