"""Compiled operations on float32 arrays whose first axis counts features or classes.

No sum here is reordered, so a pixel's value does not depend on where in a tile it lies. That is
what makes tiles, chunks and threads agree to the last bit.
"""

from functools import reduce

import numpy as np

from demarcate.core.parallel import kernel

_BLOCK = 512
"""Pixels that are worked on at once, so that the intermediate rows stay in the cache."""


def floats(array: np.ndarray) -> np.ndarray:
    """`array` as the kernels take it."""
    return np.require(array, np.float32, ["C", "W"])


def thinned(columns: np.ndarray, most: int) -> np.ndarray:
    """At most this many of the columns, evenly spread."""
    return np.ascontiguousarray(columns[:, :: -(-columns.shape[1] // most)])


def _rows(planes: np.ndarray) -> np.ndarray:
    return floats(planes).reshape(len(planes), -1)


@kernel
def _exp_in_place(values: np.ndarray) -> None:
    """exp(x) for x <= 0, to seven digits. Unlike a call of libm, this vectorises."""
    for i in range(values.size):
        x = max(values[i], np.float32(-50))
        power = np.int32(x * np.float32(1.4426950) - np.float32(0.5))
        r = x - np.float32(power) * np.float32(0.69314718)
        series = np.float32(1 / 120) + r * np.float32(1 / 720)
        series = np.float32(1 / 6) + r * (np.float32(1 / 24) + r * series)
        series = np.float32(1) + r * (np.float32(1) + r * (np.float32(0.5) + r * series))
        values[i] = series * np.int32((power + 127) << 23).view(np.float32)


@kernel
def _mix(matrix: np.ndarray, offset: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = np.empty((len(matrix), rows.shape[1]), np.float32)
    for start in range(0, rows.shape[1], _BLOCK):
        for k in range(len(matrix)):
            total = out[k, start : start + _BLOCK]
            first = offset[k]
            for i in range(total.size):
                total[i] = first
            for f in range(len(rows)):
                weight, row = matrix[k, f], rows[f, start:]
                for i in range(total.size if weight else 0):
                    total[i] += weight * row[i]
    return out


def mix(matrix: np.ndarray, planes: np.ndarray, offset: np.ndarray | None = None) -> np.ndarray:
    """`matrix @ pixel + offset` at every pixel."""
    offset = np.zeros(len(matrix)) if offset is None else offset
    if matrix.shape != (len(offset), len(planes)):
        raise ValueError("the weights do not suit the features")
    return _mix(floats(matrix), floats(offset), _rows(planes)).reshape(-1, *planes.shape[1:])


@kernel
def _mix_mapped(weights: np.ndarray, basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = np.zeros((len(weights), rows.shape[1]), np.float32)
    mapped = np.empty((len(basis), _BLOCK), np.float32)
    nearest = np.empty(_BLOCK, np.float32)
    for start in range(0, rows.shape[1], _BLOCK):
        size = min(_BLOCK, rows.shape[1] - start)
        nearest[:] = np.inf
        for d in range(len(basis)):
            squares = mapped[d]
            squares[:] = 0
            for f in range(len(rows)):
                centre, row = basis[d, f], rows[f, start:]
                for i in range(size):
                    squares[i] += (row[i] - centre) * (row[i] - centre)
            for i in range(size):
                nearest[i] = min(nearest[i], squares[i])
        for d in range(len(basis)):
            values = mapped[d]
            for i in range(size):
                values[i] = nearest[i] - values[i]
            _exp_in_place(values)
            for k in range(len(weights)):
                weight, total = weights[k, d], out[k, start:]
                for i in range(size):
                    total[i] += weight * values[i]
    return out


def mix_mapped(weights: np.ndarray, basis: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """`weights @ y / max(y)` at every pixel, where `y[d] = exp(-|pixel - basis[d]|²)`.

    The mapped image is never stored. Dividing by the largest entry keeps a pixel that is far
    from the whole basis from underflowing to zeros.
    """
    if basis.shape != (weights.shape[1], len(planes)):
        raise ValueError("the weights do not suit the basis")
    mixed = _mix_mapped(floats(weights), floats(basis), _rows(planes))
    return mixed.reshape(-1, *planes.shape[1:])


def softmax(planes: np.ndarray) -> np.ndarray:
    """Shares that sum to one at every pixel, from their logarithms."""
    rows = _rows(planes)
    shares = rows - rows.max(axis=0)
    _exp_in_place(shares.ravel())
    shares /= reduce(np.add, shares)
    return shares.reshape(planes.shape)


def winners(planes: np.ndarray) -> np.ndarray:
    """The index, as uint8, of the highest plane at every pixel. `argmax` takes far longer."""
    winner, highest = np.zeros(planes.shape[1:], np.uint8), planes[0].copy()
    for k, plane in enumerate(planes[1:], 1):
        np.maximum(winner, (plane > highest) * np.uint8(k), out=winner)
        np.maximum(highest, plane, out=highest)
    return winner


@kernel
def _convolve(planes: np.ndarray, taps: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Convolve with the symmetric filter whose right half is `taps`, then multiply by `gain`."""
    count, height, width = planes.shape
    radius = len(taps) - 1
    out = np.empty_like(planes)
    zeros = np.zeros(width, np.float32)
    padded = np.zeros(width + 2 * radius, np.float32)
    line = padded[radius:]
    for k in range(count):
        for y in range(height):
            tap, row, result, scale = taps[0], planes[k, y], out[k, y], gain[y]
            for x in range(width):
                line[x] = tap * row[x]
            for j in range(1, radius + 1):
                tap = taps[j]
                above = planes[k, y - j] if y >= j else zeros
                below = planes[k, y + j] if y + j < height else zeros
                for x in range(width):
                    line[x] += tap * (above[x] + below[x])
            tap = taps[0]
            for x in range(width):
                result[x] = tap * line[x]
            for j in range(1, radius + 1):
                tap, left, right = taps[j], padded[radius - j :], padded[radius + j :]
                for x in range(width):
                    result[x] += tap * (left[x] + right[x])
            for x in range(width):
                result[x] *= scale[x]
    return out


def reach(sigma: float) -> int:
    """How many pixels away a `Blur` of this width looks."""
    return int(2.5 * sigma + 0.5)


class Blur:
    """A Gaussian mean over the pixels where `inside` is true. It is zero elsewhere."""

    def __init__(self, sigma: float, inside: np.ndarray) -> None:
        steps = np.arange(reach(sigma) + 1)
        self._taps = floats(np.exp(-0.5 * (steps / max(sigma, 1e-3)) ** 2))
        weights = floats(inside)
        self._weights = None if inside.all() else weights
        self._gain = weights / np.maximum(_convolve(weights[None], self._taps, weights)[0], 1)

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        if self._weights is not None:
            planes = planes * self._weights
        return _convolve(floats(planes), self._taps, self._gain)
