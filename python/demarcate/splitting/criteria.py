"""The classical ways to choose K from mixtures that are fitted to replicated pixels.

All three need a number of observations, which a mask does not have: its pixels are not
independent, and doubling the magnification would double the evidence. So a clump counts as a
fixed number of observations for each of its largest inscribed balls that it would fill.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from demarcate.geometry.distance import distance_map
from demarcate.geometry.moments import moments
from demarcate.splitting.partition import Problem, replicate
from demarcate.splitting.samples import Clump, draw, sample

_OBSERVATIONS = {"aic": 25, "bic": 60, "gap": 100}
"""For each inscribed ball: the numbers with which each rule counts training nuclei best."""
_OBJECTS_PER_BALL = 3
_PATIENCE = 2
_REFERENCES = 10
_REFERENCE_RADIUS = 10


def choose_count(
    inside: np.ndarray, weights: np.ndarray, spacing: Sequence[float], rule: str, seed: int = 0
) -> int:
    """The number of objects in a clump, which is given as for `partition`.

    "aic" and "bic" take the K with the least penalised deviance. "gap" takes the first K after
    which the likelihood gains no more than it does on one ellipse, plus a standard error.

    Examples
    --------
    >>> from scipy.ndimage import distance_transform_edt
    >>> y, x = np.ogrid[-12:13, -22:23]
    >>> pair = np.hypot(y, abs(x) - 10) < 11
    >>> choose_count(pair, distance_transform_edt(pair), (1, 1), "bic")
    2
    """
    clump = Clump.of(inside, weights, spacing)
    depth = max(round(float(clump.weights[clump.inside].max(initial=0)), 2), 1)
    balls = max((clump.radius(1) / depth) ** clump.ndim, 1)
    counts = list(_candidates(min(int(_OBJECTS_PER_BALL * balls) + 2, clump.pixels // 4)))
    observations = _OBSERVATIONS[rule] * balls
    if rule == "gap":
        # Few distinct numbers, so that clumps share their references.
        return _by_gap(clump, counts, round(2 ** (round(2 * math.log2(observations)) / 2)), seed)
    price = 2 if rule == "aic" else math.log(observations)
    return _by_penalty(clump, counts, observations, price, seed)


def _candidates(most: int) -> Iterator[int]:
    """Every K up to 20, then steps of a tenth."""
    count = 1
    while count <= max(most, 1):
        yield count
        count += max(count // 10, 1)


def _by_penalty(
    clump: Clump, counts: list[int], observations: float, price: float, seed: int
) -> int:
    rng = np.random.default_rng(seed)
    each = (clump.ndim + 1) * (clump.ndim + 2) // 2
    # Likelihoods compare only on the same points, so all K share one sample.
    samples = sample(clump, max(counts[-1] // 2, 1), "stride", rng)
    values: list[float] = []
    for count in counts:
        likelihood = replicate(Problem(clump, count, samples, rng)).likelihood
        values.append(price * (each * count - 1) - 2 * observations * likelihood)
        if len(values) - np.argmin(values) > _PATIENCE:
            break
    return counts[int(np.argmin(values))]


def _by_gap(clump: Clump, counts: list[int], draws: int, seed: int) -> int:
    """Tibshirani's rule, with minus the log-likelihood as the logarithm of the dispersion."""
    rng = np.random.default_rng(seed)
    samples, proportions = draw(clump, draws, counts[-1], rng), _proportions(clump)

    def gap(count: int) -> tuple[int, float, float]:
        expected, error = _reference(proportions, draws, count)
        return count, replicate(Problem(clump, count, samples, rng)).likelihood - expected, error

    for (count, value, _), (_, following, error) in pairwise(map(gap, counts)):
        if value >= following - error:
            return count
    return counts[-1]


def _proportions(clump: Clump) -> tuple[float, ...]:
    """The radii of the clump's ellipse over the shortest, rounded so that clumps share them."""
    d = clump.ndim
    labels = clump.inside.reshape(clump.inside.shape[-d:])
    radii = moments(labels, 1, tuple(clump.spacing[-d:])).ellipses.axes()[0][0]
    return tuple(np.minimum(2 ** (np.round(3 * np.log2(radii / radii[-1])) / 3), 4).tolist())


@lru_cache(maxsize=1024)
def _reference(proportions: tuple[float, ...], draws: int, count: int) -> tuple[float, float]:
    """The mean log-likelihood of `count` Gaussians on one ellipse, and its standard error.

    The ellipse's size does not matter: it adds the same to the likelihood at every K.
    """
    radii = _REFERENCE_RADIUS * np.array(proportions)
    inside = sum(x**2 for x in np.ix_(*(np.arange(-r - 1, r + 2) / r for r in radii))) < 1
    whole = Clump.of(np.asarray(inside), distance_map(np.asarray(inside)), (1,) * len(radii))
    values = []
    for repeat in range(_REFERENCES):
        rng = np.random.default_rng(repeat)
        values.append(
            replicate(Problem(whole, count, draw(whole, draws, count, rng), rng)).likelihood
        )
    return float(np.mean(values)), float(np.std(values) * math.sqrt(1 + 1 / _REFERENCES))
