"""The centres from which a fit starts."""

import numpy as np

from demarcate.core.parallel import vector_kernel
from demarcate.splitting.samples import Clump, Samples

_POINTS_PER_CENTRE = 24
_ALWAYS_AFFORDABLE = 50_000_000
"""Points times centres. Beyond this, the centres are chosen from a part of the points."""


def random_centres(samples: Samples, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw centres by k-means++: heavy points, far from the centres so far, are likelier."""
    return _spread(*_candidates(samples, count, rng), rng.random(count))


def deepest_centres(
    clump: Clump, samples: Samples, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The centres of large inscribed balls that overlap little."""
    points, mass = _candidates(samples, count, rng)
    deepest = np.float32(round(float(clump.weights.max()) / clump.unit, 2))
    return _deepest(points, mass / mass.max() * np.maximum(deepest, 1), count)


def _candidates(
    samples: Samples, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    most = max(_POINTS_PER_CENTRE * count, _ALWAYS_AFFORDABLE // count)
    if len(samples.mass) <= most:
        return samples.points, samples.mass
    chosen = rng.choice(len(samples.mass), most, replace=False)
    return np.ascontiguousarray(samples.points[:, chosen]), samples.mass[chosen]


@vector_kernel
def _spread(points: np.ndarray, mass: np.ndarray, draws: np.ndarray) -> np.ndarray:
    centres = np.empty((len(draws), 3))
    odds = np.empty(len(mass), np.float32)
    total = 0.0
    for i in range(len(mass)):
        odds[i] = mass[i] * 1e12
        total += odds[i]
    for k in range(len(draws)):
        left, chosen = draws[k] * total - odds[0], 0
        while left > 0 and chosen < len(mass) - 1:
            chosen += 1
            left -= odds[chosen]
        cz, cy, cx = points[0, chosen], points[1, chosen], points[2, chosen]
        centres[k, 0], centres[k, 1], centres[k, 2] = cz, cy, cx
        total = 0.0
        for i in range(len(mass)):
            z, y, x = points[0, i] - cz, points[1, i] - cy, points[2, i] - cx
            odds[i] = min(odds[i], mass[i] * (z * z + y * y + x * x))
            total += odds[i]
    return centres


@vector_kernel
def _deepest(points: np.ndarray, depth: np.ndarray, count: int) -> np.ndarray:
    centres, merit = np.empty((count, 3)), depth.copy()
    for k in range(count):
        # Positive floats sort like their bits, and a maximum of integers vectorises.
        best = 0
        for i in range(len(depth)):
            best = max(best, int(np.int64(np.float32(merit[i]).view(np.int32))) << 32 | i)
        chosen = best & 0xFFFFFFFF
        cz, cy, cx, radius = points[0, chosen], points[1, chosen], points[2, chosen], depth[chosen]
        centres[k, 0], centres[k, 1], centres[k, 2] = cz, cy, cx
        for i in range(len(depth)):
            z, y, x = points[0, i] - cz, points[1, i] - cy, points[2, i] - cx
            apart = np.sqrt(z * z + y * y + x * x) / (radius + depth[i])
            merit[i] = min(merit[i], depth[i] * apart * apart * apart)
    return centres
