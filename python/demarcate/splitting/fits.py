"""The ways to fit K objects to a clump: freely, from seed points, or from given ellipses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from demarcate.core.progress import steps
from demarcate.geometry.ellipses import Ellipses
from demarcate.splitting import mixture, regions, search, starts, union
from demarcate.splitting.mixture import Mixture
from demarcate.splitting.outline import Outline
from demarcate.splitting.samples import Clump, Samples

T = TypeVar("T")

RESTARTS = 5
"""The paper's setting."""

_ROUGH_TOLERANCE = 1e-4
"""For a mixture that is only the start of the fit to the outline."""
_PACKED_COUNT, _PACKED_SHARE = 7, 0.2
"""From this K, and with this share of its pixels over a radius deep, a clump encloses objects."""
_FITS_ANYTHING = 10
"""More ellipses than this can follow a packed clump's outline without being its objects."""
_LLOYD_ROUNDS = 30
_PINNING_ROUNDS = 3
_SLOW_COUNT = 100
_START_BONUS = 0.3
"""How much lower another fit's cost must be to replace the fit from the given ellipses."""


class Fit(NamedTuple):
    """In the three axes and the units of `Clump`."""

    claims: np.ndarray
    """Labels that may still be empty or in pieces."""
    ellipses: Ellipses | None
    """None if the fit has no shapes."""


@dataclass(frozen=True)
class Problem:
    """One clump and its K."""

    clump: Clump
    count: int
    samples: Samples
    rng: np.random.Generator

    def around(self, centres: np.ndarray) -> Mixture:
        """Round Gaussians of about the objects' size."""
        return Mixture.around(centres, self.clump.edge(self.count) / 3)

    def random_starts(self, number: int) -> list[np.ndarray]:
        """That many sets of centres."""
        draws = self.reporting(range(number))
        return [starts.random_centres(self.samples, self.count, self.rng) for _ in draws]

    def reporting(self, items: Sequence[T]) -> Iterable[T]:
        """`items`, with progress if each takes long enough for a user to wait."""
        if self.count < _SLOW_COUNT:
            return items
        return steps(items, f"Fitting {self.count} objects to one clump", len(items))

    def of_mixture(self, fitted: Mixture) -> Fit:
        """The partition by maximum likelihood."""
        return Fit(regions.by_mixture(self.clump, fitted), fitted.ellipses(self.clump.ndim))

    def of_ellipses(self, centres: np.ndarray, shapes: np.ndarray) -> Fit:
        """The partition by depth within the ellipses."""
        return Fit(regions.by_ellipses(self.clump, centres, shapes), Ellipses(centres, shapes))

    def is_packed(self) -> bool:
        """Whether many objects lie within the clump, where the outline says nothing of them."""
        if self.count < _PACKED_COUNT:
            return False
        depth = self.clump.weights[self.clump.inside] / self.clump.unit
        return bool(np.mean(depth > self.clump.radius(self.count)) > _PACKED_SHARE)


def replicate(problem: Problem) -> Mixture:
    """The paper's fit: the likeliest of five mixtures from random starts."""
    tries = problem.reporting(problem.random_starts(RESTARTS))
    return _likeliest(mixture.fit(problem.samples, problem.around(centres)) for centres in tries)


def best(problem: Problem, outline: Outline | None) -> Fit:
    """The ellipses that explain the outline, or equal parts where the outline says too little."""
    clump, samples, count = problem.clump, problem.samples, problem.count
    tries = [starts.deepest_centres(clump, samples, count, problem.rng), *problem.random_starts(2)]
    packed = problem.is_packed()
    if packed:
        tries += problem.random_starts(RESTARTS)
    if packed and (outline is None or count > _FITS_ANYTHING):
        return _equal_parts(problem, tries)
    mixtures = [
        mixture.fit(samples, problem.around(centres), tolerance=_ROUGH_TOLERANCE)
        for centres in problem.reporting(tries)
    ]
    if outline is None:
        return problem.of_mixture(_likeliest(mixtures))
    unions = [union.fit(outline, *fitted.ellipses(clump.ndim)) for fitted in mixtures]
    found = min(unions, key=lambda fitted: search.cost(outline, samples, fitted))
    found = search.improve(outline, samples, found, problem.rng)
    if packed and not (search.is_exact(outline, found) and search.all_on_edge(outline, found)):
        return _equal_parts(problem, tries)
    found = search.evident(outline, found)
    if len(found.centres) == 1:
        return _equal_parts(problem, tries)
    return problem.of_ellipses(*search.halve_largest(Ellipses(*found[:2]), count))


