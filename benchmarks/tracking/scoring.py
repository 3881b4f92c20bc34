"""Errors of a tracked movie against the truth, counted by traccuracy."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import networkx as nx
import numpy as np
from skimage.measure import regionprops
from traccuracy import TrackingGraph
from traccuracy.matchers import CTCMatcher, IOUMatcher
from traccuracy.metrics import BasicMetrics, CTCMetrics

import demarcate
from training.tracking.lineages import LabelledMovie

MAX_GAP = 2

logging.getLogger("traccuracy").setLevel(logging.ERROR)


class Links(NamedTuple):
    """How a result's links compare with the true ones."""

    true: int
    missed: int
    spurious: int
    steps: int
    """A cell's steps between successive frames, in both of which it was found."""
    changes: int
    """Those at which its label changes."""

    @property
    def errors(self) -> int:
        return self.missed + self.spurious


def linked(frames: Iterable[np.ndarray], spacing: tuple[float, ...]) -> LabelledMovie:
    """Link any method's labels as they are, with the linker that `demarcate.track` uses."""
    tracks = demarcate.track(list(frames), spacing=spacing, kind="labels", max_gap=MAX_GAP)
    return LabelledMovie(tracks.labels, tracks.parents, spacing)


def _graph(movie: LabelledMovie) -> TrackingGraph:
    """A node is numbered so that the same label in the next frame is the next node."""
    graph, frames = nx.DiGraph(), len(movie.labels) + 1
    last_seen: dict[int, int] = {}
    for t, frame in enumerate(movie.labels):
        for region in regionprops(frame):
            label = int(region.label)
            graph.add_node(label * frames + t, t=t, segmentation_id=label, bbox=region.bbox)
            earlier = label if label in last_seen else movie.parents.get(label, 0)
            if 0 < t - last_seen.get(earlier, t) <= MAX_GAP + 1:
                graph.add_edge(earlier * frames + last_seen[earlier], label * frames + t)
            last_seen[label] = t
    return TrackingGraph(graph, movie.labels.astype(np.uint32))


def link_errors(truth: LabelledMovie, result: LabelledMovie, least_overlap: float = 0.5) -> Links:
    """Objects pair up one to one where their intersection over union is `least_overlap`."""
    matched = IOUMatcher(least_overlap, one_to_one=True).compute_mapping(
        _graph(truth), _graph(result)
    )
    counts = BasicMetrics().compute(matched).results
    partner = dict(matched.mapping)
    changed = [partner[n + 1] != found + 1 for n, found in partner.items() if n + 1 in partner]
    return Links(
        counts["Total GT Edges"],
        counts["False Negative Edges"],
        counts["False Positive Edges"],
        len(changed),
        sum(changed),
    )


def challenge_errors(truth: LabelledMovie, result: LabelledMovie) -> float:
    """AOGM: the Cell Tracking Challenge's weighted count of the edits that would mend a result."""
    matched = CTCMatcher().compute_mapping(_graph(truth), _graph(result))
    return float(CTCMetrics().compute(matched).results["AOGM"])
