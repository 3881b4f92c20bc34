"""Sums of pixel coordinates, which add up over pieces, and the ellipse that they describe."""

import math

import numpy as np

from demarcate.core.parallel import subkernel

MOMENTS = 10
"""The sums of 1, z, y, x, zz, zy, zx, yy, yx and xx."""

ELLIPSE, ELLIPSE_ROOM = 12, 30
"""An ellipse: its centre, then three rows that map it to the unit ball, longest axis first.

While it is fitted, its array also holds two 3 × 3 matrices, row after row.
"""


@subkernel
def add_run(sums: np.ndarray, z: int, y: int, x: int, length: int | np.int64) -> None:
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


@subkernel
def fit_ellipse(
    sums: np.ndarray, spacing: np.ndarray, ndim: int, out: np.ndarray
) -> tuple[float, float, float, float]:
    """Write the ellipse with these moments to `out`.

    Returns the size, the misfit, and the longest and the shortest radius. No shape fills its
    moment ellipse better than an ellipse does, so the misfit, one minus that share, is 0 for an
    ellipse and grows with any departure from it.
    """
    out[:] = 0.0
    covariance, axes = out[ELLIPSE : ELLIPSE + 9], out[ELLIPSE + 9 :]
    entry = 4
    for a in range(3):
        out[a], axes[4 * a] = sums[1 + a] / sums[0], 1.0
    for a in range(3):
        for b in range(a, 3):
            value = sums[entry] / sums[0] - out[a] * out[b] + (1 / 12 if a == b else 0.0)
            covariance[3 * a + b] = covariance[3 * b + a] = value * spacing[a] * spacing[b]
            entry += 1
    if ndim == 2:
        covariance[0] = 0.0
    _diagonalise(covariance, axes, ndim)
    size = sums[0] * spacing[0] * spacing[1] * spacing[2]
    volume, longest, radius = math.pi * (1.0 if ndim == 2 else 4 / 3), 0.0, 0.0
    for rank in range(ndim):
        axis = 0
        for other in range(3):
            if covariance[4 * other] > covariance[4 * axis]:
                axis = other
        radius = math.sqrt(covariance[4 * axis] * (ndim + 2))
        covariance[4 * axis] = -1.0
        volume, longest = volume * radius, max(longest, radius)
        row = 9 if rank == ndim - 1 else 3 + 3 * rank
        for a in range(3):
            out[row + a] = axes[3 * a + axis] * spacing[a] / radius
    return size, 1 - size / volume, longest, radius


@subkernel
def _diagonalise(matrix: np.ndarray, axes: np.ndarray, ndim: int) -> None:
    """Jacobi rotations, in place; one is exact in a plane."""
    for step in range(1 if ndim == 2 else 12):
        p, q = (step + 1) % 3, (step + 2) % 3
        angle = 0.5 * math.atan2(2 * matrix[3 * p + q], matrix[4 * p] - matrix[4 * q])
        c, s = math.cos(angle), math.sin(angle)
        for k in range(3):
            u, v = matrix[3 * k + p], matrix[3 * k + q]
            matrix[3 * k + p], matrix[3 * k + q] = c * u + s * v, c * v - s * u
            u, v = axes[3 * k + p], axes[3 * k + q]
            axes[3 * k + p], axes[3 * k + q] = c * u + s * v, c * v - s * u
        for k in range(3):
            u, v = matrix[3 * p + k], matrix[3 * q + k]
            matrix[3 * p + k], matrix[3 * q + k] = c * u + s * v, c * v - s * u


@subkernel
def radius_at(ellipse: np.ndarray, z: float, y: float, x: float) -> float:
    """0 at the ellipse's centre, 1 on its outline."""
    z, y, x = z - ellipse[0], y - ellipse[1], x - ellipse[2]
    total = 0.0
    for row in (3, 6, 9):
        total += (ellipse[row] * z + ellipse[row + 1] * y + ellipse[row + 2] * x) ** 2
    return math.sqrt(total)


@subkernel
def misfit_of(sums: np.ndarray, ndim: int) -> float:
    """The misfit of `fit_ellipse`, without the ellipse. It does not depend on the spacing."""
    n = sums[0]
    z, y, x = sums[1] / n, sums[2] / n, sums[3] / n
    zz, yy, xx = (
        sums[4] / n - z * z + 1 / 12,
        sums[7] / n - y * y + 1 / 12,
        sums[9] / n - x * x + 1 / 12,
    )
    zy, zx, yx = sums[5] / n - z * y, sums[6] / n - z * x, sums[8] / n - y * x
    if ndim == 2:
        return 1 - n / (4 * math.pi * math.sqrt(yy * xx - yx * yx))
    determinant = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
    return 1 - n / (4 / 3 * math.pi * math.sqrt(125 * determinant))
