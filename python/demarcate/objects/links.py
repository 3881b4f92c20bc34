"""Links between objects, and the tracks and families that they make."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from demarcate.geometry.clumps import roots


class Links(NamedTuple):
    """All frames' objects in one numbering, each with the link that leads to it."""

    starts: np.ndarray
    """The number of each frame's first object and, last, the count of all."""
    previous: np.ndarray
    """The same cell's last appearance, or the mother's; -1 for none."""
    born: np.ndarray
    """Whether `previous` is the mother."""
    confidence: np.ndarray
    """How likely the link is right; NaN for none."""

    @classmethod
    def none(cls, counts: Sequence[int]) -> "Links":
        """For frames with so many objects, none of them linked."""
        n = sum(counts)
        return cls(np.cumsum([0, *counts]), np.full(n, -1), np.zeros(n, bool), np.full(n, np.nan))

    @property
    def time(self) -> np.ndarray:
        """The frame of each object."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def heads(self) -> np.ndarray:
        """For each object, the first of its track."""
        begins = (self.previous < 0) | self.born
        return roots(np.where(begins, np.arange(len(begins)), self.previous))

    def numbered(self) -> np.ndarray:
        """Each object's track, numbered in the order in which they begin."""
        return np.unique(self.heads(), return_inverse=True)[1].astype(np.int32) + 1
