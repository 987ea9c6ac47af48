"""Engine settings as they are typed, and `likewise settings`."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from likewise.core.errors import LikewiseError

from . import options
from .console import show
from .opening import existing, require_saved

if TYPE_CHECKING:
    from likewise.core.project import Project

_TRUTHS = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", tuple: "numbers with commas between"}


def settings(
    folder: options.Folder,
    engine: options.Engine = None,
    scale: Annotated[
        float | None, Option(metavar="S", help="The working scale. With 0, it is chosen from the labels.")
    ] = None,
    others: options.Settings = None,
    no_model: Annotated[bool, Option("--no-model", help="Stop learning from an imported model.")] = False,
) -> None:
    """Show or change a project's engine and its settings."""
    from likewise.core.labeling.labeler import Labeler

    changing = bool(engine or others or no_model or scale is not None)
    with existing(folder, read_only=not changing) as project:
        if no_model:
            project.configure(model=None)
        if changing:
            configure(project, engine, scale, others or [])
            require_saved(project)
        now = project.settings
    seeded = ", seeded by a model" if now.model else ""
    show(f"Engine {now.engine}{seeded}. Working scale: {now.scale or 'from the labels'}.")
    for name, value in (Labeler(["any"], now.engine).settings | dict(now.options)).items():
        show(f"{name}={','.join(map(str, value)) if isinstance(value, tuple | list) else str(value).lower()}")


def configure(project: "Project", engine: str | None, scale: float | None, pairs: list[str]) -> None:
    """Change what was given, and only if the engine takes all of it."""
    from likewise.core.labeling.labeler import Labeler

    now = project.settings
    engine = engine or now.engine
    if now.model and (engine != now.engine or pairs or scale):
        raise LikewiseError(f"{project.folder}: its model sets the engine ({now.engine}), the settings and the scale.")
    stored = now.options_for(engine)
    chosen, scale = stored | parsed(pairs, engine), now.scale if scale is None else scale or None
    Labeler(["any"], engine, settings=chosen, scale=scale)
    project.configure(engine=engine, options=chosen, scale=scale)


def parsed(pairs: list[str], engine: str) -> dict[str, Any]:
    """Each NAME=VALUE with its value in the type of the engine's own. Unknown names are left for it to refuse."""
    from likewise.core.labeling.labeler import Labeler

    defaults = Labeler(["any"], engine).settings if pairs else {}
    chosen = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise BadParameter(f"--set takes NAME=VALUE, not {pair!r}")
        default = (defaults | {"channels": (1,)}).get(name := name.replace("-", "_"), "")
        try:
            chosen[name] = () if (name, text) == ("channels", "all") else _like(default, text)
        except (KeyError, ValueError) as error:
            raise BadParameter(f"the setting {name} takes {_KINDS[type(default)]}, not {text!r}") from error
    return chosen


def _like(default: Any, text: str) -> Any:
    if isinstance(default, bool):
        return _TRUTHS[text.lower()]
    if isinstance(default, tuple):
        return tuple(_like(default[0], part) for part in text.strip("()[]").split(","))
    if isinstance(default, int | float):
        if not math.isfinite(number := type(default)(text)):
            raise ValueError(text)
        return number
    return text
