"""Follow cells through a movie, and let the neighbouring frames say how many each clump holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.progress import listening, steps
from demarcate.io.arrays import as_image, has_named_axes
from demarcate.measuring.settings import MeasureKeywords, Measures
from demarcate.splitting.settings import is_finite
from demarcate.tracking.corrections import Corrector
from demarcate.tracking.detections import detect
from demarcate.tracking.edits import TrackEdit, as_edits
from demarcate.tracking.finding import Choices, Finder
from demarcate.tracking.following import follow
from demarcate.tracking.linking.link import link
from demarcate.tracking.motion import estimate_motion
from demarcate.tracking.movie import check_one_channel, movie_of_arrays, movie_of_images
from demarcate.tracking.pieces import Pieces, already_parted
from demarcate.tracking.redrawing import redraw
from demarcate.tracking.result import Found, Tracks
from demarcate.tracking.store import FrameStore

Corrections = Mapping[int, tuple[np.ndarray, np.ndarray]]


def track(
    masks: Any,
    *,
    images: Any = None,
    spacing: Sequence[float] | None = None,
    interval: float | None = None,
    channel_axis: int | None = None,
    channel: int | None = None,
    slices: str = "auto",
    kind: str = "auto",
    threshold: float | tuple[float, float] | None = None,
    model: Any = None,
    split_labels: bool = False,
    corrections: Corrections | None = None,
    edits: Sequence[TrackEdit] | str | PathLike[str] = (),
    max_gap: int = 2,
    min_frames: int = 1,
    diameter: float | None = None,
    splitting: float = 0.0,
    min_size: float = 0.0,
    invert: bool = False,
    seed: int = 0,
    **measures: Unpack[MeasureKeywords],
) -> Tracks:
    """Split and follow the cells of a 2-D or 3-D movie.

    Cells that were apart stay separate when they touch. A cell keeps its label until it divides,
    when both daughters get new ones. Frames are read one at a time.

    Parameters
    ----------
    masks
        Masks, label images or raw images, with time on axis 0: an array, a lazy array (Dask,
        Zarr) or a list of frames. Or a path, an image from `demarcate.read`, or an xarray with
        named axes. Labels need not agree from frame to frame.
    images
        The intensities behind the masks. They are measured, and help to split.
    spacing
        The size of a pixel along each spatial axis.
    interval
        The time between frames. Without it, times are in frames.
    channel_axis
        The axis of `images` or, without those, of a raw movie that holds the channels.
    channel
        The channel of `masks`, from 0, that shows the cells. By default it is the first or, in
        an RGB movie, all three.
    slices : {"auto", "time", "depth"}
        What the slices are, in a file without frames. "auto" is time, unless they have a spacing.
    kind : {"auto", "masks", "labels", "raw"}
        What `masks` holds. "auto" tells them apart, and "masks" tells masks from label images.
    threshold
        Make masks from grey images: this value and above, or `(lowest, highest)`.
    model
        The model, or its path, that segments raw images.
    split_labels
        Split the objects of label images too. Otherwise they are kept pixel for pixel.
    corrections
        `{frame: (region, labels)}`: within the boolean `region`, `labels` is the truth. It is
        kept, and repeated in the neighbouring frames for as long as they show the same thing.
    edits
        The `.edits` of earlier tracks of this movie, or the file that `.save` wrote of them.
    max_gap
        The most frames for which a cell may vanish and still keep its label.
    min_frames
        Drop the tracks that are seen in fewer frames.
    diameter, splitting, min_size, invert, seed
        As in `demarcate.split`, for the first look at each frame.
    **measures
        `ring`, `spots`, `positive` and the like, as for `demarcate.measure`.

    Returns
    -------
    Tracks
        With `.labels`, `.table` (each cell in each frame), `.tracks` (each cell) and `.parents`.
        For a long movie, `.frame(t)` gives the labels one frame at a time.

    Raises
    ------
    InputError
        If the frames differ in size, hold neither masks nor images, or a setting is out of range.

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
    choices = Choices(
        kind=kind,
        channel=channel,
        threshold=threshold,
        invert=invert,
        model=model,
        split_labels=split_labels,
        diameter=diameter,
        splitting=splitting,
        min_size=min_size,
        seed=seed,
    )
    if has_named_axes(masks) and (images is None or has_named_axes(images)):
        image = as_image(masks, spacing=spacing)
        movie = movie_of_images(image, None if images is None else as_image(images), slices)
        if channel is None:
            check_one_channel(image)
    else:
        movie = movie_of_arrays(masks, images, spacing, channel_axis)
    if interval is not None:
        if not (is_finite(interval) and interval > 0):
            raise InputError(f"interval must be a time above 0, not {interval!r}.")
        movie = replace(movie, calibration=replace(movie.calibration, interval=interval))
    finder = Finder(movie, choices)
    measuring = {"measures": Measures(**measures), "rgb": movie.rgb and movie.behind is None}
    return track_objects(
        finder, corrections or {}, as_edits(edits), max_gap, min_frames, lambda t: measuring
    )


