"""Simulated scribbles: short, gently curved strokes that stay inside one true class."""

import numpy as np

STROKES = 3
LENGTH = 25
_TURNS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4]) * np.pi / 8


def simulate_strokes(truth: np.ndarray, seed: int) -> np.ndarray:
    """Three strokes a class, each one pixel wide and at most 25 long, from random starts."""
    random = np.random.default_rng(seed)
    scribbles = np.zeros_like(truth)
    for label in np.unique(truth[truth > 0]):
        inside = np.pad(truth == label, 1)
        for start in random.choice(np.argwhere(inside), STROKES):
            rows, columns = _walk(inside, start, random).T - 1
            scribbles[rows, columns] = label
    return scribbles


def _walk(inside: np.ndarray, start: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Go ahead, turning as little as it takes to stay inside; stop at a dead end."""
    path, heading = [start.astype(float)], random.uniform(0, 2 * np.pi)
    for _ in range(LENGTH - 1):
        headings = heading + random.normal(0, 0.1) + _TURNS
        ahead = path[-1] + np.column_stack([np.sin(headings), np.cos(headings)])
        open_ways = np.flatnonzero(inside[tuple(np.rint(ahead).astype(int).T)])
        if not len(open_ways):
            break
        heading = headings[open_ways[0]]
        path.append(ahead[open_ways[0]])
    return np.rint(path).astype(int)
