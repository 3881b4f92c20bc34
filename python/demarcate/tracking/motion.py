"""How the field drifts and how far cells move, measured on the movie itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from demarcate.tracking.detections import Detections, typical_radius

_FEWEST_FOR_DRIFT = 4
_VOTERS = 100


@dataclass(frozen=True)
class Motion:
    """Lengths are in physical units."""

    offsets: np.ndarray
    """(frames, d): the drift since the first frame."""
    radius: float
    """Of a typical cell."""
    step: float
    """A cell's median move from one frame to the next, without the drift."""
    persistence: float
    """The share of its last move that a cell repeats."""

    def reach(self, frames: int = 1) -> float:
        """The farthest that a cell is believed to move in so many frames."""
        return 1.2 * self.radius + 3 * self.step * frames**0.7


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


def mutual_nearest(
    before: np.ndarray, after: np.ndarray, reach: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the points that are each other's nearest, and within `reach`."""
    distance, forward = KDTree(after).query(before)
    back = KDTree(before).query(after)[1]
    rows = np.flatnonzero((back[forward] == np.arange(len(before))) & (distance < reach))
    return rows, forward[rows]


def drift_of(frames: Sequence[Detections]) -> tuple[float, np.ndarray]:
    """The typical radius, and each frame's drift since the first."""
    radius = typical_radius(frames)
    shifts = np.zeros((len(frames), frames[0].centres.shape[1]))
    before = shifts[:0]
    for t, frame in enumerate(frames):
        after = frame.centres[frame.radii > radius / 3]
        if len(after):
            shifts[t], before = _drift(before, after, radius), after
    return radius, shifts.cumsum(axis=0)


def estimate_motion(frames: Sequence[Detections]) -> Motion:
    """Measure the motion on objects that are each other's nearest in successive frames."""
    radius, offsets = drift_of(frames)
    d = offsets.shape[1]
    moves, earlier_moves = [np.empty((0, d))], [np.empty((0, d))]
    before = arrived = np.empty((0, d))
    for t, frame in enumerate(frames):
        after = frame.centres[frame.radii > radius / 3] - offsets[t]
        if not len(after):
            continue
        arriving = np.full(after.shape, np.nan)
        if len(before):
            rows, columns = mutual_nearest(before, after)
            arriving[columns] = after[columns] - before[rows]
            moves.append(arriving[columns])
            earlier_moves.append(arrived[rows])
        before, arrived = after, arriving
    move, earlier = np.concatenate(moves), np.concatenate(earlier_moves)
    length = np.linalg.norm(move, axis=1)
    step = max(float(np.median(length)) if len(length) else 0.0, 0.05 * radius)
    plain = (length < 3 * step) & (np.linalg.norm(earlier, axis=1) < 3 * step)
    repeated = (move[plain] * earlier[plain]).sum() / ((earlier[plain] ** 2).sum() + step**2)
    return Motion(offsets, radius, step, float(np.clip(repeated, 0, 0.9)))
