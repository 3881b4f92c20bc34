"""Number the objects of a label image."""

import numpy as np

from demarcate.geometry.clumps import find_runs, paint_runs
from demarcate.geometry.moments import as_volume


def numbered(labels: np.ndarray, least: float = 0) -> tuple[np.ndarray, int]:
    """The labels of `least` pixels or more, numbered from 1 without gaps, and their count."""
    runs, values, _ = find_runs(as_volume(labels))
    index = np.unique(values, return_inverse=True)[1]
    kept = np.bincount(index, runs[:, 3] - runs[:, 2]) >= least
    result = np.zeros(labels.shape, np.int32)
    paint_runs(runs, (np.cumsum(kept, dtype=np.int32) * kept)[index], as_volume(result))
    return result, int(kept.sum())
