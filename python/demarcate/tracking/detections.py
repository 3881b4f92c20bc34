"""What is remembered of a frame once its pixels are put away: a few numbers for each object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demarcate.geometry.clumps import find_runs, paint_runs
from demarcate.geometry.ellipses import Ellipses, radius_of
from demarcate.geometry.moments import as_volume, moments
from demarcate.objects.assembly import Partition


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


def numbered(labels: np.ndarray, least: float = 0) -> tuple[np.ndarray, int]:
    """The labels of `least` pixels or more, numbered from 1 without gaps, and their count."""
    runs, values, _ = find_runs(as_volume(labels))
    index = np.unique(values, return_inverse=True)[1]
    kept = np.bincount(index, runs[:, 3] - runs[:, 2]) >= least
    result = np.zeros(labels.shape, np.int32)
    paint_runs(runs, (np.cumsum(kept, dtype=np.int32) * kept)[index], as_volume(result))
    return result, int(kept.sum())


@dataclass(eq=False)
class Pieces:
    """What one frame alone says. A piece may be a cell, a part of one, or several."""

    found: Detections
    clump: np.ndarray
    """The number, from 1, of each piece's clump."""
    confidence: np.ndarray
    """How likely each piece is one whole cell."""
    pinned: np.ndarray
    """Whether a correction made it: then it is one cell, and a clump of its own."""

    @classmethod
    def of(cls, partition: Partition, spacing: Sequence[float]) -> "Pieces":
        found, known = detect(partition.labels, partition.size, spacing), partition.known
        clump = np.unique(known["clump"], return_inverse=True)[1] + 1
        return cls(found, clump, known["confidence"], np.zeros(partition.size, bool))

    def __len__(self) -> int:
        return len(self.clump)

    @property
    def alone(self) -> np.ndarray:
        """Whether each piece is a whole clump."""
        return np.bincount(self.clump)[self.clump] == 1
