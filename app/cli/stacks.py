"""`likewise stack`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .console import show


def stack(
    files: Annotated[list[Path], Argument(metavar="FILES...", help="Numbered files, or the folder that holds them.")],
    axis: Annotated[str, Option(metavar="Z|T", help="Z for sections, T for frames.")] = "Z",
    spacing: Annotated[float | None, Option(min=0, help="From one to the next: in --unit, or seconds for T.")] = None,
    pixel_size: Annotated[float | None, Option(min=0, help="In --unit, if the files don't give it.")] = None,
    unit: Annotated[str, Option(help="Such as nm, um or mm.")] = "um",
) -> None:
    """Say that numbered files are one stack or film, from now on."""
    from likewise.core.images import make_stack, open_image
    from likewise.core.images.numbered import loose_files

    chosen = loose_files(files[0]) if len(files) == 1 and files[0].is_dir() else files
    path = make_stack(chosen, axis, spacing=spacing, pixel_size=pixel_size, unit=unit)
    show(f"{path} makes them one stack of {open_image(path).planes:,} planes. Delete it to part them again.")
