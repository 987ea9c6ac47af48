"""Yang et al., Local Label Descriptor for Example Based Semantic Image Labeling: presets `paper` and `greedy`."""

from .engine import PaperEngine
from .settings import GreedySettings, PaperSettings

__all__ = ["GreedySettings", "PaperEngine", "PaperSettings"]
