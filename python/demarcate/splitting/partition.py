"""Divide one clump among K objects: freely, from seed points, or from given ellipses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from demarcate.core.progress import steps
from demarcate.geometry.ellipses import Ellipses
from demarcate.geometry.moments import moments
from demarcate.splitting import mixture, regions, search, union
from demarcate.splitting.mixture import Mixture
from demarcate.splitting.samples import Clump, Samples, deepest_centres, random_centres, sample
from demarcate.splitting.union import Outline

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
_SLOW_COUNT = 100
_MOST_FOR_OUTLINE = 200
"""The fit to the outline takes time in proportion to K², so larger clumps go without."""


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
        return [random_centres(self.samples, self.count, self.rng) for _ in draws]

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
        depth = self.clump.weights[self.clump.inside]
        return bool(np.mean(depth > self.clump.radius(self.count)) > _PACKED_SHARE)


def partition(
    inside: np.ndarray,
    weights: np.ndarray,
    spacing: Sequence[float],
    count: int,
    *,
    method: str = "auto",
    sampling: str = "stride",
    seeds: np.ndarray | None = None,
    start: Ellipses | None = None,
    cut: np.ndarray | None = None,
    seed: int = 0,
) -> tuple[np.ndarray, Ellipses]:
    """Labels 1 to `count`, each connected, that cover the clump `inside`, and their ellipses.

    Lengths are in the pixel's shortest side. `weights` is the distance map or, for the method
    "pr" (Winter et al.'s pixel replication), any map that is high at centres. "auto" goes on to
    fit a union of ellipses to the outline, but for the faces that `cut`, (d, 2), marks as border.

    Object i holds the pixel `seeds[i]`, or is the Gaussian that began at ellipse i of `start`.
    Otherwise the objects are in the order of their centres.

    Examples
    --------
    >>> from scipy.ndimage import distance_transform_edt
    >>> y, x = np.ogrid[-12:13, -22:23]
    >>> pair = np.hypot(y, abs(x) - 9) < 11
    >>> labels, ellipses = partition(pair, distance_transform_edt(pair), (1, 1), 2)
    >>> np.sort(ellipses.centres[:, 1]).round().tolist()
    [13.0, 31.0]
    """
    clump, d, rng = Clump.of(inside, weights, spacing), inside.ndim, np.random.default_rng(seed)
    problem = Problem(clump, int(count), sample(clump, count, sampling, rng), rng)
    refine, outline = method == "auto" and count > 1, None
    if refine and count <= _MOST_FOR_OUTLINE:
        outline = union.trace(clump, problem.samples, count, cut, rng)

    if seeds is not None:
        seeds = np.pad(seeds, ((0, 0), (3 - d, 0)))
        fit = _from_seeds(problem, outline, seeds, refine)
    elif start is not None:
        fit = _from_ellipses(problem, start)
    else:
        fit = _to_outline(problem, outline) if refine else problem.of_mixture(replicate(problem))

    labels = regions.connect(fit.claims, count, seeds).reshape(inside.shape)
    claimed = np.bincount(fit.claims[fit.claims > 0], minlength=count + 1)[1:].all()
    centres, shapes = (claimed and fit.ellipses) or moments(labels, count, spacing).ellipses
    order = np.arange(count)
    if seeds is None and start is None:
        order = np.lexsort(centres.round().T[::-1])
    numbers = np.append(0, np.argsort(order) + 1).astype(np.int32)
    return numbers.take(labels), Ellipses(centres[order, -d:], shapes[order, -d:, -d:])


def replicate(problem: Problem) -> Mixture:
    """The paper's fit: the likeliest of five mixtures from random starts."""
    tries = problem.reporting(problem.random_starts(RESTARTS))
    return _likeliest(mixture.fit(problem.samples, problem.around(centres)) for centres in tries)


def _to_outline(problem: Problem, outline: Outline | None) -> Fit:
    """The ellipses that explain the outline, or equal parts where the outline says too little."""
    clump, samples, count = problem.clump, problem.samples, problem.count
    packed = problem.is_packed()
    tries = [deepest_centres(clump, samples, count, problem.rng)]
    tries += problem.random_starts(2 + RESTARTS * packed)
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


def _from_seeds(problem: Problem, outline: Outline | None, seeds: np.ndarray, refine: bool) -> Fit:
    """A fit in which object i claims the pixel `seeds[i]`."""
    clump, numbers = problem.clump, np.arange(1, problem.count + 1)
    centres, pixels = seeds * clump.spacing, tuple(seeds.T)
    if refine and problem.is_packed():
        return Fit(regions.by_distance(clump, centres), None)
    fitted = mixture.fit(problem.samples, problem.around(centres))
    if outline is not None:
        radii = np.maximum(clump.weights[pixels].round(2), outline.radius / 4)
        balls = Ellipses(centres, np.eye(3) * radii[:, None, None] ** 2)
        unions = [union.fit(outline, *start) for start in (fitted.ellipses(clump.ndim), balls)]
        for found in sorted(unions, key=partial(search.cost, outline, problem.samples)):
            if len(search.evident(outline, found).centres) == problem.count:
                fit = problem.of_ellipses(found.centres, found.shapes)
                if np.array_equal(fit.claims[pixels], numbers):
                    return fit
    fit = problem.of_mixture(fitted)
    lost = numbers[fit.claims[pixels] != numbers]
    if not len(lost):
        return fit
    nearest = regions.by_distance(clump, centres)
    return Fit(np.where(np.isin(nearest, lost), nearest, fit.claims), None)


def _from_ellipses(problem: Problem, start: Ellipses) -> Fit:
    """The mixture that begins at `start`, in which no Gaussian is thinner than a pixel."""
    d, samples = problem.clump.ndim, problem.samples
    centres = np.pad(start.centres, ((0, 0), (3 - d, 0)))
    shapes = np.pad(start.shapes, ((0, 0), (3 - d, 0), (3 - d, 0))) + np.eye(3) / 4
    scale = Ellipses.of_triangular(np.zeros((1, d)), np.ones(1)).shapes
    sizes = np.sqrt(np.linalg.det(shapes))
    first = Mixture(centres, shapes / scale + np.diag(samples.blur), sizes / sizes.sum())
    return problem.of_mixture(mixture.fit(samples, first))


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
