"""Split the touching objects of a mask."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from demarcate.core.errors import InputError
from demarcate.io.arrays import ImageLike, as_image, has_named_axes, only_frame
from demarcate.measuring.objects import Objects
from demarcate.measuring.settings import MeasureKeywords, Measures
from demarcate.objects.clumps import Clumps, find_clumps
from demarcate.objects.coding import check_no_frame, find_coding
from demarcate.objects.distance import distance_map
from demarcate.objects.ellipses import Ellipses
from demarcate.objects.masks import as_regions, channels_first, check_mask, check_spacing, packed
from demarcate.segmentation.model import Model, as_model
from demarcate.splitting.counting.population import measure_shapes, summarise
from demarcate.splitting.divide import Division, divide, to_examine
from demarcate.splitting.fusion import fused_weights
from demarcate.splitting.given import Count, Given, given_counts
from demarcate.splitting.guide import Guide
from demarcate.splitting.settings import Settings, check_choice, is_finite

INVERTED = (
    "The mask looks inverted: one object fills most of the image and its border, and the "
    "background lies in islands. If the islands are your objects, use the invert option."
)


def split(
    mask: ImageLike,
    *,
    count: Count = None,
    seeds: ArrayLike | None = None,
    image: ImageLike | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    method: str = "auto",
    rule: str = "learned",
    diameter: float | None = None,
    splitting: float = 0.0,
    use_image: bool = True,
    model: Model | str | PathLike[str] | None = None,
    fusion: str = "none",
    channel_masks: Sequence[ArrayLike] | np.ndarray | None = None,
    sampling: str = "stride",
    holes: str = "auto",
    invert: bool = False,
    min_size: float = 0.0,
    exclude_border: bool = False,
    seed: int = 0,
    **measures: Unpack[MeasureKeywords],
) -> Objects:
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
    fusion : {"none", "gradient", "hough"}
        Weight the distance map by the edges of `image`, or by the circles in it.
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
    Objects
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
    if has_named_axes(mask):
        mask, stated = _only_channel(mask)
        spacing = stated if spacing is None else spacing
    if has_named_axes(image):
        (image, stated), channel_axis = only_frame(as_image(image)), 0
        spacing = stated if spacing is None else spacing
    mask = check_mask(mask)
    coding = find_coding([mask])
    regions = as_regions(coding.apply(mask), invert)
    if regions.dtype == bool and mask.dtype != bool and not invert:
        check_no_frame(mask)
    sides = check_spacing(spacing, regions.ndim)
    settings = Settings(sides, method, rule, diameter, splitting, sampling, holes, seed)
    check_choice("fusion", fusion, ("none", "gradient", "hough"))
    if not (is_finite(min_size) and min_size >= 0):
        raise InputError(f"min_size must be 0 or more, but is {min_size!r}.")
    channels = None if image is None else channels_first(image, regions.shape, channel_axis)

    clumps = find_clumps(regions)
    given = given_counts(clumps, count, seeds)
    guide = weights = None
    if use_image and channels is not None:
        guide = Guide.of(channels, as_model(model), settings)
    if fusion != "none" or channel_masks is not None:
        weights = fused_weights(
            regions,
            distance_map(regions, sides),
            sides,
            image=channels,
            fusion=fusion,
            channel_masks=channel_masks,
            diameter=diameter,
        )
    divider = _divide_slice if regions.ndim == 3 and len(regions) == 1 else _divide_image
    labels, counts, confidence, fitted = divider(clumps, settings, guide, weights, given)
    objects = Objects(
        labels=labels,
        clump=np.repeat(np.arange(1, len(clumps) + 1), counts),
        count=np.repeat(counts, counts),
        confidence=confidence,
        spacing=sides,
        image=channels,
        measures=Measures(**measures),
        fitted=fitted,
        notes=coding.notes + _notes(regions, clumps),
    )
    if not (min_size or exclude_border):
        return objects
    return filter_objects(objects, min_size, _faces(regions.shape) & bool(exclude_border))


def _only_channel(mask: ImageLike) -> tuple[np.ndarray, tuple[float, ...] | None]:
    """The pixels and the spacing of a mask whose axes have names."""
    source = as_image(mask)
    channels, spacing = only_frame(source)
    if source.channels > 1 and not source.rgb:
        raise InputError(f"The mask has {source.channels} channels. Give one of them.")
    return packed(channels) if source.rgb else channels[0], spacing


def _divide_image(
    clumps: Clumps,
    settings: Settings,
    guide: Guide | None,
    weights: np.ndarray | None,
    given: dict[int, Given],
) -> Division:
    rows = measure_shapes(clumps, settings.spacing)
    population, cells = summarise(rows, clumps.ndim), None
    if guide is not None and len(to_examine(rows, settings, given)):
        cells = guide.cells()
    return divide(clumps, rows, population, settings, cells=cells, weights=weights, given=given)


def _divide_slice(
    clumps: Clumps,
    settings: Settings,
    guide: Guide | None,
    weights: np.ndarray | None,
    given: dict[int, Given],
) -> Division:
    """A volume of one slice is a plane."""
    settings = replace(settings, spacing=settings.spacing[1:])
    plane = _divide_image(
        replace(clumps, shape=clumps.shape[1:], cut=clumps.cut & [[False], [True], [True]]),
        settings,
        guide and replace(guide, field=guide.field._replace(z=0), settings=settings),
        None if weights is None else weights[0],
        {i: Given(k, None if seeds is None else seeds[:, 1:]) for i, (k, seeds) in given.items()},
    )
    return plane._replace(labels=plane.labels[None], fitted=None)


def _faces(shape: tuple[int, ...]) -> np.ndarray:
    """(d, 2): the faces that are a border. A volume of one slice has no top or bottom."""
    return np.repeat(np.array(shape)[:, None] > 1, 2, axis=1)


def _notes(regions: np.ndarray, clumps: Clumps) -> tuple[str, ...]:
    largest = int(clumps.sizes.max(initial=0))
    if regions.dtype != bool or not looks_inverted(largest, regions.size, 1.0):
        return ()
    faces = [regions.take(-side, axis).ravel() for axis, side in np.argwhere(_faces(regions.shape))]
    border = float(np.concatenate(faces).mean())
    return (INVERTED,) if looks_inverted(largest, regions.size, border) else ()


def looks_inverted(largest: int, pixels: int, border: float) -> bool:
    """From the largest clump's pixels, all pixels, and the share of the border in the mask."""
    return 0.4 * pixels < largest < pixels and border > 0.5


def filter_objects(objects: Objects, min_size: float, faces: np.ndarray) -> Objects:
    """Drop small objects, and those on the array's `faces`, (d, 2) bool. Renumber the rest."""
    pixels = np.bincount(objects.labels.ravel(), minlength=len(objects) + 1)
    keep = pixels * np.prod(objects.spacing) >= min_size * (1 - 1e-9)
    for axis, side in np.argwhere(faces).tolist():
        keep[objects.labels.take(-side, axis)] = False
    keep[0] = False
    numbers, kept, fitted = np.cumsum(keep, dtype=np.int32) * keep, keep[1:], objects.fitted
    return replace(
        objects,
        labels=numbers[objects.labels],
        clump=objects.clump[kept],
        count=objects.count[kept],
        confidence=objects.confidence[kept],
        fitted=None if fitted is None else Ellipses(fitted.centres[kept], fitted.shapes[kept]),
    )
