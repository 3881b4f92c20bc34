"""Pixels as runs: rows of z, y, first x and the x after the last, as in `clumps`."""

import numpy as np

from demarcate.core.grid import Sides, extent
from demarcate.geometry.clumps import find_runs, meeting, paint_runs, row_steps, scan_index
from demarcate.geometry.moments import as_volume

_AXIS_OF_COLUMN = [0, 1, 2, 2]


def moved(runs: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The runs shifted by `offset` along z, y and x."""
    return runs + offset[_AXIS_OF_COLUMN].astype(np.int32)


def encode(labels: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs of the labels that fill `box`, in scan order, and the label of each."""
    runs, values = find_runs(as_volume(labels))
    return moved(runs, box[:, 0]), values


def paint(runs: np.ndarray, values: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The int32 volume of `box`, in which each run has its value."""
    volume = np.zeros(extent(box), np.int32)
    inside = overlapping(runs, box)
    runs = moved(runs[inside], -box[:, 0])
    runs[:, 2:] = runs[:, 2:].clip(0, volume.shape[2])
    paint_runs(runs, values[inside].astype(np.int32), volume)
    return volume


def overlapping(runs: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Which runs have a pixel in `box`."""
    return ((runs[:, :3] < box[:, 1]) & (runs[:, [0, 1, 3]] + (1, 1, 0) > box[:, 0])).all(axis=1)


def touching(runs: np.ndarray, others: np.ndarray, shape: Sides) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of indices of `runs` and `others` that are 26-neighbours."""
    spans, orders = [], []
    for some in (runs, others):
        starts = scan_index(some, shape)
        orders.append(order := np.argsort(starts))
        spans.append((starts[order], (starts + some[:, 3] - some[:, 2])[order]))
    ours, theirs = meeting(*spans[0], row_steps(shape), *spans[1]).T
    return orders[0][ours], orders[1][theirs]


def joined(runs: np.ndarray, owners: np.ndarray, shape: Sides) -> tuple[np.ndarray, np.ndarray]:
    """The runs by owner and in scan order, with those that a tile's edge cut made one again."""
    order = np.lexsort((scan_index(runs, shape), owners))
    runs, owners = runs[order], owners[order]
    begins = np.ones(len(runs) + 1, bool)
    begins[1:-1] = (runs[1:, :3] != runs[:-1, [0, 1, 3]]).any(axis=1) | (owners[1:] != owners[:-1])
    whole = runs[begins[:-1]]
    whole[:, 3] = runs[begins[1:], 3]
    return whole, owners[begins[:-1]]
