"""Kernels on masks and labels: clumps, runs, distances and moments."""
