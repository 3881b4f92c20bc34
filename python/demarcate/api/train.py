"""Teach a model from images and labels in Python."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from demarcate.commands.outlined import as_labels
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.io.arrays import ImageLike, as_image, has_named_axes, only_frame, raw_image
from demarcate.learn.teaching import STEPS, Labelled, teach
from demarcate.options.train import TrainOptions
from demarcate.segmentation.model import Model, as_model

_DEFAULTS = TrainOptions()


def train(
    images: Sequence[ImageLike],
    labels: Sequence[ImageLike],
    within: Sequence[ArrayLike | None] | None = None,
    model: Model | str | PathLike[str] | None = None,
    seed: int = _DEFAULTS.seed,
    *,
    channel_axis: int | None = None,
    channels: Sequence[int] | None = None,
    spacing: Sequence[float] | None = None,
    steps: int | None = None,
) -> Model:
    """Teach a model your own cells. It needs PyTorch, which using the model does not.

    Parameters
    ----------
    images
        A list of planes or volumes, each as for `demarcate.segment`.
    labels
        For each image, a label image: 0 on the background and a number for each cell. In a stack,
        a few slices that lie apart are enough.
    within
        For each image, a mask of where its labels are complete, or None for everywhere.
    model
        The model to start from, or its path. By default it is the shipped one.
    seed
        The same examples and seed give the same model on one machine's CPU.
    channel_axis, spacing
        As for `demarcate.segment`.
    channels
        One to three channels, from 0, to look at together. By default they all are.
    steps
        How long to train. By default it takes about a minute; thousands of cells may repay more.

    Returns
    -------
    Model
        For `demarcate.segment` and `demarcate.track`. `.report` gives its F1 before and after, on
        cells that it did not learn from. If it got worse there, it has the weights it started with.

    Raises
    ------
    InputError
        If there are no examples, if labels are empty or do not fit, or if PyTorch is missing.
    """
    options = TrainOptions.from_python(locals(), "channels")
    if not all(
        isinstance(given, list | tuple)
        for given in (images, labels, () if within is None else within)
    ):
        raise InputError("images, labels and within are lists. Put a single example in a list.")
    if not images:
        raise InputError("There are no examples. Give at least one image and its labels.")
    areas = [None] * len(images) if within is None else within
    if not len(images) == len(labels) == len(areas):
        raise InputError(f"There are {len(images)} images, so give as many labels and areas.")
    examples = []
    for number, (data, outlines, area) in enumerate(zip(images, labels, areas, strict=True), 1):
        image, ndim = raw_image(data, channel_axis, spacing)
        image = image if has_named_axes(data) else replace(image, name=f"image {number}")
        field = Field(0, None if ndim == 3 else 0, 0)
        shape = tuple(side.stop for side in field.whole(image))
        mask = None if area is None else np.asarray(area, bool)
        if mask is not None and mask.shape not in (shape, shape[-2:]):
            raise InputError(f"{image.name} has shape {shape}, but its area has {mask.shape}.")
        examples.append(Labelled.of(image, field, label_array(outlines, shape, image.name), mask))
    return teach(examples, as_model(model), channels, options.seed, options.steps or STEPS)


def label_array(data: ImageLike, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Checked labels for the image `name`. In a mask, each connected piece is a cell."""
    array = only_frame(as_image(data)).channels[0] if has_named_axes(data) else np.asarray(data)
    if array.shape != shape:
        raise InputError(f"{name} has shape {shape}, but its labels have shape {array.shape}.")
    return as_labels(array, f"The label image of {name}")
