"""The commands that open the window."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .. import launch
from . import options
from .console import finish, say
from .opening import working_on


def open_window(
    folder: Annotated[Path | None, Argument(metavar="[FOLDER]", help="A folder of images.")] = None,
    weights: options.Weights = None,
) -> int:
    """Open the window."""
    if weights:
        os.environ["LIKEWISE_WEIGHTS"] = str(weights.absolute())
    return launch.run(folder)


def demo(
    folder: Annotated[
        Path | None, Argument(metavar="[FOLDER]", help="A new folder for it. Default: in your user data folder.")
    ] = None,
    sample: Annotated[str, Option(help="Which one: regions, objects or volume.")] = "regions",
    window: Annotated[bool, Option(help="Without a window or a display, write masks and overlays.")] = True,
    engine: options.Engine = None,
    weights: options.Weights = None,
) -> int:
    """Open a sample project, in which a few labels on one image label the others."""
    from likewise.core.demo import demo_folder, make_demo
    from likewise.core.project import Project

    folder = folder or demo_folder(sample)
    make_demo(folder, sample)
    if window and launch.has_display():
        if engine:
            with Project(folder) as project:
                project.configure(engine=engine)
        return open_window(folder, weights)

    from likewise.core.batch import export_project

    if window:
        say("There is no display, so the demo is labelled without the window.")
    with working_on(folder, engine, weights) as work:
        for format, name in (("masks", "masks"), ("overlay", "overlays")):
            report = export_project(work.project, format, folder / name, labeler=work.labeler, progress=work.progress)
            work.failed.extend(report.failed)
    finish(f"Masks are in {folder / 'masks'}\nOverlays are in {folder / 'overlays'}", work.failed)
    return 0
