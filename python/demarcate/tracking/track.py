"""Follow cells through a movie, and let the neighbouring frames say how many each clump holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from demarcate.errors import InputError
from demarcate.progress import listening, steps
from demarcate.tracking.corrections import Corrector
from demarcate.tracking.detections import detect
from demarcate.tracking.finding import Choices, Finder
from demarcate.tracking.following import follow
from demarcate.tracking.judge import shipped_network
from demarcate.tracking.linking import link
from demarcate.tracking.motion import estimate_motion
from demarcate.tracking.movie import movie_of_arrays
from demarcate.tracking.pieces import Pieces
from demarcate.tracking.redrawing import redraw
from demarcate.tracking.result import Tracks
from demarcate.tracking.store import FrameStore

Corrections = Mapping[int, tuple[np.ndarray, np.ndarray]]


def track(
    masks: Any,
    *,
    images: Any = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    channel: int | None = None,
    kind: str = "auto",
    threshold: float | tuple[float, float] | None = None,
    model: Any = None,
    split_labels: bool = False,
    corrections: Corrections | None = None,
    max_gap: int = 2,
    diameter: float | None = None,
    splitting: float = 0.0,
    min_size: float = 0.0,
    invert: bool = False,
    seed: int = 0,
) -> Tracks:
    """Split and follow the cells of a 2-D or 3-D movie.

    Cells that were apart stay separate when they touch. A cell keeps its label until it divides,
    when both daughters get new ones. Frames are read one at a time.

    Parameters
    ----------
    masks
        Masks, label images or raw images, with time on axis 0: an array, a lazy array (Dask,
        Zarr) or a list of frames. Labels need not agree from frame to frame.
    images
        The intensities behind the masks. They are measured, and help to split.
    spacing
        The size of a pixel along each spatial axis.
    channel_axis
        The axis of `images` or, without those, of a raw movie that holds the channels.
    channel
        The channel of `masks`, from 0, that shows the cells. By default it is the first or, in
        an RGB movie, all three.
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
    max_gap
        The most frames for which a cell may vanish and still keep its label.
    diameter, splitting, min_size, invert, seed
        As in `demarcate.split`, for the first look at each frame.

    Returns
    -------
    Tracks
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
    finder = Finder(movie_of_arrays(masks, images, spacing, channel_axis), choices)
    return track_objects(finder, corrections, max_gap)


def track_objects(finder: Finder, corrections: Corrections | None, max_gap: int) -> Tracks:
    """Track what `finder` makes of each frame by itself."""
    length = finder.movie.length
    if not (isinstance(max_gap, int | np.integer) and max_gap >= 0):
        raise InputError(f"max_gap must be a whole number of 0 or more, not {max_gap!r}.")
    store, frames = FrameStore(), []
    notes: dict[str, None] = {}
    for t in steps(range(length), "Splitting frames", length):
        with listening(None):
            objects = finder.objects(t)
        store[t] = objects.labels
        frames.append(Pieces.of(objects))
        notes |= dict.fromkeys(objects.notes)
    spacing = objects.spacing
    motion = estimate_motion([pieces.found for pieces in frames])
    Corrector(store, frames, spacing, motion).apply(corrections or {})

    found, clumps = [pieces.found for pieces in frames], [pieces.clump for pieces in frames]
    if not finder.keeps_labels and sum(len(pieces) > 0 for pieces in frames) > 1:
        followed = follow(store, frames, spacing, motion, shipped_network().judge)
        for t, cells in steps(followed.items(), "Drawing outlines", len(followed)):
            store[t] = labels = redraw(store[t], frames[t], cells, spacing)
            found[t], clumps[t] = detect(labels, len(cells), spacing), cells.clump
    lineage = link(found, estimate_motion(found), max_gap)
    told = (*notes, *_blank_stretch(frames, max_gap))
    return Tracks(store, lineage, clumps, spacing, finder.intensities, told)


def _blank_stretch(frames: Sequence[Pieces], max_gap: int) -> list[str]:
    """A note, if empty frames have ended every track."""
    longest = np.diff(np.flatnonzero([len(pieces) for pieces in frames])).max(initial=1) - 1
    if longest <= max_gap:
        return []
    return [
        f"No cell was found in {longest} frame(s) in a row, so all tracks end there. "
        f"To bridge them, set 'max_gap' to {longest}."
    ]
