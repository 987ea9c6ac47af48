"""The panels and commands that are added to the window, in order. `panels/base.py` gives the interface."""

from ..assist.gallery import GalleryPanel
from ..assist.mistakes import MistakesPanel
from ..assist.panel import AssistPanel
from ..assist.stopping import StoppingPanel
from ..dialogs.exchange import install
from ..dialogs.merging import install_merging
from ..panels.clean import CleanPanel
from ..panels.exemplars import ExemplarsPanel
from ..panels.regions import RegionsPanel
from ..panels.results import ResultsPanel
from ..panels.scores import ScoresPanel
from ..panels.solver import SolverPanel
from ..panels.view import ViewPanel

PLUGINS = (
    ExemplarsPanel, ViewPanel, CleanPanel, AssistPanel, MistakesPanel, ResultsPanel, GalleryPanel, ScoresPanel,
    StoppingPanel, SolverPanel, RegionsPanel, install, install_merging,
)  # fmt: skip
