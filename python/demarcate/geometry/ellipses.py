"""Ellipses and ellipsoids, and how they follow from a covariance (Winter et al., Appendix A)."""

from typing import Any, NamedTuple

import numpy as np


def unit_ball(ndim: int) -> float:
    """The area or volume at radius 1."""
    return np.pi if ndim == 2 else 4 * np.pi / 3


def radius_of(size: Any, ndim: int) -> Any:
    """The radius of the disc or ball of each size."""
    return (size / unit_ball(ndim)) ** (1 / ndim)


class Ellipses(NamedTuple):
    """The points x with (x - centre)ᵀ shape⁻¹ (x - centre) ≤ 1.

    Coordinates are array indices times the spacing, in the array's axis order.
    """

    centres: np.ndarray
    """(n, d)"""
    shapes: np.ndarray
    """(n, d, d); the eigenvalues are the squared radii."""

    @classmethod
    def of_triangular(cls, means: np.ndarray, covariances: np.ndarray) -> "Ellipses":
        """From the moments of pixels that are weighted by the distance map."""
        d = means.shape[1]
        return cls(means, covariances * ((d + 2) * (d + 3) / (d + 1)))

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The radii (n, d), longest first, and the direction (n, d) of the longest."""
        values, vectors = np.linalg.eigh(self.shapes)
        return np.sqrt(np.maximum(values[:, ::-1], 0)), vectors[:, :, -1]
