"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from likewise.core.engine.names import ENGINES

Folder = Annotated[Path, Argument(metavar="FOLDER", help="A folder of images, with its project.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where to write. Only Likewise's own unchanged files are replaced.")]
Engine = Annotated[str | None, Option(metavar="NAME", help=f"One of {', '.join(ENGINES)}. A project has its own.")]
Weights = Annotated[Path | None, Option(metavar="DIR", help="A folder with DINOv2-S's model.safetensors.")]
Unlabelled = Annotated[
    int | None, Option(metavar="VALUE", help="The mask value that means unlabelled. With 0, 1 is the first class.")
]
Rejected = Annotated[bool, Option("--rejected", help="Also the images that were rejected in review.")]
Reviewed = Annotated[bool, Option("--reviewed", help="Only images that a person painted or accepted in full.")]
Frames = Annotated[bool, Option("--frames", help="A mask file for each frame of a film or plane of a stack.")]
Grey = Annotated[bool, Option("--grey", help="Write masks as plain grey ids, without a palette.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting of the engine. May be repeated.")
]
CLASSES_HELP = "A text file with one class name a line, or another tool's class table."


def class_mapping(pairs: list[str] | None) -> dict[str, str | None]:
    """From the values of --map."""
    if wrong := [pair for pair in pairs or () if "=" not in pair]:
        raise BadParameter(f"--map takes THEIRS=OURS, not {wrong[0]!r}")
    return {theirs.strip(): ours.strip() or None for theirs, ours in (pair.rsplit("=", 1) for pair in pairs or ())}
