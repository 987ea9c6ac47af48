"""Training in a child process. Stopping it is immediate, and all of its memory goes back when it ends."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain
from typing import TypeVar

import numpy as np

from ...arrays import Progress
from ...cache import Arrays
from ...errors import LikewiseError
from .samples import Sample

TRAINING = "Training the decoder"
NICENESS = 19

T = TypeVar("T")


def train(
    samples: Iterable[Sample], count: int, classes: np.ndarray, steps: int, progress: Progress, *, background: bool
) -> list[Arrays]:
    """What `training.train` yields for `count` samples. In the `background` it gets only idle time."""
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0) | background * getattr(subprocess, "IDLE_PRIORITY_CLASS", 0)
    command, done, weights = [sys.executable, "-P", "-m", f"{__package__}.training"], 0, []
    with tempfile.TemporaryFile() as log, ThreadPoolExecutor(1, "likewise-decoder") as pool:
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment, creationflags=flags
        )
        assert child.stdin and child.stdout

        def finished(future: Future[T]) -> T:
            while not wait([future], 0.1).done:
                progress(TRAINING, done, steps)
            return future.result()

        try:
            if background and hasattr(os, "setpriority"):
                os.setpriority(os.PRIO_PROCESS, child.pid, NICENESS)
            for item in chain([(count, classes, steps)], samples):
                finished(pool.submit(pickle.dump, item, child.stdin))
            finished(pool.submit(child.stdin.close))
            while len(weights) < 2:
                if isinstance(reply := finished(pool.submit(pickle.load, child.stdout)), int):
                    progress(TRAINING, done := reply, steps)
                else:
                    weights.append(reply)
            return weights
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            status = child.wait()
            log.seek(0)
            said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            cause = said if status == 1 else f"its process was stopped (status {status}), perhaps for lack of memory"
            raise LikewiseError(f"The decoder can't be trained: {cause}") from error
        finally:
            child.kill()
            with contextlib.suppress(OSError), child:  # which closes the pipes, and waits for it
                pass
