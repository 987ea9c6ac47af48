"""Labelling without a window: images, engines, projects and formats."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arrays import Box
    from .errors import LikewiseError
    from .images import open_image, read_image
    from .labeling.labeler import Labeler
    from .labeling.model_file import load_model, save_model
    from .labeling.result import Result

__all__ = ["Box", "Labeler", "LikewiseError", "Result", "load_model", "open_image", "read_image", "save_model"]

_HOMES = {
    "Box": ".arrays",
    "Labeler": ".labeling.labeler",
    "LikewiseError": ".errors",
    "Result": ".labeling.result",
    "load_model": ".labeling.model_file",
    "open_image": ".images",
    "read_image": ".images",
    "save_model": ".labeling.model_file",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the window and `--help` don't wait for the engine's libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
