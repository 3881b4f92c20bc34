"""Run the network tile by tile.

The tiles depend only on the image's shape and binning, never on the region that is asked for, so
any region's result equals that part of the whole image's, bit for bit.
"""

from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import expit

from demarcate.cells.foreground import filters, network
from demarcate.cells.foreground.calibration import Appearance
from demarcate.cells.foreground.views import Box, Source
from demarcate.parallel import thread_map

HALO = 48
"""The working pixels that are read on each side of a tile, along y and x."""

_BLUR = 0.7
_CAUTION = {"bright": 1.5, "stained": 1.5, "dark": -1.0, "texture": -1.0}
"""A core's log odds stay this far below those of the view being right. Where it is wrong, as
between objects of the other polarity, the network was never taught what to answer. It has
more doubt about the view for unstained cells, which are dark or textured, and is allowed more."""

_LENIENCE = 2.0
"""The odds of a suited size limit a core too. In an image with cells they are raised by this,
because a cell in a corner hides its size."""

_NARROWEST = 5
"""In a narrower image, a cell cannot be told from noise."""


def tiles_of(source: Source, binning: int, region: Box) -> list[Box]:
    """The tiles that touch `region`. They are of even sizes, and small enough to judge at once."""
    factors = source.factors(binning)
    if source.shape[0] == 1:
        side = np.clip(2048 // binning, 128, 704)
        longest = (1, side, side)
    else:
        side = np.clip(512 // binning, 96, 256)
        longest = (max(8, 64 // factors[0]), side, side)
    cuts = []
    for length, factor, most, wanted in zip(source.shape, factors, longest, region, strict=True):
        unit = factor * network.STRIDE
        pieces = -(-length // (factor * most))
        step = int(-(-length // (pieces * unit)) * unit)
        starts = range(wanted.start // step * step, wanted.stop, step)
        cuts.append([slice(start, min(start + step, length)) for start in starts])
    return list(product(*cuts))


def evidence_in(source: Source, appearance: Appearance, region: Box) -> np.ndarray:
    """See `find_evidence`. The result has three axes."""
    evidence = np.zeros([side.stop - side.start for side in region], np.uint8)

    def fill(tile: Box) -> None:
        common = _overlap(tile, region)
        evidence[_relative(common, region)] = _judged(source, appearance, tile)[
            _relative(common, tile)
        ]

    if min(source.shape[1:]) >= _NARROWEST:
        thread_map(fill, tiles_of(source, appearance.binning, region), "Finding cells")
    return evidence


def _overlap(first: Box, second: Box) -> Box:
    return tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )


def _relative(box: Box, frame: Box) -> Box:
    return tuple(
        slice(side.start - origin.start, side.stop - origin.start)
        for side, origin in zip(box, frame, strict=True)
    )


def _grown(box: Box, margins: np.ndarray, shape: tuple[int, ...]) -> Box:
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, length))
        for side, margin, length in zip(box, margins.tolist(), shape, strict=True)
    )


def _judged(source: Source, appearance: Appearance, tile: Box) -> np.ndarray:
    factors = source.factors(appearance.binning)
    z_step = source.steps()[0] * factors[0] / appearance.binning
    offset = filters.neighbour_offset(z_step)
    window = _grown(tile, np.multiply(factors, (offset + 2, HALO, HALO)), source.shape)
    heights, finite = source.heights(window, appearance.view, factors)
    inner = _relative(tile, window)
    if not heights.any():
        return np.zeros(finite[inner].shape, np.uint8)
    heights /= appearance.contrast

    first, stop = inner[0].start // factors[0], -(-inner[0].stop // factors[0])
    odds = np.zeros((2, *heights.shape), np.float32)
    around = np.array([0, -offset, offset] if len(heights) > 1 else [0])

    caution, lenience = _CAUTION[appearance.kind], _LENIENCE * appearance.cells_seen

    def judge(z: int) -> None:
        planes = heights[np.clip(z + around, 0, len(heights) - 1)]
        verdict = network.judge(filters.network_inputs(planes, appearance.kind == "texture"))
        limit = np.minimum(verdict.genuine, verdict.suited + lenience) - caution
        odds[:, z] = verdict.cell, np.minimum(verdict.core, limit)

    thread_map(judge, range(max(first - 2, 0), min(stop + 2, len(heights))), "Finding cells")
    sigmas = (0, min(1.2 / z_step, 1.0), _BLUR, _BLUR)
    odds = ndimage.gaussian_filter(odds, sigmas, radius=(0, 1, 2, 2))
    cell, core = (filters.unbinned(values, factors, inner) for values in odds)
    return ((1.5 + 254 * expit(core)) * ((cell > 0) & finite[inner])).astype(np.uint8)
