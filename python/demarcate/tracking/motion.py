"""How the field drifts, measured on the movie itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from demarcate.tracking.detections import Detections

_FEWEST_FOR_DRIFT = 4
_VOTERS = 100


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
