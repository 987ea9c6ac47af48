"""Work on whole folders: labelling, importing and exporting. The window, the command line and scripts share it."""

from .exchange import conflicts, import_into, survey_for
from .exporting import PROJECT_FORMATS, check_format, export_project
from .folders import label_folder, require_images
from .predictions import Outcome, label_all
from .project_labeler import ProjectLabeler, confidence_of
from .supervision import MODEL_NAME, Supervision, from_examples, from_model, from_project, model_file
from .tables import measure_project
from .training import model_note, train_for

__all__ = [
    "MODEL_NAME",
    "PROJECT_FORMATS",
    "Outcome",
    "ProjectLabeler",
    "Supervision",
    "check_format",
    "confidence_of",
    "conflicts",
    "export_project",
    "from_examples",
    "from_model",
    "from_project",
    "import_into",
    "label_all",
    "label_folder",
    "measure_project",
    "model_file",
    "model_note",
    "require_images",
    "survey_for",
    "train_for",
]
