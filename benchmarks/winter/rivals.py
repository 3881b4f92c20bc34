"""The methods that Winter et al. compare, each as `method(inside, count, spacing) -> labels`.

`inside` is one connected clump. Where it touches the array's faces, those are the image's border.
The keyword arguments are what `python -m benchmarks.winter.tune` varies.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

import demarcate
from benchmarks.winter import level_sets
from demarcate.geometry.distance import distance_map
from demarcate.splitting import regions
from demarcate.splitting.partition import partition
from demarcate.splitting.samples import Clump

Method = Callable[[np.ndarray, int, Sequence[float]], np.ndarray]


def _split(inside: np.ndarray, count: int, spacing: Sequence[float], method: Any) -> np.ndarray:
    return demarcate.split(inside, count=count, spacing=spacing, method=method).labels


def gaussian_mixture(inside: np.ndarray, count: int, spacing: Sequence[float]) -> np.ndarray:
    """A mixture of the unweighted pixels, with PR's restarts, tolerance and connected objects."""
    return partition(inside, inside, spacing, count, method="pr")[0]


def waterfall(
    inside: np.ndarray,
    count: int,
    spacing: Sequence[float],
    blur: float = 0.0,
    complete: bool = True,
) -> np.ndarray:
    """Watershed basins of the distance map, merged shallowest first until `count` remain.

    `blur` is in pixels. With too few basins, `complete` halves the largest until there are enough.
    """
    depth = ndimage.gaussian_filter(
        distance_map(inside, spacing), blur * min(spacing) / np.array(spacing)
    )
    depth = np.where(inside, depth, -1)
    peaks = inside & (depth == ndimage.maximum_filter(depth, 3))
    markers, basins = ndimage.label(peaks, np.ones((3,) * inside.ndim))
    labels = watershed(-depth, markers, mask=inside, connectivity=inside.ndim)
    heights = np.zeros(basins + 1)
    heights[markers[peaks]] = depth[peaks]
    labels = _merge(heights, _saddles(labels, depth, basins), count)[labels]
    if complete and basins < count:
        labels = regions.connect(labels.reshape(-1, *labels.shape[-2:]), count)
    return labels.reshape(inside.shape)


def _saddles(labels: np.ndarray, depth: np.ndarray, basins: int) -> np.ndarray:
    """The highest pass between each two basins; -inf where they share no face."""
    saddles = np.full((basins + 1, basins + 1), -np.inf)
    for axis in range(labels.ndim):
        owner, value = np.moveaxis(labels, axis, 0), np.moveaxis(depth, axis, 0)
        meet = (owner[1:] != owner[:-1]) & (owner[1:] > 0) & (owner[:-1] > 0)
        passes = np.minimum(value[1:][meet], value[:-1][meet])
        np.maximum.at(saddles, (owner[1:][meet], owner[:-1][meet]), passes)
    return np.maximum(saddles, saddles.T)


def _merge(heights: np.ndarray, saddles: np.ndarray, count: int) -> np.ndarray:
    """Pour the basin that overflows first into its neighbour, and number the basins left."""
    owner = np.arange(len(heights))
    alive = list(range(1, len(heights)))
    while len(alive) > count:
        # Basins that touch only at a corner have their pass at the clump's edge.
        passes = np.maximum(saddles[np.ix_(alive, alive)], 0)
        np.fill_diagonal(passes, -1)
        first = int(np.argmin(heights[alive] - passes.max(axis=1)))
        target = alive[passes[first].argmax()]
        source = alive.pop(first)
        owner[owner == source] = target
        heights[target] = max(heights[target], heights[source])
        saddles[target] = saddles[:, target] = np.maximum(saddles[target], saddles[source])
    return np.unique(owner, return_inverse=True)[1].astype(np.int32)


def _pr_seeds(
    inside: np.ndarray, depth: np.ndarray, count: int, spacing: Sequence[float]
) -> np.ndarray:
    """The pixel of each of PR's objects that is nearest to its Gaussian's mean."""
    labels, ellipses = partition(inside, depth, spacing, count, method="pr")
    seeds = np.rint(ellipses.centres / spacing).astype(int).clip(0, np.array(inside.shape) - 1)
    for k in np.flatnonzero(labels[tuple(seeds.T)] != np.arange(1, count + 1)):
        pixels = np.argwhere(labels == k + 1)
        seeds[k] = pixels[np.linalg.norm(pixels * spacing - ellipses.centres[k], axis=1).argmin()]
    return seeds


def seeded_watershed(
    inside: np.ndarray, count: int, spacing: Sequence[float], compactness: float = 0.0
) -> np.ndarray:
    """The watershed of the distance map from PR's centres.

    With any `compactness` above 0 the relief stops mattering, and each pixel goes to the nearest
    seed that reaches it. The paper's description allows both readings, so both are measured.
    """
    depth = distance_map(inside, spacing)
    markers = np.zeros(inside.shape, np.int32)
    markers[tuple(_pr_seeds(inside, depth, count, spacing).T)] = np.arange(1, count + 1)
    relief = -depth / min(spacing)
    labels = watershed(relief, markers, mask=inside, compactness=compactness)
    if np.count_nonzero(labels) < np.count_nonzero(inside):  # parts that hang by a corner
        labels = watershed(relief, labels, mask=inside, connectivity=inside.ndim)
    return labels


def level_sets_from_votes(
    inside: np.ndarray,
    count: int,
    spacing: Sequence[float],
    reach: float = 1.0,
    blur: float = 0.4,
) -> np.ndarray:
    """Repulsive level sets from voted seeds. Lengths are in radii of `count` equal balls."""
    radius = Clump.of(inside, inside, spacing).radius(count)
    seeds = level_sets.voted_seeds(inside, count, spacing, reach * radius, blur * radius)
    return level_sets_from_pr(inside, count, spacing, seeds=seeds)


def level_sets_from_pr(
    inside: np.ndarray,
    count: int,
    spacing: Sequence[float],
    start: float = 1.0,
    smoothness: float = 0.1,
    repulsion: float = 1.0,
    seeds: np.ndarray | None = None,
) -> np.ndarray:
    """Repulsive level sets from PR's centres, in balls `start` times as wide as fit there."""
    depth = distance_map(inside, spacing)
    if seeds is None:
        seeds = _pr_seeds(inside, depth, count, spacing)
    radii = np.maximum(start * depth[tuple(seeds.T)], 2 * min(spacing))
    return level_sets.evolve(inside, spacing, seeds, radii, smoothness, repulsion)


RIVALS: dict[str, Method] = {
    "Gaussian mixture": gaussian_mixture,
    "Waterfall": waterfall,
    "Seeded watershed": seeded_watershed,
    "Nearest-seed watershed": partial(seeded_watershed, compactness=1.0),
    "Level sets": level_sets_from_votes,
    "Level sets + PR": level_sets_from_pr,
}
METHODS: dict[str, Method] = {
    "Default": partial(_split, method="auto"),
    "PR": partial(_split, method="pr"),
    **RIVALS,
}
