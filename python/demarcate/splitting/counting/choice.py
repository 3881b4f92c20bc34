"""Choose which candidates are the objects.

A partition of a group of fragments is as likely as the exponential of its objects' summed scores.
Sets of fragments are bit masks, and all partitions are summed exactly, by dynamic programming.
"""

from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.clumps import lowest_joined, ranges
from demarcate.splitting.counting.candidates import MOST_FRAGMENTS, Candidates
from demarcate.splitting.counting.graph import NECK, FragmentGraph, sort_by

_ROUNDS = 3
"""A clump too large for one group is regrouped this often, each time across the last borders."""

_NEGLIGIBLE = 1e-3
_UNLIKE, _ALIKE = 0.5, 0.85
"""Between these intersections over union, two objects count more and more as the same."""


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
        chosen, support = _decide(groups, likely, _workspace(groups.first))
        rows = groups.candidates[chosen > 0]
        starts, ends = candidates.first[rows], candidates.first[rows + 1]
        parts = candidates.parts[ranges(starts, ends - starts)]
        owners, sure = (np.repeat(values, ends - starts) for values in (rows, support[chosen > 0]))
        # An object that is chosen again keeps its lowest confidence.
        earlier = np.where(owner[parts] == owners, confidence[parts], 1)
        owner[parts], confidence[parts] = owners, np.minimum(sure, earlier)
        priority = priority + (groups.of_fragment[a] != groups.of_fragment[b])
    return owner, confidence


def group_fragments(
    graph: FragmentGraph, candidates: Candidates, priority: np.ndarray, active: np.ndarray
) -> Groups:
    """Join the `active` fragments into groups, along contacts of the highest `priority` first."""
    pairs = graph.pairs[np.argsort(-priority, kind="stable")]
    everyone = np.arange(len(active))
    roots = lowest_joined(pairs, len(active), MOST_FRAGMENTS)
    order, starts = sort_by(roots, len(roots))
    leaders, bits = active & (roots == everyone), np.empty_like(roots)
    bits[order], count = everyone - starts[roots[order]], int(leaders.sum())
    of_fragment = np.where(active, np.cumsum(leaders)[roots] - 1, -1)
    keys = of_fragment * MOST_FRAGMENTS + bits
    lowest, highest = (candidates.reduce(extreme, keys) for extreme in (np.minimum, np.maximum))
    within = np.flatnonzero((lowest >= 0) & (lowest // MOST_FRAGMENTS == highest // MOST_FRAGMENTS))
    order, starts = sort_by(lowest[within], count * MOST_FRAGMENTS)
    masks = candidates.reduce(np.add, 1 << bits)
    sizes = np.zeros((count, MOST_FRAGMENTS))
    sizes[of_fragment[active], bits[active]] = graph.fragments[active, 0]
    return Groups(
        starts[::MOST_FRAGMENTS].copy(), within[order], masks[within[order]], of_fragment, sizes
    )


@subkernel
def _moves(masks: np.ndarray, seen: np.ndarray, moves: np.ndarray) -> tuple[int, int]:
    """List rows of (covered fragments, candidate that covers the lowest one left), sources first.

    Returns the number of moves and the mask of all fragments. `seen` is all False before and after.
    """
    full, count = 0, 0
    for mask in masks:
        full |= mask
    seen[0], low = True, 0
    while low < len(masks):
        high, lowest = low, masks[low] & -masks[low]
        while high < len(masks) and masks[high] & -masks[high] == lowest:
            high += 1
        for state in range(lowest - 1, full, 2 * lowest):
            if seen[state]:
                seen[state] = False
                for c in range(low, high):
                    if not masks[c] & state:
                        moves[count, 0], moves[count, 1], seen[state | masks[c]] = state, c, True
                        count += 1
        low = high
    seen[full] = False
    return count, full


def _workspace(first: np.ndarray) -> tuple[np.ndarray, ...]:
    """Room for `_moves` in the largest group, and two values for each state."""
    most, states = int(np.diff(first).max(initial=0)), 1 << MOST_FRAGMENTS
    moves = np.empty((most << min(most, MOST_FRAGMENTS - 3), 2), np.int32)
    return np.zeros(states, bool), moves, np.empty((states, 2))


def marginals(first: np.ndarray, masks: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The probability that each row is an object."""
    return _marginals(first, masks, np.exp(scores.clip(-48, 48)), _workspace(first))


@kernel
def _marginals(
    first: np.ndarray, masks: np.ndarray, weights: np.ndarray, room: tuple[np.ndarray, ...]
) -> np.ndarray:
    out, (seen, moves, sums) = np.zeros(len(masks)), room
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
    groups: Groups, likely: np.ndarray, room: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The partition with the fewest expected errors, and how likely each row matches an object."""
    (first, _, masks, _, sizes), (seen, moves, best) = groups, room
    chosen, support = np.zeros(len(masks), np.int64), np.zeros(len(masks))
    for group in range(len(first) - 1):
        low = first[group]
        group_masks = masks[low : first[group + 1]]
        for c in range(len(group_masks)):
            for other in range(len(group_masks) if likely[low + c] > _NEGLIGIBLE else 0):
                a, b, shared, either = group_masks[c], group_masks[other], 0.0, 1e-9
                for bit in range(MOST_FRAGMENTS if a & b else 0):
                    shared += sizes[group, bit] * ((a & b) >> bit & 1)
                    either += sizes[group, bit] * ((a | b) >> bit & 1)
                agreement = (shared / either - _UNLIKE) / (_ALIKE - _UNLIKE)
                support[low + other] += likely[low + c] * min(max(agreement, 0.0), 1.0)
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
            chosen[low + c], state = 1, state ^ group_masks[c]
    return chosen, support
