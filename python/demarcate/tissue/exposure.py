"""Find how much brighter or darker an image was exposed than the one that a model knows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demarcate.core.kmeans import kmeans
from demarcate.tissue.sample import draw_sample
from demarcate.tissue.source import Bands, Shading

_GAINS = 2.0 ** (np.arange(-240, 241) / 80)
"""From an eighth to 8, in steps of under 1 %."""
_PIXELS, _COLOURS = 500, 50
_CLEARLY = 1.2
"""A gain has to bring the pixels this many times as near to the known colours."""
_MOST = 0.8
"""The share of the known colours from which an image counts as showing all the tissues."""


def exposure_of(colours: np.ndarray, known: np.ndarray) -> float:
    """The gain by which a (features, pixels) sample differs from the (count, features) `known`.

    Each pixel is held against its nearest known colour, so the shares of the tissues play no part.
    A picture of dark tissue alone is no dark picture, so the best gain is believed only if it
    reveals most of the known colours, or if the pixels are foreign to them without it.
    """
    few = colours[:, :: -(-colours.shape[1] // _PIXELS)]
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


def equally_exposed(sources: Sequence[Bands], seed: int) -> list[Bands]:
    """`sources` at the exposure of the first, so that a dark picture does not become a class."""
    first, *others = sources
    if not others:
        return [first]
    known = kmeans(draw_sample([first], seed).gather(), _COLOURS, seed).centres
    gains = (exposure_of(draw_sample([source], seed).gather(), known) for source in others)
    return [first, *map(divided, others, gains)]
