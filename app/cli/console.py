"""What the commands print. Results go to standard output; progress, notes and errors to standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

if TYPE_CHECKING:
    from likewise.core.arrays import Progress
    from likewise.core.formats import Report
    from likewise.core.labeling.labeler import Labeler

LOG_SECONDS = 5  # between lines of progress, when they go to a file


def say(text: str) -> None:
    _write(text, sys.stderr)


def show(text: str) -> None:
    _write(text, sys.stdout)


def _write(text: str, stream: TextIO) -> None:
    """A name that the terminal's encoding lacks is escaped."""
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text, and the others are numbers."""
    from rich.cells import cell_len

    lines = [header, *rows]
    widths = [max(cell_len(line[column]) for line in lines) for column in range(len(header))]
    for name, *numbers in lines:
        cells = (number.rjust(width) for number, width in zip(numbers, widths[1:], strict=True))
        show("  ".join([name + " " * (widths[0] - cell_len(name)), *cells]))


def say_engine(labeler: Labeler, elsewhere: str = "") -> None:
    """Loads the backbone, so that a lack of it stops the command before anything is written."""
    say(f"Engine {labeler.engine} on {elsewhere or labeler.device}, at working scale {labeler.scale:.3g}.")


def finish(summary: str, failed: Iterable[str] = ()) -> None:
    """Name what was left out, and exit with status 1 if anything was."""
    failed = list(dict.fromkeys(failed))
    for line in failed:
        say(f"Error: {line}")
    show(f"{summary} {len(failed):,} left out." if failed else summary)
    if failed:
        raise typer.Exit(1)


def unfamiliar_line(name: str) -> str:
    return f"Unfamiliar: {name} is unlike all that was taught, so check its labels."


def finish_files(report: Report, out: Path, failed: Iterable[str] = ()) -> None:
    for note in report.notes:
        say(note)
    for name in report.unfamiliar:
        say(unfamiliar_line(name))
    count = len(report.written)
    written = " and ".join(report.written) if 0 < count < 3 else f"{count:,} files"
    kept = f" Up to date already: {len(report.kept):,}." if report.kept else ""
    finish(f"Wrote {written} to {out}.{kept}", [*failed, *report.failed])


@contextmanager
def progress_shown() -> Iterator[Progress]:
    """A bar for each kind of work on a terminal, and a line now and then elsewhere."""
    if not sys.stderr.isatty():
        yield _logger()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn()
    display = bars.Progress(*columns, bars.TimeRemainingColumn(), console=Console(stderr=True), transient=True)
    tasks: dict[str, bars.TaskID] = {}

    def report(what: str, done: int, total: int) -> None:
        if what not in tasks:
            tasks[what] = display.add_task(what)
        for task in display.tasks:  # a bar on its last piece is done once another moves
            if task.id != tasks[what] and task.completed + 1 >= (task.total or 0):
                display.update(task.id, visible=False)
        display.update(tasks[what], completed=done, total=total or None, visible=True)

    with display:
        yield report


def _logger() -> Progress:
    last = time.monotonic()

    def report(what: str, done: int, total: int) -> None:
        nonlocal last
        if what and time.monotonic() - last > LOG_SECONDS:
            last = time.monotonic()
            say(f"{what}: {done:,} of {total:,}" if total else what)

    return report
