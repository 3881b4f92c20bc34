"""Winter et al.'s test clumps of overlapping ellipses, and their measure of error."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from demarcate.core.errors import InputError
from demarcate.geometry.ellipses import Ellipses

_MAX_COUNT = 32
_MAX_RADIUS = {2: 500, 3: 60}
_ATTEMPTS = 1000


class SimulatedClump(NamedTuple):
    """A clump whose objects are known. They overlap, so a pixel may belong to several."""

    mask: np.ndarray
    """bool: the union of the ellipses, with a rim of background."""
    members: np.ndarray
    """bool, (K, *mask.shape): the pixels of each ellipse."""
    ellipses: Ellipses


class _Patch(NamedTuple):
    """One ellipse in a box of its own, whose first pixel lies at `corner`."""

    inside: np.ndarray
    corner: np.ndarray
    shape: np.ndarray


def overlapping_ellipses(
    count: int,
    ndim: int = 2,
    *,
    radii: tuple[float, float] = (10.0, 30.0),
    eccentricity: float | None = None,
    seed: int | np.random.Generator = 0,
) -> SimulatedClump:
    """Draw one clump of randomly overlapping ellipses or ellipsoids.

    A random pixel of each new ellipse is put on a random pixel of the earlier ones. It is drawn
    again unless every ellipse keeps a pixel of its own.

    Parameters
    ----------
    count
        The number of ellipses, from 1 to 32.
    ndim
        2 or 3.
    radii
        The range, in pixels, from which each radius is drawn uniformly.
    eccentricity
        From 0 to 0.99. If given, every ellipse is stretched to it, and keeps its area or volume.
    seed
        The same seed gives the same clump.

    Returns
    -------
    SimulatedClump
        The `mask`, each ellipse's pixels as `members`, and the `ellipses` themselves.

    Examples
    --------
    >>> import demarcate
    >>> clump = demarcate.overlapping_ellipses(3, seed=1)
    >>> clump.members.shape == (3, *clump.mask.shape)
    True
    """
    _check_request(count, ndim, radii, eccentricity)
    rng = np.random.default_rng(seed)
    patches = [_random_ellipse(ndim, radii, eccentricity, rng)]
    members, origin = _paint(patches)
    for _ in range(_ATTEMPTS):
        if len(patches) == count:
            centres = [p.corner + np.array(p.inside.shape) // 2 - origin for p in patches]
            ellipses = Ellipses(np.array(centres, float), np.array([p.shape for p in patches]))
            return SimulatedClump(members.any(axis=0), members, ellipses)
        new = _random_ellipse(ndim, radii, eccentricity, rng)
        corner = origin + _random_pixel(members.any(axis=0), rng) - _random_pixel(new.inside, rng)
        tried = [*patches, new._replace(corner=corner)]
        painted, shifted = _paint(tried)
        alone = painted.sum(axis=0, dtype=np.uint8) == 1
        if all((member & alone).any() for member in painted):
            patches, members, origin = tried, painted, shifted
    raise InputError(f"{count} ellipses of these radii keep hiding each other: ask for fewer.")


def _check_request(
    count: int, ndim: int, radii: tuple[float, float], eccentricity: float | None
) -> None:
    if ndim not in _MAX_RADIUS:
        raise InputError(f"ndim is {ndim}: give 2 or 3.")
    if count not in range(1, _MAX_COUNT + 1):
        raise InputError(f"count is {count}: give a whole number from 1 to {_MAX_COUNT}.")
    if len(radii) != 2 or not 2 <= radii[0] <= radii[1] <= _MAX_RADIUS[ndim]:
        raise InputError(f"radii is {radii}: give (least, most), from 2 to {_MAX_RADIUS[ndim]}.")
    if eccentricity is not None and not 0 <= eccentricity <= 0.99:
        raise InputError(f"eccentricity is {eccentricity}: give a number from 0 to 0.99.")


def _random_ellipse(
    ndim: int, limits: tuple[float, float], eccentricity: float | None, rng: np.random.Generator
) -> _Patch:
    radii = rng.uniform(*limits, ndim)
    if eccentricity is not None:
        stretch = np.ones(ndim)
        stretch[0] = 1 / np.sqrt(1 - eccentricity**2)
        radii = stretch * (radii.prod() / stretch[0]) ** (1 / ndim)
    axes = np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]
    shape = axes * radii**2 @ axes.T
    half = np.sqrt(shape.diagonal()).astype(int)
    places = np.ix_(*(np.arange(-h, h + 1) for h in half))
    along = (sum(map(np.multiply, axis, places)) for axis in (axes / radii).T)
    return _Patch(np.less_equal(sum(map(np.square, along)), 1), np.zeros(ndim, int), shape)


def _random_pixel(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    while True:
        pixel = rng.integers(mask.shape)
        if mask[tuple(pixel)]:
            return pixel


def _paint(patches: list[_Patch]) -> tuple[np.ndarray, np.ndarray]:
    """Each patch on a canvas that holds them all, and the position of that canvas."""
    origin = np.min([patch.corner for patch in patches], axis=0) - 1
    end = np.max([patch.corner + patch.inside.shape for patch in patches], axis=0) + 1
    members = np.zeros((len(patches), *(end - origin)), bool)
    for member, (inside, corner, _) in zip(members, patches, strict=True):
        member[tuple(map(slice, corner - origin, corner - origin + inside.shape))] = inside
    return members, origin


def balanced_error(members: np.ndarray, labels: np.ndarray) -> float:
    """The balanced error rate of a partition, from 0 to 1 (Winter et al., Appendix B).

    A pixel is wrong if its label stands for none of the ellipses that cover it. Labels are paired
    with ellipses so that the fewest pixels are wrong. The result is the mean, over the ellipses,
    of the share of their pixels that is wrong, so a small ellipse counts as much as a large one.

    Parameters
    ----------
    members
        bool, (K, *labels.shape): the pixels of each true object. They may overlap.
    labels
        The partition. Background (0), and labels beyond the K that are paired, are wrong.

    Examples
    --------
    >>> import demarcate
    >>> clump = demarcate.overlapping_ellipses(2, seed=1)
    >>> demarcate.balanced_error(clump.members, clump.members.argmax(axis=0) + 1)
    0.0
    """
    members, labels = np.asarray(members, bool), np.asarray(labels)
    if members.shape[1:] != labels.shape or not members.size:
        raise InputError(
            f"members has shape {members.shape} and labels {labels.shape}: "
            "give one mask of the labels' shape for each true object."
        )
    if labels.dtype.kind not in "biu" or labels.min() < 0:
        raise InputError("labels holds fractions or negative values: give a label image.")
    covered = np.flatnonzero(members.any(axis=0))
    members, labels = members.reshape(len(members), -1).take(covered, 1), labels.ravel()[covered]
    areas = np.count_nonzero(members, axis=1)
    if not areas.all():
        raise InputError("A true object in members has no pixels: leave it out.")
    if labels.max() > len(labels):
        labels = np.unique(np.append(labels, 0), return_inverse=True)[1][:-1]
    labels = labels.astype(np.intp)
    overlap = np.array([np.bincount(labels[row], minlength=labels.max() + 1) for row in members])
    right = np.zeros(len(labels), bool)
    for k, label in zip(*linear_sum_assignment(overlap[:, 1:], maximize=True), strict=True):
        right |= members[k] & (labels == label + 1)
    return float(np.mean(np.count_nonzero(members & ~right, axis=1) / areas))
