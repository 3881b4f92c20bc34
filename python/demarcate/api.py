"""The functions of `import demarcate`. Each builds a request, and calls its command.

An image is an array, a path, what `read` returns, or an xarray with named axes. A plain option of
a command is a keyword of its function, by its one declaration.
"""

import inspect
import math
import os
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from roifile import ROI_TYPE, ImagejRoi

from demarcate.catalogue import CLASSIFY, EVALUATE, MEASURE, SEGMENT, SPLIT, TRACK, TRAIN, Command
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.options import plain_options
from demarcate.inputs.arrays import ImageLike, are_colours, as_image, has_named_axes, is_rois
from demarcate.inputs.request import Count, Request, in_frames_of
from demarcate.io.rois import read_rois
from demarcate.models.model import Model, as_model
from demarcate.objects.link_edits import TrackEdit, as_edits
from demarcate.objects.store import Objects
from demarcate.results import Evaluation, ObjectsResult, TissueResult, TracksResult

F = TypeVar("F", bound=Callable[..., Any])
FilePath = str | os.PathLike[str]
Spacing = Sequence[float] | None

_ALPHA = "The fourth channel was taken as alpha: transparent pixels have no class."
_BAND = "The fourth channel was taken as a band. If it is alpha, give image[..., :3]."
_RAISES = "Raises\n------\nInputError\n    If an argument cannot be used. The message says why.\n"


def _with_options(command: Command, *without: str) -> Callable[[F], F]:
    """Show the command's plain options in the function's signature and help, for `**options`."""

    def declare(function: F) -> F:
        signature, declared = inspect.signature(function), command.options.model_fields
        *parameters, _ = signature.parameters.values()
        lines = ["Other Parameters", "----------------"]
        for name, (is_channel, _) in plain_options(command.options).items():
            if name not in (*signature.parameters, *without):
                kind, default = declared[name].annotation, declared[name].default
                keyword = inspect.Parameter.KEYWORD_ONLY
                parameters.append(
                    inspect.Parameter(name, keyword, default=default, annotation=kind)
                )
                text = str(declared[name].description)
                text = text.replace("rom 1", "rom 0") if is_channel else text
                lines += [name, textwrap.indent(textwrap.fill(text, 90), "    ")]
        first, returns, last = inspect.cleandoc(function.__doc__ or "").partition("Returns\n")
        function.__doc__ = first + "\n".join([*lines, "", _RAISES, returns]) + last
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        return function

    return declare


def _request(image: Image, values: dict[str, Any], /, **marks: Any) -> Request:
    """Each of `marks` is None, an image, a ROI file, a result, or an array of labels."""
    images, rois = {}, {}
    if isinstance(values.get("seeds"), str | os.PathLike):
        marks["seeds"] = values.pop("seeds")
    for option, data in marks.items():
        if is_rois(data):
            rois[option] = read_rois(Path(data).expanduser())
        elif isinstance(data, Image):
            images[option] = data
        elif data is not None:
            images[option] = _labels(data, option, image.frames > 1)
    return Request(image, images, rois, values={k: v for k, v in values.items() if v is not None})


def _labels(data: Any, name: str, movie: bool = False, spacing: Spacing = None) -> Image:
    """A mask or labels. As an array, it has no colours."""
    if isinstance(data, ObjectsResult | TissueResult):
        labels = data._outcome().labels
        return replace(as_image(replace(labels, time_as_slices=False), spacing=spacing), name=name)
    if has_named_axes(data := getattr(data, "labels", data)):
        return as_image(data, spacing=spacing)
    movie = movie and (isinstance(data, list) or np.ndim(data) > 2)
    return replace(as_image(data, spacing=spacing, movie=movie, colours=False), name=name)


def _behind(
    data: Any, like: Image, channel_axis: int | None, spacing: Spacing, movie: bool = False
) -> Image | None:
    """The intensities behind a mask or labels."""
    if data is None:
        return None
    return as_image(data, channel_axis, spacing, like=like, movie=movie or like.frames > 1)


