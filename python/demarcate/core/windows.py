"""Read a part of an image's pixels, whether they are in memory or on disk."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np

Slices = tuple[slice, ...]

readers: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""By a Dask array's name, what can `read` a window straight from its file."""


def read_window(pixels: Any, window: Slices) -> np.ndarray:
    """`pixels[window]` in memory, for five slices with no step.

    Where it can, this goes past Dask, which would read the whole of every chunk that is touched.
    """
    if isinstance(pixels, np.ndarray):
        return pixels[window]
    if pixels.name in readers:
        return readers[pixels.name].read(window)
    return np.asarray(pixels[window].compute(scheduler="synchronous"))
