"""Which found objects match which true ones."""

from dataclasses import dataclass

import numpy as np

_PART = 0.5
"""An object is a part of another that holds more than this share of it."""


@dataclass(frozen=True)
class Overlaps:
    """The objects of two label images, each side numbered from 0 in the order of its labels."""

    true_ids: np.ndarray
    found_ids: np.ndarray
    true_sizes: np.ndarray
    found_sizes: np.ndarray
    true: np.ndarray
    """For each pair that shares pixels, its true object."""
    found: np.ndarray
    shared: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, labels: np.ndarray) -> "Overlaps":
        """Labels of 0 or less are background."""
        true_ids, true_sizes = np.unique(truth[truth > 0], return_counts=True)
        found_ids, found_sizes = np.unique(labels[labels > 0], return_counts=True)
        both, width = (truth > 0) & (labels > 0), max(len(found_ids), 1)
        keys = np.searchsorted(true_ids, truth[both]) * width + np.searchsorted(
            found_ids, labels[both]
        )
        keys, shared = np.unique(keys, return_counts=True)
        return cls(true_ids, found_ids, true_sizes, found_sizes, *np.divmod(keys, width), shared)

    @property
    def iou(self) -> np.ndarray:
        """Each pair's intersection over union. Above 0.5, an object is in one pair at most."""
        return self.shared / (
            self.true_sizes[self.true] + self.found_sizes[self.found] - self.shared
        )

    def matched(self, above: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
        """For each true object, and for each found one, whether it has a match."""
        hit = self.iou > above
        true = np.bincount(self.true[hit], minlength=len(self.true_ids)) > 0
        return true, np.bincount(self.found[hit], minlength=len(self.found_ids)) > 0

    @property
    def most_of_true(self) -> np.ndarray:
        """For each pair, whether its true object is a part of its found one."""
        return self.shared > _PART * self.true_sizes[self.true]

    @property
    def most_of_found(self) -> np.ndarray:
        return self.shared > _PART * self.found_sizes[self.found]

    def split(self) -> np.ndarray:
        """For each true object, whether several found ones are parts of it."""
        return np.bincount(self.true[self.most_of_found], minlength=len(self.true_ids)) > 1

    def merged(self) -> np.ndarray:
        """For each found object, whether several true ones are parts of it."""
        return np.bincount(self.found[self.most_of_true], minlength=len(self.found_ids)) > 1

    def counts(self, above: float = 0.5, least: int = 0) -> np.ndarray:
        """Matches, spurious objects and missed ones. Objects under `least` pixels count as none."""
        true, found = self.matched(above)
        counted, spurious = self.true_sizes >= least, ~found & (self.found_sizes >= least)
        return np.array([(true & counted).sum(), spurious.sum(), (~true & counted).sum()])


def f1(counts: np.ndarray) -> float:
    """From matches, spurious and missed objects. With no objects at all it is 1."""
    total = 2 * counts[0] + counts[1] + counts[2]
    return float(2 * counts[0] / total) if total else 1.0
