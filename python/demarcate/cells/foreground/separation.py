"""From the network's evidence to regions: one for each core."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from demarcate.cells.clumps import find_clumps
from demarcate.cells.ellipses import Ellipses
from demarcate.cells.objects import Objects
from demarcate.progress import steps

_CORE = (35, 75, 160)
"""The evidence, out of 255, above which a pixel is part of a core, at a splitting of -1, 0, 1."""

_PEAK = 160
"""A core that nowhere reaches this is noise."""


def separate(evidence: np.ndarray, splitting: float = 0.0) -> np.ndarray:
    """Share each clump of the foreground among its cores, and drop the clumps that have none.

    A clump's result depends on its own pixels only.

    Parameters
    ----------
    evidence
        The result of `find_evidence`.
    splitting
        From -1 to 1. Higher values shrink the cores, so that more of them come apart.

    Returns
    -------
    numpy.ndarray
        An int32 label image.

    Examples
    --------
    >>> separate(np.array([[9, 250, 9, 1, 250, 0, 9]], np.uint8))
    array([[1, 1, 1, 2, 2, 0, 0]], dtype=int32)
    """
    clumps = find_clumps(evidence > 0)
    regions, used = np.zeros(evidence.shape, np.int32), 0
    around = np.ones((3,) * evidence.ndim, bool)
    level = np.interp(splitting, (-1, 0, 1), _CORE)
    for i in steps(range(len(clumps)), "Separating cells", len(clumps)):
        box, inside = clumps.box(i), clumps.crop(i)
        own = evidence[box] * inside
        cores, count = ndimage.label(own > level, around)
        sure = np.zeros(count + 1, bool)
        sure[cores[own > _PEAK]] = True
        found = int(sure.sum())
        if found == 1:
            regions[box][inside] = used + 1
        elif found > 1:
            markers = (np.cumsum(sure) * sure)[cores]
            basins = watershed(255 - own, markers, around, mask=inside)
            regions[box][inside] = used + basins[inside]
        used += found
    return regions


def regroup(objects: Objects, evidence: np.ndarray) -> Objects:
    """Number the objects of split regions by the connected clumps that the regions came from.

    Each object's confidence, which so far rests on its shape, is multiplied by its best evidence.
    """
    inside = objects.labels > 0
    clumps = find_clumps(inside)
    owners = np.zeros(len(objects), np.int64)
    owners[objects.labels[inside] - 1] = clumps.paint(np.arange(1, len(clumps) + 1))[inside]
    best = np.zeros(len(objects), np.uint8)
    np.maximum.at(best, objects.labels[inside] - 1, evidence[inside])
    order = np.argsort(owners, kind="stable")
    numbers = np.zeros(len(objects) + 1, np.int32)
    numbers[order + 1] = np.arange(1, len(objects) + 1)
    fitted = objects.fitted
    return replace(
        objects,
        labels=numbers[objects.labels],
        clump=owners[order],
        count=np.bincount(owners)[owners[order]],
        confidence=(objects.confidence * best / 255)[order],
        fitted=None if fitted is None else Ellipses(fitted.centres[order], fitted.shapes[order]),
    )
