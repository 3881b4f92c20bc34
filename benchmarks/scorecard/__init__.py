"""How good the shipped networks are: `python -m benchmarks.scorecard` writes docs/figures.md."""
