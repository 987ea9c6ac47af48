"""The command line. Each command imports what it needs when it runs, so that `--help` and the window start quickly."""

from __future__ import annotations

import difflib
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import BackboneUnavailable, LikewiseError
from . import labelling, projects, results, settings, windows
from .console import say

COMMANDS = {
    "demo": windows.demo,
    "label": labelling.label,
    "import": projects.import_labels,
    "export": projects.export,
    "evaluate": results.evaluate,
    "measure": results.measure,
    "tags": results.tags,
    "settings": settings.settings,
    "status": projects.status,
    "restore": projects.restore,
}

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
app.command("open", hidden=True)(windows.open_window)
for _name, _command in COMMANDS.items():
    app.command(_name)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"likewise {version('likewise')}")
        raise typer.Exit


@app.callback(subcommand_metavar="[FOLDER | COMMAND [ARGS]...]")
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Paint a few strokes, and the rest of the folder is labelled likewise.

    With no command, the window opens, on FOLDER if one is given.
    """


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit status: 0, 1 if anything failed, 2 for wrong usage, 130 if interrupted."""
    try:
        arguments = _with_command(sys.argv[1:] if arguments is None else arguments)
        return typer.main.get_command(app).main(arguments, "likewise", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        if os.environ.get("LIKEWISE_DEBUG"):
            raise
        say(f"Error: {_in_words(error)}")
        return getattr(error, "exit_code", 1)


def _with_command(arguments: list[str]) -> list[str]:
    """`likewise FOLDER` is short for `likewise open FOLDER`."""
    first = arguments[0] if arguments else "."
    if first in (*COMMANDS, "open", "-h", "--help", "--version"):
        return arguments
    if not first.startswith("-") and not Path(first).exists():
        guess = difflib.get_close_matches(first, COMMANDS, 1)
        hint = f"Did you mean `likewise {guess[0]}`?" if guess else "See `likewise --help`."
        raise LikewiseError(f"{first}: no such folder or command. {hint}")
    return ["open", *arguments]


def _in_words(error: Exception) -> str:
    if isinstance(error, BackboneUnavailable) and "--engine classic" not in str(error):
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
