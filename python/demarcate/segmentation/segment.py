"""From a raw image to separate cells, in one step."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.core.limits import MAX_CHANNELS, MAX_PIXELS_IN_MEMORY
from demarcate.io.arrays import ImageLike, as_image, has_named_axes
from demarcate.measuring.objects import Objects
from demarcate.measuring.settings import MeasureKeywords, Measures
from demarcate.objects.masks import check_spacing
from demarcate.segmentation.model import Model, as_model
from demarcate.segmentation.segmenter import Segmenter
from demarcate.segmentation.threshold import Threshold
from demarcate.splitting.given import Count


def segment(
    image: ImageLike,
    *,
    model: Model | str | PathLike[str] | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    channel: int | None = None,
    kind: str = "auto",
    threshold: Threshold | None = None,
    within: ArrayLike | None = None,
    count: Count = None,
    seeds: ArrayLike | None = None,
    diameter: float | None = None,
    splitting: float = 0.0,
    method: str = "auto",
    fusion: str = "none",
    min_size: float = 0.0,
    exclude_border: bool = False,
    seed: int = 0,
    **measures: Unpack[MeasureKeywords],
) -> Objects:
    """Find the cells of a raw 2-D or 3-D image, also those that touch, and measure them.

    Parameters
    ----------
    image
        An array, a file's path, an image from `demarcate.read`, or an xarray with named axes.
        Its values may be of any type and range. NaN and infinity are never part of a cell.
    model
        A model from `demarcate.train`, or its path. By default it is the shipped one.
    spacing
        The size of a pixel along each spatial axis.
    channel_axis
        The axis that holds the channels. A last axis of length 3 or 4 is RGB(A) without it.
    channel
        The channel to segment, from 0; all are measured. By default it is the one that shows
        nuclei best. The colours of an RGB image are looked at together.
    kind : {"auto", "bright", "dark", "stained", "texture"}
        "bright" and "dark" keep only the cells that are so against their surroundings. "stained"
        reads three channels as colours. "texture" prefers the channel with unstained cells.
    threshold
        Take exactly these pixels as foreground: those from `(lowest, highest)`, both included, or
        from one value up (down, if `kind` is "dark"). RGB is thresholded by its mean.
    within
        A mask of where to look. One plane's mask holds for all planes of a stack.
    count, seeds, diameter, splitting, min_size, exclude_border, seed
        As for `demarcate.split`.
    method : {"auto", "pr"}
        "pr" draws every boundary between cells by pixel replication.
    fusion : {"none", "channels", "gradient", "hough"}
        "channels" finds the cells in every channel, joins them, and adds their distance maps.
        The others are those of `demarcate.split`.
    **measures
        `ring`, `spots`, `positive` and the like, as for `demarcate.measure`.

    Returns
    -------
    Objects
        With `.labels` and, computed when it is first read, `.table`; with `.quality`, the F1
        that the result expects of itself; and with the `.channel` and `.diameter` that were used.

    Raises
    ------
    InputError
        If the image, the model or a keyword cannot be used. The message says why.

    Examples
    --------
    >>> y, x = np.mgrid[:60, :90]
    >>> cells = (np.hypot(y - 30, x - 33) < 13) | (np.hypot(y - 30, x - 56) < 13)
    >>> noise = np.random.default_rng(0).normal(0, 5, cells.shape)
    >>> len(segment(100 * cells + x + noise))
    2
    """
    picture, ndim = raw_image(image, channel_axis, spacing)
    if channel is not None and not (
        isinstance(channel, int | np.integer) and 0 <= channel < picture.channels
    ):
        raise InputError(
            f"channel is {channel!r}, but the image's channels are 0 to {picture.channels - 1}."
        )
    field = Field(0, None if ndim == 3 else 0, 0)
    shape = tuple(side.stop for side in field.whole(picture))
    area = None if within is None else np.asarray(within, bool)
    if area is not None and area.shape not in (shape, shape[-2:]):
        raise InputError(f"'within' has shape {area.shape}, but the image has shape {shape}.")
    segmenter = Segmenter(
        picture,
        [field],
        as_model(model),
        area,
        channel,
        kind,
        threshold,
        diameter,
        splitting,
        method,
        fusion,
        min_size,
        exclude_border,
        seed,
    )
    objects = segmenter.segment(field, count, seeds)
    facts, notes = segmenter.verdict([objects.quality])
    used = facts.get("diameter")
    objects = replace(
        objects, measures=Measures(**measures), rgb=picture.rgb, unit=picture.calibration.unit
    )
    return replace(objects, notes=tuple(notes), channel=segmenter.shown, diameter=used)


def raw_image(
    data: ImageLike, channel_axis: int | None, spacing: Sequence[float] | None
) -> tuple[Image, int]:
    """One plane or volume that fits in memory, and its number of spatial axes."""
    if has_named_axes(data):
        image = as_image(data, spacing=spacing)
        ndim = 3 if image.slices > 1 else 2
    else:
        array = np.asarray(data)
        if array.dtype.kind not in "biuf":
            raise InputError(f"An image holds real numbers; this one holds {array.dtype}.")
        # No stack is three or four pixels wide, so such a last axis is RGB or RGBA.
        rgb = channel_axis is None and array.ndim > 2 and array.shape[-1] in (3, 4)
        ndim = array.ndim - (rgb or channel_axis is not None)
        if ndim not in (2, 3) or not array.size:
            raise InputError(
                "An image has 2 or 3 axes besides its channels, and some pixels; this has shape "
                f"{array.shape}. Give channel_axis, or take one frame at a time."
            )
        sides = check_spacing(spacing, ndim)
        image = as_image(array[..., :3] if rgb else array, -1 if rgb else channel_axis, sides)
        image = replace(image, rgb=rgb)
    if image.frames > 1:
        raise InputError(f"This is a movie of {image.frames} frames. Give one frame, or use track.")
    if image.channels > MAX_CHANNELS:
        raise InputError(f"The image has more than {MAX_CHANNELS} channels. Check channel_axis.")
    if image.pixels.size > MAX_PIXELS_IN_MEMORY:
        raise InputError(
            f"The image has more than the {MAX_PIXELS_IN_MEMORY:,} values that fit in one piece. "
            "Save it, and let `demarcate segment` work through the file in chunks."
        )
    return image, ndim
