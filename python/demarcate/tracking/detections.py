"""What is kept of each frame: its labels, a few numbers for each object, and their drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from imagecodecs import zstd_decode, zstd_encode
from scipy.spatial import KDTree

from demarcate.core.grid import box_over, slices
from demarcate.geometry.clumps import find_runs, paint_runs
from demarcate.geometry.ellipses import Ellipses, radius_of
from demarcate.geometry.moments import as_volume, moments
from demarcate.objects.assembly import Partition
from demarcate.objects.labels import on_border

_FEWEST_FOR_DRIFT = 4
_VOTERS = 100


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
    cut = on_border(labels, count, whole := box_over(labels.shape), whole)
    brightness = np.full(count, np.nan)
    if image is not None:
        inside = labels > 0
        sums = np.bincount(labels[inside], image[:, inside].mean(axis=0), count + 1)
        brightness = sums[1:] / np.maximum(pixels, 1)
    return Detections(centres, shapes, pixels * np.prod(spacing), cut[1:], brightness)


def numbered(labels: np.ndarray, least: float = 0) -> tuple[np.ndarray, int]:
    """The labels of `least` pixels or more, numbered from 1 without gaps, and their count."""
    runs, values = find_runs(as_volume(labels))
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


class Motion(NamedTuple):
    """Lengths are in physical units."""

    radius: float
    """Of a typical cell."""
    offsets: np.ndarray
    """(frames, d): the drift since the first frame."""


def _drift(before: np.ndarray, after: np.ndarray, radius: float) -> np.ndarray:
    """The shift that most centres share. Each proposes the jumps to its nearest successors."""
    none = np.zeros(before.shape[1])
    if min(len(before), len(after)) < _FEWEST_FOR_DRIFT:
        return none
    tree = KDTree(after)
    voters = before[:: len(before) // _VOTERS + 1]
    proposers = voters[:: len(voters) // 8 + 1]
    nearest = tree.query(proposers, min(len(after), 12))[1]
    jumps = (after[nearest] - proposers[:, None]).reshape(-1, len(none))

    def support(shifts: np.ndarray) -> np.ndarray:
        distance = tree.query(voters + shifts[:, None], distance_upper_bound=2 * radius)[0]
        return np.exp(-2 * (distance / radius) ** 2).sum(axis=1)

    def settle(shift: np.ndarray) -> np.ndarray:
        for _ in range(3):
            shift = np.median(after[tree.query(before + shift)[1]] - before, axis=0)
        return shift

    shifts = np.array([settle(none), settle(jumps[support(jumps).argmax()])])
    near, far = support(shifts)
    return shifts[int(far > 1.3 * near + 1)]


def _typical_radius(frames: Sequence[Detections]) -> float:
    """A little below the median radius by area: specks count for little, and so do clumps."""
    radii = np.sort(np.concatenate([frame.radii for frame in frames]))
    if not len(radii):
        return 1.0
    total = np.cumsum(radii**2)
    return float(radii[np.searchsorted(total, 0.4 * total[-1])])


def estimate_motion(frames: Sequence[Detections]) -> Motion:
    radius = _typical_radius(frames)
    shifts = np.zeros((len(frames), frames[0].centres.shape[1]))
    before = shifts[:0]
    for t, frame in enumerate(frames):
        after = frame.centres[frame.radii > radius / 3]
        if len(after):
            shifts[t], before = _drift(before, after, radius), after
    return Motion(radius, shifts.cumsum(axis=0))


class FrameStore:
    """A label movie, compressed. A frame then takes less room than its objects' numbers do."""

    def __init__(self) -> None:
        self.shape: tuple[int, ...] = ()
        self._packed: dict[int, bytes] = {}

    def __setitem__(self, t: int, labels: np.ndarray) -> None:
        self.shape = labels.shape
        self._packed[t] = bytes(zstd_encode(np.ascontiguousarray(labels, np.int32), level=1))

    def __getitem__(self, t: int) -> np.ndarray:
        zstd_decode(self._packed[t], out=(pixels := bytearray(4 * math.prod(self.shape))))
        return np.frombuffer(pixels, np.int32).reshape(self.shape)

    def labels(self, t: int, box: np.ndarray) -> np.ndarray:
        return self[t][slices(box, ndim=len(self.shape))]
