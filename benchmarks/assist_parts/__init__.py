"""The parts of benchmarks/assist.py. Each has a `measure` that yields lines of a Markdown table."""
