"""A bounded sample of an image, from which its scaling and its cells' size are taken."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from demarcate.core.fields import Box, Field
from demarcate.core.image import Image

_MOST_PIXELS = 2**24
_MOST_PLANES = 7
_WINDOW = 1024


def sample_planes(image: Image, fields: Sequence[Field], box: Box) -> list[np.ndarray]:
    """The pixels of `sample_windows`, each with axes channel, y, x."""
    return [plane.channels(image, window) for plane, window in sample_windows(image, fields, box)]


def sample_windows(image: Image, fields: Sequence[Field], box: Box) -> list[tuple[Field, Box]]:
    """Windows of planes, spread evenly over `box` in these fields."""
    *depth, rows, columns = box
    slices = range(depth[0].start, depth[0].stop) if depth else range(1)
    planes = len(fields) * len(slices)
    # Successive picks also step through z, so that a movie of stacks is not seen at one depth.
    picks = min(planes, _MOST_PLANES)
    places = [
        (fields[int((i + 0.5) / picks * len(fields))], slices[int((i + 0.5) / picks * len(slices))])
        for i in range(picks)
    ]
    budget = _MOST_PIXELS * 3 // max(image.channels, 3) // picks
    windows = [(rows, columns)]
    if (rows.stop - rows.start) * (columns.stop - columns.start) > budget:
        count = max(int(budget**0.5) // _WINDOW, 1)
        windows = list(product(_spread(rows, count), _spread(columns, count)))
    return [
        (field._replace(z=z if depth else field.z), window)
        for field, z in dict.fromkeys(places)
        for window in windows
    ]


def _spread(span: slice, count: int) -> list[slice]:
    length = span.stop - span.start
    count, side = min(count, -(-length // _WINDOW)), min(length, _WINDOW)
    starts = (span.start + int((i + 0.5) / count * (length - side)) for i in range(count))
    return [slice(start, start + side) for start in starts]
