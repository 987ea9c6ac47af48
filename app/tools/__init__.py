"""The tools that the pointer can hold, in the order of the tool bar."""

from .base import Tool
from .brushes import Brush, Eraser, Ignore, SegmentBrush
from .clicks import Fill, Inspect, Picker, ShowInfluence
from .objects import CutObjects, DeleteObjects, MergeObjects, SelectObjects
from .outlines import AcceptRegion, Lasso, PolygonTool, Withdraw

TOOLS: tuple[type[Tool], ...] = (
    Brush, Eraser, SegmentBrush, Fill, PolygonTool, Lasso, Picker, AcceptRegion, Withdraw, Ignore, Inspect,
    ShowInfluence, SelectObjects, DeleteObjects, CutObjects, MergeObjects,
)  # fmt: skip
