"""Estimate an image's uneven illumination, and its exposure beside that of another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from demarcate.core.kmeans import kmeans
from demarcate.tissue.planes import Blur, reach, thinned
from demarcate.tissue.sample import Sample, draw_sample
from demarcate.tissue.scaling import Scaling
from demarcate.tissue.source import Bands, Shading

_GAINS = 2.0 ** (np.arange(-240, 241) / 80)
"""From an eighth to 8, in steps of under 1 %."""
_PIXELS, _COLOURS = 500, 50
_CLEARLY = 1.2
"""A gain has to bring the pixels this many times as near to the known colours."""
_MOST = 0.8
"""The share of the known colours from which an image counts as showing all the tissues."""
_CLUSTERS, _ROUNDS, _STEEPEST, _BLUR = 6, 8, 4.0, 1.5
_NEIGHBOUR = 20
"""Each sampled pixel is paired with the one that is this far down the list of its nearest."""


def exposure_of(colours: np.ndarray, known: np.ndarray) -> float:
    """The gain by which a (features, pixels) sample differs from the (count, features) `known`.

    Each pixel is held against its nearest known colour, so the shares of the tissues play no part.
    A picture of dark tissue alone is no dark picture, so the best gain is believed only if it
    reveals most of the known colours, or if the pixels are foreign to them without it.
    """
    few = thinned(colours, _PIXELS)
    lengths, products, squares = (few**2).sum(axis=0), known @ few, (known**2).sum(axis=1)[:, None]

    def distances(gain: float) -> np.ndarray:
        """Squared, from each known colour to each pixel."""
        return (gain * gain * squares - 2 * gain * products + lengths).clip(0)

    def misfit(gain: float) -> float:
        return float(np.sqrt(distances(gain).min(axis=0)).mean() + 1e-3 * np.sqrt(squares.max()))

    def is_foreign(gain: float) -> bool:
        """Whether the pixels lie farther from the known colours than those from each other."""
        gaps = np.sort(np.linalg.norm(known[:, None] - known, axis=2), axis=1)[:, 1:2]
        return misfit(gain) > gain * gaps[distances(gain).argmin(axis=0)].mean()

    # Of gains that are about as good, the one nearest to 1 wins.
    best = float(min(_GAINS, key=lambda gain: misfit(gain) * max(gain, 1 / gain) ** 0.2))
    if len(known) < 2 or _CLEARLY * misfit(best) >= misfit(1.0):
        return 1.0
    shown = len(np.unique(distances(best).argmin(axis=0))) / len(known)
    return best if shown >= _MOST or (is_foreign(1.0) and not is_foreign(best)) else 1.0


def divided(source: Bands, gain: float) -> Bands:
    """`source`, read as if it had been exposed 1 / `gain` times as long."""
    if gain == 1:
        return source
    shading = source.shading or Shading(np.zeros(6), source.shape)
    coefficients = np.r_[shading.coefficients[0] + np.log(gain), shading.coefficients[1:]]
    return replace(source, shading=replace(shading, coefficients=coefficients))


def blurred_colours(places: Sample, scaling: Scaling) -> np.ndarray:
    """In these, noise matters little."""
    return places.gather(lambda v, usable: Blur(_BLUR, usable)(scaling(v)), reach(_BLUR))


def equally_exposed(sources: Sequence[Bands], seed: int) -> list[Bands]:
    """`sources` at the exposure of the first, so that a dark picture does not become a class."""
    first, *others = sources
    if not others:
        return [first]
    known = kmeans(draw_sample([first], seed).gather(), _COLOURS, seed).centres
    gains = (exposure_of(draw_sample([source], seed).gather(), known) for source in others)
    return [first, *map(divided, others, gains)]


def evenly_lit(source: Bands) -> Bands:
    """`source` with its shading divided out.

    The shading is the smooth gain that best explains how brightness varies within clusters of
    colour. Differences between clusters play no part, so a large dark tissue is not flattened.
    """
    sample = draw_sample([source], seed=0)
    scaling = Scaling.fit(sample.gather(), _CLUSTERS)
    colours = blurred_colours(sample, scaling)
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
    places = terms[:, :2]
    partners = scipy.spatial.KDTree(places).query(places, [min(_NEIGHBOUR, len(places))])[1][:, 0]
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
