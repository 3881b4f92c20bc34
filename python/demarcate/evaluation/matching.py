"""Which found objects match which true ones, and how the others are wrong."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from demarcate.geometry.clumps import best_of_each
from demarcate.geometry.overlaps import Overlaps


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
            hits = best_of_each(pairs.found, true[pairs.true].astype(int))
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
