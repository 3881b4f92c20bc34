"""How the objects of two label images overlap. Label 1 is row or column 0."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from demarcate.core.parallel import kernel


class Partners(NamedTuple):
    """For each object, the one in another labelling that it resembles most."""

    row: np.ndarray
    overlap: np.ndarray
    """Intersection over union; 0 where there is no partner."""
    shared: np.ndarray
    """Pixels."""


@kernel
def _runs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The row, column and length of each run of pixels where neither image changes or is 0."""
    count = 0
    for p in range(a.size - 1):
        count += (a[p] != a[p + 1]) | (b[p] != b[p + 1])
    runs, n, start = np.empty((3, count + 1), np.int64), 0, 0
    for p in range(1, a.size + 1):
        if p == a.size or a[p] != a[start] or b[p] != b[start]:
            if a[start] and b[start]:
                runs[0, n], runs[1, n], runs[2, n] = a[start] - 1, b[start] - 1, p - start
                n += 1
            start = p
    return runs[:, :n]


def _flat(labels: np.ndarray) -> np.ndarray:
    return np.require(labels, np.int32, ["C", "W"]).reshape(-1)


def label_sizes(labels: np.ndarray, count: int) -> np.ndarray:
    """The pixels of labels 1 to `count`."""
    flat = _flat(labels)
    rows, _, lengths = _runs(flat, flat)
    return np.bincount(rows, lengths, count)


def numbered(labels: np.ndarray, least: float = 0) -> tuple[np.ndarray, int]:
    """The labels of `least` pixels or more, numbered from 1 without gaps, and their count."""
    flat = _flat(labels)
    rows, _, lengths = _runs(flat, flat)
    _, index = np.unique(rows, return_inverse=True)
    kept = np.bincount(index, lengths) >= least
    result = np.zeros(flat.size, np.int32)
    result[flat != 0] = np.repeat((np.cumsum(kept, dtype=np.int32) * kept)[index], lengths)
    return result.reshape(labels.shape), int(kept.sum())


def shared_pixels(a: np.ndarray, b: np.ndarray, shape: tuple[int, int]) -> sparse.coo_array:
    """The pixels that each label of `a` shares with each of `b`."""
    rows, columns, lengths = _runs(_flat(a), _flat(b))
    return sparse.csr_array((lengths, (rows, columns)), shape=shape).tocoo()


def partners(shared: sparse.coo_array, sizes: np.ndarray, others: np.ndarray) -> Partners:
    """Each row's best column, given the sizes of the rows and of the columns."""
    overlap = shared.data / (sizes[shared.row] + others[shared.col] - shared.data)
    order = np.argsort(-overlap, kind="stable")
    rows, first = np.unique(shared.row[order], return_index=True)
    best = Partners(np.zeros(len(sizes), int), np.zeros(len(sizes)), np.zeros(len(sizes)))
    for column, values in zip(best, (shared.col, overlap, shared.data), strict=True):
        column[rows] = values[order[first]]
    return best
