"""The cells of a raw movie's frames. Their channel and size are decided once for the movie."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.core.fields import Field
from demarcate.core.progress import listening
from demarcate.io.arrays import as_image
from demarcate.measuring.objects import Objects
from demarcate.options.segment import SegmentOptions
from demarcate.pipeline.segment import find_cells
from demarcate.segmentation.model import as_model
from demarcate.segmentation.segmenter import Segmenter
from demarcate.tracking.movie import Movie

_SAMPLED_FRAMES = 5


def segmenter(
    movie: Movie,
    *,
    channel: int | None,
    within: np.ndarray | None,
    model: Any,
    options: SegmentOptions,
) -> Callable[[int], Objects]:
    """A function that segments the frame of `movie` at an index.

    `model` is a model, its path or None.
    """
    cells, z = as_model(model), None if len(movie.spacing) == 3 else 0

    def over(frames: Sequence[np.ndarray]) -> Segmenter:
        images = [as_image(frame, 0, movie.spacing) for frame in frames]
        image = replace(images[0], pixels=np.concatenate([i.pixels for i in images]), rgb=movie.rgb)
        fields = [Field(t, z, 0) for t in range(len(frames))]
        return Segmenter(image, fields, cells, within, channel, options=options)

    times = np.unique(
        np.linspace(0, movie.length - 1, _SAMPLED_FRAMES).round().astype(int)
    ).tolist()
    sampled = over([movie.frame(t) for t in times])
    with listening(None):
        appearance = sampled.appearance
        early = {times[field.t]: find_cells(sampled, field) for field in sampled.fields[::2]}
    _, notes = sampled.verdict([found.quality for found in early.values()])

    def segment(t: int) -> Objects:
        if (found := early.pop(t, None)) is None:
            found = find_cells(replace(over([movie.frame(t)]), decided=appearance), Field(0, z, 0))
        return replace(found, notes=tuple(notes))

    return segment
