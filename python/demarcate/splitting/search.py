"""Search for the K ellipses that explain a clump best.

A descent cannot take an ellipse from one lobe of a clump to another. So the search adds an
ellipse where the outline is explained worst, drops one that is little missed, and keeps the
change if the cost falls. The constants were chosen on training nuclei and simulated clumps.
"""

import math

import numpy as np

from demarcate.geometry.ellipses import Ellipses
from demarcate.splitting import union
from demarcate.splitting.samples import Samples
from demarcate.splitting.union import Outline, Union

_MOVES_PER_OBJECT = 6
_WORK = 300_000
"""A move takes time in proportion to K², so large clumps get this many moves divided by K²."""
_CUT_PRICE = 12.0
_SIZE_PRICE = 1.0
_CUT_BAND = 0.3
"""In radii: a point is on a cut if its distances to two ellipses differ by less."""
_SMALLEST_BALL = 0.22
"""In radii."""
_EVIDENCE = 0.3
"""An ellipse shows in the outline if, without it, the misfit grows by this share over K."""


def cost(outline: Outline, samples: Samples, fitted: Union) -> float:
    """The logarithm of the misfit, plus prices for long cuts and for uneven sizes.

    Sizes count for more as K grows: two objects say little of what size is usual.
    """
    first, second, owner = union.nearest(samples.points, fitted.centres, fitted.shapes)
    contested = np.maximum(1 - (second - first) / (_CUT_BAND * outline.radius), 0)
    count = len(fitted.centres)
    sizes = np.bincount(owner, minlength=count) * (count / len(owner))
    uneven = np.mean(np.log(sizes + 0.1) ** 2) * min((count - 2) / 8, 1)
    return math.log(fitted.misfit) + float(_CUT_PRICE * contested.mean() + _SIZE_PRICE * uneven)


def is_exact(outline: Outline, fitted: Union) -> bool:
    """Whether the ellipses follow the outline as closely as its pixels allow."""
    return fitted.misfit < 1.3 * outline.noise


def all_on_edge(outline: Outline, fitted: Union) -> bool:
    """Whether each ellipse forms a part of the outline."""
    owner = union.nearest(outline.points, fitted.centres, fitted.shapes)[2]
    return len(np.unique(owner[: outline.on_edge])) == len(fitted.centres)


def improve(outline: Outline, samples: Samples, best: Union, rng: np.random.Generator) -> Union:
    """Move ellipses until the outline is explained or the budget is spent."""
    count = len(best.centres)
    least = cost(outline, samples, best)
    for _ in range(min(_MOVES_PER_OBJECT * count, _WORK // count**2)):
        if is_exact(outline, best) and best.uses.min() > 20 * outline.noise:
            break
        tried = _exchange(outline, samples, best, rng)
        price = cost(outline, samples, tried)
        if price < least:
            best, least = tried, price
    return best


def _exchange(outline: Outline, samples: Samples, old: Union, rng: np.random.Generator) -> Union:
    """Add a ball at a badly explained point, and drop one of the less useful ellipses."""
    odds = np.cumsum(old.losses**1.5)
    point = outline.points[:, np.searchsorted(odds, rng.random() * odds[-1])]
    radius = outline.radius * _SMALLEST_BALL ** rng.random()
    near = ((samples.points - point[:, None]) ** 2).sum(axis=0) < (1.5 * radius) ** 2
    centre = samples.points[:, near].mean(axis=1) if near.any() else point
    shapes = np.concatenate([old.shapes, np.eye(3)[None] * radius**2])
    more = union.fit(outline, np.vstack([old.centres, centre]), shapes, iterations=10)
    dropped = np.argmin(more.uses[:-1] * rng.lognormal(size=len(old.centres)))
    return _without(outline, more, int(dropped))


def _without(outline: Outline, fitted: Union, dropped: int) -> Union:
    kept = np.arange(len(fitted.centres)) != dropped
    return union.fit(outline, fitted.centres[kept], fitted.shapes[kept])


def evident(outline: Outline, fitted: Union) -> Union:
    """Drop the ellipses that leave no trace in the outline and cover nothing by themselves."""
    limit = fitted.misfit * (1 + _EVIDENCE / len(fitted.centres))
    while len(fitted.centres) > 1:
        fewer = _without(outline, fitted, int(fitted.uses.argmin()))
        if fewer.misfit > limit:
            break
        fitted = fewer
    return fitted


def halve_largest(ellipses: Ellipses, count: int) -> Ellipses:
    """Cut the largest ellipse across its long axis until there are `count`."""
    centres, shapes = ellipses
    while len(centres) < count:
        k = int(np.linalg.det(shapes).argmax())
        values, vectors = np.linalg.eigh(shapes[k])
        axis = vectors[:, -1] * math.sqrt(values[-1])
        # Each half gets the centroid and the moments of half an ellipse.
        half = shapes[k] - 0.72 * np.outer(axis, axis)
        centres = np.vstack([np.delete(centres, k, 0), centres[k] + np.outer([-0.42, 0.42], axis)])
        shapes = np.concatenate([np.delete(shapes, k, 0), [half, half]])
    return Ellipses(centres, shapes)
