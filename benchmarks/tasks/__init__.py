"""The tasks: which labels a tool is given, and how its answer is scored. They import nothing from Likewise."""
