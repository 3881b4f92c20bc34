"""Measure objects that were found elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.api.objects import ObjectsResult
from demarcate.commands.outlined import as_labels
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.arrays import ImageLike, as_image, has_named_axes, only_frame
from demarcate.measuring.objects import Objects
from demarcate.measuring.scene import InMemory, Regions
from demarcate.objects.masks import as_regions, channels_first, check_mask, check_spacing, packed
from demarcate.options.measure import MeasureOptions

_DEFAULTS = MeasureOptions()


def measure(
    labels: ImageLike | Objects,
    image: ImageLike | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    ring: float | None = None,
    spots: int | None = None,
    *,
    cells: int | None = None,
    positive: str | None = None,
    cutoff: float | None = None,
    by_region: Any = None,
    shape: bool = _DEFAULTS.shape,
    background: float | None = None,
    stains: str | None = None,
) -> ObjectsResult:
    """Measure the objects of a 2-D or 3-D label image. They keep their pixels and their numbers.

    Parameters
    ----------
    labels
        An array, a path, an image, or the result of `split` or `segment`. In a mask,
        each connected piece is an object.
    image
        The intensities. An extra last axis of length 3 is RGB, unless `channel_axis` is given.
    spacing
        The size of a pixel along each spatial axis. By default it is the image's own.
    channel_axis
        The axis of `image` that holds the channels.
    ring
        The width, in the units of `spacing`, of a ring around each object. It gives `ring_mean_c1`
        and `ratio_c1`: object over ring, both less the background.
    spots
        The channel, from 0, in which to count foci. `spots=1` gives `spots_c2`, and `.spots`.
    cells
        The channel, from 0, in which each nucleus is grown into a whole cell.
    positive, cutoff
        A column, and the lowest value in it that is positive. By default one is proposed.
    by_region
        Labels of regions, or the result of `classify`. It gives `region`, and `.regions`.
    shape
        Add perimeter, circularity, solidity, Feret diameters, `on_edge` and `nearest_neighbour`.
    background
        The level to take off before ratios. By default it is measured in each channel.
    stains
        For RGB, "none" or nine numbers with commas. By default they are estimated.

    Returns
    -------
    ObjectsResult
        With `.table` and `.summary`.

    Raises
    ------
    InputError
        If the labels, the image or a keyword cannot be used. The message says why.

    Examples
    --------
    >>> labels = np.zeros((40, 40), int)
    >>> labels[15:25, 15:25] = 7
    >>> image = 10 + 20 * np.pad(np.ones((20, 20)), 10) + 40 * (labels > 0)
    >>> measure(labels, image, ring=3).table[["id", "area", "ratio_c1"]]
       id   area  ratio_c1
    0   7  100.0       3.0
    """
    measures = MeasureOptions.from_python(locals()).measures()
    sources = [as_image(each) if has_named_axes(each) else each for each in (labels, image)]
    if isinstance(labels, Objects):
        objects = replace(labels, labels=labels.labels.copy())
    else:
        pixels = _labels(sources[0])
        objects = Objects.given(pixels, (1.0,) * pixels.ndim, None)
    for source in sources[::-1]:
        if isinstance(source, Image) and (stated := only_frame(source).spacing):
            objects = replace(objects, spacing=stated, unit=source.calibration.unit)
    if spacing is not None:
        objects = replace(objects, spacing=check_spacing(spacing, objects.labels.ndim))
    if image is not None:
        channels, rgb = _intensities(sources[1], objects.labels.shape, channel_axis)
        objects = replace(objects, image=channels, rgb=rgb)
    regions = None if by_region is None else _regions(by_region, objects.labels.shape)
    measures.check_channels(0 if objects.image is None else len(objects.image))
    return ObjectsResult.of(objects, measures=measures, by_region=regions)


def _whole_numbers(data: Any, name: str) -> np.ndarray:
    if has_named_axes(data):
        source = as_image(data)
        channels = only_frame(source).channels
        if len(channels) > 1 and not source.rgb:
            raise InputError(f"'{name}' has {len(channels)} channels. Give one of them.")
        data = as_regions(packed(channels)) if source.rgb else channels[0]
    array = check_mask(data)
    if not ((array >= 0) & (array <= 2**31 - 1) & (array % 1 == 0)).all():
        raise InputError(f"'{name}' must hold whole numbers from 0 to {2**31 - 1:,}.")
    return array.astype(np.int32, order="C")


def _labels(data: Any) -> np.ndarray:
    labels = _whole_numbers(data, "labels")
    is_mask = (top := labels.max()) in (1, 255) and np.isin(labels, (0, top)).all()
    return as_labels(labels, "labels") if is_mask else labels


def _intensities(
    image: Any, shape: tuple[int, ...], channel_axis: int | None
) -> tuple[np.ndarray | None, bool]:
    if isinstance(image, Image):
        return channels_first(only_frame(image).channels, shape, 0), image.rgb
    array = np.asarray(image)
    if channel_axis is None and array.shape == (*shape, 3):
        return channels_first(array, shape, -1), True
    return channels_first(array, shape, channel_axis), False


def _regions(data: Any, shape: tuple[int, ...]) -> Regions:
    numbers = _whole_numbers(getattr(data, "labels", data), "by_region")
    if numbers.shape not in (shape, shape[-2:]):
        raise InputError(f"'by_region' has shape {numbers.shape}, but the labels have {shape}.")
    return Regions(InMemory(np.broadcast_to(numbers, shape)))
