"""Each frame split by itself: the first opinion, which the neighbouring frames then revise."""

from dataclasses import dataclass

import numpy as np

from demarcate.cells.objects import Objects
from demarcate.tracking.detections import Detections, detect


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
    def of(cls, objects: Objects) -> "Pieces":
        found = detect(objects.labels, len(objects), objects.spacing)
        clump = np.unique(objects.clump, return_inverse=True)[1] + 1
        return cls(found, clump, objects.confidence, np.zeros(len(objects), bool))

    def __len__(self) -> int:
        return len(self.clump)

    @property
    def alone(self) -> np.ndarray:
        """Whether each piece is a whole clump."""
        return np.bincount(self.clump)[self.clump] == 1

    def clump_image(self, labels: np.ndarray) -> np.ndarray:
        """Replace each piece's label by the number of its clump."""
        return np.append(0, self.clump).astype(np.int32)[labels]
