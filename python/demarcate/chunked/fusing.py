"""Fused weights for a batch, from a box around it that is wide enough to change nothing."""

import math
from collections.abc import Callable

import numpy as np

from demarcate.chunked.census import MAX_CLUMP_BOX
from demarcate.chunked.tiles import Grid, extent, slices
from demarcate.core.errors import InputError
from demarcate.objects.clumps import Clumps
from demarcate.objects.distance import distance_map
from demarcate.splitting.fusion import fused_weights
from demarcate.splitting.settings import Settings

_FIRST_MARGIN = 16


def weights_of(
    grid: Grid,
    box: np.ndarray,
    clumps: Clumps,
    settings: Settings,
    fusion: str,
    image: Callable[[np.ndarray], np.ndarray | None] = lambda box: None,
    masks: Callable[[np.ndarray], list[np.ndarray] | None] = lambda box: None,
) -> np.ndarray:
    """The weights in `box`, which holds `clumps`. `image` and `masks` read a box.

    Edges are sought up to a quarter of a clump's depth beyond it, and a distance in another
    channel is right once the margin is longer than it.
    """
    spacing, reach = settings.spacing, _FIRST_MARGIN * min(settings.spacing)
    while True:
        wide = grid.widened(box, [math.ceil(reach / side) for side in spacing])
        if math.prod(extent(wide)) > 2 * MAX_CLUMP_BOX:
            raise InputError("The masks to be fused are too thick for chunks. Leave 'fusion' out.")
        inner = slices(box, wide, grid.ndim)
        regions = np.zeros(extent(wide)[-grid.ndim :], np.int32)
        regions[inner] = clumps.paint(np.arange(1, len(clumps) + 1))
        distance, others = distance_map(regions, spacing), masks(wide)
        depths = [_depth(mask, regions > 0, spacing) for mask in others or ()]
        needed = max([distance.max() / 4 + 4 * min(spacing), *depths])
        if needed < reach or (wide == grid.whole).all():
            break
        reach *= 2
    weights = fused_weights(
        regions,
        distance,
        spacing,
        image=image(wide),
        fusion=fusion,
        channel_masks=others,
        diameter=settings.diameter,
    )
    return np.ascontiguousarray(weights[inner])


def _depth(mask: np.ndarray, where: np.ndarray, spacing: tuple[float, ...]) -> float:
    return float(distance_map(mask, spacing)[where].max(initial=0))
