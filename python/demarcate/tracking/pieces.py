"""Each frame split by itself: the first estimate, which the neighbouring frames then revise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demarcate.objects.assembly import Partition
from demarcate.objects.frames import FrameStore
from demarcate.tracking.detections import Detections, detect

_FEWEST_CONTACTS = 20
_ROD = 2.5
"""Length over width."""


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

    def clump_image(self, labels: np.ndarray) -> np.ndarray:
        """Replace each piece's label by the number of its clump."""
        return np.append(0, self.clump).astype(np.int32)[labels]


def already_parted(store: FrameStore, frames: Sequence[Pieces]) -> bool:
    """Whether most pieces that lie side by side are parted by a line of background.

    Such masks were drawn or cut cell by cell, and a clump in them is no place to look for the
    cells of other frames: that would cut a mother into her daughters.
    """
    parted = joined = 0
    for t in range(0, len(frames), len(frames) // 8 + 1):
        labels, clump, pairs = store[t], frames[t].clump, []
        for ours, theirs in (
            (np.s_[..., :-2, :], np.s_[..., 2:, :]),
            (np.s_[..., :-2], np.s_[..., 2:]),
        ):
            a, b = labels[ours], labels[theirs]
            meet = (a != b) & (a > 0) & (b > 0)
            pairs.append(np.sort([a[meet], b[meet]], axis=0))
        first, second = clump[np.unique(np.hstack(pairs), axis=1) - 1]
        parted += int((first != second).sum())
        joined += int((first == second).sum())
    return parted > joined + _FEWEST_CONTACTS


def are_rods(frames: Sequence[Pieces]) -> bool:
    """Rods grow and divide end to end, and the ellipses of other frames would cut them up."""
    squares = np.linalg.eigvalsh(np.concatenate([pieces.found.shapes for pieces in frames]))
    return bool(np.median(squares[:, -1] / squares[:, -2]) > _ROD**2)
