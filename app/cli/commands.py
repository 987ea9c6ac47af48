"""The list of commands. Each imports what it needs when it runs, so that `--help` is quick."""

import difflib
from pathlib import Path
from typing import Annotated

import typer

from likewise.core.errors import LikewiseError

from . import labelling, merging, projects, results, settings, stacks, windows
from .names import COMMANDS

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
app.command("open", hidden=True)(windows.open_window)
app.command()(windows.demo)
app.command()(labelling.label)
app.command("import")(projects.import_labels)
app.command()(projects.export)
app.command()(projects.outline)
app.command()(merging.merge)
app.command()(results.evaluate)
app.command()(results.measure)
app.command()(results.tags)
app.command()(settings.settings)
app.command()(projects.status)
app.command()(projects.undo)
app.command()(projects.restore)
app.command()(stacks.stack)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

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


def run(arguments: list[str]) -> int:
    try:
        return typer.main.get_command(app).main(_with_command(arguments), "likewise", standalone_mode=False) or 0
    except typer.Abort as error:
        raise KeyboardInterrupt from error


def _with_command(arguments: list[str]) -> list[str]:
    """`likewise FOLDER` is short for `likewise open FOLDER`."""
    first = arguments[0]
    if first in (*COMMANDS, "open", "-h", "--help", "--version"):
        return arguments
    if not first.startswith("-") and not Path(first).exists():
        guess = difflib.get_close_matches(first, COMMANDS, 1)
        hint = f"Did you mean `likewise {guess[0]}`?" if guess else "See `likewise --help`."
        raise LikewiseError(f"{first}: no such folder or command. {hint}")
    return ["open", *arguments]
