"""Hierarchical image-region labelling via structured learning (McAuley, de Campos, Csurka and Perronnin, 2009)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .settings import HierarchySettings

if TYPE_CHECKING:
    from .engine import HierarchyEngine

__all__ = ["HierarchyEngine", "HierarchySettings"]


def __getattr__(name: str) -> type[HierarchyEngine]:
    """The engine is imported on first use, so that the window can name settings and regions without loading numba."""
    if name != "HierarchyEngine":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .engine import HierarchyEngine

    return HierarchyEngine
