"""Link each frame's cells to those before them, and find the divisions.

Two networks score every possible link and division. Belief propagation turns the scores into
probabilities, from which the movie's own motion and steadiness are measured for the next round.
"""

import json
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from demarcate.core.perceptron import Network
from demarcate.core.progress import steps
from demarcate.objects.links import Links
from demarcate.tracking.detections import Detections
from demarcate.tracking.dynamics import Dynamics, length
from demarcate.tracking.features import Describer, NamedFeatures
from demarcate.tracking.graph import Beliefs, Graph, LabelFrames, Nodes, propagate

ROUNDS = 3
_SEARCHED, _KEPT = 9, 5
"""The nearest successors of a cell, and those of them that lie best along its shape."""
_LOOSE = 0.9
"""A cell that is less surely linked than this may be linked across a gap."""
_BLOCK = 2048
"""The nodes whose features are in memory at once."""
_LEAST_LINK, _LEAST_DIVISION = 0.25, 0.4


def as_matrix(features: NamedFeatures, names: list[str]) -> np.ndarray:
    """A column for each name."""
    return np.array(np.broadcast_arrays(*(features[name] for name in names)), np.float32).T


class Scorer(NamedTuple):
    """Gives log odds. Features are clipped to the range that it was trained on."""

    names: list[str]
    low: np.ndarray
    high: np.ndarray
    network: Network

    def __call__(self, features: NamedFeatures) -> np.ndarray:
        rows = np.clip(as_matrix(features, self.names), self.low, self.high, order="C")
        return self.network(rows)


@cache
def shipped(name: str) -> Scorer:
    """The scorer of "links" or "divisions"."""
    stored = json.loads((Path(__file__).with_name("models") / f"{name}.json").read_bytes())
    low, high = np.array(list(stored["features"].values()), np.float32).T
    layers = tuple(np.array(layer, np.float32, order="F") for layer in stored["layers"])
    return Scorer(list(stored["features"]), low, high, Network(layers))


def link(
    frames: Sequence[Detections], labels: LabelFrames, spacing: Sequence[float], max_gap: int
) -> Links:
    """Link the objects, across at most `max_gap` frames in which a cell is missing."""
    if sum(len(frame) > 0 for frame in frames) < 2:
        return Links.none([len(frame) for frame in frames])
    scorers = shipped("links"), shipped("divisions")
    return link_nodes(Nodes(frames, labels, spacing), min(max_gap, len(frames)), scorers)


def link_nodes(nodes: Nodes, max_gap: int, scorers: Sequence[Scorer]) -> Links:
    """With these scorers of links and of divisions."""
    links = Links.none(np.diff(nodes.starts).tolist())
    beliefs = nearest_neighbours(nodes)
    for done in range(ROUNDS):
        dynamics = Dynamics(nodes, beliefs)
        graph = candidates(nodes, dynamics, max_gap)
        step_scores, division_scores = _scores(
            graph, Describer(nodes, dynamics, done == 0), scorers
        )
        beliefs = propagate(graph, step_scores, division_scores)
    _choose_divisions(beliefs, links)
    _choose_steps(beliefs, links)
    _doubt_swaps(graph, step_scores, links)
    return links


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


def _scores(
    graph: Graph, describe: Describer, scorers: Sequence[Scorer]
) -> tuple[np.ndarray, np.ndarray]:
    first, second, sisters = graph
    step_scores, division_scores = np.empty(len(first)), np.empty(sisters.shape[1])
    bounds = np.unique(np.append(np.searchsorted(first, np.unique(first)[::_BLOCK]), len(first)))
    mothers = first[sisters[0]]
    for block in steps(range(len(bounds) - 1), "Linking", len(bounds) - 1):
        start, stop = bounds[block : block + 2]
        of_mothers = slice(*np.searchsorted(mothers, [first[start], first[stop - 1] + 1]))
        links, divisions = describe(
            Graph(first[start:stop], second[start:stop], sisters[:, of_mothers] - start)
        )
        step_scores[start:stop] = scorers[0](links)
        division_scores[of_mothers] = scorers[1](divisions)
    return step_scores, division_scores


def _choose_divisions(beliefs: Beliefs, links: Links) -> None:
    """The likeliest first. Both links of a division have its probability."""
    first, second, sisters = beliefs.graph
    likely = np.flatnonzero(beliefs.divisions > _LEAST_DIVISION)
    mothers = set()
    for row in likely[np.argsort(-beliefs.divisions[likely], kind="stable")]:
        mother, daughters = first[sisters[0, row]], second[sisters[:, row]]
        if mother not in mothers and (links.previous[daughters] < 0).all():
            mothers.add(mother)
            links.previous[daughters], links.born[daughters] = mother, True
            links.confidence[daughters] = beliefs.divisions[row]


def _choose_steps(beliefs: Beliefs, links: Links) -> None:
    """Frame by frame, assign the other cells so that most links are expected to be right."""
    first, second, _ = beliefs.graph
    gains = beliefs.links - _LEAST_LINK
    taken = np.isin(np.arange(len(links.previous)), links.previous)
    likely = np.flatnonzero((gains > 0) & ~links.born[second])
    likely = likely[np.argsort(second[likely], kind="stable")]
    for rows in np.split(likely, np.searchsorted(second[likely], links.starts[1:-1])):
        rows = rows[~taken[first[rows]]]
        later, row = np.unique(second[rows], return_inverse=True)
        earlier, column = np.unique(first[rows], return_inverse=True)
        costs = sparse.csr_array((2 - gains[rows], (row, column)), (len(later), len(earlier)))
        unlinked = 2 * sparse.eye_array(len(later))
        partner = min_weight_full_bipartite_matching(sparse.hstack([costs, unlinked], "csr"))[1]
        chosen = rows[partner[row] == column]
        links.previous[second[chosen]], taken[first[chosen]] = first[chosen], True
        links.confidence[second[chosen]] = beliefs.steps[chosen]


def _doubt_swaps(graph: Graph, scores: np.ndarray, links: Links) -> None:
    """Lower the confidence of two steps that would score nearly as well the other way round.

    Belief propagation goes round such a loop again and again, and ends up sure of one way.
    """
    first, second, _ = graph
    count, keys = len(links.previous), first * len(links.previous) + second
    chosen = (links.previous[second] == first) & ~links.born[second]
    successor, score = np.full(count, -1), np.zeros(count)
    successor[first[chosen]], score[second[chosen]] = second[chosen], scores[chosen]
    rows = np.flatnonzero(~chosen & (successor[first] >= 0) & np.isin(second, second[chosen]))
    linked, other = successor[first[rows]], second[rows]
    wanted = links.previous[other] * count + linked
    back = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    gain = scores[rows] + scores[back] - score[linked] - score[other]
    odds = np.bincount(linked, np.exp(np.minimum(gain, 0)) * (keys[back] == wanted), count)
    np.minimum(links.confidence, 1 / (1 + odds), out=links.confidence)