def track_objects(
    finder: Finder,
    corrections: Corrections,
    edits: tuple[TrackEdit, ...],
    max_gap: int,
    min_frames: int,
    measuring: Callable[[int], dict[str, Any]] = lambda t: {},
) -> Tracks:
    """Track what `finder` makes of each frame by itself. `measuring` is for `Found.measure`."""
    for name, value, least in (("max_gap", max_gap, 0), ("min_frames", min_frames, 1)):
        if not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    length, spacing = finder.movie.length, finder.movie.spacing
    store, frames, qualities = FrameStore(), [], []
    notes = dict.fromkeys((*finder.movie.notes, *finder.coding.notes))
    for t in steps(range(length), "Finding cells", length):
        with listening(None):
            objects = finder.objects(t)
        store[t] = objects.labels
        frames.append(Pieces.of(objects))
        notes |= dict.fromkeys(objects.notes)
        qualities.append(objects.quality)
    several = sum(len(pieces) > 0 for pieces in frames) > 1
    revised = several and not (finder.keeps_labels or already_parted(store, frames))
    followed = {}
    if corrections or revised:
        motion = estimate_motion([pieces.found for pieces in frames])
        Corrector(store, frames, spacing, motion).apply(corrections)
        followed = follow(store, frames, spacing, motion) if revised else {}

    found, clumps = [pieces.found for pieces in frames], [pieces.clump for pieces in frames]
    for t in steps(range(length), "Drawing outlines", length):
        if t in followed:
            store[t] = redraw(store[t], frames[t], followed[t], spacing)
            clumps[t] = followed[t].clump
        if t in followed or finder.has_guide:
            found[t] = detect(store[t], len(clumps[t]), spacing, finder.guide(t))
    links = link(found, store, spacing, max_gap)
    told = (*notes, *_blank_stretch(frames, max_gap))
    known = [quality for quality in qualities if quality is not None and is_finite(quality)]
    quality = float(np.mean(known)) if known and finder.segment else None
    result = Found(store, links, clumps, finder.movie.calibration, told, quality)
    asked = measuring(0).get("regions") or measuring(0).get("measures", Measures()) != Measures()
    if asked or finder.intensities(0) is not None:
        result.measure(finder.intensities, measuring)
    return Tracks(result, edits, min_frames)


def _blank_stretch(frames: Sequence[Pieces], max_gap: int) -> list[str]:
    """A note, if empty frames have ended every track."""
    longest = np.diff(np.flatnonzero([len(pieces) for pieces in frames])).max(initial=1) - 1
    if longest <= max_gap:
        return []
    return [
        f"No cell was found in {longest} frame(s) in a row, so all tracks end there. "
        f"To bridge them, set 'max_gap' to {longest}."
    ]
