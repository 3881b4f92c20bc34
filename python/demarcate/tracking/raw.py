"""The cells of a raw movie's frames. How they look is decided once, for the whole movie."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from demarcate.cells.foreground import calibrate
from demarcate.cells.objects import Objects
from demarcate.cells.segment import segment
from demarcate.errors import InputError
from demarcate.progress import listening
from demarcate.tracking.movie import Movie

_SAMPLED_FRAMES = 5


def segmenter(
    movie: Movie,
    *,
    channel: int | None,
    within: np.ndarray | None,
    model: Any,
    diameter: float | None,
    **settings: Any,
) -> Callable[[np.ndarray], Objects]:
    """A function that segments one frame of `movie`, given with its channels on axis 0.

    `channel` is None only for an RGB movie whose colours are looked at together. `model` is a
    model, its path or None. `settings` are `splitting`, `min_size` and `seed`.
    """
    if model is not None:
        raise InputError("Raw frames are segmented without a model. Leave 'model' out.")
    look: dict[str, Any] = {"spacing": movie.spacing, "channel": channel, "diameter": diameter}
    look["channel_axis"] = -1 if movie.rgb else 0

    def arranged(channels: np.ndarray) -> np.ndarray:
        return np.moveaxis(channels, 0, look["channel_axis"])

    # Left to itself, a frame with few cells or none might be read the other way round.
    times = np.unique(np.linspace(0, movie.length - 1, _SAMPLED_FRAMES).round().astype(int))
    with listening(None):
        frames = (frame for frame in map(movie.frame, times.tolist()) if frame.min() != frame.max())
        kinds = Counter(calibrate(arranged(frame), **look).kind for frame in frames)
    kind = max(kinds, key=kinds.__getitem__, default="auto")
    return lambda frame: segment(arranged(frame), kind=kind, within=within, **look, **settings)
