"""All frames' objects, the links that are possible between them, and how likely those are."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial import KDTree

from demarcate.tracking.detections import Detections, estimate_motion

_SAMPLES = 40
_NEIGHBOURS = 10
_EXPOSED = 0.45
_ITERATIONS = 12
_MOST_LOG_ODDS = 25.0


class LabelFrames(Protocol):
    def __getitem__(self, t: int, /) -> np.ndarray: ...


class Nodes:
    """A node is one object in one frame. Lengths are in radii of a typical cell."""

    def __init__(
        self, frames: Sequence[Detections], labels: LabelFrames, spacing: Sequence[float]
    ) -> None:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(frame, name) for frame in frames])

        self.labels, self.d = labels, len(spacing)
        self.starts = np.cumsum([0, *map(len, frames)])
        self.time = np.repeat(np.arange(len(frames)), np.diff(self.starts))
        radius, offsets = estimate_motion(frames)
        self.spacing, self.offsets = np.divide(spacing, radius), offsets / radius
        places = joined("centres") / radius
        self.centres = places - self.offsets[self.time]
        """Without the drift."""
        self.shapes = joined("shapes") / radius**2
        self.sizes = joined("sizes") / radius**self.d
        self.log_sizes = np.log(self.sizes / np.median(self.sizes))
        self.cut = joined("cut")
        self.brightness = np.concatenate([_relative(frame.brightness) for frame in frames])
        self.inverses = np.linalg.inv(self.shapes)
        log_radii = np.log(np.linalg.eigvalsh(self.shapes)) / 2
        self.log_width, self.log_length = log_radii[:, 0], log_radii[:, -1]
        self.forms = _forms(self.shapes) / np.exp(log_radii.mean(axis=1))[:, None]

        shape = np.array(labels[0].shape)
        self.margin = np.minimum(places, (shape - 1) * self.spacing - places)[:, shape > 1]
        self.margin = self.margin.min(axis=1, initial=np.inf)
        """The distance to the image's border."""
        self.samples = np.concatenate([_sample(labels[t], len(f)) for t, f in enumerate(frames)])
        self._frame_spacing = 4 * (np.ptp(self.centres) + 100)
        everyone = np.arange(len(self))
        self.tree = self.tree_of(everyone, self.centres)
        distances, rows = self.nearest(self.tree, self.centres, self.time, _NEIGHBOURS + 1)
        self.neighbour_distances = distances[:, 1:]
        self.neighbours = np.where(np.isfinite(distances), rows, everyone[:, None])[:, 1:]
        """The nearest in the same frame. Where there are too few, the node itself, at infinity."""
        around = self.centres[self.neighbours] - self.centres[:, None]
        around /= np.linalg.norm(around, axis=-1, keepdims=True) + 1e-9
        self.exposure = np.linalg.norm(around.mean(axis=1), axis=-1)
        """From 0 where neighbours lie all around, to 1 where they lie to one side."""
        self.inner = ~self.cut & (self.exposure < _EXPOSED)

    def __len__(self) -> int:
        return len(self.time)

    def tree_of(self, rows: np.ndarray, points: np.ndarray) -> KDTree:
        """A tree of points in the frames of `rows`, in which frames lie far apart."""
        return KDTree(np.column_stack([points, self._frame_spacing * self.time[rows]]))

    def nearest(
        self, tree: KDTree, points: np.ndarray, times: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows of the `count` nearest in the frames `times`; infinite for none."""
        located = np.column_stack([points, self._frame_spacing * times])
        return tree.query(
            located, range(1, count + 1), distance_upper_bound=self._frame_spacing / 2
        )

    def covered(self, first: np.ndarray, second: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The share of each `first` that lies on its `second`, after each of `moves`, (m, n, d)."""
        shares = np.empty(moves.shape[:2])
        for t in np.unique(self.time[second]).tolist():
            labels, rows = self.labels[t], np.flatnonzero(self.time[second] == t)
            _, one, index = np.unique(first[rows], return_index=True, return_inverse=True)
            shifts = np.rint(moves[:, rows[one]] / self.spacing).astype(np.int32)
            pixels = np.unravel_index(self.samples[first[rows[one]]], labels.shape)
            moved = [pixels[axis] + shifts[..., axis, None] for axis in range(self.d)]
            found = labels.reshape(-1)[np.ravel_multi_index(moved, labels.shape, mode="clip")]
            wanted = second[rows] - self.starts[t] + 1
            shares[:, rows] = (found[:, index] == wanted[:, None]).mean(axis=-1)
        return shares


def _forms(shapes: np.ndarray) -> np.ndarray:
    """Each ellipse as a vector of lengths that is near those of similar ellipses."""
    values, vectors = np.linalg.eigh(shapes)
    roots = (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.swapaxes(1, 2)
    return roots.reshape(len(shapes), shapes.shape[1] ** 2)


def _relative(brightness: np.ndarray) -> np.ndarray:
    """Less the frame's median, which takes out bleaching and flicker; 0 where it is unknown."""
    known = np.isfinite(brightness)
    return np.where(known, brightness - (np.median(brightness[known]) if known.any() else 0), 0)


def _sample(labels: np.ndarray, count: int) -> np.ndarray:
    """The flat indices of pixels spread evenly over each object."""
    pixels = np.flatnonzero(labels)
    owners = labels.reshape(-1)[pixels].astype(np.min_scalar_type(count))
    sizes = np.bincount(owners, minlength=count + 1)[1:, None]
    # The golden ratio keeps the samples from falling into columns.
    shares = (np.arange(_SAMPLES) + np.arange(_SAMPLES) * 0.618034 % 1) / _SAMPLES
    picks = sizes.cumsum(axis=0) - sizes + (shares * sizes).astype(int)
    return pixels[np.argsort(owners, kind="stable")[picks]]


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
    """From the scores of links and divisions to their probabilities, by belief propagation.

    A cell ends, takes one step or divides, and comes from one cell at most.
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
