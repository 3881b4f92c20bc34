"""k-means with restarts, for a sample of pixels.

The default method runs it some fifty times for one image. scikit-learn's takes longer for that
than the rest of the method, and its sums depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import vector_kernel

_ROUNDS = 50
_TOLERANCE = 1e-4


class Clusters(NamedTuple):
    centres: np.ndarray
    """(clusters, features). Fewer than were asked for if there are fewer distinct points."""
    members: np.ndarray
    """Each point's cluster."""


@vector_kernel
def _claim(
    points: np.ndarray, centre: np.ndarray, index: int, nearest: np.ndarray, members: np.ndarray
) -> None:
    """Give cluster `index` the points that are nearer to `centre` than to any centre so far."""
    squares = np.zeros(points.shape[1], np.float32)
    for f in range(len(points)):
        row, value = points[f], centre[f]
        for i in range(row.size):
            squares[i] += (row[i] - value) * (row[i] - value)
    for i in range(squares.size):
        members[i] = index if squares[i] < nearest[i] else members[i]
        nearest[i] = min(nearest[i], squares[i])


@vector_kernel
def _lloyd(points: np.ndarray, centres: np.ndarray, members: np.ndarray, tolerance: float) -> float:
    """Move `centres` until they settle, and return the sum of squared distances."""
    nearest = np.empty(points.shape[1], np.float32)
    cost = np.inf
    for _ in range(_ROUNDS):
        for k in range(len(centres)):
            for f in range(len(points)):
                row, centre, shift, size = points[f], centres[k, f], np.float32(0), np.float32(0)
                for i in range(row.size):
                    belongs = np.float32(members[i] == k)
                    shift += belongs * (row[i] - centre)
                    size += belongs
                centres[k, f] += shift / max(size, np.float32(1))
        nearest[:] = np.inf
        for k in range(len(centres)):
            _claim(points, centres[k], k, nearest, members)
        previous, cost = cost, 0.0
        for i in range(nearest.size):
            cost += nearest[i]
        if previous - cost <= tolerance * cost:
            break
    return cost


class Lottery:
    """Draws indices with probabilities in proportion to weights.

    Each index has its own luck, so a change of one weight, as by a hot pixel, hardly ever changes
    the draw. With cumulative sums it would shift every draw.
    """

    def __init__(self, size: int, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._luck = (1 / self._random.exponential(size=2 * size)).astype(np.float32)

    def draw(self, weights: np.ndarray) -> int:
        start = self._random.integers(len(weights))
        return int((weights * self._luck[start : start + len(weights)]).argmax())


def _spread_seeds(points: np.ndarray, count: int, lottery: Lottery) -> Clusters:
    """The start of k-means++."""
    nearest = np.full(points.shape[1], np.inf, np.float32)
    members = np.zeros(points.shape[1], np.int32)
    seeds: list[np.ndarray] = []
    while len(seeds) < count and nearest.any():
        seed = points[:, lottery.draw(nearest if seeds else np.ones_like(nearest))].copy()
        _claim(points, seed, len(seeds), nearest, members)
        seeds.append(seed)
    return Clusters(np.array(seeds), members)


def kmeans(points: np.ndarray, count: int, seed: int, starts: int = 1) -> Clusters:
    """The best of `starts` clusterings of the columns of `points`."""
    points = np.array(points, np.float32, order="C")
    lottery = Lottery(points.shape[1], seed)
    tries = [_spread_seeds(points, count, lottery) for _ in range(starts)]
    centres, members = min(tries, key=lambda c: _lloyd(points, c.centres, c.members, _TOLERANCE))
    _lloyd(points, centres, members, 0.0)
    used = np.bincount(members, minlength=len(centres)) > 0
    return Clusters(centres[used].astype(float), (np.cumsum(used) - 1)[members])
