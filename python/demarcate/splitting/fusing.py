"""Fused weights for a batch, from a box around it that is wide enough to change nothing."""

import math

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.grid import Batch, Grid, extent, slices, widened
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.distance import distance_map
from demarcate.objects.joining import MAX_CLUMP_BOX
from demarcate.splitting.fusion import fused_weights
from demarcate.splitting.job import MaskJob

_FIRST_MARGIN = 16


def weights_of(job: MaskJob, grid: Grid, batch: Batch, clumps: Clumps) -> np.ndarray | None:
    """The weights in the batch's box, or None if nothing is fused.

    Edges are sought up to a quarter of a clump's depth beyond it, and a distance in another
    channel is right once the margin is longer than it.
    """
    fusion = "none" if job.options.fusion == "channels" else job.options.fusion
    if fusion == "none" and not job.fuses_masks:
        return None
    field, settings = batch.field, job.settings(batch.field)
    spacing, reach = settings.spacing, _FIRST_MARGIN * min(settings.spacing)
    while True:
        wide = widened(batch.box, [math.ceil(reach / side) for side in spacing], grid.whole)
        if math.prod(extent(wide)) > max(2 * MAX_CLUMP_BOX, grid.budget):
            raise InputError("The masks to be fused are too thick for chunks. Leave 'fusion' out.")
        inner = slices(batch.box, wide, grid.ndim)
        regions = np.zeros(extent(wide)[-grid.ndim :], np.int32)
        regions[inner] = clumps.paint(np.arange(1, len(clumps) + 1))
        distance = distance_map(regions, spacing)
        others = job.fused_masks(field, wide) if job.fuses_masks else []
        if (wide == grid.whole).all():
            break
        depths = [_depth(mask, regions > 0, spacing) for mask in others]
        if max([distance.max() / 4 + 4 * min(spacing), *depths]) < reach:
            break
        reach *= 2
    weights = fused_weights(
        regions,
        distance,
        spacing,
        image=None if fusion == "none" else job.fused_image(field, wide),
        fusion=fusion,
        channel_masks=others,
        diameter=settings.diameter,
    )
    return np.ascontiguousarray(weights[inner])


def _depth(mask: np.ndarray, where: np.ndarray, spacing: tuple[float, ...]) -> float:
    return float(distance_map(mask, spacing)[where].max(initial=0))