def from_seeds(problem: Problem, outline: Outline | None, seeds: np.ndarray, refine: bool) -> Fit:
    """A fit in which object i claims the pixel `seeds[i]`."""
    clump = problem.clump
    centres, pixels, seed_labels = (
        seeds * clump.spacing,
        tuple(seeds.T),
        np.arange(1, problem.count + 1),
    )
    if refine and problem.is_packed():
        return Fit(regions.by_distance(clump, centres), None)
    pinned = np.zeros(problem.count, bool)
    for _ in problem.reporting(range(_PINNING_ROUNDS)):
        fit = problem.of_mixture(
            mixture.fit(problem.samples, problem.around(centres), pinned=pinned)
        )
        holders = fit.claims[pixels]
        lost = holders != seed_labels
        if not lost.any():
            break
        pinned |= lost | np.isin(seed_labels, holders[lost])
    if outline is not None and fit.ellipses is not None:
        radii = np.maximum((clump.weights[pixels] / clump.unit).round(2), outline.radius / 4)
        balls = Ellipses(centres, np.eye(3) * radii[:, None, None] ** 2)
        for refined in _refined(problem, outline, [(fit.ellipses, 0.0), (balls, 0.0)]):
            if np.array_equal(refined.claims[pixels], seed_labels):
                return refined
    if not lost.any():
        return fit
    nearest = regions.by_distance(clump, centres)
    return Fit(np.where(np.isin(nearest, seed_labels[lost]), nearest, fit.claims), None)


def from_ellipses(problem: Problem, outline: Outline | None, start: Ellipses) -> Fit:
    """A fit that begins at `start`, moved as a whole onto the clump for the mixture."""
    samples, d = problem.samples, problem.clump.ndim
    sizes = np.sqrt(np.linalg.det(start.shapes))
    shift = np.average(samples.points, 1, samples.mass) - np.average(start.centres, 0, sizes)
    scale = Ellipses.of_triangular(np.zeros((1, d)), np.ones(1)).shapes
    covariances = start.shapes / scale + np.diag(samples.blur)
    first = Mixture(start.centres + shift, covariances, sizes / sizes.sum())
    fitted = mixture.fit(samples, first)
    if outline is not None:
        tries = [(start, _START_BONUS), (fitted.ellipses(d), 0.0)]
        if refined := next(_refined(problem, outline, tries), None):
            return refined
    return problem.of_mixture(fitted)


def _refined(
    problem: Problem, outline: Outline, tries: list[tuple[Ellipses, float]]
) -> Iterator[Fit]:
    """Fit each start to the outline. Yield those where every ellipse shows, cheapest first."""
    unions = [union.fit(outline, *ellipses) for ellipses, _ in tries]
    costs = [search.cost(outline, problem.samples, fitted) for fitted in unions]
    for i in np.argsort(np.subtract(costs, [bonus for _, bonus in tries]), kind="stable"):
        if len(search.evident(outline, unions[i]).centres) == problem.count:
            yield problem.of_ellipses(unions[i].centres, unions[i].shapes)


def _equal_parts(problem: Problem, tries: list[np.ndarray]) -> Fit:
    """Compact parts of about equal size, by soft k-means on the unweighted pixels."""
    even = problem.samples._replace(mass=np.ones_like(problem.samples.mass))
    deviation = problem.clump.edge(problem.count) / 5
    fits = []
    for centres in problem.reporting(tries):
        fitted = Mixture.around(centres, deviation)
        for _ in range(_LLOYD_ROUNDS):
            fitted = mixture.fit(even, Mixture.around(fitted.means, deviation), iterations=1)
        fits.append(fitted)
    return Fit(regions.by_distance(problem.clump, _likeliest(fits).means), None)


def _likeliest(fits: Iterable[Mixture]) -> Mixture:
    return max(fits, key=lambda fitted: fitted.likelihood)