def _stated_axes(data: Any, others: int = 0) -> str:
    """An array of one slice gets labels of one slice. It has `others` axes that are not spatial."""
    return "Z" if not has_named_axes(data) and getattr(data, "ndim", 0) - others == 3 else ""


def _objects(objects: Objects, axes: str) -> ObjectsResult:
    """What can be wrong with the measurements' options is refused now, not on reading the table."""
    specimen = objects.specimen
    specimen.measures.check_channels(specimen.image.channels * specimen.has_intensities)
    return TracksResult(objects, "T") if objects.tracked else ObjectsResult(objects, axes)


@_with_options(SPLIT, "shape_only")
def split(
    mask: ImageLike,
    *,
    count: Count = None,
    seeds: ArrayLike | FilePath | None = None,
    image: ImageLike | None = None,
    channel_axis: int | None = None,
    spacing: Spacing = None,
    threshold: float | tuple[float, float] | None = None,
    use_image: bool = True,
    model: Model | FilePath | None = None,
    channel_masks: Sequence[ArrayLike] | np.ndarray | None = None,
    clumps: Any = None,
    by_region: Any = None,
    **options: Any,
) -> ObjectsResult:
    """Split the touching objects of a 2-D or 3-D mask.

    Every foreground pixel gets exactly one label, and every object is connected (8 neighbours in
    2-D, 26 in 3-D). `method="pr"` is pixel replication as published [1]_.

    Parameters
    ----------
    mask
        Non-zero is foreground; if no pixel is zero, the value around the others is the background.
        A label image is split within its labels.
    count
        K, the number of objects in a clump: one number for every clump, one for each clump in
        scan order, or `{clump number: K}` with clumps numbered from 1. The rest is automatic.
    seeds
        Rows of pixel coordinates, or a file of points. A clump with seeds gets one object for each.
    image
        Intensities of the mask's shape. They are measured, and the cells that the cell model
        finds in them divide the clumps. Where it finds none or is unsure, shape decides.
    channel_axis
        The axis of `image` that holds its channels. Without it, a last axis of 3 is RGB.
    spacing
        The size of a pixel along each axis. By default, the calibration of `mask` or `image`.
    threshold
        Make the mask from a grey image: this value and above, or `(lowest, highest)`.
    use_image
        If False, `image` is only measured, and shape alone decides.
    model
        The cell model for `image`: one from `demarcate.train`, or its path.
    channel_masks
        Masks of further channels, whose distance maps are added to that of `mask`.
    clumps
        A ROI file or labels to split, in place of the mask.
    by_region
        As for `demarcate.measure`.

    Returns
    -------
    ObjectsResult
        With `.labels` and, computed when it is first read, `.table`.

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
    fused = {} if channel_masks is None else {"fusion": "channels"}
    parsed = SPLIT.options.from_python({"shape_only": not use_image, **options, **fused})
    source, axes = _labels(mask, "mask", spacing=spacing), _stated_axes(mask)
    if channel_masks is not None:
        source = _with_channels(source, channel_masks)
    values = {"count": count, "threshold": threshold, "model": model, "seeds": seeds}
    behind = _behind(image, source, channel_axis, spacing)
    marks = {"image": behind, "clumps": clumps, "by_region": by_region}
    return _objects(SPLIT.result(_request(source, values, **marks), parsed), axes)


def _with_channels(mask: Image, others: Any) -> Image:
    one = isinstance(others, np.ndarray) and others.size == mask.pixels.size
    masks = [_labels(other, "channel_masks").pixels for other in ([others] if one else others)]
    if any(other.shape != mask.pixels.shape for other in masks):
        raise InputError(f"A channel's mask has another shape than the mask, {mask.describe()}.")
    return replace(mask, pixels=np.concatenate([mask.pixels, *masks], axis=2))


@_with_options(SEGMENT)
def segment(
    image: ImageLike,
    *,
    model: Model | FilePath | None = None,
    spacing: Spacing = None,
    channel_axis: int | None = None,
    threshold: float | tuple[float, float] | None = None,
    within: ArrayLike | FilePath | None = None,
    count: Count = None,
    seeds: ArrayLike | FilePath | None = None,
    by_region: Any = None,
    **options: Any,
) -> ObjectsResult:
    """Find the cells of a raw 2-D or 3-D image, also those that touch, and measure them.

    Parameters
    ----------
    image
        Its values may be of any type and range. NaN and infinity are never part of a cell.
    model
        A model from `demarcate.train`, or its path. By default it is the shipped one.
    spacing
        The size of a pixel along each spatial axis.
    channel_axis
        The axis that holds the channels. A last axis of length 3 or 4 is RGB(A) without it.
    threshold
        Take exactly these pixels as foreground: those from `(lowest, highest)`, both included, or
        from one value up (down, if `kind` is "dark"). RGB is thresholded by its mean.
    within
        A mask, or a ROI or GeoJSON file, of where to look. One plane holds for all of a stack.
    count, seeds
        As for `demarcate.split`.
    by_region
        As for `demarcate.measure`.

    Returns
    -------
    ObjectsResult
        With `.labels` and, computed when it is first read, `.table`; with `.quality`, the F1
        that the result expects of itself; and with the `.channel` and `.diameter` that were used.

    Examples
    --------
    >>> y, x = np.mgrid[:60, :90]
    >>> cells = (np.hypot(y - 30, x - 33) < 13) | (np.hypot(y - 30, x - 56) < 13)
    >>> noise = np.random.default_rng(0).normal(0, 5, cells.shape)
    >>> len(segment(100 * cells + x + noise))
    2
    """
    parsed, source = SEGMENT.options.from_python(options), as_image(image, channel_axis, spacing)
    values = {"count": count, "threshold": threshold, "model": model, "seeds": seeds}
    request = _request(source, values, within=within, by_region=by_region)
    axes = _stated_axes(image, source.rgb or channel_axis is not None)
    return _objects(SEGMENT.result(request, parsed), axes)


@_with_options(MEASURE)
def measure(
    labels: ImageLike | ObjectsResult,
    image: ImageLike | None = None,
    spacing: Spacing = None,
    channel_axis: int | None = None,
    ring: float | None = None,
    spots: int | str | None = None,
    *,
    by_region: Any = None,
    **options: Any,
) -> ObjectsResult:
    """Measure the objects of a 2-D or 3-D label image. They keep their pixels and their numbers.

    Parameters
    ----------
    labels
        Labels, a ROI file, an overlay file with its corrections, or the result of `split` or
        `segment`. In a mask, each connected piece is an object.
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
        The channel of the foci, by name or from 0. `spots=1` gives `spots_c2`, and `.spots`.
    by_region
        Labels of regions, a ROI file, or the result of `classify`. It gives `.regions`.

    Returns
    -------
    ObjectsResult
        With `.table` and `.summary`.

    Examples
    --------
    >>> labels = np.zeros((40, 40), int)
    >>> labels[15:25, 15:25] = 7
    >>> image = 10 + 20 * np.pad(np.ones((20, 20)), 10) + 40 * (labels > 0)
    >>> measure(labels, image, ring=3).table[["id", "area", "ratio_c1"]]
       id   area  ratio_c1
    0   7  100.0       3.0
    """
    parsed = MEASURE.options.from_python({"ring": ring, "spots": spots, **options})
    if is_rois(labels):
        if image is None:
            raise InputError("ROIs lie on an image. Give that as 'image'.")
        request = _request(
            as_image(image, channel_axis, spacing), {}, objects=labels, by_region=by_region
        )
        return _objects(MEASURE.result(request, parsed), "")
    if isinstance(labels, ObjectsResult):
        earlier, axes = labels._as_labelled, labels._axes
        source = as_image(replace(earlier.image, overlay=(), notes=()), spacing=spacing)
    else:
        earlier, source = None, _labels(labels, "labels", spacing=spacing)
        axes = _stated_axes(labels)
    behind = _behind(image, source, channel_axis, spacing)
    if behind is not None and behind.frames > source.frames:
        source = in_frames_of(source if earlier is None else _labels(labels, "labels"), behind)
        earlier = None
    request = _request(source, {"objects": earlier}, image=behind, by_region=by_region)
    return _objects(MEASURE.result(request, parsed), axes)


@_with_options(TRACK)
def track(
    masks: Any,
    *,
    images: Any = None,
    spacing: Spacing = None,
    interval: float | None = None,
    channel_axis: int | None = None,
    threshold: float | tuple[float, float] | None = None,
    model: Model | FilePath | None = None,
    corrections: dict[int, tuple[np.ndarray, np.ndarray]] | None = None,
    edits: Sequence[TrackEdit] | FilePath = (),
    by_region: Any = None,
    **options: Any,
) -> TracksResult:
    """Split and follow the cells of a 2-D or 3-D movie.

    Cells that were apart stay separate when they touch. A cell keeps its label until it divides,
    when both daughters get new ones. Frames are read one at a time.

    Parameters
    ----------
    masks
        Masks, label images or raw images. An array, a lazy array (Dask, Zarr) or a list of frames
        has time on axis 0. Labels need not agree from frame to frame. The corrections that were
        saved in a file are kept.
    images
        The intensities behind the masks. They are measured, and help to split.
    spacing
        The size of a pixel along each spatial axis.
    interval
        The time between frames. Without it, times are in frames.
    channel_axis
        The axis of `images` or, without those, of a raw movie that holds the channels.
    threshold
        Make masks from grey images: this value and above, or `(lowest, highest)`.
    model
        The model, or its path, that segments raw images.
    corrections
        `{frame: (region, labels)}`: within the boolean `region`, `labels` is the truth. It is
        kept, and repeated in the neighbouring frames for as long as they show the same thing.
    edits
        The `.edits` of earlier tracks of this movie, or the file that `.save` wrote of them.
    by_region
        As for `demarcate.measure`.

    Returns
    -------
    TracksResult
        With `.labels`, `.table` (each cell in each frame), `.tracks` (each cell) and `.parents`.
        For a long movie, `.frame(t)` gives the labels one frame at a time.

    Examples
    --------
    Two cells meet, overlap and part:

    >>> y, x = np.mgrid[:50, :100]
    >>> movie = [
    ...     (np.hypot(y - 25, x - 50 + gap) < 10) | (np.hypot(y - 25, x - 50 - gap) < 10)
    ...     for gap in (16, 12, 8, 5, 4, 5, 8, 12, 16)
    ... ]
    >>> track(movie).tracks["frames"].tolist()
    [9, 9]
    """
    parsed = TRACK.options.from_python(options)
    movie = as_image(masks, channel_axis if images is None else None, spacing, movie=True)
    if not has_named_axes(masks):
        parsed = parsed.model_copy(update={"slices": "depth"})
    if interval is not None:
        if not (isinstance(interval, Real) and 0 < interval < math.inf):
            raise InputError(f"interval must be a time above 0, not {interval!r}.")
        unit = movie.calibration.time_unit if has_named_axes(masks) else "unit"
        timed = replace(movie.calibration, interval=interval, time_unit=unit, clock=())
        movie = replace(movie, calibration=timed)
    behind = _behind(images, movie, channel_axis, spacing, movie=True)
    values = {
        "threshold": threshold,
        "model": model,
        "corrections": corrections,
        "edits": as_edits(edits),
    }
    objects = TRACK.result(_request(movie, values, image=behind, by_region=by_region), parsed)
    axes = _stated_axes(masks, 1 + (movie.rgb or (images is None and channel_axis is not None)))
    tracks = TracksResult(objects, f"T{axes}")
    if objects.specimen.has_intensities:
        tracks.table  # noqa: B018  (now, before the frames that were not copied can change)
    return tracks


@_with_options(CLASSIFY, "same_classes", "replace_model")
def classify(
    image: ImageLike,
    *,
    channel_axis: int | None = -1,
    scribbles: Any = None,
    mask: Any = None,
    model: Any = None,
    merge: Sequence[Sequence[int | str]] = (),
    names: Any = (),
    colours: Any = (),
    spacing: Spacing = None,
    **options: Any,
) -> TissueResult:
    """Give each pixel of a colour or multispectral image a tissue class.

    The methods "ekm-l0" and "ekm-nmu" are those of Kopriva et al. [1]_.

    Parameters
    ----------
    image
        A picture or a stack, of integers or floats, with up to 256 channels. Pixels that are NaN,
        fully transparent or black padding get no class.
    channel_axis
        The axis of the channels; None for a grey stack in depth.
    scribbles
        Examples of the classes: a ROI file, or an array of class numbers that is 0 where unmarked.
    mask
        Only the pixels where it is non-zero, or within the areas of this ROI file, are looked at.
    model
        Apply this model, or the one at this path. The arguments that steer a fit then do nothing.
    merge
        Groups of class numbers or names. Each becomes the class of its lowest number.
    names, colours
        For the classes after merging: a sequence in order, or a mapping by class number.
    spacing
        The size of a pixel along each spatial axis, for the table. By default, the calibration.

    Returns
    -------
    TissueResult
        With `.labels`, `.table`, `.stained`, `.scores`, `.spectra`, `.model`, `.quality` and
        `.notes`.

    References
    ----------
    .. [1] I. Kopriva, M. Popović Hadžija, M. Hadžija and G. Aralica, Scientific Reports 5:11576
       (2015).

    Examples
    --------
    >>> image = np.full((20, 30, 3), (200, 190, 195), np.uint8)
    >>> image[:, :10] = (198, 186, 196)
    >>> result = classify(image, classes=2, names=["stroma", "tumour"])
    >>> result.table[["id", "name", "pixels"]].values.tolist()
    [[1, 'stroma', 200], [2, 'tumour', 400]]
    """
    if channel_axis is None or not has_named_axes(image):
        options = {"stack": "slices", **options}
    parsed, axes = CLASSIFY.options.from_python(options), ""
    if has_named_axes(image):
        source = as_image(image, spacing=spacing)
    else:
        array = np.asarray(image)
        colour = channel_axis in (-1, array.ndim - 1) and are_colours(array)
        axis = None if colour or (array.ndim == 2 and channel_axis == -1) else channel_axis
        source = as_image(array, axis, spacing, colours=colour)
        axes = _stated_axes(array, colour or axis is not None)
        four_last = array.ndim > 2 and array.shape[-1] == 4 and axis in (None, -1)
        if four_last and (colour or array.dtype == np.uint8):
            source = replace(source, notes=[_ALPHA if colour else _BAND])
    if model is not None and scribbles is not None:
        raise InputError("Scribbles fit a new model. Give either scribbles or a saved model.")
    if not (mask is None or has_named_axes(mask)):
        mask = _labels(mask, "mask", source.frames > 1)
    if isinstance(model, str | os.PathLike):
        parsed, model = parsed.model_copy(update={"model": os.fspath(model)}), None
    values = {"model": model, "style": (merge, names, colours)}
    request = _request(source, values, scribbles=scribbles, regions=mask)
    return TissueResult(CLASSIFY.result(request, parsed), axes)


@_with_options(TRAIN)
def train(
    images: Sequence[ImageLike],
    labels: Sequence[Any] | None = None,
    within: Sequence[Any] | None = None,
    model: Model | FilePath | None = None,
    seed: int = 0,
    *,
    channel_axis: int | None = None,
    channels: Sequence[int] | None = None,
    spacing: Spacing = None,
    **options: Any,
) -> Model:
    """Teach a model your own cells. It needs PyTorch, which using the model does not.

    Parameters
    ----------
    images
        A list of planes or volumes, each as for `demarcate.segment`.
    labels
        For each image, labels or a ROI file. In a stack, a few slices that lie apart are enough.
        Without them, the outlines in each file's overlay are taken.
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

    Returns
    -------
    Model
        For `demarcate.segment` and `demarcate.track`. `.report` gives its F1 before and after, on
        cells that it did not learn from. If it got worse there, it has the weights it started with.
    """
    named = None if channels is None else ",".join(str(channel + 1) for channel in channels)
    parsed = TRAIN.options.from_python({"seed": seed, "channels": named, **options})
    requests, start = [], as_model(model)
    for number, (data, outlines, area) in enumerate(_examples(images, labels, within), 1):
        image = as_image(data, channel_axis, spacing)
        image = image if has_named_axes(data) else replace(image, name=f"image {number}")
        requests.append(_request(image, {"model": start}, labels=outlines, within=area))
    result = TRAIN.pool([partial(replace, request) for request in requests], parsed)
    return replace(result.model, notes=tuple(result.notes))


def _examples(images: Any, *others: Any) -> list[tuple[Any, ...]]:
    """A row for each image. A list that is left out has None for each."""
    if not all(isinstance(given, list | tuple | None) for given in (images, *others)):
        raise InputError("The images, labels and areas are lists. Put a single example in a list.")
    if not images:
        raise InputError("There are no examples. Give at least one image and its labels.")
    lists = [[None] * len(images) if given is None else given for given in others]
    if any(len(given) != len(images) for given in lists):
        raise InputError(f"There are {len(images)} images, so give as many labels and areas.")
    return list(zip(images, *lists, strict=True))


@_with_options(EVALUATE)
def evaluate(labels: Any, truth: Any, within: Any = None, **options: Any) -> Evaluation:
    """Score labels, from Demarcate or any other program, against the true cells.

    Parameters
    ----------
    labels
        A label image or mask in 2-D or 3-D, its path, or a result that has `.labels`. For several
        images, a list of these, with a list for `truth` and for `within` too.
    truth
        The same; or the path of a ROI file; or an (n, 2) or (n, 3) array with a point in each
        cell, in the order of the axes.
    within
        A mask or ROI file of where the truth is complete. Objects count if they lie mostly in it.

    Returns
    -------
    Evaluation
        Its `.table` has `tp`, `fp`, `fn`, `splits`, `merges`, `precision`, `recall`, `f1_50`,
        `f1_75`, `mean_iou` and `count_error`.
    """
    parsed = EVALUATE.options.from_python(options)
    if not isinstance(labels, list | tuple):
        labels, truth, within = [labels], [truth], [within]
    requests, examples = [], _examples(labels, truth, within)
    for number, (found, true, area) in enumerate(examples, 1):
        image = _labels(found, f"image {number}")
        if _is_points(true, image):
            request = _request(image, {}, within=area)
            requests.append(
                replace(request, marks={**request.marks, "truth": _point_rois(true, image)})
            )
        else:
            requests.append(_request(image, {}, truth=true, within=area))
    if len({request.image.name.casefold() for request in requests}) < len(requests):
        requests = [
            replace(r, image=replace(r.image, name=f"{r.image.name} {n}"))
            for n, r in enumerate(requests, 1)
        ]
    given = (each for example in examples for each in example)
    paths = [Path(each).expanduser() for each in given if isinstance(each, str | os.PathLike)]
    scores = EVALUATE.pool([partial(replace, request) for request in requests], parsed)
    return Evaluation(scores, paths, [request.image for request in requests])


def _is_points(data: Any, image: Image) -> bool:
    shape = np.shape(data) if isinstance(data, np.ndarray | list | tuple) else ()
    return shape[1:] == (3 if image.slices > 1 else 2,) and shape != image.pixels.shape[-2:]


def _point_rois(data: ArrayLike, image: Image) -> list[ImagejRoi]:
    points = np.asarray(data, float)
    sides = (image.slices, *image.pixels.shape[-2:])[-points.shape[1] :]
    if not ((points >= -0.5) & (points < np.subtract(sides, 0.5))).all():
        raise InputError(f"A true point lies outside {image.name}. Give (z,) y, x in pixels.")
    rois = []
    for *z, y, x in np.floor(points + 0.5).astype(int).tolist():
        roi = ImagejRoi.frompoints([[x, y]], position=z[0] if z else None)
        rois.append(replace(roi, roitype=ROI_TYPE.POINT))
    return rois
