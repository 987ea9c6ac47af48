"""Help that saves gestures: where to look next, smart click, find my mistakes, when to stop, and review."""

from .accuracy import Accuracy, accuracy_history, estimate_accuracy
from .boxes import BoxOutlines, outline_boxes
from .doubt import doubtful_regions
from .gallery import object_entries, rank_objects
from .mistakes import Suspect, dismiss_mistake, find_mistakes, fix_mistake
from .ranking import rank_images
from .review import awaits_review, review_queue
from .sam import SamSelector
from .selection import Click, Selection, Selector
from .smart import SmartSelector

__all__ = [
    "Accuracy",
    "BoxOutlines",
    "Click",
    "SamSelector",
    "Selection",
    "Selector",
    "SmartSelector",
    "Suspect",
    "accuracy_history",
    "awaits_review",
    "dismiss_mistake",
    "doubtful_regions",
    "estimate_accuracy",
    "find_mistakes",
    "fix_mistake",
    "object_entries",
    "outline_boxes",
    "rank_images",
    "rank_objects",
    "review_queue",
]
