"""The few image-wide choices behind a foreground, made on a bounded sample of windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from demarcate import progress
from demarcate.cells.foreground import filters, network
from demarcate.cells.foreground.views import KINDS, Box, Source, View
from demarcate.cells.settings import check_choice, is_finite
from demarcate.errors import InputError

_BINNINGS = (1, 2, 4, 8)
_WINDOW = 128
"""The side of a sampled window, in working pixels."""

_WINDOWS = 48
"""At most this many are read at a binning of 1; fewer at coarser ones."""

_JUDGED = 3
"""The network sees this many of them: those with the most signal."""

_CONVINCING = 0.6
"""With this share of the signal in cells, no further view is tried."""

_NOTHING = 0.03
_DOUBTFUL = {
    "bright": (0.125, 0.125),
    "dark": (0.08, 0.2),
    "stained": (0.125, 0.125),
    "texture": (0.14, 0.2),
}
"""A lower share is no reason for binning or for another kind, either of which can make the bumps
of a background look like cells. The second share is for large cells."""

_TEXTURE_DOUBT = 2.0
"""Taken off the log odds of textured cells, which the network faintly sees in mere noise."""

_PRIORS = {"bright": 1.0, "dark": 0.6, "stained": 1.0, "texture": 0.7}
"""Stained cells have texture too, at their edges, but their intensity outlines them better.
Unstained cells often look dark, but their texture outlines them better."""

_IMPLAUSIBLE = 0.15
"""The weight of a binned reading whose cells span most of the image, as a well or a dish does, or
are so small that a finer binning should have shown them."""

_DISH = 0.3
"""Against the other views, such a well counts less again: the cells are more likely inside it."""


@dataclass(frozen=True)
class Appearance:
    """How the cells of an image look. It is all that one window's result needs from the rest."""

    kind: str
    """One of "bright", "dark", "stained" and "texture"."""
    channel: int | None
    """The channel, from 0, that shows the cells; None for all three colours."""
    binning: int
    """How many pixels, along a side, are averaged to make the cells a suitable size."""
    contrast: float
    """How far a typical cell stands out from its background, in stored values."""
    cells_seen: bool = True
    """False if the sample showed none. A blob then needs more evidence to count as a cell."""

    @property
    def view(self) -> View:
        return View(self.kind, self.channel)


class _Reading(NamedTuple):
    share: float
    """The part of the signal that lies in cells of a suited size."""
    diameter: float
    """In the image's pixels."""


def appearance_of(
    source: Source, kind: str, channel: int | None, diameter: float | None
) -> Appearance:
    """Find the view and the binning in which the network sees most of the signal as cells."""
    check_choice("kind", kind, ("auto", *KINDS))
    if diameter is not None and not (is_finite(diameter) and diameter > 0):
        raise InputError(f"diameter must be above 0, but is {diameter!r}.")
    pixels = None if diameter is None else diameter / min(source.spacing[-2:])
    binnings = [b for b in _BINNINGS if b == 1 or min(source.shape[1:]) >= 20 * b]
    if pixels is not None:
        binnings = [_binning(source, pixels)]

    views = _views(source, kind, channel)
    best, best_score, found = views[0], _NOTHING, network.DIAMETER
    for view in progress.steps(views, "Looking at the image", len(views)):
        prior = _PRIORS[view.kind] if kind == "auto" else 1.0
        if best_score < _CONVINCING * prior:
            reading = _best_reading(source, view, binnings)
            score = prior * reading.share * (_DISH if _spans(source, reading.diameter) else 1)
            least = _DOUBTFUL[view.kind][int(reading.diameter > 3 * network.DIAMETER)]
            if score > best_score and reading.share > least:
                best, best_score, found = view, score, reading.diameter
            elif score > best_score and view.kind == "bright":
                best, best_score = view, score
    binning = _binning(source, pixels or found)
    contrast = _contrast(_sample(source, best, binning))
    return Appearance(*best, binning, contrast, bool(best_score > _NOTHING))


