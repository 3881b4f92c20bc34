"""Estimate uneven illumination from the image itself."""

from dataclasses import replace

import numpy as np

from demarcate.core.kmeans import kmeans
from demarcate.tissue.planes import Blur, reach
from demarcate.tissue.sample import draw_sample
from demarcate.tissue.scaling import Scaling
from demarcate.tissue.source import Bands, Shading

_CLUSTERS = 6
_ROUNDS = 8
_NEIGHBOUR = 20
"""Each sampled pixel is paired with the one that is this far down the list of its nearest."""
_STEEPEST = 4.0
_BLUR = 1.5


def evenly_lit(source: Bands) -> Bands:
    """`source` with its shading divided out.

    The shading is the smooth gain that best explains how brightness varies within clusters of
    colour. Differences between clusters play no part, so a large dark tissue is not flattened.
    """
    sample = draw_sample([source], seed=0)
    scaling = Scaling.fit(sample.gather(), _CLUSTERS)
    colours = sample.gather(
        lambda values, usable: Blur(_BLUR, usable)(scaling(values)), reach(_BLUR)
    )
    y, x = sample.positions()
    terms = np.column_stack(Shading.terms(y, x, source.shape))[:, 1:]
    centre = terms.mean(axis=0)
    terms -= centre
    starts = np.zeros(len(centre)), _from_neighbours(colours, terms)
    slopes = min((_refined(colours, terms, start) for start in starts), key=lambda fit: fit[0])[1]
    return replace(source, shading=Shading(np.r_[-centre @ slopes, slopes], source.shape))


def _robust_fit(design: np.ndarray, target: np.ndarray, rounds: int) -> np.ndarray:
    """Least squares that gives outliers little weight."""
    weights = np.ones(len(target))
    for _ in range(rounds):
        weighted = design.T * weights
        solution = np.linalg.lstsq(weighted @ design, weighted @ target, rcond=1e-10)[0]
        misfit = np.abs(target - design @ solution)
        weights = 1 / (1 + (misfit / (2 * np.median(misfit) + 1e-6)) ** 2) ** 2
    return solution


def _from_neighbours(colours: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """A start for shading strong enough to mix the clusters: most near pixels are one tissue."""
    from scipy.spatial import KDTree

    places = terms[:, :2]
    partners = KDTree(places).query(places, [min(_NEIGHBOUR, len(places))])[1][:, 0]
    brightness = np.linalg.norm(colours, axis=0)
    level = (brightness + brightness[partners]) / 2
    design = (terms - terms[partners]) * level[:, None]
    return _robust_fit(design, brightness - brightness[partners], 10).clip(-_STEEPEST, _STEEPEST)


def _refined(
    colours: np.ndarray, terms: np.ndarray, slopes: np.ndarray
) -> tuple[float, np.ndarray]:
    """Cluster, and regress brightness within the clusters, in turns. Return the misfit too."""
    for _ in range(_ROUNDS):
        even = colours / np.exp(terms @ slopes)
        members = kmeans(even, _CLUSTERS, seed=0, starts=2).members
        brightness = np.linalg.norm(even, axis=0)
        belongs = np.eye(members.max() + 1)[members]
        level = belongs @ (brightness @ belongs / belongs.sum(axis=0))
        design = np.hstack([terms * level[:, None], belongs])
        step = _robust_fit(design, brightness, 3)[: len(slopes)]
        slopes = (slopes + step).clip(-_STEEPEST, _STEEPEST)
    return float(np.abs(brightness - level).mean() / (brightness.mean() or 1)), slopes
