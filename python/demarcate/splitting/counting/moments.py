"""Sums of pixel coordinates, which add up over pieces, and the ellipse that they describe."""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.splitting.mixture import inverse

MOMENTS = 10
"""The sums of 1, z, y, x, zz, zy, zx, yy, yx and xx."""


class Shapes(NamedTuple):
    """Sets of pixels, and the ellipses with their moments. Each has a row."""

    size: np.ndarray
    centres: np.ndarray
    """z, y and x, in pixels."""
    covariances: np.ndarray
    """(n, 3, 3), in pixels."""
    longest: np.ndarray
    shortest: np.ndarray
    """The ellipse's radii."""
    misfit: np.ndarray

    @classmethod
    def of(cls, sums: np.ndarray, spacing: np.ndarray, ndim: int) -> "Shapes":
        """From rows that begin with the `MOMENTS`, and one spacing or one for each."""
        (covariances, misfit), sides = spreads(sums, ndim), spacing[..., -ndim:]
        scaled = covariances[:, -ndim:, -ndim:] * (sides[..., None] * sides[..., None, :])
        if ndim == 3:
            squares = np.linalg.eigvalsh(scaled).T[::-2]
        else:
            (a, b), (_, c) = scaled.T
            spread = np.hypot(a - c, 2 * b)
            squares = np.array([a + c + spread, a + c - spread]) / 2
        longest, shortest = np.sqrt(squares * (ndim + 2))
        size, centres = sums[:, 0] * math.prod(sides.T), sums[:, 1:4] / sums[:, :1]
        return cls(size, centres, covariances, longest, shortest, misfit)

    @property
    def elongation(self) -> np.ndarray:
        return np.log(self.longest / self.shortest)


@kernel
def sum_runs(runs: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The `MOMENTS` of the runs from each of `first` up to the next."""
    sums = np.zeros((len(first) - 1, MOMENTS))
    for i in range(len(sums)):
        for r in range(first[i], first[i + 1]):
            add_run(sums[i], runs[r, 0], runs[r, 1], runs[r, 2], runs[r, 3] - runs[r, 2])
    return sums


@subkernel
def add_run(sums: np.ndarray, z: int, y: int, x: int, length: int) -> None:
    """Add `length` pixels from `x` onwards."""
    middle = x + (length - 1) / 2
    sums[0] += length
    sums[1] += length * z
    sums[2] += length * y
    sums[3] += length * middle
    sums[4] += length * z * z
    sums[5] += length * z * y
    sums[6] += length * z * middle
    sums[7] += length * y * y
    sums[8] += length * y * middle
    sums[9] += length * (middle * middle + (length * length - 1) / 12)


@kernel
def spreads(sums: np.ndarray, ndim: int) -> tuple[np.ndarray, np.ndarray]:
    """The covariance and the `misfit_of` each row. That of no pixels has a misfit of 0."""
    covariances, misfits = np.zeros((len(sums), 3, 3)), np.zeros(len(sums))
    for i in range(len(sums)):
        misfit = misfit_of(sums[i], ndim, covariances, i)
        misfits[i] = misfit if sums[i, 0] else 0.0
    return covariances, misfits


@subkernel
def misfit_of(sums: np.ndarray, ndim: int, covariances: np.ndarray, k: int | np.int64) -> float:
    """One minus pixels' share of their moment ellipse, whose `covariances[k]` is filled in.

    No shape fills it better than an ellipse does, so this grows with any departure from one. It
    does not depend on the spacing.
    """
    n, product = sums[0], 4
    for a in range(3):
        for b in range(a, 3):
            value = sums[product] / n - sums[1 + a] / n * (sums[1 + b] / n) + (a == b) / 12
            covariances[k, a, b] = covariances[k, b, a] = value
            product += 1
    # A plane is one pixel thick, so its determinant has a factor of 1 / 12.
    ball = 4 * np.pi * 12**0.5 if ndim == 2 else 4 / 3 * np.pi * 125**0.5
    return 1 - n / (ball * math.sqrt(inverse(covariances, k)[6]))
