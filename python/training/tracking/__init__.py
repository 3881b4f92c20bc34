"""Simulated movies, and the training of the networks that `track` uses."""
