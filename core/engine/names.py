"""The engines' names, apart from `presets` so that the command line can list them without loading NumPy."""

ENGINES = ("default", "classic", "paper", "greedy", "hierarchy")
