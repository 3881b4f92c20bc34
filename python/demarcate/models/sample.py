"""A bounded sample of an image, from which its scaling and its cells' size are taken."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from demarcate.core.fields import Field
from demarcate.core.grid import extent, read
from demarcate.core.image import Image

_MOST_PIXELS = 2**24
_MOST_PLANES = 7
_WINDOW = 1024


def sample_planes(image: Image, fields: Sequence[Field], box: np.ndarray) -> list[np.ndarray]:
    """The pixels of `sample_windows`, each with axes channel, y, x."""
    return [as_plane(read(image, *window)) for window in sample_windows(image, fields, box)]


def as_plane(channels: np.ndarray) -> np.ndarray:
    return channels.reshape(len(channels), *channels.shape[-2:])


def sample_windows(
    image: Image, fields: Sequence[Field], box: np.ndarray
) -> list[tuple[Field, np.ndarray]]:
    """Boxes of one slice, spread evenly over `box` in these fields."""
    depth, height, width = extent(box)
    # Successive picks also step through z, so that a movie of stacks is not seen at one depth.
    picks = min(len(fields) * depth, _MOST_PLANES)
    shares = [(i + 0.5) / picks for i in range(picks)]
    places = [(fields[int(s * len(fields))], box[0, 0] + int(s * depth)) for s in shares]
    budget = _MOST_PIXELS * 3 // max(image.channels, 3) // picks
    windows = [box[1:]]
    if height * width > budget:
        count = max(int(budget**0.5) // _WINDOW, 1)
        windows = list(map(np.array, product(*(_spread(a, b, count) for a, b in box[1:]))))
    return [(f, np.vstack([(z, z + 1), w])) for f, z in dict.fromkeys(places) for w in windows]


def _spread(low: int, high: int, count: int) -> list[tuple[int, int]]:
    count, side = min(count, -(-(high - low) // _WINDOW)), min(high - low, _WINDOW)
    starts = (low + int((i + 0.5) / count * (high - low - side)) for i in range(count))
    return [(start, start + side) for start in starts]
