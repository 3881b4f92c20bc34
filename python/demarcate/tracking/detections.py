"""What is remembered of a frame once its pixels are put away: a few numbers for each object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demarcate.geometry.ellipses import Ellipses, radius_of
from demarcate.geometry.moments import moments


@dataclass(eq=False)
class Detections:
    """One frame's objects, in physical units. Row `i` belongs to label `i + 1`."""

    centres: np.ndarray
    shapes: np.ndarray
    """As in `Ellipses`."""
    sizes: np.ndarray
    """Area or volume."""
    cut: np.ndarray
    """Whether the object touches a face of the image."""
    brightness: np.ndarray
    """The mean intensity; NaN without an image."""

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def radii(self) -> np.ndarray:
        """Those of the discs or balls of equal size."""
        return radius_of(self.sizes, self.centres.shape[1])

    def ellipses(self, rows: np.ndarray | list[int]) -> Ellipses:
        return Ellipses(self.centres[rows], self.shapes[rows])


def detect(
    labels: np.ndarray, count: int, spacing: Sequence[float], image: np.ndarray | None = None
) -> Detections:
    """Describe labels 1 to `count`. `image` has its channels on axis 0."""
    pixels, (centres, shapes) = moments(labels, count, spacing)
    cut = np.zeros(count + 1, bool)
    for axis in np.flatnonzero(np.array(labels.shape) > 1):
        cut[labels.take([0, -1], axis)] = True
    brightness = np.full(count, np.nan)
    if image is not None:
        inside = labels > 0
        sums = np.bincount(labels[inside], image[:, inside].mean(axis=0), count + 1)
        brightness = sums[1:] / np.maximum(pixels, 1)
    return Detections(centres, shapes, pixels * np.prod(spacing), cut[1:], brightness)


def typical_radius(frames: Sequence[Detections]) -> float:
    """A little below the median radius by area: specks count for little, and so do clumps."""
    radii = np.sort(np.concatenate([frame.radii for frame in frames]))
    if not len(radii):
        return 1.0
    total = np.cumsum(radii**2)
    return float(radii[np.searchsorted(total, 0.4 * total[-1])])
