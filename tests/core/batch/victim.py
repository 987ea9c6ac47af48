"""For each line of input, forks a process that works on a project and is killed at a random moment.

A line is a JSON list of steps and a fraction. The process dies in the last step, after that fraction of the time
which an earlier step of its kind took. SIGALRM has no handler, so the system ends it as SIGKILL would.
"""

import json
import os
import signal
import sys
import time

from likewise.core.arrays import Box
from likewise.core.batch import export_project, import_into, survey_for
from likewise.core.project import Project


def work(steps, fraction):
    project, seconds = Project("images"), {}
    project.refresh()
    for number, (kind, *values) in enumerate(steps, 1):
        if number == len(steps):
            signal.setitimer(signal.ITIMER_REAL, 1e-5 + fraction * seconds[kind])
        start = time.perf_counter()
        if kind == "paint":
            project.paint(values[0], Box(*values[1]), None, values[2])
        elif kind == "undo":
            project.undo()
        elif kind == "import":
            assert not import_into(project, survey_for(project, values[0]), replace=True).failed
        elif kind == "export":
            assert not export_project(project, values[0], "out").failed
        else:
            project.close()
            project = Project("images")
        assert not project.unsaved
        seconds[kind] = time.perf_counter() - start
        os.write(1, b".")
    signal.pause()


for line in sys.stdin:
    if not (child := os.fork()):
        work(*json.loads(line))
    print(f" {os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}", flush=True)
