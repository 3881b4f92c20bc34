"""From the scores of links and divisions to their probabilities, by belief propagation."""

from typing import NamedTuple

import numpy as np

_ITERATIONS = 12
_MOST_LOG_ODDS = 25.0


class Graph(NamedTuple):
    """The links and divisions that are possible, both in the order of their earlier cell."""

    first: np.ndarray
    second: np.ndarray
    sisters: np.ndarray
    """(2, n): the two links of each division."""


class Beliefs(NamedTuple):
    """The probability of each link as a cell's own step, and of each division."""

    graph: Graph
    steps: np.ndarray
    divisions: np.ndarray

    @property
    def links(self) -> np.ndarray:
        """That of each link, whether it is a step or leads to a daughter."""
        both = np.tile(self.divisions, 2)
        return self.steps + np.bincount(self.graph.sisters.ravel(), both, len(self.steps))


def propagate(graph: Graph, step_scores: np.ndarray, division_scores: np.ndarray) -> Beliefs:
    """A cell ends, takes one step or divides, and comes from one cell at most.

    A score is the log odds against ending the one track and beginning the other.
    """
    first, second, (a, b) = graph
    step_odds, division_odds = (
        np.exp(np.minimum(scores, _MOST_LOG_ODDS, dtype=float))
        for scores in (step_scores, division_scores)
    )
    count, size, mothers = len(first), first.max(initial=0) + 1, first[a]
    free = np.ones(count)  # how likely the link's later cell is claimed by no other
    for _ in range(_ITERATIONS):
        steps, divisions = step_odds * free, division_odds * free[a] * free[b]
        using = steps + np.bincount(a, divisions, count) + np.bincount(b, divisions, count)
        total = 1 + np.bincount(first, steps, size) + np.bincount(mothers, divisions, size)
        claims = using / free / np.maximum(total[first] - using, 1)
        free = 1 / (1 + np.maximum(np.bincount(second, claims)[second] - claims, 0))
    return Beliefs(graph, steps / total[first], divisions / total[mothers])
