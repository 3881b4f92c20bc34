"""Choose which candidates are the objects.

A partition of a group of fragments is as likely as the exponential of its objects' summed scores.
Sets of fragments are bit masks, and all partitions are summed exactly, by dynamic programming.
"""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.clumps import find_root
from demarcate.splitting.counting.candidates import MOST_FRAGMENTS, Candidates
from demarcate.splitting.counting.graph import NECK, FragmentGraph, sort_by

_ROUNDS = 4
"""A clump too large for one group is regrouped this often, each time across the last borders."""

_NEGLIGIBLE = 1e-3


class Groups(NamedTuple):
    """The candidates that lie within one group, ordered by group and by lowest fragment."""

    first: np.ndarray
    """The first row of each group, and the number of rows."""
    candidates: np.ndarray
    masks: np.ndarray
    """For each row, its fragments as bits."""
    of_fragment: np.ndarray
    """For each fragment, its group."""
    sizes: np.ndarray
    """(groups, MOST_FRAGMENTS): the pixel count behind each bit."""


def choose(
    graph: FragmentGraph, candidates: Candidates, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each fragment, the candidate that it belongs to, and the confidence in that candidate."""
    owner, confidence = -1 - np.arange(len(graph.fragments)), np.ones(len(graph.fragments))
    counts, (a, b) = np.diff(graph.first), graph.pairs.T
    large = np.repeat(counts > MOST_FRAGMENTS, counts)
    priority = -graph.contacts[:, NECK]
    for turn in range(_ROUNDS if large.any() else 1):
        active = large if turn else np.ones_like(large)
        groups = group_fragments(graph, candidates, priority + 100 * (owner[a] == owner[b]), active)
        likely = marginals(groups.first, groups.masks, scores[groups.candidates])
        chosen, support = _decide(groups.first, groups.masks, groups.sizes, likely)
        _assign(groups.candidates[chosen], support[chosen], candidates.members, owner, confidence)
        priority = priority + (groups.of_fragment[a] != groups.of_fragment[b])
    return owner, confidence


def group_fragments(
    graph: FragmentGraph, candidates: Candidates, priority: np.ndarray, active: np.ndarray
) -> Groups:
    """Join the `active` fragments into groups, along contacts of the highest `priority` first."""
    pairs = graph.pairs[np.argsort(-priority, kind="stable")]
    of_fragment, bits, count = _join(pairs, active)
    keys, masks = _place(candidates.members, of_fragment, bits)
    within = np.flatnonzero(keys >= 0)
    order, starts = sort_by(keys[within], count * MOST_FRAGMENTS)
    sizes = np.zeros((count, MOST_FRAGMENTS))
    sizes[of_fragment[active], bits[active]] = graph.fragments[active, 0]
    return Groups(
        starts[::MOST_FRAGMENTS].copy(), within[order], masks[within[order]], of_fragment, sizes
    )


@subkernel
def agreement(overlap: float) -> float:
    """How far two objects with this intersection over union count as the same: from 0 to 1."""
    return min(max((overlap - 0.5) / 0.35, 0.0), 1.0)


@kernel
def _join(pairs: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each fragment's group or -1, its bit within the group, and the number of groups."""
    n = len(active)
    parent, sizes = np.empty(n, np.int64), np.empty(n, np.int64)
    for fragment in range(n):
        parent[fragment], sizes[fragment] = fragment, 1
    for i in range(len(pairs)):
        a, b = find_root(parent, pairs[i, 0]), find_root(parent, pairs[i, 1])
        if a != b and sizes[a] + sizes[b] <= MOST_FRAGMENTS:
            parent[max(a, b)], sizes[min(a, b)] = min(a, b), sizes[a] + sizes[b]
    group, bits, count = np.full(n, -1, np.int64), np.zeros(n, np.int64), 0
    for fragment in range(n):
        root = find_root(parent, fragment)
        if active[fragment] and root == fragment:
            group[fragment], sizes[fragment] = count, 1
            count += 1
        elif active[fragment]:
            group[fragment], bits[fragment] = group[root], sizes[root]
            sizes[root] += 1
    return group, bits, count


@kernel
def _place(
    members: np.ndarray, group: np.ndarray, bits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's sort key, negative unless it lies within one group, and its mask."""
    keys, masks = np.empty(len(members), np.int64), np.zeros(len(members), np.int64)
    for c in range(len(members)):
        home, lowest = group[members[c, 1]], MOST_FRAGMENTS
        for k in range(1, members[c, 0] + 1):
            home = home if group[members[c, k]] == home else -1
            masks[c] |= 1 << bits[members[c, k]]
            lowest = min(lowest, bits[members[c, k]])
        keys[c] = home * MOST_FRAGMENTS + lowest
    return keys, masks


@subkernel
def _moves(masks: np.ndarray, seen: np.ndarray, moves: np.ndarray) -> tuple[int, int]:
    """List rows of (covered fragments, candidate that covers the lowest one left), sources first.

    Returns the number of moves and the mask of all fragments. `seen` is all False before and after.
    """
    full, count = 0, 0
    for mask in masks:
        full |= mask
    seen[0], low = True, 0
    for bit in range(MOST_FRAGMENTS):
        high, prefix = low, (1 << bit) - 1
        while high < len(masks) and masks[high] >> bit & 1 and not masks[high] & prefix:
            high += 1
        for state in range(prefix, full if high > low else 0, 2 << bit):
            if seen[state]:
                seen[state] = False
                for c in range(low, high):
                    if not masks[c] & state:
                        moves[count, 0], moves[count, 1], seen[state | masks[c]] = state, c, True
                        count += 1
        low = high
    seen[full] = False
    return count, full


@kernel
def _workspace(first: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for the moves of the largest group, and two values for each state."""
    most = 0
    for group in range(len(first) - 1):
        most = max(most, first[group + 1] - first[group])
    moves = np.empty((most << min(most, MOST_FRAGMENTS - 3), 2), np.int32)
    return np.zeros(1 << MOST_FRAGMENTS, np.bool_), moves, np.empty((1 << MOST_FRAGMENTS, 2))


@kernel
def marginals(first: np.ndarray, masks: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The probability that each row is an object."""
    seen, moves, sums = _workspace(first)
    out, weights = np.zeros(len(masks)), np.empty(len(masks))
    for c in range(len(masks)):
        weights[c] = math.exp(min(max(scores[c], -48.0), 48.0))
    for group in range(len(first) - 1):
        low = first[group]
        group_masks, weight = masks[low : first[group + 1]], weights[low : first[group + 1]]
        count, full = _moves(group_masks, seen, moves)
        for i in range(count):
            after = moves[i, 0] | group_masks[moves[i, 1]]
            sums[after, 0] = sums[after, 1] = 0.0
        sums[0, 0], sums[0, 1], sums[full, 1] = 1.0, 0.0, 1.0
        for i in range(count):
            state, c = moves[i, 0], moves[i, 1]
            sums[state | group_masks[c], 0] += sums[state, 0] * weight[c]
        for i in range(count - 1, -1, -1):
            state, c = moves[i, 0], moves[i, 1]
            onward = weight[c] * sums[state | group_masks[c], 1]
            sums[state, 1] += onward
            out[low + c] += sums[state, 0] * onward / sums[full, 0]
    return out


@kernel
def _decide(
    first: np.ndarray, masks: np.ndarray, sizes: np.ndarray, likely: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The partition with the fewest expected errors, and how likely each row matches an object."""
    seen, moves, best = _workspace(first)
    chosen, support = np.zeros(len(masks), np.bool_), np.zeros(len(masks))
    for group in range(len(first) - 1):
        low = first[group]
        group_masks = masks[low : first[group + 1]]
        for c in range(len(group_masks)):
            for other in range(len(group_masks) if likely[low + c] > _NEGLIGIBLE else 0):
                if group_masks[c] & group_masks[other]:
                    shared = either = 0.0
                    for bit in range(MOST_FRAGMENTS):
                        shared += sizes[group, bit] * (
                            (group_masks[c] & group_masks[other]) >> bit & 1
                        )
                        either += sizes[group, bit] * (
                            (group_masks[c] | group_masks[other]) >> bit & 1
                        )
                    support[low + other] += likely[low + c] * agreement(shared / either)
        count, state = _moves(group_masks, seen, moves)
        for i in range(count):
            best[moves[i, 0] | group_masks[moves[i, 1]], 0] = -np.inf
        best[0, 0] = 0.0
        for i in range(count):
            before, c = moves[i, 0], moves[i, 1]
            gain = best[before, 0] + 2 * support[low + c] - 1
            gain += 0.2 * likely[low + c] if likely[low + c] > _NEGLIGIBLE else -5.0
            if gain > best[before | group_masks[c], 0]:
                best[before | group_masks[c], 0], best[before | group_masks[c], 1] = gain, c
        while state:
            c = int(best[state, 1])
            chosen[low + c], state = True, state ^ group_masks[c]
    return chosen, support


@kernel
def _assign(
    chosen: np.ndarray,
    support: np.ndarray,
    members: np.ndarray,
    owner: np.ndarray,
    confidence: np.ndarray,
) -> None:
    """An object that is chosen again keeps its lowest confidence."""
    for i in range(len(chosen)):
        for k in range(1, members[chosen[i], 0] + 1):
            fragment = members[chosen[i], k]
            earlier = confidence[fragment] if owner[fragment] == chosen[i] else 1.0
            owner[fragment], confidence[fragment] = chosen[i], min(support[i], earlier)
