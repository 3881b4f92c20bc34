"""Divide one clump among a given number of objects."""

from collections.abc import Sequence

import numpy as np

from demarcate.core.errors import InputError
from demarcate.geometry.ellipses import Ellipses
from demarcate.geometry.moments import moments
from demarcate.splitting import fits, regions
from demarcate.splitting.outline import trace
from demarcate.splitting.samples import SAMPLINGS, Clump, sample

METHODS = ("auto", "pr")

_MOST_FOR_OUTLINE = 200
"""The fit to the outline takes time in proportion to K², so larger clumps go without."""
_MOST_FOR_MATCHING = 2000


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
    """Divide one clump into exactly `count` connected objects that cover it.

    Parameters
    ----------
    inside
        bool, 2-D or 3-D: one clump, connected by 8 or 26 neighbours.
    weights
        Its distance map, in the units of `spacing`. With "pr", any map that is high at centres.
    spacing
        The pixel size along each axis.
    count
        K, from 1 to the number of pixels.
    method
        "pr" is pixel replication as published. "auto" goes on to fit the union of K ellipses to
        the clump's outline.
    sampling
        How a large clump is thinned: "stride" takes a grid that suits the objects' size, "scaled"
        and "rejection" are the paper's two ways, and "none" keeps every pixel.
    seeds
        (count, d) pixel indices. Object i holds seed i.
    start
        `count` ellipses to start from, such as those of the frame before. Object i corresponds to
        ellipse i. Seeds take precedence.
    cut
        (d, 2) bool: the faces of the array that are the image's border, and so no outline.
    seed
        For the random starts.

    Returns
    -------
    labels
        int32, 1 to `count` within the clump. Without seeds or a start, in the order of the centres.
    ellipses
        One for each object, in array indices times `spacing`.

    References
    ----------
    Winter et al., Separating touching cells using pixel replicated elliptical shape models.

    Examples
    --------
    >>> from scipy.ndimage import distance_transform_edt
    >>> y, x = np.ogrid[-12:13, -22:23]
    >>> pair = np.hypot(y, abs(x) - 9) < 11
    >>> labels, ellipses = partition(pair, distance_transform_edt(pair), (1, 1), 2)
    >>> np.sort(ellipses.centres[:, 1]).round().tolist()
    [13.0, 31.0]
    """
    clump = Clump.of(inside, weights, np.asarray(spacing, float))
    _check(clump, count, method, sampling)
    rng = np.random.default_rng(seed)
    problem = fits.Problem(clump, int(count), sample(clump, count, sampling, rng), rng)
    refine = method == "auto" and count > 1
    outline = None
    if refine and count <= _MOST_FOR_OUTLINE:
        outline = trace(clump, problem.samples, count, cut, rng)

    if seeds is not None:
        seeds = _seed_pixels(clump, count, seeds)
        fit = fits.from_seeds(problem, outline, seeds, refine)
    elif start is not None:
        fit = fits.from_ellipses(problem, outline, _relative(clump, count, start))
    elif refine:
        fit = fits.best(problem, outline)
    else:
        fit = problem.of_mixture(fits.replicate(problem))

    labels = regions.connect(fit.claims, count, seeds).reshape(inside.shape)
    ellipses = _physical(clump, count, fit, labels)
    if seeds is not None:
        return np.ascontiguousarray(labels), ellipses
    if start is None:
        order = np.lexsort((ellipses.centres / clump.unit).round().T[::-1])
    else:
        order = _matching(start, ellipses)
    numbers = np.zeros(count + 1, np.int32)
    numbers[order + 1] = np.arange(1, count + 1)
    return numbers.take(labels), Ellipses(ellipses.centres[order], ellipses.shapes[order])


def _check(clump: Clump, count: int, method: str, sampling: str) -> None:
    for name, value, choices in ("method", method, METHODS), ("sampling", sampling, SAMPLINGS):
        if value not in choices:
            raise InputError(f"There is no {name} {value!r}: choose one of {', '.join(choices)}.")
    if not 1 <= count <= clump.pixels:
        raise InputError(
            f"A clump of {clump.pixels} pixels cannot be split into {count} objects: "
            f"give a count from 1 to {clump.pixels}."
        )


def _seed_pixels(clump: Clump, count: int, seeds: np.ndarray) -> np.ndarray:
    """The seeds as (count, 3) indices."""
    if np.shape(seeds) != (count, clump.ndim):
        raise InputError(f"seeds has shape {np.shape(seeds)}: give {(count, clump.ndim)}.")
    pixels = np.zeros((count, 3), np.int64)
    pixels[:, -clump.ndim :] = np.rint(seeds)
    within = ((pixels >= 0) & (pixels < clump.inside.shape)).all()
    if not within or not clump.inside[tuple(pixels.T)].all():
        raise InputError("A seed lies outside its clump: put every seed on the foreground.")
    if len(np.unique(pixels, axis=0)) < count:
        raise InputError("Two seeds lie on one pixel: remove one of them.")
    return pixels


def _relative(clump: Clump, count: int, start: Ellipses) -> Ellipses:
    """The caller's ellipses in the axes and units of `Clump`, none thinner than a pixel."""
    d = clump.ndim
    if start.centres.shape != (count, d) or not all(np.isfinite(part).all() for part in start):
        raise InputError(f"start does not hold {count} ellipses in {d}-D: give one per object.")
    centres, shapes = np.zeros((count, 3)), np.zeros((count, 3, 3)) + np.eye(3) / 4
    centres[:, -d:] = (start.centres / clump.unit).round(4)
    shapes[:, -d:, -d:] += (start.shapes / clump.unit**2).round(4)
    return Ellipses(centres, shapes)


def _physical(clump: Clump, count: int, fit: fits.Fit, labels: np.ndarray) -> Ellipses:
    """The fit's ellipses in the caller's units, or the objects' own if it left one empty."""
    d = clump.ndim
    if fit.ellipses is None or not regions.all_present(fit.claims, count):
        centres, shapes = moments(labels, count, tuple(clump.spacing[-d:])).ellipses
    else:
        centres, shapes = fit.ellipses
    return Ellipses(centres[:, -d:] * clump.unit, shapes[:, -d:, -d:] * clump.unit**2)


def _matching(start: Ellipses, found: Ellipses) -> np.ndarray:
    """For each starting ellipse, the found one that is most like it in position and shape."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    count = len(start.centres)
    if count > _MOST_FOR_MATCHING:
        return np.arange(count)

    def features(ellipses: Ellipses) -> np.ndarray:
        length = np.sqrt(np.trace(ellipses.shapes, axis1=1, axis2=2))[:, None]
        shape = ellipses.shapes.reshape(count, -1) / np.maximum(length, 1e-300)
        return np.hstack([ellipses.centres, shape])

    return linear_sum_assignment(cdist(features(start), features(found), "sqeuclidean"))[1]
