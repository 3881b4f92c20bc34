"""Split the touching objects of a mask."""

from collections.abc import Sequence
from os import PathLike
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from demarcate.api.arguments import checked_measures
from demarcate.api.objects import ObjectsResult
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.arrays import ImageLike, as_image, has_named_axes, only_frame
from demarcate.objects.coding import check_no_frame, find_coding
from demarcate.objects.masks import as_regions, channels_first, check_mask, check_spacing, packed
from demarcate.options.measuring import MeasureKeywords
from demarcate.options.objects import Fusion, Method
from demarcate.options.split import Holes, Rule, Sampling, SplitOptions
from demarcate.pipeline.arrays import split_array
from demarcate.segmentation.model import Model, as_model
from demarcate.splitting.fusion import checked_masks
from demarcate.splitting.given import Count

_DEFAULTS = SplitOptions()


def split(
    mask: ImageLike,
    *,
    count: Count = None,
    seeds: ArrayLike | None = None,
    image: ImageLike | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    method: Method = _DEFAULTS.method,
    rule: Rule = _DEFAULTS.rule,
    diameter: float | None = None,
    splitting: float = _DEFAULTS.splitting,
    use_image: bool = not _DEFAULTS.shape_only,
    model: Model | str | PathLike[str] | None = None,
    fusion: Fusion = _DEFAULTS.fusion,
    channel_masks: Sequence[ArrayLike] | np.ndarray | None = None,
    sampling: Sampling = _DEFAULTS.sampling,
    holes: Holes = _DEFAULTS.holes,
    invert: bool = _DEFAULTS.invert,
    min_size: float = _DEFAULTS.min_size,
    exclude_border: bool = _DEFAULTS.exclude_border,
    seed: int = _DEFAULTS.seed,
    **measures: Unpack[MeasureKeywords],
) -> ObjectsResult:
    """Split the touching objects of a 2-D or 3-D mask.

    Every foreground pixel gets exactly one label, and every object is connected (8 neighbours in
    2-D, 26 in 3-D).

    Parameters
    ----------
    mask
        An array, an xarray with named axes, a path, or what `read` returns. Non-zero is
        foreground; if no pixel is zero, the value around the others is the background. A label
        image is split within its labels.
    count
        K, the number of objects in a clump: one number for every clump, one for each clump in
        scan order, or `{clump number: K}` with clumps numbered from 1. The rest is automatic.
    seeds
        Rows of pixel coordinates. A clump with seeds gets one object for each, whatever `count`
        says.
    image
        Intensities of the mask's shape. They are measured, and the cells that the cell model
        finds in them divide the clumps. Where it finds none or is unsure, shape decides.
    channel_axis
        The axis of `image` that holds its channels.
    spacing
        The size of a pixel along each axis. By default, the calibration of `mask` or `image`.
    method : {"auto", "pr"}
        "pr" draws every boundary by pixel replication, as published [1]_.
    rule : {"learned", "aic", "bic", "gap"}
        How K is found.
    diameter
        The expected diameter of an object, in the units of `spacing`. By default it comes from
        the objects that stand alone.
    splitting
        From -1 (split less) to 1 (split more).
    use_image
        If False, `image` is only measured, and shape alone decides.
    model
        The cell model for `image`: one from `demarcate.train`, or its path.
    fusion : {"none", "channels", "gradient", "hough"}
        Weight the distance map by the edges of `image`, or by the circles in it. "channels" is
        what giving `channel_masks` does.
    channel_masks
        Masks of further channels, whose distance maps are added to that of `mask`.
    sampling : {"stride", "scaled", "rejection", "none"}
        How pixel replication thins out a large clump.
    holes : {"auto", "background"}
        "auto" overlooks holes inside an object, but not gaps between objects.
    invert
        Take zero as foreground.
    min_size
        Drop objects of a smaller area or volume, in the units of `spacing`.
    exclude_border
        Drop objects that touch the image border.
    seed
        For the random starts of pixel replication.
    **measures
        `ring`, `spots`, `positive` and the like, as for `demarcate.measure`.

    Returns
    -------
    ObjectsResult
        With `.labels` and, computed when it is first read, `.table`.

    Raises
    ------
    InputError
        If `mask` holds grey levels or values whose meaning is unclear, or an argument does not fit.

    References
    ----------
    .. [1] M. Winter et al., "Separating touching cells using pixel replicated elliptical shape
       models", IEEE Transactions on Medical Imaging, 2019.

    Examples
    --------
    >>> y, x = np.mgrid[:40, :60]
    >>> mask = (np.hypot(y - 20, x - 19) < 13) | (np.hypot(y - 20, x - 41) < 13)
    >>> len(split(mask))
    2
    >>> len(split(mask, count=3))
    3
    """
    arguments = locals() | checked_measures(measures) | {"shape_only": not use_image}
    options = SplitOptions.from_python(arguments, "count")
    if fusion == "channels" and channel_masks is None:
        raise InputError("Fusion of channels needs their masks. Give them as channel_masks.")
    named = [as_image(each) if has_named_axes(each) else None for each in (mask, image)]
    pixels = check_mask(mask if named[0] is None else _only_channel(named[0]))
    if named[1] is not None:
        image, channel_axis = only_frame(named[1]).channels, 0
    sizes = [each.calibration for each in named if each and set(each.calibration.spacing(3)) != {1}]
    if spacing is None and sizes:
        spacing = sizes[0].spacing(pixels.ndim)
    coding = find_coding([pixels])
    regions = as_regions(coding.apply(pixels), invert)
    if regions.dtype == bool and pixels.dtype != bool and not invert:
        check_no_frame(pixels)
    channels = channels_first(image, regions.shape, channel_axis)
    objects = split_array(
        regions,
        check_spacing(spacing, regions.ndim),
        options.model_copy(update={"invert": False}),
        count=count,
        seeds=seeds,
        image=channels,
        model=None if model is None else as_model(model),
        channel_masks=checked_masks(channel_masks, regions.shape),
    )
    return ObjectsResult.of(
        objects,
        image=channels,
        rgb=named[1] is not None and named[1].rgb,
        unit=sizes[0].unit if sizes else objects.unit,
        measures=options.measures(),
        notes=coding.notes + objects.notes,
    )


def _only_channel(mask: Image) -> np.ndarray:
    channels = only_frame(mask).channels
    if mask.channels > 1 and not mask.rgb:
        raise InputError(f"The mask has {mask.channels} channels. Give one of them.")
    return packed(channels) if mask.rgb else channels[0]
