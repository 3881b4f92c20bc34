"""Sums of pixel coordinates, which add up over pieces, and the ellipse that they describe."""

from typing import Any, NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel

MOMENTS = 10
"""The sums of 1, z, y, x, zz, zy, zx, yy, yx and xx."""

_PRODUCTS = np.array([[4, 5, 6], [5, 7, 8], [6, 8, 9]])


class Shapes(NamedTuple):
    """Sets of pixels, and the ellipses with their moments. Each has a row."""

    size: np.ndarray
    centres: np.ndarray
    """z, y and x, in pixels."""
    covariances: np.ndarray
    """(n, ndim, ndim)"""
    longest: np.ndarray
    shortest: np.ndarray
    """The ellipse's radii."""
    misfit: np.ndarray

    @classmethod
    def of(cls, sums: np.ndarray, spacing: np.ndarray, ndim: int) -> "Shapes":
        """From rows that begin with the `MOMENTS`, and one spacing or one for each."""
        means, sides = sums[:, :MOMENTS] / sums[:, :1], spacing[..., -ndim:]
        centres, products = means[:, 4 - ndim : 4], means[:, _PRODUCTS[-ndim:, -ndim:]]
        covariances = products - centres[:, :, None] * centres[:, None] + np.eye(ndim) / 12
        covariances *= sides[..., None] * sides[..., None, :]
        longest, shortest = np.sqrt(_extreme_eigenvalues(covariances) * (ndim + 2))
        size = sums[:, 0] * sides.prod(axis=-1)
        misfit = misfit_of(sums.T, ndim)
        return cls(size, means[:, 1:4], covariances, longest, shortest, misfit)

    @property
    def elongation(self) -> np.ndarray:
        return np.log(self.longest / self.shortest)


def _extreme_eigenvalues(matrices: np.ndarray) -> np.ndarray:
    if matrices.shape[1] == 3:
        return np.linalg.eigvalsh(matrices).T[::-2]
    (a, b), (_, c) = matrices.transpose(1, 2, 0)
    spread = np.hypot(a - c, 2 * b)
    return np.array([a + c + spread, a + c - spread]) / 2


def sum_runs(runs: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The `MOMENTS` of the runs from each of `first` up to the next."""
    sums = np.zeros((len(first) - 1, MOMENTS))
    _add_runs(np.ascontiguousarray(runs, np.int64), first, sums)
    return sums


@kernel
def _add_runs(runs: np.ndarray, first: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(sums)):
        for r in range(first[i], first[i + 1]):
            add_run(sums[i], runs[r, 0], runs[r, 1], runs[r, 2], runs[r, 3] - runs[r, 2])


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


def misfit_of(sums: np.ndarray, ndim: int) -> Any:
    """One minus pixels' share of their moment ellipse. `sums` has the `MOMENTS` along axis 0.

    No shape fills it better than an ellipse does, so this grows with any departure from one. It
    does not depend on the spacing.
    """
    n = sums[0]
    z, y, x = sums[1] / n, sums[2] / n, sums[3] / n
    zz, yy, xx = (
        sums[4] / n - z * z + 1 / 12,
        sums[7] / n - y * y + 1 / 12,
        sums[9] / n - x * x + 1 / 12,
    )
    zy, zx, yx = sums[5] / n - z * y, sums[6] / n - z * x, sums[8] / n - y * x
    if ndim == 2:
        return 1 - n / (4 * np.pi * np.sqrt(yy * xx - yx * yx))
    determinant = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
    return 1 - n / (4 / 3 * np.pi * np.sqrt(125 * determinant))
