"""The exact Euclidean distance map, in physical units (Felzenszwalb and Huttenlocher, 2012)."""

from collections.abc import Sequence

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.moments import as_volume

_FAR = 1e30
_NEARBY = 64


def distance_map(regions: np.ndarray, spacing: Sequence[float] | None = None) -> np.ndarray:
    """Each foreground pixel's distance to the nearest pixel that is not of its region.

    The image border is not background: a cell that it cuts is not thin there. Only a region that
    fills the whole image is measured from the border.

    Parameters
    ----------
    regions
        A 2-D or 3-D mask or label image; 0 is background.
    spacing
        The size of a pixel along each axis.

    Returns
    -------
    numpy.ndarray
        float32 distances in the units of `spacing`, 0 on the background.

    Examples
    --------
    >>> distance_map(np.array([[1, 1, 1, 0]]), (1, 0.5))
    array([[1.5, 1. , 0.5, 0. ]], dtype=float32)
    """
    if regions.size and regions.flat[0] != 0 and regions.min() == regions.max():
        return distance_map(np.pad(regions, 1), spacing)[(slice(1, -1),) * regions.ndim].copy()
    steps = np.ones(3)
    steps[-regions.ndim :] = 1 if spacing is None else spacing
    unit = steps[-regions.ndim :].min()
    values = as_volume(regions)
    flat = np.array(values, np.uint8 if values.dtype.itemsize == 1 else np.int32, order="C").ravel()
    distance = np.empty(flat.size, np.float32)
    fill_distances(
        flat, np.zeros(1, np.int64), np.array([values.shape]), steps[None] / unit, distance
    )
    distance *= np.float32(unit)
    return distance.reshape(regions.shape)


def fill_distances(
    volumes: np.ndarray, starts: np.ndarray, shapes: np.ndarray, sides: np.ndarray, out: np.ndarray
) -> None:
    """Write to `out` the distance maps of flattened volumes, each from one of `starts` onwards."""
    # Few objects are so thick that they need the sweep, so it is compiled only for those.
    if not _fill((volumes, starts, shapes, sides, out), None):
        _fill((volumes, starts, shapes, sides, out), np.empty((3, shapes[:, :2].max() + 3)))


@kernel
def _fill(arrays: tuple[np.ndarray, ...], work: np.ndarray | None) -> bool:
    """One axis after the other. Gives up if a sweep is due and there is no `work` for it."""
    volumes, starts, shapes, spacing, distances = arrays
    for t in range(len(starts)):
        stride = shapes[t, 2]
        low, high = starts[t], starts[t] + shapes[t, 0] * shapes[t, 1] * stride
        regions, out = volumes[low:high], distances[low:high]
        spare = np.empty(out.size, np.float32)
        _along_rows(regions, stride, np.float32(spacing[t, 2]), out)
        for axis in range(1, -1, -1):
            length, scale = shapes[t, axis], spacing[t, axis] ** 2
            for block in range(0, regions.size if length > 1 else 0, length * stride):
                end = block + length * stride
                labels, squares = regions[block:end], out[block:end]
                if not _search_nearby(labels, squares, stride, scale, spare):
                    if work is None:
                        return False
                    for start in range(stride):
                        _sweep_line(labels[start::stride], squares[start::stride], scale, work)
            stride *= length
        for p in range(out.size):
            out[p] = np.sqrt(out[p])
    return True


@subkernel
def _along_rows(regions: np.ndarray, width: int, step: np.float32, squares: np.ndarray) -> None:
    """The squared distance to the nearer end of each run."""
    for p in range(squares.size):
        squares[p] = 0
    for row in range(0, regions.size, width):
        end = row
        while end < row + width:
            begin, region = end, regions[np.uint64(end)]
            while end < row + width and regions[np.uint64(end)] == region:
                end += 1
            left = np.float32(1 if begin > row else _FAR**0.5)
            right = np.float32(end - begin if end < row + width else _FAR**0.5)
            for i in range(end - begin if region else 0):
                reach = min(left + np.float32(i), right - np.float32(i)) * step
                squares[np.uint64(begin + i)] = reach * reach


@subkernel
def _search_nearby(
    regions: np.ndarray, squares: np.ndarray, stride: int, scale: float, spare: np.ndarray
) -> bool:
    """Try each offset in turn. That vectorises, and so is far quicker for thin objects.

    Gives up, with `squares` unchanged, if a pixel lies deeper than `_NEARBY` pixels.
    """
    size = squares.size
    for block in range(0, size, 1024):
        stop = min(block + 1024, size)
        best, first = spare[block:stop], squares[block:stop]
        for p in range(best.size):
            best[p] = first[p]
        for k in range(1, size // stride):
            cost, open_pixels = np.float32(k * k * scale), np.int32(0)
            for p in range(best.size):
                open_pixels = np.int32(open_pixels + (best[p] > cost))
            if not open_pixels:
                break
            if k > _NEARBY:
                return False
            for shift in (-k * stride, k * stride):
                low = max(block, -shift)
                high = max(min(stop, size - shift), low)
                row_regions, known = regions[low:high], spare[low:high]
                other, theirs = (
                    regions[low + shift : high + shift],
                    squares[low + shift : high + shift],
                )
                for p in range(known.size):
                    value, old = theirs[p] + cost, known[p]
                    value = value if row_regions[p] == other[p] else cost
                    known[p] = value if value < old else old
    for p in range(size):
        squares[p] = spare[p]
    return True


@subkernel
def _sweep_line(regions: np.ndarray, squares: np.ndarray, scale: float, work: np.ndarray) -> None:
    """Replace each run of one region by the lower envelope of its pixels' parabolas."""
    end, length = 0, len(regions)
    while end < length:
        begin, region = end, regions[end]
        while end < length and regions[end] == region:
            end += 1
        if region == 0:
            continue
        top = -1  # the rows of `work` hold each parabola's apex, height and left limit
        for i in range(max(begin - 1, 0), min(end + 1, length)):
            height = squares[i] / scale if begin <= i < end else 0.0
            if height * scale > _FAR / 2:
                continue
            left = -_FAR
            while top >= 0:
                left = 0.5 * ((height - work[1, top]) / (i - work[0, top]) + i + work[0, top])
                if left > work[2, top]:
                    break
                top -= 1
            top += 1
            work[0, top], work[1, top], work[2, top] = i, height, left if top else -_FAR
        k = 0
        for i in range(begin, end if top >= 0 else begin):
            while k < top and work[2, k + 1] < i:
                k += 1
            squares[i] = (work[1, k] + (i - work[0, k]) ** 2) * scale
