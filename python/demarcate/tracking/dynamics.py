"""What the last round's links say of each cell, and of how steadily the movie's cells behave."""

import numpy as np
from scipy.optimize import lsq_linear

from demarcate.tracking.graph import Beliefs, Nodes


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _typical(values: np.ndarray, usual: float, least: float) -> float:
    """The median size, which is `usual` for a movie with next to no links."""
    return max(float(np.median(np.append(np.abs(values), [usual] * 2))), least)


def _rate(probabilities: np.ndarray) -> float:
    return float(np.log((probabilities.sum() + 0.5) / (len(probabilities) + 50)))


def _fit(predictors: np.ndarray, moves: np.ndarray, step: float, least: list[int]) -> np.ndarray:
    """The weights of (k, n, d) predictors, by a ridge regression in which leaps count little."""
    weights = 1 / (step**2 + (length(moves) / 2) ** 2)
    gram = np.einsum("knd,lnd->kl", predictors * weights[:, None], predictors)
    products = np.einsum("knd,nd->k", predictors, moves * weights[:, None])
    root = np.linalg.cholesky(gram + 3 * np.eye(len(gram)))
    return lsq_linear(root.T, np.linalg.solve(root, products), (least, 2), "bvls").x


class Cue:
    """A quantity that a cell keeps from frame to frame, as far as the movie shows that it does."""

    def __init__(
        self, same_cell: np.ndarray, others: np.ndarray, usual: float, least: float
    ) -> None:
        """From its changes along links, and its differences between neighbours."""
        self.change = _typical(same_cell, usual, least)
        self.spread = max(_typical(others, usual, least), self.change)

    def log_odds(self, differences: np.ndarray) -> np.ndarray:
        """That two objects with such a difference are one cell, by Student's t distribution."""
        same_cell, other = (
            1 + (differences / scale) ** 2 / 5 for scale in (self.change, self.spread)
        )
        return 2 * np.log(other / same_cell) + np.log(self.spread / self.change)


class Dynamics:
    """Arrays have a row for each node. Moves are for one frame, and without the drift."""

    def __init__(self, nodes: Nodes, beliefs: Beliefs) -> None:
        self.nodes = nodes
        (first, second, _), steps, links = beliefs.graph, beliefs.steps, beliefs.links
        gaps = nodes.time[second] - nodes.time[first]

        def total(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
            return np.bincount(ends, values, len(nodes))

        def mean(ends: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
            sums = np.column_stack([total(ends, weights * column) for column in values.T])
            return sums / np.maximum(total(ends, weights), 1)[:, None]

        self.arrives, self.departs = (total(e, steps * (gaps == 1)) for e in (second, first))
        """How likely each is seen in the frame before, and in the frame after."""
        self.born, self.divides = total(second, links - steps), total(first, links - steps) / 2
        goes_on = np.where(nodes.time >= nodes.time[-1], 1, self.departs + self.divides)
        self.lasts = total(first, steps * goes_on[second])
        self.young = total(second, steps * (1 - self.arrives[first]) * (nodes.time[first] > 0))
        growth = (nodes.log_sizes[second] - nodes.log_sizes[first]) / gaps
        self.grew, self.grows = total(second, steps * growth), total(first, steps * growth)

        moves = (nodes.centres[second] - nodes.centres[first]) / gaps[:, None]
        sure = np.flatnonzero(steps > 0.5)
        i, j = first[sure], second[sure]
        self.speed = _typical(length(moves[sure]), 0.3, 0.03)
        departure, weight = mean(first, links, moves), np.minimum(total(first, links), 1)
        near, wide = (self._around(departure, weight, count) for count in (3, None))
        same_cell, beside = mean(second, steps, moves), mean(second, links, wide[first])
        predictors = np.stack([near, wide, same_cell, beside])
        # With a weight below 0 for the neighbours, two swapped cells would confirm each other.
        shares = _fit(predictors[:, i], moves[sure], self.speed, least=[0, 0, -1, -1])
        self.expected = np.tensordot(shares, predictors, 1)
        """The move that the neighbours' moves and the cell's last one predict."""
        errors = moves - self.expected[first]
        self.step = _typical(length(errors[sure]), 0.3, 0.03)
        self.onward = onward = mean(first, steps, moves - wide[first])
        self.correction = onward * _fit(onward[None, j], errors[sure], self.step, least=[-1])
        """How much of the error in `expected` the cell's next move explains."""
        missed = np.log1p(length(errors) / self.step)[:, None]
        self.last_error, self.next_error = (mean(e, steps, missed)[:, 0] for e in (second, first))
        """By how much the steps to and from each cell missed what was expected."""
        self.local_error = self._around(self.next_error[:, None], self.departs, None)[:, 0]

        self.growth = float(np.median(np.append(growth[sure], [0, 0])))
        other = nodes.neighbours[j, 0]
        self.size = Cue(
            growth[sure] - self.growth, nodes.log_sizes[j] - nodes.log_sizes[other], 0.06, 0.015
        )
        changes = (length(nodes.forms[j] - nodes.forms[rows]) for rows in (i, other))
        self.form = Cue(next(changes), next(changes), 0.12, 0.02)
        values, spread = nodes.brightness, float(np.abs(nodes.brightness).mean()) or 1.0
        self.brightness = Cue(values[j] - values[i], values[j] - values[other], spread, spread / 20)
        begins, ends = 1 - np.minimum(total(second, links), 1), 1 - weight
        before, after = (nodes.inner & (nodes.time != t) for t in (nodes.time[-1], nodes.time[0]))
        self.rates = {
            "divisions": _rate(self.divides[before]),
            "losses": _rate(ends[before]),
            "arrivals": _rate(begins[after]),
            "gaps": _rate(total(second, links * (gaps > 1))[after]),
        }
        """The logarithmic rate of each event, away from the edges of the image and of the cells."""
        events = {"mothers": self.divides, "daughters": self.born, "lost": ends * before}
        self.event_sizes = {
            name: float(weights @ nodes.log_sizes / (weights.sum() + 3))
            for name, weights in events.items()
        }
        """The mean logarithmic size of the cells in each."""

    def _around(self, values: np.ndarray, weight: np.ndarray, count: int | None) -> np.ndarray:
        """The mean over each node's `count` neighbours, of values that carry their `weight`."""
        rows, distances = self.nodes.neighbours[:, :count], self.nodes.neighbour_distances
        closeness = 1 / (1 + distances[:, :count] / 3)
        sums = np.einsum("nk,nkd->nd", closeness, values[rows])
        return sums / ((closeness * weight[rows]).sum(axis=1) + 0.05)[:, None]
