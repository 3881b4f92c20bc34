"""From a raw image to separate cells, in one step."""

from collections.abc import Sequence
from os import PathLike
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from demarcate.api.arguments import checked_measures
from demarcate.api.objects import ObjectsResult
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.io.arrays import ImageLike, raw_image
from demarcate.options.measuring import MeasureKeywords
from demarcate.options.objects import Fusion, Method
from demarcate.options.segment import CellKind, SegmentOptions
from demarcate.pipeline.arrays import as_one_slice, for_one_slice
from demarcate.pipeline.segment import find_cells
from demarcate.segmentation.model import Model, as_model
from demarcate.segmentation.segmenter import Segmenter
from demarcate.segmentation.threshold import Threshold
from demarcate.splitting.given import Count, seed_pixels

_DEFAULTS = SegmentOptions()


def segment(
    image: ImageLike,
    *,
    model: Model | str | PathLike[str] | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    channel: int | None = None,
    kind: CellKind = _DEFAULTS.kind,
    threshold: Threshold | None = None,
    within: ArrayLike | None = None,
    count: Count = None,
    seeds: ArrayLike | None = None,
    diameter: float | None = None,
    splitting: float = _DEFAULTS.splitting,
    method: Method = _DEFAULTS.method,
    fusion: Fusion = _DEFAULTS.fusion,
    min_size: float = _DEFAULTS.min_size,
    exclude_border: bool = _DEFAULTS.exclude_border,
    seed: int = _DEFAULTS.seed,
    **measures: Unpack[MeasureKeywords],
) -> ObjectsResult:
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
    ObjectsResult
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
    arguments = locals() | checked_measures(measures)
    options = SegmentOptions.from_python(arguments, "count", "threshold")
    picture, ndim = raw_image(image, channel_axis, spacing)
    if channel is not None and channel >= picture.channels:
        raise InputError(
            f"channel is {channel!r}, but the image's channels are 0 to {picture.channels - 1}."
        )
    field, sides = Field(0, None if ndim == 3 else 0, 0), picture.calibration.spacing(ndim)
    shape = tuple(side.stop for side in field.whole(picture))
    area = None if within is None else np.asarray(within, bool)
    if area is not None and area.shape not in (shape, shape[-2:]):
        raise InputError(f"'within' has shape {area.shape}, but the image has shape {shape}.")
    if flat := ndim == 3 and picture.slices == 1:
        field, options = field._replace(z=0), for_one_slice(options, sides)
        area = None if area is None else area.reshape(shape[1:])
        seeds = None if seeds is None else seed_pixels(seeds, shape)[:, 1:]
    segmenter = Segmenter(picture, [field], as_model(model), area, channel, threshold, options)
    objects = find_cells(segmenter, field, count, lambda field: seeds)
    facts, notes = segmenter.verdict([objects.quality])
    return ObjectsResult.of(
        as_one_slice(objects, sides) if flat else objects,
        measures=options.measures(),
        rgb=picture.rgb,
        unit=picture.calibration.unit,
        notes=tuple(notes),
        channel=segmenter.shown,
        diameter=facts.get("diameter"),
    )
