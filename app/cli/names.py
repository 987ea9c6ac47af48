"""The commands' names, which tell them from a folder before the parser is loaded."""

COMMANDS = (
    "demo",
    "label",
    "import",
    "export",
    "outline",
    "merge",
    "evaluate",
    "measure",
    "tags",
    "settings",
    "status",
    "undo",
    "restore",
    "stack",
)
