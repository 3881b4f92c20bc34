"""Follow the cells of a movie."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from demarcate.api.arguments import checked_measures
from demarcate.api.shown import Shown, axes_or_new
from demarcate.core.errors import InputError
from demarcate.io.arrays import as_image, has_named_axes
from demarcate.options.measuring import MeasureKeywords
from demarcate.options.track import MovieKind, Slices, TrackOptions
from demarcate.segmentation.model import Model
from demarcate.tracking.edits import TrackEdit, as_edits
from demarcate.tracking.finding import Choices, Finder
from demarcate.tracking.movie import check_one_channel, movie_of_arrays, movie_of_images
from demarcate.tracking.result import Tracks
from demarcate.tracking.track import Corrections, track_objects

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from demarcate.commands.contract import Outcome

_DEFAULTS = TrackOptions()


class TracksResult(Tracks, Shown):
    """`Tracks` that can be plotted and saved."""

    _NAME = "movie"

    def plot(self, column: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the trajectories or, for a `column` of `table`, its course in each cell."""
        from demarcate.tracking.plots import check_column, draw_course, draw_trajectories

        if column is None:
            draw_trajectories(axes := axes_or_new(ax), self.table, self.calibration)
        else:
            check_column(self.table, column)
            draw_course(axes := axes_or_new(ax), self.table, column, self.calibration)
        return axes

    def _picture(self) -> np.ndarray:
        from demarcate.tracking.plots import draw_trajectories, picture_of

        return picture_of(draw_trajectories, self.table, self.calibration)

    def _outcome(self, name: str) -> "Outcome":
        from demarcate.commands.tracked import outcome_of

        return outcome_of(self, name)


def track(
    masks: Any,
    *,
    images: Any = None,
    spacing: Sequence[float] | None = None,
    interval: float | None = None,
    channel_axis: int | None = None,
    channel: int | None = None,
    slices: Slices = _DEFAULTS.slices,
    kind: MovieKind = _DEFAULTS.kind,
    threshold: float | tuple[float, float] | None = None,
    model: Model | str | PathLike[str] | None = None,
    split_labels: bool = _DEFAULTS.split_labels,
    corrections: Corrections | None = None,
    edits: Sequence[TrackEdit] | str | PathLike[str] = (),
    max_gap: int = _DEFAULTS.max_gap,
    min_frames: int = _DEFAULTS.min_frames,
    diameter: float | None = None,
    splitting: float = _DEFAULTS.splitting,
    min_size: float = _DEFAULTS.min_size,
    invert: bool = _DEFAULTS.invert,
    seed: int = _DEFAULTS.seed,
    **measures: Unpack[MeasureKeywords],
) -> TracksResult:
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
    TracksResult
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
    options = TrackOptions.from_python(locals() | checked_measures(measures), "threshold")
    if has_named_axes(masks) and (images is None or has_named_axes(images)):
        image = as_image(masks, spacing=spacing)
        movie = movie_of_images(image, None if images is None else as_image(images), slices)
        if channel is None:
            check_one_channel(image)
    else:
        movie = movie_of_arrays(masks, images, spacing, channel_axis)
    if interval is not None:
        if not (isinstance(interval, Real) and 0 < interval < math.inf):
            raise InputError(f"interval must be a time above 0, not {interval!r}.")
        movie = replace(movie, calibration=replace(movie.calibration, interval=interval))
    finder = Finder(movie, Choices(options, channel, threshold, model))
    measuring = {"measures": options.measures(), "rgb": movie.rgb and movie.behind is None}
    tracks = track_objects(finder, corrections or {}, as_edits(edits), lambda t: measuring)
    return TracksResult(tracks.found, tracks.edits, tracks.min_frames)
