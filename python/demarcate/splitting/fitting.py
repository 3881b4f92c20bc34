"""The clumps whose boundaries are drawn by a fit of K ellipses."""

from dataclasses import dataclass

import numpy as np

from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import Ellipses, radius_of
from demarcate.geometry.moments import as_volume, moments
from demarcate.splitting.counting.analysis import filled_patches
from demarcate.splitting.counting.automatic import ClumpObjects
from demarcate.splitting.counting.fragments import SHALLOWEST, find_fragments
from demarcate.splitting.counting.patches import cut_patches
from demarcate.splitting.counting.population import (
    HOLES,
    SIZE,
    Population,
    relative_sides,
    relative_spacing,
)
from demarcate.splitting.criteria import choose_count
from demarcate.splitting.given import Given
from demarcate.splitting.partition import partition
from demarcate.splitting.settings import Settings

_DOME = 0.15
"""A dome of a fused map rises above its saddle by this share of the map's highest value."""
_SMALLEST_DOME, _MANY_SINGLES = 0.45, 8
"""Where many objects stand alone, domes are on average at least this share of their size."""


@dataclass(frozen=True)
class Fitter:
    """Fits one clump at a time. `fused` replaces the distance map, over the whole image.

    Fits are made in units of the pixel's shortest side, so that the user's unit decides no tie.
    """

    clumps: Clumps
    rows: np.ndarray
    population: Population
    settings: Settings
    fused: np.ndarray | None

    @property
    def _sides(self) -> tuple[float, ...]:
        return relative_sides(self.settings.spacing, self.clumps.ndim)

    def with_count(self, index: int, given: Given | None) -> ClumpObjects:
        """K comes from the user or, without `given`, from the information criterion."""
        if given is not None and given.count == 1:
            return ClumpObjects(None, np.ones(1))
        inside, weights, settings = self.clumps.crop(index), self._weights(index), self.settings
        if given is None:
            k = choose_count(inside, weights, self._sides, settings.rule, settings.seed)
            given = Given(k)
        count, seeds = given
        labels, ellipses = self._partition(index, weights, count, seeds=seeds)
        return ClumpObjects(labels, _agreement(labels, ellipses, settings.spacing), ellipses)

    def redraw(self, index: int, found: ClumpObjects) -> ClumpObjects:
        """Start from the objects that the learned rule found, or from a fused map's domes."""
        if found.labels is None and self.fused is None:
            return found
        weights, spacing = self._weights(index), self.settings.spacing
        first, count = found.labels, len(found.confidence)
        if self.fused is not None:
            domes = self._domes(index, weights)
            if count < domes.max() <= self._room(index):
                first, count = domes, int(domes.max())
        if first is None:
            return found
        start = moments(first, count, self._sides).ellipses
        labels, ellipses = self._partition(index, weights, count, start=start)
        unchanged = first is found.labels
        return ClumpObjects(
            labels,
            found.confidence if unchanged else _agreement(labels, ellipses, spacing),
            ellipses,
        )

    def _partition(
        self,
        index: int,
        weights: np.ndarray,
        count: int,
        seeds: np.ndarray | None = None,
        start: Ellipses | None = None,
    ) -> tuple[np.ndarray, Ellipses]:
        settings, unit = self.settings, min(self.settings.spacing)
        labels, fitted = partition(
            self.clumps.crop(index),
            weights,
            self._sides,
            count,
            method=settings.method if self.fused is None else "pr",
            sampling=settings.sampling,
            seeds=seeds,
            start=start,
            cut=self.clumps.cut[index, -self.clumps.ndim :],
            seed=settings.seed,
        )
        return labels, Ellipses(fitted.centres * unit, fitted.shapes * unit**2)

    def _weights(self, index: int) -> np.ndarray:
        """The distance map or the fused map over the clump's box, blind to holes inside objects."""
        inside, only, spacing = self.clumps.crop(index), np.array([index]), self.settings.spacing
        if self.fused is not None and not self.rows[index, HOLES]:
            return self.fused[self.clumps.box(index)] / min(spacing) * inside
        patches, _ = filled_patches(self.clumps, only, self.rows, self.population, self.settings)
        distance = patches.crop(patches.distance, 0).reshape(inside.shape).astype(float)
        if self.fused is not None:
            holed = cut_patches(self.clumps, only, relative_spacing(spacing))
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
        patches = cut_patches(
            self.clumps, np.array([index]), relative_spacing(self.settings.spacing)
        )
        height = np.zeros(patches.inside.size, np.float32)
        patches.crop(height, 0)[:] = as_volume(weights) * (SHALLOWEST / _DOME / weights.max())
        parts = patches.inside.astype(np.int32) - 1
        fragments, _ = find_fragments(patches, height, parts, np.zeros_like(parts))
        return patches.crop(fragments, 0).reshape(weights.shape) + 1


def _agreement(labels: np.ndarray, fitted: Ellipses, spacing: tuple[float, ...]) -> np.ndarray:
    """How alike each object and its fitted ellipse are: the Bhattacharyya coefficient, squared.

    Both are taken as Gaussians.
    """
    of_pixels, d = moments(labels, len(fitted.centres), spacing).ellipses, labels.ndim
    blur = np.diag(np.square(spacing))
    a, b, shift = of_pixels.shapes + blur, fitted.shapes + blur, of_pixels.centres - fitted.centres
    mean = (a + b) / 2
    apart = (shift * np.linalg.solve(mean, shift[..., None])[..., 0]).sum(axis=1) * (d + 2) / 4
    sizes = np.linalg.slogdet(np.stack([mean, a, b]))[1]
    return np.exp(-apart - sizes[0] + (sizes[1] + sizes[2]) / 2).clip(0, 1)
