"""Number found cells as `split` numbers its objects: clump after clump, in scan order."""

import numpy as np

from demarcate.geometry.clumps import Clumps, find_clumps, paint_runs
from demarcate.geometry.moments import as_volume
from demarcate.objects.assembly import Partition


def numbered(labels: np.ndarray, clumps: Clumps, confidence: np.ndarray) -> Partition:
    """Renumber `labels`, which fill `clumps`, in place.

    Each is connected, and label `i + 1` has `confidence[i]`.
    """
    cells, volume = find_clumps(labels), as_volume(labels)
    firsts = cells.runs[cells.first[:-1], :3]
    owners = _clumps_at(clumps, firsts, volume.shape)
    order = np.argsort(owners, kind="stable")
    sure = confidence[volume[tuple(firsts.T)] - 1]
    numbers = (np.argsort(order) + 1).astype(np.int32)
    paint_runs(cells.runs, np.repeat(numbers, np.diff(cells.first)), volume)
    counts = np.bincount(owners)[owners[order]]
    return Partition(labels, {"clump": owners[order] + 1, "k": counts, "confidence": sure[order]})


def _clumps_at(clumps: Clumps, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The clump that holds each of these rows of z, y and x."""
    starts = np.ravel_multi_index(tuple(clumps.runs[:, :3].T), shape)
    order = np.argsort(starts)
    runs = np.searchsorted(starts[order], np.ravel_multi_index(tuple(points.T), shape), "right") - 1
    return np.repeat(np.arange(len(clumps)), np.diff(clumps.first))[order[runs]]
