"""Resize planes, averaging over the pixels that a smaller plane merges."""

import numpy as np
from PIL import Image


def resized(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """float32 planes with the last two axes of this shape."""
    if planes.shape[-2:] == shape:
        return planes
    flat = planes.reshape(-1, *planes.shape[-2:])
    size = (shape[1], shape[0])
    pictures = [Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR) for plane in flat]
    return np.stack([np.asarray(picture) for picture in pictures]).reshape(
        *planes.shape[:-2], *shape
    )


def halved(planes: np.ndarray) -> np.ndarray:
    """The means of 2 x 2 pixels along the last two axes, without an odd last row or column."""
    rows = planes[..., :-1:2, :] + planes[..., 1::2, :]
    return (rows[..., :-1:2] + rows[..., 1::2]) / np.float32(4)
