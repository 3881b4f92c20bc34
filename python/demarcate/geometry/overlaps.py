"""Which objects of two label images share pixels, and how many."""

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
        # Runs along which neither image changes are far fewer than pixels.
        a, b = truth.ravel(), labels.ravel()
        starts = np.flatnonzero(np.r_[True, (a[1:] != a[:-1]) | (b[1:] != b[:-1])])
        lengths = np.diff(starts, append=len(a))
        true_ids, true, true_sizes = _totals(a[starts], lengths)
        found_ids, found, found_sizes = _totals(b[starts], lengths)
        width = len(found_ids) + 1
        keys, _, shared = _totals((true * width + found) * (true * found > 0), lengths)
        true, found = np.divmod(keys, width)
        return cls(true_ids, found_ids, true_sizes, found_sizes, true - 1, found - 1, shared)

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


def _totals(labels: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """The labels above 0; each run's among them, from 1; and the pixels of each."""
    ids = np.unique(labels[labels > 0])
    numbers = np.searchsorted(ids, labels, side="right")
    return ids, numbers, np.bincount(numbers, lengths, len(ids) + 1)[1:].astype(np.int64)


def f1(counts: np.ndarray) -> float:
    """From matches, spurious and missed objects. With no objects at all it is 1."""
    total = 2 * counts[0] + counts[1] + counts[2]
    return float(2 * counts[0] / total) if total else 1.0
