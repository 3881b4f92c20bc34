"""The links and divisions that are worth scoring."""

from itertools import combinations

import numpy as np

from demarcate.tracking.linking.beliefs import Beliefs, Graph
from demarcate.tracking.linking.dynamics import Dynamics, length
from demarcate.tracking.linking.nodes import Nodes

_SEARCHED, _KEPT = 9, 5
"""The nearest successors of a cell, and those of them that lie best along its shape."""
_LOOSE = 0.9
"""A cell that is less surely linked than this may be linked across a gap."""


def nearest_neighbours(nodes: Nodes) -> Beliefs:
    """The first guess: objects in successive frames that are each other's nearest are one cell."""
    distances, forward = nodes.nearest(nodes.tree, nodes.centres, nodes.time + 1, 1)
    backward = nodes.nearest(nodes.tree, nodes.centres, nodes.time - 1, 1)[1]
    first = np.flatnonzero(np.isfinite(distances))
    first = first[backward[forward[first, 0], 0] == first]
    graph = Graph(first, forward[first, 0], np.empty((2, 0), int))
    return Beliefs(graph, np.ones(len(first)), np.empty(0))


def candidates(nodes: Nodes, dynamics: Dynamics, max_gap: int) -> Graph:
    """Each cell's likeliest successors and predecessors, and the successors in pairs."""
    everyone = np.arange(len(nodes))
    ends, beginnings = (np.flatnonzero(p < _LOOSE) for p in (dynamics.departs, dynamics.arrives))
    links, families = [], []
    for gap in range(1, max_gap + 2):
        sources, targets = (everyone, everyone) if gap == 1 else (ends, beginnings)
        expected = nodes.centres[sources] + gap**0.5 * dynamics.expected[sources]
        reach = 5 + np.exp(nodes.log_length[sources]) + 8 * dynamics.step * gap**0.5
        later = _successors(nodes, dynamics, sources, targets, expected, reach, gap)
        keys = np.where(later < 0, -1, sources[:, None] * len(nodes) + later)
        pairs = keys[:, list(combinations(range(keys.shape[1]), 2))].reshape(-1, 2)
        families.append(pairs[(pairs >= 0).all(axis=1)])
        tree = nodes.tree_of(sources, expected)
        distances, rows = nodes.nearest(tree, nodes.centres[targets], nodes.time[targets] - gap, 2)
        near = distances < np.append(reach, 0)[rows]
        links += [keys[keys >= 0], sources[rows[near]] * len(nodes) + targets[near.nonzero()[0]]]
    keys = np.unique(np.concatenate(links))
    sisters = np.searchsorted(keys, np.concatenate(families))
    first, second = np.divmod(keys, len(nodes))
    return Graph(first, second, sisters[np.argsort(first[sisters[:, 0]], kind="stable")].T)


def _successors(
    nodes: Nodes,
    dynamics: Dynamics,
    sources: np.ndarray,
    targets: np.ndarray,
    expected: np.ndarray,
    reach: np.ndarray,
    gap: int,
) -> np.ndarray:
    """A row of nodes for each source, with -1 for none."""
    tree = nodes.tree if gap == 1 else nodes.tree_of(targets, nodes.centres[targets])
    distances, rows = nodes.nearest(tree, expected, nodes.time[sources] + gap, _SEARCHED)
    later = np.where(distances < reach[:, None], np.append(targets, -1)[rows], -1)
    spread = nodes.shapes[sources] + (2 * dynamics.step) ** 2 * np.eye(nodes.d)
    whitened = (nodes.centres[later] - expected[:, None]) @ np.linalg.cholesky(
        np.linalg.inv(spread)
    )
    order = np.argsort(np.where(later < 0, np.inf, length(whitened)), axis=1, kind="stable")
    return np.take_along_axis(later, order[:, : _KEPT if gap == 1 else 2], axis=1)
