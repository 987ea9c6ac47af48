"""Work on whole folders: labelling, importing and exporting. The window, the command line and scripts share it."""

from .exchange import PROJECT_FORMATS, check_format, export_project, import_into, survey_for
from .folders import label_folder, require_images
from .predictions import Outcome, confidence_of, fresh_items, label_all, label_image
from .tables import measure_project
from .teachers import MODEL_NAME, Teacher, from_examples, from_model, from_project, model_file

__all__ = [
    "MODEL_NAME",
    "PROJECT_FORMATS",
    "Outcome",
    "Teacher",
    "check_format",
    "confidence_of",
    "export_project",
    "fresh_items",
    "from_examples",
    "from_model",
    "from_project",
    "import_into",
    "label_all",
    "label_folder",
    "label_image",
    "measure_project",
    "model_file",
    "require_images",
    "survey_for",
]
