"""ImageJ's calibration functions, which turn stored 8-bit and 16-bit values into measured ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from demarcate.core.errors import InputError

_NONE = 20
_SIGNED = (0, -(2**15), 1)
"""The straight line with which ImageJ holds signed 16-bit values."""


def value_table(
    function: int | None, coefficients: Sequence[float], stored: DTypeLike
) -> np.ndarray | None:
    """The measured value for each stored one, or None where they are the same."""
    if function in (None, _NONE) or np.dtype(stored).str[1:] not in ("u1", "u2"):
        return None
    x = np.arange(256.0 ** np.dtype(stored).itemsize)
    if (function, *coefficients[:2]) == _SIGNED:
        return (x - 2**15).astype(np.int16)
    with np.errstate(all="ignore"):
        values = _evaluate(function, np.array([*coefficients, 0, 0, 0, 0, 0], float), x)
        return None if np.array_equal(values, x) else values.astype(np.float32)


def measured(pixels: Any, table: np.ndarray | None) -> Any:
    """A NumPy or Dask array of stored values, looked up in `table`."""
    if table is None:
        return pixels
    if isinstance(pixels, np.ndarray):
        return table[pixels]
    return pixels.map_blocks(table.take, meta=np.empty((0,) * pixels.ndim, table.dtype))


def _evaluate(function: int | None, p: np.ndarray, x: np.ndarray) -> Any:
    """The functions of Analyze > Calibrate, by ImageJ's numbers."""
    a, b, c, d = p[:4]
    match function:
        case 0 | 1 | 2 | 3:
            return np.polynomial.polynomial.polyval(x, p[: function + 2])
        case 4:
            return a * np.exp(b * x)
        case 5:
            return np.where(x > 0, a * x**b, 0)
        case 6:
            return np.where(x > 0, a * np.log(b * x), -1000 * a)
        case 7:
            return d + (a - d) / (1 + (x / c) ** b)
        case 8:
            return np.where(x > a, b * (x - a) ** c * np.exp((a - x) / d), 0)
        case 9:
            return a + b * np.log(x - c)
        case 10:
            return np.where((x < d) & (x >= a), c * ((x - a) / (d - x)) ** (1 / b), 0)
        case 11:
            return a * np.exp(-b * x) + c
        case 13:
            return a * (1 - np.exp(-b * x)) + c
        case 21:
            return np.log10(255 / np.maximum(x, 0.5))
    raise InputError(
        f"The image has ImageJ's calibration function {function}, which Demarcate cannot apply. "
        "Convert it with Image > Type > 32-bit."
    )
