"""The engines by name: their settings, their identity, and building one. Only the last loads any kernels."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..cache import digest
from ..errors import LikewiseError
from ..features.backbone import BACKBONES, OFFLINE_BACKBONE, make_backbone
from .default.settings import DefaultSettings
from .hierarchy.settings import HierarchySettings
from .names import ENGINES
from .paper.settings import GreedySettings, PaperSettings

if TYPE_CHECKING:
    from .base import Engine, Setup

DEFAULTS = {
    "default": DefaultSettings(),
    "classic": DefaultSettings(features=OFFLINE_BACKBONE),
    "paper": PaperSettings(),
    "greedy": GreedySettings(),
    "hierarchy": HierarchySettings(),
}
REVISION = 13  # raised when any engine's encoded examples or results change, so that stored ones are redone
TILED = ("default", "classic")  # the others reason about an image as a whole


def engine_settings(name: str, overrides: Mapping[str, Any] | None = None) -> Any:
    """An engine's settings: a frozen dataclass with its defaults, except for `overrides`, which may come from JSON."""
    if name not in DEFAULTS:
        raise LikewiseError(f"There is no engine {name!r}. Choose from {', '.join(ENGINES)}.")
    given = {key: tuple(value) if isinstance(value, list) else value for key, value in (overrides or {}).items()}
    given.pop("channels", None)  # the Labeler's own, whatever the engine
    known = [field.name for field in dataclasses.fields(DEFAULTS[name])]
    if unknown := sorted(set(given) - set(known)):
        raise LikewiseError(f"The {name} engine has no setting {unknown[0]!r}. It has {', '.join(known)}.")
    if given.get("features", OFFLINE_BACKBONE) not in BACKBONES:
        raise LikewiseError(f"The features must be one of {', '.join(BACKBONES)}, not {given['features']!r}.")
    return dataclasses.replace(DEFAULTS[name], **given)


def default_settings(name: str) -> dict[str, Any]:
    return dataclasses.asdict(DEFAULTS[name])


def backbone_name(settings: Any) -> str:
    return getattr(settings, "features", OFFLINE_BACKBONE)


def engine_id(name: str, overrides: Mapping[str, Any] | None = None, weights: Path | str | None = None) -> str:
    """Names all that decides results apart from what is taught: engine, settings, weights, precision and revision."""
    settings = engine_settings(name, overrides)
    channels = sorted((overrides or {}).get("channels") or ())
    return digest(REVISION, name, settings, make_backbone(backbone_name(settings), weights).id, *channels)


def build(setup: Setup, settings: Any) -> Engine:
    if isinstance(settings, DefaultSettings):
        from .default.engine import DefaultEngine

        return DefaultEngine(setup, settings)
    if isinstance(settings, PaperSettings):
        from .paper.engine import PaperEngine

        return PaperEngine(setup, settings)
    from .hierarchy.engine import HierarchyEngine

    return HierarchyEngine(setup, settings)
