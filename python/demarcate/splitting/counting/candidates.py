"""Connected sets of fragments that might each be one object."""

from functools import cache
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.clumps import ranges
from demarcate.splitting.counting.graph import PEAK, SADDLE, FragmentGraph
from demarcate.splitting.counting.moments import MOMENTS, misfit_of

MOST_FRAGMENTS = 14
"""In one object, and in one group whose partitions are all weighed against each other."""

_KEPT = 3
"""Of the sets of each size that hold a fragment, this many grow on: the most elliptical."""
_DEEP_NECK = 0.7
"""In a large clump, a set stops growing at its third saddle below this share of the peaks."""
_MOST_IN_ONE = 200
"""A clump of more fragments is never one object."""


class Candidates(NamedTuple):
    """Patch after patch, and then the `wholes`."""

    patch: np.ndarray
    first: np.ndarray
    """Candidate `c` has the fragments `parts[first[c]:first[c + 1]]`."""
    parts: np.ndarray
    wholes: slice
    """The plane clumps of over `MOST_FRAGMENTS`, which may be one ragged or branched object."""

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """For each candidate, one value from those of its fragments."""
        return operation.reduceat(values[self.parts], self.first[:-1])


def find_candidates(graph: FragmentGraph, ndim: int) -> Candidates:
    """Every fragment by itself, and a number of unions that is linear in theirs."""
    counts = np.diff(graph.first)
    room = int((counts * (1 + _KEPT * (np.minimum(counts, MOST_FRAGMENTS) - 1))).sum())
    tags = _tags(int(counts.max()).bit_length())
    sets = np.empty((room, MOST_FRAGMENTS + 1), np.int32)
    first = _grow(graph, tags, ndim, np.empty((len(tags), _KEPT, 4), np.int64), sets)
    sizes, grown = sets[: first[-1], :1], sets[: first[-1], 1:]
    ragged = np.flatnonzero((counts > MOST_FRAGMENTS) & (counts <= _MOST_IN_ONE) & (ndim == 2))
    patch = np.append(np.arange(len(counts)).repeat(np.diff(first)), ragged)
    starts = np.concatenate([[0], sizes[:, 0], counts[ragged]]).cumsum()
    parts = grown[np.arange(MOST_FRAGMENTS) < sizes], ranges(graph.first[ragged], counts[ragged])
    return Candidates(patch, starts, np.concatenate(parts), slice(first[-1], None))


@cache
def _tags(bits: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**59, size=2**bits)


@kernel
def _grow(
    graph: FragmentGraph, tags: np.ndarray, ndim: int, ranked: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """Add one fragment at a time. A row of `members` gets their number, and then the fragments.

    The sum of its fragments' random `tags` identifies a set.
    """
    first_fragment, fragments, _, contacts, link_first, links = graph
    misfits = np.zeros((len(tags), _KEPT))
    first, count = np.zeros(len(first_fragment), np.int64), np.int64(0)
    necks, marks = np.zeros(len(members), np.int64), np.zeros(len(fragments), np.int64)
    added, sums, covariance = np.zeros(MOMENTS), np.zeros(MOMENTS), np.zeros((1, 3, 3))
    for t in range(len(first_fragment) - 1):
        base, total, level = first_fragment[t], first_fragment[t + 1] - first_fragment[t], count
        for fragment in range(base, base + total):
            members[count, 0], members[count, 1] = 1, fragment
            count += 1
        for size in range(1, min(total, MOST_FRAGMENTS)):
            misfits[:total] = np.inf
            for c in range(level, count):
                tag, peak = 0, 0.0
                added[:] = 0.0
                for k in range(1, size + 1):
                    fragment = members[c, k]
                    tag, peak = tag + tags[fragment - base], max(peak, fragments[fragment, PEAK])
                    marks[fragment] = c + 1
                    for m in range(MOMENTS):
                        added[m] += fragments[fragment, m]
                for k in range(1, size + 1):
                    for link in range(link_first[members[c, k]], link_first[members[c, k] + 1]):
                        new = links[link, 0]
                        lower = min(peak, fragments[new, PEAK])
                        deep = contacts[links[link, 1], SADDLE] < _DEEP_NECK * lower
                        if marks[new] > c or (total > MOST_FRAGMENTS and necks[c] + deep > 2):
                            continue
                        marks[new] = c + 1
                        for m in range(MOMENTS):
                            sums[m] = added[m] + fragments[new, m]
                        misfit = misfit_of(sums, ndim, covariance, np.int64(0))
                        if total > MOST_FRAGMENTS and size > 3 and misfit > 0.1 * ndim:
                            continue
                        entry = (tag + tags[new - base], c, new, necks[c] + deep)
                        for j in range(size + 1):
                            _rank(
                                ranked, misfits, (members[c, j] if j else new) - base, entry, misfit
                            )
            level, count = count, _keep_ranked(ranked, misfits, base, total, members, necks, count)
        first[t + 1] = count
    return first


@subkernel
def _rank(
    ranked: np.ndarray,
    misfits: np.ndarray,
    fragment: int,
    entry: tuple[int, int, int, int],
    misfit: float,
) -> None:
    """Enter a set (tag, parent, added fragment, necks) among a fragment's best, if it is new."""
    worst = 0
    for slot in range(_KEPT):
        if misfits[fragment, slot] < np.inf and ranked[fragment, slot, 0] == entry[0]:
            return
        if misfits[fragment, slot] > misfits[fragment, worst]:
            worst = slot
    if misfit < misfits[fragment, worst]:
        misfits[fragment, worst] = misfit
        for k in range(4):
            ranked[fragment, worst, k] = entry[k]


@subkernel
def _keep_ranked(
    ranked: np.ndarray,
    misfits: np.ndarray,
    base: int,
    total: int,
    members: np.ndarray,
    necks: np.ndarray,
    count: np.int64,
) -> np.int64:
    """Append each ranked set once to `members`, and return the new count."""
    for fragment in range(total):
        for slot in range(_KEPT):
            if misfits[fragment, slot] == np.inf:
                continue
            tag, parent = ranked[fragment, slot, 0], ranked[fragment, slot, 1]
            size = members[parent, 0] + 1
            for k in range(1, size):
                members[count, k] = members[parent, k]
            members[count, 0], members[count, size] = size, ranked[fragment, slot, 2]
            necks[count] = ranked[fragment, slot, 3]
            for k in range(1, size + 1):
                for other in range(_KEPT):
                    if ranked[members[count, k] - base, other, 0] == tag:
                        misfits[members[count, k] - base, other] = np.inf
            count += 1
    return count