def _binning(source: Source, diameter: float) -> int:
    return max(1, round(min(diameter, max(source.shape[1:])) / network.DIAMETER))


def _views(source: Source, kind: str, channel: int | None) -> list[View]:
    """The views to try, likeliest first."""
    if channel is None and (source.colour or (kind == "stained" and source.channels == 3)):
        views = [View("stained", None), *(View("bright", i) for i in range(3))]
        views += [View("dark", None)] * (kind == "dark") + [View("texture", None)]
    elif kind == "stained":
        raise InputError(
            "The kind 'stained' needs all three colours of an RGB image. For one, use 'dark'."
        )
    else:
        index = source.check_channel(channel or 0)
        views = [View(name, index) for name in ("bright", "dark", "texture")]
    return [view for view in views if kind in ("auto", view.kind)]


def _best_reading(source: Source, view: View, binnings: Sequence[int]) -> _Reading:
    """The finest binning that is nearly the best: at coarse ones, colonies look like cells."""
    readings = []
    for binning in binnings:
        readings.append(_read(source, view, binning))
        if readings[-1].share > _CONVINCING:
            break
    highest = max(reading.share for reading in readings)
    finest = next(i for i, reading in enumerate(readings) if reading.share >= 0.6 * highest)
    return _Reading(highest, max(readings[finest : finest + 2]).diameter)


def _read(source: Source, view: View, binning: int) -> _Reading:
    heights = _sample(source, view, binning)
    heights /= _contrast(heights)
    signal = np.minimum(filters.signal(heights), 1.0)
    chosen = np.argsort(-signal.sum(axis=(1, 2)), kind="stable")[:_JUDGED]
    verdicts = [
        network.judge(filters.network_inputs(heights[i : i + 1], view.kind == "texture"))
        for i in chosen
    ]
    doubt = _TEXTURE_DOUBT * (view.kind == "texture")
    suited = expit(np.stack([verdict.suited for verdict in verdicts]) - doubt)
    weights = signal[chosen] * np.maximum(2 * suited - 1, 0)
    if not weights.any():
        return _Reading(0.0, network.DIAMETER)
    size = np.average([verdict.size for verdict in verdicts], weights=weights)
    diameter = binning * network.DIAMETER * float(np.exp(size))
    share = weights.sum() / signal[chosen].sum()
    if binning > 1 and (diameter <= 8 * binning or _spans(source, diameter)):
        share *= _IMPLAUSIBLE
    return _Reading(share, diameter)


def _spans(source: Source, diameter: float) -> bool:
    return diameter >= max(0.6 * max(source.shape[1:]), 2 * network.DIAMETER)


def _contrast(heights: np.ndarray) -> float:
    return filters.typical_contrast(heights) or float(np.abs(heights).max()) or 1e-30


def _sample(source: Source, view: View, binning: int) -> np.ndarray:
    """Windows of single planes, as (window, y, x)."""
    factors = (1, *source.factors(binning)[1:])
    boxes = _windows(source.shape, factors, max(4, _WINDOWS // binning))
    return np.concatenate([source.heights(box, view, factors)[0] for box in boxes])


def _windows(shape: Sequence[int], factors: Sequence[int], most: int) -> list[Box]:
    """Windows of one size that cover the image or, if that takes too many, spread through it."""
    sides = np.minimum(shape, np.multiply(factors, (1, _WINDOW, _WINDOW)))
    sides[1:] = np.where(shape[1:] < 1.3 * sides[1:], shape[1:], sides[1:])
    counts = -(-np.array(shape) // sides)
    if counts.prod() <= most:
        cells = np.indices(counts).reshape(3, -1).T
    else:
        # Steps of these irrational sizes fill a box evenly and follow no period of the image.
        spread = (0.5 + np.arange(most)[:, None] * np.array([0.819173, 0.671044, 0.549700])) % 1
        cells = np.unique((spread * counts).astype(int), axis=0)
    starts = cells * (shape - sides) // np.maximum(counts - 1, 1)
    return [tuple(map(slice, start.tolist(), (start + sides).tolist())) for start in starts]
