"""Divide clumps into objects.

A clump's objects depend only on its own pixels and border faces, the image around it, the
settings and the population, so an image can be measured and divided in chunks.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import thread_count, thread_map
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import Ellipses
from demarcate.splitting.counting.automatic import PLAIN, ClumpObjects, find_objects
from demarcate.splitting.counting.population import Population, plainly_single
from demarcate.splitting.fitting import Fitter
from demarcate.splitting.given import Given
from demarcate.splitting.settings import Settings

_BATCH_PIXELS = 250_000


class Division(NamedTuple):
    """Objects numbered from 1, clump after clump."""

    labels: np.ndarray
    counts: np.ndarray
    """The number of objects in each clump."""
    confidence: np.ndarray
    fitted: Ellipses | None


def divide(
    clumps: Clumps,
    rows: np.ndarray,
    population: Population,
    settings: Settings,
    *,
    revise: Callable[[int, ClumpObjects], ClumpObjects] | None = None,
    weights: np.ndarray | None = None,
    given: Mapping[int, Given] | None = None,
) -> Division:
    """Divide every clump, given its row of `measure_shapes` and the image's population.

    `revise` takes a clump's index and its objects by shape, and may give others. The fused map
    `weights` covers the same pixels as the clumps, and `given` holds those whose K the user fixed.
    """
    given, population = given or {}, _expecting(population, settings)
    fitter = Fitter(clumps, rows, population, settings, weights)
    found: dict[int, ClumpObjects] = {}
    if settings.rule == "learned":
        counted, doubtful = list(given), to_examine(rows, settings, given)
        batches = thread_map(
            lambda batch: find_objects(clumps, batch, rows, population, settings),
            _batches(clumps, doubtful),
            "Splitting",
        )
        found |= zip(doubtful.tolist(), chain.from_iterable(batches), strict=True)
        if revise is not None:
            found |= _each(lambda i: revise(i, found[i]), list(found), "Asking the model")
        again = [i for i in found if settings.method == "pr" and found[i].labels is not None]
        again = again if weights is None else [i for i in range(len(clumps)) if i not in given]
        found |= _each(lambda i: fitter.redraw(i, found.get(i, PLAIN)), again)
    else:
        counted = list(range(len(clumps)))
    found |= _each(lambda i: fitter.with_count(i, given.get(i)), counted)
    return _assemble(clumps, found, settings.spacing)


def to_examine(rows: np.ndarray, settings: Settings, given: Iterable[int]) -> np.ndarray:
    """The clumps whose K the learned rule has to find."""
    doubtful = ~plainly_single(rows, len(settings.spacing)) & (settings.rule == "learned")
    doubtful[list(given)] = False
    return np.flatnonzero(doubtful)


def _expecting(population: Population, settings: Settings) -> Population:
    """A given diameter counts as if many objects of that size had been seen."""
    if (radius := settings.radius) is None:
        return population
    seen = population if population.radius else population._replace(misfit=0.015, elongation=0.3)
    return seen._replace(radius=radius, spread=0.15, number=30.0, share=max(seen.share, 0.2))


def _each(
    fit: Callable[[int], ClumpObjects], indices: list[int], title: str = "Fitting"
) -> dict[int, ClumpObjects]:
    return dict(zip(indices, thread_map(fit, indices, title), strict=True)) if indices else {}


def _batches(clumps: Clumps, indices: np.ndarray) -> list[np.ndarray]:
    """Runs of `indices` with about equal work, for all threads and of a size that caches hold."""
    extents = np.diff(clumps.boxes[indices, -clumps.ndim :])[..., 0]
    work = np.cumsum((extents + 8).prod(axis=1))
    total = int(work[-1]) if len(work) else 0
    count = max(total // _BATCH_PIXELS + 1, min(thread_count(), total // 20_000))
    ends = np.searchsorted(work, np.arange(1, count) * total / count)
    return [batch for batch in np.split(indices, np.unique(ends)) if len(batch)]


def _assemble(
    clumps: Clumps, found: Mapping[int, ClumpObjects], spacing: tuple[float, ...]
) -> Division:
    counts, d = np.ones(len(clumps), np.int64), clumps.ndim
    counts[list(found)] = [len(pieces.confidence) for pieces in found.values()]
    ends = np.cumsum(counts)
    labels, confidence = clumps.paint(ends - counts + 1), np.repeat(PLAIN.confidence, counts.sum())
    fitted = None
    if any(pieces.ellipses for pieces in found.values()):
        fitted = Ellipses(np.full((ends[-1], d), np.nan), np.full((ends[-1], d, d), np.nan))
    for index, pieces in found.items():
        clump_rows = slice(ends[index] - counts[index], ends[index])
        confidence[clump_rows] = pieces.confidence
        if pieces.labels is not None:
            labels[clumps.box(index)] += np.maximum(pieces.labels - 1, 0)
        if fitted and pieces.ellipses:
            fitted.centres[clump_rows] = (
                pieces.ellipses.centres + clumps.boxes[index, -d:, 0] * spacing
            )
            fitted.shapes[clump_rows] = pieces.ellipses.shapes
    return Division(labels, counts, confidence, fitted)
