"""The window's plug-ins, as "module:callable" within `likewise.app`. `base.py` gives the interface."""

PLUGINS = [
    "panels.exemplars:ExemplarsPanel",
    "panels.view:ViewPanel",
    "panels.solver:SolverPanel",
]
