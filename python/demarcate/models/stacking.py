"""From the network's flows to the cells of a stack: the voxels that gather in one place."""

import numpy as np
from scipy import ndimage

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import roots
from demarcate.models.network import DIAMETER

_STEPS = 40
_RISE = 0.12
"""In a cell's depths: how far a voxel at its top or bottom moves along z in a step."""

_BIN = 3
"""The places where voxels end are counted in squares of this many pixels a side."""

_REACH = (0.3, 0.35, 0.35)
"""In a cell's depth and width: places that are nearer to each other belong to one cell."""


def cells_of_stack(outputs: np.ndarray, splitting: float, depth: float) -> np.ndarray:
    """int32 labels, from the network's `OUTPUTS` for each plane. A cell is `depth` planes deep.

    The network is less sure of z than of y and x, so a cell's voxels end in a cloud. Each place
    joins the densest one within reach, and that one the next, up to the cloud's peak.
    """
    ends, counts = _gathered(outputs, _RISE * depth)
    places = np.flatnonzero(counts)
    reach = np.multiply(_REACH, (depth, DIAMETER / _BIN, DIAMETER / _BIN)) * 2.0**-splitting
    density = ndimage.gaussian_filter(counts, reach / 2, mode="constant", truncate=2)
    places = places[np.argsort(density.flat[places], kind="stable")]
    ranks = np.zeros(counts.shape, np.int32)
    ranks.flat[places] = np.arange(1, len(places) + 1)
    window = 2 * np.maximum(reach.round(), 1).astype(int) + 1
    peaks = roots(np.append(0, ndimage.maximum_filter(ranks, window).flat[places]))
    numbers = np.unique(peaks, return_inverse=True)[1].astype(np.int32)
    return np.asarray(numbers[np.append(ranks, 0)][ends])


@kernel
def _gathered(outputs: np.ndarray, rise: float) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of the bin in which each cell voxel ends, or -1; and each bin's count."""
    planes, _, height, width = outputs.shape
    ends = np.full((planes, height, width), -1, np.int32)
    rows, columns = (height - 1) // _BIN + 1, (width - 1) // _BIN + 1
    counts = np.zeros((planes, rows, columns), np.float32)
    for (k, i, j), odds in np.ndenumerate(outputs[:, 0]):
        if not odds > 0:
            continue
        start, z, y, x = (k, i, j), float(k), float(i), float(j)
        for _ in range(_STEPS):
            low = min(int(z), planes - 2)
            up = z - low
            dy = outputs[low, 1, i, j] * (1 - up) + outputs[low + 1, 1, i, j] * up
            dx = outputs[low, 2, i, j] * (1 - up) + outputs[low + 1, 2, i, j] * up
            dz = outputs[low, 3, i, j] * (1 - up) + outputs[low + 1, 3, i, j] * up
            # A voxel stays within the cells, so that it joins none across a gap.
            v, u = max(0.0, min(y + dy, height - 1)), max(0.0, min(x + dx, width - 1))
            if outputs[k, 0, int(v + 0.5), int(u + 0.5)] > 0:
                y, x, i, j = v, u, int(v + 0.5), int(u + 0.5)
            w = max(0.0, min(z + rise * dz, planes - 1))
            if outputs[int(w + 0.5), 0, i, j] > 0:
                z, k = w, int(w + 0.5)
        ends[start] = (k * rows + i // _BIN) * columns + j // _BIN
        counts[k, i // _BIN, j // _BIN] += 1
    return ends, counts
