"""Which found objects match which true ones, and how the others are wrong."""

from collections import Counter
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


@dataclass(frozen=True)
class Comparison:
    """One plane or volume of labels against its truth."""

    counts: Counter[str]
    """They add up over images. `tp_75` and `iou` are there only for a truth of outlines."""
    true_errors: dict[int, str]
    """"missed" or "split", by label."""
    found_errors: dict[int, str]
    """"spurious" or "merged", by label."""

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        labels: np.ndarray,
        area: np.ndarray | None = None,
        min_pixels: int = 0,
        points: bool = False,
    ) -> "Comparison":
        """Objects match above an IoU of 0.5. With `points`, each matches one point that it holds.

        An object counts if most of it lies in `area` and it is no speck. A matched one counts
        whenever its true object does.
        """
        pairs = Overlaps.of(truth, labels)
        true = _mostly_in(area, truth, pairs.true_ids, pairs.true_sizes)
        true &= pairs.true_sizes >= (0 if points else min_pixels)
        found = _mostly_in(area, labels, pairs.found_ids, pairs.found_sizes)
        found &= pairs.found_sizes >= min_pixels
        if points:
            order = np.argsort(~true[pairs.true], kind="stable")
            hits = order[np.unique(pairs.found[order], return_index=True)[1]]
        else:
            hits = np.flatnonzero(pairs.iou > 0.5)
        found[pairs.found[hits]] = true[pairs.true[hits]]
        hits = hits[true[pairs.true[hits]]]
        missed, spurious = true.copy(), found.copy()
        missed[pairs.true[hits]] = spurious[pairs.found[hits]] = False
        split, merged = pairs.split() & true, pairs.merged() & found

        counts = Counter(
            tp=len(hits), fp=int(spurious.sum()), fn=int(missed.sum()), merges=int(merged.sum())
        )
        if not points:
            iou = pairs.iou[hits]
            counts.update(splits=int(split.sum()), tp_75=int((iou > 0.75).sum()), iou=iou.sum())
        # The parts of a split or a merge are shown as that one error.
        missed[pairs.true[merged[pairs.found] & pairs.most_of_true]] = False
        spurious[pairs.found[split[pairs.true] & pairs.most_of_found]] = False
        return cls(
            counts,
            _named(pairs.true_ids, missed=missed, split=split),
            _named(pairs.found_ids, spurious=spurious, merged=merged),
        )


def _mostly_in(
    area: np.ndarray | None, labels: np.ndarray, ids: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    if area is None:
        return np.ones(len(ids), bool)
    inside = np.searchsorted(ids, labels[(labels > 0) & area])
    return 2 * np.bincount(inside, minlength=len(ids)) > sizes


def _named(ids: np.ndarray, **kinds: np.ndarray) -> dict[int, str]:
    return {label: kind for kind, which in kinds.items() for label in ids[which].tolist()}
