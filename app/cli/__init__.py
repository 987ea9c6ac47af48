"""The command line's entry point, which turns every failure into one line and an exit status."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path

from likewise.core.errors import BackboneUnavailable, LikewiseError

from .names import COMMANDS


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit status: 0, 1 if anything failed, 2 for wrong usage, 130 if interrupted."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if len(arguments) < 2 and all(word not in COMMANDS and Path(word).exists() for word in arguments):
            from .. import launch  # the window need not wait for the parser to load

            return launch.run(Path(arguments[0]) if arguments else None)
        from .commands import run

        _return_freed_memory()
        return run(arguments)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("LIKEWISE_DEBUG"):
            raise
        from .console import say

        say(f"Error: {_in_words(error)}")
        return getattr(error, "exit_code", 1)


def _return_freed_memory() -> None:
    """glibc keeps each thread's freed arrays for that thread alone, which nearly doubles a batch's peak memory."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in ((trim_threshold, 32 << 20), (mmap_threshold, 4 << 20), (arena_max, 2)):
            mallopt(option, value)


def _in_words(error: Exception) -> str:
    if isinstance(error, BackboneUnavailable):
        text = f"{str(error).rstrip('.')}. `--engine classic` works without it."
    elif isinstance(error, LikewiseError):
        text = str(error)
    elif describe := getattr(error, "format_message", None):  # typer's usage errors, whose class it keeps private
        text = f"{describe().rstrip('.')}. See `--help`."
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    elif isinstance(error, MemoryError):
        text = "Out of memory. A smaller --scale needs less."
    else:
        text = f"Unexpected {type(error).__name__}: {error}. Set LIKEWISE_DEBUG=1 for a traceback to report."
    return " ".join(text.splitlines())
