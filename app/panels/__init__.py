"""The window's plug-ins, as "module:callable" within `likewise.app`. `base.py` gives the interface."""

PLUGINS = [
    "panels.exemplars:ExemplarsPanel",
    "panels.view:ViewPanel",
    "assist.panel:AssistPanel",
    "assist.mistakes:MistakesPanel",
    "assist.stopping:StoppingPanel",
    "panels.regions:RegionsPanel",
    "panels.solver:SolverPanel",
    "panels.results:ResultsPanel",
    "panels.scores:ScoresPanel",
    "dialogs.exchange:install",
]
