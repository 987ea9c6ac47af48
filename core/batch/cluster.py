"""Runs an export's tasks on dask.distributed. Importing this needs the `cluster` extra."""

from __future__ import annotations

import logging
import operator
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, TypeVar

from ..arrays import Progress
from ..errors import LikewiseError
from ..formats.exporting import Outcome, Runner, WriteTask
from ..labeling.distilling import Student
from ..labeling.model_file import load_model, model_bytes
from .file_prediction import FilePrediction
from .predictor import Predictor, PredictorOf
from .supervision import MODEL_NAME, Supervision

try:
    from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker
except ImportError as error:
    raise LikewiseError(
        '--scheduler needs dask.distributed: in Likewise\'s folder, pip install ".[cluster]"'
    ) from error

Task = TypeVar("Task", bound=Callable[[], Any])

CONNECT_SECONDS = 3
STACK_TASKS = 64  # at most, for one stack, since each carries all of its known labels
IN_FLIGHT = 2000  # tasks that the scheduler knows of at once, so that its memory doesn't grow with the folder


class Cluster:
    """A connection to a scheduler whose workers see the images and the output folder at the same paths as we do.

    `weights` is a folder of DINOv2's weights as the workers see it. Without it they find their own.
    """

    def __init__(self, address: str, weights: Path | None = None) -> None:
        self.address, self._weights = address, weights and weights.absolute()
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise LikewiseError(f"No dask scheduler answers at {address}. Is `dask scheduler` running?") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._client.close()

    @contextmanager
    def working_for(self, supervision: Supervision, progress: Progress) -> Iterator[tuple[PredictorOf, Runner]]:
        """The scheduler gives what was taught to each worker once, also to those that join later."""
        name = self._plugin = f"likewise-{uuid.uuid4().hex}"
        model = _ModelPlugin(
            model_bytes(supervision.labeler, [entry.colour for entry in supervision.classes]), self._weights
        )
        try:
            while not self._client.nthreads():
                progress("Waiting for a worker", 0, 0)
                time.sleep(0.2)
            self._client.register_plugin(model, name=name)
            yield partial(_worker_predictor, name), self._run
        except (OSError, CancelledError) as error:
            raise LikewiseError(f"The scheduler at {self.address} was lost. Run again to resume.") from error
        except ImportError as error:
            raise LikewiseError(f"A worker lacks this version of Likewise ({error}).") from error
        finally:
            if self._client.status == "running":
                with suppress(OSError, ValueError):
                    self._client.unregister_worker_plugin(name)

    def share_student(self, student: Student) -> None:
        """With the workers that are there now. One that joins later uses the full model."""
        self._client.run(_give_student, self._plugin, student.to_bytes())

    def predict_planes(self, stacks: list[FilePrediction], progress: Progress) -> None:
        """Each chain of planes goes to one worker. What is left undone is tried again when its file is written."""
        tasks = []
        for stack in stacks:
            chains = stack.order.chains()
            shares = (list(chain.from_iterable(chains[first::STACK_TASKS])) for first in range(STACK_TASKS))
            tasks += [partial(stack.predict, planes) for planes in shares if planes]
        for done, _ in enumerate(self._submitted(tasks, IN_FLIGHT, []), 1):
            progress("Labelling planes", done, len(tasks))

    def _run(self, tasks: list[WriteTask]) -> Iterator[Outcome]:
        """A dying worker casts suspicion on all that it was running, so those tasks are tried again one at a time."""
        suspects: list[WriteTask] = []
        yield from self._submitted(tasks, IN_FLIGHT, suspects)
        deadly: list[WriteTask] = []
        yield from self._submitted(suspects, 1, deadly)
        for task in deadly:
            yield task.number, f"{task.subject}: it kills worker after worker, perhaps for lack of memory."

    def _submitted(self, tasks: list[Task], at_once: int, killed: list[Task]) -> Iterator[Any]:
        """The outcomes of the tasks, in any order. Those whose workers kept dying are added to `killed`."""
        by_key = {f"label-{uuid.uuid4().hex}": task for task in tasks}
        futures = (self._client.submit(operator.call, task, key=key) for key, task in by_key.items())
        running: Any = as_completed(list(islice(futures, at_once)), loop=self._client.loop)
        for future in running:
            try:
                yield future.result()
            except KilledWorker:
                killed.append(by_key[future.key])
            running.update(list(islice(futures, 1)))


class _ModelPlugin(WorkerPlugin):
    """A model file's bytes, loaded by the worker's first task."""

    def __init__(self, content: bytes, weights: Path | None) -> None:
        self._content, self._weights = content, weights
        self._shared: Predictor | None = None
        self.student: Student | None = None

    def setup(self, worker: Any) -> None:
        self._loading = threading.Lock()

    def shared(self) -> Predictor:
        with self._loading:
            if self._shared is None:
                with tempfile.TemporaryDirectory(prefix="likewise-") as folder:
                    (Path(folder) / MODEL_NAME).write_bytes(self._content)
                    labeler, _ = load_model(Path(folder) / MODEL_NAME, weights=self._weights)
                logging.getLogger("distributed.worker").info("Likewise labels on %s", labeler.device)
                self._shared, self._content = Predictor(labeler), b""
            self._shared.labeler.student = self.student
            return self._shared


def _give_student(name: str, content: bytes, dask_worker: Any) -> None:
    dask_worker.plugins[name].student = Student.from_bytes(content)


def _worker_predictor(name: str) -> Predictor:
    model = get_worker().plugins[name]
    assert isinstance(model, _ModelPlugin)
    return model.shared()
