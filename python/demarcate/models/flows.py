"""From the network's flows to the cells of one plane: the pixels that lead to one sink."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import best_of_each, find_clumps, roots
from demarcate.models.confidence import Features, logistic
from demarcate.models.network import DIAMETER

_STEPS = 4
"""Of one pixel each, for a flow of 1, before a way is rounded to a pixel. Where they come to less
than half a pixel the flow is still, and sinks that are joined by still pixels are one."""

MIN_FRAGMENT_AREA = 20
"""A piece of fewer pixels is left over where flows part."""

_ODDS = 4.0
"""What a splitting of 1 adds to the log odds that two touching pieces are two cells."""


def cells_of(
    outputs: np.ndarray, splitting: float, merge_weights: Mapping[str, float]
) -> np.ndarray:
    """int32 labels, from the network's `OUTPUTS` for one plane. Not every number is used.

    `merge_weights` is the regression on `contacts` that tells two cells from the lobes of one.
    """
    labels = pieces_of(outputs)
    pairs, features = contacts(labels, outputs)
    chances = logistic(merge_weights, features)
    # A piece joins one larger neighbour at most, so that a scrap cannot bridge two cells.
    best = best_of_each(pairs[0], -chances)
    weak = best[is_fragment(features)[best] | (chances[best] < expit(-_ODDS * splitting))]
    owners = np.arange(labels.max() + 1, dtype=np.int32)
    owners[pairs[0, weak]] = pairs[1, weak]
    return roots(owners)[labels]


def is_fragment(features: Features) -> np.ndarray:
    """Whether the smaller piece at each of the `contacts` is too small to be a cell."""
    return features["smaller"] < np.log(MIN_FRAGMENT_AREA / DIAMETER**2)


def pieces_of(outputs: np.ndarray) -> np.ndarray:
    """A label for the pixels of each sink."""
    ends, sinks = _follow(outputs)
    return np.append(find_clumps(sinks).labels(), np.int32(0))[ends]


def contacts(labels: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, Features]:
    """The pairs of labels that touch, as two rows with the smaller first, and their features."""
    keys, parting = _borders(labels, outputs)
    keys, which = np.unique(keys, return_inverse=True)
    strengths = np.bincount(which, parting, len(keys)) / np.bincount(which, minlength=len(keys))
    pairs = np.stack([keys >> 32, keys & 0xFFFFFFFF])
    areas = np.bincount(labels.ravel())[pairs]
    return np.where(areas[0] < areas[1], pairs, pairs[::-1]), {
        "parting": np.log(strengths + 0.1),
        "smaller": np.log(areas.min(axis=0) / DIAMETER**2),
    }


@kernel
def _follow(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat index at which each cell pixel's way ends, or -1; and the mask of those ends."""
    _, height, width = outputs.shape
    ends = np.full(height * width, -1, np.int32)
    sinks, path = np.zeros((height, width), np.bool_), np.empty(height * width, np.int32)
    on_the_way = -2
    for start in range(height * width):
        if ends[start] != -1 or not outputs[0, start // width, start % width] > 0:
            continue
        here, length = start, 0
        while ends[here] == -1:
            ends[here], path[length] = on_the_way, here
            length += 1
            i, j = here // width, here % width
            y, x = float(i), float(j)
            for _ in range(_STEPS):
                y += max(min(outputs[1, i, j], 1), -1)
                x += max(min(outputs[2, i, j], 1), -1)
                v, u = int(np.floor(y + 0.5)), int(np.floor(x + 0.5))
                if not (0 <= v < height and 0 <= u < width and outputs[0, v, u] > 0):
                    break
                i, j = v, u
            here = i * width + j
        end = here if ends[here] == on_the_way else ends[here]
        sinks[end // width, end % width] = True
        # A way that closes on itself circles its sink, all of which is marked.
        circling = False
        for k in range(length):
            circling |= path[k] == end
            sinks[path[k] // width, path[k] % width] |= circling
            ends[path[k]] = end
    return ends.reshape(height, width), sinks


def _borders(labels: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each two adjacent pixels of different cells: both labels, and how their flows differ."""
    keys, parting = [], []
    for plane, flow in ((labels, outputs[1:3]), (labels.T, outputs[1:3].swapaxes(1, 2))):
        y, x = np.nonzero((plane[:-1] != plane[1:]) & (plane[:-1] > 0) & (plane[1:] > 0))
        low, high = np.sort([plane[y, x], plane[y + 1, x]], axis=0).astype(np.int64)
        keys.append(low << 32 | high)
        # The flows turn over a few pixels, so they are compared one further out.
        before, after = np.clip([y - 1, y + 2], 0, len(plane) - 1)
        parting.append(np.hypot(*flow[:, after, x] - flow[:, before, x]))
    return np.concatenate(keys), np.concatenate(parting)


@kernel
def redrawn(labels: np.ndarray, odds: np.ndarray, height: int, width: int) -> np.ndarray:
    """The labels in a plane of another size, with smooth outlines. `odds` are those of a cell."""
    rows, columns = labels.shape
    drawn = np.zeros((height, width), np.int32)
    xs = np.minimum(np.maximum((np.arange(width) + 0.5) * columns / width - 0.5, 0), columns - 1)
    lefts = xs.astype(np.int32)
    for i in range(height):
        y = min(max((i + 0.5) * rows / height - 0.5, 0), rows - 1)
        y0, y1 = int(y), min(int(y) + 1, rows - 1)
        for j in range(width):
            x0, x1 = lefts[j], min(lefts[j] + 1, columns - 1)
            near = (labels[y0, x0], labels[y0, x1], labels[y1, x0], labels[y1, x1])
            if near[0] == near[1] and near[0] == near[2] and near[0] == near[3]:
                drawn[i, j] = near[0]
                continue
            v, u = y - y0, xs[j] - x0
            shares = ((1 - v) * (1 - u), (1 - v) * u, v * (1 - u), v * u)
            upper = shares[0] * odds[y0, x0] + shares[1] * odds[y0, x1]
            if upper + shares[2] * odds[y1, x0] + shares[3] * odds[y1, x1] > 0:
                most = 0.0
                for label in near:
                    share = 0.0
                    for k in range(4):
                        share += shares[k] * (near[k] == label)
                    if label and share > most:
                        most, drawn[i, j] = share, label
    return drawn
