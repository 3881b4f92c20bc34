"""What the network should answer for a label image: flows that lead to each cell's centre."""

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import best_of_each
from demarcate.geometry.distance import distance_map
from demarcate.geometry.moments import moments

_FAR = 1e6
_INWARD = 0.8
"""The pull away from a cell's edge, beside a pull of 1 to its centre, which so stays the only sink.
It sets the flows of cells that lie side by side against each other."""


@kernel
def _spread(labels: np.ndarray, distance: np.ndarray) -> None:
    """Lower `distance` to the shortest way within each label, by fast sweeping."""
    height, width = labels.shape
    for sweep in range(8):
        for i in range(height):
            y = i if sweep % 2 else height - 1 - i
            for j in range(width):
                x = j if sweep % 4 < 2 else width - 1 - j
                label = labels[y, x]
                if label <= 0:
                    continue
                a = b = _FAR
                if y and labels[y - 1, x] == label:
                    a = distance[y - 1, x]
                if y + 1 < height and labels[y + 1, x] == label:
                    a = min(a, distance[y + 1, x])
                if x and labels[y, x - 1] == label:
                    b = distance[y, x - 1]
                if x + 1 < width and labels[y, x + 1] == label:
                    b = min(b, distance[y, x + 1])
                if min(a, b) + 0.7 < distance[y, x]:
                    gap = abs(a - b)
                    way = min(a, b) + 1 if gap >= 1 else (a + b + np.sqrt(2 - gap * gap)) / 2
                    distance[y, x] = min(distance[y, x], way)


def depths(labels: np.ndarray) -> np.ndarray:
    """Each labelled pixel's distance to its object's edge, or to the image's."""
    return np.maximum(distance_map(np.pad(np.maximum(labels, 0), 1))[1:-1, 1:-1] - 0.5, 0)


def centres(labels: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """For each label, the y and x of a pixel that is both deep within it and near its centroid."""
    pixels, count = np.argwhere(inside := labels > 0), max(labels.max(), 0)
    own, middles = labels[inside], moments(labels, count, (1, 1)).ellipses.centres
    best = best_of_each(own, depth[inside] - np.hypot(*(pixels - middles[own - 1]).T))
    found = np.zeros((count + 1, 2), np.int64)
    found[own[best]] = pixels[best]
    return found


def flows(labels: np.ndarray) -> np.ndarray:
    """Unit vectors along y and x. They are 0 on pixels from which no way leads to the centre."""
    return _flows(labels, depth := depths(labels), centres(labels, depth))


@kernel
def _flows(labels: np.ndarray, depth: np.ndarray, sinks: np.ndarray) -> np.ndarray:
    height, width = labels.shape
    way = np.full((height, width), _FAR, np.float32)
    for label, centre in enumerate(sinks):
        if labels[centre[0], centre[1]] == label:
            way[centre[0], centre[1]] = 0
    _spread(labels, way)
    slope = way - np.float32(_INWARD) * depth
    flow = np.zeros((2, height, width), np.float32)
    for (y, x), label in np.ndenumerate(labels):
        if label <= 0 or not 0 < way[y, x] < _FAR / 2:
            continue
        dy = dx = 0.0
        for v in range(max(y - 1, 0), min(y + 2, height)):
            for u in range(max(x - 1, 0), min(x + 2, width)):
                if labels[v, u] == label and way[v, u] < _FAR / 2:
                    fall = slope[y, x] - slope[v, u]
                    dy += (v - y) * fall
                    dx += (u - x) * fall
        length = np.sqrt(dy * dy + dx * dx) + 1e-9
        flow[0, y, x], flow[1, y, x] = dy / length, dx / length
    return flow
