"""The shape of every clump, and what those shapes say about the image's objects."""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import radius_of
from demarcate.splitting.counting.moments import Shapes, sum_runs
from demarcate.splitting.mixture import inverse

SIZE, MISFIT, ELONGATION, DENT, SHORTEST, HOLES, AT_BORDER = range(7)
"""The columns of `measure_shapes`, in which holes count as filled.

DENT is how far the outline dips into the ellipse with the clump's moments, as a share of its
radius; SHORTEST is that ellipse's shortest radius.
"""

_SINGLE_DENT = 0.2
_SINGLE_MISFIT = {2: 0.035, 3: 0.07}
_SINGLE_HOLES = 3
"""With more, a round clump may be a colony."""


class Population(NamedTuple):
    """An image's clumps: first those that look like one whole object, if any do, and then all."""

    radius: float = 0.0
    """Their typical radius, in units of the pixel's shortest side."""
    spread: float = 0.0
    """The interquartile range of the logarithm of their radii."""
    number: float = 0.0
    """Their effective number, by area."""
    share: float = 0.0
    """Their share of the foreground."""
    misfit: float = 0.0
    """How far they typically are from an ellipse."""
    elongation: float = 0.0
    """The logarithm of their typical axis ratio."""
    high_elongation: float = 0.6
    """The same for the 90th percentile."""
    smallest: float = 0.75
    """The 5th percentile of their radii, over the typical one."""
    largest: float = 1.2
    """The 90th."""
    clumps: float = 0.0
    """The effective number of all clumps but specks."""
    small_radius: float = 1.0
    """The lower quartile of their radii."""
    median_radius: float = 1.0
    low_misfit: float = 0.0
    """The lower quartile of their misfits. It is high where not even lone objects are convex."""
    median_misfit: float = 0.0
    median_dent: float = 0.0
    median_elongation: float = 0.0
    holed: float = 0.0
    """The share of them that have holes. It is 0 in a mask whose holes were filled."""

    @property
    def trust(self) -> float:
        """From 0 to 1: how far the single objects are enough to judge by."""
        return self.number / (self.number + 4)


def measure_shapes(clumps: Clumps, sides: tuple[float, ...]) -> np.ndarray:
    """One row of shape statistics for each clump, from its own pixels and `Settings.sides`."""
    d, holes = clumps.ndim, clumps.holes
    begins = np.flatnonzero(np.append(-1, holes)[:-1] < 0)
    runs, first = clumps.runs.take(begins, axis=0), np.searchsorted(begins, clumps.first)
    runs[:, 3], counts = clumps.runs[:, 3][holes < 0], np.diff(first)
    runs = runs - np.repeat(clumps.boxes[:, [0, 1, 2, 2], 0], counts, axis=0)
    shapes = Shapes.of(sum_runs(runs, first), np.array(sides), d)
    dents = 1 - np.sqrt(_nearest_ends(runs, first, shapes.centres, shapes.covariances) / (d + 2))
    return np.column_stack([
        shapes.size, shapes.misfit, shapes.elongation, dents.clip(0), shapes.shortest,
        np.add.reduceat(holes == np.arange(len(holes)), clumps.first[:-1]),
        clumps.cut.any(axis=(1, 2)),
    ])  # fmt: skip


def plainly_single(rows: np.ndarray, ndim: int) -> np.ndarray:
    """Which clumps are specks, or so close to an ellipse that they need no closer look."""
    dent = rows[:, DENT] * rows[:, SHORTEST]
    smooth = dent < np.minimum(0.5 + 0.06 * rows[:, SHORTEST], 3)
    elliptical = smooth & (rows[:, MISFIT] < 0.012 + 0.3 / rows[:, SIZE]) & (rows[:, HOLES] == 0)
    return elliptical | (rows[:, SIZE] < 4**ndim)


def summarise(rows: np.ndarray, ndim: int) -> Population:
    """Summarise rows of `measure_shapes`, which may come from many chunks and in any order."""
    rows = rows[np.lexsort(rows.T[::-1])]
    single = (rows[:, DENT] < _SINGLE_DENT) & (rows[:, MISFIT] < _SINGLE_MISFIT[ndim])
    single &= (rows[:, HOLES] <= _SINGLE_HOLES) & (rows[:, AT_BORDER] == 0)
    singles, clumps = rows[single & (rows[:, SIZE] >= 3**ndim)], rows[rows[:, SIZE] >= 4**ndim]
    found = Population()
    if len(clumps):
        radii = radius_of(clumps[:, SIZE], ndim)
        small, median = _quantiles(radii, radii, (0.25, 0.5))
        low_misfit, median_misfit = _quantiles(clumps[:, MISFIT], radii, (0.25, 0.5))
        found = Population(
            clumps=float(radii.sum() ** 2 / (radii**2).sum()),
            small_radius=small,
            median_radius=median,
            low_misfit=low_misfit,
            median_misfit=median_misfit,
            median_dent=_quantiles(clumps[:, DENT], radii, (0.5,))[0],
            median_elongation=_quantiles(clumps[:, ELONGATION], radii, (0.5,))[0],
            holed=float(radii[clumps[:, HOLES] > 0].sum() / radii.sum()),
        )
    if not len(singles):
        return found
    radii = radius_of(singles[:, SIZE], ndim)
    smallest, low, middle, high, largest = _quantiles(radii, radii, (0.05, 0.25, 0.5, 0.75, 0.9))
    typical = np.sort(singles[radii >= low], axis=0)
    typical = typical[len(typical) // 2]
    return found._replace(
        radius=middle,
        spread=math.log(high / low),
        number=float(radii.sum() ** 2 / (radii**2).sum()),
        share=float(singles[:, SIZE].sum() / rows[:, SIZE].sum()),
        misfit=float(typical[MISFIT]),
        elongation=float(typical[ELONGATION]),
        high_elongation=_quantiles(singles[:, ELONGATION], radii, (0.9,))[0],
        smallest=smallest / middle,
        largest=largest / middle,
    )


def _quantiles(values: np.ndarray, radii: np.ndarray, shares: tuple[float, ...]) -> list[float]:
    """Weighted by radius: specks count little, and one giant does not rule."""
    order = values.argsort(kind="stable")
    weights = radii[order].cumsum()
    return [float(values[order[weights.searchsorted(weights[-1] * share)]]) for share in shares]


@kernel
def _nearest_ends(
    runs: np.ndarray, first: np.ndarray, centres: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    """The least squared Mahalanobis distance from each clump's centre to an end of a run."""
    nearest = np.zeros(len(centres))
    for i in range(len(centres)):
        (zz, yy, xx, zy, zx, yx, _), nearest[i] = inverse(covariances, i), np.inf
        for r in range(first[i], first[i + 1]):
            z, y = runs[r, 0] - centres[i, 0], runs[r, 1] - centres[i, 1]
            constant, slope = z * (zz * z + 2 * zy * y) + yy * y * y, 2 * (zx * z + yx * y)
            for end in range(2, 4):
                x = runs[r, end] - 0.5 - centres[i, 2]
                nearest[i] = min(nearest[i], constant + x * (slope + xx * x))
    return nearest
