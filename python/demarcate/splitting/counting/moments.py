"""Sums of pixel coordinates, which add up over pieces, and the ellipse that they describe."""

import math

import numpy as np

from demarcate.core.parallel import kernel

MOMENTS = 10
"""The sums of 1, z, y, x, zz, zy, zx, yy, yx and xx."""

WHITE = 12
"""An ellipse: its centre, then three rows that map it to the unit ball, longest axis first."""


@kernel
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


@kernel
def fit_ellipse(
    sums: np.ndarray, spacing: np.ndarray, ndim: int, out: np.ndarray
) -> tuple[float, float, float, float]:
    """Write the ellipse with these moments to `out`.

    Returns the size, the misfit, and the longest and the shortest radius. No shape fills its
    moment ellipse better than an ellipse does, so the misfit, one minus that share, is 0 for an
    ellipse and grows with any departure from it.
    """
    work = np.zeros((2, 3, 3))
    covariance, axes = work[0], work[1]
    entry = 4
    for a in range(3):
        out[a], axes[a, a] = sums[1 + a] / sums[0], 1.0
    for a in range(3):
        for b in range(a, 3):
            value = sums[entry] / sums[0] - out[a] * out[b] + (1 / 12 if a == b else 0.0)
            covariance[a, b] = covariance[b, a] = value * spacing[a] * spacing[b]
            entry += 1
    if ndim == 2:
        covariance[0, 0] = 0.0
    _diagonalise(covariance, axes, ndim)
    size = sums[0] * spacing[0] * spacing[1] * spacing[2]
    volume, longest, radius = math.pi * (1.0 if ndim == 2 else 4 / 3), 0.0, 0.0
    out[3:] = 0.0
    for rank in range(ndim):
        axis = 0
        for other in range(3):
            if covariance[other, other] > covariance[axis, axis]:
                axis = other
        radius = math.sqrt(covariance[axis, axis] * (ndim + 2))
        covariance[axis, axis] = -1.0
        volume, longest = volume * radius, max(longest, radius)
        row = 9 if rank == ndim - 1 else 3 + 3 * rank
        for a in range(3):
            out[row + a] = axes[a, axis] * spacing[a] / radius
    return size, 1 - size / volume, longest, radius


@kernel
def _diagonalise(matrix: np.ndarray, axes: np.ndarray, ndim: int) -> None:
    """Jacobi rotations, in place; one is exact in a plane."""
    for step in range(1 if ndim == 2 else 12):
        p, q = (step + 1) % 3, (step + 2) % 3
        angle = 0.5 * math.atan2(2 * matrix[p, q], matrix[p, p] - matrix[q, q])
        c, s = math.cos(angle), math.sin(angle)
        for k in range(3):
            u, v = matrix[k, p], matrix[k, q]
            matrix[k, p], matrix[k, q] = c * u + s * v, c * v - s * u
            u, v = axes[k, p], axes[k, q]
            axes[k, p], axes[k, q] = c * u + s * v, c * v - s * u
        for k in range(3):
            u, v = matrix[p, k], matrix[q, k]
            matrix[p, k], matrix[q, k] = c * u + s * v, c * v - s * u


@kernel
def radius_at(ellipse: np.ndarray, z: float, y: float, x: float) -> float:
    """0 at the ellipse's centre, 1 on its outline."""
    z, y, x = z - ellipse[0], y - ellipse[1], x - ellipse[2]
    total = 0.0
    for row in (3, 6, 9):
        total += (ellipse[row] * z + ellipse[row + 1] * y + ellipse[row + 2] * x) ** 2
    return math.sqrt(total)


@kernel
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
