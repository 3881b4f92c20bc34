"""Choose between the objects found by shape and the cells found in the image.

Both are unions of the fragments of their overlay. A network scores them, and the choice is made as
it is by shape alone.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import logit

from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import radius_of
from demarcate.splitting.counting import shipped_network
from demarcate.splitting.counting.analysis import Analysis
from demarcate.splitting.counting.automatic import ClumpObjects, choose_objects
from demarcate.splitting.counting.candidates import MOST_FRAGMENTS, Candidates
from demarcate.splitting.counting.columns import FEATURES, column
from demarcate.splitting.counting.features import describe
from demarcate.splitting.counting.graph import build_graph
from demarcate.splitting.counting.outline import trace_outline
from demarcate.splitting.counting.overlay import FoundCells, Overlay, overlay
from demarcate.splitting.counting.patches import cut_patches
from demarcate.splitting.counting.population import Population, relative_spacing
from demarcate.splitting.settings import Settings

_EVIDENCE = (
    *("object_iou", "object_odds", "is_object", "is_object_odds", "cell_iou", "cell_odds"),
    *("is_cell", "is_cell_odds", "cover", "by_cells", "cells_confidence", "cells_by_clumps"),
    "volume",
)
"""Of the objects and the cells that a candidate overlaps, and of all the image's cells."""
GUIDED_FEATURES = (*_EVIDENCE, *FEATURES)


class Alternatives(NamedTuple):
    """The candidates of those clumps in which there is something to choose."""

    indices: np.ndarray
    analysis: Analysis
    """Its features are `GUIDED_FEATURES`."""
    confidence: np.ndarray
    """For each candidate: as sure as the surer of its object and its cell."""


def follow_cells(
    clumps: Clumps,
    found: Mapping[int, ClumpObjects],
    cells: FoundCells,
    population: Population,
    settings: Settings,
) -> dict[int, ClumpObjects]:
    """New objects for those clumps of `found`, in rising order, on which the cells have a say."""
    alternatives = compare(clumps, found, cells, population, settings)
    if alternatives is None:
        return {}
    indices, analysis, sure = alternatives
    chosen = choose_objects(analysis, shipped_network("guided", GUIDED_FEATURES)(analysis.features))
    confidence, revised = np.minimum(chosen.confidence, sure[chosen.candidates]), {}
    for t, index in enumerate(indices.tolist()):
        clump_confidence = confidence[chosen.first[t] : chosen.first[t + 1]]
        revised[index] = ClumpObjects(
            chosen.labels(analysis, t) if len(clump_confidence) > 1 else None, clump_confidence
        )
    return revised


def compare(
    clumps: Clumps,
    found: Mapping[int, ClumpObjects],
    cells: FoundCells,
    population: Population,
    settings: Settings,
) -> Alternatives | None:
    """Describe each object, each cell and each fragment of both, at the image's resolution."""
    overlays: dict[int, Overlay] = {}
    for index, objects in found.items():
        if both := overlay(objects, clumps.crop(index), cells.labels[clumps.box(index)]):
            overlays[index] = both
    if not overlays:
        return None
    indices, sides = np.array(list(overlays)), relative_spacing(settings.spacing)
    patches = cut_patches(clumps, indices, sides)
    first = np.cumsum([0, *(len(both.cells) for both in overlays.values())])
    fragments = np.full(patches.inside.size, -1, np.int32)
    for t, both in enumerate(overlays.values()):
        patches.crop(fragments, t)[:] = np.where(both.labels, both.labels + first[t] - 1, -1)
    graph = build_graph(patches, trace_outline(patches), 0 * fragments, fragments, first)

    objects, labels, covered = np.hstack([both[1:] for both in overlays.values()])
    a, b = graph.pairs.T
    same_object, same_cell = objects[a] == objects[b], (labels[a] == labels[b]) & (labels[a] > 0)
    unions = [_components(graph.pairs[same], len(labels)) for same in (same_object, same_cell)]
    candidates = _candidates(unions, first)
    shape = describe(patches, graph, candidates, population)

    sizes, members = graph.fragments[:, 0], candidates.members
    weights = sizes[members[:, 1:]] * (np.arange(MOST_FRAGMENTS) < members[:, :1])
    size = weights.sum(axis=1)
    confidences = (
        np.concatenate([found[i].confidence[both.objects] for i, both in overlays.items()]),
        np.append(0.0, cells.confidence)[labels],
    )
    evidence: dict[str, np.ndarray] = {}
    sure = np.zeros(len(members))
    for name, union, confidence in zip(("object", "cell"), unions, confidences, strict=True):
        member_unions = union[members[:, 1:]]
        shared = ((member_unions[:, :, None] == member_unions[:, None]) * weights[:, None]).sum(
            axis=2
        )
        ious = shared / (size[:, None] + np.bincount(union, sizes)[member_unions] - shared)
        iou = (ious * (confidence[members[:, 1:]] > 0)).max(axis=1)
        mean = (weights * confidence[members[:, 1:]]).sum(axis=1) / size
        odds, sure = logit(mean.clip(0.2, 0.999)), np.maximum(sure, iou * mean)
        evidence |= {f"{name}_iou": iou, f"{name}_odds": odds}
        evidence |= {f"is_{name}": iou == 1, f"is_{name}_odds": (iou == 1) * odds}
    radius = radius_of(cells.size * sides.prod(), clumps.ndim)
    evidence |= {
        "cover": (weights * (covered / sizes)[members[:, 1:]]).sum(axis=1) / size,
        "by_cells": (column(shape, "radius") - np.log(radius)).clip(-2, 2),
        "cells_confidence": 0 * size + cells.confidence.mean(),
        "cells_by_clumps": 0 * size + np.log(radius / population.small_radius).clip(-2, 2),
        "volume": 0 * size + (clumps.ndim == 3),
    }
    features = np.column_stack([*(evidence[name] for name in _EVIDENCE), shape]).astype(np.float32)
    linked = same_object | same_cell
    graph = graph._replace(pairs=graph.pairs[linked], contacts=graph.contacts[linked])
    factors = np.ones_like(patches.extents)
    return Alternatives(
        indices, Analysis(patches, factors, fragments, graph, candidates, features), sure
    )


def _components(pairs: np.ndarray, count: int) -> np.ndarray:
    links = scipy.sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1])


def _candidates(unions: list[np.ndarray], first: np.ndarray) -> Candidates:
    """Each fragment, and each set of fragments that have one number in either of `unions`.

    A row is filled up with its first fragment.
    """
    sets: set[tuple[int, ...]] = {(fragment,) for fragment in range(first[-1])}
    for union in unions:
        order, ends = np.argsort(union, kind="stable"), np.cumsum(np.bincount(union))
        sets |= {tuple(cell_parts.tolist()) for cell_parts in np.split(order, ends[:-1])}
    rows = [
        (len(cell_parts), *cell_parts, *cell_parts[:1] * (MOST_FRAGMENTS - len(cell_parts)))
        for cell_parts in sorted(sets)
        if len(cell_parts) <= MOST_FRAGMENTS
    ]
    members = np.array(rows, np.int32)
    return Candidates(np.searchsorted(members[:, 1], first), members)
