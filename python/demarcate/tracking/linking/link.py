"""Score the candidates in rounds, and choose among them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from demarcate.core.progress import steps
from demarcate.objects.links import Links
from demarcate.tracking.detections import Detections
from demarcate.tracking.linking.beliefs import Beliefs, Graph, propagate
from demarcate.tracking.linking.candidates import candidates, nearest_neighbours
from demarcate.tracking.linking.dynamics import Dynamics
from demarcate.tracking.linking.features import Describer
from demarcate.tracking.linking.nodes import LabelFrames, Nodes
from demarcate.tracking.scorer import Scorer, shipped

ROUNDS = 3
_BLOCK = 2048
"""The nodes whose features are in memory at once."""
_LEAST_LINK, _LEAST_DIVISION = 0.25, 0.4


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
