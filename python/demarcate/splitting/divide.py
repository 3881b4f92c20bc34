"""Divide clumps into objects.

A clump's objects depend only on its own pixels and border faces, the image around it, the
settings and the population, so an image can be measured and divided in chunks.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np

from demarcate.core.parallel import thread_count, thread_map
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import Ellipses, radius_of
from demarcate.geometry.moments import as_volume, moments
from demarcate.objects.assembly import Partition
from demarcate.splitting.counting.automatic import PLAIN, ClumpObjects, Counter
from demarcate.splitting.counting.fragments import SHALLOWEST, find_fragments
from demarcate.splitting.counting.patches import cut_patches
from demarcate.splitting.counting.population import HOLES, SIZE, Population, plainly_single
from demarcate.splitting.criteria import choose_count
from demarcate.splitting.given import Given
from demarcate.splitting.options import Settings
from demarcate.splitting.partition import partition

_BATCH_PIXELS = 500_000
_DOME = 0.15
"""A dome of a fused map rises above its saddle by this share of the map's highest value."""
_SMALLEST_DOME, _MANY_SINGLES = 0.45, 8
"""Where many objects stand alone, domes are on average at least this share of their size."""


@dataclass(frozen=True)
class Divider(Counter):
    """Also draws the boundaries in a clump by a fit of K ellipses.

    Fits are made in units of the pixel's shortest side, so that the user's unit decides no tie.
    """

    fused: np.ndarray | None = None
    """A map over the clumps' pixels that replaces the distance map."""

    def divide(
        self, given: Mapping[int, Given], revise: Callable[[int, ClumpObjects], ClumpObjects] | None
    ) -> Partition:
        """`given` has the clumps whose K the user fixed. `revise` may replace objects by shape."""
        clumps, settings = self.clumps, self.settings
        doubtful, counted = to_examine(self.rows, settings, given), list(range(len(clumps)))
        batches = thread_map(self.objects, _batches(clumps, doubtful), "Splitting")
        found = dict(zip(doubtful.tolist(), chain.from_iterable(batches), strict=True))
        if revise is not None:
            found |= _each(lambda i: revise(i, found[i]), list(found), "Asking the model")
        if settings.rule == "learned":
            again = [i for i in found if settings.method == "pr" and found[i].labels is not None]
            again = again if self.fused is None else [i for i in counted if i not in given]
            found |= _each(lambda i: self._redrawn(i, found.get(i, PLAIN)), again)
            counted = list(given)
        found |= _each(lambda i: self._with_count(i, given.get(i)), counted)
        return _assemble(clumps, found, settings.spacing)

    def _with_count(self, index: int, given: Given | None) -> ClumpObjects:
        """K comes from the user or, without `given`, from the information criterion."""
        if given is not None and given.count == 1:
            return ClumpObjects(None, np.ones(1))
        inside, weights, settings = self.clumps.crop(index), self._weights(index), self.settings
        if given is None:
            k = choose_count(inside, weights, settings.sides, settings.rule, settings.seed)
            given = Given(k)
        return self._fit(index, weights, given)

    def _redrawn(self, index: int, found: ClumpObjects) -> ClumpObjects:
        """Start from the objects that the learned rule found, or from a fused map's domes."""
        weights, count, sides = self._weights(index), len(found.confidence), self.settings.sides
        if self.fused is not None:
            domes = self._domes(index, weights)
            if count < (most := int(domes.max())) <= self._room(index):
                return self._fit(index, weights, Given(most), moments(domes, most, sides).ellipses)
        if found.labels is None:
            return found
        start = moments(found.labels, count, sides).ellipses
        return self._fit(index, weights, Given(count), start)._replace(confidence=found.confidence)

    def _fit(
        self, index: int, weights: np.ndarray, given: Given, start: Ellipses | None = None
    ) -> ClumpObjects:
        settings, unit = self.settings, min(self.settings.spacing)
        labels, fitted = partition(
            self.clumps.crop(index),
            weights,
            settings.sides,
            given.count,
            method=settings.method if self.fused is None else "pr",
            sampling=settings.sampling,
            seeds=given.seeds,
            start=start,
            cut=self.clumps.cut[index, -self.clumps.ndim :],
            seed=settings.seed,
        )
        fitted = Ellipses(fitted.centres * unit, fitted.shapes * unit**2)
        return ClumpObjects(labels, _agreement(labels, fitted, settings.spacing), fitted)

    def _weights(self, index: int) -> np.ndarray:
        """The distance map or the fused map over the clump's box, blind to holes inside objects."""
        inside, only, spacing = self.clumps.crop(index), np.array([index]), self.settings.spacing
        if self.fused is not None and not self.rows[index, HOLES]:
            return self.fused[self.clumps.box(index)] / min(spacing) * inside
        patches, _ = self.patches(only)
        distance = patches.crop(patches.distance, 0).reshape(inside.shape).astype(float)
        if self.fused is not None:
            holed = cut_patches(self.clumps, only, self.settings.sides)
            distance -= holed.crop(holed.distance, 0).reshape(inside.shape)
            distance = self.fused[self.clumps.box(index)] / min(spacing) + np.maximum(distance, 0)
        return distance * inside

    def _room(self, index: int) -> float:
        """The most domes to believe. Texture, and circles within one oval, make more."""
        if self.population.number < _MANY_SINGLES:
            return np.inf
        ndim = self.clumps.ndim
        typical_objects = (radius_of(self.rows[index, SIZE], ndim) / self.population.radius) ** ndim
        return float(typical_objects / _SMALLEST_DOME)

    def _domes(self, index: int, weights: np.ndarray) -> np.ndarray:
        """Labels from 1 for the basins of the prominent peaks."""
        patches = cut_patches(self.clumps, np.array([index]), self.settings.sides)
        height = np.zeros(patches.inside.size, np.float32)
        patches.crop(height, 0)[:] = as_volume(weights) * (SHALLOWEST / _DOME / weights.max())
        fragments, _ = find_fragments(patches, height, np.zeros(height.size, np.int32))
        return patches.crop(fragments, 0).reshape(weights.shape) + 1


