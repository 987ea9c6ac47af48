"""The benchmarks. `python -m benchmarks --help` lists them, and docs/benchmarks.md has their figures."""
