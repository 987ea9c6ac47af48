"""The `default` and `classic` presets: exemplars, a learned per-pixel term, and the convex objective over segments."""

from .engine import DefaultEngine, DefaultSettings

__all__ = ["DefaultEngine", "DefaultSettings"]