def to_examine(rows: np.ndarray, settings: Settings, given: Iterable[int]) -> np.ndarray:
    """The clumps whose K the learned rule has to find."""
    doubtful = ~plainly_single(rows, len(settings.spacing)) & (settings.rule == "learned")
    doubtful[list(given)] = False
    return np.flatnonzero(doubtful)


def expecting(population: Population, settings: Settings) -> Population:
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
    count = max(total // _BATCH_PIXELS + 1, min(thread_count(), total // 80_000))
    ends = np.searchsorted(work, np.arange(1, count) * total / count)
    return [batch for batch in np.split(indices, ends) if len(batch)]


def _assemble(
    clumps: Clumps, found: Mapping[int, ClumpObjects], spacing: tuple[float, ...]
) -> Partition:
    sure = [found.get(index, PLAIN).confidence for index in range(len(clumps))]
    counts, d = np.fromiter(map(len, sure), np.int64), clumps.ndim
    starts, clump = counts.cumsum() - counts, np.arange(len(clumps)).repeat(counts)
    labels = clumps.paint(starts + 1)
    known = {"clump": clump + 1, "k": counts[clump], "confidence": np.concatenate([[], *sure])}
    if any(pieces.ellipses for pieces in found.values()):
        known["centre"] = np.full((len(clump), d), np.nan)
        known["shape"] = np.full((len(clump), d, d), np.nan)
    for index, (own, _, fitted) in found.items():
        if own is not None:
            labels[clumps.box(index)] += own - (own > 0)
        if fitted:
            rows = slice(starts[index], starts[index] + counts[index])
            known["centre"][rows] = fitted.centres + clumps.boxes[index, -d:, 0] * spacing
            known["shape"][rows] = fitted.shapes
    return Partition(labels, known)


def _agreement(labels: np.ndarray, fitted: Ellipses, spacing: tuple[float, ...]) -> np.ndarray:
    """How alike each object and its fitted ellipse are: the Bhattacharyya coefficient, squared.

    Both are taken as Gaussians.
    """
    of_pixels, d = moments(labels, len(fitted.centres), spacing).ellipses, labels.ndim
    blur = np.diag(np.square(spacing))
    a, b, shift = of_pixels.shapes + blur, fitted.shapes + blur, of_pixels.centres - fitted.centres
    mean = (a + b) / 2
    distance = (shift * np.linalg.solve(mean, shift[..., None])[..., 0]).sum(axis=1) * (d + 2) / 4
    sizes = np.linalg.slogdet(np.stack([mean, a, b]))[1]
    return np.exp(-distance - sizes[0] + (sizes[1] + sizes[2]) / 2).clip(0, 1)
