"""Labelled and simulated tissue, and simulated scribbles, on which `classify` is tuned."""
