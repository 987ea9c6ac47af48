"""The engines by name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..errors import LikewiseError

if TYPE_CHECKING:
    from .base import Engine, Setup

ENGINES = ("default", "classic", "paper", "greedy", "hierarchy")
REVISION = 8  # raised when any engine's lessons or results change, so that cached ones are redone
TILED = ("default", "classic")  # the others reason about an image as a whole


def build(name: str, setup: Setup, overrides: Mapping[str, Any]) -> tuple[Engine, Any]:
    """An engine and its settings."""
    engine, settings = _preset(name)
    settings = _adjusted(name, settings, overrides)
    return engine(setup, settings), settings


def default_settings(name: str) -> dict[str, Any]:
    """An engine's settings by name, before any override."""
    return dataclasses.asdict(_preset(name)[1])


def _preset(name: str) -> tuple[Callable[[Setup, Any], Engine], Any]:
    """Each engine is imported only when asked for, since its kernels take time to load."""
    if name in TILED:
        from .default import DefaultEngine, DefaultSettings

        return DefaultEngine, DefaultSettings(features="classic" if name == "classic" else "dinov2")
    if name in ("paper", "greedy"):
        from .paper import GreedySettings, PaperEngine, PaperSettings

        return PaperEngine, PaperSettings() if name == "paper" else GreedySettings()
    if name == "hierarchy":
        from .hierarchy.engine import HierarchyEngine
        from .hierarchy.settings import HierarchySettings

        return HierarchyEngine, HierarchySettings()
    raise LikewiseError(f"There is no engine {name!r}. Choose from {', '.join(ENGINES)}.")


def _adjusted(name: str, settings: Any, overrides: Mapping[str, Any]) -> Any:
    known = [field.name for field in dataclasses.fields(settings)]
    if unknown := sorted(set(overrides) - set(known)):
        raise LikewiseError(f"The {name} engine has no setting {unknown[0]!r}. It has {', '.join(known)}.")
    return dataclasses.replace(settings, **overrides)
