"""Connected sets of fragments that might each be one object."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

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

_misfit_of = subkernel(misfit_of)


class Candidates(NamedTuple):
    """Patch after patch."""

    first: np.ndarray
    """The first candidate of each patch, and the number of candidates."""
    members: csr_array
    """(candidates, fragments): 1 for each of its own."""

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """For each candidate, one value from those of its fragments."""
        return operation.reduceat(values[self.members.indices], self.members.indptr[:-1])


def find_candidates(graph: FragmentGraph, ndim: int) -> Candidates:
    """Every fragment by itself, and a number of unions that is linear in theirs."""
    fragments = np.diff(graph.first)
    room = int((fragments * (1 + _KEPT * (np.minimum(fragments, MOST_FRAGMENTS) - 1))).sum())
    sets = np.empty((room, MOST_FRAGMENTS + 1), np.int32)
    tags = np.random.default_rng(0).integers(2**59, size=fragments.max(initial=0))
    ranked, misfits = np.empty((len(tags), _KEPT, 4), np.int64), np.empty((len(tags), _KEPT))
    first = _grow(graph, tags, ndim, ranked, misfits, sets)
    sizes, parts = np.split(sets[: first[-1]], [1], axis=1)
    return _candidates(graph, first, sizes, parts[np.arange(MOST_FRAGMENTS) < sizes])


def whole_clumps(graph: FragmentGraph, chosen: np.ndarray) -> Candidates:
    """For each patch where `chosen` is True, one candidate of all its fragments."""
    starts, sizes = graph.first[:-1][chosen], np.diff(graph.first)[chosen]
    return _candidates(graph, np.append(0, np.cumsum(chosen)), sizes, ranges(starts, sizes))


def _candidates(
    graph: FragmentGraph, first: np.ndarray, sizes: np.ndarray, parts: np.ndarray
) -> Candidates:
    rows = np.ones(len(parts), np.int8), parts.astype(np.int64), np.append(0, np.cumsum(sizes))
    return Candidates(first, csr_array(rows, (len(sizes), len(graph.fragments))))


@kernel
def _grow(
    graph: FragmentGraph,
    tags: np.ndarray,
    ndim: int,
    ranked: np.ndarray,
    misfits: np.ndarray,
    members: np.ndarray,
) -> np.ndarray:
    """Add one fragment at a time. A row of `members` gets their number, and then the fragments.

    The sum of its fragments' random `tags` identifies a set.
    """
    first_fragment, fragments, _, contacts, link_first, links = graph
    first, count = np.zeros(len(first_fragment), np.int64), np.int64(0)
    necks, marks = np.zeros(len(members), np.int64), np.zeros(len(fragments), np.int64)
    added, sums = np.zeros(MOMENTS), np.zeros(MOMENTS)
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
                        misfit = _misfit_of(sums, ndim)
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
