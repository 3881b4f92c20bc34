"""The shape of every clump, and what those shapes say about the image's objects."""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import radius_of
from demarcate.splitting.counting.moments import (
    ELLIPSE_ROOM,
    MOMENTS,
    add_run,
    fit_ellipse,
    radius_at,
)

SIZE, MISFIT, ELONGATION, DENT, SHORTEST, HOLES, AT_BORDER, CHORD, ROUGHNESS = range(9)
"""The columns of `measure_shapes`, in which holes count as filled.

DENT is how far the outline dips into the ellipse with the clump's moments, as a share of its
radius; SHORTEST is that ellipse's shortest radius. CHORD is the mean length of a row's stretch
within the clump, which touching changes little. ROUGHNESS is how often and how sharply the left and
right edges turn outwards, which tells a drawn outline from a blurred or a noisy one.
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
    roughness: float = 0.2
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
    median_chord: float = 1.0
    median_roughness: float = 0.0
    holed: float = 0.0
    """The share of them that have holes. It is 0 in a mask whose holes were filled."""


def relative_spacing(spacing: tuple[float, ...]) -> np.ndarray:
    """A pixel's three sides over its shortest, rounded so that the unit leaves no trace."""
    sides = np.ones(3)
    sides[-len(spacing) :] = [float(f"{side / min(spacing):.6g}") for side in spacing]
    return sides


def relative_sides(spacing: tuple[float, ...], ndim: int) -> tuple[float, ...]:
    """`relative_spacing` for the image's own axes, in the form of a spacing."""
    return tuple(relative_spacing(spacing)[-ndim:].tolist())


def measure_shapes(clumps: Clumps, spacing: tuple[float, ...]) -> np.ndarray:
    """One row of shape statistics for each clump, from its own pixels alone."""
    rows = np.zeros((len(clumps), ROUGHNESS + 1))
    sides = relative_spacing(spacing)
    _measure(clumps.runs, clumps.holes, clumps.first, clumps.boxes, sides, clumps.ndim, rows)
    rows[:, AT_BORDER] = clumps.cut.any(axis=(1, 2))
    return rows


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
            median_chord=_quantiles(clumps[:, CHORD], radii, (0.5,))[0],
            median_roughness=_quantiles(clumps[:, ROUGHNESS], radii, (0.5,))[0],
            holed=float(np.average(clumps[:, HOLES] > 0, weights=radii)),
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
        roughness=float(np.average(singles[:, ROUGHNESS], weights=radii)),
    )


def _quantiles(values: np.ndarray, radii: np.ndarray, shares: tuple[float, ...]) -> list[float]:
    """Weighted by radius: specks count little, and one giant does not rule."""
    order = np.argsort(values, kind="stable")
    weights = np.cumsum(radii[order])
    return list(values[order[np.searchsorted(weights, weights[-1] * np.array(shares))]].tolist())


@kernel
def _measure(
    runs: np.ndarray,
    holes: np.ndarray,
    first: np.ndarray,
    boxes: np.ndarray,
    spacing: np.ndarray,
    ndim: int,
    rows: np.ndarray,
) -> None:
    sums, ellipse = np.empty(MOMENTS), np.empty(ELLIPSE_ROOM)
    for i in range(len(rows)):
        z0, y0, x0 = boxes[i, 0, 0], boxes[i, 1, 0], boxes[i, 2, 0]
        sums[:] = 0.0
        for r in range(first[i], first[i + 1]):
            z, y, x = runs[r, 0] - z0, runs[r, 1] - y0, runs[r, 2] - x0
            add_run(sums, z, y, x, (runs[r, 3] if holes[r] < 0 else runs[r + 1, 2]) - runs[r, 2])
            rows[i, HOLES] += holes[r] == r
            rows[i, CHORD] += holes[r] < 0
        size, misfit, longest, shortest = fit_ellipse(sums, spacing, ndim, ellipse)
        nearest = 1.0
        for r in range(first[i], first[i + 1]):
            for end in (2, 3):
                z, y, x = runs[r, 0] - z0, runs[r, 1] - y0, runs[r, end] - x0 - 0.5
                if holes[r + end - 3] < 0:
                    nearest = min(nearest, radius_at(ellipse, float(z), float(y), x))
        rows[i, SIZE], rows[i, MISFIT], rows[i, DENT] = size, misfit, 1 - nearest
        rows[i, ELONGATION], rows[i, SHORTEST] = math.log(longest / shortest), shortest
        rows[i, CHORD] = sums[0] / rows[i, CHORD] * spacing[2]
        rows[i, ROUGHNESS] = _roughness(runs[first[i] : first[i + 1]])


@subkernel
def _roughness(runs: np.ndarray) -> float:
    """The mean squared second difference of the rows' outer ends, where it is concave."""
    total = count = stacked = r = 0
    left = right = left_step = right_step = 0
    while r < len(runs):
        z, y, last = runs[r, 0], runs[r, 1], r
        while last + 1 < len(runs) and runs[last + 1, 1] == y and runs[last + 1, 0] == z:
            last += 1
        stacked = stacked + 1 if r and runs[r - 1, 1] + 1 == y and runs[r - 1, 0] == z else 0
        steps = left - runs[r, 2], runs[last, 3] - right
        if stacked > 1:
            total += min(max(steps[0] - left_step, 0), 3) ** 2
            total += min(max(steps[1] - right_step, 0), 3) ** 2
            count += 2
        left, right, (left_step, right_step), r = runs[r, 2], runs[last, 3], steps, last + 1
    return total / max(count, 1)
