"""The baselines' tuned parameters. `tools/benchmarks/baselines.py tune` writes this file."""

TUNED: dict[str, dict[str, dict[str, float | str]]] = {}
